"""The intrinsics, on scalars and on vectors.

Nothing is fused or reordered, and no library is called, so every CPU gives the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kraise_lab.backends.cpu.emit import halves
from kraise_lab.backends.cpu.emit.vectors import FALSE, Function
from kraise_lab.backends.llvm import writer
from kraise_lab.backends.llvm.instructions import FLOAT_COMPARISONS, on_integers
from kraise_lab.backends.llvm.writer import Operand
from kraise_lab.ir import Scalar, Type, Value
from kraise_lab.ir.elementary import ELEMENTARY
from kraise_lab.ir.formulas import Number, apply, where
from kraise_lab.ir.intrinsics import INTRINSICS, fold, to_numpy
from kraise_lab.ir.simplify import constant, simplify

_FLOAT_INTRINSICS = {"abs": "fabs"} | {
    name: name for name in ("sqrt", "fma", "copysign", "floor", "ceil", "trunc", "rint")
}
_HALVES = (Type.F16, Type.BF16)
_EXACT_IN_DOUBLE = 1 << 52


def element_of(type: Type) -> str:
    return "i16" if type in _HALVES else writer.type_name(type)


def stored_element(type: Type) -> str:
    return "i8" if type is Type.BOOL else element_of(type)


def literal(number: Scalar, type: Type) -> Operand:
    if type in _HALVES:
        return Operand("i16", str(int(to_numpy(number, type).view("i2"))))
    return writer.literal(number, type)


@dataclass(frozen=True)
class Arithmetic:
    """Gives formulas their meaning as instructions. A number's item is an operand, or a literal of the IR."""

    w: Function
    lanes: int
    skips: bool = True
    """Whether to branch round a scalar division where the remainder is plain to see."""

    def number(self, item: Operand | Value, type: Type) -> Number:
        return Number(self, item, type)

    def constant(self, value: Scalar, type: Type) -> Number:
        return Number(self, constant(value, type), type)

    def operand(self, number: Number) -> Operand:
        known = number.known
        return self.w.splat(number.item if known is None else literal(known, number.type), self.lanes)

    def called(self, name: str, args: Sequence[Number], cold: bool = False) -> Number:
        """As ``apply``, through a function that is compiled once."""

        def write(w: Function, *params: Operand) -> list[Operand]:
            inner, given = Arithmetic(w, self.lanes), iter(params)
            numbers = [inner.number(next(given) if a.known is None else a.item, a.type) for a in args]
            return [inner.operand(inner.apply(name, numbers))]

        key = name, self.lanes, *[(arg.type, repr(arg.known)) for arg in args]
        (result,) = self.w.outlined(
            key, [a.item.repeated or a.item for a in args if a.known is None], write, cold
        )
        return self.number(result, args[0].type)

    def apply(self, name: str, args: Sequence[Number], to: Type | None = None) -> Number:
        intrinsic, type = INTRINSICS[name], args[-1].type
        result = to or (Type.BOOL if intrinsic.predicate else type)
        if all(arg.known is not None for arg in args) and (
            folded := simplify(name, [arg.item for arg in args], result)
        ):
            return self.number(folded, result)
        if name == "select":
            return self.number(self.w.select(*map(self.operand, args)), result)
        if name == "bitcast":
            return self.number(self.w.convert("bitcast", self.operand(args[0]), element_of(result)), result)
        if name == "cast":
            return self._cast(args[0], result)
        if type in _HALVES:
            if name == "fma":
                return halves.fused_multiply_add(*args)
            return self.apply(name, [arg.to(Type.F32) for arg in args]).to(result)
        if (
            name in ("rem", "mod")
            and type.is_integer
            and not self.lanes
            and args[1].known is None
            and self.skips
        ):
            return self._remainder(name, *args)
        if type in intrinsic.composite_for and name not in ("clz", "brev"):
            return intrinsic.by_formula(args)
        if type.is_float:
            return self._on_floats(name, args, result)
        if name in ("div", "rem") and self.lanes > 1 and args[1].known is None:
            quotient = self._quotient(*args)
            return quotient if name == "div" else args[0] - quotient * where(args[1].equals(0), 1, args[1])
        return self.number(on_integers(self.w, name, list(map(self.operand, args)), type), result)

    def repeat(
        self, state: Sequence[Number], test: Callable[..., Number], step: Callable[..., Sequence[Number]]
    ) -> Sequence[Number]:
        with self.w.loop(list(map(self.operand, state))) as loop:
            now = [self.number(param, old.type) for param, old in zip(loop.params, state, strict=True)]
            going = test(*now)
            loop.leave_unless(self.w.any(self.operand(going)))
            loop.following = [self.operand(where(going, *pair)) for pair in zip(step(*now), now, strict=True)]
        return now

    def _on_floats(self, name: str, args: Sequence[Number], result: Type) -> Number:
        if name in ELEMENTARY:
            return ELEMENTARY[name](*args)
        if name in ("min", "max"):
            return self._extreme(name, *(args[::-1] if args[0].known is not None else args))
        if name == "signbit":
            return args[0].bits_as(Type.integer(args[0].type.bits, signed=True)) < 0
        w, operands = self.w, list(map(self.operand, args))
        if name in _FLOAT_INTRINSICS:
            return self.number(w.overloaded(_FLOAT_INTRINSICS[name], *operands), result)
        if name == "neg":
            return self.number(w.value(operands[0].element, f"fneg {operands[0]}", self.lanes), result)
        opcode = f"fcmp {FLOAT_COMPARISONS[name]}" if name in FLOAT_COMPARISONS else f"f{name}"
        return self.number(w.binary(opcode, *operands), result)

    def _extreme(self, name: str, a: Number, b: Number) -> Number:
        """A NaN loses to a number, and -0 is less than +0. Only ``b`` may be a literal."""
        w, known, plain = self.w, b.known, where(a < b if name == "min" else a > b, a, b)
        if (
            known is not None
            and known == known
            and (known or math.copysign(1, known) == (-1, 1)[name == "max"])
        ):
            return plain

        def careful() -> list[Operand]:
            word = Type.integer(a.type.bits, signed=False)
            merged = apply("or" if name == "min" else "and", a.bits_as(word), b.bits_as(word))
            return [self.operand(where(b.differs(b), a, where(a.equals(b), merged.bits_as(a.type), plain)))]

        if self.lanes:
            return self.number(careful()[0], a.type)
        is_odd = w.rarely(w.binary("fcmp ueq", self.operand(a), self.operand(b)))
        return self.number(w.choose(is_odd, careful, lambda: [self.operand(plain)])[0], a.type)

    def _remainder(self, name: str, a: Number, b: Number) -> Number:
        """An index that wraps round is seldom past twice the length."""
        slow = replace(self, skips=False)
        near = apply("min", a.unsigned(), (a - b).unsigned())
        is_near = (near < b.unsigned()) & (a >= 0) & (b >= 0)
        (rest,) = self.w.choose(
            self.operand(is_near),
            lambda: [self.operand(near)],
            lambda: [self.operand(slow.apply(name, [replace(x, maker=slow) for x in (a, b)]))],
        )
        return self.number(rest, a.type)

    def _quotient(self, a: Number, b: Number) -> Number:
        """No vector unit divides integers. A float64 does it exactly, unless they are huge."""
        w, type, divisor = self.w, a.type, where(b.equals(0), 1, b)

        def by_floats() -> list[Operand]:
            quotient = a.to(Type.F64) / divisor.to(Type.F64)
            return [self.operand(self._truncated(quotient, Type.I32 if type.bits < 32 else type).to(type))]

        def one_by_one(w: Function, *args: Operand) -> list[Operand]:
            return [on_integers(w, "div", args, type)]

        def by_any() -> list[Operand]:
            if type.bits < 64:
                return by_floats()
            is_small = w.all(self.operand(abs(a.to(Type.F64)) < _EXACT_IN_DOUBLE))
            operands = self.operand(a), self.operand(divisor)
            return w.choose(is_small, by_floats, lambda: w.outlined(("div", type), operands, one_by_one))

        shared = self.operand(b).repeated
        if shared is None or type.is_signed:
            return self.number(by_any()[0], type)
        is_power = w.binary("icmp eq", w.overloaded("ctpop", shared), 1)
        shift = self.number(w.overloaded("cttz", shared, FALSE), type)
        return self.number(w.choose(is_power, lambda: [self.operand(a >> shift)], by_any)[0], type)

    def _truncated(self, x: Number, type: Type) -> Number:
        whole = self.w.convert("fptosi" if type.is_signed else "fptoui", self.operand(x), element_of(type))
        return self.number(self.w.freeze(whole), type)

    def _cast(self, x: Number, result: Type) -> Number:
        w, source, element = self.w, x.type, element_of(result)
        if source is result:
            return x
        if source in _HALVES:
            return halves.widened(x).to(result)
        if result in _HALVES:
            return halves.rounded(x, result)
        if result is Type.BOOL:
            return x.differs(0)
        if source.is_float and result.is_integer:
            return self._clamped(x, Type.integer(max(result.bits, 32), result.is_signed)).to(result)
        if source.is_float:
            opcode = "fpext" if result.size > source.size else "fptrunc"
        elif result.is_float:
            opcode = "sitofp" if source.is_signed else "uitofp"
        else:
            return self.number(w.resize(self.operand(x), element, source.is_signed), result)
        return self.number(w.convert(opcode, self.operand(x), element), result)

    def _clamped(self, x: Number, type: Type) -> Number:
        least, most = type.limits
        whole = where(x >= float(most + 1), most, self._truncated(where(x > least, x, least), type))
        for_nan = fold("cast", [(math.nan, x.type)], type)
        return whole if for_nan == least else where(x.differs(x), for_nan, whole)
