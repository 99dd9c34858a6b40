"""A picture as a matplotlib figure, for slides and papers."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import BoxStyle, PathPatch
from matplotlib.path import Path

from kraise_lab.view.drawing.inks import COLOURS, INKS
from kraise_lab.view.drawing.picture import (
    Boxes,
    Dots,
    Labels,
    Layer,
    Paths,
    Picture,
    Raster,
    Shape,
    text_width,
)

_DPI = 96
_POINTS = 72 / _DPI
_CAPTION_LINE = 16
_MARGIN = 10
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}


def figure(picture: Picture, dark: bool = False) -> Figure:
    """The figure belongs to no pyplot window, so it is freed like any other object."""
    colours = {name: pair[dark] for name, pair in COLOURS.items()}
    lines = textwrap.wrap(picture.caption.replace("`", ""), int(picture.width / text_width("n")))
    caption = Labels(
        "text", [(2, picture.height + _CAPTION_LINE * (n + 0.5), s) for n, s in enumerate(lines)]
    )
    height = picture.height + _CAPTION_LINE * len(lines) + 4
    result = Figure(
        ((picture.width + 2 * _MARGIN) / _DPI, (height + 2 * _MARGIN) / _DPI),
        _DPI,
        facecolor=colours["paper"],
    )
    axes = result.add_axes((0, 0, 1, 1))
    for order, shape in enumerate(_flat([*picture.shapes, caption])):
        _draw(axes, shape, colours, order)
    axes.set(xlim=(-_MARGIN, picture.width + _MARGIN), ylim=(height + _MARGIN, -_MARGIN), aspect="auto")
    axes.set_axis_off()
    return result


def _flat(shapes: Iterable[Shape]) -> Iterator[Boxes | Dots | Paths | Labels | Raster]:
    for shape in shapes:
        yield from _flat(shape.shapes) if isinstance(shape, Layer) else [shape]


def _draw(
    axes: Axes, shape: Boxes | Dots | Paths | Labels | Raster, colours: dict[str, str], order: int
) -> None:
    if isinstance(shape, Raster):
        x, y, width, height = shape.rectangle
        pixels = shape.levels if shape.palette is None else shape.palette[shape.levels]
        axes.imshow(pixels, extent=(x, x + width, y + height, y), interpolation="nearest", zorder=order)
        return
    ink = INKS[shape.ink]
    fill = to_rgba(colours[ink.fill], ink.tint) if ink.fill else "none"
    if isinstance(shape, Labels):
        for x, y, text in shape.texts:
            axes.text(
                x,
                y,
                text,
                color=fill,
                size=shape.size * _POINTS,
                family="monospace" if shape.mono else "sans-serif",
                weight="bold" if shape.bold else "normal",
                ha=_ALIGNMENT[shape.anchor],
                va="center_baseline",
                parse_math=False,
                zorder=order,
            )
        return
    axes.add_artist(
        PathPatch(
            Path.make_compound_path(*_outlines(shape)),
            facecolor=fill,
            edgecolor=to_rgba(colours[ink.stroke], ink.strength) if ink.stroke else "none",
            linewidth=ink.width * _POINTS,
            linestyle="--" if ink.dashed else "-",
            hatch="/////" if ink.hatched else None,
            zorder=order,
        )
    )


def _outlines(shape: Boxes | Dots | Paths) -> list[Path]:
    if isinstance(shape, Boxes):
        style = BoxStyle.Round(0, shape.radius) if shape.radius else BoxStyle.Square(0)
        return [style(*rectangle, 1) for rectangle in shape.rectangles]
    if isinstance(shape, Dots):
        return [Path.circle(centre, shape.radius) for centre in shape.centres]
    if shape.form == "polygon":
        return [Path([*points, points[0]], closed=True) for points in shape.paths]
    verb = Path.CURVE4 if shape.form == "curve" else Path.LINETO
    return [Path(points, [Path.MOVETO, *[verb] * (len(points) - 1)]) for points in shape.paths]
