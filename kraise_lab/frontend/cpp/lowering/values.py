"""What an expression evaluates to, as far as it is known while compiling."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from kraise_lab.ir import Buffer, Member, Value

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp.lowering.registers import Registers
    from kraise_lab.frontend.cpp.tree import Variable
    from kraise_lab.frontend.cpp.types import CType
    from kraise_lab.ir.ops import Name


class Term(NamedTuple):
    """An i64, and the bytes that one step of it moves."""

    steps: Value
    stride: int
    row: int | None = None
    """The length of the row, if it is a subscript of one."""


@dataclass(frozen=True)
class Pointer:
    """A pointer's value, and also the place that a glvalue names.

    The base is a ref if it is chosen at run time. A function's address is its number past null.
    """

    base: Buffer | Registers | Value | None
    terms: tuple[Term, ...] = ()
    offset: int = 0
    name: str = ""
    bits: tuple[int, int] | None = None
    """For a bit-field: its first bit and its width."""
    members: tuple[Member, ...] = ()
    """Those that it points into. Each one's ``first`` counts terms, and its ``offset`` adds to this one's."""
    aligned: tuple[int, int] | None = None
    """In a struct, which a compiler may access as a whole: its alignment, and the ``offset`` of its start."""

    def bytes_into(self, member: Member) -> int | None:
        """If that is a constant."""
        return Pointer(None, self.terms[member.first :], self.offset + member.offset).constant_offset

    def seen_as(self, size: int) -> Pointer:
        """A cast to objects that could not fill a member says that more than the member is meant."""
        return replace(self, members=tuple(member for member in self.members if member.size >= size))

    def strays(self, size: int) -> bool:
        """Whether constant indices take an object of this size out of its row or its member."""
        if any(row and not 0 <= (steps.constant or 0) < row for steps, _, row in self.terms):
            return True
        return any(not 0 <= (self.bytes_into(member) or 0) <= member.size - size for member in self.members)

    def moved(self, offset: int) -> Pointer:
        return replace(self, offset=self.offset + offset) if offset else self

    @property
    def constant_offset(self) -> int | None:
        total = self.offset
        for steps, stride, _ in self.terms:
            if steps.constant is None:
                return None
            total += int(steps.constant) * stride
        return total


NULL = Pointer(None)


@dataclass(frozen=True, eq=False)
class Closure:
    """A lambda's view of the variables around it. Those in ``copied`` are its own."""

    variables: dict[Variable, Pointer]
    copied: tuple[Variable, ...]
    this: Pointer | None
    this_class: CType
    scope: Name | None


Item: TypeAlias = Value | Pointer | Closure


class Piece(NamedTuple):
    """Part of an object's contents. Pieces need not match the object's members, only cover them."""

    offset: int
    item: Item

    @property
    def end(self) -> int:
        if isinstance(self.item, Value):
            return self.offset + self.item.type.size
        return self.offset + (8 if isinstance(self.item, Pointer) else 1)
