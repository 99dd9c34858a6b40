"""Values, buffers, regions and the program that holds them."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from kraise_lab.errors import Source, Span
from kraise_lab.ir.types import Array, DType, Scalar, Type


@dataclass(eq=False)
class Value:
    """One scalar for each thread, assigned in one place."""

    type: Type
    name: str = ""
    """The source's name for it, if it has one. Not unique."""
    constant: Scalar | None = None
    """Set on a literal. No operation defines one, and it is in scope everywhere."""


class Space(enum.Enum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    CONSTANT = "constant"


@dataclass(eq=False)
class Buffer:
    """An array argument, or memory that the kernel declares. It may be accessed under any type."""

    name: str
    space: Space
    dtype: DType
    """The declared element, which may be complex or structured."""
    shape: tuple[int | None, ...]
    """None on each axis that the launch decides. All dynamic shared memory is one (None,) of uint8."""
    data: Array | None = None
    """The contents of a constant table, or the first contents of a symbol."""
    span: Span | None = None

    @property
    def nbytes(self) -> int | None:
        if None in self.shape:
            return None
        return math.prod(extent or 0 for extent in self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Subscript:
    """One axis of an address.

    With an extent (Python) a negative index wraps once, and the access is out of bounds unless
    ``-extent <= index < extent``. Without one (C++) only the whole buffer bounds the access.
    """

    index: Value
    extent: Value | None
    stride: Value
    row: int | None = None
    """In C++, the length of the row that it indexes. Past that lies the next row, which is only suspect."""


@dataclass(frozen=True)
class Member:
    """The array in a C++ struct that an address was derived from, and that it must stay inside.

    The byte in it is ``offset``, plus what the subscripts add from the ``first`` on.
    """

    name: str
    size: int
    item_size: int
    first: int
    offset: int


@dataclass(frozen=True)
class Address:
    """The byte ``offset + unit * sum(index * stride)``, counted from the buffer's first element.

    Every integer here is an i64. A row view adds its subscript to each access made through it.
    """

    ref: Value
    offset: Value
    unit: int
    subscripts: tuple[Subscript, ...] = ()
    name: str = ""
    """What the source calls the array or pointer at this access."""
    members: tuple[Member, ...] = ()
    aligned: tuple[int, int] | None = None
    """For a part of a C++ struct: the struct's alignment, and how many bytes into it the access starts."""

    @property
    def operands(self) -> list[Value]:
        parts = (part for s in self.subscripts for part in (s.index, s.extent, s.stride))
        return [self.ref, self.offset, *filter(None, parts)]


@dataclass(eq=False)
class Region:
    """Straight-line operations, which see the values of every enclosing region."""

    ops: list[Op] = field(default_factory=list)
    yields: tuple[Value, ...] = ()

    def walk(self) -> Iterator[Op]:
        """Every operation, nested ones included, in source order."""
        stack = [iter(self.ops)]
        while stack:
            op = next(stack[-1], None)
            if op is None:
                stack.pop()
            else:
                yield op
                stack.extend(iter(region.ops) for region in reversed(op.regions))


@dataclass(eq=False, kw_only=True)
class Op:
    """The base of the operations in ``ir.ops``."""

    span: Span
    results: tuple[Value, ...] = ()

    @property
    def result(self) -> Value:
        (only,) = self.results
        return only

    @property
    def regions(self) -> tuple[Region, ...]:
        return ()

    @property
    def operands(self) -> tuple[Value, ...]:
        """The values that the operation itself reads, apart from those in its regions."""
        found: list[Value] = []
        for name in self._operand_fields():
            _collect_values(getattr(self, name), found)
        return tuple(found)

    def map_operands(self, function: Callable[[Value], Value]) -> None:
        for name in self._operand_fields():
            setattr(self, name, _map_values(getattr(self, name), function))

    @classmethod
    @cache
    def _operand_fields(cls) -> tuple[str, ...]:
        return tuple(name for name in cls.__dataclass_fields__ if name not in ("span", "results", "params"))


def _collect_values(item: object, found: list[Value]) -> None:
    if isinstance(item, Value):
        found.append(item)
    elif isinstance(item, tuple):
        for part in item:
            _collect_values(part, found)
    elif isinstance(item, Address):
        found += item.operands


def _map_values(item: Any, function: Callable[[Value], Value]) -> Any:
    if isinstance(item, Value):
        return function(item)
    if isinstance(item, tuple):
        return tuple(_map_values(part, function) for part in item)
    if isinstance(item, Address):
        ref, offset, subscripts = _map_values((item.ref, item.offset, item.subscripts), function)
        return replace(item, ref=ref, offset=offset, subscripts=subscripts)
    if isinstance(item, Subscript):
        index, extent, stride = _map_values((item.index, item.extent, item.stride), function)
        return Subscript(index, extent, stride, item.row)
    return item


@dataclass(eq=False)
class ArrayParam:
    name: str
    buffer: Buffer
    const: bool = False
    """``kl.Const``: it may not be written, nor alias an argument that is."""
    symbol: bool = False
    """A ``__device__`` or ``__constant__`` variable. These come last, and the runtime supplies them."""
    compared: bool = False
    """C++ compares its address with another's. Refs tell arguments apart, so two such may not alias."""
    exposed: bool = False
    """C++ makes its address an integer, which is that of an aligned array."""
    restricted: bool = False
    """C++ declares it ``__restrict__``."""


@dataclass(eq=False)
class ScalarParam:
    name: str
    dtype: DType
    fields: tuple[tuple[int, Value], ...]
    """The byte offset and the value of each scalar in it: one, unless it is complex or a struct."""

    def unpack(self, argument: Any) -> list[Any]:
        """Each number in a NumPy scalar of its dtype."""
        if len(self.fields) == 1 and self.dtype == self.fields[0][1].type.dtype:
            return [argument]
        raw = np.asarray(argument, self.dtype).tobytes()
        return [np.frombuffer(raw, value.type.dtype, 1, offset)[0] for offset, value in self.fields]


Param: TypeAlias = ArrayParam | ScalarParam


@dataclass(frozen=True)
class Caution:
    """A place where the kernel would compute something else under Numba."""

    span: Span
    message: str
    hint: str
    only_on_nan: bool = False
    """It is an atomic, which differs only if its array holds a NaN."""


@dataclass(eq=False)
class Program:
    """One kernel for one list of argument types, with its device functions inlined."""

    name: str
    params: tuple[Param, ...]
    buffers: tuple[Buffer, ...]
    body: Region
    span: Span
    cautions: tuple[Caution, ...] = ()

    @property
    def source(self) -> Source:
        return self.span.source

    @cached_property
    def array_params(self) -> tuple[ArrayParam, ...]:
        return tuple(param for param in self.params if isinstance(param, ArrayParam))


_Options = ParamSpec("_Options")
_Answer = TypeVar("_Answer")


def per_program(
    function: Callable[Concatenate[Program, _Options], _Answer],
) -> Callable[Concatenate[Program, _Options], _Answer]:
    """Keeps each answer while its program lives. An answer that referred to it would keep it for ever."""
    answers: WeakKeyDictionary[Program, dict[object, _Answer]] = WeakKeyDictionary()

    @wraps(function)
    def remembered(program: Program, /, *args: _Options.args, **keywords: _Options.kwargs) -> _Answer:
        known, key = answers.setdefault(program, {}), (args, *keywords.items())
        if key not in known:
            known[key] = function(program, *args, **keywords)
        return known[key]

    return remembered
