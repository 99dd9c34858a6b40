"""What a Python expression stands for while a kernel is compiled: IR values, arranged by Python type."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import MethodType
from typing import Any, Literal, TypeAlias

import numpy as np

from kraise_lab.ir import DType, Space, Type, Value
from kraise_lab.language.symbols import CHARACTERS


@dataclass(frozen=True)
class Number:
    value: Value
    weak: bool = False
    """A Python float: a float64 that takes the type of the typed float that it meets."""

    @property
    def type(self) -> Type:
        return self.value.type


@dataclass(frozen=True)
class Complex:
    real: Number
    imag: Number


@dataclass(frozen=True)
class Tuple:
    """Also a list that is never changed, a named tuple and a vector."""

    items: tuple[Thing, ...]
    fields: tuple[str, ...] = ()
    is_list: bool = False

    @cached_property
    def weight(self) -> int:
        """Its items, counting those of nested tuples."""
        return sum(1 + (item.weight if isinstance(item, Tuple) else 0) for item in self.items)


@dataclass(frozen=True)
class Axis:
    extent: Value
    stride: Value
    index: Value | None = None
    """Set on an axis that a view has fixed. It stays, so that each access is checked against it."""


@dataclass(frozen=True)
class ArrayView:
    """With no free axis and a structured dtype, it is a record."""

    ref: Value
    offset: Value
    axes: tuple[Axis, ...]
    unit: int
    """The bytes that a stride of one covers."""
    dtype: DType
    name: str
    space: Space | None
    """None if it is chosen at run time."""
    frozen: Literal["", "annotated", "constant"] = ""

    @property
    def free(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if axis.index is None)

    @property
    def ndim(self) -> int:
        return len(self.free)


@dataclass(frozen=True)
class Range:
    start: Number
    stop: Number
    step: Number


@dataclass(frozen=True)
class Slice:
    start: Thing
    stop: Thing
    step: Thing


@dataclass(frozen=True)
class Zip:
    """``zip``, and ``enumerate`` as a zip with an endless range."""

    parts: tuple[Thing, ...]


@dataclass(frozen=True)
class Reversed:
    inner: Thing


@dataclass(frozen=True)
class Flat:
    """``array.flat``: its elements in C's order."""

    array: ArrayView


@dataclass(frozen=True)
class Indices:
    """``np.ndindex``: each index of a shape, in C's order."""

    extents: tuple[Value, ...]


@dataclass(frozen=True)
class Word:
    """A string that depends on the path taken."""

    position: Value
    options: tuple[str, ...]


@dataclass(frozen=True)
class Characters:
    """An element of an array of strings. As in NumPy, zeros pad it."""

    codes: tuple[Value, ...]


@dataclass(frozen=True)
class Builtin:
    """A dotted name that the library gives a meaning, such as ``cuda.atomic.add`` or ``math``."""

    name: str
    receiver: Thing | None = None
    """The array or number whose method this is."""


@dataclass(frozen=True, eq=False)
class Static:
    """An object that exists only while compiling: a function, a module, a dtype, a string or None."""

    object: Any

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, Static) or type(self.object) is not type(other.object):
            return False
        comparable = isinstance(self.object, str | MethodType | np.dtype)
        return bool(self.object == other.object) if comparable else self.object is other.object

    def __hash__(self) -> int:
        return hash(type(self.object))


@dataclass(frozen=True)
class Text:
    """An f-string. Each part is literal text, or a number and its C conversion."""

    parts: tuple[str | tuple[Number, str], ...]


@dataclass(frozen=True)
class Maybe:
    """None on some paths. The values of ``inner`` mean nothing unless ``present`` holds."""

    present: Value
    inner: Thing


@dataclass(frozen=True)
class Conflict:
    """A variable whose type depends on the path taken. It is an error only if it is read."""

    reason: str


Thing: TypeAlias = (
    Number
    | Complex
    | Tuple
    | ArrayView
    | Range
    | Slice
    | Zip
    | Reversed
    | Flat
    | Indices
    | Word
    | Characters
    | Builtin
    | Static
    | Text
    | Maybe
    | Conflict
)

NONE = Static(None)


def map_values(thing: Thing, function: Callable[[Value], Value]) -> Thing:
    """The same thing around other IR values. They are visited in a fixed order."""

    def number(part: Number) -> Number:
        return Number(function(part.value), part.weak)

    match thing:
        case Number():
            return number(thing)
        case Complex():
            return Complex(number(thing.real), number(thing.imag))
        case Range():
            return Range(number(thing.start), number(thing.stop), number(thing.step))
        case Characters():
            return Characters(tuple(map(function, thing.codes)))
        case Word():
            return Word(function(thing.position), thing.options)
        case Maybe():
            return Maybe(function(thing.present), map_values(thing.inner, function))
        case Tuple():
            return replace(thing, items=tuple(map_values(item, function) for item in thing.items))
        case ArrayView():
            axes = tuple(
                Axis(function(axis.extent), function(axis.stride), axis.index and function(axis.index))
                for axis in thing.axes
            )
            return replace(thing, axes=axes, ref=function(thing.ref), offset=function(thing.offset))
    return thing


def values_of(thing: Thing) -> list[Value]:
    found: list[Value] = []

    def note(value: Value) -> Value:
        found.append(value)
        return value

    map_values(thing, note)
    return found


def with_values(thing: Thing, values: Iterator[Value]) -> Thing:
    return map_values(thing, lambda _: next(values))


def describe(thing: Thing) -> str:
    """For messages, with its article."""
    match thing:
        case Number(weak=True):
            return "a float"
        case Number():
            return _with_article(thing.type.value)
        case Complex():
            return "a complex number"
        case Tuple():
            return f"a {'list' if thing.is_list else 'tuple'} of {len(thing.items)}"
        case ArrayView() if thing.dtype.names == (CHARACTERS,):
            return f"a {thing.ndim}-D array of strings"
        case ArrayView(ndim=0) if thing.dtype.names:
            return "a record"
        case ArrayView():
            return f"a {thing.ndim}-D array of {'records' if thing.dtype.names else thing.dtype}"
        case Maybe():
            return f"None or {describe(thing.inner)}"
        case Characters():
            return f"a string of up to {len(thing.codes)} characters"
        case Flat() | Indices():
            return "an iterator"
        case Builtin():
            return f"`{thing.name}`"
        case Static(object=None):
            return "None"
        case Static(object=str()) | Text() | Word():
            return "a string"
        case Static():
            kind = type(thing.object).__name__
            if kind in ("Closure", "function"):
                return "a function"
            return "a dtype" if kind.endswith("DType") else _with_article(kind)
    return _with_article(type(thing).__name__.lower())


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0].lower() in 'aeio' else 'a'} {noun}"
