"""The view's script and styles, as they travel to a page.

Every saved view carries them, so that it works wherever its cell goes, and a page unpacks them only once.
"""

from __future__ import annotations

import base64
import functools
import json
import re
import zlib
from importlib import resources
from typing import Literal

from kraise_lab.view.drawing import inks, svg

_BEYOND_A_FIRST_SCREEN = re.compile(r'<div class="kl-(timeline|linked)"')
_DEBUGGING = re.compile(r'<div class="kl-(debug|origin)"')


def for_saved(key: str, html: str, *, before_widget: bool = False, colab_target: str | None = None) -> str:
    """Brings a saved view to life. A front end names the output that runs a script ``element``."""
    if _DEBUGGING.search(html):
        script = _unpacked("whole")
    else:
        script = _unpacked("panels" if colab_target or _BEYOND_A_FIRST_SCREEN.search(html) else "brief")
    call = f"view.saved(own,{json.dumps(key)},{json.dumps(before_widget)})"
    if colab_target:
        call = f"view.inColab({json.dumps(colab_target)},{json.dumps(key)},{call}).catch(console.warn)"
    return (
        f'(own=>{script}.then(view=>{call}))(document.currentScript??(typeof element=="object"?element:null))'
    )


def for_live_view() -> str:
    """An expression for a promise of the script."""
    return _unpacked("whole")


def for_widget() -> str:
    """A module for anywidget, which gives up on one that takes two seconds to import. It awaits nothing."""
    return f"const ready={for_live_view()};\nexport default {{render:async w=>(await ready).live(w)}};"


@functools.cache
def _unpacked(name: Literal["brief", "panels", "whole"]) -> str:
    """An expression for a promise of the script. Views of several versions may share a page."""
    used = (ink for ink in inks.INKS if name == "whole" or ink not in inks.OF_ORIGINS)
    styles = f":host{{{inks.css_variables()}}}{svg.rules(used)}{_asset(f'{name}.css')}"
    packed = zlib.compress(f"{_asset(f'{name}.js')};view.start({json.dumps(styles)});return view".encode(), 9)
    return (
        f'(globalThis["kraise_lab {zlib.crc32(packed):x}"]??=new Response(new Blob([Uint8Array.from('
        f'atob("{base64.b64encode(packed).decode()}"),c=>c.charCodeAt(0))]).stream()'
        '.pipeThrough(new DecompressionStream("deflate"))).text().then(code=>Function(code)()))'
    )


def _asset(name: str) -> str:
    return resources.files("kraise_lab.view").joinpath("assets", name).read_text("utf-8")
