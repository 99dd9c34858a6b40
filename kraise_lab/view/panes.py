"""The source and its listings as panes, whose pieces say which lines of the source they belong to."""

from __future__ import annotations

import difflib
import itertools
import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from kraise_lab.errors import Source
from kraise_lab.ir import Lines, Listing
from kraise_lab.ir.listings import Part
from kraise_lab.view import words
from kraise_lab.view.document import Code, CodeLine, Pane, PaneLine, Piece, Token
from kraise_lab.view.silent_lines import acting_through
from kraise_lab.view.source import Numbering, source_tokens, tokens_by_line

if TYPE_CHECKING:
    from kraise_lab.raising.steps import Step

LONGEST_SAVED_LINE = 400
_WORD = re.compile(r"\w+|\s+|.")
_MOST_COMPARED = 400
"""Pairs of a removed and an added line that are searched for a likeness, in one step."""


def source_pane(numbering: Numbering, listings: Iterable[Listing], most: int | None) -> Pane:
    """``listings`` are of the kernel IR. With ``most``, a long source keeps the stretches that they use."""
    source = numbering.own
    active = {line for listing in listings for lines in listing.sources for line in lines}
    every, shown = _lines_to_show(source, active, most)
    tokens = tokens_by_line(source.text.expandtabs(4), source.language)
    code = ["".join(text for style, text in row if style not in ("c", "s")) for row in tokens]
    through = acting_through(code, source.language, active)
    rows = []
    for before, line in zip([None, *shown], shown, strict=False):
        if before and line > before + 1:
            rows.append(PaneLine("⋮", ()))
        own = (line,) if re.search(r"\w", code[line - 1]) or line in active else ()
        piece = Piece(_clipped(tokens[line - 1], most))
        rows.append(PaneLine(str(line + numbering.offset), [piece], own, through.get(line, ())))
    cut = _what_was_cut(len(every) - len(shown), [source.line(line) for line in shown], most)
    return Pane("Source", rows, wraps=True, cut=cut)


def _lines_to_show(source: Source, active: set[int], most: int | None) -> tuple[list[int], list[int]]:
    """All between its first and its last words, and those that there is room for."""
    written = [n for n, text in enumerate(source.lines, 1) if text.strip()]
    every = list(range(written[0], written[-1] + 1)) if written else []
    if most is None or len(every) <= min(most, 60):
        return every, every
    return every, [n for n in every if not active or not active.isdisjoint((n - 1, n, n + 1))][:most]


def excerpt(
    numbering: Numbering, source: Source, active: set[int], most: int, *, lit: bool = False
) -> tuple[Code, list[int]]:
    """A source, or its stretches round the active lines; and the line in each row, or 0 in a gap."""
    _, shown = _lines_to_show(source, active, most)
    is_cut = bool(shown) and max(active, default=0) > shown[-1]
    gaps = {line for before, line in itertools.pairwise(shown) if line > before + 1}
    lines = [*(n for line in shown for n in (0, line)[line not in gaps :]), *[0] * is_cut]
    rows = [
        CodeLine(
            f"{'▸ ' * is_lit}{line + numbering.offset_of(source)}" if line else "⋮",
            source_tokens(source, line) if line else (),
            "note" if is_lit else "",
        )
        for line in lines
        for is_lit in [lit and line in active]
    ]
    return Code(rows, words.clip(source.name, 80) * (source != numbering.own)), lines


def listing_pane(listing: Listing, title: str, syntax: str, offset: int, most: int | None) -> Pane:
    """The gutter has the nearest line of source, so the link is there on paper too."""
    texts = [text.replace("\n", " ") for text, _ in listing.lines[:most]]
    tokens = tokens_by_line("\n".join(texts), syntax)
    rows = [_row(listing, n, _clipped(tokens[n], most), offset) for n in range(len(texts))]
    return Pane(title, rows, syntax == "tensor", _what_was_cut(len(listing.lines) - len(rows), texts, most))


