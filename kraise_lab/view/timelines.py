"""The timelines of a run's blocks, and which of them to show."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from kraise_lab.errors import KraiseError
from kraise_lab.view.run import Run

if TYPE_CHECKING:
    from kraise_lab.check.timeline import Timeline

_KEPT = 12


class Timelines:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._traced: dict[int, Timeline] = {}

    def of(self, block: int) -> Timeline:
        if block not in self._traced:
            with self._run.inputs.lent() as args:
                self._traced[block] = self._run.launch.trace(*args, block=block)
            for oldest in list(self._traced)[:-_KEPT]:
                del self._traced[oldest]
        return self._traced[block]

    def if_any(self, block: int) -> Timeline | None:
        with contextlib.suppress(KraiseError):
            return self.of(block)
        return None

    @property
    def block_that_matters(self) -> int:
        from kraise_lab.view.pictures.findings import block_of

        findings = self._run.report.findings if self._run.report else ()
        return block_of(findings[0], self._run.geometry) if findings else 0
