"""What a loop hands from one trip to the next: a ``State`` for each variable and plane that it changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.analysis.loops import varying_axes
from kraise_lab.ir import Op, Space, Type, Value, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.logic import both, conjuncts, select
from kraise_lab.raising.algebra.tensors import Loop, Result, State, Tensor, Update, read
from kraise_lab.raising.algebra.terms import Axis, Const, Term, Undefined, fitting, zero
from kraise_lab.raising.symbolic.closing import Stores, Variable, as_tensor, trips_are_independent
from kraise_lab.raising.symbolic.evaluator import Evaluator
from kraise_lab.raising.symbolic.memory import Place, Touch
from kraise_lab.raising.symbolic.storage import Plane


class NeedsRegisters(Exception):
    """A loop keeps rewriting these elements of local arrays, and no others, so each is a variable."""

    def __init__(self, places: Sequence[Place]) -> None:
        self.places = places


class Carrying:
    """For one evaluation of a loop's body."""

    def __init__(
        self,
        evaluator: Evaluator,
        facts: LoopFacts,
        first: Mapping[Value, Term],
        registers: Sequence[Place],
        bounds: Mapping[Value, Interval] | None = None,
    ) -> None:
        self._evaluator, self._facts = evaluator, facts
        self.named = self._variables(first, bounds or {})
        memory, axes = evaluator.memory, evaluator.threads.axes
        self._registers = {
            place: _variable(
                place.plane.initial.name, axes, place.plane.type, memory.load(place, place.plane.type)
            )
            for place in registers
        }
        self._beneath = {place.plane: memory[place.plane] for place in registers}
        self.variables = [*self.named.values(), *self._registers.values()]
        self.planes: dict[Plane, Stores] = {}
        may_fail = any(op in evaluator.faults for op in facts.operations)
        for plane in evaluator.storage.written_in(facts.operations) + [evaluator.failed] * may_fail:
            if plane not in self._beneath:
                before = memory[plane]
                memory[plane] = state = State(before.name, before.type, before.shape)
                self.planes[plane] = Stores(state, before, state, independent=False)
        self._put_registers({v.state: v.current for v in self._registers.values()})
        self._touches = len(memory.touches)
        self.touched: list[Touch] = []

    def _variables(
        self, first: Mapping[Value, Term], bounds: Mapping[Value, Interval]
    ) -> dict[Value, Variable]:
        evaluator, loop, threads = self._evaluator, self._facts.loop, self._evaluator.threads
        varying = varying_axes(
            graph_of(evaluator.program),
            loop,
            lambda value: threads.among(evaluator.term(value)),
            self._own_axes,
        )
        variables = {}
        for value, term in first.items():
            along = varying[value] | varying[loop.condition] | threads.among(term)
            axes = tuple(axis for axis in threads.axes if axis in along or evaluator.problem.general)
            known = bounds.get(value)
            type = fitting(known) if known else Type.I32 if value.type is Type.REF else value.type
            if type.is_integer and type.bits == 64 and value not in evaluator.wide:
                type, term = Type.I32, wrap(term, Type.I32)
            variables[value] = _variable(value.name or "_v", axes, type, term, known)
        return variables

    def _own_axes(self, op: Op) -> Sequence[Axis]:
        threads = self._evaluator.threads
        if isinstance(op, ops.Coordinate):
            return threads.coordinate(op.kind, op.axis).axes
        if isinstance(op, ops.Load):
            return [axis for plane in self._evaluator.storage.touched_by(op) for axis in plane.owners]
        if isinstance(op, ops.Barrier):
            return threads.block_axes
        return () if isinstance(op, (*ops.PURE, ops.GridSync)) else threads.axes

    def _put_registers(self, values: Mapping[State, Term]) -> None:
        memory = self._evaluator.memory
        for plane, tensor in self._beneath.items():
            memory[plane] = tensor
        for place, variable in self._registers.items():
            memory.store(place, [values[variable.state]], variable.type)

    def at_start(self, values: Sequence[Value], known: Mapping[Value, Term]) -> list[Term]:
        return [known.get(value) or self.named[value].current for value in values]

    def one_trip(self, counter: Axis) -> AbstractContextManager[None]:
        if not (journal := self._evaluator.journal):
            return nullcontext()
        return journal.one_trip(self._facts.loop, counter, self.variables, [*self.planes.values()])

    def end_trip(self, condition: Term, following: Mapping[Value, Term]) -> None:
        """The body has run where the condition holds."""
        memory = self._evaluator.memory
        self.touched = memory.touches[self._touches :]
        for value, variable in self.named.items():
            variable.following = select(condition, following[value], variable.current)
        for place, variable in self._registers.items():
            variable.following = memory.load(place, variable.type)
        for plane, stores in self.planes.items():
            stores.last = memory[plane]

    def ask_for_registers(self) -> None:
        places = [place for plane in self.planes for place in self._recurrent_elements(plane)]
        if places and not self._registers:
            raise NeedsRegisters(places)

    def _recurrent_elements(self, plane: Plane) -> list[Place]:
        touches = [touch for touch in self.touched if touch.place.plane is plane]
        places = {touch.place.index: touch.place for touch in touches if touch.writes}
        if plane.space is not Space.LOCAL or len(places) > costs.MOST_REGISTERS:
            return []
        is_fixed = all(isinstance(index, Const) and 0 <= index.value < plane.length for index in places)
        if not is_fixed or any(touch.place.index.data for touch in touches):
            return []
        stores, tensor = self.planes[plane], self.planes[plane].last
        while isinstance(tensor, Update) and all(stores.state not in term.free for term in tensor.terms):
            tensor = tensor.base
        guard = self._evaluator.guard
        return [] if tensor is stores.state else [replace(place, guard=guard) for place in places.values()]

    def find_independent(self, counter: Axis) -> None:
        facts, evaluator = self._facts, self._evaluator
        atomic = evaluator.storage.written_in(
            op for op in facts.operations if isinstance(op, ops.Access) and op.is_atomic
        )
        talking = evaluator.threads.thread_axes if facts.synchronises else ()
        others = frozenset(evaluator.threads.axes if facts.crosses_blocks else talking)
        for plane, stores in self.planes.items():
            if plane is not evaluator.failed and plane not in atomic:
                touches = [touch for touch in self.touched if touch.place.plane is plane]
                stores.independent = trips_are_independent(touches, counter, others)

    def as_loop(
        self, counter: Axis, condition: Term | None, reason: str, extra: Sequence[Variable] = ()
    ) -> tuple[dict[State, Term], dict[State, Tensor]]:
        """What the loop leaves if it runs as it is. Only the results that are used will keep it."""
        variables = [*self.variables, *extra]
        carried = {v.state: (as_tensor(v, v.first), as_tensor(v, self._in_context(v))) for v in variables}
        carried |= {stores.state: (stores.first, stores.last) for stores in self.planes.values()}
        loop = Loop(counter, condition, carried, self._evaluator.origin(self._facts.loop), reason)
        values = {v.state: read(Result(loop, v.state, v.state), v.axes) for v in variables}
        return values, {s.state: Result(loop, s.state, s.state) for s in self.planes.values()}

    def _in_context(self, variable: Variable) -> Term:
        """Under the tests of outer loops, which show that a tile has been filled on this trip."""
        threads = self._evaluator.threads
        tests = [test for test in conjuncts(self._evaluator.guard) if not test.data and threads.among(test)]
        moving = [
            test
            for test in tests
            if test.free - threads.among(test) and threads.among(test) <= {*variable.axes}
        ]
        return select(both(*moving), variable.following, variable.current)

    def feeding(self, states: Sequence[State]) -> set[State]:
        """The states that a loop would have to carry to compute these."""
        needs = {v.state: v.following.free for v in self.variables}
        needs |= {stores.state: stores.last.free for stores in self.planes.values()}
        found = list(states)
        for state in found:
            found += [other for other in needs if other in needs[state] and other not in found]
        return set(found)

    def leave(self, values: Mapping[State, Term], planes: Mapping[State, Tensor]) -> dict[Value, Term]:
        """Puts the loop's results in memory, and gives those of its variables."""
        for plane, stores in self.planes.items():
            self._evaluator.memory[plane] = planes[stores.state]
        self._put_registers(values)
        return {value: values[variable.state] for value, variable in self.named.items()}


def _variable(
    name: str, axes: tuple[Axis, ...], type: Type, first: Term, bounds: Interval | None = None
) -> Variable:
    start = zero(first.type) if isinstance(first, Undefined) else first
    return Variable(State(name, type, [axis.extent for axis in axes], bounds), axes, type, start, start)
