"""The part of an image that a block holds or touches, in colour."""

from __future__ import annotations

import numpy as np

from kraise_lab.check.timeline import State
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import Picture, Raster
from kraise_lab.view.drawing.shrinking import shares
from kraise_lab.view.pictures.images import Image
from kraise_lab.view.pictures.planes import Layout
from kraise_lab.view.series import Series
from kraise_lab.view.stepping.frames import Card
from kraise_lab.view.stepping.values import Values


def draw_colours(picture: Picture, card: Card, values: Values) -> None:
    """On the scale that the Result would choose. A pixel that lacks one of its three numbers is left out."""
    grid = card.colours
    if grid is None or values.values.dtype.kind in "cb":
        return
    planes, items = card.planes.split(values.elements)
    rows, columns = np.divmod(items, grid.pitch)
    held = (values.states == State.DEFINED) & (planes < 3) & np.isfinite(values.values.astype(np.float64))
    places = rows[held] - grid.first_row, columns[held] - grid.first_column, planes[held]
    pixels = np.zeros((grid.rows, grid.columns, 3), values.values.dtype)
    is_known = np.zeros(pixels.shape, bool)
    pixels[places], is_known[places] = values.values[held], True
    is_whole = is_known.all(2)
    if not is_whole.any():
        return
    known = pixels[is_whole][None]
    limits = Image([Series("", "", known)], Layout(known.shape, 0, 1, 2)).limits
    colours = 255 * np.dstack([np.nan_to_num(shares(pixels, *limits)).clip(0, 1), is_whole])
    picture.boxes("absent" if values.is_shared and not is_whole.all() else "cell", [grid.outline])
    picture.shapes.append(Raster(grid.outline, colours.round().astype(np.uint8), None))
    scale = "{} to {}".format(*words.ends(*limits))
    picture.labels([(grid.x, grid.y - 18, "as RGB")], "text", 9, mono=True)
    picture.labels([(grid.x, grid.y - 6, scale)], size=9, mono=True)
