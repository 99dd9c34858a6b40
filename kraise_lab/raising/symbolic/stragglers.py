"""The last few threads in a loop whose trips come from data.

In step, every trip costs a pass over all threads, however few are left. So the loop stops when they are few,
and a second one takes just those to the end.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import add, as_digits
from kraise_lab.raising.algebra.logic import both, extreme, less, select
from kraise_lab.raising.algebra.record import Origin
from kraise_lab.raising.algebra.rewrite import Rewriter, reduction, substitute, substitute_all
from kraise_lab.raising.algebra.rules import Rule
from kraise_lab.raising.algebra.tensors import (
    Blank,
    Loop,
    Result,
    Running,
    State,
    Tensor,
    Update,
    define,
    reachable,
    read,
)
from kraise_lab.raising.algebra.terms import (
    INT,
    ONE,
    ZERO,
    Axis,
    Monoid,
    Read,
    Reduce,
    Term,
    integer,
    reads_in,
    size_of,
)
from kraise_lab.raising.symbolic.carrying import Carrying
from kraise_lab.raising.symbolic.closing import Variable
from kraise_lab.raising.symbolic.ragged import Flattened
from kraise_lab.raising.symbolic.warps import ANY

_ADD = Monoid("add", INT)


class MaskedTrip(NamedTuple):
    """The body of a loop, evaluated once for the threads that are still in it."""

    carrying: Carrying
    counter: Axis
    guard: Term
    """The threads that reach the loop."""
    threads: tuple[Axis, ...]
    origin: Origin | None
    reason: str


def _in_two_loops(going: Term, trip: MaskedTrip) -> Flattened | None:
    threads, carrying, counter = trip.threads, trip.carrying, trip.counter
    few = costs.stragglers(size_of(threads), counter.extent)
    stores = _stores(going, trip) if few and going.free.issuperset(threads) else None
    if stores is None:
        return None
    # Stored, since a test that was made again might round otherwise, and find more threads than fit.
    left = Variable(
        State("left", Type.BOOL, [a.extent for a in threads]), threads, Type.BOOL, trip.guard, going
    )
    made = Variable(
        State("trips", Type.I32, (), Interval(0, counter.extent)), (), Type.I32, ZERO, add(counter, 1)
    )
    many = less(integer(few), reduction(_ADD, threads, select(left.current, ONE, ZERO)))
    values, planes = carrying.as_loop(counter, many, trip.reason, [left, made])
    tail = _Tail(trip, values.pop(left.state), few, values.pop(made.state))
    return tail.finish(going, stores, Flattened(values, planes))


def _stores(going: Term, trip: MaskedTrip) -> list[Update] | None:
    """Those of one trip, if it needs nothing else but each thread's own variables."""
    variables, planes = trip.carrying.variables, trip.carrying.planes.values()
    own = {variable.state for variable in variables}
    moving = {trip.counter, *own, *[plane.state for plane in planes]}
    terms = [going, *[variable.following for variable in variables]]
    tensors = reachable([*[found.tensor for found in reads_in(terms)], *[plane.last for plane in planes]])
    changing = [tensor for tensor in tensors if tensor.serial and not moving.isdisjoint(tensor.free)]
    stores = [t for t in changing if isinstance(t, Update) and (t.base in moving or t.base in changing)]
    reads = reads_in([*terms, *[term for store in stores for term in store.terms]])
    is_simple = (
        len(stores) == len(changing)
        and all(variable.axes == trip.threads for variable in variables)
        and all(set(trip.threads) <= set(store.axes) for store in stores)
        and all(found.args == trip.threads for found in reads if found.tensor in own)
    )
    return stores if is_simple else None


class _Tail:
    """The second loop. It has a lane for each thread that is left, and some spare."""

    def __init__(self, trip: MaskedTrip, left: Term, lanes: int, trips: Term) -> None:
        self._trip = trip
        self._lane = lane = Axis(lanes)
        self._counter = Axis(trip.counter.extent, trip.counter.name)
        self._now = extreme("min", add(trips, self._counter), integer(trip.counter.extent - 1))
        self._own: dict[Tensor, State] = {
            v.state: State(v.state.name, v.state.type, [lanes], v.state.bounds)
            for v in trip.carrying.variables
        }
        self._memory: dict[Tensor, Tensor] = {}

        thread = Axis(size_of(trip.threads))
        left = substitute(left, as_digits(thread, trip.threads))
        count = select(left, ONE, ZERO)
        ranks = Running(_ADD, [thread], count, like=Reduce(_ADD, (thread,), count))
        none = define("thread", [lane], ZERO, Blank("thread", Type.I32, [lanes], thread.bounds))
        numbers = Update(none, [thread], [add(read(ranks, [thread]), -1)], left, thread, origin=trip.origin)
        self._is_used = less(lane, read(ranks, [integer(thread.extent - 1)]))
        self._places = as_digits(read(numbers, [lane]), trip.threads)

    def finish(self, going: Term, stores: Sequence[Update], before: Flattened) -> Flattened:
        trip, lane = self._trip, self._lane
        planes = {p: State(p.state.name, p.state.type, p.state.shape) for p in trip.carrying.planes.values()}
        self._memory = {plane.state: state for plane, state in planes.items()}
        for store in stores:
            self._store(store)
        carried = {state: (before.planes[p.state], self._memory[p.last]) for p, state in planes.items()}
        for variable in trip.carrying.variables:
            state = self._own[variable.state]
            ends = self._in_lanes([before.values[variable.state], variable.following])
            first, following = (define(state.name, [lane], value, like=state) for value in ends)
            carried[state] = first, following
        anyone = reduction(ANY, [lane], both(self._is_used, *self._in_lanes([going])))
        loop = Loop(self._counter, anyone, carried, trip.origin, trip.reason)
        values = {state: self._put_back(state, value, loop) for state, value in before.values.items()}
        return Flattened(values, {plane.state: Result(loop, state, state) for plane, state in planes.items()})

    def _in_lanes(self, terms: Sequence[Term]) -> list[Term]:
        def moved(term: Term) -> Term | None:
            if not isinstance(term, Read):
                return None
            if term.tensor in self._own:
                return read(self._own[term.tensor], [self._lane])
            return read(self._memory.get(term.tensor, term.tensor), term.args)

        rewriter = Rewriter(moved, lambda term: term.data)
        return substitute_all(map(rewriter.visit, terms), {**self._places, self._trip.counter: self._now})

    def _store(self, store: Update) -> None:
        guard, value, *index = self._in_lanes(store.terms)
        axes = [self._lane, *[axis for axis in store.axes if axis not in self._trip.threads]]
        base, guard = self._memory[store.base], both(self._is_used, guard)
        self._memory[store] = Update(base, axes, index, guard, value, store.combine, store.origin)

    def _put_back(self, state: State, before: Term, loop: Loop) -> Term:
        threads, own = self._trip.threads, self._own[state]
        index, last = [self._places[axis] for axis in threads], read(Result(loop, own, own), [self._lane])
        whole = define(state.name, threads, before, like=state)
        return read(
            Update(whole, [self._lane], index, self._is_used, last, origin=self._trip.origin), threads
        )


STRAGGLER_RULES = (
    Rule(
        "let the last few threads finish a loop by themselves",
        "Once most threads have left, a trip over all of them is nearly all waste.",
        _in_two_loops,
    ),
)
