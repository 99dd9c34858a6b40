"""A picture as SVG. On its own it is drawn on white; inside the view it takes the page's theme."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape

from kraise_lab.view.drawing.inks import COLOURS, INKS
from kraise_lab.view.drawing.picture import Boxes, Dots, Labels, Layer, Paths, Picture, Point, Raster, Shape

SANS = "system-ui,sans-serif"
MONO = "ui-monospace,Menlo,Consolas,monospace"

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def data_uri(picture: Picture) -> str:
    """An image is the one form of picture that an untrusted notebook keeps."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg(picture).encode()).decode()


def svg(picture: Picture) -> str:
    used = {"paper"}
    body = _shapes(picture.shapes, used)
    width, height = _n(picture.width), _n(picture.height)
    hatch = "".join(
        f'<pattern id="kl-{ink}" width="4" height="4" patternUnits="userSpaceOnUse" '
        'patternTransform="rotate(45)">'
        f'<path d="M2 0v4" style="stroke:{_colour(INKS[ink].stroke)}"/></pattern>'
        for ink in sorted(used)
        if INKS[ink].hatched
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="{SANS}" stroke-linejoin="round">'
        f"<style>{rules(sorted(used))}</style>{hatch}"
        f'<path class="kl-i-paper" d="M0 0h{width}v{height}H0z"/>{body}</svg>'
    )


def rules(inks: Iterable[str]) -> str:
    """The CSS for these inks."""
    return "".join(map(_rule, inks))


def _colour(name: str | None) -> str:
    return f"var(--kl-{name},{COLOURS[name][0]})" if name else "none"


def _rule(name: str) -> str:
    ink = INKS[name]
    settings = {
        "fill": None if ink.hatched else _colour(ink.fill),
        "fill-opacity": f"{ink.tint:.2f}" if ink.tint < 1 else None,
        "stroke": _colour(ink.stroke) if ink.stroke else None,
        "stroke-width": ink.width if ink.width != 1 else None,
        "stroke-opacity": ink.strength if ink.strength < 1 else None,
        "stroke-dasharray": "4 3" if ink.dashed else None,
    }
    return f".kl-i-{name}{{{';'.join(f'{key}:{value}' for key, value in settings.items() if value)}}}"


def _n(number: float) -> str:
    return f"{round(number, 1):g}"


def _shapes(shapes: Iterable[Shape], used: set[str]) -> str:
    parts = []
    for shape in shapes:
        if isinstance(shape, Layer):
            parts.append(f'<g data-{shape.kind}="{shape.number}">{_shapes(shape.shapes, used)}</g>')
        elif isinstance(shape, Raster):
            parts.append(_raster(shape))
        else:
            used.add(shape.ink)
            paint = f'class="kl-i-{shape.ink}"'
            if INKS[shape.ink].hatched:
                paint += f' fill="url(#kl-{shape.ink})"'
            parts.append(
                _labels(shape, paint) if isinstance(shape, Labels) else f'<path {paint} d="{_path(shape)}"/>'
            )
    return "".join(parts)


def _outline(points: Sequence[Point], form: str) -> str:
    (x, y), *rest = points
    start = f"M{_n(x)} {_n(y)}"
    if len(rest) == 1 and (rest[0][0] == x or rest[0][1] == y):  # most lines are the rules of a grid
        return start + (f"V{_n(rest[0][1])}" if rest[0][0] == x else f"H{_n(rest[0][0])}")
    onward = " ".join(f"{_n(x)} {_n(y)}" for x, y in rest)
    return f"{start}{'C' if form == 'curve' else 'L'}{onward}{'z' * (form == 'polygon')}"


def _path(shape: Boxes | Dots | Paths) -> str:
    if isinstance(shape, Paths):
        return "".join(_outline(points, shape.form) for points in shape.paths if len(points) > 1)
    r = shape.radius
    arc = f"a{_n(r)} {_n(r)} 0 0 1 "
    if isinstance(shape, Dots):
        circle = f"{arc}{_n(2 * r)} 0{arc}{_n(-2 * r)} 0"
        return "".join(f"M{_n(x - r)} {_n(y)}{circle}" for x, y in shape.centres)
    if not r:
        return "".join(f"M{_n(x)} {_n(y)}h{_n(w)}v{_n(h)}h{_n(-w)}z" for x, y, w, h in shape.rectangles)
    return "".join(
        f"M{_n(x + r)} {_n(y)}h{_n(w - 2 * r)}{arc}{_n(r)} {_n(r)}v{_n(h - 2 * r)}{arc}{_n(-r)} {_n(r)}"
        f"h{_n(2 * r - w)}{arc}{_n(-r)} {_n(-r)}v{_n(2 * r - h)}{arc}{_n(r)} {_n(-r)}z"
        for x, y, w, h in shape.rectangles
    )


def _labels(shape: Labels, paint: str) -> str:
    font = f'font-size="{_n(shape.size)}"'
    font += f' text-anchor="{shape.anchor}"' * (shape.anchor != "start")
    font += f' font-family="{MONO}"' * shape.mono + ' font-weight="600"' * shape.bold
    top, texts = shape.texts[0][1], []
    for x, y, text in shape.texts:
        below = f' y="{_n(y - top)}"' * (y != top)
        texts.append(f'<text x="{_n(x)}"{below}>{escape(_NOT_IN_XML.sub("?", text))}</text>')
    return f'<g {paint} {font} transform="translate(0 {_n(top + 0.35 * shape.size)})">{"".join(texts)}</g>'


def _raster(shape: Raster) -> str:
    encoded = base64.b64encode(shape.png()).decode()
    x, y, width, height = map(_n, shape.rectangle)
    return (
        f'<image x="{x}" y="{y}" width="{width}" height="{height}" preserveAspectRatio="none" '
        f'style="image-rendering:pixelated" href="data:image/png;base64,{encoded}"/>'
    )
