"""The raised program's graph: laid out by Graphviz, and drawn in the view's own inks."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from kraise_lab.errors import BackendError
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import Key, Picture, Point, text_width

MOST_NODES = 150
_FONT = 10.5
_LINE = 14
_POINTS_AN_INCH = 72


def graph_picture(digraph: Any) -> Picture:
    import pygraphviz

    graph = pygraphviz.AGraph(string=digraph.source)
    if len(graph) > MOST_NODES:
        raise BackendError(
            f"the graph has {len(graph):,} nodes, and the view draws at most {MOST_NODES}",
            hint="launch.raised(...).graph() has all of it",
        )
    labels = {str(node): _lines(node) for node in graph.nodes()}
    stores = {str(node) for node in graph.nodes() if node.attr.get("shape") in ("ellipse", "oval")}
    _lay_out(graph, labels)
    *_, width, height = map(float, graph.graph_attr["bb"].split(","))
    picture = Picture("graph", "The raised program. Values flow down the arrows.", max(width + 8, 260))
    margin = (picture.width - width) / 2

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x) + margin, height - float(y) + 4

    for edge in graph.edges():
        parts = (edge.attr.get("pos") or "").replace("\\\n", "").split()
        curve = [point(part) for part in parts if not part.startswith(("e,", "s,"))]
        picture.paths("muted-line", [curve] if curve else [], "curve")
        for tip in (part for part in parts if part.startswith("e,")):
            picture.arrowhead("muted", curve[-1], point(tip))
    for node in graph.nodes():
        lines = node.attr.get("comment")
        with picture.layer("line", lines) if lines else contextlib.nullcontext():
            _draw_node(picture, point(node.attr["pos"]), labels[str(node)], str(node) in stores)
    return picture.finish(
        height + 6, [Key("dot", "value-box", "array or scalar"), Key("box", "cell", "operation")]
    )


def _lines(node: Any) -> list[str]:
    label = (node.attr.get("label") or r"\N").replace(r"\N", str(node))
    return [words.clip(line, 52) for line in re.split(r"\\[nlr]|\n", label) if line][:4] or [""]


def _size(lines: list[str]) -> tuple[float, float]:
    return max(text_width(line, _FONT, mono=True) for line in lines) + 20, _LINE * len(lines) + 10


def _lay_out(graph: Any, labels: dict[str, list[str]]) -> None:
    """Graphviz gets boxes of known sizes and no text, so the layout depends on no font."""
    for node in graph.nodes():
        width, height = (extent / _POINTS_AN_INCH for extent in _size(labels[str(node)]))
        node.attr.update(label=" ", shape="box", fixedsize="true", width=width, height=height)
    for edge in graph.edges():
        edge.attr.update(label="", arrowsize=0.7)
    graph.graph_attr.update(rankdir="TB", ranksep=0.3, nodesep=0.2, label="")
    with _quiet():
        graph.layout("dot")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Fontconfig warns on the C library's stderr, which a notebook shows in the cell."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _draw_node(picture: Picture, centre: Point, lines: list[str], is_store: bool) -> None:
    (x, y), (width, height) = centre, _size(lines)
    box = (x - width / 2, y - height / 2, width, height)
    picture.boxes("value-box" if is_store else "cell", [box], 12 if is_store else 3)
    texts = [(x, y + _LINE * (n - (len(lines) - 1) / 2), line) for n, line in enumerate(lines)]
    picture.labels(texts[:1], "text", _FONT, "middle", mono=True)
    picture.labels(texts[1:], "muted", _FONT, "middle", mono=True)
