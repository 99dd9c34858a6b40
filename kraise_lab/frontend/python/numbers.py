"""Which type numbers take when they meet, and the conversions between types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kraise_lab.frontend.python import strings
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import (
    ArrayView,
    Characters,
    Complex,
    Maybe,
    Number,
    Static,
    Thing,
    Tuple,
    Word,
    describe,
)
from kraise_lab.ir import DType, Type, Value
from kraise_lab.ir.simplify import constant


class Kind(NamedTuple):
    type: Type
    weak: bool = False


WEAK = Kind(Type.F64, True)
HALVES = (Type.F16, Type.BF16)


def literal(value: bool | int | float) -> Number:
    if isinstance(value, bool):
        return Number(constant(value, Type.BOOL))
    if isinstance(value, float):
        return Number(constant(value, Type.F64), weak=True)
    if not -(2**63) <= value < 2**64:
        raise error(
            f"this integer needs {value.bit_length()} bits, and a kernel's integers have at most 64",
            "write it as a float, such as 1e20, if an approximation will do",
        )
    return Number(constant(value, Type.I64 if value < 2**63 else Type.U64))


def kind_of(number: Number) -> Kind:
    return Kind(number.type, number.weak)


def common_kind(numbers: Sequence[Number]) -> Kind:
    """The type at a join, and of ``min``, ``max`` and float arithmetic."""
    typed = {number.type for number in numbers if number.type.is_float and not number.weak}
    if not typed:
        return WEAK if any(number.weak for number in numbers) else Kind(_common_integer(numbers))
    if Type.F64 in typed:
        return Kind(Type.F64)
    if not all(number.type.is_float or _fits_float32(number.value) for number in numbers):
        return WEAK
    outgrows_half = any(_is_wider_than_a_half(number.value) for number in numbers)
    return Kind(typed.pop() if len(typed) == 1 and not outgrows_half else Type.F32)


def _is_wider_than_a_half(value: Value) -> bool:
    """An integer of 64 bits is left out, as that is what a literal is."""
    return value.type.is_integer and value.type.bits in (16, 32)


def _fits_float32(integer: Value) -> bool:
    if integer.constant is None:
        return integer.type.bits <= 16
    return int(np.float32(integer.constant)) == integer.constant


def _common_integer(numbers: Sequence[Number]) -> Type:
    types = {number.type for number in numbers} - {Type.BOOL} or {Type.BOOL}
    signed = [type.bits for type in types if type.is_signed]
    unsigned = [type.bits for type in types if not type.is_signed]
    if not signed or not unsigned:
        return max(types, key=lambda type: type.bits)
    known = [number.value.constant for number in numbers if number.type.is_signed]
    if Type.U64 in types and all(value is not None and value >= 0 for value in known):
        return Type.U64
    return Type.integer(min(max(*signed, 2 * max(unsigned)), 64), signed=True)


def widened(*numbers: Number) -> Type:
    """The type of integer arithmetic."""
    return Type.U64 if all(n.type.is_integer and not n.type.is_signed for n in numbers) else Type.I64


def float_kinds(numbers: Sequence[Number]) -> tuple[Type, Kind]:
    """The type that a float operation runs in, and that of its result."""
    kind = common_kind(numbers)
    if not kind.type.is_float:
        return Type.F64, WEAK
    mixed = kind.type in HALVES and any(number.type is not kind.type for number in numbers)
    return Type.F32 if mixed else kind.type, kind


def float_operation(b: Emitter, intrinsic: str, *numbers: Number) -> Number:
    working, kind = float_kinds(numbers)
    result = b.apply(intrinsic, *(cast(b, number.value, working) for number in numbers))
    return Number(result) if result.type is Type.BOOL else convert(b, Number(result), kind)


def cast(b: Emitter, value: Value, type: Type) -> Value:
    if type is Type.BOOL and value.type is not Type.BOOL:
        return b.apply("ne", value, b.constant(0, value.type))
    if value.type.is_float and type.is_integer and type.bits <= 16:
        value = _clamped_to_16_bits(b, value, Type.integer(16, type.is_signed))
    return b.cast(value, type)


def _clamped_to_16_bits(b: Emitter, value: Value, short: Type) -> Value:
    """As Numba's code does on a GPU. A byte is the low half of that, so ``uint8(300.0)`` is 44."""
    least, most = (b.constant(limit, Type.I32) for limit in short.limits)
    clamped = b.apply("min", b.apply("max", b.cast(value, Type.I32), least), most)
    if value.type is Type.F64 and short is Type.U16:
        return b.apply("select", b.apply("isnan", value), b.constant(1 << 15, Type.I32), clamped)
    return clamped


