"""Loops. A counted one becomes an axis; a short one whose steps differ is unrolled; the rest stay loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.analysis.loops import varying_axes
from kraise_lab.analysis.widths import needing_high_bits
from kraise_lab.ir import Op, Space, Type, Value, ops
from kraise_lab.ir.flow import observes_others
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import linear, subtract
from kraise_lab.raising.algebra.logic import at_least_zero, both, conjuncts, select
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import reduction
from kraise_lab.raising.algebra.rules import apply_first
from kraise_lab.raising.algebra.tensors import Loop, Result, State, Table, Tensor, read
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ONE,
    TRUE,
    Axis,
    Monoid,
    Term,
    Undefined,
    fitting,
    integer,
    is_op,
    reads_in,
    walk,
    zero,
)
from kraise_lab.raising.names import users_names
from kraise_lab.raising.problem import Problem
from kraise_lab.raising.symbolic.closing import Closer, Stores, Variable, as_tensor, trips_are_independent
from kraise_lab.raising.symbolic.counting import Count, Counting
from kraise_lab.raising.symbolic.evaluator import Evaluator
from kraise_lab.raising.symbolic.meetings import NeedsInterleaving
from kraise_lab.raising.symbolic.memory import Touch
from kraise_lab.raising.symbolic.ragged import RAGGED_RULES, RaggedTrip
from kraise_lab.raising.symbolic.storage import Plane
from kraise_lab.raising.symbolic.trip_counts import MOST_TRIPS
from kraise_lab.raising.symbolic.warps import ANY

if TYPE_CHECKING:
    from kraise_lab.raising.journal import Journal

_IRREGULAR = ("shl", "shr", "pow")
_SOLITARY = (*ops.PURE, ops.Access, ops.Assert, ops.Print, ops.If, ops.Loop)
"""The operations that neither meet other threads nor order memory."""


class KernelEvaluator(Evaluator):
    def __init__(
        self, problem: Problem, carve: bool, interleaved: bool, journal: Journal | None = None
    ) -> None:
        super().__init__(problem, carve, interleaved, journal)
        self._facts: dict[ops.Loop, LoopFacts] = {}
        self._wide = needing_high_bits(self.program)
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
            return self._masked_while(facts, None)
        counting = Counting(self, facts) if facts.pure_header else None
        count = counting.count() if counting else None
        if counting is None or count is None:
            results = self._attempt(lambda: self._unrolled(op, costs.MOST_UNROLLED_TRIPS, counted=False))
            if results is None and counting:
                results = self._attempt(lambda: self._ragged(facts, counting))
            return self._masked_while(facts, counting) if results is None else results
        if count.trips <= 1:
            return self._unrolled(op, count.trips, counted=True) or []
        may_unroll = count.trips <= costs.SHORT_COUNT and self.work < costs.MOST_UNROLLING_WORK
        together = count if may_unroll else counting.aligned(count)
        results = self._attempt(lambda: self._counted(facts, counting, together, may_unroll))
        return (self._unrolled(op, count.trips, counted=True) or []) if results is None else results

    def _is_fixed(self, loop: ops.Loop, load: ops.Load) -> bool:
        written = self.storage.written_in([*loop.header.walk(), *loop.body.walk()])
        return not any(plane in written for plane in self.storage.touched_by(load))

    def _attempt(self, strategy: Callable[[], Sequence[Term] | None]) -> Sequence[Term] | None:
        memory, remarks, fired = self.memory.copy(), len(self.remarks), self.record.fired.copy()
        mark = self.journal.mark() if self.journal else None
        results = strategy()
        if results is None:
            self.memory, self.record.fired = memory, fired
            del self.remarks[remarks:]
            if self.journal and mark:
                self.journal.rewind(mark)
        return results

    def _one_trip(
        self, op: ops.Loop, counter: Axis, variables: Mapping[Value, Variable], planes: Mapping[Plane, Stores]
    ) -> AbstractContextManager[None]:
        if not self.journal:
            return nullcontext()
        return self.journal.one_trip(op, counter, [*variables.values()], [*planes.values()])

    # Unrolling

    def _unrolled(self, op: ops.Loop, most: int, counted: bool) -> Sequence[Term] | None:
        if op in self._too_long and not counted:
            return None
        params = self.terms(op.initial)
        alive: Term = TRUE
        results: list[Term] = []
        for trip in range(most + 1):
            with self.entering(op, alive):
                condition, exits = self.header(op, params)
            results = [select(alive, new, old) for new, old in zip(exits, results or exits, strict=True)]
            alive = both(alive, condition)
            if both(self.guard, alive) is FALSE or (counted and trip == most):
                self.remark(
                    op, f"a loop, unrolled {trip} times" if trip > 1 else "a loop that makes at most one trip"
                )
                return results
            is_tangled = len(conjuncts(alive)) > costs.MOST_EXITS
            if not counted and (condition.data or is_tangled or self.work > costs.MOST_UNROLLING_WORK):
                break
            with self.entering(op, alive):
                params = self.run(op.body)
        self._too_long.add(op)
        return None

    # Counted loops

    def _counted(
        self, facts: LoopFacts, counting: Counting, count: Count, may_unroll: bool
    ) -> Sequence[Term] | None:
        op, trips, counter = facts.loop, count.trips, Axis(count.trips, "k")
        variables = self._variables_besides_inductions(facts)
        planes = self._carry_planes(facts)
        touches = len(self.memory.touches)
        trip = subtract(counter, count.delay)
        present = both(at_least_zero(trip), counting.has_not_broken(trip))
        known = counting.at(trip, at_least_zero(trip))
        with self.entering(op, present):
            condition = both(
                present, self.header(op, [known.get(p) or variables[p].current for p in op.params])[0]
            )
        with self._one_trip(op, counter, variables, planes):
            with self.entering(op, condition):
                following = dict(zip(op.params, self.run(op.body), strict=True))
            for param, variable in variables.items():
                variable.following = select(condition, following[param], variable.current)

        touched = self.memory.touches[touches:]
        if may_unroll and any(_is_irregular(touch.place.index, counter) for touch in touched):
            return None
        for plane, stores in planes.items():
            stores.last = self.memory[plane]
            stores.independent = self._is_independent(facts, plane, touched, counter)
        closer = Closer(counter, list(variables.values()), list(planes.values()), self.problem.size_limit)
        lasting = [stores.state for plane, stores in planes.items() if self._outlasts(plane, facts)]
        lasting += [variable.state for param, variable in variables.items() if param not in known]
        unclosed = [s for s in lasting if s not in closer.final_planes and s not in closer.final_values]
        sequential = [*closer.recurrent, *unclosed]
        if may_unroll and sequential and not _tangles(sequential, touched, trips):
            return None
        named = [state.name for state in closer.recurrent if state.name in users_names(self.program)]
        names = ", ".join(dict.fromkeys(named)) or "a value" * bool(closer.recurrent)
        reason = f"{names} depends on the trip before" if names else "its stores overlap from trip to trip"
        if any(state.type.is_float and state.type.size < 4 for state in closer.recurrent):
            reason += " (16-bit floats round at every step, where a sum in float32 would be a reduction)"
        loop = self._sequential(op, counter, None, variables, planes, reason, closer.final_planes)
        if not unclosed:
            self.remark(op, f"a loop of {trips} trips, which became an axis")
        made = (
            integer(trips)
            if condition is TRUE
            else reduce_where(Monoid("add", INT), [counter], condition, ONE)
        )
        finals = counting.at(made)
        finals |= {p: closer.final_values.get(v.state) or _result(loop, v) for p, v in variables.items()}
        return self.header(op, [finals[param] for param in op.params])[1]

    def _variables_besides_inductions(self, facts: LoopFacts) -> dict[Value, Variable]:
        first = dict(zip(facts.loop.params, self.terms(facts.loop.initial), strict=True))
        carried = [param for param in first if param not in facts.inductions]
        return self._variables(facts, carried, [first[param] for param in carried])

    def _outlasts(self, plane: Plane, facts: LoopFacts) -> bool:
        """Whether what the loop leaves in a plane is likely to be used. A tile is usually written afresh."""
        if plane.space is Space.GLOBAL:
            return True
        outside = set(self.program.body.walk()).difference(facts.operations)
        return any(isinstance(op, ops.Load) and plane in self.storage.touched_by(op) for op in outside)

    def _is_independent(
        self, facts: LoopFacts, plane: Plane, touched: Sequence[Touch], counter: Axis
    ) -> bool:
        if plane is self.failed or plane in self.storage.written_in(
            o for o in facts.operations if isinstance(o, ops.Access) and o.is_atomic
        ):
            return False
        talking = self.threads.thread_axes if facts.synchronises else ()
        others = frozenset(self.threads.axes if facts.crosses_blocks else talking)
        return trips_are_independent(
            [touch for touch in touched if touch.place.plane is plane], counter, others
        )

    # Ragged loops

    def _ragged(self, facts: LoopFacts, counting: Counting) -> Sequence[Term] | None:
        is_alone = all(isinstance(inner, _SOLITARY) for inner in facts.operations)
        count = counting.own_count() if is_alone and self.problem.max_trips is None else None
        if count is None or not any(self.threads.among(found) for found in reads_in([count])):
            return None
        op, counter = facts.loop, Axis(max(count.bounds.high, 2), "k")
        variables, planes = self._variables_besides_inductions(facts), self._carry_planes(facts)
        touches, known = len(self.memory.touches), counting.at(counter)
        self.header(op, [known.get(param) or variables[param].current for param in op.params])
        with self._one_trip(op, counter, variables, planes), self.entering(op, TRUE):
            following = dict(zip(op.params, self.run(op.body), strict=True))
            for param, variable in variables.items():
                variable.following = following[param]
        touched = self.memory.touches[touches:]
        if not any(counter in touch.place.index.free and touch.place.index.data for touch in touched):
            return None  # In step, it needs no gather.
        for plane, stores in planes.items():
            stores.last = self.memory[plane]
            stores.independent = self._is_independent(facts, plane, touched, counter)
        trip = RaggedTrip(
            counter, self.guard, self.threads.axes, [*variables.values()], [*planes.values()], self.origin(op)
        )
        flat = apply_first(RAGGED_RULES, count, trip)
        if flat is None:
            return None
        for plane, stores in planes.items():
            self.memory[plane] = flat.planes[stores.state]
        finals = counting.at(count) | {p: flat.values[v.state] for p, v in variables.items()}
        return self.header(op, [finals[param] for param in op.params])[1]

    # Loops that stay loops

    def _masked_while(self, facts: LoopFacts, counting: Counting | None) -> Sequence[Term]:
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
            carried = [
                v
                for v in dict.fromkeys([*op.header.yields, *facts.header_values_used_by_body()])
                if v.constant is None
            ]
            first = self.terms(carried)
        bound = self.problem.max_trips
        most = counting.most_trips() if counting else None
        counter = Axis(
            min(MOST_TRIPS if bound is None else bound, MOST_TRIPS if most is None else most + 1), "k"
        )
        variables = self._variables(facts, carried, first, counting.bounds() if counting else {})
        planes = self._carry_planes(facts)

        def test(values: Sequence[Term]) -> Term:
            self.bind(carried, values)
            return self.header(op, values)[0] if facts.pure_header else self.term(op.condition)

        # Threads that are still here have all made the same number of trips, so they can share a count.
        shared = counting.at(counter) if counting and most is not None else {}
        shared = {param: term for param, term in shared.items() if param.type.is_integer}
        condition = test([shared.get(param, variable.current) for param, variable in variables.items()])
        with self._one_trip(op, counter, variables, planes):
            with self.entering(op, condition):
                following = self.run(op.body)
                if not facts.pure_header:
                    self.header(op, following)
                    following = self.terms(carried)
            for variable, term in zip(variables.values(), following, strict=True):
                variable.following = select(condition, term, variable.current)
        for plane, stores in planes.items():
            stores.last = self.memory[plane]
        going = both(self.guard, condition)
        anyone = reduction(ANY, [axis for axis in self.threads.axes if axis in going.free], going)
        reason = "its trip count is known only at run time"
        loop = self._sequential(op, counter, anyone if bound is None else None, variables, planes, reason, {})
        unfinished = test([_result(loop, variable) for variable in variables.values()])
        if bound is not None:
            self.fail(op, unfinished)
        return self.terms(op.exits)

    def _variables(
        self,
        facts: LoopFacts,
        carried: Sequence[Value],
        first: Sequence[Term],
        bounds: Mapping[Value, Interval] | None = None,
    ) -> dict[Value, Variable]:
        varying = varying_axes(
            graph_of(self.program),
            facts.loop,
            lambda value: self.threads.among(self.term(value)),
            self._own_axes,
        )
        variables = {}
        for value, term in zip(carried, first, strict=True):
            along = varying[value] | varying[facts.loop.condition] | self.threads.among(term)
            axes = tuple(axis for axis in self.threads.axes if axis in along or self.problem.general)
            known = (bounds or {}).get(value)
            type = fitting(known) if known else Type.I32 if value.type is Type.REF else value.type
            if type.is_integer and type.bits == 64 and value not in self._wide:
                type, term = Type.I32, wrap(term, Type.I32)
            state = State(value.name or "_v", type, [axis.extent for axis in axes], known)
            start = zero(term.type) if isinstance(term, Undefined) else term
            variables[value] = Variable(state, axes, type, start, start)
        return variables

    def _own_axes(self, op: Op) -> Sequence[Axis]:
        if isinstance(op, ops.Coordinate):
            return self.threads.coordinate(op.kind, op.axis).axes
        if isinstance(op, ops.Load):
            return [axis for plane in self.storage.touched_by(op) for axis in plane.owners]
        if isinstance(op, ops.Barrier):
            return self.threads.block_axes
        return () if isinstance(op, (*ops.PURE, ops.GridSync)) else self.threads.axes

    def _carry_planes(self, facts: LoopFacts) -> dict[Plane, Stores]:
        written = self.storage.written_in(facts.operations)
        planes = {}
        for plane in written + [self.failed] * any(op in self.faults for op in facts.operations):
            first = self.memory[plane]
            self.memory[plane] = state = State(first.name, first.type, first.shape)
            planes[plane] = Stores(state, first, state, independent=False)
        return planes

    def _sequential(
        self,
        op: ops.Loop,
        counter: Axis,
        condition: Term | None,
        variables: Mapping[Value, Variable],
        planes: Mapping[Plane, Stores],
        reason: str,
        closed: Mapping[State, Tensor],
    ) -> Loop:
        """The loop as it is. Only the results that have no closed form, and are used, will keep it."""
        carried = {v.state: (as_tensor(v, v.first), as_tensor(v, v.following)) for v in variables.values()}
        carried |= {stores.state: (stores.first, stores.last) for stores in planes.values()}
        loop = Loop(counter, condition, carried, self.origin(op), reason)
        for plane, stores in planes.items():
            self.memory[plane] = closed.get(stores.state) or Result(loop, stores.state, stores.state)
        return loop


def _tangles(sequential: Sequence[State], touched: Sequence[Touch], trips: int) -> bool:
    """Whether the unrolled trips would take minutes to compile, as those of a sort or a cipher do."""
    chases = any(not touch.place.index.free.isdisjoint(sequential) for touch in touched)
    stores = sum(touch.writes and touch.place.plane.space is Space.LOCAL for touch in touched)
    return chases or trips * stores > costs.MOST_UNROLLED_LOCAL_STORES


def _result(loop: Loop, variable: Variable) -> Term:
    return read(Result(loop, variable.state, variable.state), variable.axes)


def _is_irregular(index: Term, counter: Axis) -> bool:
    """Whether it depends on the trip as ``1 << k`` does, which each trip alone would make constant."""
    atoms = [atom for atom in linear(index)[1] if atom is not counter and counter in atom.free]
    computed = any(
        is_op(part, name) for part in walk(atoms, lambda t: counter in t.free) for name in _IRREGULAR
    )
    return computed or any(
        isinstance(found.tensor, Table) and found.free == {counter} for found in reads_in(atoms)
    )
