"""Shapes on a canvas whose unit is a CSS pixel, with y running down."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

WIDTH = 700
NARROW = 420
"""For a picture that needs no more, and so keeps its size on a narrow page."""

Point: TypeAlias = tuple[float, float]
Rectangle: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height."""
Anchor: TypeAlias = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Boxes:
    ink: str
    rectangles: Sequence[Rectangle]
    radius: float = 0


@dataclass(frozen=True)
class Dots:
    ink: str
    centres: Sequence[Point]
    radius: float


@dataclass(frozen=True)
class Paths:
    ink: str
    paths: Sequence[Sequence[Point]]
    form: Literal["line", "polygon", "curve"] = "line"
    """A curve is a start, then three points for each cubic Bézier segment."""


@dataclass(frozen=True)
class Labels:
    """Each text is centred vertically on its y."""

    ink: str
    texts: Sequence[tuple[float, float, str]]
    size: float = 11
    anchor: Anchor = "start"
    mono: bool = False
    bold: bool = False


@dataclass(frozen=True)
class Raster:
    rectangle: Rectangle
    levels: NDArray[np.uint8]
    palette: NDArray[np.uint8] | None
    """Red, green, blue and alpha for each level. With none, ``levels`` has those as its last axis."""

    def png(self) -> bytes:
        from PIL import Image

        image, file = Image.fromarray(np.ascontiguousarray(self.levels)), io.BytesIO()
        if self.palette is not None:
            image.putpalette(self.palette.tobytes(), "RGBA")
        image.save(file, "png")
        return file.getvalue()


@dataclass(frozen=True)
class Layer:
    """Shapes that the page's script treats as one: a step of a timeline, or what a source line became."""

    kind: Literal["step", "line"]
    number: int | str
    shapes: Sequence[Shape]


Shape: TypeAlias = Boxes | Dots | Paths | Labels | Raster | Layer


@dataclass(frozen=True)
class Key:
    """One entry of a legend."""

    mark: Literal["box", "dot", "line", "up", "down"]
    ink: str
    text: str


@dataclass(frozen=True)
class Region:
    """Where a line or a plane of an array is drawn, so that a click can name an element."""

    rectangle: Rectangle
    where: Sequence[int | None]
    """Its index, with None for each axis that it spans."""
    down: int | None
    across: int


def text_width(text: str, size: float = 11, mono: bool = False) -> float:
    """A generous guess, since the reader's fonts are not known."""
    return len(text) * size * (0.61 if mono else 0.56)


@dataclass
class Picture:
    name: str
    caption: str = ""
    width: float = WIDTH
    height: float = 0
    shapes: list[Shape] = field(default_factory=list)
    keys: list[Key] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)

    def boxes(self, ink: str, rectangles: Iterable[Rectangle], radius: float = 0) -> None:
        if items := list(rectangles):
            self.shapes.append(Boxes(ink, items, radius))

    def dots(self, ink: str, centres: Iterable[Point], radius: float) -> None:
        if items := list(centres):
            self.shapes.append(Dots(ink, items, radius))

    def paths(
        self, ink: str, paths: Iterable[Sequence[Point]], form: Literal["line", "polygon", "curve"] = "line"
    ) -> None:
        if items := list(paths):
            self.shapes.append(Paths(ink, items, form))

    def arrowhead(self, ink: str, behind: Point, tip: Point, size: float = 7) -> None:
        angle = math.atan2(behind[1] - tip[1], behind[0] - tip[0])
        barbs = [
            (tip[0] + size * math.cos(angle + turn), tip[1] + size * math.sin(angle + turn))
            for turn in (-0.45, 0.45)
        ]
        self.paths(ink, [[tip, *barbs]], "polygon")

    def labels(
        self,
        texts: Iterable[tuple[float, float, str]],
        ink: str = "muted",
        size: float = 11,
        anchor: Anchor = "start",
        *,
        mono: bool = False,
        bold: bool = False,
    ) -> None:
        if items := [item for item in texts if item[2]]:
            self.shapes.append(Labels(ink, items, size, anchor, mono, bold))

    @contextmanager
    def layer(self, kind: Literal["step", "line"], number: int | str) -> Iterator[None]:
        outer, self.shapes = self.shapes, []
        yield
        self.shapes = [*outer, Layer(kind, number, self.shapes)]

    def finish(self, bottom: float, keys: Iterable[Key]) -> Picture:
        """Put the legend under the drawing, which ends at ``bottom``."""
        self.keys = list(keys)
        x, y = 2.0, bottom + 16
        for key in self.keys:
            width = 22 + text_width(key.text) + 12
            if x + width > self.width and x > 2:
                x, y = 2, y + 18
            if key.mark == "box":
                self.boxes(key.ink, [(x + 3, y - 5.5, 11, 11)])
            elif key.mark == "dot":
                self.dots(key.ink, [(x + 8, y)], 4.5)
            elif key.mark == "line":
                self.paths(key.ink, [[(x, y), (x + 16, y)]])
            else:
                tip = -4.5 if key.mark == "up" else 4.5
                self.paths(key.ink, [[(x + 8, y + tip), (x + 3, y - tip), (x + 13, y - tip)]], "polygon")
            self.labels([(x + 21, y, key.text)])
            x += width
        self.height = y + 10 if self.keys else bottom + 8
        return self
