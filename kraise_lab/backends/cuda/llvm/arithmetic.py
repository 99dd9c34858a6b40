"""The table of intrinsics in LLVM's instructions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from kraise_lab.backends.cuda.llvm.target import Target
from kraise_lab.backends.llvm.instructions import FLOAT_COMPARISONS, on_integers
from kraise_lab.backends.llvm.writer import Operand, Writer, literal, type_name
from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import fold

# Both targets implement these exactly. For most others, such as llvm.sin, one has no code or a rough one.
_FLOAT_INTRINSICS = {
    "abs": "fabs",
    "min": "minnum",
    "max": "maxnum",
    **{name: name for name in ("sqrt", "fma", "copysign", "floor", "ceil", "trunc", "rint")},
}


def is_built_in(name: str, type: Type) -> bool:
    """The composites for which the hardware has an instruction."""
    return name in ("clz", "brev", "mulhi", "rsqrt")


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
            return on_integers(w, name, args, type)
        if name == "signbit":
            return w.binary("icmp slt", w.to_bits(args[0]), 0)
        if type.size > 2 or name == "fma":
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
        if result is Type.F16 and not source.is_float:
            return w.convert("fptrunc", self.cast(value, source, Type.F32), type)
        if source.is_float and result.is_float:
            return w.convert("fpext" if result.size > source.size else "fptrunc", value, type)
        if source.is_float:
            return self._to_integer(value, source, result)
        if result.is_float:
            return w.convert("sitofp" if source.is_signed else "uitofp", value, type)
        return w.resize(value, type, source.is_signed)

    def _to_integer(self, value: Operand, source: Type, result: Type) -> Operand:
        w, word = self.w, type_name(Type.integer(max(result.bits, 32), True))
        name = f"llvm.fpto{'s' if result.is_signed else 'u'}i.sat.{word}.f{source.bits}"
        whole = w.call(word, name, value)
        if for_nan := fold("cast", [(math.nan, source)], result):
            whole = w.select(w.binary("fcmp uno", value, value), literal(for_nan, result), whole)
        return w.resize(whole, type_name(result))

    def _on_floats(self, name: str, args: Sequence[Operand]) -> Operand:
        w, a, b = self.w, args[0], args[-1]
        if name in FLOAT_COMPARISONS:
            return w.binary(f"fcmp {FLOAT_COMPARISONS[name]}", a, b)
        if name in _FLOAT_INTRINSICS and (name != "sqrt" or self.target.has_exact_root):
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
        return self.target.math(w, name, *args)
