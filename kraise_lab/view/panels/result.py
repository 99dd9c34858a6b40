"""The Result panel: the arrays that the kernel wrote, how they compare, and what it printed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Block, Card, Cell, Figure, Heading, Paragraph, Row, Table, Verbatim
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.panels.elements import fits_table, whole_table
from kraise_lab.view.pictures.outputs import output_pictures
from kraise_lab.view.run import Result, Run
from kraise_lab.view.series import series_of
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check.expect import Comparison

_MOST_ARRAYS = 8
_MOST_PRINTED_LINES = 128
_MOST_FIELDS = 8


def result_panel(study: Study, room: float) -> list[Block]:
    run, result = study.run, study.run.result
    if result is None:
        return [Paragraph(_why_no_result(run))]
    failures_first = sorted(result.comparisons, key=lambda comparison: comparison.ok)
    blocks: list[Block] = [_comparison_card(item) for item in failures_first[: share(_MOST_ARRAYS, room)]]
    if rest := len(failures_first) - len(blocks):
        blocks.append(Paragraph(f"`view.comparisons` has {rest:,} more.", "muted"))
    if not result.ran:
        blocks.append(
            Paragraph("These values come from the simulator. The arguments are as they were.", "muted")
        )
    shown = list(run.written.items())[: share(_MOST_ARRAYS, room)]
    for name, position in shown:
        blocks += _array(run, result, words.clip(name, 60), position, room)
    if rest := len(run.written) - len(shown):
        blocks.append(Paragraph(f"The kernel may write {words.count(rest, 'more array')}.", "muted"))
    blocks += printed_blocks(run, room)
    if not run.written and not run.printed:
        blocks.append(Paragraph("The kernel writes no array, and printed nothing."))
    if "time" in study.parts:
        blocks.append(Paragraph(str(study.parts["time"]), lead="Time:"))
    elif not run.has_errors:
        blocks += missing(study, "time", "Launches it again and again, on copies.")
    return blocks


def _why_no_result(run: Run) -> str:
    if run.why_not_run == "not run":
        reason = "The check found errors, so the kernel" if run.has_errors else "The kernel"
        return f"{reason} was not run, and its arguments are as they were."
    if run.why_not_run == "interrupted":
        return "The run was interrupted, so its outputs may be partly written."
    return "The kernel could not run, so there is no result." if run.why_not_run else "The kernel is running."


def printed_blocks(run: Run, room: float) -> list[Block]:
    if not run.printed:
        return []
    return [Heading("Printed"), Verbatim(words.head(run.printed, share(_MOST_PRINTED_LINES, room)))]


def _comparison_card(comparison: Comparison) -> Card:
    blocks: list[Block] = []
    if comparison.mismatches:
        header = [Cell("element"), Cell("result", form="number"), Cell("expected", form="number")]
        rows = [
            Row(
                [
                    Cell(words.indexed(comparison.name, item.index), form="text"),
                    Cell(words.value(item.actual), "error", "number"),
                    Cell(words.value(item.expected), form="number"),
                ]
            )
            for item in comparison.mismatches
        ]
        blocks.append(Table(header, rows, f"The first {len(rows)} of them." * (comparison.wrong > len(rows))))
    if comparison.hint:
        blocks.insert(0, Paragraph(comparison.hint))
    return Card("ok" if comparison.ok else "error", "expect", words.clip(comparison.summary, 400), blocks)


def _array(run: Run, result: Result, name: str, position: int, room: float) -> Iterator[Block]:
    array = result.values[position]
    dtype = (
        f"struct of {words.clip(', '.join(array.dtype.names), 60)}" if array.dtype.names else array.dtype.name
    )
    yield Paragraph(f"{dtype}, shape {array.shape}", "muted", name)
    if not array.size:
        return
    series = series_of(run, name, result.values, position)
    if fits_table(array.shape):
        yield whole_table(name, array, series)
        return
    most = max(4, share(_MOST_FIELDS, room))
    if len(series) > most:
        series.sort(key=lambda item: (not item.is_wrong, not item.extremes.odd))
    yield from map(Figure, output_pictures(series[:most], room))
    if series[most:]:
        yield Paragraph(
            " ".join(item.facts() for item in series[most : 4 * most]),
            "muted",
            f"Not drawn: {words.count(len(series) - most, 'more field')}.",
        )
