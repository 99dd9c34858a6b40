"""Local objects that need no memory: each scalar in one is a variable of the IR."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from kraise_lab.frontend.cpp.lowering.bits import number_at
from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.records import record_write
from kraise_lab.frontend.cpp.lowering.values import Closure, Item, Piece, Pointer, Term
from kraise_lab.frontend.cpp.lowering.writer import Scope
from kraise_lab.frontend.cpp.types import CType, PointerType, ScalarType
from kraise_lab.ir import Type, Value, ops
from kraise_lab.ir.draft import Variable


class _Cell:
    """A number or a pointer. It remembers what was last put in it for as long as that is sure to be there,
    so that constants and the shape of an address survive a trip through a variable."""

    size: int

    def __init__(self, owner: Registers, offset: int) -> None:
        self.owner, self.offset, self.b = owner, offset, owner.pointers.b
        self.key = (owner.key, offset)
        self.name = owner.name_at(offset)
        self._known: tuple[Item, Scope, int] | None = None
        self._trusted_by: Scope | None = None

    def read(self) -> Item:
        if self._known and self._known[1].is_open:
            item, _, depth = self._known
            if len(self.b.loops) == depth:
                return item
            if not (self.owner.varies or self.b.facts.all_vary or self.key in self.b.facts.varying):
                self._trusted_by = self.b.loops[depth]
                return item
        return self._get()

    def write(self, item: Item) -> None:
        if self._trusted_by and self._trusted_by.is_open:
            self.b.facts.varying.add(self.key)
        self._set(item)
        self._known = item, self.b.scope, len(self.b.loops)

    def _variable(self, type: Type) -> Variable:
        variable = self.b.variable(type, self.name)
        if self.owner.declaration:
            # Or it would keep its value from the last trip of the loop that declares it.
            with self.b.inside(self.owner.declaration):
                self.b.set(variable, self.b.undefined(type))
        return variable

    def _value_of(self, variable: Variable) -> Value:
        return self.b.read(self.b.get(variable), self.name or ops.CALL_RESULT)

    def _get(self) -> Item:
        raise NotImplementedError

    def _set(self, item: Item) -> None:
        raise NotImplementedError


class _NumberCell(_Cell):
    def __init__(self, owner: Registers, offset: int, type: Type) -> None:
        super().__init__(owner, offset)
        self.size, self.variable = type.size, self._variable(type)

    def _get(self) -> Item:
        return self._value_of(self.variable)

    def _set(self, item: Item) -> None:
        assert isinstance(item, Value)
        self.b.set(self.variable, item)


class _PointerCell(_Cell):
    """A count of elements into one base, unless the facts call for bytes or for a ref."""

    size = 8

    def __init__(self, owner: Registers, offset: int, first: Pointer | None) -> None:
        super().__init__(owner, offset)
        facts = self.b.facts
        self.unit = 1 if self.key in facts.bytewise else owner.unit_at(offset)
        self.steps = self._variable(Type.I64)
        self.base = first.base if first else None
        moves = first is None or isinstance(self.base, Value) or self.key in facts.moving
        self.ref = self._variable(Type.REF) if moves else None
        roams = first is None or moves or self.key in facts.roaming
        self.members = owner.pointers.fixed_members(first) if first and not roams else ()

    def _get(self) -> Item:
        base = self._value_of(self.ref) if self.ref else self.base
        return Pointer(base, (Term(self._value_of(self.steps), self.unit),), members=self.members)

    def _set(self, item: Item) -> None:
        assert isinstance(item, Pointer)
        pointers = self.owner.pointers
        if self.ref:
            self.b.set(self.ref, pointers.chosen_ref(item))
        elif item.base is not self.base:
            self.b.facts.moving.add(self.key)
        if self.members and self.members != pointers.fixed_members(item):
            self.b.facts.roaming.add(self.key)
        if pointers.grain(item) % self.unit:
            self.b.facts.bytewise.add(self.key)
        self.b.set(self.steps, pointers.position(item, self.unit))


class _ClosureCell(_Cell):
    """A lambda cannot be assigned, so it is never anything but what it was made as."""

    size = 1

    def read(self) -> Item:
        if self._known is None:
            raise self.b.refuse("this use of a lambda")
        return self._known[0]

    def _set(self, item: Item) -> None:
        if self._known:
            raise self.b.refuse("a choice between lambdas")


class Registers:
    """Cells appear as they are first used, with the type of that use. So an ``int4`` that carries floats
    from one place to another holds floats."""

    def __init__(self, pointers: Pointers, key: Hashable, name: str, type: CType, varies: bool) -> None:
        self.pointers, self.key, self.name, self.type = pointers, key, name, type
        self.varies = varies
        """A loop is likely to change it."""
        self.declaration = pointers.b.placeholder() if pointers.b.loops else None
        self.recorded_as: ops.Name | None = None
        self.is_variable = False
        """Whether it has been recorded from its start."""
        self._cells: dict[int, _Cell] = {}

    def spill(self) -> None:
        """Gives it memory in the next attempt. Until then it may answer nonsense."""
        self.pointers.b.facts.in_memory.add(self.key)

    def name_at(self, offset: int) -> str:
        leaf = self.type.leaf_at.get(offset)
        return self.name and self.name + (leaf.path if leaf and "__" not in leaf.path else "")

    def unit_at(self, offset: int) -> int:
        leaf = self.type.leaf_at.get(offset)
        return leaf.type.target.grain if leaf and isinstance(leaf.type, PointerType) else 1

    def read(self, offset: int, type: CType) -> list[Piece]:
        """Pieces that cover the object at the offset, and are counted from it. Some may reach past it."""
        padding = []
        for start, inner, _ in type.leaves:
            if isinstance(inner, ScalarType) and self._is_padding(offset + start, inner.size):
                padding.append(Piece(start, self.pointers.b.constant(0, inner.scalar)))
            else:
                self._cover(offset + start, inner)
        cells = self._overlapping(offset, type.size)
        return [*(Piece(cell.offset - offset, cell.read()) for cell in cells), *padding]

    def recorded(self) -> ops.Name:
        """For a reference to it. A temporary is recorded only from then on."""
        self.recorded_as = self.recorded_as or ops.Name("")
        if not self.is_variable:
            pieces = [Piece(offset, cell.read()) for offset, cell in self._cells.items()]
            record_write(self.pointers, self.recorded_as, self.type, pieces)
        return self.recorded_as

    def _is_padding(self, offset: int, size: int) -> bool:
        if offset in self.type.leaf_at or self._overlapping(offset, size):
            return False
        return not _common_bytes(offset, size, [(at, at + inner.size) for at, inner, _ in self.type.leaves])

    def write(self, offset: int, pieces: Sequence[Piece]) -> None:
        pieces = [Piece(offset + start, item) for start, item in pieces]
        if self.recorded_as:
            record_write(self.pointers, self.recorded_as, self.type, pieces)
        recut: dict[_Cell, None] = {}
        for piece in pieces:
            size = piece.end - piece.offset
            cells = self._overlapping(piece.offset, size) or [self._new_cell(*piece)]
            if _fits(cells[0], piece):
                cells[0].write(
                    replace(piece.item, name="") if isinstance(piece.item, Pointer) else piece.item
                )
            elif _common_bytes(piece.offset, size, [(c.offset, c.offset + c.size) for c in cells]) == size:
                recut.update(dict.fromkeys(cells))
            else:
                self.spill()
        for cell in recut:
            whole = _common_bytes(cell.offset, cell.size, [(p.offset, p.end) for p in pieces]) == cell.size
            if whole and isinstance(cell, _NumberCell):
                cell.write(number_at(self.pointers, pieces, cell.offset, cell.variable.type))
            else:
                self.spill()

    def _overlapping(self, offset: int, size: int) -> list[_Cell]:
        exact = self._cells.get(offset)
        if exact and exact.size == size:
            return [exact]
        nearby = (self._cells.get(start) for start in range(offset - 7, offset + size))
        return [cell for cell in nearby if cell and cell.offset + cell.size > offset]

    def _cover(self, offset: int, type: CType) -> None:
        cells = self._overlapping(offset, type.size)
        if cells:
            if _common_bytes(offset, type.size, [(c.offset, c.offset + c.size) for c in cells]) < type.size:
                self.spill()
        elif isinstance(type, ScalarType):
            self._cells[offset] = _NumberCell(self, offset, type.scalar)
        elif isinstance(type, PointerType):
            self._cells[offset] = _PointerCell(self, offset, None)
        else:
            self._cells[offset] = _ClosureCell(self, offset)

    def _new_cell(self, offset: int, item: Item) -> _Cell:
        if isinstance(item, Value):
            self._cells[offset] = _NumberCell(self, offset, item.type)
        elif isinstance(item, Pointer):
            self._cells[offset] = _PointerCell(self, offset, item)
        else:
            self._cells[offset] = _ClosureCell(self, offset)
        return self._cells[offset]


def _fits(cell: _Cell, piece: Piece) -> bool:
    if isinstance(cell, _NumberCell):
        alike = isinstance(piece.item, Value) and piece.item.type is cell.variable.type
    else:
        alike = isinstance(piece.item, Pointer if isinstance(cell, _PointerCell) else Closure)
    return alike and cell.offset == piece.offset


def _common_bytes(offset: int, size: int, ranges: Sequence[tuple[int, int]]) -> int:
    return sum(max(min(end, offset + size) - max(start, offset), 0) for start, end in ranges)
