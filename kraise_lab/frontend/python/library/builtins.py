"""Python's built-in functions."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from kraise_lab.frontend.python import as_numba, numbers, operators, sequences, strings
from kraise_lab.frontend.python.library import reductions, routines
from kraise_lab.frontend.python.library.registry import Call, function, resolve
from kraise_lab.frontend.python.numbers import literal
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Builtin,
    Complex,
    Number,
    Range,
    Reversed,
    Slice,
    Static,
    Text,
    Thing,
    Tuple,
    Word,
    Zip,
    describe,
)
from kraise_lab.ir import Type, Value, ops

MAX_PRINTED_VALUES = 32
"""What CUDA's printf takes."""

_ZERO, _ONE = literal(0), literal(1)
_SPACE, _NEWLINE = Static(" "), Static("\n")


@function("range")
def _range(call: Call, start: Thing, stop: Thing | None = None, step: Thing | None = None) -> Range:
    b = call.b
    given = [call.integer(_cut(call, bound)) for bound in (start, stop, step) if bound]
    type = Type.U64 if numbers.common_kind(given).type is Type.U64 else Type.I64
    bounds = [_ZERO, *given, _ONE] if len(given) == 1 else [*given, _ONE][:3]
    first, end, stride = (Number(b.cast(bound.value, type)) for bound in bounds)
    if stride.value.constant == 0:
        raise error("the step of a range cannot be zero")
    if not b.is_natural(stride.value):
        b.require(b.apply("ne", stride.value, b.constant(0, type)), "the step of the range is zero")
    return Range(first, end, stride)


def _cut(call: Call, bound: Thing) -> Thing:
    if as_numba.cuts_range_bounds and isinstance(bound, Number) and bound.type.is_float:
        return numbers.convert(call.b, bound, numbers.Kind(Type.I64))
    return bound


@function("slice")
def _slice(call: Call, start: Thing, stop: Thing | None = None, step: Thing = NONE) -> Slice:
    return Slice(start, stop, step) if stop else Slice(NONE, start, NONE)


@function("enumerate")
def _enumerate(call: Call, iterable: Thing, start: Thing = _ZERO) -> Zip:
    first = Number(call.integer_as(start, Type.I64, "the start"))
    return _zip(call, Range(first, literal(sequences.ENDLESS), _ONE), iterable)


@function("zip")
def _zip(call: Call, first: Thing, *others: Thing, strict: Thing = NONE) -> Zip:
    length = sequences.length(call.b, first)
    for other in others:
        same_length = call.b.apply("eq", length, sequences.length(call.b, other))
        if numbers.truth(call.b, strict).constant is not False:
            call.b.require(same_length, "the arguments of zip differ in length")
    return Zip((first, *others))


@function("reversed")
def _reversed(call: Call, sequence: Thing) -> Thing:
    sequences.length(call.b, sequence)
    return Tuple(sequence.items[::-1]) if isinstance(sequence, Tuple) else Reversed(sequence)


@function("tuple")
def _tuple(call: Call, iterable: Thing) -> Tuple:
    return Tuple(sequences.items(call.b, iterable, "a tuple"))


@function("literal_unroll", "cuda.literal_unroll", "literally")
def _unchanged(call: Call, container: Thing) -> Thing:
    return container


@function("len")
def _length(call: Call, obj: Thing) -> Number:
    return Number((strings if strings.is_string(obj) else sequences).length(call.b, obj))


@function("ord")
def _code_point(call: Call, c: Thing) -> Number:
    if set(map(len, strings.options(c))) != {1}:
        raise error("ord takes one character, as in ord('A')", "pass text to a kernel as an array of uint8")
    return Number(strings.measure(call.b, c, lambda text: call.b.integer(ord(text))))


@function("number.item")
def _item(call: Call, x: Thing) -> Thing:
    return x


@function("int")
def _int(call: Call, x: Thing = _ZERO) -> Number:
    number = call.number(x, "the argument")
    return number if number.type.is_integer else Number(call.b.cast(number.value, Type.I64))


@function("float")
def _float(call: Call, x: Thing = _ZERO) -> Number:
    if isinstance(x, Static) and isinstance(x.object, str):
        try:
            return literal(float(x.object))
        except ValueError:
            raise error(f"{x.object!r} is not a number") from None
    number = call.number(x, "the argument")
    return number if number.type.is_float else numbers.convert(call.b, number, numbers.WEAK)


@function("bool", "operator.truth")
def _bool(call: Call, x: Thing = _ZERO) -> Number:
    return Number(numbers.truth(call.b, x))


@function("complex")
def _complex(call: Call, real: Thing = _ZERO, imag: Thing | None = None) -> Complex:
    if isinstance(real, Complex) and imag is None:
        return real
    parts = call.number(real), call.number(imag or _ZERO)
    return Complex(*(numbers.convert(call.b, part, numbers.complex_kind(parts)) for part in parts))


@function("divmod", "np.divmod")
def _divmod(call: Call, x: Thing, y: Thing) -> Tuple:
    return Tuple(
        tuple(operators.arithmetic(call.b, symbol, call.number(x), call.number(y)) for symbol in ("//", "%"))
    )


@function("min", "max")
def _extreme(call: Call, first: Thing, *others: Thing) -> Thing:
    if not others and isinstance(first, ArrayView):
        return call.inline(routines.fold, reductions.vector(call, first), Builtin(call.name))
    candidates = (
        (first, *others) if others else sequences.items(call.b, first, f"the argument of {call.name}")
    )
    if not candidates:
        raise error(f"{call.name} of an empty tuple has no value")
    return reduce(partial(operators.extreme, call.b, call.name), map(call.number, candidates))


