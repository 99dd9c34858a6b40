"""The table of intrinsics in LLVM's instructions.

LLVM leaves undefined what the kernel IR leaves unspecified, so divisors are guarded and poison is frozen.
"""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.backends.cuda.llvm.writer import TRUE, Operand, Writer, literal, type_name
from kraise_lab.ir import Type

_FALSE = literal(False, Type.BOOL)
_FLOAT_COMPARISONS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}
# Both targets implement these exactly. For most others, such as llvm.sin, one has no code or a rough one.
_FLOAT_INTRINSICS = {
    "abs": "fabs",
    "min": "minnum",
    "max": "maxnum",
    **{name: name for name in ("sqrt", "fma", "copysign", "floor", "ceil", "trunc", "rint")},
}


class Arithmetic:
    def __init__(self, writer: Writer, target: Target) -> None:
        self.w = writer
        self.target = target

    def apply(self, name: str, args: Sequence[Operand], type: Type, result: Type) -> Operand:
        """``type`` is that of the operands."""
        w = self.w
        if name == "select":
            return w.select(*args)
        if name == "bitcast":
            return w.convert("bitcast", args[0], type_name(result))
        if name == "cast":
            return self.cast(args[0], type, result)
        if not type.is_float:
            return self._on_integers(name, args, type)
        if name == "signbit":
            return w.binary("icmp slt", w.to_bits(args[0]), 0)
        if type.size > 2:
            return self._on_floats(name, args)
        value = self._on_floats(name, [w.convert("fpext", arg, "float") for arg in args])
        return w.convert("fptrunc", value, type_name(result))

    def cast(self, value: Operand, source: Type, result: Type) -> Operand:
        w, type = self.w, type_name(result)
        if source is result:
            return value
        if source.is_float and source.size == 2:
            return self.cast(w.convert("fpext", value, "float"), Type.F32, result)
        if result is Type.BOOL:
            return w.binary("fcmp une" if source.is_float else "icmp ne", value, 0)
        if result is Type.BF16 or (result is Type.F16 and not source.is_float):
            return w.convert("fptrunc", self.cast(value, source, Type.F32), type)
        if source.is_float and result.is_float:
            return w.convert("fpext" if result.size > source.size else "fptrunc", value, type)
        if source.is_float:
            return self._freeze(w.convert("fptosi" if result.is_signed else "fptoui", value, type))
        if result.is_float:
            return w.convert("sitofp" if source.is_signed else "uitofp", value, type)
        return w.resize(value, type, source.is_signed)

    def _freeze(self, value: Operand) -> Operand:
        return self.w.value(value.type, f"freeze {value}")

    def _on_integers(self, name: str, args: Sequence[Operand], type: Type) -> Operand:
        w, a, b, sign = self.w, args[0], args[-1], "s" if type.is_signed else "u"
        match name:
            case "add" | "sub" | "mul" | "and" | "or" | "xor":
                return w.binary(name, a, b)
            case "eq" | "ne":
                return w.binary(f"icmp {name}", a, b)
            case "lt" | "le" | "gt" | "ge":
                return w.binary(f"icmp {sign}{name}", a, b)
            case "min" | "max":
                return w.overloaded(sign + name, a, b)
            case "div" | "rem" | "floordiv" | "mod":
                return self._divide_integers(name, a, b, type)
            case "shl" | "shr":
                shifted = w.binary(name if name == "shl" else "ashr" if type.is_signed else "lshr", a, b)
                return shifted if b.known in range(type.bits) else self._freeze(shifted)
            case "neg":
                return w.binary("sub", a.like(0), a)
            case "not":
                return w.binary("xor", a, TRUE if type is Type.BOOL else -1)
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
            case "pow":
                return self._integer_power(a, b, type)
        raise NotImplementedError(f"{name} on {type}")

    def _divide_integers(self, name: str, a: Operand, b: Operand, type: Type) -> Operand:
        w = self.w
        if b.known in (None, 0, -1):
            unsafe = w.binary("icmp eq", b, 0)
            if type.is_signed:
                # Dividing the least integer by 1 gives what dividing it by -1 would wrap to.
                wraps = w.binary("and", w.binary("icmp eq", a, type.limits[0]), w.binary("icmp eq", b, -1))
                unsafe = w.binary("or", unsafe, wraps)
            b = w.select(unsafe, b.like(1), b)
        truncating = {"floordiv": "div", "mod": "rem"}.get(name, name)
        if name == truncating or not type.is_signed:
            return w.binary(("s" if type.is_signed else "u") + truncating, a, b)
        if b.known and b.known > 0 and b.known.bit_count() == 1:
            return (
                w.binary("and", a, b.known - 1)
                if name == "mod"
                else w.binary("ashr", a, b.known.bit_length() - 1)
            )
        remainder = w.binary("srem", a, b)
        signs_differ = w.binary("icmp slt", w.binary("xor", a, b), 0)
        rounded_up = w.binary("and", w.binary("icmp ne", remainder, 0), signs_differ)
        if name == "mod":
            return w.select(rounded_up, w.binary("add", remainder, b), remainder)
        return w.binary("sub", w.binary("sdiv", a, b), w.resize(rounded_up, a.type))

    def _integer_power(self, base: Operand, exponent: Operand, type: Type) -> Operand:
        w = self.w
        with w.loop([base.like(1), base, exponent], ["power", "square", "bits"]) as loop:
            power, square, bits = loop.params
            loop.leave_unless(w.binary("icmp ne", bits, 0))
            loop.following = (
                w.select(w.resize(bits, "i1"), w.binary("mul", power, square), power),
                w.binary("mul", square, square),
                w.binary("lshr", bits, 1),
            )
        if not type.is_signed:
            return power
        shrinks = w.binary("icmp ne", w.overloaded("abs", base, _FALSE), 1)
        return w.select(w.binary("and", w.binary("icmp slt", exponent, 0), shrinks), base.like(0), power)

    def _on_floats(self, name: str, args: Sequence[Operand]) -> Operand:
        w, a, b = self.w, args[0], args[-1]
        if name in _FLOAT_COMPARISONS:
            return w.binary(f"fcmp {_FLOAT_COMPARISONS[name]}", a, b)
        if name in _FLOAT_INTRINSICS:
            return w.overloaded(_FLOAT_INTRINSICS[name], *args)
        match name:
            case "add" | "sub" | "mul":
                return w.binary(f"f{name} contract", a, b)
            case "div":
                return w.binary("fdiv", a, b)
            case "neg":
                return w.value(a.type, f"fneg {a}")
            case "rem":
                return self.target.math(w, "fmod", a, b)
            case "floordiv" | "mod":
                return self._divide_rounding_down(name, a, b)
            case "round":
                whole = w.overloaded("trunc", a)
                away = w.binary("fadd", whole, w.overloaded("copysign", a.like(1), a))
                fraction = w.overloaded("fabs", w.binary("fsub", a, whole))
                return w.select(w.binary("fcmp oge", fraction, 0.5), away, whole)
            case "isnan":
                return w.binary("fcmp uno", a, a)
            case "isinf" | "isfinite":
                infinity = literal(float("inf"), Type.F64)
                return w.binary(
                    "fcmp oeq" if name == "isinf" else "fcmp one", w.overloaded("fabs", a), infinity
                )
        return self.target.math(w, name, *args)

    def _divide_rounding_down(self, name: str, a: Operand, b: Operand) -> Operand:
        """Built on the exact remainder, because floor(a / b) is wrong when the quotient rounds up."""
        w = self.w
        remainder = self.target.math(w, "fmod", a, b)
        inexact = w.binary("fcmp une", remainder, 0)
        signs_differ = w.binary("xor", w.binary("fcmp olt", remainder, 0), w.binary("fcmp olt", b, 0))
        rounded_up = w.binary("and", inexact, signs_differ)
        if name == "mod":
            signed = w.overloaded("copysign", remainder, b)
            return w.select(rounded_up, w.binary("fadd", remainder, b), signed)
        quotient = w.binary("fdiv", w.binary("fsub", a, remainder), b)
        quotient = w.select(rounded_up, w.binary("fsub", quotient, 1), quotient)
        whole = w.overloaded("floor", quotient)
        nearer_above = w.binary("fcmp ogt", w.binary("fsub", quotient, whole), 0.5)
        whole = w.select(nearer_above, w.binary("fadd", whole, 1), whole)
        plain = w.binary("fdiv", a, b)
        return w.select(w.binary("fcmp oeq", b, 0), plain, w.overloaded("copysign", whole, plain))
