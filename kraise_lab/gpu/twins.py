"""Copies of a launch's arguments that a kernel could not tell from the originals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kraise_lab.gpu.allocation import Allocation, empty
from kraise_lab.gpu.copying import copy
from kraise_lab.gpu.views import DeviceView, stand_in
from kraise_lab.ir import Array, layout_of


class Twins:
    """Copies of some arrays, all on the host or all on the GPU, that are strided and overlap as they do.

    The originals lie on one side too. Whole spans move, gaps included.
    """

    def __init__(self, originals: Sequence[Array | DeviceView], on_device: bool, stream: int = 0) -> None:
        shapes = list(map(stand_in, originals))
        layout = layout_of(shapes)
        self._spans: list[Any] = [
            empty((size,), np.dtype(np.uint8)) if on_device else np.empty(size, np.uint8)
            for size in layout.sizes
        ]
        self.arrays: list[Any] = []
        for place in layout.views:
            span = self._spans[place.allocation]
            if on_device:
                twin = replace(
                    span,
                    pointer=span.pointer + place.offset,
                    shape=place.shape,
                    strides=place.strides,
                    dtype=place.dtype,
                )
            else:
                twin = place.of(span)
            self.arrays.append(twin)
        self._originals = list(originals)
        self.refill(range(len(originals)), stream)

    def refill(self, which: Sequence[int], stream: int = 0) -> None:
        for index in which:
            original, twin = self._originals[index], self.arrays[index]
            if isinstance(original, np.ndarray) and isinstance(twin, np.ndarray):
                twin[...] = original
            elif original.size:
                copy(_span_of(twin), _span_of(original), stream)

    def abandon(self) -> None:
        for span in self._spans:
            if isinstance(span, DeviceView) and isinstance(span.owner, Allocation):
                span.owner.abandon()


def _span_of(array: Array | DeviceView) -> Array | DeviceView:
    """All the bytes from the lowest of an array's to the highest."""
    low, high = byte_bounds(stand_in(array))
    span = DeviceView(low, (high - low,), (1,), np.dtype(np.uint8))
    if isinstance(array, DeviceView):
        return replace(array, pointer=low, shape=span.shape, strides=span.strides, dtype=span.dtype)
    return span.stand_in()  # The address is the host's, so this one may be read.


def mirror(items: Sequence[Any], stream: int = 0) -> list[Any]:
    """The items, with a copy on the host in place of each array on the GPU."""
    positions = [position for position, item in enumerate(items) if isinstance(item, DeviceView)]
    mirrored = list(items)
    if positions:
        twins = Twins([items[position] for position in positions], on_device=False, stream=stream)
        for position, twin in zip(positions, twins.arrays, strict=True):
            mirrored[position] = twin
    return mirrored
