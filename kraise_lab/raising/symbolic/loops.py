"""Loops. A counted one becomes an axis; a short one whose steps differ is unrolled; the rest stay loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.intervals import Interval, weighted_sum
from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.analysis.loops import varying_axes
from kraise_lab.analysis.widths import needing_high_bits
from kraise_lab.ir import Op, Space, Type, Value, ops
from kraise_lab.ir.flow import observes_others
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.integers import multiply, wrap
from kraise_lab.raising.algebra.linear import add, form, linear, subtract, weighted, weighted_bounds
from kraise_lab.raising.algebra.logic import at_least_zero, both, conjuncts, constraints, given, select
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import reduction
from kraise_lab.raising.algebra.tensors import Loop, Result, State, Table, Tensor, read
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Axis,
    Const,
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
from kraise_lab.raising.symbolic.evaluator import Evaluator
from kraise_lab.raising.symbolic.meetings import NeedsInterleaving
from kraise_lab.raising.symbolic.memory import Touch
from kraise_lab.raising.symbolic.storage import Plane
from kraise_lab.raising.symbolic.trip_counts import MOST_TRIPS, trip_count
from kraise_lab.raising.symbolic.warps import ANY

if TYPE_CHECKING:
    from kraise_lab.raising.journal import Journal

_IRREGULAR = ("shl", "shr", "pow")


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
            return self._masked_while(facts)
        countable = facts.pure_header and facts.inductions
        trips = trip_count(partial(self._condition_at, facts), self.guard) if countable else None
        if trips is None:
            results = self._attempt(lambda: self._unrolled(op, costs.MOST_UNROLLED_TRIPS, counted=False))
            return self._masked_while(facts) if results is None else results
        if trips <= 1:
            return self._unrolled(op, trips, counted=True) or []
        may_unroll = trips <= costs.SHORT_COUNT and self.work < costs.MOST_UNROLLING_WORK
        delay, span = (ZERO, trips) if may_unroll else self._aligned(facts, trips)
        results = self._attempt(lambda: self._counted(facts, span, delay, may_unroll))
        return (self._unrolled(op, trips, counted=True) or []) if results is None else results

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

    def _header(self, op: ops.Loop, params: Sequence[Term]) -> tuple[Term, list[Term]]:
        self.bind(op.params, params)
        condition, *exits = self.run(op.header)
        return given(self.guard, condition), exits

    # Unrolling

    def _unrolled(self, op: ops.Loop, most: int, counted: bool) -> Sequence[Term] | None:
        if op in self._too_long and not counted:
            return None
        params = self.terms(op.initial)
        alive: Term = TRUE
        results: list[Term] = []
        for trip in range(most + 1):
            with self.entering(op, alive):
                condition, exits = self._header(op, params)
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

    def _step(self, facts: LoopFacts, param: Value) -> Term:
        step = weighted([(sign, self.term(value)) for sign, value in facts.inductions[param]])
        return wrap(step, Type.integer(param.type.bits, signed=True))

    def _induction(self, facts: LoopFacts, param: Value, trip: Term, known: Term = TRUE) -> Term:
        first = self.term(facts.loop.initial[facts.loop.params.index(param)])
        return wrap(add(first, multiply(self._step(facts, param), trip)), param.type, known)

    def _aligned(self, facts: LoopFacts, trips: int) -> tuple[Term, int]:
        """How long each thread waits so that all are at one place, and the trips that they then make.

        In ``for j in range(i, n)`` every thread then reads the same ``x[j]``, and the triangle is a guard.
        """
        for param in facts.inductions:
            step = self._step(facts, param)
            if not isinstance(step, Const) or not (stride := step.bounds.low):
                continue
            atoms = linear(self._induction(facts, param, ZERO))[1]
            lead = form(0, {a: n // stride for a, n in atoms.items() if n % stride == 0 and not a.data})
            delay = add(lead, -lead.bounds.low)
            if delay is not ZERO and delay.bounds.high < MOST_TRIPS:
                span = trip_count(partial(self._condition_at, facts, delay=delay), self.guard)
                if span and costs.is_worth_aligning(span, trips):
                    return delay, span
        return ZERO, trips

    def _condition_at(self, facts: LoopFacts, trip: Term, delay: Term = ZERO) -> Term:
        """Variables that are not inductions are unknown here."""
        params = [
            self._induction(facts, param, subtract(trip, delay)) if param in facts.inductions else _unknown(param)
            for param in facts.loop.params
        ]
        touches = len(self.memory.touches)
        condition = self._header(facts.loop, params)[0]
        del self.memory.touches[touches:]
        return condition

    def _counted(self, facts: LoopFacts, trips: int, delay: Term, may_unroll: bool) -> Sequence[Term] | None:
        op, counter = facts.loop, Axis(trips, "k")
        carried = [param for param in op.params if param not in facts.inductions]
        variables = self._variables(
            facts, carried, [self.term(op.initial[op.params.index(p)]) for p in carried]
        )
        planes = self._carry_planes(facts)
        touches = len(self.memory.touches)
        trip = subtract(counter, delay)
        begun = at_least_zero(trip)
        params = [
            variables[p].current if p in variables else self._induction(facts, p, trip, begun) for p in op.params
        ]
        with self.entering(op, begun):
            condition = both(begun, self._header(op, params)[0])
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
        lasting += [variable.state for variable in variables.values()]
        unclosed = [s for s in lasting if s not in closer.final_planes and s not in closer.final_values]
        sequential = [*closer.recurrent, *unclosed]
        if may_unroll and sequential and not _tangles(sequential, touched, trips):
            return None
        known = [state.name for state in closer.recurrent if state.name in users_names(self.program)]
        names = ", ".join(dict.fromkeys(known)) or "a value" * bool(closer.recurrent)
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
        finals = {param: self._induction(facts, param, made) for param in facts.inductions}
        finals |= {p: closer.final_values.get(v.state) or _result(loop, v) for p, v in variables.items()}
        return self._header(op, [finals[param] for param in op.params])[1]

    def _outlasts(self, plane: Plane, facts: LoopFacts) -> bool:
        """Whether what the loop leaves in a plane is likely to be used. A tile is usually written afresh."""
        if plane.space is not Space.LOCAL:
            return plane.space is Space.GLOBAL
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

    # Loops that stay loops

    def _masked_while(self, facts: LoopFacts) -> Sequence[Term]:
        op = facts.loop
        waits = next((inner for inner in facts.operations if observes_others(inner, self.used)), None)
        if waits and not self.interleaved:
            start = self.enclosing[0][0] if self.enclosing else op
            raise NeedsInterleaving(start, waits, "threads may wait for each other in this loop")
        if facts.pure_header:
            carried, first = list(op.params), self.terms(op.initial)
        else:
            # The header runs once before the loop and then after each body, and its results are carried.
            self._header(op, self.terms(op.initial))
            carried = [
                v
                for v in dict.fromkeys([*op.header.yields, *facts.header_values_used_by_body()])
                if v.constant is None
            ]
            first = self.terms(carried)
        bound = self.problem.max_trips
        counter = Axis(MOST_TRIPS if bound is None else bound, "k")
        variables = self._variables(
            facts, carried, first, self._induction_bounds(facts) if facts.pure_header else {}
        )
        planes = self._carry_planes(facts)

        def test(values: Sequence[Term]) -> Term:
            self.bind(carried, values)
            return self._header(op, values)[0] if facts.pure_header else self.term(op.condition)

        condition = test([variable.current for variable in variables.values()])
        with self._one_trip(op, counter, variables, planes):
            with self.entering(op, condition):
                following = self.run(op.body)
                if not facts.pure_header:
                    self._header(op, following)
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

    def _induction_bounds(self, facts: LoopFacts) -> Mapping[Value, Interval]:
        """A variable that steps towards its test stops within a step of it, and so may need fewer bits."""
        op, found = facts.loop, {}
        probes = {p: Axis(1 << 40) for p in facts.inductions if p.type is Type.I64}
        params = [add(probes[p], -(1 << 39)) if p in probes else _unknown(p) for p in op.params]
        touches = len(self.memory.touches)
        condition = self._header(op, params)[0] if probes else TRUE
        del self.memory.touches[touches:]
        for param, probe in probes.items():
            start = self._induction(facts, param, integer(0)).bounds
            step = weighted_bounds([(sign, self.term(value)) for sign, value in facts.inductions[param]])
            for constraint in constraints(condition):
                weight = linear(constraint)[1].get(probe)
                if weight == (-1 if step[0] >= 0 else 1 if step[1] <= 0 else 0):
                    last = -weight * weighted_bounds([(1, constraint), (-weight, probe)])[1] - (1 << 39)
                    bounds = start.join(weighted_sum(last, [(1, step)]))
                    if bounds.magnitude < 1 << 38:
                        found[param] = bounds
        return found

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


def _unknown(param: Value) -> Term:
    return read(State(param.name, Type.I32 if param.type is Type.REF else param.type, ()), ())


def _is_irregular(index: Term, counter: Axis) -> bool:
    """Whether it depends on the trip as ``1 << k`` does, which each trip alone would make constant."""
    atoms = [atom for atom in linear(index)[1] if atom is not counter and counter in atom.free]
    computed = any(
        is_op(part, name) for part in walk(atoms, lambda t: counter in t.free) for name in _IRREGULAR
    )
    return computed or any(
        isinstance(found.tensor, Table) and found.free == {counter} for found in reads_in(atoms)
    )
