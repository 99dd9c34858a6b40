"""Loads, stores and atomics on planes. Each write makes a new tensor from the last."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from kraise_lab.ir import Space, Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import floating, reinterpret
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import add, linear, quotient, scale, subtract, weighted
from kraise_lab.raising.algebra.logic import both, conjuncts, given, implies, select
from kraise_lab.raising.algebra.patterns import as_update, generalise, guarded
from kraise_lab.raising.algebra.record import Origin, current_record, inherit, joined
from kraise_lab.raising.algebra.tensors import Atomics, Blank, Result, Tensor, Update, read
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ZERO,
    Axis,
    Const,
    Monoid,
    Read,
    Term,
    Undefined,
    reads_in,
)
from kraise_lab.raising.passes.inverse import invert
from kraise_lab.raising.symbolic.storage import Plane

_COMBINING = ("add", "sub", "min", "max", "and", "or", "xor")


@dataclass(frozen=True)
class Place:
    """An element of a plane, and the threads that touch it."""

    plane: Plane
    index: Term
    guard: Term
    origin: Origin | None = None
    is_a_case: bool = False
    """Whether it is one of several that an index from data may name."""

    @property
    def indices(self) -> tuple[Term, ...]:
        return *self.plane.owners, self.index

    def after(self, elements: int) -> Place:
        return replace(self, index=add(self.index, elements))


class Touch(NamedTuple):
    place: Place
    writes: bool


class Memory:
    def __init__(self, axes: tuple[Axis, ...]) -> None:
        self.axes = axes
        self.touches: list[Touch] = []
        self._tensors: dict[Plane, Tensor] = {}
        self._unshared: dict[Plane, tuple[Update, ...]] = {}
        """The stores since threads last synchronised. Without a race, each thread sees only its own."""
        self._runs: dict[Plane, tuple[Tensor, tuple[Update, ...]]] = {}
        self._loaded: dict[Term, Term] = {}
        """The elements read since then, each with the threads that read it."""

    def copy(self) -> Self:
        other = copy(self)
        other.touches, other._tensors = list(self.touches), dict(self._tensors)
        other._unshared, other._runs = dict(self._unshared), dict(self._runs)
        other._loaded = dict(self._loaded)
        return other

    def __getitem__(self, plane: Plane) -> Tensor:
        return self._tensors.get(plane, plane.initial)

    def __setitem__(self, plane: Plane, tensor: Tensor) -> None:
        self._tensors[plane] = tensor
        self._unshared.pop(plane, None)
        self._runs.pop(plane, None)

    @property
    def written(self) -> dict[Plane, Tensor]:
        return self._tensors

    def is_in_registers(self, plane: Plane) -> bool:
        """Whether it is a local array whose elements each have a formula of their own."""
        tensor = self[plane]
        for _ in range(min(plane.length, costs.FEW_REGISTERS)):
            if not (isinstance(tensor, Update) and isinstance(tensor.index[-1], Const) and tensor.value.data):
                return False
            tensor = tensor.base
        return plane.space is Space.LOCAL

    def synchronise(self) -> None:
        self._unshared.clear()
        self._runs.clear()
        self._loaded.clear()

    def load(self, place: Place, type: Type, volatile: bool = False) -> Term:
        word = place.plane.type
        parts = [place.after(n) for n in range(type.size // word.size)]
        self.touches += [Touch(part, False) for part in parts]
        words = [read(self[p.plane], p.indices) if volatile else self._element(p, True) for p in parts]
        self._loaded.update(dict.fromkeys(words, place.guard))
        if len(words) == 1:
            return reinterpret(words[0], word, type)
        bits = weighted((1 << (n * word.bits), part) for n, part in enumerate(words))
        return reinterpret(bits, Type.integer(type.bits, False), type)

    def _element(self, place: Place, is_load: bool = False) -> Term:
        tensor = self[place.plane]
        is_register = place.plane.space is Space.LOCAL and isinstance(place.index, Const)
        choices: list[Update] = []
        value = None
        for store in reversed(self._unshared.get(place.plane, ())):
            distance = subtract(store.index[-1], place.index)
            if not isinstance(distance, Const) or (distance is ZERO and store.combine):
                break
            if distance is ZERO:
                if is_load:
                    current_record().note_read(store.origin)
                # A load must not come to depend on more axes than its address does.
                extra = store.value.free.difference(*[i.free for i in place.indices])
                if extra.isdisjoint(self.axes) and implies(place.guard, store.guard):
                    value = inherit(store.value, store.origin)
                    break
                if not is_register:
                    break
                choices.append(store)
            tensor = store.base
        value = value or read(tensor, place.indices)
        for store in reversed(choices):
            value = inherit(select(given(place.guard, store.guard), store.value, value), store.origin)
        return value

    def store(self, place: Place, values: Sequence[Term], type: Type) -> None:
        word = place.plane.type
        if type.size == word.size:
            words = [reinterpret(value, type, word) for value in values]
        else:
            whole = [reinterpret(value, type, Type.integer(type.bits, False)) for value in values]
            words = [
                wrap(quotient(bits, 1 << n), word) for bits in whole for n in range(0, type.bits, word.bits)
            ]
        for n, value in enumerate(words):
            self._store_word(place.after(n), value)

    def _store_word(self, place: Place, value: Term) -> None:
        plane = place.plane
        if place.guard is FALSE or isinstance(value, Undefined):
            return
        self.touches.append(Touch(place, True))
        guard, monoid = place.guard, None
        if plane.space is Space.LOCAL and isinstance(place.index, Const) and guard.data:
            # As in a register, or each later load would go through all the stores that might have happened.
            guard = both(*[test for test in conjuncts(guard) if not test.data])
            old = self._element(replace(place, guard=guard))
            value = select(given(guard, place.guard), value, old)
        else:
            old = self._element(place)
        # Threads that read before a barrier may all store one sum after it, and that adds only once.
        is_alone = plane.space is Space.LOCAL or implies(guard, self._loaded.get(old, FALSE))
        # Outside a loop there is nothing to gain from moving the brackets of a float sum.
        may_regroup = plane.type.is_integer or self[plane].free or old in value.args
        width = plane.type if plane.type.is_integer else None
        found = as_update(value, old, width) if is_alone and may_regroup else None
        if found and isinstance(old, Read) and old.args == place.indices and old not in reads_in([found[1]]):
            monoid = found[0]
            extra, value = guarded(monoid, found[1])
            guard = both(guard, extra)
        update = Update(self[plane], self.axes, place.indices, guard, value, monoid, place.origin)
        self._unshared[plane] = (*self._unshared.get(plane, ()), update)
        base, run = self._runs.get(plane, (update.base, ()))
        merged = _merged(base, (*run, update)) if 0 < len(run) < costs.LONGEST_RUN else None
        self._runs[plane] = (base, (*run, update)) if merged else (update.base, (update,))
        self._tensors[plane] = merged or update

    def atomic(
        self, place: Place, kind: str, type: Type, value: Term, compare: Term | None, used: bool
    ) -> Term:
        """Gives the old value, if it is ``used``."""
        plane = place.plane
        self.touches += [Touch(place, True), Touch(place.after(type.size // plane.type.size - 1), False)]
        if not used and kind in _COMBINING and type is plane.type:
            if kind == "sub":
                kind, value = "add", floating("neg", [value]) if type.is_float else scale(value, -1)
            if kind == "or" and type is Type.BOOL:
                kind = "any"
            monoid = Monoid(kind, INT if kind == "add" and type.is_integer else type)
            self[plane] = Update(
                self[plane], self.axes, place.indices, place.guard, value, monoid, place.origin
            )
            return value
        terms = [place.guard, value, compare or value, *place.indices]
        atomics = Atomics(kind, type, self[plane], self.axes, terms, place.origin)
        self[plane] = Result(atomics, "memory", self[plane])
        return read(
            Result(atomics, "old", Blank("old", type, [axis.extent for axis in self.axes])), self.axes
        )


def _merged(base: Tensor, run: Sequence[Update]) -> Update | None:
    """Stores to neighbouring elements, such as the fields of a ``float4``, as one with one more axis."""
    first, last = run[0], run[-1]
    distance = subtract(last.index[-1], first.index[-1])
    if not isinstance(distance, Const) or distance is ZERO or last.combine != first.combine:
        return None
    if last.index[-1].data:
        return None
    step = Axis(len(run))
    parts = [generalise(column, step) for column in zip(*[store.terms for store in run], strict=True)]
    terms = [part for part in parts if part is not None]
    if len(terms) < len(parts) or not all(_steps_evenly(found, step) for found in reads_in(terms)):
        return None
    origin = joined(*[store.origin for store in run])
    merged = Update(base, (*first.axes, step), terms[2:], terms[0], terms[1], first.combine, origin)
    return merged if invert(merged) else None


def _steps_evenly(found: Read, step: Axis) -> bool:
    """Any two indices are one formula at two points, but only a stride makes that a slice."""
    return all(atom is step or step not in atom.free for index in found.args for atom in linear(index)[1])
