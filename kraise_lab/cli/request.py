"""A file and a launch of one of its kernels, as ``check`` and ``emit`` are given them."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from kraise_lab.errors import LaunchError
from kraise_lab.loading import Module, read_source
from kraise_lab.loading.modules import WITHOUT_IMPORT, load_source
from kraise_lab.notebook.line import Line, parse_line

_SHARED_WITH_THE_MAGIC = {
    "ndrange": "--ndrange",
    "block": "--block",
    "lang": "--lang",
    "sweep": "--sweep",
    "check": "--check",
}
_REPEATABLE = {"D": "-D", "expect": "--expect"}


@dataclass(frozen=True)
class Request:
    module: Module
    line: Line
    namespace: dict[str, Any]
    """What the expressions of the launch see."""


def read_request(options: argparse.Namespace) -> Request:
    line = _line(options)
    source = read_source(options.file, line.lang)
    defines = line.defined(WITHOUT_IMPORT if source.language == "python" else {}, source.language)
    module = load_source(source, defines, options.include_dirs)
    numbers = {name: value for name, value in defines.items() if not isinstance(value, str)}
    return Request(module, line, {**WITHOUT_IMPORT, **numbers, **module.names()})


def _line(options: argparse.Namespace) -> Line:
    """The magic's flags mean the same inside the launch and outside it."""
    given = vars(options)
    single = [f"{flag} {given[name]}" for name, flag in _SHARED_WITH_THE_MAGIC.items() if given.get(name)]
    line = parse_line(" ".join([options.launch or "", *single]))
    if "--no-check" in line.flags and options.command == "check":
        raise LaunchError("--no-check would leave nothing to do")
    for name in ("expect", "like"):
        if given.get(name) and line.arguments is None:
            raise LaunchError(f"--{name} needs a launch", hint="give one with --launch")
    more = {
        flag: [*line.flags.get(flag, ()), *given[name]]
        for name, flag in _REPEATABLE.items()
        if given.get(name)
    }
    if given.get("like"):  # Not through the line, as it may have flags of its own.
        more["--like"] = [options.like]
    return replace(line, flags={**line.flags, **more})


@contextlib.contextmanager
def output_set_aside() -> Iterator[None]:
    """What a Python file prints must not end up in a listing or in JSON."""
    with contextlib.redirect_stdout(sys.stderr):
        yield