def convert(b: Emitter, number: Number, kind: Kind) -> Number:
    return Number(cast(b, number.value, kind.type), kind.weak)


def parts(number: Number | Complex) -> tuple[Number, ...]:
    return (number.real, number.imag) if isinstance(number, Complex) else (number,)


def complex_kind(numbers: Sequence[Number | Complex]) -> Kind:
    kind = float_kinds([part for number in numbers for part in parts(number)])[1]
    return Kind(Type.F32) if kind.type in HALVES else kind


def to_complex(b: Emitter, number: Number | Complex, kind: Kind) -> Complex:
    real, imag = (*parts(number), literal(0.0))[:2]
    return Complex(convert(b, real, kind), convert(b, imag, kind))


def part_type(dtype: DType) -> Type:
    """The type of the real and imaginary parts of a complex dtype."""
    return Type.F32 if dtype.itemsize == 8 else Type.F64


def dtype_of(number: Number | Complex) -> DType:
    if isinstance(number, Number):
        return number.type.dtype
    return np.dtype(np.complex64 if number.real.type is Type.F32 else np.complex128)


def to_dtype(b: Emitter, thing: Thing, dtype: DType, purpose: str) -> Number | Complex:
    if dtype.kind == "c":
        return to_complex(b, as_scalar(thing, purpose), Kind(part_type(dtype)))
    return convert(b, as_number(thing, purpose), Kind(Type.of(dtype)))


def as_scalar(thing: Thing, purpose: str) -> Number | Complex:
    return thing if isinstance(thing, Complex) else as_number(thing, purpose)


def as_number(thing: Thing, purpose: str) -> Number:
    """``purpose`` begins the message if it is none, as in "an index must be a number"."""
    if isinstance(thing, Number):
        return thing
    real = "real " * isinstance(thing, Complex)
    raise error(f"{purpose} must be a {real}number, and this is {describe(thing)}", _way_to_a_number(thing))


def _way_to_a_number(thing: Thing) -> str | None:
    match thing:
        case ArrayView(ndim=0) if thing.dtype.names:
            return f"take one of its fields: {', '.join(thing.dtype.names)}"
        case ArrayView():
            return f"take one element, with an index for each axis of `{thing.name}`"
        case Complex():
            return "take .real, .imag or abs() of it"
        case Tuple():
            return "unpack it, as in `x, y = cuda.grid(2)`, or take one item"
        case Static(object=None):
            return "a function that ends without `return value` gives None"
    name = getattr(thing, "name", "")
    return f"choose an axis, as in {name}.x" if name.endswith(("Idx", "Dim")) else None


def as_integer(b: Emitter, thing: Thing, purpose: str) -> Number:
    number = as_number(thing, purpose)
    if number.value in b.whole:
        return convert(b, number, Kind(Type.I64))
    if number.type.is_float:
        raise error(
            f"{purpose} must be an integer, and this is {describe(number)}",
            "`/` always gives a float: divide with `//`, or convert with int(...)",
        )
    return number


def as_index(b: Emitter, thing: Thing, purpose: str) -> Value:
    return b.cast(as_integer(b, thing, purpose).value, Type.I64)


def as_constant(b: Emitter, thing: Thing, purpose: str, hint: str | None = None) -> int:
    value = as_integer(b, thing, purpose).value.constant
    if value is None:
        raise error(
            f"{purpose} must be known when the kernel is compiled",
            hint or "use a literal, or a constant defined outside the kernel",
        )
    return int(value)


def truth(b: Emitter, thing: Thing) -> Value:
    match thing:
        case Complex():
            return b.apply("or", truth(b, thing.real), truth(b, thing.imag))
        case Maybe():
            return b.apply("select", thing.present, truth(b, thing.inner), b.constant(False, Type.BOOL))
        case Tuple():
            return b.constant(bool(thing.items), Type.BOOL)
        case Static(object=None):
            return b.constant(False, Type.BOOL)
        case Static(object=str()) | Word() | Characters():
            return cast(b, strings.length(b, thing), Type.BOOL)
    return cast(b, as_number(thing, "a condition").value, Type.BOOL)
