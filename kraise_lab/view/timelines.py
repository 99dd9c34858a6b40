"""The timelines of a run's blocks, and which of them to show."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from kraise_lab.cache import Recent
from kraise_lab.errors import KraiseError
from kraise_lab.view.run import Run

if TYPE_CHECKING:
    from kraise_lab.check.timeline import Timeline
    from kraise_lab.check.trace import Execution
    from kraise_lab.view.stepping.opening import Opening
    from kraise_lab.view.stepping.steps import Steps

_KEPT = 2
_SKETCHES_KEPT = 12


class Timelines:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._traced: Recent[tuple[int, bool], Timeline] = Recent(_KEPT)
        self._sketches: Recent[int, Timeline] = Recent(_SKETCHES_KEPT)
        self._steps: Steps | None = None
        self._opening: Opening | None = None
        self.is_whole = False
        """Whether the other blocks ran with the one that was traced last."""

    def of(self, block: int) -> Timeline:
        """In the execution that gave the run's result, if the simulator did."""
        from kraise_lab.check.trace import trace

        moment = self._opening.moment if self._opening and block == self._opening.block else None
        timeline = self._traced.get(key := (block, moment is None))
        if timeline is None:
            with self._execution() as execution:
                timeline = self._traced[key] = trace(execution, block, moment)
                self.is_whole = execution.is_whole
        return timeline

    def if_any(self, block: int) -> Timeline | None:
        """Only its start, and in an order that is quick to simulate."""
        from kraise_lab.check.trace import Execution, sketch

        if self._sketches.get(block) is None:
            with contextlib.suppress(KraiseError), self._run.inputs.lent() as args:
                bound = self._run.launch.bind(*args)
                self._sketches[block] = sketch(
                    Execution.of(bound.program, bound.geometry, bound.values), block
                )
        return self._sketches.get(block)

    def steps(self, timeline: Timeline, offset: int) -> Steps:
        from kraise_lab.view.stepping.steps import Steps

        if self._steps is None or self._steps.timeline is not timeline:
            self._steps = Steps(timeline, offset)
        return self._steps

    @property
    def opening(self) -> Opening:
        from kraise_lab.view.stepping.opening import opening_of

        if self._opening is None:
            with self._execution() as execution:
                self._opening = opening_of(self._run, execution)
        return self._opening

    def opening_in(self, block: int | None) -> Opening:
        """The start of a block that the reader chose."""
        from kraise_lab.check.trace import linear_number
        from kraise_lab.view.stepping.opening import Opening

        return self.opening if block is None else Opening(linear_number(block, self._run.geometry.grid))

    @property
    def block_that_matters(self) -> int:
        return self.opening.block

    @contextlib.contextmanager
    def _execution(self) -> Iterator[Execution]:
        from kraise_lab.check.trace import Execution

        run = self._run
        with run.inputs.lent() as args:
            bound = run.launch.bind(*args)
            execution = Execution.of(bound.program, bound.geometry, bound.values, run.schedule)
            if run.result and run.result.backend == "simulator":
                execution = execution.as_simulated()
            elif run.has_errors and execution.is_small:  # What a block sees may then depend on any other.
                execution = replace(execution, is_whole=True)
            yield execution
