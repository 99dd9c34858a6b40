"""Terms: scalar expressions over named axes. Equal terms are one object, so ``is`` compares them.

Integers are exact, and carry their bounds instead of a width. ``Wrap`` appears only where a value may
overflow its type, and the emitter picks the narrowest dtype that the bounds allow.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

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

next_serial = itertools.count(1).__next__


class Term:
    __slots__ = (
        "__weakref__",
        "args",
        "bounds",
        "data",
        "free",
        "height",
        "latest",
        "line",
        "serial",
        "type",
    )

    def __init__(self, type: Type, args: tuple[Term, ...] = (), bounds: Interval = NO_BOUNDS) -> None:
        self.type = type
        self.args = args
        self.bounds = bounds
        self.serial = next_serial()
        self.line: int | None = None
        """The source line that first computed it."""
        self.free: Free = frozenset()
        """The axes and loop states that it depends on."""
        self.data = False
        """Whether it reads any tensor."""
        self.latest = 0
        """The serial of the newest computed tensor that it reads."""
        self.height = 0
        """How deeply reductions nest in it."""
        for arg in args:
            self.free = self.free | arg.free if self.free else arg.free
            self.data |= arg.data
            self.latest = max(self.latest, arg.latest)
            self.height = max(self.height, arg.height)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return in_order(item for item in self.free if isinstance(item, Axis))


class Axis(Term):
    """Ranges over ``0 <= axis < extent``."""

    __slots__ = ("extent", "name")

    def __init__(self, extent: int, name: str = "") -> None:
        super().__init__(INT, bounds=Interval(0, max(extent - 1, 0)))
        self.extent = extent
        self.name = name
        self.free = frozenset([self])


class Const(Term):
    __slots__ = ("value",)

    def __init__(self, value: Scalar, type: Type) -> None:
        super().__init__(type, bounds=Interval.at(int(value)) if type is INT else NO_BOUNDS)
        self.value = value


class Undefined(Term):
    """Memory or a variable that nothing wrote. No correct kernel lets it reach an output."""

    __slots__ = ()


class Sum(Term):
    """``offset + sum(coefficient * arg)``, on integers. No arg is a Sum or a Const."""

    __slots__ = ("coefficients", "offset")

    def __init__(
        self, offset: int, args: tuple[Term, ...], coefficients: tuple[int, ...], bounds: Interval
    ) -> None:
        super().__init__(INT, args, bounds)
        self.offset = offset
        self.coefficients = coefficients


class Quotient(Term):
    """Rounds down. A remainder is written ``x - d * (x // d)``, so that digits recombine by cancelling."""

    __slots__ = ("divisor",)

    def __init__(self, numerator: Term, divisor: int) -> None:
        super().__init__(INT, (numerator,), numerator.bounds.divided(divisor))
        self.divisor = divisor


class Wrap(Term):
    __slots__ = ("width",)

    def __init__(self, value: Term, width: Type) -> None:
        super().__init__(INT, (value,), Interval.of(width))
        self.width = width


class Op(Term):
    """An intrinsic of the kernel IR, or one of ``ge0``, ``all`` and ``any``."""

    __slots__ = ("name", "operand_count", "width")

    def __init__(self, name: str, args: tuple[Term, ...], type: Type, width: Type | None) -> None:
        super().__init__(type, args, _bounds_of_operation(name, args, width) if type is INT else NO_BOUNDS)
        self.name = name
        nested = [arg.operand_count if isinstance(arg, Op) else 1 for arg in args]
        self.operand_count: int = min(sum(nested), 1 << 20) if name in ("all", "any", "min", "max") else 1
        """Of a nest of these, written out. Sharing can make it vast, so rules look only into small ones."""
        self.width = width
        """The integer type, for the few operations whose result depends on it."""


class Read(Term):
    """An element of a tensor. Outside the tensor it is undefined."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor, index: tuple[Term, ...]) -> None:
        super().__init__(term_type(tensor.type), index, tensor.bounds)
        self.tensor = tensor
        self.free |= tensor.free
        self.data = True
        self.latest = max(self.latest, tensor.serial)


@dataclass(frozen=True)
class Monoid:
    """An associative and commutative operation. Integers have the type that gives the identity."""

    name: str
    type: Type

    @property
    def identity(self) -> Const:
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
        return term is self.identity or (self.name == "add" and isinstance(term, Const) and term.value == 0)


class Reduce(Term):
    __slots__ = ("monoid", "over", "tidy")

    def __init__(self, monoid: Monoid, over: tuple[Axis, ...], body: Term) -> None:
        bounds = body.bounds
        if monoid.name == "add":
            bounds = weighted_sum(0, [(size_of(over), bounds)])
        elif monoid.name in ("and", "or", "xor"):
            bounds = unguarded("or", [bounds, bounds])
        super().__init__(body.type, (body,), bounds)
        self.monoid = monoid
        self.over = over
        self.free = body.free.difference(over)
        self.height += 1
        self.tidy = False
        """Whether the rules for reductions have nothing left to do."""

    @property
    def body(self) -> Term:
        return self.args[0]


T = TypeVar("T", bound=Term)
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
