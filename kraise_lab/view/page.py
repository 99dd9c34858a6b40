"""Blocks as HTML that reads well by itself, and that the view's script brings to life."""

from __future__ import annotations

import functools
import html
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import asdict

import jinja2
from markupsafe import Markup

from kraise_lab.view import words
from kraise_lab.view.document import Block, Page, Token
from kraise_lab.view.drawing import svg

# Glyphs, so that a tone never rests on its colour.
_MARKS = {"ok": "✓", "error": "✕", "warning": "!", "muted": "•", "note": "←", "": "•"}


def fragment(blocks: Iterable[Block | Page]) -> str:
    return words.printable(str(_show(blocks)))


def saved(page: Page, key: str) -> str:
    """The script finds it by its key, and a live view of that key hides it by setting the variable."""
    # In an export to Markdown, a blank line would end the HTML.
    body = re.sub(r"\n(?=[ \t]*\n)", "&#10;", fragment([page]))
    return (
        f'<div class="kl-saved tex2jax_ignore mathjax_ignore" data-key="{key}" '
        f'style="display:var(--kl-{key},block)">{body}</div>'
    )


def _show(blocks: Iterable[Block | Page]) -> Markup:
    macros = _macros()
    return Markup("").join(macros[type(block).__name__](block) for block in blocks)


def _styled(tokens: Iterable[Token]) -> Markup:
    """A macro would take four times as long, over a listing of many thousands of lines."""
    escaped = ((style, html.escape(text, quote=False)) for style, text in tokens)
    return Markup(
        "".join(f'<span class="kl-{style}">{text}</span>' if style else text for style, text in escaped)
    )


@functools.cache
def _macros() -> dict[str, Callable[[Block | Page], Markup]]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kraise_lab.view"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        uri=svg.data_uri,
        fields=asdict,
        styled=_styled,
        compact=lambda data: json.dumps(data, separators=(",", ":")),
    )
    environment.globals.update(show=_show, marks=_MARKS)
    modules = (environment.get_template(name).module for name in environment.list_templates(["jinja"]))
    return {name: macro for module in modules for name, macro in vars(module).items() if name[0].isupper()}
