"""Records what a variable holds, for those who step through a kernel. It changes nothing else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kraise_lab.frontend.cpp.lowering.bits import extract_field, number_at
from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.values import Closure, Piece, Pointer
from kraise_lab.frontend.cpp.types import ArrayType, CType, Field, PointerType, RecordType, ScalarType
from kraise_lab.ir import Address, Buffer, Space, Type, Value
from kraise_lab.ir.forms import Alias, Fixed, Form, Members, Opaque, Part, Pointing, Stored
from kraise_lab.ir.ops import Name

_UNKNOWN = Fixed(Opaque("not known"))


def record_object(pointers: Pointers, variable: Name, type: CType, place: Pointer, is_new: bool) -> None:
    """A name comes into scope: for a new object, or for one that is there already."""
    b, base = pointers.b, place.base
    if base is None or isinstance(base, Buffer | Value):
        # Other arrays belong to many threads, and the timeline shows them.
        is_own = not isinstance(type, ArrayType) or (isinstance(base, Buffer) and base.space is Space.LOCAL)
        stored = Stored.if_small(map(_part, _members(type))) if is_own else None
        b.record(variable, "", pointers.address(place, Type.U8), stored or Pointing(_strides(type)))
    elif is_new:
        base.recorded_as, base.is_variable = variable, True
        paths = tuple(member.name for member in _members(type))
        b.record(variable, "", None, Members(paths) if paths else Fixed(()))
    elif (offset := place.constant_offset) is None:
        b.record(variable, "", None, _UNKNOWN)
    else:
        theirs = {_identity(member): member.name for member in _members(base.type)}
        ours = {member.name: theirs.get(_identity(member)) for member in _members(type, offset)}
        b.record(variable, "", None, Alias(base.recorded(), ours) if ours else Fixed(()))


def record_write(pointers: Pointers, variable: Name, type: CType, pieces: Sequence[Piece]) -> None:
    """Each member that the pieces touch."""
    for member in _members(type):
        end = member.offset + member.type.size
        if touching := [piece for piece in pieces if piece.offset < end and member.offset < piece.end]:
            pointers.b.record(variable, member.name, *_held(pointers, member, touching))


def _held(
    pointers: Pointers, member: Field, pieces: Sequence[Piece]
) -> tuple[Value | Address | None, Form | None]:
    b, type, first = pointers.b, member.type, pieces[0].item
    covered = sum(min(p.end, member.offset + type.size) - max(p.offset, member.offset) for p in pieces)
    if isinstance(first, Closure):
        return None, Fixed(Opaque("a lambda"))
    if covered < type.size:
        return None, _UNKNOWN
    if isinstance(first, Pointer) and isinstance(type, PointerType):
        return _pointer(pointers, first, type.target)
    if not (isinstance(type, ScalarType) and all(isinstance(piece.item, Value) for piece in pieces)):
        return None, _UNKNOWN
    if member.bits is None:
        return number_at(pointers, pieces, member.offset, type.scalar), None
    word = number_at(pointers, pieces, member.offset, Type.integer(type.scalar.bits, type.scalar.is_signed))
    return b.cast(extract_field(b, word, *member.bits), type.scalar), None


def _pointer(pointers: Pointers, pointer: Pointer, target: CType) -> tuple[Value | Address, Pointing]:
    base, strides = pointer.base, (target.size, *_strides(target))
    if base is None or isinstance(base, Buffer | Value):
        return pointers.address(pointer, Type.U8), Pointing(strides)
    return pointers.position(pointer), Pointing(strides, (base.name or "temporary", _strides(base.type)))


def _strides(type: CType) -> tuple[int, ...]:
    return (type.element.size, *_strides(type.element)) if isinstance(type, ArrayType) else ()


def _part(member: Field) -> Part:
    scalar = member.type.scalar if isinstance(member.type, ScalarType) else None
    return Part(member.name, member.offset, scalar, member.bits)


def _identity(member: Field) -> Part:
    return replace(_part(member), path="")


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
