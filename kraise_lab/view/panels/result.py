"""The Result panel: the arrays that the kernel wrote, how they compare, and what it printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import (
    Block,
    Card,
    Cell,
    Explorer,
    Figure,
    Heading,
    Paragraph,
    Row,
    Table,
    Verbatim,
)
from kraise_lab.view.drawing.shrinking import Found, Index
from kraise_lab.view.names import COARSEST, LIVE
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.panels.elements import fits_table, neighbourhood, whole_table
from kraise_lab.view.pictures.outputs import output_pictures, plane_pictures
from kraise_lab.view.run import Result, Run
from kraise_lab.view.series import Series, series_of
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
    blocks: list[Block] = [_comparison_card(item) for item in failures_first[: _most(_MOST_ARRAYS, room)]]
    if rest := len(failures_first) - len(blocks):
        blocks.append(Paragraph(f"`view.comparisons` has {rest:,} more.", "muted"))
    if not result.ran:
        blocks.append(
            Paragraph("These values come from the simulator. The arguments are as they were.", "muted")
        )
    shown = list(run.written.items())[: _most(_MOST_ARRAYS, room)]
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


def _most(usual: int, room: float) -> int:
    return share(usual, room if room == LIVE else min(1, room / COARSEST))


def _why_no_result(run: Run) -> str:
    if run.failure == "interrupted":
        return "The run was interrupted, so its outputs may be partly written."
    if run.failure:
        return f"The kernel {run.failure}, so there is no result."
    reason = "The check found errors, so the kernel" if run.has_errors else "The kernel"
    return f"{reason} was not run, and its arguments are as they were."


def element_piece(study: Study, position: int, index: Sequence[int]) -> str:
    """An element of an output among its neighbours, and the plane that holds it."""
    from kraise_lab.view.page import fragment

    run = study.run
    if run.result is None:
        return fragment([Paragraph(_why_no_result(run))])
    name, array = words.clip(run.inputs.names[position], 60), run.result.values[position]
    series = series_of(run, name, run.result.values, position)
    at = tuple(max(0, min(int(n), extent - 1)) for n, extent in zip(index, array.shape, strict=True))
    return fragment([*neighbourhood(name, array, series, at), *map(Figure, plane_pictures(series, at))])


def printed_blocks(run: Run, room: float) -> list[Block]:
    if not run.printed:
        return []
    return [Heading("Printed"), Verbatim(words.head(run.printed, _most(_MOST_PRINTED_LINES, room)))]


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
    most = max(4, _most(_MOST_FIELDS, room))
    if len(series) > most:
        series.sort(key=lambda item: (not item.is_wrong, not item.extremes.odd))
    figures = [Figure(picture) for picture in output_pictures(series[:most], room)]
    if room == LIVE:
        yield Explorer(name, position, array.shape, _most_telling(series), figures)
    else:
        yield from figures
    if series[most:]:
        yield Paragraph(
            " ".join(item.facts() for item in series[most : 4 * most]),
            "muted",
            f"Not drawn: {words.count(len(series) - most, 'more field')}.",
        )


def _most_telling(series: Sequence[Series]) -> Index:
    found = [Found.of(item.wrong) for item in series if item.wrong is not None]
    found += [odd for item in series for odd in item.extremes.odd.values()]
    return (found[0] if found else series[0].extremes.highest).first
