"""Python's operators on numbers, complex numbers and tuples."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from kraise_lab.frontend.python import arrays, numbers, strings
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.numbers import Kind, literal
from kraise_lab.frontend.python.refusals import cannot_allocate, cannot_build_strings, error, whole_array
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Builtin,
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
from kraise_lab.ir import Type, Value

_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "mod", "**": "pow"}
_BITWISE = {"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_MEANT = {"^": "a power is written `**`", "&": "join conditions with `and`", "|": "join conditions with `or`"}

_MAX_EXPANDED_POWER = 1 << 16
MAX_TUPLE_ITEMS = 65_536


def binary(b: Emitter, symbol: str, left: Thing, right: Thing) -> Thing:
    if isinstance(left, Number) and isinstance(right, Number) and symbol != "@":
        return arithmetic(b, symbol, left, right)
    _refuse_arrays(symbol, left, right)
    if isinstance(left, Tuple) or isinstance(right, Tuple):
        return _sequence_operation(b, symbol, left, right)
    if strings.is_string(left):
        raise cannot_build_strings()
    purpose = f"an operand of `{symbol}`"
    x, y = numbers.as_scalar(left, purpose), numbers.as_scalar(right, purpose)
    if symbol not in ("+", "-", "*", "/", "**"):
        raise error(f"`{symbol}` does not work on {describe(left)} and {describe(right)}")
    return _complex_arithmetic(b, symbol, x, y)


def update(b: Emitter, symbol: str, old: Thing, operand: Thing) -> Thing:
    """The value after ``+=`` and its kin. An array changes in place."""
    if isinstance(old, Tuple) and old.is_list:
        raise cannot_allocate("a list that changes")
    if isinstance(old, ArrayView) and old.ndim:
        arrays.assign(b, old, operand, lambda x, y: binary(b, symbol, x, y))
        return old
    return binary(b, symbol, old, operand)


def _refuse_arrays(symbol: str, *operands: Thing) -> None:
    for operand in operands:
        if isinstance(operand, ArrayView) and operand.ndim:
            raise whole_array(f"`{symbol}`", operand.name)


def arithmetic(b: Emitter, symbol: str, left: Number, right: Number) -> Number:
    if symbol in _BITWISE:
        return _bitwise(b, symbol, left, right)
    if symbol == "**":
        return _power(b, left, right)
    if symbol == "/" or left.type.is_float or right.type.is_float:
        result = numbers.float_operation(b, _ARITHMETIC[symbol], left, right)
        if symbol != "/" and all(n.value in b.whole or not n.type.is_float for n in (left, right)):
            b.whole.add(result.value)
        return result
    type = numbers.widened(left, right)
    return Number(b.apply(_ARITHMETIC[symbol], b.cast(left.value, type), b.cast(right.value, type)))


def _bitwise(b: Emitter, symbol: str, left: Number, right: Number) -> Number:
    for operand in (left, right):
        if operand.type.is_float and operand.value not in b.whole:
            raise error(
                f"`{symbol}` works on integers, and this is {describe(operand)}",
                _MEANT.get(symbol, "convert it with int(...)"),
            )
    left, right = (numbers.as_integer(b, operand, "an operand") for operand in (left, right))
    if symbol in ("<<", ">>"):
        type = numbers.widened(left)
    else:
        type = Type.BOOL if left.type is right.type is Type.BOOL else numbers.widened(left, right)
    return Number(b.apply(_BITWISE[symbol], b.cast(left.value, type), b.cast(right.value, type)))


def _small_whole(number: Number) -> int | None:
    known = number.value.constant
    return int(known) if known is not None and abs(known) <= _MAX_EXPANDED_POWER and known % 1 == 0 else None


def _power(b: Emitter, base: Number, exponent: Number) -> Number:
    count = _small_whole(exponent)
    if exponent.type.is_float:
        if count != 2:
            return numbers.float_operation(b, "pow", base, exponent)
        kind = numbers.float_kinds([base, exponent])[1]
    else:
        kind = numbers.kind_of(base) if base.type.is_float else Kind(numbers.widened(base, exponent))
    base = numbers.convert(b, base, kind)
    if count is None or (count < 0 and not kind.type.is_float):
        working = Type.F32 if kind.type in numbers.HALVES else kind.type
        result = b.apply("pow", b.cast(base.value, working), b.cast(exponent.value, working))
        if working.is_float and exponent.type.bits >= working.bits:
            result = _with_sign_of_power(b, result, b.cast(base.value, working), exponent.value)
        return numbers.convert(b, Number(result), kind)
    one = Number(b.constant(1, kind.type), kind.weak)
    return numbers.as_number(_repeated_product(b, base, count, one), "a power")


def _with_sign_of_power(b: Emitter, power: Value, base: Value, exponent: Value) -> Value:
    """An odd exponent that is too long for the float has been rounded to an even one."""
    type = exponent.type
    is_odd = b.apply("ne", b.apply("and", exponent, b.constant(1, type)), b.constant(0, type))
    is_long = b.apply("gt", b.apply("abs", exponent), b.constant(_MAX_EXPANDED_POWER, type))
    return b.apply("select", b.apply("and", is_odd, is_long), b.apply("copysign", power, base), power)


def _repeated_product(b: Emitter, base: Thing, count: int, one: Thing) -> Thing:
    """By squaring, in the order that Numba multiplies."""
    result: Thing | None = None
    for bit in range(abs(count).bit_length()):
        if bit:
            base = binary(b, "*", base, base)
        if abs(count) >> bit & 1:
            result = binary(b, "*", result, base) if result else base
    return binary(b, "/", one, result or one) if count < 0 else result or one


def _complex_arithmetic(b: Emitter, symbol: str, left: Number | Complex, right: Number | Complex) -> Thing:
    is_integer_power = symbol == "**" and isinstance(right, Number) and not right.type.is_float
    kind = numbers.complex_kind([left] if is_integer_power else [left, right])
    x, y = numbers.to_complex(b, left, kind), numbers.to_complex(b, right, kind)

    def f(intrinsic: str, *args: Value) -> Value:
        return b.apply(intrinsic, *args)

    p, q, r, s = x.real.value, x.imag.value, y.real.value, y.imag.value
    zero, one = b.constant(0, kind.type), b.constant(1, kind.type)
    if symbol in ("+", "-"):
        real, imag = f(_ARITHMETIC[symbol], p, r), f(_ARITHMETIC[symbol], q, s)
    elif symbol == "*":
        real, imag = f("sub", f("mul", p, r), f("mul", q, s)), f("add", f("mul", p, s), f("mul", q, r))
    elif symbol == "/":
        # Smith's method, which divides through by the larger part so that nothing overflows.
        wide = f("ge", f("abs", r), f("abs", s))
        large, small = f("select", wide, r, s), f("select", wide, s, r)
        first, second = f("select", wide, p, q), f("select", wide, q, p)
        ratio = f("div", small, large)
        scale = f("add", large, f("mul", small, ratio))
        real = f("div", f("add", first, f("mul", second, ratio)), scale)
        imag = f("div", f("sub", second, f("mul", first, ratio)), scale)
        imag = f("select", wide, imag, f("neg", imag))
    elif isinstance(right, Number) and (count := _small_whole(right)) is not None:
        return _repeated_product(b, x, count, numbers.to_complex(b, literal(1), kind))
    else:
        length, angle = f("hypot", p, q), f("atan2", q, p)
        size = f("div", f("pow", length, r), f("exp", f("mul", angle, s)))
        turn = f("mul", s, f("log", f("select", f("eq", length, zero), one, length)))
        phase = f("add", f("mul", angle, r), turn)
        real, imag = f("mul", size, f("cos", phase)), f("mul", size, f("sin", phase))
    return Complex(Number(real, kind.weak), Number(imag, kind.weak))


def _sequence_operation(b: Emitter, symbol: str, left: Thing, right: Thing) -> Thing:
    sequence, other = (left, right) if isinstance(left, Tuple) else (right, left)
    assert isinstance(sequence, Tuple)
    if sequence.fields[:1] == ("x",):
        raise error(f"`{symbol}` does not work on a vector", "work on its fields, as in v.x + w.x")
    if symbol == "+" and isinstance(other, Tuple):
        items, repeats = sequence.items + other.items, 1
    elif symbol == "*" and isinstance(other, Number):
        if other.value.constant is None and sequence.is_list:
            raise cannot_allocate("a list")
        items, repeats = sequence.items, numbers.as_constant(b, other, "the number of repeats")
    else:
        raise error(
            f"`{symbol}` does not work on {describe(left)} and {describe(right)}",
            "unpack the tuple, as in `x, y = cuda.grid(2)`, or take one item",
        )
    check_tuple_length(max(len(items), 1) * repeats)
    return replace(sequence, items=items * repeats, fields=())


def check_tuple_length(count: int) -> None:
    if count > MAX_TUPLE_ITEMS:
        raise error(f"a tuple may hold at most {MAX_TUPLE_ITEMS:,} items", "use an array and a loop")


def unary(b: Emitter, symbol: str, operand: Thing) -> Thing:
    _refuse_arrays(symbol, operand)
    if isinstance(operand, Complex) and symbol != "~":
        return operand if symbol == "+" else Complex(negate(b, operand.real), negate(b, operand.imag))
    if symbol == "~":
        number = numbers.as_integer(b, operand, "the operand of `~`")
        inverted = Number(b.apply("not", number.value))
        return inverted if number.type is Type.BOOL else _widen(b, inverted)
    number = numbers.as_number(operand, f"the operand of `{symbol}`")
    return negate(b, number) if symbol == "-" else _widen(b, number)


def negate(b: Emitter, number: Number) -> Number:
    # As in Numba, an integer is negated in its own width and then widened.
    value = b.cast(number.value, Type.I64) if number.type is Type.BOOL else number.value
    return _widen(b, Number(b.apply("neg", value), number.weak))


def _widen(b: Emitter, number: Number) -> Number:
    return number if number.type.is_float else Number(b.cast(number.value, numbers.widened(number)))


def compare(b: Emitter, symbol: str, left: Thing, right: Thing) -> Value:
    if isinstance(left, Number) and isinstance(right, Number):
        return _compare_numbers(b, _COMPARISONS[symbol], left, right)
    if strings.options(left) and strings.options(right):
        return strings.test(b, getattr(operator, _COMPARISONS[symbol]), left, right)
    if Characters in (type(left), type(right)) and not any(
        x == NONE or isinstance(x, Maybe) for x in (left, right)
    ):
        return _compare_characters(b, symbol, left, right)
    if NONE not in (left, right):
        _refuse_arrays(symbol, left, right)
    if symbol in ("==", "!="):
        equal = _equal(b, left, right)
        return equal if symbol == "==" else b.apply("not", equal)
    if isinstance(left, Tuple) and isinstance(right, Tuple):
        result = compare(b, symbol, literal(len(left.items)), literal(len(right.items)))
        for x, y in reversed(list(zip(left.items, right.items, strict=False))):
            result = b.apply("select", compare(b, "==", x, y), result, compare(b, symbol, x, y))
        return result
    purpose = f"an operand of `{symbol}`"
    return compare(b, symbol, numbers.as_number(left, purpose), numbers.as_number(right, purpose))


def _compare_characters(b: Emitter, symbol: str, left: Thing, right: Thing) -> Value:
    sides = [arrays.as_string(b, side, "what a string is compared with") for side in (left, right)]
    positions = range(max(map(strings.width, sides)))
    return compare(
        b, symbol, *(Tuple(tuple(Number(strings.code_at(b, s, n)) for n in positions)) for s in sides)
    )


def _equal(b: Emitter, left: Thing, right: Thing) -> Value:
    pairs: list[tuple[Thing, Thing]]
    if isinstance(left, Maybe) and isinstance(right, Maybe):
        return b.apply("select", right.present, _equal(b, left, right.inner), b.apply("not", left.present))
    if isinstance(left, Maybe) or isinstance(right, Maybe):
        maybe, other = (left, right) if isinstance(left, Maybe) else (right, left)
        assert isinstance(maybe, Maybe)
        return b.apply(
            "select", maybe.present, _equal(b, maybe.inner, other), b.constant(other == NONE, Type.BOOL)
        )
    if strings.is_string(left) and strings.is_string(right):
        return compare(b, "==", left, right)
    if isinstance(left, Static | Word) or isinstance(right, Static | Word):
        return b.constant(_same_static(left, right) or _same_static(right, left), Type.BOOL)
    if isinstance(left, Tuple) and isinstance(right, Tuple):
        pairs = [(literal(len(left.items)), literal(len(right.items)))]
        pairs += zip(left.items, right.items, strict=False)
    else:
        x, y = (numbers.as_scalar(side, "an operand of `==`") for side in (left, right))
        kind = numbers.complex_kind([x, y])
        x, y = numbers.to_complex(b, x, kind), numbers.to_complex(b, y, kind)
        pairs = [(x.real, y.real), (x.imag, y.imag)]
    return reduce(lambda p, q: b.apply("and", p, q), (compare(b, "==", *pair) for pair in pairs))


def _same_static(left: Thing, right: Thing) -> bool:
    """A dtype also equals its name, and the Python type that it holds."""
    if isinstance(left, Static) and isinstance(left.object, np.dtype) and right != NONE:
        name = (
            right.object if isinstance(right, Static) else right.name if isinstance(right, Builtin) else None
        )
        return name is not None and bool(left.object == name)
    return left == right


def _compare_numbers(b: Emitter, intrinsic: str, left: Number, right: Number) -> Value:
    kind = numbers.common_kind([left, right])
    if kind.type.is_float:
        return numbers.float_operation(b, intrinsic, left, right).value
    type = Type.I32 if kind.type is Type.BOOL else kind.type
    if type is Type.I64 and Type.U64 in (left.type, right.type):
        # No type holds both, so a negative side decides alone.
        signed = left if left.type.is_signed else right
        negative = b.apply("lt", signed.value, b.constant(0, signed.type))
        outcome = intrinsic in (("ne", "lt", "le") if signed is left else ("ne", "gt", "ge"))
        unsigned = b.apply(intrinsic, b.cast(left.value, Type.U64), b.cast(right.value, Type.U64))
        return b.apply("select", negative, b.constant(outcome, Type.BOOL), unsigned)
    return b.apply(intrinsic, b.cast(left.value, type), b.cast(right.value, type))


def extreme(b: Emitter, intrinsic: str, left: Number, right: Number) -> Number:
    """``min`` or ``max``."""
    kind = numbers.common_kind([left, right])
    if (
        kind.type.is_integer
        and Type.U64 in (left.type, right.type)
        and left.type.is_signed != right.type.is_signed
    ):
        return _mixed_extreme(
            b, intrinsic, *sorted((left.value, right.value), key=lambda v: v.type.is_signed)
        )
    if kind.type is Type.BOOL:
        intrinsic = "and" if intrinsic == "min" else "or"
    x, y = (numbers.convert(b, number, kind).value for number in (left, right))
    result = b.apply(intrinsic, x, y)
    if kind.type.is_float and all(n.value in b.whole or not n.type.is_float for n in (left, right)):
        b.whole.add(result)
    return Number(result, kind.weak)


def _mixed_extreme(b: Emitter, intrinsic: str, unsigned: Value, signed: Value) -> Number:
    """No type holds both, but the larger is always a uint64 and the smaller an int64."""
    signed = b.cast(signed, Type.I64)
    if intrinsic == "max":
        return Number(b.apply("max", unsigned, b.cast(b.apply("max", signed, b.integer(0)), Type.U64)))
    capped = b.apply("min", unsigned, b.constant(Type.I64.limits[1], Type.U64))
    return Number(b.apply("min", b.cast(capped, Type.I64), signed))
