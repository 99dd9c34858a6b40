"""Blocks as one self-contained piece of HTML, with its own style and script."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Sequence
from importlib import resources

import jinja2

from kraise_lab.view import words
from kraise_lab.view.document import Block, Verdict
from kraise_lab.view.drawing import inks, svg

# Glyphs, so that a tone never rests on its colour.
_MARKS = {"ok": "✓", "error": "✕", "warning": "!", "muted": "•", "": "•"}


def render(verdict: Verdict, blocks: Sequence[Block], key: str = "", turn: int = 0) -> str:
    """``key`` names the view across redraws, and ``turn`` changes when Python wants its own panel opened."""
    return words.printable(_template().render(verdict=verdict, blocks=blocks, key=key, turn=turn))


def _asset(name: str) -> str:
    return resources.files("kraise_lab.view").joinpath("assets", name).read_text("utf-8")


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kraise_lab.view"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        uri=svg.data_uri,
        kind=lambda block: type(block).__name__,
        compact=lambda data: json.dumps(data, separators=(",", ":")),
    )
    rules = re.sub(r"\s*([{};,])\s*", r"\1", re.sub(r"/\*.*?\*/", "", _asset("view.css"), flags=re.DOTALL))
    environment.globals.update(
        style=f".kl-view{{{inks.css_variables()}}}{rules}", script=_asset("view.js"), marks=_MARKS
    )
    return environment.get_template("view.html.jinja")
