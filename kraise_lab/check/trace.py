"""Records one block of a simulation, step by step."""

from __future__ import annotations

import math
import operator
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, overload

import numpy as np

from kraise_lab import simulate
from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.sampling import blocks_are_independent
from kraise_lab.check.timeline import Moment, Selection, Step, Timeline
from kraise_lab.check.tracing.arrays import Arrays
from kraise_lab.check.tracing.recorder import Finished, Recorder
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Dim3, Geometry, Program, Space, layout_of, ops
from kraise_lab.simulate import Observer
from kraise_lab.simulate.threads import unravel

MOST_ACCESSES_A_STEP = 1024
MOST_BYTES = 128 << 20
"""Of the steps of one timeline that are in memory at once."""
_SKETCHED = 256
"""The steps of a sketch, and the accesses of each."""
_SMALL_LAUNCH = 1 << 16
_MOST_BLOCKS = 1 << 18
_SECONDS = 20
_SKETCH_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Execution:
    """A launch and an order of its threads, which can be simulated any number of times."""

    program: Program
    geometry: Geometry
    args: Sequence[Any]
    schedule: int | None = None
    is_whole: bool = False
    """Whether blocks run just as in ``simulate.run``. Otherwise the one of interest goes first, alone."""
    seconds: float = _SECONDS
    undefined: Mapping[int, Any] | None = None
    plain: Program | None = None
    """Both as for ``simulate.run``."""

    @classmethod
    def of(
        cls, program: Program, geometry: Geometry, args: Sequence[Any], schedule: int | None = None
    ) -> Execution:
        """With no schedule, other blocks are simulated only where they matter and are few."""
        alone = cls(program, geometry, args, schedule)
        if schedule is not None:
            return alone.as_simulated()
        return replace(alone, is_whole=alone.is_small and blocks_interact(program))

    def as_simulated(self) -> Execution:
        """With the order and the patience of ``simulate.run``."""
        return replace(self, is_whole=True, seconds=simulate.DEFAULT_BUDGET)

    @property
    def is_small(self) -> bool:
        return self.geometry.blocks * self.geometry.threads_per_block <= _SMALL_LAUNCH

    def run(self, observer: Observer, block: int = 0, *, again: bool = False) -> str:
        """Gives why it stopped early, if it did. ``again``: an earlier run has come as far as is needed."""
        budget = math.inf if again else self.seconds
        launch = self.program, self.geometry, self.args
        if self.is_whole:
            return simulate.run(
                *launch, self.schedule, [observer], budget, undefined=self.undefined, plain=self.plain
            ).stopped
        # The others start only if it waits for them.
        others = np.arange(min(self.geometry.blocks, _MOST_BLOCKS))
        blocks = np.append(block, others[others != block])
        return simulate.observe(
            *launch, [observer], budget, blocks=blocks, undefined=self.undefined, batch_threads=1
        ).stopped

    def detached(self, made: Mapping[int, Any] | None = None) -> Execution:
        """On copies of the arguments, which their owner may go on to change. Some may be ``made`` already."""
        args = [(made or {}).get(n, arg) for n, arg in enumerate(self.args)]
        arrays = {n: arg for n, arg in enumerate(args) if isinstance(arg, np.ndarray) and arg is self.args[n]}
        layout = layout_of([*arrays.values()])
        memories = layout.copy_in([*arrays.values()])
        copies = {n: view.of(memories[view.allocation]) for n, view in zip(arrays, layout.views, strict=True)}
        return replace(self, args=[copies.get(n, arg) for n, arg in enumerate(args)])


def blocks_interact(program: Program) -> bool:
    """Whether what a block sees can depend on the others, in a kernel with no race."""
    targets = survey_of(program).targets
    updated = (buffer for op in targets if isinstance(op, ops.Atomic) for buffer in targets[op])
    return not blocks_are_independent(program) or any(buffer.space is Space.GLOBAL for buffer in updated)


def trace(execution: Execution, block: int | Dim3 = 0, sought: Moment | None = None) -> Timeline:
    """``block`` is an index or a linear number. A faulty kernel traces too."""
    steps = _Steps(execution, linear_number(block, execution.geometry.grid), MOST_ACCESSES_A_STEP)
    return steps.record(sought)


def sketch(execution: Execution, block: int | Dim3) -> Timeline:
    """Only the start of a long timeline, which is enough for a picture of who touches what."""
    number = linear_number(block, execution.geometry.grid)
    return _Steps(replace(execution, seconds=_SKETCH_SECONDS), number, _SKETCHED).record(None, _SKETCHED)