def step_pane(step: Step, offset: int, most: int | None) -> Pane:
    """The program, with what the step added marked, among the lines that it removed."""
    syntax = "" if step.name in ("Kernel IR", "Prepare") else "tensor"
    changes = step.changes
    sides = {"-": step.before or step.program, "+": step.program, " ": step.program}
    texts = [sides[change].lines[row][0] for change, row in changes[:most]]
    tokens = tokens_by_line("\n".join(texts), syntax)
    novelties = _novelties([change for change, _ in changes], texts)
    rows = []
    for n, (change, row) in enumerate(changes[:most]):
        marked = _clipped(_restyled(tokens[n], novelties[n]) if n in novelties else tokens[n], most)
        line = PaneLine("", [Piece(marked)]) if change == "-" else _row(step.program, row, marked, offset)
        rows.append(line._replace(change=change if step.before else ""))
    title = "The program now" + ": + is new, - is gone" * any(change != " " for change, _ in changes)
    return Pane(title, rows, bool(syntax), _what_was_cut(len(changes) - len(rows), texts, most))


def _row(listing: Listing, position: int, tokens: Sequence[Token], offset: int) -> PaneLine:
    lines = listing.sources[position]
    parts = listing.parts.get(position)
    pieces = _pieces(tokens, parts) if parts else [Piece(tokens)]
    return PaneLine(str(lines[0] + offset) if lines else "", pieces, lines)


def _split(tokens: Iterable[Token], cuts: Sequence[int]) -> list[list[Token]]:
    """The stretches before, between and after these positions, which are in order."""
    stretches: list[list[Token]] = [[] for _ in range(len(cuts) + 1)]
    at = passed = 0
    for style, text in tokens:
        start, end = at, at + len(text)
        while at < end:
            passed = bisect(cuts, at, passed)
            stop = min(end, cuts[passed]) if passed < len(cuts) else end
            stretches[passed].append((style, text[at - start : stop - start]))
            at = stop
    return stretches


def _pieces(tokens: Sequence[Token], parts: Sequence[Part]) -> list[Piece]:
    whole = "".join(text for _, text in tokens)
    cuts: list[int] = []
    sources: list[Lines] = [()]
    for start, end, lines in parts:
        # The gap before a comment is lit by nothing.
        text = whole[start:end]
        cuts += start, start + len(text.rstrip() if text.endswith("  ") else text)
        sources += lines, ()
    return [
        Piece(stretch, lines) for stretch, lines in zip(_split(tokens, cuts), sources, strict=True) if stretch
    ]


def _restyled(tokens: Sequence[Token], cuts: Sequence[int]) -> list[Token]:
    """Every second stretch is new."""
    return [
        token
        for n, stretch in enumerate(_split(tokens, cuts))
        for token in ([("new", "".join(text for _, text in stretch))] if n % 2 and stretch else stretch)
    ]


def _novelties(changes: Sequence[str], texts: Sequence[str]) -> dict[int, list[int]]:
    """For each added line that is much like a removed one, where each difference starts and ends."""
    added, removed = ([n for n in range(len(texts)) if changes[n] == sign] for sign in "+-")
    if not removed or len(added) * len(removed) > _MOST_COMPARED:
        return {}
    found = {}
    for n in added:
        new = _WORD.findall(texts[n])
        alike = [_WORD.findall(texts[old]) for old in removed if _target(texts[old]) == _target(texts[n])]
        matchers = (difflib.SequenceMatcher(None, old, new, False) for old in alike)
        best = max(matchers, key=lambda matcher: matcher.quick_ratio(), default=None)
        if best and len(new) < 400 and best.ratio() > 0.6:
            starts = [0, *itertools.accumulate(map(len, new))]
            spans = [(a, b) for kind, _, _, a, b in best.get_opcodes() if kind != "equal"]
            found[n] = [starts[word] for span in spans for word in span]
    return found


def _target(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text)[:1]


def _clipped(tokens: Sequence[Token], most: int | None) -> Sequence[Token]:
    if most is None or sum(len(text) for _, text in tokens) <= LONGEST_SAVED_LINE:
        return tokens
    return [*_split(tokens, [LONGEST_SAVED_LINE])[0], ("c", "…")]


def _what_was_cut(count: int, texts: Iterable[str], most: int | None) -> str:
    long = sum(len(text) > LONGEST_SAVED_LINE for text in texts) if most is not None else 0
    losses = [words.count(count, "line")] if count else []
    losses += [f"the end of {words.count(long, 'line')}"] if long else []
    if not losses:
        return ""
    return f"This saved form leaves out {words.listed(losses)}. A running cell shows everything."
