"""Records what a variable holds, for those who step through a kernel. It changes nothing else."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kraise_lab.frontend.cpp.lowering.bits import number_at
from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.values import Piece, Pointer
from kraise_lab.frontend.cpp.types import CType, ScalarType
from kraise_lab.ir import Address, Buffer, Type, Value
from kraise_lab.ir.ops import Name

_OUR_MEMBER = re.compile(r"\.__\w+")


def address_of(pointers: Pointers, pointer: Pointer) -> Address | None:
    """What is held in registers has none."""
    in_memory = pointer.base is None or isinstance(pointer.base, Buffer | Value)
    return pointers.address(pointer, Type.U8) if in_memory else None


def record_write(pointers: Pointers, variable: Name, type: CType, pieces: Sequence[Piece]) -> None:
    """Each member that the pieces touch. One that they cover only in part has no value to show."""
    for piece in pieces:
        leaves = filter(None, map(type.leaf_at.get, range(piece.offset - 7, piece.end)))
        for offset, member, path in (leaf for leaf in leaves if leaf.offset + leaf.type.size > piece.offset):
            held: Value | Address | None = None
            if piece.offset <= offset and offset + member.size <= piece.end:
                if isinstance(piece.item, Pointer):
                    held = address_of(pointers, piece.item)
                elif isinstance(piece.item, Value) and isinstance(member, ScalarType):
                    held = number_at(pointers, [piece], offset, member.scalar)
            pointers.b.record(variable, _OUR_MEMBER.sub("", path), held)
