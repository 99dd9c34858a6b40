"""Searches for edits of the source that remove its faults, and keeps those that a new check confirms."""

from __future__ import annotations

import difflib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

from kraise_lab.check.needless import NeedlessBarriers, needless_barriers
from kraise_lab.check.remedies import Relaunch, SyncKind
from kraise_lab.check.repair.edits import Edit, EditKind, Editor
from kraise_lab.check.repair.steps import applied
from kraise_lab.check.report import Finding, Report
from kraise_lab.check.witness import RaceWitness
from kraise_lab.errors import KraiseError, Source

__all__ = ["NeedlessBarriers", "Repair", "find_repairs", "needless_barriers"]

Recheck: TypeAlias = Callable[[str, Relaunch | None], Report]
Row: TypeAlias = tuple[str, int | None, str]
"""A sign (space, ``+``, ``-`` or ``…``), the line's number in the original, and its text."""

_MOST_EDITS = 8
_CONTEXT = 2


@dataclass(frozen=True, repr=False)
class Repair:
    original: Source
    source: str
    """The whole edited text."""
    edits: tuple[Edit, ...]
    report: Report
    """Of the launch, on the edited text."""
    origins: tuple[int, ...] = field(compare=False)
    """For each edited line, the original line that it came from."""
    lines: tuple[int, ...] = ()
    """For each edit, the original line that it is about."""

    @property
    def launch(self) -> Relaunch | None:
        """The ``grid`` and the ``block`` to use instead, if those were at fault."""
        return _launch(self.edits)

    @property
    def kinds(self) -> tuple[EditKind, ...]:
        return tuple(edit.kind for edit in self.edits)

    @property
    def adds_syncwarp(self) -> bool:
        return self.source.count("syncwarp") > self.original.text.count("syncwarp")

    @property
    def title(self) -> str:
        return self.describe()

    @property
    def diff(self) -> str:
        return self.format_diff()

    @property
    def verdict(self) -> str:
        """What the new check found."""
        left = ", ".join(dict.fromkeys(finding.kind for finding in self.report.findings))
        if self.report.errors:
            gone = "that fault" if {"rewrite", "launch"} & {*self.kinds} else "the race"
            return f"Checked again: {gone} is gone. Still reported: {left}."
        return "Checked again: this launch has no errors" + (f", but a warning ({left})." if left else ".")

    def describe(self, line_offset: int = 0) -> str:
        steps = sorted(zip(self.lines, (edit.title for edit in self.edits), strict=True))
        first, *others = dict.fromkeys(title.format(line + line_offset) for line, title in steps)
        return "; ".join([first, *(other[0].lower() + other[1:] for other in others)])

    def rows(self, line_offset: int = 0) -> list[Row]:
        old, new = self.original.lines, self.source.split("\n")
        rows: list[Row] = []
        for hunk in self._hunks():
            rows += [("…", None, "")] * bool(rows)
            for tag, start, stop, new_start, new_stop in hunk:
                sign = " " if tag == "equal" else "-"
                rows += [(sign, number + 1 + line_offset, old[number]) for number in range(start, stop)]
                rows += [("+", None, text) for text in new[new_start:new_stop] if tag != "equal"]
        return rows

    def format_diff(self, line_offset: int = 0) -> str:
        """A unified diff."""
        old, new = self.original.lines, self.source.split("\n")
        if self.source == self.original.text:
            return ""
        text = [f"--- {self.original.name}", f"+++ {self.original.name}"]
        for hunk in self._hunks():
            (_, first, _, new_first, _), (_, _, last, _, new_last) = hunk[0], hunk[-1]
            before = f"{first + 1 + line_offset},{last - first}"
            text.append(f"@@ -{before} +{new_first + 1 + line_offset},{new_last - new_first} @@")
            for tag, start, stop, new_start, new_stop in hunk:
                text += [(" " if tag == "equal" else "-") + line for line in old[start:stop]]
                text += ["+" + line for line in new[new_start:new_stop] if tag != "equal"]
        return "\n".join(text) + "\n"

    def _hunks(self) -> Iterator[list[tuple[str, int, int, int, int]]]:
        old, new = (text.removesuffix("\n").split("\n") for text in (self.original.text, self.source))
        yield from difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT)

    def __repr__(self) -> str:
        return f"{self.title}. {self.verdict}\n{self.diff}"


def find_repairs(source: Source, report: Report, recheck: Recheck, budget: float = 60) -> tuple[Repair, ...]:
    """Best first, and at most one each with a barrier, a syncwarp and an atomic. ``budget`` is in seconds."""
    start = Repair(source, source.text, (), report, tuple(range(1, len(source.lines) + 1)))
    if not _targets(start):
        return ()
    search = _Search(start, recheck, time.monotonic() + budget)
    found = [repair for first in search.best_of_each_kind(start) if (repair := search.complete(first))]
    found.sort(key=lambda repair: (len(repair.report.findings), len(repair.edits)))
    # An alternative is worth showing only if it is as clean and as short as the best.
    best = [repair for repair in found if _cost(repair) == _cost(found[0])]
    return tuple({repair.source: repair for repair in best}.values())