def linear_number(given: Any, extents: Dim3, noun: Literal["block", "thread"] = "block") -> int:
    """Of a block in a grid or a thread in a block, from that number or an index."""
    try:
        index = [*map(operator.index, given if isinstance(given, tuple | list) else [given])]
    except TypeError:
        index = []
    if len(index) == 1 and 0 <= index[0] < math.prod(extents):
        return index[0]
    if 1 < len(index) <= 3 and all(0 <= i < extent for i, extent in zip(index, extents, strict=False)):
        return sum(i * math.prod(extents[:axis]) for axis, i in enumerate(index))
    whole = "grid" if noun == "block" else "block"
    raise LaunchError(
        f"there is no {noun} {given!r} in a {whole} of {' x '.join(map(str, extents))} {noun}s",
        hint=f"give a number from 0 to {math.prod(extents) - 1}, or an index such as (x, y)",
    )


class _Window:
    """Steps that follow each other and fit in memory, with the wanted one as near their middle as may be."""

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self.first = self.seen = 0
        self.steps: deque[tuple[Step, int]] = deque()
        self.is_full = False
        self._bytes = 0

    def add(self, step: Step, size: int) -> None:
        self.seen += 1
        if self.is_full:
            return
        self.steps.append((step, size))
        self._bytes += size
        while self._bytes > MOST_BYTES and 2 * (self._wanted - self.first) > len(self.steps) > 1:
            self._bytes -= self.steps.popleft()[1]
            self.first += 1
        self.is_full = self._bytes > MOST_BYTES and self.seen > self._wanted

    def get(self, position: int) -> Step | None:
        return self.steps[position - self.first][0] if 0 <= position - self.first < len(self.steps) else None


class _Steps(Sequence[Step]):
    def __init__(self, execution: Execution, block: int, most_accesses: int) -> None:
        self._execution, self._block, self._most_accesses = execution, block, most_accesses
        self._arrays = Arrays(execution.program, execution.geometry, execution.args)
        self._window = _Window(0)
        self._length = 0
        self._cut: dict[int, Step] = {}
        """The steps that a lack of time ended, which no other simulation would end in the same place."""

    def record(self, sought: Moment | None, most_steps: float = math.inf) -> Timeline:
        omits = is_stopped = False

        def keep(step: Step, size: int) -> None:
            nonlocal omits
            omits |= bool(step.omitted)
            if is_stopped:
                self._cut[self._length] = step
            else:
                self._window.add(step, size)
            self._length += 1
            if self._length >= most_steps and step.ended_by != "end":
                recorder.incomplete = f"only the first {most_steps} steps are kept"
                raise Finished

        recorder = self._recorder(keep)
        recorder.sought = sought
        with suppress(Finished):
            reason = self._execution.run(recorder, self._block)
            is_stopped = True
            recorder.stop(reason)
        if (omits or self._window.is_full) and most_steps == math.inf:
            self._execution = self._execution.detached()
        geometry = self._execution.geometry
        x, y, z = unravel(self._block, geometry.grid)
        return Timeline(
            (x, y, z),
            geometry.block,
            geometry.grid,
            recorder.exists,
            tuple(watched.array for watched in self._arrays.named.values()),
            self,
            self._select,
            recorder.incomplete,
            recorder.found,
        )

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, position: int) -> Step: ...
    @overload
    def __getitem__(self, position: slice) -> tuple[Step, ...]: ...
    def __getitem__(self, position: int | slice) -> Step | tuple[Step, ...]:
        if isinstance(position, slice):
            return tuple(self[each] for each in range(self._length)[position])
        position = range(self._length)[position]
        if position not in self._cut and not self._window.get(position):
            self._record_around(position)
        step = self._cut.get(position) or self._window.get(position)
        assert step is not None
        return step

    def _recorder(self, keep: Callable[[Step, int], None]) -> Recorder:
        program, geometry = self._execution.program, self._execution.geometry
        return Recorder(program, geometry, self._block, self._arrays, keep, self._most_accesses)

    def _record_around(self, position: int) -> None:
        window = self._window = _Window(position)

        def keep(step: Step, size: int) -> None:
            window.add(step, size)
            if window.is_full or window.seen == self._length - len(self._cut):
                raise Finished

        with suppress(Finished):
            self._execution.run(self._recorder(keep), self._block, again=True)

    def _select(self, position: int, selection: Selection) -> None:
        wanted = self[position]
        if not wanted.omitted:
            for event in wanted.events:
                selection.offer(event)
            return

        def keep(step: Step, size: int) -> None:
            if step.serial >= wanted.serial:
                raise Finished

        recorder = self._recorder(keep)
        recorder.selecting = wanted.serial, selection
        with suppress(Finished):
            self._execution.run(recorder, self._block, again=range(self._length)[position] not in self._cut)
