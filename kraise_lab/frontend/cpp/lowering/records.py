"""Records what a variable holds, for those who step through a kernel. It changes nothing else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kraise_lab.frontend.cpp.lowering.bits import extract_field, number_at
from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.values import Piece, Pointer
from kraise_lab.frontend.cpp.types import ArrayType, CType, Field, RecordType, ScalarType
from kraise_lab.ir import Address, Buffer, Type, Value
from kraise_lab.ir.ops import Name


def address_of(pointers: Pointers, pointer: Pointer) -> Address | None:
    """What is held in registers has none."""
    in_memory = pointer.base is None or isinstance(pointer.base, Buffer | Value)
    return pointers.address(pointer, Type.U8) if in_memory else None


def record_write(pointers: Pointers, variable: Name, type: CType, pieces: Sequence[Piece]) -> None:
    """Each member that the pieces touch. One that they cover only in part has no value to show."""
    for member in _members(type):
        for piece in pieces:
            if piece.offset < member.offset + member.type.size and member.offset < piece.end:
                pointers.b.record(variable, member.name, _held(pointers, member, piece))


def _held(pointers: Pointers, member: Field, piece: Piece) -> Value | Address | None:
    if member.offset < piece.offset or piece.end < member.offset + member.type.size:
        return None
    if isinstance(piece.item, Pointer):
        return address_of(pointers, piece.item)
    if not (isinstance(piece.item, Value) and isinstance(member.type, ScalarType)):
        return None
    b, scalar = pointers.b, member.type.scalar
    if member.bits is None:
        return number_at(pointers, [piece], member.offset, scalar)
    word = number_at(pointers, [piece], member.offset, Type.integer(scalar.bits, scalar.is_signed))
    return b.cast(extract_field(b, word, *member.bits), scalar)


def _members(type: CType, offset: int = 0, path: str = "") -> Iterator[Field]:
    """Each number and pointer in an object, named by its path. Unlike leaves, they may overlap."""
    if isinstance(type, ArrayType):
        for n in range(type.length):
            yield from _members(type.element, offset + n * type.element.size, f"{path}[{n}]")
    elif isinstance(type, RecordType):
        for member in type.members:
            name = f"{path}.{member.name}" if member.name and not member.name.startswith("__") else path
            if member.bits is None:
                yield from _members(member.type, offset + member.offset, name)
            elif member.name:
                yield replace(member, name=name, offset=offset + member.offset)
    else:
        yield Field(None, path, type, offset)
