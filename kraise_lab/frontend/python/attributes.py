"""What ``thing.name`` and ``thing[key]`` mean, to read and to write."""

from __future__ import annotations

import cmath
import enum
import math
import operator
from collections.abc import Mapping
from types import ModuleType

import numpy as np

from kraise_lab.frontend.python import arrays, library, numbers, sequences, strings
from kraise_lab.frontend.python.captures import MISSING, to_thing
from kraise_lab.frontend.python.frame import Frame
from kraise_lab.frontend.python.numbers import literal
from kraise_lab.frontend.python.refusals import Unsupported, cannot_allocate, did_you_mean, error
from kraise_lab.frontend.python.things import (
    ArrayView,
    Builtin,
    Complex,
    Flat,
    Number,
    Range,
    Slice,
    Static,
    Thing,
    Tuple,
    Word,
    describe,
)
from kraise_lab.language import dtypes
from kraise_lab.language.signatures import NUMBER_TYPES
from kraise_lab.language.symbols import VECTOR_TYPES

_MODULES: dict[str, ModuleType] = {"math": math, "cmath": cmath, "np": np, "operator": operator}
_ARRAY_ATTRIBUTES = (
    "shape",
    "size",
    "ndim",
    "dtype",
    "strides",
    "itemsize",
    "nbytes",
    "T",
    "real",
    "imag",
    "flat",
)
_GROWING = ("append", "extend", "insert", "pop", "remove", "clear", "add")
_ALLOCATING = ("copy", "astype", "flatten", "tolist", "cumsum", "nonzero", "argsort", "conj", "imag")
_INSTEAD = {
    **dict.fromkeys(("length", "len"), "write len({0}) or {0}.size"),
    **dict.fromkeys(("ctypes", "data"), "a kernel takes no addresses: pass {0}, or a slice of it"),
    "flags": "compare {0}.strides with {0}.itemsize",
    "sort": "write a loop, such as an insertion sort, or sort on the host",
}


def read(f: Frame, thing: Thing, attribute: str, name: str) -> Thing:
    match thing:
        case Builtin(receiver=None):
            return _of_builtin(f, thing, attribute)
        case ArrayView():
            return _of_array(f, thing, attribute, name)
        case Tuple() if attribute in thing.fields:
            return thing.items[thing.fields.index(attribute)]
        case Tuple() if attribute in _GROWING:
            raise cannot_allocate(f"`{name}.{attribute}`")
        case Tuple() if f"tuple.{attribute}" in library.FUNCTIONS:
            return Builtin(f"tuple.{attribute}", thing)
        case Range() | Slice() if attribute in ("start", "stop", "step"):
            return {"start": thing.start, "stop": thing.stop, "step": thing.step}[attribute]
        case Number() | Complex() if attribute in ("real", "imag"):
            real, *imag = numbers.parts(thing)
            zero = Number(f.b.constant(0, real.type), real.weak)
            return real if attribute == "real" else (*imag, zero)[0]
        case Number() | Word() | Static(object=str()) if attribute == "value":
            return thing  # A member of an enum is captured as its value.
        case Number() | Complex() if attribute == "dtype":
            return Static(numbers.dtype_of(thing))
        case Number() | Complex() if f"number.{attribute}" in library.FUNCTIONS:
            return Builtin(f"number.{attribute}", thing)
        case Static(object=owner) if owner is not None:
            if (found := f.unit.captures.attribute(owner, attribute)) is not MISSING:
                thing = to_thing(f.b, found, attribute)
                return library.resolve(f.b, thing.name) if isinstance(thing, Builtin) else thing
            raise error(f"`{name}` has no `{attribute}`", did_you_mean(attribute, dir(owner), f"{name}."))
    hint = f"its fields are {', '.join(thing.fields)}" if isinstance(thing, Tuple) and thing.fields else None
    if isinstance(thing, Number) and attribute in _ARRAY_ATTRIBUTES:
        hint = "if it is a parameter, check the order of the arguments"
    elif isinstance(thing, Number | Complex):
        hint = f"a number has real, imag, {', '.join(library.members('number'))}; an enum's member has value"
    elif strings.is_string(thing):
        hint = "a kernel can compare strings, print them and take their length"
    raise error(f"`{name}` is {describe(thing)}, which has no `{attribute}`", hint)


