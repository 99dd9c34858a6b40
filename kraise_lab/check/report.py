"""What a check gives back, as objects, as a compiler's diagnostics and as JSON."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, TypeAlias

from kraise_lab.analysis import Luck
from kraise_lab.check.footprints import Footprint
from kraise_lab.check.remedies import Remedy
from kraise_lab.check.witness import Witness
from kraise_lab.errors import Source, Span
from kraise_lab.simulate import Lap

JSON_VERSION = 1

# Each in the order of reporting: what tends to cause other findings comes before them.
ERROR_KINDS = (
    "out-of-bounds",
    "misaligned-access",
    "barrier-divergence",
    "warp-mask",
    "race",
    "uninitialized-read",
    "division-by-zero",
    "assertion",
    "non-termination",
)
WARNING_KINDS = (
    "possible-divergence",
    "exit-before-barrier",
    "negative-index",
    "row-overflow",
    "grid-too-large",
    "signed-overflow",
    "index-overflow",
    "non-finite",
    "same-value-race",
    "stale-read",
    "unwritten-output",
    "differs-from-numba",
)

Scope: TypeAlias = Literal["any-input", "this-input", "partial"]

_WIDTH = 100
_PRINTED_LINES_AT_EACH_END = 50


@dataclass(frozen=True)
class Label:
    """A remark under a place in the source. One that is not ``primary`` only gives context."""

    span: Span
    text: str = ""
    primary: bool = True


@dataclass(frozen=True)
class Finding:
    """One cause. Its texts hold no line numbers, so that they stay true under any line offset."""

    kind: str
    message: str
    hint: str
    labels: tuple[Label, ...]
    witness: Witness | None = None
    count: int = 1
    notes: tuple[str, ...] = ()
    consequence_of: str | None = None
    """The kind of an earlier finding that may well explain this one."""
    remedies: tuple[Remedy, ...] = field(default=(), compare=False, repr=False)
    """What a repair may try. It is no part of the JSON."""

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "error" if self.kind in ERROR_KINDS else "warning"

    @property
    def may_be_repaired(self) -> bool:
        return self.kind == "race" or bool(self.remedies)

    @property
    def lines(self) -> tuple[int, ...]:
        """The lines at fault in the kernel's own source, with the calls that led to them."""
        chains = [list(label.span.chain()) for label in self.labels if label.primary]
        return tuple(sorted({s.line for chain in chains for s in chain if s.source == chain[-1].source}))

    def format(self, line_offset: int = 0) -> str:
        """``line_offset`` is added to the lines of the kernel's own source."""
        parts = [_wrap(f"{self.severity}[{self.kind}]: ", self.message, 2), *self._excerpts(line_offset)]
        notes = list(self.notes)
        if self.count > 1:
            notes.append(f"this happens {self.count:,} times in the launch")
        if self.consequence_of:
            notes.append(f"this may follow from the {self.consequence_of} above, so repair that first")
        parts += [_wrap("  = note: ", note, 10) for note in notes]
        return "\n".join([*parts, _wrap("  = help: ", self.hint, 10)] if self.hint else parts)

    def _excerpts(self, line_offset: int) -> list[str]:
        rows: dict[tuple[Source, int], list[str]] = {}
        for label in self.labels:
            chain = list(label.span.chain())
            for depth, span in enumerate(chain):
                offset = line_offset if span.source == chain[-1].source else 0
                code, marks = span.excerpt(offset).split("\n")
                marks = marks if label.primary and not depth else marks.replace("^", "-")
                remark = f"{marks} {'called from here' if depth else label.text}".rstrip()
                row = rows.setdefault((span.source, span.line + offset), [code])
                if remark not in row:
                    row.append(remark)
        sources = list(dict.fromkeys(source for source, _ in rows))
        width = max((len(str(line)) for _, line in rows), default=0) + 1
        text = []
        for source in sources:
            lines = [line for other, line in rows if other == source]
            text.append(f"{' ' * width}--> {source.name}:{lines[0]}")
            for line in sorted(lines):
                text += [" " * (width - len(str(line))) + row for row in rows[source, line]]
        return text

    def __str__(self) -> str:
        return self.format()


@dataclass(frozen=True, repr=False)
class Report:
    kernel: str
    findings: tuple[Finding, ...]
    scope: Scope
    blocks_checked: int = 0
    blocks: int = 0
    """Zero for a check without a launch."""
    stopped: str = ""
    """Why the check is partial."""
    luck: Luck = field(default_factory=Luck, compare=False)
    printed: str = field(default="", compare=False)
    """What the kernel printed, if there are errors."""
    lap: Lap | None = field(default=None, compare=False)
    """The long loop that it stopped in."""
    footprints: Mapping[int, Footprint] = field(default_factory=dict, compare=False)
    """By position, what the launch writes of arrays that were partly unwritten, where that is known."""

    @property
    def why_partial(self) -> str:
        return self.explain_stop()

    def explain_stop(self, line_offset: int = 0) -> str:
        return f"{self.stopped} {self.lap.describe(line_offset)}" if self.lap else self.stopped

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def ok(self) -> bool:
        return not self.errors and self.scope != "partial"

    @property
    def summary(self) -> str:
        return self.summarise()

    def summarise(self, line_offset: int = 0) -> str:
        groups = ((self.errors, "error"), (self.warnings, "warning"))
        found = " and ".join(f"{len(g)} {noun}{'s' * (len(g) > 1)}" for g, noun in groups if g)
        if self.scope == "partial":
            extent = f"{self.blocks_checked:,} of {self.blocks:,} blocks finished"
            return (
                f"{self.kernel}: partial check, {found or 'nothing found so far'} "
                f"({self.explain_stop(line_offset)}; "
                f"{extent})"
            )
        if self.errors or not self.blocks:
            return f"{self.kernel}: {found or 'nothing found without a launch'}"
        holds = (
            "for any contents of the arrays"
            if self.scope == "any-input"
            else "for this input (other array contents may behave differently)"
        )
        return f"{self.kernel}: no errors in this launch, {holds}" + (f"; {found}" if found else "")

    def format(self, line_offset: int = 0) -> str:
        printed = [f"The kernel printed:\n{_ends(self.printed)}"] if self.printed else []
        return "\n\n".join(
            [*printed, *(item.format(line_offset) for item in self.findings), self.summarise(line_offset)]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "kernel": self.kernel,
            "ok": self.ok,
            "scope": self.scope,
            "blocks": self.blocks,
            "blocks_checked": self.blocks_checked,
            "why_partial": self.why_partial,
            "printed": self.printed,
            "errors": [_plain(finding) for finding in self.errors],
            "warnings": [_plain(finding) for finding in self.warnings],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        return self.format()


def _ends(text: str) -> str:
    lines, kept = text.splitlines(), _PRINTED_LINES_AT_EACH_END
    if len(lines) > 2 * kept + 1:
        lines[kept:-kept] = [f"[{len(lines) - 2 * kept:,} more lines]"]
    return "\n".join(lines)


def _wrap(lead: str, text: str, indent: int) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def _plain(item: Any) -> Any:
    if isinstance(item, Span):
        own, *callers = [
            {"file": s.source.name, "line": s.line, "column": s.column, "end_column": s.end_column}
            for s in list(item.chain()) or [item]
        ]
        return {**own, "called_from": callers}
    if is_dataclass(item):
        data = {field.name: _plain(getattr(item, field.name)) for field in fields(item) if field.repr}
        return {"lines": list(item.lines), **data} if isinstance(item, Finding) else data
    return [_plain(part) for part in item] if isinstance(item, tuple) else item
