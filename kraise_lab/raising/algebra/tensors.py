"""Tensors: what memory becomes. None changes once it is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Self

from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import Array, Type
from kraise_lab.ir.intrinsics import to_python
from kraise_lab.raising.algebra.record import Origin, origin_of
from kraise_lab.raising.algebra.terms import (
    INT,
    NO_BOUNDS,
    TRUE,
    Axis,
    Const,
    Free,
    Monoid,
    Read,
    Term,
    const,
    intern,
    next_serial,
    reads_in,
    serials,
    storage_type,
    undefined,
)


class Tensor:
    """It is made from ``terms`` and from whole ``tensors``, and binds the axes and states in ``bound``."""

    is_local = False
    """Whether each thread has a row of its own."""

    def __init__(self, name: str, type: Type, shape: Sequence[int], bounds: Interval | None = None) -> None:
        self.name = name
        self.type = type
        self.shape = tuple(shape)
        self.bounds = bounds or (Interval.of(type) if type.is_integer else NO_BOUNDS)
        self.identity = next_serial()
        self.serial = 0
        """Orders computed tensors, each after those that it uses. Given ones have 0."""
        self.free: Free = frozenset()
        self.terms: tuple[Term, ...] = ()
        self.tensors: tuple[Tensor, ...] = ()
        self.origin: Origin | None = None

    @property
    def line(self) -> int | None:
        return self.origin.line if self.origin else None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bound(self) -> Iterable[Axis | State]:
        return ()

    def made_of(self, terms: Sequence[Term], tensors: Sequence[Tensor]) -> Self:
        """The same kind of tensor with other parts."""
        other = copy(self)
        other._set_parts(terms, tensors)
        return other

    def with_terms(self, function: Callable[[Term], Term]) -> Self:
        return self.made_of([function(term) for term in self.terms], self.tensors)

    def _set_parts(self, terms: Sequence[Term], tensors: Sequence[Tensor]) -> None:
        self.terms, self.tensors = tuple(terms), tuple(tensors)
        self.identity = self.serial = next_serial()
        parts: list[Term | Tensor] = [*terms, *tensors]
        self.free = frozenset().union(*[part.free for part in parts]).difference(self.bound)

    def inputs(self) -> list[Tensor]:
        return list(dict.fromkeys([*self.tensors, *[read.tensor for read in reads_in(self.terms)]]))


class Input(Tensor):
    """An array argument, flattened, or a scalar argument."""


class Blank(Tensor):
    """Memory that nothing has written."""


class Table(Tensor):
    def __init__(self, name: str, values: Array) -> None:
        type = Type.of(values.dtype)
        known = type.is_integer and values.size
        super().__init__(
            name, type, values.shape, Interval(int(values.min()), int(values.max())) if known else None
        )
        self.values = values


class State(Tensor):
    """What a loop carries, as it is at the start of the current trip."""

    def __init__(self, name: str, type: Type, shape: Sequence[int], bounds: Interval | None = None) -> None:
        super().__init__(name, type, shape, bounds)
        self.free = frozenset([self])


class StandIn(Tensor):
    """Read in place of a tensor whose parts a pass has yet to settle."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor.name, tensor.type, tensor.shape, tensor.bounds)
        self.free = tensor.free


class Update(Tensor):
    """``base``, with ``base[index] = value`` at each point of ``axes`` where ``guard`` holds.

    With ``combine`` the values are folded into the element. Without it, points that share an element
    store the same value, as in any kernel that has no race.
    """

    def __init__(
        self,
        base: Tensor,
        axes: Sequence[Axis],
        index: Sequence[Term],
        guard: Term,
        value: Term,
        combine: Monoid | None = None,
        origin: Origin | None = None,
    ) -> None:
        super().__init__(base.name, base.type, base.shape, base.bounds)
        self.is_local = base.is_local
        self.axes = tuple(axes)
        self.combine = combine
        self.origin = origin
        self._set_parts((guard, value, *index), (base,))

    @property
    def base(self) -> Tensor:
        return self.tensors[0]

    @property
    def guard(self) -> Term:
        return self.terms[0]

    @property
    def value(self) -> Term:
        return self.terms[1]

    @property
    def index(self) -> tuple[Term, ...]:
        return self.terms[2:]

    @property
    def bound(self) -> Iterable[Axis | State]:
        return self.axes

    @property
    def is_definition(self) -> bool:
        """Whether it is simply ``tensor[axes] = value``."""
        whole = self.shape == tuple(axis.extent for axis in self.axes)
        return whole and self.index == self.axes and self.guard is TRUE and not self.combine


