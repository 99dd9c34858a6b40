"""``cuda.atomic``."""

from __future__ import annotations

from kraise_lab.frontend.python import arrays, cautions, numbers
from kraise_lab.frontend.python.library.registry import Call, function
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import ArrayView, Number, Thing, Tuple, describe
from kraise_lab.ir import Space, Type, ops

_UNSIGNED = (Type.U32, Type.U64)
_INTEGERS = (Type.I32, Type.I64, *_UNSIGNED)
_WORDS = (*_INTEGERS, Type.F32, Type.F64)
_ATOMICS: dict[str, tuple[ops.AtomicKind, tuple[Type, ...]]] = {
    "add": ("add", (*_WORDS, Type.F16, Type.BF16)),
    "sub": ("sub", _WORDS),
    "min": ("min", _WORDS),
    "max": ("max", _WORDS),
    "nanmin": ("min", _WORDS),
    "nanmax": ("max", _WORDS),
    "and_": ("and", _INTEGERS),
    "or_": ("or", _INTEGERS),
    "xor": ("xor", _INTEGERS),
    "inc": ("inc", _UNSIGNED),
    "dec": ("dec", _UNSIGNED),
    "exch": ("exch", _WORDS),
}


@function(*(f"cuda.atomic.{name}" for name in _ATOMICS))
def _update(call: Call, ary: Thing, idx: Thing, val: Thing) -> Number:
    kind, types = _ATOMICS[call.name.rpartition(".")[2]]
    element = _element(call, ary, idx, types)
    value = numbers.cast(call.b, call.number(val, "the value").value, Type.of(element.dtype))
    if value.type.is_float and call.name.endswith((".min", ".max")):
        call.b.cautions[cautions.about_nan(call.name, call.b.span)] = None
    return Number(call.b.atomic(kind, arrays.address(element), value))


@function("cuda.atomic.cas")
def _compare_and_swap(call: Call, ary: Thing, idx: Thing, old: Thing, val: Thing) -> Number:
    element = _element(call, ary, idx, _WORDS)
    compare, value = (numbers.cast(call.b, call.number(x).value, Type.of(element.dtype)) for x in (old, val))
    return Number(call.b.atomic("cas", arrays.address(element), value, compare))


@function("cuda.atomic.compare_and_swap")
def _compare_and_swap_first(call: Call, ary: Thing, old: Thing, val: Thing) -> Number:
    first = Tuple((numbers.literal(0),) * (ary.ndim if isinstance(ary, ArrayView) else 1))
    return _compare_and_swap(call, ary, first, old, val)


def _element(call: Call, array: Thing, index: Thing, types: tuple[Type, ...]) -> ArrayView:
    if not isinstance(array, ArrayView):
        raise error(
            f"{call.name} needs an array, and this is {describe(array)}",
            f"give the array and the index apart, as in {call.name}(total, 0, value)",
        )
    arrays.check_writable(array)
    if array.space is Space.LOCAL:
        raise error(
            f"`{array.name}` is local memory, on which a GPU has no atomics",
            "only this thread sees it, so a plain assignment will do",
        )
    if array.dtype not in [type.dtype for type in types]:
        hint = f"use an array of {', '.join(type.value for type in types[:-1])} or {types[-1].value}"
        if array.dtype.kind == "c":
            hint = f"update {array.name}.real and {array.name}.imag one after the other"
        raise error(f"{call.name} does not work on {describe(array)}", hint)
    return arrays.element(call.b, array, index, call.name, ", value")