def _of_builtin(f: Frame, owner: Builtin, attribute: str) -> Thing:
    name = f"{owner.name}.{attribute}"
    if library.knows(name):
        return library.resolve(f.b, name)
    if owner.name == "cuda" and attribute in VECTOR_TYPES:
        return Builtin(VECTOR_TYPES[attribute].name)
    if owner.name == "cuda" and attribute == "types":
        return Static(dtypes)
    if owner.name == "cuda" and attribute in NUMBER_TYPES:
        return Static(NUMBER_TYPES[attribute].dtype)
    if (
        owner.name in _MODULES
        and (found := f.unit.captures.attribute(_MODULES[owner.name], attribute)) is not MISSING
    ):
        thing = to_thing(f.b, found, attribute)
        is_value = not isinstance(thing, Static | Builtin) or found is None
        return thing if is_value or isinstance(getattr(thing, "object", None), np.dtype) else Builtin(name)
    raise library.refusal(name)


def _of_array(f: Frame, view: ArrayView, attribute: str, name: str) -> Thing:
    b, itemsize = f.b, view.dtype.itemsize
    if attribute in (view.dtype.names or ()) and not (view.ndim and attribute in _ARRAY_ATTRIBUTES):
        return arrays.fetch(b, arrays.field(b, view, attribute))
    match attribute:
        case "shape":
            return arrays.shape(view)
        case "strides":
            return Tuple(tuple(Number(b.product([axis.stride, b.integer(view.unit)])) for axis in view.free))
        case "size" | "nbytes":
            return Number(
                b.product([arrays.size(b, view), b.integer(itemsize if attribute == "nbytes" else 1)])
            )
        case "ndim" | "itemsize":
            return literal(view.ndim if attribute == "ndim" else itemsize)
        case "dtype":
            return Static(view.dtype)
        case "flat":
            return sequences.flat(view)
        case "T":
            return arrays.transposed(view, range(view.ndim)[::-1])
        case "real" | "imag" if view.dtype.kind == "c":
            return arrays.complex_parts(b, view)[attribute == "imag"]
        case "real":
            return view
    if f"array.{attribute}" in library.FUNCTIONS:
        return Builtin(f"array.{attribute}", view)
    if attribute in _GROWING or attribute in _ALLOCATING:
        raise cannot_allocate(f"`{name}.{attribute}`")
    known = [*_ARRAY_ATTRIBUTES, *library.members("array"), *(view.dtype.names or ())]
    hint = _INSTEAD.get(attribute, "").format(name) or did_you_mean(attribute, known, f"{name}.")
    raise error(
        f"`{name}` is {describe(view)}, which has no `{attribute}` in a kernel",
        hint or "write a loop over its elements, or do this on the host",
    )


def subscript(f: Frame, base: Thing, key: Thing, name: str) -> Thing:
    if isinstance(base, Static) and isinstance(base.object, enum.EnumType):
        base = Static(base.object.__members__)
    if isinstance(base, Static) and isinstance(base.object, Mapping):
        constant = (
            key.object if isinstance(key, Static) else numbers.as_constant(f.b, key, f"a key of `{name}`")
        )
        if (found := f.unit.captures.entry(base.object, constant)) is MISSING:
            raise error(f"`{name}` has no entry {constant!r}")
        return to_thing(f.b, found, name)
    if isinstance(base, Static) and hasattr(base.object, "py_func"):
        raise Unsupported(
            "a kernel cannot launch another", "launch each from the host, or call it as a device function"
        )
    if isinstance(base, Builtin):
        is_index = base.name.endswith(("Idx", "Dim"))
        raise Unsupported(
            f"`{name}` cannot be indexed", f"write {name}.x" if is_index else f"call it: {name}(...)"
        )
    return sequences.subscript(f.b, base, key, name)


def item_place(f: Frame, base: Thing, key: Thing, name: str) -> ArrayView:
    if isinstance(base, ArrayView):
        return arrays.select(f.b, base, key)
    if isinstance(base, Flat):
        return arrays.select_flat(f.b, base.array, key)
    if isinstance(base, Tuple) and base.is_list:
        raise cannot_allocate("a list that changes")
    hints: dict[type, str] = {
        Tuple: "use a cuda.local.array for items that change",
        Number: "a kernel gives its results through arrays: pass one, even for a single number",
    }
    raise error(f"`{name}` is {describe(base)}, whose items cannot be assigned", hints.get(type(base)))


def attribute_place(f: Frame, base: Thing, attribute: str, name: str) -> ArrayView:
    if isinstance(base, ArrayView) and base.dtype.names:
        return arrays.field(f.b, base, attribute)
    raise error(
        f"`{name}.{attribute}` cannot be assigned",
        "only variables, elements of arrays and fields of their records can; make a new value instead",
    )
