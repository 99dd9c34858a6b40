"""A raise told step by step, from what one thread does to what XLA is given."""

from __future__ import annotations

import difflib
import itertools
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, overload

from kraise_lab.ir import Listing

Pass: TypeAlias = Literal["Kernel IR", "Prepare", "Evaluate", "Forward", "Lay out", "Schedule"]
Change: TypeAlias = Literal[" ", "+", "-"]

PURPOSES: dict[Pass, str] = {
    "Kernel IR": "Raising starts from what one thread does: the kernel with its calls inlined, "
    "and each value assigned once.",
    "Prepare": "Operations that the raiser has no term for are written out. If threads cannot go in step, "
    "the kernel becomes a loop that runs them in turns.",
    "Evaluate": "The kernel runs once, on symbols. The thread (tx, ty, tz) and its block (bx, by, bz) stay "
    "unknown, so each line is about every thread at once, and each store makes a new array from the last.",
    "Forward": "From the outputs back, each store is put in the place of the loads that read it. "
    "Shared memory goes, and so do the threads: what is left says where each output comes from.",
    "Lay out": "Axes are split and narrowed until indices are strided, so that reads are slices and guards "
    "are ranges. Scans and sliding windows are recognised. The result is the tensor IR.",
    "Schedule": "Reductions are fitted to the machine: short ones are unrolled, and those too large for "
    "memory run in chunks. XLA is given the result.",
}
_WIDTH = 100
_MOST_UNCHANGED = 5


class Rewrite(NamedTuple):
    """What one rule did at one line of the source, within one step."""

    rule: str
    meaning: str
    line: int | None
    times: int
    examples: tuple[tuple[str, str], ...]
    """The term before and after, for the first few times."""
    minor: bool
    """It changed only index arithmetic, or something that the notation does not show."""


@dataclass(frozen=True)
class Step:
    name: Pass
    event: str
    """Where in the pass this is, such as "the barrier". The step that ends a pass may have none."""
    line: int | None
    """Of the event."""
    text: str
    """What happened."""
    program: Listing
    rewrites: tuple[Rewrite, ...] = ()
    before: Listing | None = None
    """The program of the step before, if that is in the same notation."""

    @property
    def purpose(self) -> str:
        return PURPOSES[self.name]

    def title(self, line_offset: int = 0) -> str:
        place = f" on line {self.line + line_offset}" if self.line else ""
        return f"{self.name}: {self.event}{place}" if self.event else self.name

    @cached_property
    def changes(self) -> list[tuple[Change, int]]:
        """As a diff: each line's position, which for "-" is in ``before`` and otherwise in ``program``."""
        if self.before is None:
            return [(" ", row) for row in range(len(self.program.lines))]
        # One new operation renumbers all the values after it.
        old, new = ([re.sub(r"%\d+", "%", t) for t, _ in side.lines] for side in (self.before, self.program))
        found: list[tuple[Change, int]] = []
        for kind, first, last, start, stop in difflib.SequenceMatcher(None, old, new).get_opcodes():
            found += [("-", row) for row in range(first, last) if kind != "equal"]
            found += [(" " if kind == "equal" else "+", row) for row in range(start, stop)]
        return found


class Steps(Sequence[Step]):
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = tuple(steps)

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, position: int) -> Step: ...

    @overload
    def __getitem__(self, position: slice) -> Sequence[Step]: ...

    def __getitem__(self, position: int | slice) -> Step | Sequence[Step]:
        return self._steps[position]

    def format(self, line_offset: int = 0) -> str:
        """``line_offset`` is added to the lines of the source."""
        texts = []
        for number, step in enumerate(self._steps):
            opens = not number or self._steps[number - 1].name != step.name
            rows = [f"{number + 1}. {step.title(line_offset)}"]
            rows += _wrapped(f"{step.purpose * opens} {step.text}".strip(), 3)
            rows += _program_text(step)
            for rewrite in step.rewrites:
                rows += _rewrite_text(rewrite, line_offset)
            texts.append("\n".join(rows))
        return "\n\n".join(texts)

    def __str__(self) -> str:
        return self.format()

    __repr__ = __str__


def _wrapped(text: str, indent: int) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * indent)


def _program_text(step: Step) -> list[str]:
    rows = []
    for change, group in itertools.groupby(step.changes, lambda pair: pair[0]):
        side = step.before if change == "-" and step.before else step.program
        texts = [f"   {change} {side.lines[row][0]}" for _, row in group]
        if change == " " and step.event and step.before and len(texts) > _MOST_UNCHANGED:
            texts[1:-1] = [f"     … {len(texts) - 2:,} lines as before"]
        rows += texts
    return rows


def _rewrite_text(rewrite: Rewrite, line_offset: int) -> list[str]:
    place = f", line {rewrite.line + line_offset}" if rewrite.line else ""
    rows = [f"   rule{place}: {rewrite.rule}" + f" ({rewrite.times} times)" * (rewrite.times > 1)]
    for before, after in () if rewrite.minor else rewrite.examples[:1]:
        rows += [*_wrapped(rewrite.meaning, 7), f"       before: {before}", f"       after:  {after}"]
    return rows
