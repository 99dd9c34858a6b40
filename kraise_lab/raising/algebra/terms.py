"""Terms: scalar expressions over named axes. Equal terms are one object, so ``is`` compares them.

Integers are exact, and carry their bounds instead of a width. ``Wrap`` appears only where a value may
overflow its type, and the emitter picks the narrowest dtype that the bounds allow.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast, dataclass_transform

from kraise_lab.analysis.intervals import Interval, hull, unguarded, weighted_sum
from kraise_lab.ir import Scalar, Type

if TYPE_CHECKING:
    from kraise_lab.raising.algebra.tensors import State, Tensor

INT = Type.I64
"""The type of every integer term."""

NO_BOUNDS = Interval.at(0)
"""Of a term that is no integer."""
_HUGE = Interval(-1 << 256, 1 << 256)

Free: TypeAlias = "frozenset[Axis | State]"

T = TypeVar("T", bound="Term")

next_serial = itertools.count(1).__next__
_assign = object.__setattr__
"""Only a constructor may use it."""


@dataclass_transform(frozen_default=True, eq_default=False)
def _frozen(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)(cls)


class _Internable:
    __slots__ = ("__weakref__",)


@_frozen
class Term(_Internable):
    type: Type
    args: tuple[Term, ...]
    bounds: Interval
    serial: int
    free: Free
    """The axes and loop states that it depends on."""
    data: bool
    """Whether it reads any tensor."""
    latest: int
    """The serial of the newest computed tensor that it reads."""
    height: int
    """How deeply reductions nest in it."""

    def __init__(self, type: Type, args: tuple[Term, ...] = (), bounds: Interval = NO_BOUNDS) -> None:
        free: Free = frozenset()
        data, latest, height = False, 0, 0
        for arg in args:
            free = free | arg.free if free else arg.free
            data |= arg.data
            latest = arg.latest if arg.latest > latest else latest
            height = arg.height if arg.height > height else height
        _assign(self, "type", type)
        _assign(self, "args", args)
        _assign(self, "bounds", bounds)
        _assign(self, "serial", next_serial())
        _assign(self, "free", free)
        _assign(self, "data", data)
        _assign(self, "latest", latest)
        _assign(self, "height", height)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return in_order(item for item in self.free if isinstance(item, Axis))


@_frozen
class Axis(Term):
    """Ranges over ``0 <= axis < extent``."""

    extent: int
    name: str

    def __init__(self, extent: int, name: str = "") -> None:
        Term.__init__(self, INT, bounds=Interval(0, max(extent - 1, 0)))
        _assign(self, "extent", extent)
        _assign(self, "name", name)
        _assign(self, "free", frozenset([self]))


class Dimension(Axis):
    """The axis of a scheduled tensor. Of two, the newer is the nearer to adjacent elements."""

    __slots__ = ()


@_frozen
class Const(Term):
    value: Scalar

    def __init__(self, value: Scalar, type: Type) -> None:
        Term.__init__(self, type, bounds=Interval.at(int(value)) if type is INT else NO_BOUNDS)
        _assign(self, "value", value)


class Undefined(Term):
    """Memory or a variable that nothing wrote. No correct kernel lets it reach an output."""

    __slots__ = ()


@_frozen
class Sum(Term):
    """``offset + sum(coefficient * arg)``, on integers. No arg is a Sum or a Const."""

    offset: int
    coefficients: tuple[int, ...]

    def __init__(
        self, offset: int, args: tuple[Term, ...], coefficients: tuple[int, ...], bounds: Interval
    ) -> None:
        Term.__init__(self, INT, args, bounds)
        _assign(self, "offset", offset)
        _assign(self, "coefficients", coefficients)


@_frozen
class Quotient(Term):
    """Rounds down. A remainder is written ``x - d * (x // d)``, so that digits recombine by cancelling."""

    divisor: int

    def __init__(self, numerator: Term, divisor: int) -> None:
        Term.__init__(self, INT, (numerator,), numerator.bounds.divided(divisor))
        _assign(self, "divisor", divisor)


@_frozen
class Wrap(Term):
    width: Type

    def __init__(self, value: Term, width: Type) -> None:
        Term.__init__(self, INT, (value,), Interval.of(width))
        _assign(self, "width", width)


@_frozen
class Op(Term):
    """An intrinsic of the kernel IR, or one of ``ge0``, ``all`` and ``any``."""

    name: str
    width: Type | None
    """The integer type, for the few operations whose result depends on it."""
    operand_count: int
    """Of a nest of these, written out. Sharing can make it vast, so rules look only into small ones."""

    def __init__(self, name: str, args: tuple[Term, ...], type: Type, width: Type | None) -> None:
        Term.__init__(self, type, args, _bounds_of_operation(name, args, width) if type is INT else NO_BOUNDS)
        count = 1
        if name in ("all", "any", "min", "max"):
            count = min(sum([arg.operand_count if isinstance(arg, Op) else 1 for arg in args]), 1 << 20)
        _assign(self, "name", name)
        _assign(self, "width", width)
        _assign(self, "operand_count", count)


@_frozen
class Read(Term):
    """An element of a tensor. Outside the tensor it is undefined."""

    tensor: Tensor

    def __init__(self, tensor: Tensor, index: tuple[Term, ...]) -> None:
        Term.__init__(self, term_type(tensor.type), index, tensor.bounds)
        _assign(self, "tensor", tensor)
        _assign(self, "free", self.free | tensor.free)
        _assign(self, "data", True)
        _assign(self, "latest", max(self.latest, tensor.serial))


@dataclass(frozen=True)
class Monoid:
    """An associative and commutative operation. Integers have the type that gives the identity."""

    name: str
    type: Type
    from_zero: bool = field(default=False, compare=False)
    """Whether a float sum has +0.0 among its operands, and so is never -0.0."""

    def starting(self, from_zero: bool) -> Monoid:
        return replace(self, from_zero=from_zero)

    @property
    def rounds(self) -> bool:
        return self.name == "add" and self.type.is_float

    @property
    def regroups(self) -> bool:
        """A sum of 16-bit floats loses so much at each step that its order is part of the kernel."""
        return not self.rounds or self.type.size >= 4

    @property
    def identity(self) -> Const:
        if self.from_zero:
            return zero(self.type)
        if self.type.is_float:
            # A NaN loses to every number in min and max, and only -0.0 leaves both zeros as they are.
            return const(-0.0 if self.name == "add" else math.nan, self.type)
        if self.type is Type.BOOL:
            return const(self.name == "all", Type.BOOL)
        low, high = self.type.limits
        return integer({"min": high, "max": low, "and": -1 if low else high}.get(self.name, 0))

    @property
    def idempotent(self) -> bool:
        return self.name not in ("add", "xor")

    def is_identity(self, term: Term) -> bool:
        return term is self.identity or (self.from_zero and term is const(-0.0, self.type))


@_frozen
class Reduce(Term):
    monoid: Monoid
    over: tuple[Axis, ...]

    def __init__(self, monoid: Monoid, over: tuple[Axis, ...], body: Term) -> None:
        bounds = body.bounds
        if monoid.name == "add":
            bounds = weighted_sum(0, [(size_of(over), bounds)])
        elif monoid.name in ("and", "or", "xor"):
            bounds = unguarded("or", [bounds, bounds])
        Term.__init__(self, body.type, (body,), bounds)
        _assign(self, "monoid", monoid)
        _assign(self, "over", over)
        _assign(self, "free", body.free.difference(over))
        _assign(self, "height", body.height + 1)

    @property
    def body(self) -> Term:
        return self.args[0]


_interned: weakref.WeakValueDictionary[Hashable, Term] = weakref.WeakValueDictionary()


def intern(key: Hashable, make: Callable[[], T]) -> T:
    # Keys hold serials, not terms, so that the table keeps nothing alive.
    found = _interned.get(key)
    if found is None:
        found = _interned.setdefault(key, make())
    return cast(T, found)


def serials(terms: Iterable[Term]) -> tuple[int, ...]:
    return tuple([term.serial for term in terms])


def const(value: Scalar, type: Type) -> Const:
    if term_type(type) is INT:
        return integer(int(value))
    return intern((repr(value), type), lambda: Const(value, type))


def integer(value: int) -> Const:
    return intern(value, lambda: Const(value, INT))


def zero(type: Type) -> Const:
    return const(0.0 if type.is_float else False, type)


def undefined(type: Type) -> Undefined:
    return intern(("undefined", term_type(type)), lambda: Undefined(term_type(type)))


def op(name: str, args: tuple[Term, ...], type: Type, width: Type | None = None) -> Op:
    return intern((name, type, width, serials(args)), lambda: Op(name, args, type, width))


def reduced(monoid: Monoid, over: Sequence[Axis], body: Term) -> Reduce:
    key = (monoid, monoid.from_zero, serials(over), body.serial)
    return intern(key, lambda: Reduce(monoid, tuple(over), body))


def _bounds_of_operation(name: str, args: tuple[Term, ...], width: Type | None) -> Interval:
    if name == "select":
        return args[1].bounds.join(args[2].bounds)
    if width and name in ("cast", "bitcast"):
        return Interval.of(width)
    bounds = unguarded(name, [arg.bounds for arg in args], width or INT)
    # Repeated squaring would double the digits each time. Values this large are only used under a wrap.
    return bounds if bounds.magnitude < _HUGE.high else _HUGE


def is_op(term: Term, name: str) -> bool:
    return isinstance(term, Op) and term.name == name


def term_type(type: Type) -> Type:
    return INT if type.is_integer or type is Type.REF else type


def fitting(*bounds: Interval) -> Type:
    """The narrowest type of 32 or 64 bits that holds all these ranges."""
    whole = hull(*bounds)
    for type in (Type.I32, Type.U32, Type.I64):
        if whole.fits(type):
            return type
    return Type.U64 if whole.high > Type.I64.limits[1] else Type.I64


def storage_type(term: Term) -> Type:
    return fitting(term.bounds) if term.type is INT else term.type


def in_order(terms: Iterable[T]) -> tuple[T, ...]:
    return tuple(sorted(terms, key=lambda term: term.serial))


def size_of(axes: Iterable[Axis]) -> int:
    return math.prod([axis.extent for axis in axes])


def size_in_a_trip(term: Term, counters: Container[object]) -> int:
    """Its elements, where each of these counters has one value."""
    return size_of(axis for axis in term.axes if axis not in counters)


def walk(roots: Iterable[Term], enter: Callable[[Term], object] = lambda term: True) -> Iterator[Term]:
    """Each distinct term that ``enter`` accepts, parents first. It does not look inside tensors."""
    seen: set[Term] = set()
    stack = list(roots)[::-1]
    while stack:
        term = stack.pop()
        if term not in seen and enter(term):
            seen.add(term)
            yield term
            stack.extend(reversed(term.args))


def reads_in(roots: Iterable[Term]) -> list[Read]:
    return [term for term in walk(roots, lambda term: term.data) if isinstance(term, Read)]


TRUE, FALSE = const(True, Type.BOOL), const(False, Type.BOOL)
ZERO, ONE = integer(0), integer(1)
