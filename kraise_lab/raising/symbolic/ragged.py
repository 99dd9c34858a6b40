"""A loop whose length differs from thread to thread, as over the rows of a sparse matrix.

In step, every thread would wait for the longest. If no trip needs the one before, the trips of all threads
are laid end to end instead, and a loop takes them a batch at a time. That is the order in which they would
run if the threads ran one after another.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import as_digits, form, linear, subtract, weighted
from kraise_lab.raising.algebra.logic import both, conjuncts, equal, extreme, less, select
from kraise_lab.raising.algebra.patterns import guarded, unfused
from kraise_lab.raising.algebra.record import Origin, inherit, origin_of
from kraise_lab.raising.algebra.rewrite import rebuild, reduction, substitute
from kraise_lab.raising.algebra.rules import Rule
from kraise_lab.raising.algebra.tensors import (
    Atomics,
    Blank,
    Loop,
    Result,
    Running,
    State,
    Tensor,
    Update,
    define,
    read,
)
from kraise_lab.raising.algebra.terms import (
    INT,
    ONE,
    TRUE,
    ZERO,
    Axis,
    Monoid,
    Read,
    Reduce,
    Sum,
    Term,
    integer,
    reads_in,
    size_of,
)
from kraise_lab.raising.passes.forward import forward
from kraise_lab.raising.symbolic.closing import Stores, Variable, accumulate, accumulation, fitted
from kraise_lab.raising.symbolic.comparisons import Accumulation
from kraise_lab.raising.symbolic.trip_counts import MOST_TRIPS
from kraise_lab.raising.symbolic.warps import ANY

RAGGED = "its trip count is known only at run time, and differs from thread to thread"

_ADD = Monoid("add", INT)


@dataclass(frozen=True)
class RaggedTrip:
    """The body of a loop, evaluated once for any ``counter`` that a thread reaches."""

    counter: Axis
    guard: Term
    """The threads that reach the loop."""
    threads: tuple[Axis, ...]
    variables: Sequence[Variable]
    planes: Sequence[Stores]
    origin: Origin | None


class Flattened(NamedTuple):
    values: dict[State, Term]
    planes: dict[State, Tensor]


def _flattened(count: Term, trip: RaggedTrip) -> Flattened | None:
    """What the loop leaves, if it only accumulates and stores."""
    chains = [_writes(plane) for plane in trip.planes]
    sums = {v: found for v in trip.variables if (found := accumulation(v.following, v, trip.counter))}
    if None in chains or len(sums) < len(trip.variables):
        return None
    planes = {write: plane for plane, chain in zip(trip.planes, chains, strict=True) for write in chain or ()}
    writes = sorted(planes, key=lambda write: write.serial)
    folds = [(variable, *fold) for variable, found in sums.items() for fold in _folds(found)]
    groups = [*[list(write.terms) for write in writes], *[[TRUE, operand] for _, _, operand in folds]]
    if not any(isinstance(write, Atomics) for write in writes):
        groups = forward(groups, [], trip.counter.serial)[0]
    batch = _Batch(count, trip)
    if not all(batch.can_hold(term, writes) for terms in groups for term in terms):
        return None
    for write, terms in zip(writes, groups, strict=False):
        batch.write(planes[write], write, terms)
    totals = [
        (batch.total(variable, monoid, operand), variable.axes)
        for (variable, monoid, _), (_, operand) in zip(folds, groups[len(writes) :], strict=True)
    ]
    loop = batch.loop()
    results = (read(Result(loop, state, state), axes) for state, axes in totals)
    values = {
        v.state: inherit(fitted(finish(lambda *_: next(results)), v.type), origin_of(v.following))
        for v, (_, finish) in sums.items()
    }
    return Flattened(values, {plane.state: Result(loop, plane.state, plane.state) for plane in trip.planes})


def _folds(found: Accumulation) -> list[tuple[Monoid, Term]]:
    """The reductions that it asks for, in order."""
    asked = []

    def fold(monoid: Monoid, operand: Term) -> Term:
        asked.append((monoid, operand))
        return operand

    found[1](fold)
    return asked


RAGGED_RULES = (
    Rule(
        "lay the trips of all threads end to end",
        "No trip needs the one before, so a thread with few need not wait for one with many.",
        _flattened,
    ),
)


def _writes(plane: Stores) -> list[Update | Atomics] | None:
    """Those of one trip, if each can be done for many trips before the next is done for any."""
    found: list[Update | Atomics] = []
    tensor = plane.last
    while tensor is not plane.state:
        write = tensor.tensors[0] if isinstance(tensor, Result) else tensor
        if not isinstance(write, Update | Atomics):
            return None
        found.append(write)
        tensor = write.tensors[0]
    stores = [write for write in found if isinstance(write, Update)]
    commute = len(stores) == len(found) and (plane.independent or accumulate(stores))
    return found if commute or len(found) == 1 else None


class _Batch:
    """Consecutive trips, each of which knows its thread. Axes that the count lacks stay as they are."""

    def __init__(self, count: Term, trip: RaggedTrip) -> None:
        self._trip = trip
        self._outer = count.free | trip.guard.free.difference(trip.threads)
        self._owners = [axis for axis in trip.threads if axis in count.free]
        threads = size_of(self._owners)
        self._number = Axis(MOST_TRIPS, "batch")
        self._place = Axis(costs.trips_in_a_batch(threads, size_of(trip.threads) // threads))
        self._position = weighted([(self._place.extent, self._number), (1, self._place)])
        self._thread = Axis(threads)
        self._carried: dict[State, tuple[Tensor, Tensor]] = {p.state: (p.first, p.state) for p in trip.planes}
        self._olds: dict[Tensor, tuple[Tensor, Sequence[Axis]]] = {}
        self._moved: dict[Term, Term] = {}

        others = [axis for axis in trip.threads if axis in trip.guard.free and axis not in self._owners]
        count = self._by_thread(select(reduction(ANY, others, trip.guard), count, ZERO))
        ends = Running(_ADD, [self._thread], count, like=Reduce(_ADD, (self._thread,), count))
        self._end = read(ends, [integer(threads - 1)])
        self._start = subtract(read(ends, [self._thread]), count)
        self._owner = read(self._threads_ended(ends), [self._place])

    def _by_thread(self, term: Term) -> Term:
        return substitute(term, as_digits(self._thread, self._owners))

    def _threads_ended(self, ends: Tensor) -> Tensor:
        """How many threads end at or before each trip, which is the number of the thread that makes it."""
        place, threads = self._place, self._thread.extent
        end = weighted([(1, read(ends, [self._thread])), (-place.extent, self._number)])
        none = define(
            "ended", [place], ZERO, like=Blank("ended", Type.I32, [place.extent], Interval(0, threads))
        )
        guard, index = less(end, integer(place.extent)), extreme("max", end, ZERO)
        ending = read(Update(none, [self._thread], [index], guard, ONE, _ADD, self._trip.origin), [place])
        return Running(_ADD, [place], ending, like=ending)

    def can_hold(self, term: Term, writes: Sequence[Tensor]) -> bool:
        """Whether all that it takes from earlier trips is what an atomic returns."""
        trip = self._trip
        moving = {trip.counter, *[v.state for v in trip.variables], *[p.state for p in trip.planes]}
        untouched = [plane.state for plane in trip.planes if plane.independent]
        return all(
            moving.isdisjoint(found.tensor.free)
            or found.tensor in untouched
            or (_is_old_value(found) and found.tensor.tensors[0] in writes and found.args == trip.threads)
            for found in reads_in([term])
        )

    def _in_batch(self, term: Term) -> Term:
        """What a thread computes once is looked up by each of its trips."""
        if term not in self._moved:
            self._moved[term] = inherit(self._move(term), origin_of(term))
        return self._moved[term]

    def _move(self, term: Term) -> Term:
        counter, carried = self._trip.counter, self._carried
        if term.free.isdisjoint([counter, *self._owners, *carried]):
            return term
        if term is counter or isinstance(term, Sum):
            offset, atoms = linear(term)
            own = {atom: n for atom, n in atoms.items() if self._is_per_thread(atom)}
            rest = [(n, self._in_batch(a)) for a, n in atoms.items() if a not in own and a is not counter]
            stride = atoms.get(counter, 0)
            base = weighted([(1, self._by_thread(form(0, own))), (-stride, self._start)])
            return weighted([(1, self._looked_up(base)), (stride, self._position), *rest], offset)
        if self._is_per_thread(term):
            return self._looked_up(self._by_thread(term))
        if isinstance(term, Read) and _is_old_value(term) and term.tensor.tensors[0] in self._olds:
            return read(*self._olds[term.tensor.tensors[0]])
        args = [self._in_batch(arg) for arg in term.args]
        if isinstance(term, Read) and isinstance(term.tensor, State) and term.tensor in carried:
            return read(carried[term.tensor][0], args)
        return rebuild(term, args)

    def _is_per_thread(self, term: Term) -> bool:
        return term.free <= self._outer and not term.free.isdisjoint(self._owners)

    def _looked_up(self, term: Term) -> Term:
        if not term.data:
            return substitute(term, {self._thread: self._owner})
        return read(define("own", [self._thread], term, origin=self._trip.origin), [self._owner])

    def _axes(self, axes: Sequence[Axis]) -> list[Axis]:
        return [self._place, *[axis for axis in axes if axis not in self._owners]]

    def _guard(self, guard: Term) -> Term:
        counted = [test for test in conjuncts(self._trip.guard) if self._is_per_thread(test)]
        tests = [self._in_batch(test) for test in conjuncts(guard) if test not in counted]
        return both(less(self._position, self._end), *tests)

    def write(self, plane: Stores, write: Update | Atomics, terms: Sequence[Term]) -> None:
        first, base = self._carried[plane.state]
        axes, guard = self._axes(write.axes), self._guard(terms[0])
        value, *index = map(self._in_batch, terms[1:])
        if isinstance(write, Atomics):
            atomics = Atomics(write.kind, write.element, base, axes, [guard, value, *index], write.origin)
            old = Result(atomics, "old", Blank("old", write.element, [axis.extent for axis in axes]))
            self._olds[write] = old, axes
            self._carried[plane.state] = first, Result(atomics, "memory", base)
            return
        if write.combine:
            value = unfused(write.combine, value)
        elif not plane.independent and not terms[1].free.isdisjoint([self._trip.counter, *self._carried]):
            guard = both(guard, self._is_last(base, axes, index, guard))
        self._carried[plane.state] = (
            first,
            Update(base, axes, index, guard, value, write.combine, write.origin),
        )

    def _is_last(self, target: Tensor, axes: Sequence[Axis], index: Sequence[Term], guard: Term) -> Term:
        """A thread may store to an element on several trips, and a scatter keeps no order."""
        state, points = State("last", Type.I64, target.shape), [Axis(extent) for extent in target.shape]
        last = Update(state, axes, index, guard, self._position, Monoid("max", Type.I64), self._trip.origin)
        self._carried[state] = define("last", points, ZERO, like=state), last
        return equal(read(last, index), self._position)

    def total(self, variable: Variable, monoid: Monoid, operand: Term) -> State:
        # Only the low bits of an integer sum are used.
        type = variable.type if monoid.name == "add" else monoid.type
        state = State(variable.state.name, type, variable.state.shape)
        guard, value = guarded(monoid, unfused(monoid, operand))
        index = [self._in_batch(axis) for axis in variable.axes]
        self._carried[state] = (
            define(state.name, variable.axes, monoid.identity, like=state),
            Update(
                state,
                self._axes(variable.axes),
                index,
                self._guard(guard),
                self._in_batch(value),
                monoid,
                origin_of(variable.following),
            ),
        )
        return state

    def loop(self) -> Loop:
        unfinished = less(weighted([(self._place.extent, self._number)]), self._end)
        return Loop(self._number, unfinished, self._carried, self._trip.origin, RAGGED)


def _is_old_value(found: Read) -> bool:
    return isinstance(found.tensor, Result) and found.tensor.key == "old"
