"""Exact values of an output, as tables: all of a small one, or those round an element of a large one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.document import Cell, Paragraph, Row, Table
from kraise_lab.view.drawing.shrinking import Index
from kraise_lab.view.pictures.planes import Layout
from kraise_lab.view.series import Series, key_of, subscript

_COLUMNS = 8
_ANY_SHAPE = 32
_SIDE = 10
_MOST_ROWS = 24
_NEAR = 5


def fits_table(shape: tuple[int, ...]) -> bool:
    long = [extent for extent in shape if extent > 1]
    size = math.prod(long)
    return size <= _ANY_SHAPE or (len(long) > 1 and max(long) <= _SIDE and size // long[-1] <= _MOST_ROWS)


def whole_table(name: str, array: Array, series: Sequence[Series], position: int | None = None) -> Table:
    """A row runs along the last axis that has a length. With the argument's position, cells can be chosen."""
    cell = partial(_cell, array, series, position)
    if not array.ndim:
        return Table([], [Row([cell(())])])
    long = [axis for axis, extent in enumerate(array.shape) if extent > 1] or [array.ndim - 1]
    across, indices = long[-1], list(np.ndindex(array.shape))
    if array.ndim == 1 and array.size <= _SIDE:
        header = [Cell(f"[{n}]", form="index") for n in range(array.size)]
        return Table(header, [Row([cell(index) for index in indices])])
    is_folded = len(long) == 1 and array.size > _SIDE
    columns = _COLUMNS if is_folded else array.shape[across]
    rows = [indices[start : start + columns] for start in range(0, array.size, columns)]
    heads = [words.indexed(name, row[0]) if is_folded else _row_name(name, row[0], across) for row in rows]
    return Table(
        [Cell(""), *(Cell(f"{'+' * is_folded}{n}", form="index") for n in range(columns))],
        [
            Row([Cell(head, form="index"), *(cell(index) for index in row)])
            for head, row in zip(heads, rows, strict=True)
        ],
    )


def element_sentence(name: str, array: Array, series: Sequence[Series], index: Index) -> Paragraph:
    """One element, with what was expected of it."""
    text = f"`{words.indexed(name, index)}` is {words.value(array[index])}."
    wrong = [item for item in series if item.wrong is not None and item.wrong[index]]
    wanted = [
        words.value(item.expected[index]) + f" in `{item.suffix}`" * bool(item.suffix)
        for item in wrong
        if item.expected is not None
    ]
    text += f" That is wrong{f': expected {words.listed(wanted)}' * bool(wanted)}." * bool(wrong)
    if image := Layout.of_image(array.shape):
        pixel = tuple(None if axis == image.colour else n for axis, n in enumerate(index))
        text += f" `{name}{subscript(pixel)}` is {words.value(array[key_of(pixel)])}."
    return Paragraph(text, "error" if wrong else "")


def neighbourhood(name: str, array: Array, series: Sequence[Series], index: Index, position: int) -> Table:
    across, down = int(np.argmax(array.shape)), None
    if sum(extent > 1 for extent in array.shape) > 1:
        layout = Layout.of_image(array.shape) or Layout.of(array.shape)
        across, down = layout.across, layout.down

    def near(axis: int | None, centre: Index) -> list[Index]:
        if axis is None:
            return [centre]
        first = max(0, min(centre[axis] - _NEAR // 2, array.shape[axis] - _NEAR))
        return [
            (*centre[:axis], n, *centre[axis + 1 :])
            for n in range(first, min(first + _NEAR, array.shape[axis]))
        ]

    rows = [
        Row(
            [
                Cell(_row_name(name, row, across), form="index"),
                *(_cell(array, series, position, at, at == index) for at in near(across, row)),
            ]
        )
        for row in near(down, index)
    ]
    header = [Cell(""), *(Cell(str(at[across]), form="index") for at in near(across, index))]
    return Table(header, rows)


def _row_name(name: str, index: Index, across: int) -> str:
    return words.indexed(name, [":" if axis == across else n for axis, n in enumerate(index)])


def _cell(
    array: Array, series: Sequence[Series], position: int | None, index: Index, is_chosen: bool = False
) -> Cell:
    is_wrong = any(item.wrong is not None and item.wrong[index] for item in series)
    text = "▸ " * is_chosen + words.clip(words.value(array[index]), 120) + " ✕" * is_wrong
    element = None if position is None else (position, int(np.ravel_multi_index(index, array.shape)))
    return Cell(text, "error" if is_wrong else "", "number", element)
