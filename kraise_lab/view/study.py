"""A run, with whatever else has been computed about it so far. The panels draw this."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from kraise_lab.errors import CompileError, KraiseError, LaunchError
from kraise_lab.view import experiments
from kraise_lab.view.focus import Focus, most_telling_element, watched, watched_at
from kraise_lab.view.names import parts
from kraise_lab.view.run import Run
from kraise_lab.view.source import Numbering
from kraise_lab.view.stages import compute_stage
from kraise_lab.view.timelines import Timelines

if TYPE_CHECKING:
    from kraise_lab.runtime.launch import Launch
    from kraise_lab.runtime.sweep import Sweep


class LaunchText(NamedTuple):
    """A magic's line, cut round its grid and its block."""

    before: str
    sizes: str
    after: str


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
    focus: Focus = field(default_factory=Focus)
    launch_text: LaunchText | None = None
    """If a repair may write another grid and block there."""
    is_as_written: bool = True
    """Whether the grid and the block are the cell's own, so that a repair verified here holds there."""
    has_other_sizes: bool = False
    """Whether the cell is judged on those too, as by a sweep or an exercise."""
    is_hurried: bool = False
    parts: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)
    """The parts that the reader asked for by name, the latest last."""
    _of_like: dict[tuple[str, str | None], Any] = field(default_factory=dict)

    @cached_property
    def timelines(self) -> Timelines:
        return Timelines(self.run)

    @property
    def chosen_block(self) -> int:
        return self.timelines.block_that_matters if self.block is None else self.block

    @contextlib.contextmanager
    def hurried(self) -> Iterator[None]:
        """Meanwhile it is drawn from what is known already, with nothing traced or compiled."""
        self.is_hurried = True
        try:
            yield
        finally:
            self.is_hurried = False

    def restarted(self, **changes: Any) -> Study:
        """With nothing computed."""
        return replace(self, parts={}, failures={}, asked=[], **changes)

    def compute(self, part: str) -> Any:
        if part not in parts():
            raise LaunchError(
                f"the view has no part called {part!r}", hint=f"choose from {', '.join(parts())}"
            )
        self.failures.pop(part, None)
        if part == "time" or part not in self.parts:
            self.parts[part] = self._compute(part)
        return self.parts[part]

    def attempt(self, part: str) -> None:
        """As ``compute``, but a failure is kept for the panel to show, and the rest of the view stands."""
        try:
            self.compute(part)
        except Exception as error:
            self.failures[part] = self.explain(error)

    def ensure(self, part: str) -> None:
        if part not in self.parts and part not in self.failures:
            self.attempt(part)

    def refocus(self, focus: Focus) -> None:
        """Forgets what was computed for another thread or element."""
        for name, part in parts().items():
            if any(getattr(focus, of, None) != getattr(self.focus, of, None) for of in part.varies_with):
                self.parts.pop(name, None)
                self.failures.pop(name, None)
        self.focus = focus

    def adopt(self, part: str, focus: Focus, value: Any) -> Any:
        """A part, with the focus that it was computed for."""
        self.refocus(focus)
        self.failures.pop(part, None)
        self.parts[part] = value
        return value

    def of_like(self, part: str) -> Any:
        """The profile or the estimate of the launch that this one is compared with; or why it has none."""
        like, key = self.run.like, (part, self.gpu if part == "estimate" else None)
        if like and key not in self._of_like:
            try:
                with like.inputs.lent() as args:
                    self._of_like[key] = self._count(part, like.launch, args)
            except KraiseError as error:
                self._of_like[key] = str(error)
        return self._of_like.get(key) if like else None

    def _count(self, part: str, launch: Launch, args: Sequence[Any]) -> Any:
        return launch.profile(*args) if part == "profile" else launch.estimate(*args, gpu=self.gpu)

    def note_asked(self, part: str) -> None:
        self.asked = [*(other for other in self.asked if other != part), part]

    def explain(self, error: Exception) -> str:
        if isinstance(error, CompileError) and error.span:
            error.line_offset = self.numbering.offset_of(error.span.source)
        if isinstance(error, KraiseError):
            return str(error)
        return f"kraise_lab failed here, through no fault of the kernel: {type(error).__name__}: {error}"

    def _compute(self, part: str) -> Any:
        run, launch = self.run, self.run.launch
        with run.inputs.lent() as args:
            match part:
                case "full-check":
                    run.check(sample=False)
                    # These began from the findings that there were.
                    self.timelines = Timelines(run)
                    self.parts = {
                        name: v for name, v in self.parts.items() if name not in ("timeline", "repairs")
                    }
                    return run.report
                case "repairs":
                    found = launch.repairs(*args, report=run.report)
                    # A syncwarp that mends the smallest size would fail at those of several warps.
                    lasting = tuple(repair for repair in found if not repair.adds_syncwarp)
                    return (lasting or found) if self.has_other_sizes else found
                case "schedules":
                    return experiments.try_schedules(run)
                case "barriers":
                    return launch.needless_barriers(*args)
                case "time":
                    return experiments.time_launch(run)
                case "timeline":
                    return self.timelines.of(self.chosen_block)
                case "debug" if self.focus.thread:
                    return self.adopt(part, *watched(run, self.focus))
                case "debug":
                    return self.adopt(
                        part, *watched_at(run, self.focus, self.timelines.opening_in(self.block))
                    )
                case "origin":
                    from kraise_lab.view.origins import traced_back

                    self.focus = replace(
                        self.focus, element=(at := self.focus.element or most_telling_element(run))
                    )
                    return traced_back(run, at)
                case "launch":
                    return launch.config(*args, gpu=self.gpu)
                case "profile" | "estimate":
                    return self._count(part, launch, args)
                case _:
                    return compute_stage(part, launch, args, self.gpu)
