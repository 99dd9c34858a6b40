"""Addresses and atomics as C++ expressions."""

from __future__ import annotations

import math
from collections.abc import Callable

from kraise_lab.backends.cuda.emit.heading import Heading, element_of
from kraise_lab.backends.cuda.emit.syntax import (
    C_TYPES,
    HALVES,
    PRIMARY,
    UNARY,
    Effect,
    Expr,
    binary,
    call,
    cast,
    grouped,
    join,
    literal,
    unary,
)
from kraise_lab.ir import Space, Subscript, Type, Value, ops

Operand = Callable[[Value], Expr]

_WORDS = {Type.I32, Type.U32}
_INTEGERS = _WORDS | {Type.I64, Type.U64}
_BUILT_IN = {
    "add": {*_INTEGERS, Type.F32, Type.F64, *HALVES},
    "sub": {*_INTEGERS, Type.F32, Type.F64, *HALVES},
    "exch": {*_INTEGERS, Type.F32},
    **dict.fromkeys(("min", "max", "and", "or", "xor", "cas"), _INTEGERS),
    **dict.fromkeys(("inc", "dec"), frozenset({Type.U32})),
}


def element(op: ops.Access, heading: Heading, operand: Operand, volatile: bool = False) -> Expr:
    """The accessed memory, as something to read or assign to. A wide access gives a ``Pack``."""
    address, type = op.address, op.element
    buffers = heading.referents[address.ref]
    only = buffers[0] if len(buffers) == 1 else None
    base = join(Type.REF, heading.buffers[only]) if only else operand(address.ref)
    indices = [_wrapped(op, subscript, heading, operand) for subscript in address.subscripts]
    size = type.size * op.count
    as_declared = only and element_of(only) is type and op.count == 1 and not volatile
    if only and heading.is_nested(only):
        steps = [math.prod(n or 0 for n in only.shape[axis + 1 :]) * size for axis in range(len(only.shape))]
        given = [(subscript.stride.constant or 0) * address.unit for subscript in address.subscripts]
        if as_declared and address.offset.constant == 0 and given == steps:
            return join(type, base, *(item for index in indices for item in ("[", index, "]")))
        as_declared = False

    # An index that is within its axis cannot overflow where the whole array is small.
    bounded = all(subscript.extent for subscript in address.subscripts) and all(
        heading.is_small(buffer) and address.unit >= buffer.dtype.itemsize for buffer in buffers
    )
    strides = [operand(subscript.stride) for subscript in address.subscripts]
    index = _dot(indices, strides, bounded)
    offset = None if address.offset.constant == 0 else operand(address.offset)
    if address.unit % size:
        more = _dot([index], [literal(address.unit, Type.I64)], False)
        offset, index = binary(Type.I64, offset, "+", more) if offset else more, literal(0, Type.I32)
    elif address.unit != size:
        index = _dot([index], [literal(address.unit // size, Type.I64)], False)
    if offset:
        base = binary(Type.REF, unary(Type.REF, "(char*)", base) if only else base, "+", offset)
    if offset or not as_declared:
        c_type = C_TYPES[type] if op.count == 1 else pack(type, op.count)
        base = unary(Type.REF, f"({'volatile ' * volatile}{c_type}*)", base)
    return join(type, grouped(base, PRIMARY), "[", index, "]")


def pack(type: Type, count: int) -> str:
    return f"Pack<{C_TYPES[type]}, {count}>"


def _wrapped(op: ops.Access, subscript: Subscript, heading: Heading, operand: Operand) -> Expr:
    index, bounds = operand(subscript.index), heading.ranges.at(op, subscript.index)
    if bounds.fits(Type.I32) and index.type.size == 8:
        index = cast(index, Type.I32)
    if subscript.extent is None or bounds.low >= 0:
        return index
    extent = operand(subscript.extent)
    extent = cast(extent, Type.I32 if heading.ranges.of(subscript.extent).fits(Type.I32) else Type.I64)
    return call(Type.I64 if Type.I64 in (index.type, extent.type) else Type.I32, "wrap_index", index, extent)


def _dot(indices: list[Expr], strides: list[Expr], bounded: bool) -> Expr:
    pairs = [(index, stride) for index, stride in zip(indices, strides, strict=True) if index.literal != 0]
    if len(pairs) == 1 and pairs[0][1].literal == 1:
        return pairs[0][0]
    total = None
    for index, stride in pairs:
        if bounded and stride.literal is not None and abs(stride.literal) < 1 << 31:
            stride = cast(stride, Type.I32)
        type = Type.I32 if bounded and index.type.size == stride.type.size == 4 else Type.I64
        term = cast(index, type)
        if stride.literal != 1:
            term = binary(type, term, "*", cast(stride, Type.I32) if stride.type is Type.U32 else stride)
        total = binary(max(total.type, type, key=lambda t: t.size), total, "+", term) if total else term
    return total or literal(0, Type.I32)


def needs_loop(op: ops.Atomic, heading: Heading) -> bool:
    """Whether the GPU lacks this atomic, so that its operands are evaluated more than once."""
    half_across_devices = op.element in HALVES and op.scope == "system"
    return op.element not in _BUILT_IN[op.kind] or half_across_devices or _is_private(op, heading)


def _is_private(op: ops.Atomic, heading: Heading) -> bool:
    return all(buffer.space is Space.LOCAL for buffer in heading.referents[op.address.ref])


def atomic(op: ops.Atomic, heading: Heading, target: Expr, value: Expr, compare: Expr | None) -> Expr:
    type = op.element
    pointer = join(Type.REF, "&", target, precedence=UNARY)
    if needs_loop(op, heading):
        function = (
            "private_update" if _is_private(op, heading) else f"atomic_update<{int(op.scope == 'system')}>"
        )
        updated = cast(_updated(op, value, compare), type)
        update = join(type, f"[&]({C_TYPES[type]} old) {{ return ", updated, "; }")
        return call(type, function, pointer, update, effect=Effect.ACTS)
    kind, held = op.kind, type
    if type is Type.I64 and kind not in ("min", "max"):
        held = Type.U64
        pointer = unary(Type.REF, f"({C_TYPES[held]}*)", pointer)
    args = [cast(arg, held) for arg in ([compare, value] if compare else [value])]
    if kind == "sub" and type not in _WORDS:
        kind, args = "add", [cast(unary(held, "-", args[0]), held)]
    suffix = "" if op.scope == "device" or type in HALVES else f"_{op.scope}"
    function = f"atomic{'CAS' if kind == 'cas' else kind.title()}{suffix}"
    return cast(call(held, function, pointer, *args, effect=Effect.ACTS), type)


def _updated(op: ops.Atomic, value: Expr, compare: Expr | None) -> Expr:
    type = op.element
    old = join(type, "old")
    if compare:
        bits = C_TYPES[Type.integer(type.bits, False)]
        a, b = (call(type, f"bit_cast<{bits}>", side) for side in (old, compare))
        return join(type, "(", a, " == ", b, " ? ", value, " : old)")
    if op.kind == "exch":
        return value
    if type.is_float:
        wide = Type.F32 if type in HALVES else type
    else:  # A sum may wrap, so only comparisons are signed.
        wide = Type.I64 if type.is_signed and op.kind not in ("add", "sub") else Type.U64
    a, b = cast(old, wide), grouped(cast(value, wide), UNARY)
    if op.kind in ("min", "max"):
        return call(wide, "f" * type.is_float + op.kind, a, b)
    if op.kind == "inc":
        return join(wide, "(", a, " >= ", b, " ? 0 : ", a, " + 1)")
    if op.kind == "dec":
        return join(wide, "(", a, " == 0 || ", a, " > ", b, " ? ", b, " : ", a, " - 1)")
    symbol = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^"}[op.kind]
    return binary(wide, a, symbol, b)
