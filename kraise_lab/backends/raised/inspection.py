"""What a launch raises to, for people to read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from kraise_lab import analysis
from kraise_lab.backends.raised.problems import function_for, problem_for
from kraise_lab.backends.raised.tracing import specification, traceable
from kraise_lab.ir import Geometry, Listing, Program
from kraise_lab.raising import Firing, Function, notes, printer
from kraise_lab.raising.emit import Options
from kraise_lab.raising.emit.emitter import LINE_SCOPE

if TYPE_CHECKING:
    import graphviz

_ALIAS = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_LOCATION = re.compile(r' loc\((#loc\d*|unknown|"[^"]*"(?:\(#loc\d*\))?)\)')


class Raised:
    def __init__(self, function: Function) -> None:
        self._function = function

    @cached_property
    def tensor(self) -> Listing:
        """The tensor IR, in index notation."""
        return printer.listing(self._function)

    @cached_property
    def notes(self) -> dict[int, str]:
        """For each source line, what it became, or why it stayed general and what would help."""
        return notes.notes(self._function)

    @property
    def rules(self) -> list[Firing]:
        """The rules that made the tensor IR: each one's name, a source line, and how often it fired there."""
        return self._function.rules

    @property
    def stablehlo(self) -> str:
        return str(self.stablehlo_listing)

    @cached_property
    def stablehlo_listing(self) -> Listing:
        """Each operation's location is its line in the kernel."""
        run = traceable(self._function)

        def kernel(arrays: Sequence[Any], scalars: Sequence[Any]) -> Any:
            return run(arrays, scalars, Options(annotate=True))

        with jax.enable_x64(True):
            text = jax.jit(kernel).lower(*specification(self._function)).as_text(debug_info=True)
        return _relocated(text, PurePath(self._function.problem.program.source.name).name)

    def graph(self) -> graphviz.Digraph:
        from kraise_lab.raising.graph import graph

        return graph(self._function)

    def __str__(self) -> str:
        return str(self.tensor)

    __repr__ = __str__


def _relocated(text: str, filename: str) -> Listing:
    """Replaces JAX's locations, which are our own stack frames, by the lines that the scopes name."""
    scopes = {alias: re.findall(rf"{LINE_SCOPE}(\d+)", place) for alias, place in _ALIAS.findall(text)}
    quoted = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in filename.encode()
    )
    lines = []
    for row in filter(None, _ALIAS.sub("", text).split("\n")):
        numbers = [int(scopes[alias][-1]) for alias in _LOCATION.findall(row) if scopes.get(alias)]
        bare = _LOCATION.sub("", row)
        ends_operation = numbers and not bare.endswith(("{", ":"))
        lines.append(
            (
                f'{bare} loc("{quoted}":{numbers[-1]}:0)' if ends_operation else bare,
                numbers[-1] if numbers else None,
            )
        )
    return Listing(tuple(lines))


def raised(program: Program, geometry: Geometry, values: Sequence[Any]) -> Raised:
    static = {
        position
        for position in analysis.compiled_in(program).positions
        if isinstance(values[position], np.generic)
    }
    return Raised(function_for(problem_for(program, geometry, values, static)))
