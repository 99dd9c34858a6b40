"""The exceptions that users see, and the source positions that they point at."""

from __future__ import annotations

import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

Language = Literal["python", "cuda"]

FORKED = (
    "{} cannot be used in a process that was forked after it had started\n"
    'help: start workers with spawn, as in multiprocessing.get_context("spawn").Pool()'
)
_CELL = re.compile(r"In\[(\d*)\]")
_LINES_ABOVE: dict[str, int] = {}


def cell_name(execution_count: int | None, lines_above: int) -> str:
    """The name for the sources of a cell, which from now on know where its body starts."""
    name = f"In[{execution_count or ''}]"
    _LINES_ABOVE[name] = lines_above
    return name


@dataclass(frozen=True)
class Source:
    """A file or a cell, with its line ends normalised to ``\\n``."""

    name: str
    text: str = field(repr=False)
    language: Language = "python"
    builtin: bool = False
    """Ours (a prelude or a block primitive), so messages point at the user's call instead."""

    @cached_property
    def lines(self) -> tuple[str, ...]:
        # Not splitlines(): compilers do not end a line at a form feed or U+2028.
        return tuple(self.text.split("\n"))

    @property
    def execution_count(self) -> int | None:
        """Of the magic's cell that it is the body of, if any."""
        cell = _CELL.fullmatch(self.name)
        return int(cell[1]) if cell and cell[1] else None

    @property
    def lines_above(self) -> int:
        """A cell's source counts its lines from under the magic, and an editor from the top."""
        return _LINES_ABOVE.get(self.name, int(bool(_CELL.fullmatch(self.name))))

    def line(self, number: int) -> str:
        """The text of a 1-based line, or nothing if there is no such line."""
        return self.lines[number - 1] if 1 <= number <= len(self.lines) else ""


@dataclass(frozen=True)
class Span:
    """Characters ``column`` to ``end_column`` (0-based, end excluded) of a 1-based line."""

    source: Source
    line: int
    column: int = 0
    end_column: int | None = None
    function: str = ""
    caller: Span | None = None
    """The call that was inlined to reach this place."""
    unrolled: tuple[tuple[int, int, tuple[tuple[str, int], ...]], ...] = field(default=(), compare=False)
    """For each unrolled loop around it in this function: its line, the trip (from 1) and its integers."""

    def chain(self) -> Iterator[Span]:
        """This place and the calls that led to it, innermost first, without our own sources."""
        span: Span | None = self
        while span is not None:
            if not span.source.builtin:
                yield span
            span = span.caller

    @property
    def number(self) -> int:
        """The line as an editor numbers it."""
        return self.line + self.source.lines_above

    @property
    def user(self) -> Span:
        """The innermost place that the user wrote."""
        return next(self.chain(), self)

    @property
    def text(self) -> str:
        return self.source.line(self.line)[self.column : self.end_column].strip()

    def excerpt(self, line_offset: int = 0) -> str:
        """The numbered line, with carets under this span."""
        text = self.source.line(self.line).rstrip()
        start = max(self.column, len(text) - len(text.lstrip()))
        before = len(text[:start].expandtabs(4))
        width = len(text[: self.end_column].expandtabs(4)) - before
        number = str(self.line + line_offset)
        return f"{number} | {text.expandtabs(4)}\n{' ' * len(number)} | {' ' * before}{'^' * max(width, 1)}"


def at_line(message: str, span: Span) -> str:
    """A message about something that happened as a kernel ran, above the user's line."""
    span = span.user
    return f"{message}\n--> {span.source.name}:{span.number}\n{span.excerpt(span.source.lines_above)}"


class KraiseError(Exception):
    """The base of every error that kraise_lab raises on purpose. ``hint`` says what to do about it."""

    def __init__(self, message: object = "", hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint

    @property
    def message(self) -> str:
        """What is wrong, without the hint."""
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.message}\nhelp: {self.hint}" if self.hint else self.message

    def _render_traceback_(self) -> list[str]:
        # IPython prints these lines in place of a traceback full of library frames.
        return f"{type(self).__name__}: {self}".split("\n")


class CompileError(KraiseError):
    """The source is not a kernel that we can compile."""

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        hint: str | None = None,
        *,
        runs_natively: bool = False,
        undefined_name: str | None = None,
    ) -> None:
        # Fields and not subclasses, as users and JSON reports see the name of the class.
        super().__init__(message, hint)
        self.span = span.user if span else None
        self.runs_natively = runs_natively
        """The source is valid CUDA C++ that has no meaning in the IR. NVRTC can still be given it."""
        self.undefined_name = undefined_name
        self.line_offset = 0
        """Added to printed line numbers: a cell's body starts below its magic line."""

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    def __str__(self) -> str:
        parts = [self.message]
        for depth, span in enumerate(self.span.chain() if self.span else ()):
            parts.append(
                f"{'called from' if depth else '-->'} {span.source.name}:{span.line + self.line_offset}"
            )
            parts.append(span.excerpt(self.line_offset))
        if self.hint:
            parts.append(f"help: {self.hint}")
        return "\n".join(parts)


class LaunchError(KraiseError):
    """The launch is illegal, or its arguments do not fit the kernel."""


class KernelError(KraiseError):
    """The launch has errors; ``report`` holds them. With ``ran``, it has written its results."""

    def __init__(self, report: Any, ran: bool = False) -> None:
        super().__init__(report)
        self.report = report
        self.ran = ran

    def without_printed(self) -> str:
        """Takes what the kernel printed out of the message, for a caller who will show it."""
        self.args = (replace(self.report, printed=""),)
        return str(self.report.printed)


class BackendError(KraiseError):
    """A back end is missing, or failed."""


class KernelWarning(UserWarning):
    """A ``finding`` that did not stop the launch of the ``kernel`` of that name."""

    def __init__(self, kernel: str, finding: Any = None) -> None:
        super().__init__(kernel, finding)
        self.kernel = kernel
        self.finding = finding

    def __str__(self) -> str:
        return f"{self.kernel}: {self.finding}" if self.finding else self.kernel


before_warning: Callable[[], None] | None = None
"""Set by ``kraise_lab.numba``, which looks after the filters."""


def warn(warning: Warning) -> None:
    """Gives it at the first line on the stack that is neither ours nor JAX's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    theirs = (n for n, name in enumerate(modules, 1) if name.partition(".")[0] not in ("jax", "kraise_lab"))
    if before_warning:
        before_warning()
    warnings.warn(warning, stacklevel=next(theirs, 1))