@function("sum")
def _sum(call: Call, iterable: Thing, start: Thing | None = None) -> Thing:
    if isinstance(iterable, Tuple) and iterable.items and not start:
        start = iterable.items[0] if len(iterable.items) > 1 else _ZERO
        iterable = replace(iterable, items=iterable.items[len(iterable.items) > 1 :])
    return call.inline(routines.total, iterable, start or _ZERO)


@function("any", "all", "np.any", "np.all", "array.any", "array.all")
def _quantifier(call: Call, iterable: Thing) -> Number:
    b, is_any = call.b, call.name.endswith("any")
    if isinstance(iterable, Tuple):
        truths = (numbers.truth(b, item) for item in iterable.items)
        return Number(reduce(partial(b.apply, "or" if is_any else "and"), truths, literal(not is_any).value))
    if isinstance(iterable, ArrayView) and "." in call.name:
        iterable = sequences.flat(iterable)
    found = numbers.truth(b, call.inline(routines.any_is, iterable, literal(is_any)))
    return Number(found if is_any else b.apply("not", found))


@function("operator.contains")
def _contains(call: Call, container: Thing, item: Thing) -> Thing:
    if strings.options(container) and strings.options(item):
        return Number(strings.test(call.b, operator.contains, container, item))
    if isinstance(container, Tuple):
        matches = (Number(operators.compare(call.b, "==", item, entry)) for entry in container.items)
        return _quantifier(replace(call, name="any"), Tuple(tuple(matches)))
    return call.inline(
        routines.in_range if isinstance(container, Range) else routines.search, container, item
    )


@function("tuple.index")
def _index(call: Call, items: Tuple, value: Thing) -> Thing:
    return call.inline(routines.first_position, items, value)


@function("tuple.count")
def _count(call: Call, items: Tuple, value: Thing) -> Thing:
    return call.inline(routines.count, items, value)


@function("isinstance")
def _is_instance(call: Call, obj: Thing, classinfo: Thing) -> Number:
    if isinstance(classinfo, Tuple):
        return literal(any(_is_instance(call, obj, kind).value.constant for kind in classinfo.items))
    type = obj.type if isinstance(obj, Number) else None
    if isinstance(classinfo, Static) and isinstance(classinfo.object, np.dtype):
        return literal(isinstance(obj, Number | Complex) and numbers.dtype_of(obj) == classinfo.object)
    answers = {
        "bool": type is Type.BOOL,
        "int": bool(type and not type.is_float),
        "float": bool(type and type.is_float),
        "complex": isinstance(obj, Complex),
        "tuple": isinstance(obj, Tuple),
        "np.ndarray": isinstance(obj, ArrayView),
    }
    if not isinstance(classinfo, Builtin) or classinfo.name not in answers:
        raise error(f"in a kernel, isinstance takes a dtype or one of {', '.join(answers)}")
    return literal(answers[classinfo.name])


@function("type", "typeof")
def _type(call: Call, obj: Thing) -> Static:
    return Static(numbers.dtype_of(numbers.as_scalar(obj, "the argument of type")))


@function("print")
def _print(
    call: Call, *values: Thing, sep: Thing = _SPACE, end: Thing = _NEWLINE, flush: Thing = NONE
) -> None:
    for at, word in enumerate(values):
        if isinstance(word, Word):
            for position, text in enumerate(word.options):
                with call.b.inside(call.b.branch(strings.is_option(call.b, word, position)).then):
                    _print(call, *values[:at], Static(text), *values[at + 1 :], sep=sep, end=end)
            return
    args: list[Value] = []

    def conversion(number: Number, spec: str = "") -> str:
        args.append(number.value)
        type = number.type
        letter = "s" if type is Type.BOOL else "f" if type.is_float else "d" if type.is_signed else "u"
        return f"%{spec}{'' if spec[-1:].isalpha() else letter}"

    def shown(thing: Thing) -> str:
        match thing:
            case Number():
                return conversion(thing)
            case Complex():
                return f"({conversion(thing.real)}{conversion(thing.imag, '+')}j)"
            case Tuple():
                inside = ", ".join(map(shown, thing.items))
                return f"[{inside}]" if thing.is_list else f"({inside}{',' * (len(thing.items) == 1)})"
            case Text():
                return "".join(
                    p.replace("%", "%%") if isinstance(p, str) else conversion(*p) for p in thing.parts
                )
            case Static(object=None | str() | np.dtype()):
                return str(thing.object).replace("%", "%%")
            case Builtin() if thing.name.endswith(("Idx", "Dim")):
                return shown(Tuple(tuple(resolve(call.b, f"{thing.name}.{axis}") for axis in "xyz")))
        hint = "print its elements one at a time, as in print(x[i])"
        if strings.is_string(thing):
            hint = "print its index, and look it up on the host"
        raise error(f"a kernel cannot print {describe(thing)}", hint)

    format = "".join((shown(sep) if position else "") + shown(value) for position, value in enumerate(values))
    format += shown(end)
    if len(args) > MAX_PRINTED_VALUES:
        raise error(f"one print may show at most {MAX_PRINTED_VALUES} numbers", "split it into several")
    call.b.emit(ops.Print(format, tuple(args), span=call.b.span))