def _targets(repair: Repair) -> list[Finding]:
    return [finding for finding in repair.report.findings if finding.may_be_repaired]


def _launch(edits: Sequence[Edit]) -> Relaunch | None:
    return next((edit.launch for edit in reversed(edits) if edit.launch), None)


def _cost(repair: Repair) -> tuple[int, int]:
    return len(repair.report.findings), len(repair.edits)


def _distance(repair: Repair) -> tuple[int, int]:
    """How far it is from having nothing left to repair."""
    return len(_targets(repair)), sum(finding.count for finding in _targets(repair))


def _other_faults(repair: Repair) -> set[tuple[str, int]]:
    # Splitting `count[0] += 1` leaves only a same-value race, and the wrong count.
    milder = [f for f in repair.report.warnings if f.kind in ("same-value-race", "stale-read")]
    others = (finding for finding in [*repair.report.errors, *milder] if not finding.may_be_repaired)
    return {(finding.kind, repair.origins[line - 1]) for finding in others for line in finding.lines}


class _Search:
    """Greedy: each step takes the edit that leaves the fewest faults."""

    def __init__(self, start: Repair, recheck: Recheck, deadline: float) -> None:
        self._recheck, self._deadline = recheck, deadline
        self._tolerated = _other_faults(start)
        self._warnings = len(start.report.warnings)
        self._reports: dict[tuple[str, Relaunch | None], Report | None] = {}

    def complete(self, repair: Repair) -> Repair | None:
        while _targets(repair):
            steps = list(self.best_of_each_kind(repair, all_kinds=False))
            if not steps or len(repair.edits) >= _MOST_EDITS:
                return None
            repair = min(steps, key=self._rank)
        return repair

    def best_of_each_kind(self, current: Repair, all_kinds: bool = True) -> Iterator[Repair]:
        for options in _candidates(current):
            best: Repair | None = None
            for edits in options:
                tried = self._try(current, edits)
                if tried and (best is None or self._rank(tried) < self._rank(best)):
                    best = tried
                if best and self._is_perfect(best):
                    break
            if best:
                yield best
                if self._is_perfect(best) and not all_kinds:
                    return

    def _rank(self, repair: Repair) -> tuple[tuple[int, int], int]:
        return _distance(repair), len(repair.report.findings)

    def _is_perfect(self, repair: Repair) -> bool:
        return not _targets(repair) and len(repair.report.warnings) <= self._warnings

    def _try(self, current: Repair, edits: Sequence[Edit]) -> Repair | None:
        """The edited kernel, if it is closer to having no fault and nothing new went wrong."""
        made, origins, lines = (*current.edits, *edits), current.origins, current.lines
        report = self._check(edits[-1].text, _launch(made))
        if report is None or report.scope == "partial":
            return None
        for edit in edits:
            origins, lines = (
                tuple(origins[line - 1] for line in edit.origins),
                (*lines, origins[edit.line - 1]),
            )
        tried = Repair(current.original, edits[-1].text, made, report, origins, lines)
        better = _distance(tried) < _distance(current) and _other_faults(tried) <= self._tolerated
        return tried if better else None

    def _check(self, text: str, launch: Relaunch | None) -> Report | None:
        if (text, launch) not in self._reports and time.monotonic() < self._deadline:
            try:
                self._reports[text, launch] = self._recheck(text, launch)
            except KraiseError:
                self._reports[text, launch] = None
        return self._reports.get((text, launch))


def _candidates(current: Repair) -> Iterator[Iterator[Sequence[Edit]]]:
    """What could help with the first fault: its own remedies, or else each primitive, the simplest first."""
    fault = _targets(current)[0]
    editor = Editor(current.source, current.original.language)
    if fault.remedies:
        yield chain.from_iterable(applied(editor, remedy, fault.lines[0]) for remedy in fault.remedies)
        return
    assert isinstance(fault.witness, RaceWitness)
    first, second = fault.witness.first.element, fault.witness.second.element
    if first.array != second.array and first.index != second.index and first.space == "shared":
        return  # Two arrays overlap by mistake. Ordering the accesses would only hide that.

    def waiting(kind: SyncKind) -> Iterator[Sequence[Edit]]:
        return zip(chain(editor.synchronisations(fault.lines, kind), editor.splits(fault.lines, kind)))

    if fault.witness.relation != "different-blocks":
        yield waiting("barrier")
    if fault.witness.relation == "same-warp":
        yield waiting("syncwarp")
    yield zip(editor.atomics(fault.lines))
