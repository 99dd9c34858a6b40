"""Barriers, warp operations, printing and assertions as C++ calls."""

from __future__ import annotations

from kraise_lab.backends.cuda.emit.memory import Operand
from kraise_lab.backends.cuda.emit.syntax import (
    C_TYPES,
    HALVES,
    Effect,
    Expr,
    assigned,
    binary,
    call,
    cast,
    choice,
    join,
    quoted,
    unary,
)
from kraise_lab.ir import Op, Type, ops
from kraise_lab.ir.formats import Conversion, pieces_of

_COMBINED = {
    "add": "a + b",
    "min": "min(a, b)",
    "max": "max(a, b)",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
}


def _act(type: Type, function: str, *args: Expr) -> Expr:
    return call(type, function, *args, effect=Effect.ACTS)


def collective(op: Op, operand: Operand) -> Expr:
    """``operand`` gives each value in its own type."""
    type = op.results[0].type if op.results else Type.BOOL
    match op:
        case ops.Fence():
            return _act(type, "__threadfence" + ("" if op.scope == "device" else f"_{op.scope}"))
        case ops.Barrier() if op.predicate:
            return _as(type, _act(Type.I32, f"__syncthreads_{op.kind}", operand(op.predicate)))
        case ops.Barrier():
            return _act(type, "__syncthreads")
        case ops.GridSync(predicate=None):
            return _act(type, "grid_sync")
        case ops.ActiveMask():
            return _act(type, "__activemask")
        case ops.WarpSync():
            return _act(type, "__syncwarp", operand(op.mask))
        case ops.Shuffle():
            value = operand(op.value)
            if type.size < 4:
                value = cast(value, Type.F32 if type in HALVES else Type.I32)
            width = [] if op.width.constant == ops.WARP_SIZE else [operand(op.width)]
            function = "__shfl_sync" if op.kind == "idx" else f"__shfl_{op.kind}_sync"
            return cast(_act(value.type, function, operand(op.mask), value, operand(op.lane), *width), type)
        case ops.Vote():
            held = Type.U32 if op.kind == "ballot" else Type.I32
            return _as(type, _act(held, f"__{op.kind}_sync", operand(op.mask), operand(op.predicate)))
        case ops.Match():
            value = operand(op.value)
            if value.type in HALVES:
                value = call(Type.U16, f"bit_cast<{C_TYPES[Type.U16]}>", value)
            value = cast(value, Type.I32) if value.type.size < 4 else value
            return _act(
                type, "match_all" if op.kind == "all" else "__match_any_sync", operand(op.mask), value
            )
        case ops.WarpReduce():
            held = type if op.kind in ("min", "max") else Type.U32
            native, combined = join(held, f"__reduce_{op.kind}_sync"), join(held, _COMBINED[op.kind])
            value = cast(operand(op.value), held)
            return cast(_act(held, "warp_reduce", native, operand(op.mask), value, combined), type)
        case ops.Assert():
            message = join(Type.BOOL, quoted(op.message))
            condition = operand(op.condition)
            return _act(type, "assert", binary(type, condition, "&&", message) if op.message else condition)
    raise NotImplementedError(op)


def _as(type: Type, expr: Expr) -> Expr:
    return unary(type, "(bool)", expr) if type is Type.BOOL else expr


def printf(op: ops.Print, args: list[Expr]) -> Expr:
    remaining, text, passed = iter(args), "", []
    for piece in pieces_of(op.format):
        if isinstance(piece, Conversion):
            length, arg = _converted(piece, next(remaining))
            piece = piece._replace(length=length)
            passed.append(arg)
        text += str(piece)
    return _act(Type.I32, "printf", join(Type.REF, quoted(text)), *passed)


def _converted(conversion: Conversion, arg: Expr) -> tuple[str, Expr]:
    letter = conversion.letter
    if letter == "s":
        return "", choice(arg, join(Type.REF, quoted("True")), join(Type.REF, quoted("False")))
    if conversion.takes_float:
        return "", arg if arg.type is Type.F32 else cast(arg, Type.F64)
    if letter != "c" and (arg.type.size == 8 or arg.type.is_float):
        return "ll", cast(arg, Type.I64) if arg.type.is_float else arg
    if letter in "uxXo" and arg.type.is_signed and arg.type.size < 4:
        arg = cast(arg, Type.integer(arg.type.bits, False))
    return "", assigned(arg, Type.I32) if arg.type is not Type.U32 else arg
