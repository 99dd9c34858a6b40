"""The state of one inlined call while its body is lowered."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import TypeAlias

from kraise_lab.errors import Span
from kraise_lab.frontend.python.captures import Captures
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.joins import Edge, Names
from kraise_lab.frontend.python.refusals import Unsupported
from kraise_lab.frontend.python.syntax import Code
from kraise_lab.frontend.python.things import Thing
from kraise_lab.ir import Value
from kraise_lab.ir.draft import Block
from kraise_lab.ir.ops import Name

MAX_NESTING = 100

Inliner: TypeAlias = Callable[["Frame", object, Sequence[Thing], Mapping[str, Thing]], Thing]


class Unreachable(Exception):
    """The path in hand goes no further: it has jumped, or it met a variable that has no type yet."""


@dataclass
class Target:
    """Where ``break``, ``continue`` or ``return`` jumps to, and the paths that do."""

    block: Block
    edges: list[Edge] = field(default_factory=list)


@dataclass
class Compilation:
    """What all the frames of one kernel share."""

    b: Emitter
    captures: Captures
    inline: Inliner
    nesting: int = 0


@dataclass(eq=False)
class Frame:
    unit: Compilation
    code: Code
    function: FunctionType
    """Whose globals and closure it sees."""
    names: Names
    returns: Target
    caller: Frame | None = None
    call: Span | None = None
    enclosing: Frame | None = None
    """For a function defined inside another."""
    loops: list[tuple[Target, Target]] = field(default_factory=list)
    """Where ``break`` and ``continue`` go, innermost last."""
    divergent: bool = False
    """Some threads of the block may be skipping the code in hand."""
    thinned: bool = False
    """Some may have returned already."""
    unrolled: tuple[tuple[int, int, tuple[tuple[str, int], ...]], ...] = ()
    """As ``Span.unrolled``."""
    variables: dict[str, Name] | None = None
    """Where they are recorded."""

    @property
    def b(self) -> Emitter:
        return self.unit.b

    def chain(self) -> Iterator[Frame]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller

    def point_at(self, node: ast.stmt | ast.expr) -> None:
        """New operations, and an error with no place of its own, are put down to this node."""
        self.b.span = self._span(node)
        self.b.spend(1)

    def _span(self, node: ast.stmt | ast.expr) -> Span:
        span = self.code.span(node, self.call)
        return replace(span, unrolled=self.unrolled) if self.unrolled else span

    def step(self, node: ast.stmt) -> None:
        """The statement has run, or its test has."""
        if self.variables is not None:
            with self.b.at(self._span(node)):
                self.b.step(self.scope)

    @property
    def scope(self) -> Name | None:
        """The last recorded variable that it sees."""
        outer = self.enclosing.scope if self.enclosing else None
        return next(reversed(self.variables.values()), outer) if self.variables else outer

    def edge(self) -> Edge:
        return Edge(dict(self.names), self.b.placeholder())

    def jump(self, target: Target, names: Names) -> Unreachable:
        target.edges.append(Edge(names, self.b.placeholder()))
        self.b.leave(target.block)
        self.thinned |= self.divergent and target is self.returns
        return Unreachable()

    def resume(self, names: Names | None) -> None:
        """Go on after a join, if anything reaches it."""
        if names is None:
            raise Unreachable
        self.names = dict(names)

    @contextmanager
    def under(self, condition: Value | None) -> Iterator[None]:
        """For code that runs only where a condition holds. None stands for one that cannot be named."""
        outer = self.divergent
        self.divergent |= condition is None or not self.b.is_uniform(condition)
        try:
            yield
        finally:
            self.divergent = outer

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self.unit.nesting >= MAX_NESTING:
            raise Unsupported(
                f"branches, loops and calls nest more than {MAX_NESTING} deep here",
                "each `elif` is one level: look a long chain's answer up in a table",
            )
        self.unit.nesting += 1
        try:
            yield
        finally:
            self.unit.nesting -= 1


@dataclass(frozen=True, eq=False)
class Closure:
    """A function that a kernel defines. It sees the variables of its frame as they are when it is called."""

    code: Code
    frame: Frame
    defaults: Mapping[str, Thing]
    written: bool = True
    """False for one that stands for an expression, and so is no call to the user."""
