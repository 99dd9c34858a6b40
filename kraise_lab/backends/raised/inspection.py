"""What a launch raises to, for people to read."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from kraise_lab import analysis
from kraise_lab.analysis.contributions import with_merged_lines
from kraise_lab.backends.raised.problems import function_for, problem_for
from kraise_lab.backends.raised.tracing import specification, traceable
from kraise_lab.errors import Source
from kraise_lab.ir import Geometry, Lines, Listing, Program
from kraise_lab.ir.listings import Row, united
from kraise_lab.raising import Firing, Problem, Steps, notes, printer, steps_of
from kraise_lab.raising.algebra.record import Record
from kraise_lab.raising.algebra.tensors import Tensor
from kraise_lab.raising.algebra.terms import Term
from kraise_lab.raising.emit import Options
from kraise_lab.raising.emit.emitter import PART_SCOPE
from kraise_lab.raising.notation import all_lines
from kraise_lab.raising.shares import lines_behind
from kraise_lab.versions.of_jax import enable_x64

if TYPE_CHECKING:
    import graphviz

_RESULT = 0
_ALIAS = re.compile(r"^(#loc\d*) = loc\((.*)\)$", re.MULTILINE)
_LOCATION = re.compile(r' loc\((#loc\d*|unknown|"[^"]*"(?:\(#loc\d*\))?)\)')


class Raised:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._function = function_for(problem)

    @cached_property
    def tensor(self) -> Listing:
        """The tensor IR, in index notation."""
        return printer.listing(self._function)

    @cached_property
    def notes(self) -> dict[int, str]:
        """For each source line, what it became, or why it stayed general and what would help."""
        return notes.notes(self._function, self.tensor)

    @property
    def rules(self) -> list[Firing]:
        """The rules that made the tensor IR: each one's name, a source line, and how often it fired there."""
        return self._function.rules

    @cached_property
    def steps(self) -> Steps:
        """The program at each step from the kernel IR on, with the rules that fired and what each changed."""
        return steps_of(self._problem)

    @property
    def stablehlo(self) -> str:
        return str(self.stablehlo_listing)

    @cached_property
    def stablehlo_listing(self) -> Listing:
        """Each operation's location is its line in the kernel."""
        function, program = self._function, self._function.problem.program
        run, scopes = traceable(function), _Scopes(program, function.record)

        def kernel(arrays: Sequence[Any], scalars: Sequence[Any]) -> Any:
            return run(arrays, scalars, Options(annotate=scopes.number))

        with enable_x64(True):
            text = jax.jit(kernel).lower(*specification(function)).as_text(debug_info=True)
        listing = Listing.of(_relocated(text, program.source, scopes))
        return with_merged_lines(listing, program, function.record.useful)

    def graph(self) -> graphviz.Digraph:
        from kraise_lab.raising.graph import graph

        return graph(self._function)

    def __str__(self) -> str:
        return str(self.tensor)

    __repr__ = __str__


class _Scopes:
    """The terms and tensors that operations were made for, in the order in which they were begun."""

    def __init__(self, program: Program, record: Record) -> None:
        self._program = program
        self._numbers: dict[Term | Tensor, int] = {}
        self._record = record

    def number(self, item: Term | Tensor, record: Record) -> int | None:
        self._record = record
        origin = item.origin if isinstance(item, Tensor) else record.origin_of(item)
        return self._numbers.setdefault(item, len(self._numbers) + 1) if origin else None

    def lines(self, used: Collection[int]) -> dict[int, Lines]:
        """One that made no operation leaves its lines to its users, or else to the function's result."""

        def is_shown(item: Term | Tensor) -> bool:
            return self._numbers.get(item) in used

        found = {
            n: lines_behind(item, self._record, self._program, is_shown)
            for item, n in self._numbers.items()
            if n in used
        }
        idle = [item for item, n in self._numbers.items() if isinstance(item, Tensor) and n not in used]
        placed = united(*found.values())
        last = united(
            *[lines_behind(item, self._record, self._program, is_shown) for item in idle if item.origin],
            *map(all_lines, self._record.copies.values()),
        )
        return found | {_RESULT: tuple(line for line in last if line not in placed)}


def _relocated(text: str, source: Source, scopes: _Scopes) -> Iterator[Row]:
    """Replaces JAX's locations, which are our own stack frames, by the lines that the scopes stand for."""
    named = {alias: re.findall(rf"{PART_SCOPE}(\d+)", place) for alias, place in _ALIAS.findall(text)}
    quoted = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in PurePath(source.name).name.encode()
    )
    rows = []
    for row in filter(None, _ALIAS.sub("", text).split("\n")):
        numbers = [int(named[alias][-1]) for alias in _LOCATION.findall(row) if named.get(alias)]
        rows.append((_LOCATION.sub("", row), numbers[-1] if numbers else None))
    lines = scopes.lines({number for _, number in rows if number})
    result = next((n for n, (bare, _) in enumerate(rows) if bare.startswith("    return")), None)
    for position, (bare, number) in enumerate(rows):
        own = lines[number] if number else lines[_RESULT] * (position == result)
        ends_operation = own and not bare.endswith(("{", ":"))
        yield f'{bare} loc("{quoted}":{own[0] + source.lines_above}:0)' if ends_operation else bare, own


def raised(program: Program, geometry: Geometry, values: Sequence[Any]) -> Raised:
    static = {
        position
        for position in analysis.compiled_in(program).positions
        if isinstance(values[position], np.generic)
    }
    return Raised(replace(problem_for(program, geometry, values, static), explained=True))
