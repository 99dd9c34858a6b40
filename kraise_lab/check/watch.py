"""One thread's statements in order, and what its variables hold after each."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.timeline import Moment
from kraise_lab.check.trace import Execution, linear_number
from kraise_lab.check.tracing.recorder import Finished
from kraise_lab.check.watching.across import Across, point_of
from kraise_lab.check.watching.follower import Follower
from kraise_lab.check.watching.history import UNASSIGNED, value_of
from kraise_lab.check.watching.keeping import kept
from kraise_lab.check.watching.quoting import quoted
from kraise_lab.check.watching.values import UNDEFINED, Pointer, Struct, leaves_of, plain, text_of
from kraise_lab.check.witness import Iteration
from kraise_lab.check.words import iterations_of, thread_name
from kraise_lab.errors import LaunchError, Span
from kraise_lab.ir import Dim3, Geometry, ops
from kraise_lab.simulate.threads import unravel

__all__ = [
    "UNASSIGNED",
    "UNDEFINED",
    "Pointer",
    "Step",
    "Struct",
    "Watch",
    "thread_in",
    "watch",
]

_FIRST_PRINTED, _LAST_PRINTED = 40, 10
_WIDEST_CODE = 52
_WIDEST_VALUE = 120


def thread_in(geometry: Geometry, thread: Any, block: Any) -> tuple[int, int]:
    """The linear numbers of the block and of the thread, each from that number or from an index."""
    number, rank = linear_number(block, geometry.grid), linear_number(thread, geometry.block, "thread")
    places = zip(unravel(number, geometry.grid), geometry.block, unravel(rank, geometry.block), strict=True)
    if any(b * size + t >= limit for (b, size, t), limit in zip(places, geometry.range_dim, strict=True)):
        name = thread_name(geometry, number, rank)
        raise LaunchError(f"{name} is past the end of the range, and never runs")
    return number, rank


def watch(execution: Execution, thread: Any = 0, block: Any = 0, *, copies: bool = True) -> Watch:
    """The program has records. Without ``copies``, the arguments must never change."""
    number, rank = thread_in(execution.geometry, thread, block)
    follower, stopped = Follower(number, rank), ""
    with suppress(Finished):
        stopped = execution.run(follower, number)
    execution = kept(execution, number, len(follower.statements)) if copies else execution
    return Watch(execution, number, rank, follower, stopped)


class Variable(NamedTuple):
    name: str
    value: Any
    """Its numbers are NumPy's, and so have their types. It may be ``UNASSIGNED``."""
    is_changed: bool
    before: Callable[[], Any]
    """Gives what it held before the step."""

    @property
    def parts(self) -> list[str]:
        """The names of its numbers and pointers, such as ``p.x``."""
        return [
            self.name + path
            for path, leaf in leaves_of(self.value)
            if isinstance(leaf, np.generic | Pointer) or leaf is UNDEFINED or leaf is UNASSIGNED
        ]


class Step:
    """A statement that has run, or the test of a branch or a loop."""

    def __init__(self, watch: Watch, position: int) -> None:
        self._watch, self._log, self.position = watch, watch._log, position
        self._op = watch._log.statements[position]

    @property
    def span(self) -> Span:
        return self._op.span

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def function(self) -> str:
        """The kernel, or the device function that it is in."""
        return self.span.function or self._watch.kernel

    @property
    def calls(self) -> tuple[Span, ...]:
        """The calls that led here, outermost first."""
        return tuple(self.span.chain())[:0:-1]

    @property
    def iterations(self) -> tuple[Iteration, ...]:
        return iterations_of(self._op, self._log.trips[self.position])

    @property
    def moment(self) -> Moment:
        return Moment(self.span, self._watch.rank, self.iterations)

    @property
    def fault(self) -> str:
        """What went wrong in it for this thread, if anything did."""
        return self._log.mishaps.get(self.position, "")

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """All that are in scope, in the order in which the source gives them a value."""
        log, before = self._log, self._watch._time_before(self.position)
        lookup = log.history.at(log.times[self.position])

        def variable(name: ops.Name) -> Variable:
            value, time = value_of(name, lookup, log.addresses)
            return Variable(
                name.text,
                value,
                time > before and value is not UNASSIGNED,
                lambda: value_of(name, log.history.at(before), log.addresses)[0],
            )

        return tuple(map(variable, self._watch._visible(self._op.scope)))

    @cached_property
    def values(self) -> dict[str, Any]:
        """The variables in scope afterwards, apart from those that are not assigned yet."""
        return {name: plain(value) for name, value, *_ in self.variables if value is not UNASSIGNED}

    @property
    def changed(self) -> tuple[str, ...]:
        """The variables that it assigned."""
        return tuple(variable.name for variable in self.variables if variable.is_changed)

    def across(self, variable: str) -> np.ma.MaskedArray[Any, Any]:
        """A number or a pointer, such as ``"acc"`` or ``"p.x"``, in each thread of the block.

        Those are masked that do not run this step, or in which it is unassigned or undefined.
        """
        if variable not in self.parts:
            raise LaunchError(
                f"after line {self.line} there is no number or pointer called {variable!r}",
                hint=f"choose from {', '.join(self.parts)}"[:400] if self.parts else None,
            )
        (items,) = self._watch.frames(variable, [self.position])
        has_value = [isinstance(item, np.generic | Pointer) for item in items]
        dtypes = {getattr(item, "dtype", object) for item in items if isinstance(item, np.generic | Pointer)}
        try:
            dtype = np.result_type(*dtypes or [float])
        except TypeError:
            dtype = np.dtype(object)
        array = np.zeros(len(items), dtype)
        array[has_value] = [item for item, has in zip(items, has_value, strict=True) if has]
        return np.ma.MaskedArray(array, np.logical_not(has_value))

    @property
    def parts(self) -> list[str]:
        """What ``across`` takes."""
        return [part for variable in self.variables for part in variable.parts]

    def text_of(self, value: Any) -> str:
        return text_of(value, self.span.source.language == "python")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and (other._watch, other.position) == (self._watch, self.position)

    def __hash__(self) -> int:
        return hash((self._watch, self.position))

    def __repr__(self) -> str:
        values = ", ".join(f"{n} = {self.text_of(v)}" for n, v, *_ in self.variables if v is not UNASSIGNED)
        return f"<Step at line {self.line} of {self.function}: {values}>"


