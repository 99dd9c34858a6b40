"""The Result panel: the arrays that the kernel wrote, how they compare, and what it printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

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
from kraise_lab.view.focus import mismatched
from kraise_lab.view.names import COARSEST, LIVE
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.panels.elements import element_sentence, fits_table, neighbourhood, whole_table
from kraise_lab.view.panels.origin import origin_blocks
from kraise_lab.view.pictures.outputs import output_pictures, plane_pictures
from kraise_lab.view.run import Result, Run
from kraise_lab.view.series import Series, series_of
from kraise_lab.view.study import Study

_MOST_ARRAYS = 8
_MOST_PRINTED_LINES = 128
_MOST_FIELDS = 8


def result_panel(study: Study, room: float) -> list[Block]:
    run, result = study.run, study.run.result
    if result is None:
        chosen = origin_blocks(study, study.focus.element[0], room) if study.focus.element else []
        return [Paragraph(_why_no_result(run)), *chosen]
    failures_first = sorted(range(len(result.comparisons)), key=lambda n: result.comparisons[n].ok)
    blocks: list[Block] = [
        _comparison_card(run, result, n, room) for n in failures_first[: _most(_MOST_ARRAYS, room)]
    ]
    if rest := len(failures_first) - len(blocks):
        blocks.append(Paragraph(f"`view.comparisons` has {rest:,} more.", "muted"))
    if not result.ran:
        blocks.append(
            Paragraph("These values come from the simulator. The arguments are as they were.", "muted")
        )
    shown = [
        (name, position)
        for n, (name, position) in enumerate(run.written.items())
        if n < _most(_MOST_ARRAYS, room) or (study.focus.element and study.focus.element[0] == position)
    ]
    for name, position in shown:
        blocks += _array(study, result, words.clip(name, 60), position, room)
    if not study.focus.element and "origin" in study.failures:
        blocks += missing(study, "origin")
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
    sentence = element_sentence(name, array, series, at)
    if fits_table(array.shape):
        return fragment([sentence])
    table = neighbourhood(name, array, series, at, position)
    return fragment([sentence, table, *map(Figure, plane_pictures(series, at))])


def printed_blocks(run: Run, room: float) -> list[Block]:
    if not run.printed:
        return []
    return [Heading("Printed"), Verbatim(words.head(run.printed, _most(_MOST_PRINTED_LINES, room)))]


def _comparison_card(run: Run, result: Result, number: int, room: float) -> Card:
    comparison = result.comparisons[number]
    blocks: list[Block] = []
    if comparison.mismatches:
        header = [Cell("element"), Cell("result", form="number"), Cell("expected", form="number")]
        rows = [
            Row(
                [
                    Cell(words.indexed(comparison.name, item.index), form="text", element=element),
                    Cell(words.value(item.actual), "error", "number"),
                    Cell(words.value(item.expected), form="number"),
                ]
            )
            for n, item in enumerate(comparison.mismatches)
            for element in [mismatched(run, number, n) if room == LIVE else None]
        ]
        blocks.append(Table(header, rows, f"The first {len(rows)} of them." * (comparison.wrong > len(rows))))
    if comparison.hint:
        blocks.insert(0, Paragraph(comparison.hint))
    return Card("ok" if comparison.ok else "error", "expect", words.clip(comparison.summary, 400), blocks)


def _array(study: Study, result: Result, name: str, position: int, room: float) -> Iterator[Block]:
    array = result.values[position]
    dtype = (
        f"struct of {words.clip(', '.join(array.dtype.names), 60)}" if array.dtype.names else array.dtype.name
    )
    yield Paragraph(f"{dtype}, shape {array.shape}", "muted", name)
    if not array.size:
        return
    series, origin = series_of(study.run, name, result.values, position), origin_blocks(study, position, room)
    most = len(series) if fits_table(array.shape) else max(4, _most(_MOST_FIELDS, room))
    if len(series) > most:
        series.sort(key=lambda item: (not item.is_wrong, not item.extremes.odd))
    drawn: list[Block] = (
        [whole_table(name, array, series, position if room == LIVE else None)]
        if fits_table(array.shape)
        else [Figure(picture) for picture in output_pictures(series[:most], room)]
    )
    if room == LIVE:
        yield Explorer(name, position, array.shape, _most_telling(series), drawn, origin)
    else:
        yield from [*drawn, *origin]
    if series[most:]:
        yield Paragraph(
            " ".join(item.facts() for item in series[most : 4 * most]),
            "muted",
            f"Not drawn: {words.count(len(series) - most, 'more field')}.",
        )


def _most_telling(series: Sequence[Series]) -> Index:
    found = [Found.of(item.wrong) for item in series if item.wrong is not None]
    if fits_table(series[0].values.shape):  # Its elements need not be numbers.
        return found[0].first if found else (0,) * series[0].values.ndim
    found += [odd for item in series for odd in item.extremes.odd.values()]
    return (found[0] if found else series[0].extremes.highest).first
