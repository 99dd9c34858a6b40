"""The metadata of an output, from which the JupyterLab extension underlines the cell."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kraise_lab.errors import CompileError, Span
from kraise_lab.view import words
from kraise_lab.view.source import Numbering

if TYPE_CHECKING:
    from kraise_lab.check import Finding

VERSION = 1
_MOST = 24


def of_findings(findings: Iterable[Finding], numbering: Numbering) -> dict[str, Any]:
    marks = [
        _mark(label.span, numbering, finding.kind, finding.severity, finding.message, finding.hint)
        for finding in findings
        for label in finding.labels
        if label.primary
    ]
    return _metadata(marks)


def of_error(error: CompileError, numbering: Numbering) -> dict[str, Any]:
    span = error.span
    return _metadata(
        [_mark(span, numbering, "compile error", "error", error.message, error.hint) if span else None]
    )


def _mark(
    span: Span, numbering: Numbering, kind: str, severity: str, message: str, hint: str | None
) -> dict[str, Any] | None:
    """A fault inside another cell's helper is underlined at its call."""
    own = next((place for place in span.chain() if numbering.place(place)), None)
    if own is None:
        return None
    text = own.source.line(own.line)
    return {
        "kind": kind,
        "severity": severity,
        "line": own.line,
        "column": own.column,
        "end_column": len(text.rstrip()) if own.end_column is None else own.end_column,
        "text": text,
        "message": words.clip(f"{words.sentence(message)} {words.sentence(hint or '')}".strip(), 600),
    }


def _metadata(marks: Iterable[dict[str, Any] | None]) -> dict[str, Any]:
    unique = {(mark["kind"], mark["line"], mark["column"]): mark for mark in marks if mark}
    return {"kraise_lab": {"version": VERSION, "diagnostics": list(unique.values())[:_MOST]}}