class _Steps(Sequence[Step]):
    def __init__(self, watch: Watch, length: int) -> None:
        self._watch, self._length = watch, length

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, position: int) -> Step: ...
    @overload
    def __getitem__(self, position: slice) -> list[Step]: ...
    def __getitem__(self, position: int | slice) -> Step | list[Step]:
        try:
            chosen = range(self._length)[position]
        except IndexError:
            raise IndexError(f"there is no step {position}, as the thread has {self._length:,}") from None
        return Step(self._watch, chosen) if isinstance(chosen, int) else [self[n] for n in chosen]

    def __repr__(self) -> str:
        return f"<{self._length:,} steps>"


class Watch:
    def __init__(self, execution: Execution, block: int, rank: int, log: Follower, stopped: str) -> None:
        self._execution, self._log, self._stopped = execution, log, stopped
        self.kernel, self.geometry = execution.program.name, execution.geometry
        self.block_number, self.rank = block, rank
        self.block: Dim3 = unravel(block, self.geometry.grid)
        self.thread: Dim3 = unravel(rank, self.geometry.block)
        self.name = thread_name(self.geometry, block, rank)
        self._scopes: dict[ops.Name | None, list[ops.Name]] = {None: []}
        log.batch = None

    @property
    def steps(self) -> Sequence[Step]:
        return _Steps(self, len(self._log.statements))

    @property
    def faults(self) -> dict[int, str]:
        """By the position of its step."""
        return self._log.mishaps

    @property
    def incomplete(self) -> str:
        """Why the steps stop before the thread ends, if they do."""
        return self.explain_stop()

    def explain_stop(self, line_offset: int = 0) -> str:
        log = self._log
        if log.has_ended:
            return ""
        if log.stuck:
            span, is_loop = log.stuck.op.span.user, isinstance(log.stuck.op, ops.Loop)
            line = span.line + line_offset * (span.source == self._execution.program.source)
            return f"the thread {'never leaves the loop' if is_loop else 'waits for ever'} on line {line}"
        if log.is_full:
            return f"only the first {len(log.statements):,} steps are kept"
        return self._stopped or "the thread never ends"

    @cached_property
    def spans(self) -> list[Span]:
        """Of the statements that it runs."""
        return [op.span for op in dict.fromkeys(self._log.statements)]

    @property
    def depends_on_order(self) -> bool:
        """Whether a correct kernel may give this thread other values, as it uses what atomics return."""
        return bool(survey_of(self._execution.program).polls)

    @property
    def is_quick(self) -> bool:
        """Whether it needs few other blocks, so that ``across`` costs little."""
        return not self._execution.is_whole or self._execution.is_small

    def find(self, moment: Moment) -> int:
        """The step at that place, in those iterations or else at its first. Failing that, the one before."""
        log, wanted = self._log, moment.span
        near = [s for s in self.spans if (s.source, s.caller) == (wanted.source, wanted.caller)]
        if not near:
            return self.find(replace(moment, span=wanted.caller.user)) if wanted.caller else 0
        # An operation may lie on a later line of its statement, and before the column of its own.
        span = max(near, key=lambda s: (s.line <= wanted.line, s.line, s.column <= wanted.column, s.column))
        numbers = [(iteration.line, iteration.number) for iteration in moment.iterations]
        trips = {number - 1 for _, number in numbers}
        ours = {op for op in set(log.statements) if op.span == span}
        positions = [n for n, op in enumerate(log.statements) if op in ours]
        for n in positions:
            trip = log.trips[n]
            is_likely = trip is None or trip.number in trips
            if is_likely and [(i.line, i.number) for i in self.steps[n].iterations] == numbers:
                return n
        return positions[0]

    def frames(self, variable: str, positions: Sequence[int]) -> list[list[Any]]:
        """For each of these steps, in rising order, what each thread holds. It simulates the block again."""
        log, name = self._log, re.split(r"[.[]", variable)[0]
        points = [point_of(log.statements[position], log.trips[position]) for position in positions]
        across = Across(self.block_number, self.rank, points, name, variable[len(name) :])
        across.gives_up = not log.has_ended
        # Enough to come as far as before, though other threads may then go on for ever.
        patient = replace(self._execution, seconds=4 * self._execution.seconds)
        with suppress(Finished):
            stopped = patient.run(across, self.block_number)
            raise LaunchError(f"the other threads could not be followed: {stopped or 'they never run'}")
        return [across.frames[point] for point in points]

    @cached_property
    def _records(self) -> list[ops.Record]:
        return [op for op in survey_of(self._execution.program).ops if isinstance(op, ops.Record)]

    @cached_property
    def _order(self) -> dict[ops.Name, int]:
        giving = [op.variable for op in self._records if op.held or op.form]
        return {name: n for n, name in enumerate(dict.fromkeys(giving))}

    def _visible(self, scope: ops.Name | None) -> list[ops.Name]:
        if scope and scope not in self._scopes:
            names = (name for name in scope.visible() if name in self._order)
            self._scopes[scope] = sorted(names, key=self._order.__getitem__)
        return self._scopes[scope]

    def _time_before(self, position: int) -> int:
        """That of the last step which was not in a function that this one called."""
        statements, here = self._log.statements, self._log.statements[position].span
        depth = len([*here.chain()])
        for earlier in range(position - 1, -1, -1):
            if statements[earlier].span.caller is None or len([*statements[earlier].span.chain()]) <= depth:
                return self._log.times[earlier]
        return self._time_of_arguments

    @cached_property
    def _time_of_arguments(self) -> int:
        """The kernel's parameters are declared first, and each has its value before any other has one."""
        own = {re.split(r"[.[]", param.name)[0] for param in self._execution.program.params}
        *_, first = self._log.statements[0].span.chain()
        return max(
            (
                time
                for name, trails in self._log.history.trails.items()
                if name.text in own
                for trail in trails.values()
                for time, op in zip(trail.times[:2], trail.ops, strict=False)
                if op.span.caller is None and (op.span.line, op.span.column) < (first.line, first.column)
            ),
            default=0,
        )

    def format(self, line_offset: int = 0) -> str:
        """A line for each step, with what it changed. The middle of a long one is left out."""
        steps, count = self.steps, len(self.steps)
        skipped = max(count - _FIRST_PRINTED - _LAST_PRINTED, 0)
        shown = [*steps[:_FIRST_PRINTED], *steps[-_LAST_PRINTED:]] if skipped else steps[:]
        rows = [self._row(step, line_offset) for step in shown]
        numbers, codes = (max((len(row[n]) for row in rows), default=0) for n in range(2))
        lines = [f"{line:>{numbers}} | {code:<{codes}}  {effect}".rstrip() for line, code, effect in rows]
        if skipped:
            lines.insert(_FIRST_PRINTED, f"{'':>{numbers}} | … {skipped:,} more steps")
        why = self.explain_stop(line_offset)
        heading = f"{self.kernel}, {self.name}: {count:,} step{'s' * (count != 1)}"
        return "\n".join([heading, *lines, *[f"The steps stop early: {why}."] * bool(why)])

    def _row(self, step: Step, line_offset: int) -> tuple[str, str, str]:
        source, calls = step.span.source, len(step.calls)
        offset = line_offset if source == self._execution.program.source else source.lines_above
        is_alone = all(
            s.column == step.span.column for s in self.spans if (s.line, s.source) == (step.line, source)
        )
        text = source.line(step.line).strip() if is_alone else quoted(step.span)
        code = f"{'  ' * calls}{f'{step.function}: ' * bool(calls)}{text}"
        effects = [
            f"{n} = {_clipped(step.text_of(v), _WIDEST_VALUE)}" for n, v, new, _ in step.variables if new
        ]
        fault = f"  ! {step.fault}" * bool(step.fault)
        return str(step.line + offset), _clipped(code, _WIDEST_CODE), (", ".join(effects) + fault).lstrip()

    def __repr__(self) -> str:
        return self.format()


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
