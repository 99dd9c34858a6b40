"""A run, with whatever else has been computed about it so far. The panels draw this."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from kraise_lab.errors import CompileError, KraiseError, LaunchError
from kraise_lab.ir import Listing
from kraise_lab.view import experiments
from kraise_lab.view.names import parts
from kraise_lab.view.run import Run
from kraise_lab.view.source import Numbering

if TYPE_CHECKING:
    from kraise_lab.check.timeline import Timeline
    from kraise_lab.runtime.sweep import Sweep

_TIMELINES_KEPT = 12


@dataclass(frozen=True)
class Tensor:
    """What the view shows of a ``Raised``, which is lazy and so could fail while a panel is being drawn."""

    tensor: Listing
    notes: dict[int, str]
    rules: Sequence[tuple[str, int | None, int]]


@dataclass
class Study:
    run: Run
    numbering: Numbering
    gpu: str | None = None
    sweep: Sweep | None = None
    swept: str = ""
    """The name of the sweep's variable."""
    changes: str = ""
    """What sets this launch apart: a control that was moved, or the value of a swept variable."""
    block: int | None = None
    """The block of the timeline, if the reader has chosen one."""
    first_step: int = 0
    parts: dict[str, Any] = field(default_factory=dict)
    """In the order in which they were last asked for."""
    failures: dict[str, str] = field(default_factory=dict)
    _timelines: dict[int, Timeline] = field(default_factory=dict)

    def restarted(self, run: Run) -> Study:
        """The same choices for another run, with nothing computed."""
        return replace(self, run=run, parts={}, failures={}, _timelines={}, first_step=0)

    def compute(self, part: str) -> Any:
        if part not in parts():
            raise LaunchError(
                f"the view has no part called {part!r}", hint=f"choose from {', '.join(parts())}"
            )
        self.failures.pop(part, None)
        again = part in ("time", "timeline") or part not in self.parts
        value = self._compute(part) if again else self.parts[part]
        self.parts.pop(part, None)
        self.parts[part] = value
        return value

    def attempt(self, part: str) -> None:
        """As ``compute``, but a failure is kept for the panel to show, and the rest of the view stands."""
        try:
            self.compute(part)
        except Exception as error:
            self.failures[part] = self.explain(error)

    def explain(self, error: Exception) -> str:
        if isinstance(error, CompileError) and error.span:
            error.line_offset = self.numbering.offset_of(error.span.source)
        if isinstance(error, KraiseError):
            return str(error)
        return f"kraise_lab failed here, through no fault of the kernel: {type(error).__name__}: {error}"

    def timeline(self, block: int) -> Timeline:
        if block not in self._timelines:
            with self.run.inputs.lent() as args:
                self._timelines[block] = self.run.launch.trace(*args, block=block)
            for oldest in list(self._timelines)[:-_TIMELINES_KEPT]:
                del self._timelines[oldest]
        return self._timelines[block]

    def timeline_if_any(self, block: int) -> Timeline | None:
        with contextlib.suppress(KraiseError):
            return self.timeline(block)
        return None

    @property
    def chosen_block(self) -> int:
        """Until the reader chooses, the block of the first finding."""
        if self.block is not None:
            return self.block
        from kraise_lab.view.pictures.findings import block_of

        findings = self.run.report.findings if self.run.report else ()
        return block_of(findings[0], self.run.geometry) if findings else 0

    def _compute(self, part: str) -> Any:
        run, launch = self.run, self.run.launch
        with run.inputs.lent() as args:
            match part:
                case "full-check":
                    run.check(sample=False)
                    return run.report
                case "repairs":
                    return launch.repairs(*args, report=run.report)
                case "schedules":
                    return experiments.try_schedules(run)
                case "barriers":
                    return launch.needless_barriers(*args)
                case "time":
                    return experiments.time_launch(run)
                case "timeline":
                    return self.timeline(self.chosen_block)
                case "launch":
                    return launch.config(*args, gpu=self.gpu)
                case "profile":
                    return launch.profile(*args)
                case "tensor":
                    raised = launch.raised(*args)
                    return Tensor(raised.tensor, dict(raised.notes), raised.rules)
                case "graph":
                    from kraise_lab.view.pictures.graph import graph_picture

                    return graph_picture(launch.raised(*args).graph())
                case _:
                    return launch.listing(part, *args)
