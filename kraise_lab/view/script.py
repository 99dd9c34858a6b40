"""The view's script and styles, as they travel to a page.

Every saved view carries them, so that it works wherever its cell goes, and a page unpacks them only once.
"""

from __future__ import annotations

import base64
import functools
import json
import zlib
from collections.abc import Iterable
from importlib import resources

from kraise_lab.view.drawing import inks, svg


def for_saved(key: str, html: str, *, before_widget: bool = False) -> str:
    """Brings a saved view to life. A front end names the output that runs a script ``element``."""
    view = _with(name for name in _extensions() if f'class="kl-{name}"' in html)
    return (
        f"(own=>{view}.then(view=>view.saved(own,{json.dumps(key)},{json.dumps(before_widget)})))"
        '(document.currentScript??(typeof element=="object"?element:null))'
    )


def for_widget() -> str:
    """A module for anywidget, which gives up on one that takes two seconds to import. It awaits nothing."""
    ready = _with(_extensions())
    return f"const ready={ready};\nexport default {{render:async widget=>(await ready).live(widget)}};"


@functools.cache
def _extensions() -> list[str]:
    """Scripts for the elements of one class, such as ``kl-timeline``. A report without those saves none."""
    names = (path.name for path in resources.files("kraise_lab.view").joinpath("assets").iterdir())
    return sorted(name.removesuffix(".js") for name in names if name.endswith(".js") and name != "view.js")


def _with(extensions: Iterable[str]) -> str:
    """An expression for a promise of the script."""
    return _unpacked("view") + "".join(f".then(host=>{_unpacked(name)})" for name in extensions)


@functools.cache
def _unpacked(name: str) -> str:
    """Views of several versions may share a page."""
    styles = _asset(f"{name}.css")
    if name == "view":
        styles = f":host{{{inks.css_variables()}}}{svg.rules(inks.INKS)}{styles}"
        start, host = f"view.start({json.dumps(styles)});return view", ""
    else:
        version = zlib.crc32(_unpacked("view").encode())
        start, host = (
            f"host.extend('.kl-{name}',view.wire,{json.dumps(styles)});return host//{version}",
            "host",
        )
    packed = zlib.compress(f"{_asset(f'{name}.js')};{start}".encode(), 9)
    return (
        f'(globalThis["kraise_lab {zlib.crc32(packed):x}"]??=new Response(new Blob([Uint8Array.from('
        f'atob("{base64.b64encode(packed).decode()}"),c=>c.charCodeAt(0))]).stream()'
        f'.pipeThrough(new DecompressionStream("deflate"))).text().then(code=>Function("host",code)({host})))'
    )


def _asset(name: str) -> str:
    return resources.files("kraise_lab.view").joinpath("assets", name).read_text("utf-8")
