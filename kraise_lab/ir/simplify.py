"""Literals, and the identities that are applied as each operation is built."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.ir.intrinsics import fold, to_numpy, to_python
from kraise_lab.ir.ops import DIVISIONS
from kraise_lab.ir.program import Value
from kraise_lab.ir.types import Scalar, Type

_RIGHT_IDENTITY = {
    "add": 0,
    "sub": 0,
    "or": 0,
    "xor": 0,
    "shl": 0,
    "shr": 0,
    "mul": 1,
    "div": 1,
    "floordiv": 1,
}
_COMMUTATIVE = ("add", "mul", "and", "or", "xor")


def constant(value: Scalar, type: Type) -> Value:
    return Value(type, constant=to_python(to_numpy(value, type), type))


def same(a: Value, b: Value) -> bool:
    # Compared as text, which tells 0.0 from -0.0 and makes a NaN equal itself.
    return a is b or (a.constant is not None and a.type is b.type and repr(a.constant) == repr(b.constant))


def simplify(name: str, args: Sequence[Value], type: Type, no_wrap: bool = False) -> Value | None:
    """A value that already equals the operation, unless folding would hide a fault from the checker."""
    known = [(arg.constant, arg.type) for arg in args if arg.constant is not None]
    if len(known) == len(args):
        if type.is_integer and name in DIVISIONS and known[1][0] == 0:
            return None
        value = fold(name, known, type)
        if no_wrap and _overflows(name, [int(number) for number, _ in known], int(value)):
            return None
        return Value(type, constant=value)
    if name in ("cast", "bitcast") and args[0].type is type:
        return args[0]
    if name == "select" and args[0].constant is not None:
        return args[1] if args[0].constant else args[2]
    if len(args) == 2 and not args[0].type.is_float:
        for kept, other in (args, args[::-1]) if name in _COMMUTATIVE else (args,):
            if type is Type.BOOL and name in ("and", "or") and other.constant is not None:
                return kept if other.constant == (name == "and") else other
            if name in _RIGHT_IDENTITY and other.constant == _RIGHT_IDENTITY[name]:
                return kept
    return None


def _overflows(name: str, args: Sequence[int], wrapped: int) -> bool:
    a, b = args[0], args[-1]
    return {"add": a + b, "sub": a - b, "mul": a * b, "neg": -a}.get(name, wrapped) != wrapped