class Running(Tensor):
    """The inclusive scan of ``value`` along the last of ``axes``."""

    def __init__(self, monoid: Monoid, axes: Sequence[Axis], value: Term, like: Term) -> None:
        bounds = like.bounds if like.type is INT else None
        super().__init__("scan", storage_type(like), [axis.extent for axis in axes], bounds)
        self.monoid = monoid
        self.axes = tuple(axes)
        self.origin = origin_of(like)
        self._set_parts((value,), ())

    @property
    def bound(self) -> Iterable[Axis | State]:
        return self.axes


class Atomics(Tensor):
    """Atomic operations done one after another. It has two results: the memory, and the old values."""

    def __init__(
        self,
        kind: str,
        element: Type,
        base: Tensor,
        axes: Sequence[Axis],
        terms: Sequence[Term],
        origin: Origin | None,
    ) -> None:
        """``terms`` are the guard, the value, the comparand and the index."""
        super().__init__(base.name, base.type, base.shape)
        self.kind = kind
        self.element = element
        self.axes = tuple(axes)
        self.origin = origin
        self._set_parts(terms, (base,))

    @property
    def bound(self) -> Iterable[Axis | State]:
        return self.axes


class Loop(Tensor):
    """Runs for each value of ``counter``, or while ``condition`` holds. It has a result for each state."""

    def __init__(
        self,
        counter: Axis,
        condition: Term | None,
        carried: dict[State, tuple[Tensor, Tensor]],
        origin: Origin | None,
        reason: str = "",
    ) -> None:
        """``carried`` gives each state's first and next values."""
        super().__init__("loop", Type.BOOL, ())
        self.counter = counter
        self.states = tuple(carried)
        self.origin = origin
        self.reason = reason
        self._set_parts(
            [condition] if condition else [], [part for pair in carried.values() for part in pair]
        )

    @property
    def condition(self) -> Term | None:
        return self.terms[0] if self.terms else None

    @property
    def carried(self) -> dict[State, tuple[Tensor, Tensor]]:
        return dict(zip(self.states, zip(self.tensors[::2], self.tensors[1::2], strict=True), strict=True))

    @property
    def bound(self) -> Iterable[Axis | State]:
        return self.counter, *self.states

    def keeping(self, wanted: Iterable[object]) -> Loop:
        """Without the states that neither these nor the condition depend on."""
        carried, live = self.carried, set()
        pending = [*wanted, *(self.condition.free if self.condition else ())]
        while pending:
            state = pending.pop()
            if isinstance(state, State) and state in carried and state not in live:
                live.add(state)
                pending.extend(carried[state][1].free)
        kept = {state: pair for state, pair in carried.items() if state in live}
        return Loop(self.counter, self.condition, kept, self.origin, self.reason)


class Result(Tensor):
    """One result of a ``Loop`` (named by its state) or of ``Atomics`` ("memory" or "old")."""

    def __init__(self, source: Tensor, key: State | str, like: Tensor) -> None:
        super().__init__(like.name, like.type, like.shape, like.bounds)
        self.key = key
        self.origin = source.origin
        self._set_parts((), (source,))


def define(
    name: str, axes: Sequence[Axis], value: Term, like: Tensor | None = None, origin: Origin | None = None
) -> Update:
    shape = [axis.extent for axis in axes]
    type, bounds = (like.type, like.bounds) if like else (storage_type(value), value.bounds)
    return Update(
        Blank(name, type, shape, bounds), axes, axes, TRUE, value, origin=origin or origin_of(value)
    )


def read(tensor: Tensor, index: Sequence[Term]) -> Term:
    index = tuple(index)
    outside = any(
        i.bounds.high < 0 or i.bounds.low >= n or not n for i, n in zip(index, tensor.shape, strict=True)
    )
    if outside or isinstance(tensor, Blank):
        return undefined(tensor.type)
    if isinstance(tensor, Table) and all(isinstance(i, Const) for i in index):
        return const(to_python(tensor.values[tuple(i.bounds.low for i in index)], tensor.type), tensor.type)
    return intern(("read", tensor.identity, serials(index)), lambda: Read(tensor, index))


def reachable(roots: Iterable[Tensor]) -> Iterator[Tensor]:
    """Every tensor that these are made from, each after its own inputs."""
    found: dict[Tensor, None] = {}
    pending = list(roots)
    while pending:
        tensor = pending.pop()
        if tensor not in found:
            found[tensor] = None
            pending.extend(tensor.inputs())
    return iter(sorted(found, key=lambda tensor: (tensor.serial, tensor.identity)))
