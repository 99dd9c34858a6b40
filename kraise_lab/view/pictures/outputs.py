"""Which pictures an output gets, by its shape and its type."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kraise_lab.view.drawing.picture import Picture
from kraise_lab.view.names import LIVE
from kraise_lab.view.pictures.heat import heat_picture
from kraise_lab.view.pictures.images import Image, image_picture
from kraise_lab.view.pictures.lines import line_picture
from kraise_lab.view.pictures.planes import Layout
from kraise_lab.view.series import Series, Where

_MOST_LINES = 4
_SHORTEST_LINE = 65


def output_pictures(series: Sequence[Series], room: float) -> Iterator[Picture]:
    # The pictures of one array share its room.
    if image := Image.of(series):
        # Values in no usual range of colours may be no image, and a fourth channel has no colour.
        apart = image.channels[3:] if image.white else image.channels
        apart = [item for item in apart if not item.is_constant or item.is_wrong]
        yield image_picture(image, room / (1 + len(apart) / 3))
        if not image.white and image.layout.colour is not None:
            layout = Layout(image.layout.shape, image.layout.down, image.layout.across)
            yield heat_picture(series[0], layout, room / 2)
            return
        series, room = apart, room / 3
    for item in series:
        if lines := _lines(item.values.shape):
            yield from (line_picture(item.part(where), room / len(series)) for where in lines)
        else:
            yield heat_picture(item, Layout.of(item.values.shape), room / len(series))


def plane_pictures(series: Sequence[Series], index: Sequence[int]) -> list[Picture]:
    """Of the plane that holds an element, if the output has several."""
    if image := Image.of(series):
        return [image_picture(image, LIVE, image.layout.number(index))] if image.layout.count > 1 else []
    if _lines(series[0].values.shape) or (layout := Layout.of(series[0].values.shape)).count == 1:
        return []
    return [heat_picture(item, layout, LIVE, layout.number(index)) for item in series]


def _lines(shape: tuple[int, ...]) -> list[Where]:
    """One for a vector, and one for each coordinate of a list of points."""
    along = int(np.argmax(shape))
    count = math.prod(shape) // shape[along]
    if count > 1 and (count > _MOST_LINES or shape[along] < _SHORTEST_LINE):
        return []
    return [
        (*index[:along], None, *index[along:]) for index in np.ndindex(shape[:along] + shape[along + 1 :])
    ]
