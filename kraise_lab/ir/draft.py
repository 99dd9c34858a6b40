"""Variables and jumps: what a front end may write, and ``ir.structure`` removes."""

from __future__ import annotations

from dataclasses import dataclass, field

from kraise_lab.ir.program import Op, Region, Value
from kraise_lab.ir.types import Type


@dataclass(eq=False)
class Variable:
    """A mutable scalar. It is undefined until it is set."""

    type: Type
    name: str = ""


@dataclass(eq=False)
class Get(Op):
    variable: Variable


@dataclass(eq=False)
class Set(Op):
    variable: Variable
    value: Value


@dataclass(eq=False)
class Block(Op):
    """A run of operations that ``Leave`` can jump to the end of."""

    body: Region = field(default_factory=Region)

    @property
    def regions(self) -> tuple[Region, ...]:
        return (self.body,)


@dataclass(eq=False)
class Leave(Op):
    """``break``, ``continue`` and ``return`` alike."""

    block: Block


@dataclass(eq=False)
class While(Op):
    """``condition`` is tested after ``header`` has run. Without one, only a ``Leave`` ends the loop."""

    header: Region = field(default_factory=Region)
    body: Region = field(default_factory=Region)
    condition: Value | None = None

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.header, self.body
