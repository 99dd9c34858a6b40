"""Loops. A counted one becomes an axis; a short one whose steps differ is unrolled; the rest stay loops."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.ir import Space, Value, ops
from kraise_lab.ir.flow import observes_others
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import subtract
from kraise_lab.raising.algebra.logic import at_least_zero, both, conjuncts, select
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import reduction
from kraise_lab.raising.algebra.rules import apply_first
from kraise_lab.raising.algebra.tensors import Loop, State, Tensor, reachable
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ONE,
    TRUE,
    Axis,
    Monoid,
    Term,
    integer,
    reads_in,
)
from kraise_lab.raising.names import users_names
from kraise_lab.raising.problem import Problem
from kraise_lab.raising.symbolic import unrolling
from kraise_lab.raising.symbolic.carrying import Carrying, NeedsRegisters
from kraise_lab.raising.symbolic.closing import Closer
from kraise_lab.raising.symbolic.counting import Count, Counting
from kraise_lab.raising.symbolic.evaluator import Evaluator
from kraise_lab.raising.symbolic.meetings import NeedsInterleaving
from kraise_lab.raising.symbolic.memory import Place
from kraise_lab.raising.symbolic.ragged import RAGGED_RULES, RaggedTrip
from kraise_lab.raising.symbolic.storage import Plane
from kraise_lab.raising.symbolic.stragglers import STRAGGLER_RULES, MaskedTrip
from kraise_lab.raising.symbolic.trip_counts import MOST_TRIPS
from kraise_lab.raising.symbolic.warps import ANY

if TYPE_CHECKING:
    from kraise_lab.raising.journal import Journal

_COUNT = Monoid("add", INT)


class KernelEvaluator(Evaluator):
    def __init__(
        self,
        problem: Problem,
        carve: bool,
        interleaved: bool,
        journal: Journal | None = None,
        joined: Sequence[int] = (),
    ) -> None:
        super().__init__(problem, carve, interleaved, journal, joined)
        self._facts: dict[ops.Loop, LoopFacts] = {}
        self._too_long: set[ops.Loop] = set()

    def loop(self, op: ops.Loop) -> Sequence[Term]:
        if op not in self._facts:
            self._facts[op] = LoopFacts(graph_of(self.program), op, partial(self._is_fixed, op))
        facts = self._facts[op]
        if facts.synchronises or facts.crosses_blocks:
            self.memory.synchronise()
        for invariant in facts.invariants:
            self.evaluate(invariant)
        if self.problem.general or (self.interleaved and op is self.program.body.ops[-1]):
            return self._attempt(partial(self._masked_while, facts, None)) or []
        counting = Counting(self, facts) if facts.pure_header else None
        count = counting.count() if counting else None
        if counting is None or count is None:
            results = self._attempt(lambda _: self._unrolled(op, costs.MOST_UNROLLED_TRIPS, counted=False))
            if results is None:
                results = self._attempt(lambda _: self._walked(facts, counting))
            if results is None and counting:
                results = self._attempt(partial(self._ragged, facts, counting))
            if results is None:
                results = self._attempt(partial(self._masked_while, facts, counting))
            return results or []
        if count.trips <= 1:
            return self._unrolled(op, count.trips, counted=True) or []
        may_unroll = count.trips <= costs.SHORT_COUNT and self.work < costs.MOST_UNROLLING_WORK
        together = count if may_unroll else counting.aligned(count)
        results = self._attempt(partial(self._counted, facts, counting, together, may_unroll))
        return (self._unrolled(op, count.trips, counted=True) or []) if results is None else results

    def joinable_dimensions(self) -> list[int]:
        """Those along which a loop's variables and local arrays are best kept in one long row.

        In a row of only a block's width, a CPU's vectors are often left empty.
        """
        spaces = {buffer.space for buffer in self.program.buffers}
        if Space.SHARED in spaces or not unrolling.is_solitary(self.program.body.walk()):
            return []
        tensors = list(reachable(self.function(self.problem).roots))
        keeps_arrays = Space.LOCAL in spaces or any(isinstance(tensor, Loop) for tensor in tensors)
        return self.threads.joinable(tensors) if keeps_arrays else []

    def _is_fixed(self, loop: ops.Loop, load: ops.Load) -> bool:
        written = self.storage.written_in([*loop.header.walk(), *loop.body.walk()])
        return not any(plane in written for plane in self.storage.touched_by(load))

    def _attempt(
        self, strategy: Callable[[Sequence[Place]], Sequence[Term] | None], registers: Sequence[Place] = ()
    ) -> Sequence[Term] | None:
        """A strategy that gives None leaves no trace."""
        memory, remarks, fired = self.memory.copy(), len(self.remarks), self.record.fired.copy()
        mark = self.journal.mark() if self.journal else None
        try:
            results, registers = strategy(registers), ()
        except NeedsRegisters as need:
            results, registers = None, need.places
        if results is None:
            self.memory, self.record.fired = memory, fired
            del self.remarks[remarks:]
            if self.journal and mark:
                self.journal.rewind(mark)
        return self._attempt(strategy, registers) if registers else results

    # Unrolling

    def _unrolled(self, op: ops.Loop, most: int, counted: bool) -> Sequence[Term] | None:
        if op in self._too_long and not counted:
            return None
        for trip, alive, results in self._trips(op, None):
            if both(self.guard, alive) is FALSE or (counted and trip == most):
                return self._written_out(op, trip, results)
            is_tangled = alive.data or len(conjuncts(alive)) > costs.MOST_EXITS
            if not counted and (is_tangled or trip == most or self.work > costs.MOST_UNROLLING_WORK):
                break
        self._too_long.add(op)
        return None

    def _walked(self, facts: LoopFacts, counting: Counting | None) -> Sequence[Term] | None:
        """A walk along a short local array has known indices on each trip, though its data decide its end."""
        op, most = facts.loop, unrolling.longest_walk(facts, self.storage)
        since, before = len(self.memory.touches), None
        for trip, alive, results in self._trips(op, counting) if most else ():
            if both(self.guard, alive) is FALSE:
                return self._written_out(op, trip, results)
            now = unrolling.registers_among(self.memory.touches[since:])
            if now is None or now == before or trip == most or self.work > costs.MOST_WORK_ON_REGISTERS:
                break
            since, before = len(self.memory.touches), now if trip else None
        return None

    def _trips(self, op: ops.Loop, counting: Counting | None) -> Iterator[tuple[int, Term, list[Term]]]:
        """Before each trip: its number, the threads that make it, and the results of those that have left."""
        params = self.terms(op.initial)
        alive: Term = TRUE
        results: list[Term] = []
        for trip in itertools.count():
            with self.entering(op, alive):
                condition, exits = self.header(op, params)
            results = [select(alive, new, old) for new, old in zip(exits, results or exits, strict=True)]
            alive = both(alive, condition)
            if counting and counting.flags:  # No thread that is still here has skipped a step.
                known = counting.at(integer(trip))
                params = [known.get(param, term) for param, term in zip(op.params, params, strict=True)]
                with self.entering(op, alive):
                    alive = both(alive, self.header(op, params)[0])
            yield trip, alive, results
            with self.entering(op, alive):
                params = self.run(op.body)

    def _written_out(self, op: ops.Loop, trips: int, results: Sequence[Term]) -> Sequence[Term]:
        self.remark(
            op, f"a loop, unrolled {trips} times" if trips > 1 else "a loop that makes at most one trip"
        )
        return results

    # Counted loops

    def _counted(
        self, facts: LoopFacts, counting: Counting, count: Count, may_unroll: bool, registers: Sequence[Place]
    ) -> Sequence[Term] | None:
        op, trips, counter = facts.loop, count.trips, Axis(count.trips, "k")
        in_registers = [*filter(self.memory.is_in_registers, self.memory.written)]
        carrying = Carrying(self, facts, self._besides_inductions(facts), registers)
        trip = subtract(counter, count.delay)
        present = both(at_least_zero(trip), counting.has_not_broken(counter))
        known = counting.at(trip, at_least_zero(trip))
        with self.entering(op, present):
            condition = both(present, self.header(op, carrying.at_start(op.params, known))[0])
        self._run_trip(op, carrying, counter, condition)
        if may_unroll and unrolling.simplifies_indices(carrying.touched, counter, in_registers):
            return None
        carrying.ask_for_registers()
        carrying.find_independent(counter)
        closer = Closer(counter, carrying.variables, [*carrying.planes.values()], self.problem.size_limit)
        counts = [variable for value, variable in carrying.named.items() if value in known]
        lasting = [stores.state for plane, stores in carrying.planes.items() if self._outlasts(plane, facts)]
        lasting += [variable.state for variable in carrying.variables if variable not in counts]
        unclosed = [s for s in lasting if s not in closer.final_planes and s not in closer.final_values]
        sequential = [*closer.recurrent, *unclosed]
        if may_unroll and sequential and unrolling.trips_would_fuse(facts, carrying, counter, sequential):
            return None
        if self.work < costs.MOST_WORK_ON_REGISTERS and unrolling.passes_along(
            facts, carrying, counter, sequential
        ):
            return None
        values, planes = carrying.as_loop(counter, None, self._why_sequential(closer.recurrent))
        if not unclosed:
            self.remark(op, f"a loop of {trips} trips, which became an axis")
        carried = carrying.feeding([state for state in closer.recurrent if state in unclosed])
        closed = {state: value for state, value in closer.final_values.items() if state not in carried}
        made = integer(trips) if condition is TRUE else reduce_where(_COUNT, [counter], condition, ONE)
        finals = counting.at(made) | carrying.leave(values | closed, planes | closer.final_planes)
        return self.header(op, [finals[param] for param in op.params])[1]

    def _besides_inductions(self, facts: LoopFacts) -> dict[Value, Term]:
        first = zip(facts.loop.params, self.terms(facts.loop.initial), strict=True)
        return {param: term for param, term in first if param not in facts.inductions}

    def _run_trip(self, op: ops.Loop, carrying: Carrying, counter: Axis, condition: Term) -> None:
        with carrying.one_trip(counter):
            with self.entering(op, condition):
                following = dict(zip(op.params, self.run(op.body), strict=True))
            carrying.end_trip(condition, following)

    def _outlasts(self, plane: Plane, facts: LoopFacts) -> bool:
        """Whether what the loop leaves in a plane is likely to be used. A tile is usually written afresh."""
        if plane.space is Space.GLOBAL:
            return True
        outside = set(self.program.body.walk()).difference(facts.operations)
        return any(isinstance(op, ops.Load) and plane in self.storage.touched_by(op) for op in outside)

    def _why_sequential(self, recurrent: Sequence[State]) -> str:
        named = [state.name for state in recurrent if state.name in users_names(self.program)]
        names = ", ".join(dict.fromkeys(named)) or "a value" * bool(recurrent)
        reason = f"{names} depends on the trip before" if names else "its stores overlap from trip to trip"
        if any(state.type.is_float and state.type.size < 4 for state in recurrent):
            reason += " (16-bit floats round at every step, where a sum in float32 would be a reduction)"
        return reason

    # Ragged loops

    def _ragged(
        self, facts: LoopFacts, counting: Counting, registers: Sequence[Place]
    ) -> Sequence[Term] | None:
        may_flatten = unrolling.is_solitary(facts.operations) and self.problem.max_trips is None
        count = counting.own_count() if may_flatten else None
        if count is None or not any(self.threads.among(found) for found in reads_in([count])):
            return None
        op, counter = facts.loop, Axis(max(count.bounds.high, 2), "k")
        carrying = Carrying(self, facts, self._besides_inductions(facts), registers)
        self.header(op, carrying.at_start(op.params, counting.at(counter)))
        self._run_trip(op, carrying, counter, TRUE)
        if not any(
            counter in touch.place.index.free and touch.place.index.data for touch in carrying.touched
        ):
            return None  # In step, it needs no gather.
        carrying.find_independent(counter)
        stores = [*carrying.planes.values()]
        trip = RaggedTrip(counter, self.guard, self.threads.axes, carrying.variables, stores, self.origin(op))
        flat = apply_first(RAGGED_RULES, count, trip)
        if flat is None:
            return None
        finals = counting.at(count) | carrying.leave(*flat)
        return self.header(op, [finals[param] for param in op.params])[1]

    # Loops that stay loops

    def _masked_while(
        self, facts: LoopFacts, counting: Counting | None, registers: Sequence[Place]
    ) -> Sequence[Term]:
        op = facts.loop
        waits = next((inner for inner in facts.operations if observes_others(inner, self.used)), None)
        if waits and not self.interleaved and not (counting and counting.own_count()):
            start = self.enclosing[0][0] if self.enclosing else op
            raise NeedsInterleaving(start, waits, "threads may wait for each other in this loop")
        if facts.pure_header:
            carried, first = list(op.params), self.terms(op.initial)
        else:
            # The header runs once before the loop and then after each body, and its results are carried.
            self.header(op, self.terms(op.initial))
            results = dict.fromkeys([*op.header.yields, *facts.header_values_used_by_body()])
            carried = [value for value in results if value.constant is None]
            first = self.terms(carried)
        bound, most = self.problem.max_trips, counting.most_trips() if counting else None
        counter = Axis(
            min(MOST_TRIPS if bound is None else bound, MOST_TRIPS if most is None else most + 1), "k"
        )
        bounds = counting.bounds() if counting else None
        carrying = Carrying(self, facts, dict(zip(carried, first, strict=True)), registers, bounds)

        def test(values: Sequence[Term]) -> Term:
            self.bind(carried, values)
            return self.header(op, values)[0] if facts.pure_header else self.term(op.condition)

        # Threads that are still here have all made the same number of trips, so they can share a count.
        shared = counting.at(counter) if counting and most is not None else {}
        condition = test(carrying.at_start(carried, {p: t for p, t in shared.items() if p.type.is_integer}))
        with carrying.one_trip(counter):
            with self.entering(op, condition):
                following = self.run(op.body)
                if not facts.pure_header:
                    self.header(op, following)
                    following = self.terms(carried)
            carrying.end_trip(condition, dict(zip(carried, following, strict=True)))
        if not self.interleaved:
            carrying.ask_for_registers()
        finals = carrying.leave(*self._until_all_leave(facts, carrying, counter, condition))
        unfinished = test([*finals.values()])
        if bound is not None:
            self.fail(op, unfinished)
        return self.terms(op.exits)

    def _until_all_leave(
        self, facts: LoopFacts, carrying: Carrying, counter: Axis, condition: Term
    ) -> tuple[dict[State, Term], dict[State, Tensor]]:
        going, reason = both(self.guard, condition), "its trip count is known only at run time"
        if self.problem.max_trips is not None:
            return carrying.as_loop(counter, None, reason)
        if not self.interleaved and unrolling.is_solitary(facts.operations):
            trip = MaskedTrip(
                carrying, counter, self.guard, self.threads.axes, self.origin(facts.loop), reason
            )
            if split := apply_first(STRAGGLER_RULES, going, trip):
                return split
        anyone = reduction(ANY, [axis for axis in self.threads.axes if axis in going.free], going)
        return carrying.as_loop(counter, anyone, reason)
