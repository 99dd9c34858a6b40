"""Strided views and their inverses, built from slices, pads and reshapes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from jax import lax

from kraise_lab.raising.passes.strides import Step, Strided, span_of


def pad_along(array: Any, dim: int, low: int, high: int, fill: Any = 0, interior: int = 0) -> Any:
    if not (low or high or interior):
        return array
    widths = [(low, high, interior) if n == dim else (0, 0, 0) for n in range(array.ndim)]
    return lax.pad(array, np.asarray(fill, array.dtype), widths)


def window(array: Any, dim: int, start: int, length: int) -> Any:
    """Elements outside the array are zero."""
    size = array.shape[dim]
    first, last = min(max(start, 0), size), min(max(start + length, 0), size)
    if last - first != size:
        array = lax.slice_in_dim(array, first, last, axis=dim)
    low = min(max(-start, 0), length)
    return pad_along(array, dim, low, length - low - (last - first))


def _regroup(array: Any, dim: int, count: int, *extents: int) -> Any:
    return lax.reshape(array, (*array.shape[:dim], *extents, *array.shape[dim + count :]))


def _lead(offset: int, span: int, stride: int) -> int:
    """Where a row of ``span`` starts in rows of ``stride``: aligned with the array's own rows if it fits."""
    return offset % stride if offset % stride + span <= stride else 0


def view(array: Any, dim: int, index: Strided, shift: Any) -> Any:
    """Replaces one dimension by one for each step."""
    array = _view(array, dim, index.offset, index.steps, shift, index.shift.bounds.high)
    flipped = [dim + n for n, step in enumerate(index.steps) if step.backwards]
    return lax.rev(array, flipped) if flipped else array


def _margin(needed: int, extent: int) -> int:
    """Rounded up, so that neighbouring reads share one padded copy."""
    grain = min(extent // 16 + 1, 1024)
    return max(-(-needed // grain), 0) * grain


def _view(array: Any, dim: int, offset: int, steps: Sequence[Step], shift: Any, reach: int) -> Any:
    span = span_of(steps[1:])
    if reach and (not steps or span + reach > steps[0].stride):
        # Whole rows, so that a trip need not pad what it has cut out.
        whole = max(span_of(steps), steps[0].stride * steps[0].axis.extent if steps else 0)
        size = array.shape[dim]
        low, high = _margin(-offset, size), _margin(offset + whole + reach - size, size)
        start = lax.add(shift, np.asarray(offset + low, shift.dtype))
        array = lax.dynamic_slice_in_dim(
            pad_along(array, dim, low, high), start, whole, dim, allow_negative_indices=False
        )
        offset = reach = 0
    if not steps:
        return _regroup(window(array, dim, offset, 1), dim, 1)
    if not reach and len(steps) > 1 and (box := _box(array, dim, offset, steps)) is not None:
        return box
    stride, extent = steps[0].stride, steps[0].axis.extent
    if stride == 1 and len(steps) == 1:
        return window(array, dim, offset, extent)
    lead = _lead(offset, span + reach, stride)
    copies = -(-span // stride)
    if copies <= extent:
        starts = [offset - lead + n * stride for n in range(copies)]
        pieces = [
            _regroup(window(array, dim, start, extent * stride), dim, 1, extent, stride) for start in starts
        ]
        pieces[-1] = (
            window(pieces[-1], dim + 1, 0, span - (copies - 1) * stride) if copies > 1 else pieces[-1]
        )
        rows = lax.concatenate(pieces, dim + 1)
    else:
        rows = lax.concatenate(
            [_regroup(window(array, dim, offset + n * stride, span), dim, 1, 1, span) for n in range(extent)],
            dim,
        )
    return _view(rows, dim + 1, lead, steps[1:], shift, reach)


def _box(array: Any, dim: int, offset: int, steps: Sequence[Step]) -> Any:
    """One slice of the array in the shape of its strides, or None. Slices of slices get written to memory."""
    lengths = [array.shape[dim], *[step.stride for step in steps]]
    if any(outer % inner for outer, inner in pairwise(lengths)) or not 0 <= offset < lengths[0]:
        return None
    shape = [outer // inner for outer, inner in pairwise([*lengths, 1])]
    extents = [step.axis.extent for step in steps]
    first = [int(place) for place in np.unravel_index(offset, shape)]
    last = [place + extent for place, extent in zip(first, [*extents, 1], strict=True)]
    if any(end > length for end, length in zip(last, shape, strict=True)):
        return None
    before, after = array.shape[:dim], array.shape[dim + 1 :]
    starts = [*[0] * len(before), *first, *[0] * len(after)]
    box = lax.slice(_regroup(array, dim, 1, *shape), starts, [*before, *last, *after])
    return _regroup(box, dim, len(shape), *extents)


def spread(array: Any, dim: int, index: Strided, length: int, fill: Any) -> Any:
    """The inverse of ``view``, for steps that do not overlap: one dimension, filled where no point lands."""
    flipped = [dim + n for n, step in enumerate(index.steps) if step.backwards]
    return _spread(
        lax.rev(array, flipped) if flipped else array, dim, index.offset, index.steps, length, fill
    )


def _spread(array: Any, dim: int, offset: int, steps: Sequence[Step], length: int, fill: Any) -> Any:
    if not steps:
        array = _regroup(array, dim, 0, 1)
    elif len(steps) > 1 or steps[0].stride > 1:
        stride, extent = steps[0].stride, steps[0].axis.extent
        lead = _lead(offset, span_of(steps[1:]), stride)
        rows = _spread(array, dim + 1, lead, steps[1:], stride, fill)
        offset -= lead
        if offset % stride == 0 and length % stride == 0:
            rows = pad_along(rows, dim, offset // stride, (length - offset) // stride - extent, fill)
            return _regroup(rows, dim, 2, length)
        array = _regroup(rows, dim, 2, extent * stride)
    return pad_along(array, dim, offset, length - offset - array.shape[dim], fill)
