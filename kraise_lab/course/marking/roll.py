"""Marks a whole class: each different answer once, and several at a time."""

from __future__ import annotations

import os
import queue
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import psutil

from kraise_lab.course.definition import Exercise
from kraise_lab.course.marking import stamps
from kraise_lab.course.marking.journal import Journal, key_of
from kraise_lab.course.marking.marks import Mark, Sheet
from kraise_lab.course.marking.submissions import Submission
from kraise_lab.course.marking.supervisor import Grader, Question
from kraise_lab.workers import Limits

_BYTES_FOR_A_JOB = 512 << 20
_PRECEDENCE = {"passed": 0, "ungraded": 1}


def usual_jobs() -> int:
    """One for each core that this process may use, if there is the memory."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(min(cores, psutil.virtual_memory().available // _BYTES_FOR_A_JOB), 1)


class Roll:
    """As a context manager, it leaves no process behind."""

    def __init__(self, jobs: int) -> None:
        self._graders = [Grader(os.environ) for _ in range(jobs)]
        self._idle: queue.SimpleQueue[Grader] = queue.SimpleQueue()
        for grader in self._graders:
            self._idle.put(grader)
        self._pool, self._stop = ThreadPoolExecutor(jobs), threading.Event()
        self._marks: dict[tuple[str, str], Mark | Future[Mark]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown(cancel_futures=True)
        for grader in self._graders:
            grader.close()

    def begin(
        self,
        submissions: Sequence[Submission],
        exercises: Mapping[str, Exercise],
        limits: Limits,
        seed: int,
        journal: Journal,
    ) -> tuple[int, int]:
        """Gives how many different answers the journal had marks for, and how many there are."""
        # A fault in an exercise shows now, and not in every row.
        cases = {name: stamps.of_cases(exercise, seed) for name, exercise in exercises.items()}
        for submission in submissions:
            for name, exercise in exercises.items():
                for answer in submission.answers.get(name, ()):
                    if (name, answer.text) not in self._marks:
                        question = Question(name, exercise.file, answer.text, limits, seed)
                        key = key_of(question, cases[name])
                        self._marks[name, answer.text] = journal.find(key) or self._pool.submit(
                            self._mark, question, key, submission.name, journal
                        )
        return sum(isinstance(mark, Mark) for mark in self._marks.values()), len(self._marks)

    def _mark(self, question: Question, key: str, submission: str, journal: Journal) -> Mark:
        grader = self._idle.get()
        try:
            reply = grader.ask(question, self._stop)
        finally:
            self._idle.put(grader)
        journal.add(key, submission, question.exercise, reply)
        return reply.mark

    def sheet(self, submission: Submission, names: Sequence[str]) -> Sheet:
        """It waits for the marks."""
        marks, notes = dict.fromkeys(names, Mark("missing")), list(submission.problems)
        for name in filter(submission.answers.__contains__, names):
            tried = {answer: self._result(name, answer.text) for answer in reversed(submission.answers[name])}
            answer = min(tried, key=lambda each: _PRECEDENCE.get(tried[each].status, len(_PRECEDENCE)))
            marks[name] = tried[answer]
            if name in submission.contested:
                notes.append(f"{name} has several answers, and {answer.place} counts")
        return Sheet(submission.name, marks, tuple(notes))

    def _result(self, name: str, text: str) -> Mark:
        mark = self._marks[name, text]
        return mark if isinstance(mark, Mark) else mark.result()
