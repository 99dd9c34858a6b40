"""The view in a terminal, and in any front end that shows no HTML."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.errors import Source, Span
from kraise_lab.view import words
from kraise_lab.view.drawing.shrinking import channels
from kraise_lab.view.names import code_tabs, parts
from kraise_lab.view.series import Series
from kraise_lab.view.source import Numbering
from kraise_lab.view.study import Study
from kraise_lab.view.sweeps import smallest_warnings, sweep_paragraphs
from kraise_lab.view.verdict import verdict

if TYPE_CHECKING:
    from kraise_lab.check import Finding

_MOST_FINDINGS = 20
_MOST_ELEMENTS = 32
_MOST_FIELDS = 8


def as_text(study: Study) -> str:
    return words.printable("\n\n".join(filter(None, _paragraphs(study))))


def findings_text(findings: Sequence[Finding], offset: int) -> list[str]:
    rest = len(findings) - _MOST_FINDINGS
    shown = [words.head(_as_in_editors(finding).format(offset), 60) for finding in findings[:_MOST_FINDINGS]]
    return [*shown, *[f"and {words.count(rest, 'more finding')}"] * (rest > 0)]


def _as_in_editors(finding: Finding) -> Finding:
    """A finding shifts only its kernel's lines, and a helper from another cell has a magic above it too."""

    def shifted(span: Span, own: Source) -> Span:
        caller = span.caller and shifted(span.caller, own)
        offset = 0 if span.source == own else Numbering.of(span.source).offset
        source = replace(span.source, text="\n" * offset + span.source.text)
        return replace(span, source=source, line=span.line + offset, caller=caller)

    spans = [shifted(label.span, [label.span, *label.span.chain()][-1].source) for label in finding.labels]
    labels = (replace(label, span=span) for label, span in zip(finding.labels, spans, strict=True))
    return replace(finding, labels=tuple(labels))


def _paragraphs(study: Study) -> Iterator[str]:
    run, offset = study.run, study.numbering.offset
    yield str(verdict(study))
    if study.sweep:
        yield " ".join(paragraph.text for paragraph in sweep_paragraphs(study.swept, study.sweep))
    if run.report:
        yield from findings_text(run.report.findings, offset)
        why = run.report.explain_stop(study.numbering.offset)
        yield f"The check was partial: {why}." * (run.report.scope == "partial")
    heading, warnings = smallest_warnings(study)
    yield from [f"{heading}:", *findings_text(warnings, offset)] * bool(warnings)
    if run.result:
        yield from map(str, run.result.comparisons)
        yield "\n".join(line for name, array in run.outputs.items() for line in _output(name, array))
    yield run.printed and f"The kernel printed:\n{words.head(run.printed, 100)}"
    for part in study.asked:
        if part in study.failures:
            yield f"{parts()[part].label}: {study.failures[part]}"
        elif part in ("estimate", "profile") and part in study.parts:
            yield from _counts(study, part)
        elif part in study.parts:
            yield words.head(_part(part, study.parts[part], offset), 2000 if part == "raising" else 400)


def _counts(study: Study, part: str) -> Iterator[str]:
    own, other, offset = study.parts[part], study.of_like(part), study.numbering.offset
    others = [] if other is None or isinstance(other, str) else [other]
    yield words.head((own.beside(*others) if part == "estimate" else own).format(offset), 400)
    yield from (f"Beside it, {profile.summary}" for profile in others if part == "profile")
    yield from [f"The other launch has no {part}: {other}"] * isinstance(other, str)


def _output(name: str, array: Any) -> Iterator[str]:
    yield f"{name} = {_array(array, len(name) + 3)}"
    if array.size > _MOST_ELEMENTS:  # The dots may hide a NaN or a spike.
        yield from (Series(name, *channel).facts() for channel in channels(array)[:_MOST_FIELDS])


def _edge_items(array: Any) -> int:
    return 3 if array.ndim > 1 else 6


def _is_moderate(array: Any) -> bool:
    """Whether fixed-point notation would hide none of the values that are shown."""
    if array.size > _MOST_ELEMENTS:
        edge = _edge_items(array)
        array = array[np.ix_(*[np.r_[:edge, -edge:0] if n > 2 * edge else np.arange(n) for n in array.shape])]
    return array.dtype.kind == "f" and not np.any((array != 0) & (np.abs(array) < 1e-4))


def _array(array: Any, indent: int) -> str:
    return np.array2string(
        array,
        100,
        suppress_small=_is_moderate(array),
        threshold=_MOST_ELEMENTS,
        edgeitems=_edge_items(array),
        separator=", ",
        prefix=" " * indent,
    )


def _part(part: str, value: Any, offset: int) -> str:
    match part:
        case "full-check" | "graph":
            return ""
        case "repairs":
            repairs = [f"Repair: {repair.describe(offset)}\n{repair.format_diff(offset)}" for repair in value]
            return "\n".join(repairs) or "No repair was found."
        case "schedules":
            return f"{value}\n{value.element} = {', '.join(words.apart(value.answers))}"
        case "barriers":
            return str(value.describe(offset))
        case "debug" | "origin":
            return str(value.format(offset))
        case "timeline":
            from kraise_lab.view.stepping.titles import timeline_text

            return timeline_text(value, offset)
        case "raising":
            return f"{code_tabs()[part]}:\n{value.format(offset)}"
        case "tensor":
            notes = (f"line {line + offset}: {note}" for line, note in sorted(value.notes.items()))
            return "\n".join([f"{code_tabs()[part]}:", str(value.tensor), *notes])
    return f"{code_tabs()[part]}:\n{value}" if part in code_tabs() else str(value)
