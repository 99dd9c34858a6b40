"""The intrinsics that are the same instructions on every target.

LLVM leaves undefined what the kernel IR leaves unspecified, so divisors are guarded and poison is frozen.
"""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.backends.llvm.writer import Operand, Writer, literal, type_name
from kraise_lab.ir import Type

FLOAT_COMPARISONS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}

_FALSE = literal(False, Type.BOOL)


def on_integers(w: Writer, name: str, args: Sequence[Operand], type: Type) -> Operand:
    a, b, sign = args[0], args[-1], "s" if type.is_signed else "u"
    match name:
        case "add" | "sub" | "mul" | "and" | "or" | "xor":
            return w.binary(name, a, b)
        case "eq" | "ne":
            return w.binary(f"icmp {name}", a, b)
        case "lt" | "le" | "gt" | "ge":
            return w.binary(f"icmp {sign}{name}", a, b)
        case "min" | "max":
            return w.overloaded(sign + name, a, b)
        case "div" | "rem":
            return _divide(w, name, a, b, type)
        case "shl" | "shr":
            shifted = w.binary(name if name == "shl" else "ashr" if type.is_signed else "lshr", a, b)
            return shifted if b.known in range(type.bits) else w.freeze(shifted)
        case "neg":
            return w.binary("sub", a.like(0), a)
        case "not":
            return w.binary("xor", a, 1 if type is Type.BOOL else -1)
        case "abs":
            return w.overloaded("abs", a, _FALSE) if type.is_signed else a
        case "popc":
            return w.overloaded("ctpop", a)
        case "clz":
            return w.overloaded("ctlz", a, _FALSE)
        case "brev":
            return w.overloaded("bitreverse", a)
        case "mulhi":
            a, b = (w.resize(arg, f"i{2 * type.bits}", type.is_signed) for arg in args)
            return w.resize(w.binary("lshr", w.binary("mul", a, b), type.bits), type_name(type))
    raise NotImplementedError(f"{name} on {type}")


def _divide(w: Writer, name: str, a: Operand, b: Operand, type: Type) -> Operand:
    if b.known in (None, 0, -1):
        unsafe = w.binary("icmp eq", b, 0)
        if type.is_signed:
            # Dividing the least integer by 1 gives what dividing it by -1 would wrap to.
            wraps = w.binary("and", w.binary("icmp eq", a, type.limits[0]), w.binary("icmp eq", b, -1))
            unsafe = w.binary("or", unsafe, wraps)
        b = w.select(unsafe, b.like(1), b)
    return w.binary(("s" if type.is_signed else "u") + name, a, b)
