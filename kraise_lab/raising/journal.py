"""Writes down a raise as it happens, as text: a term that it kept alive could change what follows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from kraise_lab import ir
from kraise_lab.ir import Listing, Op, Program, Region, Value, ops
from kraise_lab.raising import printer
from kraise_lab.raising.algebra.record import Record, recording
from kraise_lab.raising.algebra.tensors import Loop, Result, State, Tensor, Update
from kraise_lab.raising.algebra.terms import Axis, Read, Term
from kraise_lab.raising.excerpts import before_and_after
from kraise_lab.raising.names import users_names
from kraise_lab.raising.notation import LANE_WORDS, Vocabulary
from kraise_lab.raising.passes.forward import Fate
from kraise_lab.raising.problem import Function, Problem
from kraise_lab.raising.steps import Pass, Rewrite, Step
from kraise_lab.raising.symbolic.closing import Stores, Variable, as_tensor
from kraise_lab.raising.symbolic.evaluator import Evaluator

MOST_STEPS = 24
"""Within one pass, besides the one that ends it."""
_MOST_LINES_WRITTEN = 3000
"""By the steps within one pass, counting those of strategies that were given up."""
_MOST_EXAMPLES = 3
_MOST_REWRITES_SHOWN = 1000

_FATES: dict[Fate, str] = {
    "substituted": "What was stored to {} now stands where it was loaded, so this store is gone.",
    "defined": "The store to {} is turned round. It said where each thread writes (a scatter), and now says "
    "where each element comes from (a gather).",
    "named": "What was stored to {} costs too much to repeat, so the part that is read keeps a name.",
    "merged": "The private copies of {} are only ever combined, so they become one.",
    "scanned": "This store to {} and those before it leave a scan, which its loads now read.",
    "unread": "The loads of {} do not need this store, and read what was there before it.",
    "kept": "This store to {} cannot be turned round, so it stays a scatter.",
}
_RENAMED = "All of {} is needed, so it stays, over axes of its own in place of the threads."
_INLINED = "The expression for {} now stands wherever a thread read it, so it needs no array."
_IN_TURNS = (
    "These threads may wait for each other, or meet from different branches. So the kernel is cut into "
    "pieces, and each trip of one loop gives every thread a turn. The array piece says which comes next."
)


class Mark(NamedTuple):
    steps: int
    skipped: int
    rewrites: dict[tuple[str, int | None], Rewrite]


class Journal:
    def __init__(self, program: Program) -> None:
        self.steps = [Step("Kernel IR", "", None, "", ir.listing(program))]
        self._rewrites: dict[tuple[str, int | None], Rewrite] = {}
        self._shown = self._written = self._skipped = 0
        self._loops: list[Loop] = []
        self._counters: dict[Axis, str] = {}
        """Of those loops, and of the last one to end, for which rules still fire."""

    def begin(self, evaluator: Evaluator, problem: Problem) -> None:
        """Evaluation may start over, and only its last run counts."""
        self.rewind(Mark(1, 0, {}))
        self._evaluator, self._problem = evaluator, problem
        self._function = evaluator.function(problem)
        self._variables: dict[int, str] = {}
        self._vocabulary = Vocabulary(evaluator.threads.axes, _speaks_of_lanes(evaluator), self._variables)
        self._names: Mapping[int, str] = {}
        self._shuffled: set[int] = set()
        """The serials of the tensors that shuffles read."""
        self._lives = _Lives(evaluator.program)
        self._shown = self._written = 0
        kernel, prepared = self.steps[0].program, ir.listing(evaluator.program)
        if str(prepared) != str(kernel):
            self.steps.append(
                Step("Prepare", "", None, _IN_TURNS * evaluator.interleaved, prepared, before=kernel)
            )

    def mark(self) -> Mark:
        return Mark(len(self.steps), self._skipped, dict(self._rewrites))

    def rewind(self, mark: Mark) -> None:
        del self.steps[mark.steps :]
        self._skipped, self._rewrites = mark.skipped, dict(mark.rewrites)

    def fired(
        self, rule: str, meaning: str, line: int | None, subject: Term | Tensor, outcome: object
    ) -> None:
        known = self._rewrites.get((rule, line), Rewrite(rule, meaning, line, 0, (), True))
        if len(known.examples) < _MOST_EXAMPLES and self._shown < _MOST_REWRITES_SHOWN:
            self._shown += 1
            with recording(Record()):
                example = before_and_after(
                    subject, outcome, self._function, self._vocabulary, self._names, self._counters
                )
            if example[0] != example[1] and example not in known.examples:
                minor = known.minor and isinstance(subject, Term) and not subject.data
                known = known._replace(examples=(*known.examples, example), minor=minor)
        self._rewrites[rule, line] = known._replace(times=known.times + 1)

    # Evaluation

    def evaluated(self, op: Op) -> None:
        if isinstance(op, ops.Loop):
            self._snapshot(op, "after the loop", _what_became(self._evaluator.remarks, self._line(op)))
        elif isinstance(op, ops.Barrier | ops.GridSync | ops.WarpSync):
            text = "Each store so far is an array that any thread may read, so the barrier's job is done."
            self._snapshot(op, "the barrier", text)
        elif isinstance(op, ops.Shuffle):
            if (result := self._evaluator.term(op.result)) is not self._evaluator.term(op.value):
                self._shuffled.add(result.latest)
            text = "The lanes' values become an array, and the shuffle is a read of it at another lane."
            self._snapshot(op, "the shuffle", text)

    @contextmanager
    def one_trip(
        self, op: ops.Loop, counter: Axis, variables: Sequence[Variable], planes: Sequence[Stores]
    ) -> Iterator[None]:
        carried: dict[State, tuple[Tensor, Tensor]] = {p.state: (p.first, p.state) for p in planes}
        carried |= {v.state: (as_tensor(v, v.first), v.state) for v in variables}
        self._loops.append(Loop(counter, None, carried, self._evaluator.origin(op)))
        try:
            self._name_counters()
            yield
            self._name_counters()
            text = "The body is evaluated once, for any trip. A prime marks what the next trip starts from."
            self._snapshot(op, "one trip of the loop", text, variables)
        finally:
            self._loops.pop()

    def _name_counters(self) -> None:
        self._counters = {loop.counter: printer.counter_name(n) for n, loop in enumerate(self._loops)}

    def _line(self, op: Op) -> int | None:
        return self._evaluator.line(op.span)

    def _snapshot(self, op: Op, event: str, text: str, carried: Sequence[Variable] | None = None) -> None:
        if not self._has_room("Evaluate"):
            return
        evaluator = self._evaluator
        following = {as_tensor(v, v.following): v.state for v in carried or ()}
        names = users_names(self._problem.program)
        variables: dict[Term, None] = {}
        for value in self._lives.after(op):
            # After one trip, the loop has no results yet.
            is_wanted = carried is None if value in op.results else value.name in names
            term = evaluator.term(value) if is_wanted and value in evaluator.values else None
            # One that only stands for a loop's state, or for where it was stored, would add nothing.
            is_copy = isinstance(term, Read) and isinstance(term.tensor, State | Result)
            if term and term.data and term is evaluator.values[value] and not is_copy:
                variables[term] = None
                nameless = "received" if isinstance(op, ops.Shuffle) else "value"
                self._variables.setdefault(term.serial, value.name or nameless)
        tensors = [*evaluator.memory.written.values(), *following]
        unfinished = printer.Unfinished(tensors, [*variables], self._loops, following)
        program = self._listing(evaluator.function(self._problem), unfinished)
        self._note("Evaluate", event, self._line(op), text, program)

    def _listing(self, function: Function, unfinished: printer.Unfinished | None = None) -> Listing:
        listing, self._names = printer.written(function, self._vocabulary, unfinished)
        return listing

    # The passes

    def settled(self, tensor: Tensor, fate: Fate, roots: Callable[[], list[Tensor]]) -> None:
        if not isinstance(tensor, Update) or not tensor.line or not self._has_room("Forward"):
            return
        kernel = self._problem.program
        name = self._names.get(tensor.identity, tensor.name)
        is_array = any(item.name == tensor.name for item in (*kernel.buffers, *kernel.params))
        event = "the store" if is_array else "the shuffle" if tensor.serial in self._shuffled else "the value"
        text = _FATES[fate]
        if fate == "substituted" and not is_array:
            text = _INLINED
        elif fate == "defined" and tensor.is_definition:
            text = _RENAMED
        program = self._listing(self._function.with_roots(roots()))
        self._note("Forward", event, tensor.line, text.format(name), program)

    def finished(self, name: Pass, function: Function) -> None:
        self._function, self._counters = function, {}
        self._vocabulary = self._vocabulary if name in ("Evaluate", "Forward") else Vocabulary()
        program, last = self._listing(function), self.steps[-1]
        is_same = str(program) == str(last.program)
        if is_same and last.name == name and not self._rewrites and not self._skipped:
            self.steps[-1] = replace(last, program=program)
        elif last.name == name:
            skipped = f"It includes {self._skipped:,} more steps, which are not shown one by one. "
            text = skipped * bool(self._skipped) + _ENDS[name]
            self._append(name, "the end", None, text, program)
        else:
            self._append(name, "", None, "This pass changed nothing here." * is_same, program)
        self._written = self._skipped = 0

    def _has_room(self, name: Pass) -> bool:
        has_room = (
            self._written < _MOST_LINES_WRITTEN and sum(s.name == name for s in self.steps) < MOST_STEPS
        )
        self._skipped += not has_room
        return has_room

    def _note(self, name: Pass, event: str, line: int | None, text: str, program: Listing) -> None:
        self._written += len(program.lines)
        if str(program) != str(self.steps[-1].program) and any(program.sources):
            self._append(name, event, line, text, program)

    def _append(self, name: Pass, event: str, line: int | None, text: str, program: Listing) -> None:
        last = self.steps[-1]
        before = None if last.name in ("Kernel IR", "Prepare") else last.program
        self.steps.append(Step(name, event, line, text, program, tuple(self._rewrites.values()), before))
        self._rewrites = {}


_ENDS: dict[Pass, str] = {
    "Evaluate": "The thread has reached the end of the kernel. Only what an output depends on is kept.",
    "Forward": "No store is left to forward.",
}


def _speaks_of_lanes(evaluator: Evaluator) -> bool:
    """Where lanes exchange values, and ``tx`` alone tells the warp."""
    program, (width, height, depth) = evaluator.program, evaluator.threads.geometry.block
    is_free = all(item.name not in LANE_WORDS.values() for item in (*program.buffers, *program.params))
    exchanges = any(isinstance(op, ops.WarpOp) and op.results for op in program.body.walk())
    return exchanges and is_free and width > ops.WARP_SIZE and height == depth == 1


def _what_became(remarks: Sequence[tuple[int | None, str]], line: int | None) -> str:
    place, remark = remarks[-1] if remarks else (None, "")
    if place == line and remark.startswith("a loop"):
        return f"This is {remark}."
    return "Something that it carries needs the trips in order, so for that it stays a loop."


class _Lives:
    """From where to where each value is needed, by the positions of operations in the text."""

    def __init__(self, program: Program) -> None:
        self._ends: dict[Op, int] = {}
        self._first: dict[Value, int] = {}
        self._last: dict[Value, int] = {}
        self._now = 0
        self._visit(program.body)

    def _visit(self, region: Region) -> None:
        for op in region.ops:
            self._now += 1
            self._last.update(dict.fromkeys(op.operands, self._now))
            self._first.update(dict.fromkeys(getattr(op, "params", ()), self._now))
            for inner in op.regions:
                self._visit(inner)
            self._ends[op] = self._now
            self._first.update(dict.fromkeys(op.results, self._now))
        self._now += 1
        self._last.update(dict.fromkeys(region.yields, self._now))

    def after(self, op: Op) -> list[Value]:
        now = self._ends[op]
        return [value for value, first in self._first.items() if first <= now < self._last.get(value, 0)]
