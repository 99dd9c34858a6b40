"""Answers that students might write, right and wrong, in both languages. They are model-written.

In the text files ``== name`` begins an exercise, and ``-- outcome: what it does`` begins an answer. The
outcome is ``right``, a grade's reason, or the kind of a finding. An answer is a whole source, or one line
``old => new``, which edits the last right one: at first, the solution.
"""

import re
from pathlib import Path
from typing import NamedTuple

from tests.course.lessons import SOLUTIONS


class Answer(NamedTuple):
    exercise: str
    outcome: str
    label: str
    text: str


def _answers_in(text):
    for section in re.split(r"^== (?=\w+$)", text, flags=re.MULTILINE)[1:]:
        name, *entries = section.split("\n-- ")
        right = SOLUTIONS[name]
        for entry in entries:
            heading, source = entry.rstrip().split("\n", 1)
            outcome, label = heading.split(": ", 1)
            if " => " in source:
                old, new = source.split(" => ")
                assert old in right, (name, label)
                source = right.replace(old, new.replace("\\n", "\n"))
            elif outcome == "right":
                right = source
            yield Answer(name, outcome, label, source.rstrip() + "\n")


ANSWERS = [
    each for path in sorted(Path(__file__).parent.glob("*.txt")) for each in _answers_in(path.read_text())
]
