"""``memcpy`` and ``memset`` of a small constant size, which is how C++ reinterprets bits. Our header has
loops for any other size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kraise_lab.frontend.cpp.lowering.values import Piece, Pointer
from kraise_lab.frontend.cpp.tree import Node
from kraise_lab.frontend.cpp.types import SCALARS, ArrayType, CType, PointerType, element_and_shape
from kraise_lab.ir import Type

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp.lowering.context import Context

_MAX_BYTES = 256


def has_small_size(cx: Context, arguments: Sequence[Node]) -> bool:
    if not arguments[2].is_literal:
        return False
    size = cx.expressions.number(arguments[2]).constant
    return size is not None and size <= _MAX_BYTES


def _run_of(pointer: Node, size: int) -> CType:
    """The bytes, as an array of what the pointer pointed at before any cast to ``void*``."""
    while pointer.kind in ("implicit", "cast", "reinterpret") and _target(pointer).name == "void":
        pointer = pointer.children[0]
    element, _ = element_and_shape(_target(pointer))
    if element.name == "void" or element.unsupported or size % element.size:
        element = SCALARS[Type.U8]
    return ArrayType("", element, size // element.size)


def _target(pointer: Node) -> CType:
    return pointer.type.target if isinstance(pointer.type, PointerType) else SCALARS[Type.U8]


def _size(cx: Context, arguments: Sequence[Node]) -> int:
    return int(cx.expressions.number(arguments[2]).constant or 0)


def memcpy(cx: Context, arguments: Sequence[Node]) -> Pointer:
    target, source, size = (
        cx.expressions.pointer(arguments[0]),
        cx.expressions.pointer(arguments[1]),
        _size(cx, arguments),
    )
    cx.memory.store(target, _run_of(arguments[0], size), cx.memory.load(source, _run_of(arguments[1], size)))
    return target


def memset(cx: Context, arguments: Sequence[Node]) -> Pointer:
    target, size = cx.expressions.pointer(arguments[0]), _size(cx, arguments)
    byte, type = cx.b.cast(cx.expressions.number(arguments[1]), Type.U8), _run_of(arguments[0], size)
    if byte.constant == 0:
        cx.memory.zero(target, type)
    else:
        cx.memory.store(target, type, [Piece(offset, byte) for offset in range(size)])
    return target
