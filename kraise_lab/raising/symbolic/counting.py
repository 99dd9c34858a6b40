"""A loop's variables and its test as functions of the trip, found without running its body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kraise_lab.analysis.intervals import Interval, weighted_sum
from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.ir import Type, Value, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import apply
from kraise_lab.raising.algebra.integers import multiply, wrap
from kraise_lab.raising.algebra.linear import (
    add,
    form,
    linear,
    quotient,
    remainder,
    scale,
    subtract,
    weighted,
    weighted_bounds,
)
from kraise_lab.raising.algebra.logic import (
    assuming,
    both,
    constraints,
    either,
    less,
    negate,
    select,
)
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.tensors import State, read
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Axis,
    Const,
    Term,
    integer,
    next_serial,
)
from kraise_lab.raising.symbolic.evaluator import Evaluator
from kraise_lab.raising.symbolic.trip_counts import MOST_TRIPS, own_trip_count, trip_count


class Count(NamedTuple):
    trips: int
    delay: Term = ZERO
    """How many of them each thread waits before its first."""


class Counting:
    """For one entry into a loop whose header is pure.

    A ``break`` sets a flag that the header tests, and skips the step of the loop's variable. That variable is
    still an induction for as long as its thread is in the loop.
    """

    def __init__(self, evaluator: Evaluator, facts: LoopFacts) -> None:
        self._evaluator, self._loop = evaluator, facts.loop
        self._definitions = {result: op for op in facts.operations for result in op.results}
        self._first = dict(zip(self._loop.params, evaluator.terms(self._loop.initial), strict=True))
        loops = [self._loop, *[op for op in facts.operations if isinstance(op, ops.Loop)]]
        self._params = {param for loop in loops for param in loop.params}
        self._following = dict(zip(self._loop.params, self._loop.body.yields, strict=True))
        self.steps = {
            param: _signed(weighted([(sign, evaluator.term(value)) for sign, value in steps]), param)
            for param, steps in facts.inductions.items()
        }
        self.flags = [
            param
            for param, first in self._first.items()
            if first is FALSE and self._sketch([self._loop.condition], {param: TRUE}) == [FALSE]
        ]
        if self.flags:
            self.steps |= self._steps_until_break()
        self._cycles: dict[Value, list[Term]] = {}
        for period in range(costs.LONGEST_PERIOD, 1, -1):
            self._cycles |= self._cycle(period)

    def _sketch(self, values: Sequence[Value], params: Mapping[Value, Term]) -> list[Term]:
        """By arithmetic alone. What memory, inner loops and the other parameters give is unknown."""
        done = dict(params)

        def visit(value: Value) -> Term:
            if value not in done:
                done[value] = computed(value)
            return done[value]

        def computed(value: Value) -> Term:
            match op := self._definitions.get(value):
                case ops.Apply():
                    args = [visit(arg) for arg in op.args]
                    return apply(op.intrinsic, args, op.args[0].type, value.type, self._evaluator.guard)
                case ops.If():
                    place = op.results.index(value)
                    return select(*map(visit, (op.condition, *[arm.yields[place] for arm in op.regions])))
                case ops.Read():
                    return visit(op.value)
                case _ if isinstance(op, ops.PURE):
                    return self._evaluator.results(op)[0]
            return _unknown(value) if op or value in self._params else self._evaluator.term(value)

        return [visit(value) for value in values]

    def _stays(self, params: Mapping[Value, Term]) -> Term:
        """Whether a trip ends with no ``break``."""
        return negate(either(*self._sketch([self._following[flag] for flag in self.flags], params)))

    def _steps_until_break(self) -> dict[Value, Term]:
        began, steps = next_serial(), {}
        params = {param: FALSE if param in self.flags else _unknown(param) for param in self._first}
        others = [param for param in params if param.type.is_integer and param not in self.steps]
        # One sketch, so that the flags and the variables speak of the same unknowns.
        terms = self._sketch([self._following[param] for param in (*others, *self.flags)], params)
        stays = negate(either(*terms[len(others) :]))
        for param, following in zip(others, terms, strict=False):
            step = _signed(subtract(assuming(stays, following), params[param]), param)
            if all(not isinstance(item, State) or item.identity < began for item in step.free):
                steps[param] = step
        return steps

    def at(self, trip: Term, known: Term = TRUE) -> dict[Value, Term]:
        """The inductions, cycles and flags of a thread that has come so far."""
        inductions = {
            param: wrap(add(self._first[param], multiply(step, trip)), param.type, known)
            for param, step in self.steps.items()
        }
        cycles = {param: _periodic(values, trip) for param, values in self._cycles.items()}
        return inductions | cycles | dict.fromkeys(self.flags, FALSE)

    def _test(self, params: Mapping[Value, Term]) -> Term:
        touches = self._evaluator.memory.touches
        before = len(touches)
        terms = [params.get(param) or _unknown(param) for param in self._loop.params]
        condition = self._evaluator.header(self._loop, terms)[0]
        del touches[before:]
        return condition

    def _completes(self, trip: Term, delay: Term = ZERO) -> Term:
        params = self.at(subtract(trip, delay))
        return both(self._test(params), self._stays(params))

    def has_not_broken(self, counter: Axis) -> Term:
        """Before this trip. Only for a loop with a ``count``, whose breaks would repeat on later trips."""
        if not self.flags:
            return TRUE
        before = Axis(counter.extent)
        return either(less(counter, ONE), substitute(self._completes(before), {before: add(counter, -1)}))

    def count(self, delay: Term = ZERO) -> Count | None:
        """The most trips that any thread begins."""
        guard = self._evaluator.guard
        trips = trip_count(partial(self._completes, delay=delay), guard) if self.steps else None
        if trips is None:
            return None
        if self.flags and both(guard, self._test(self.at(integer(trips)))) is not FALSE:
            trips += 1
        return Count(trips, delay)

    def aligned(self, count: Count) -> Count:
        """Threads that start at different places wait, so that all are at one.

        In ``for j in range(i, n)`` every thread then reads the same ``x[j]``, and the triangle is a guard.
        """
        # A thread that breaks at once has still begun a trip, which may lie past the places that are counted.
        for param, step in () if self.flags else self.steps.items():
            if not isinstance(step, Const) or not (stride := step.bounds.low):
                continue
            atoms = linear(self._first[param])[1]
            lead = form(0, {a: n // stride for a, n in atoms.items() if n % stride == 0 and not a.data})
            delay = add(lead, -lead.bounds.low)
            together = self.count(delay) if 0 < delay.bounds.high < MOST_TRIPS else None
            if together and 0 < together.trips <= count.trips:
                return together
        return count

    def _cycle(self, period: int) -> dict[Value, list[Term]]:
        """The values of each integer that goes round this many constants, as the choice of a buffer does."""
        params = [p for p, first in self._first.items() if isinstance(first, Const) and p not in self.steps]
        while True:
            history = [{param: self._first[param] for param in params}]
            for _ in range(period):
                terms = self._sketch([self._following[param] for param in params], history[-1])
                history.append(dict(zip(params, terms, strict=True)))
            constant = [param for param in params if all(isinstance(h[param], Const) for h in history)]
            returning = [param for param in constant if history[-1][param] is history[0][param]]
            if len(returning) == len(params):
                return {p: [h[p] for h in history[:-1]] for p in params if self._first[p].type is INT}
            params = returning

    def own_count(self) -> Term | None:
        """The trips of each thread, if it knows them when it starts."""
        if self.flags or not self.steps:
            return None
        return own_trip_count(lambda trip: self._test(self.at(trip)))

    def most_trips(self) -> int | None:
        """By the header alone, which then stays false for the inductions of any later trip."""
        guard = self._evaluator.guard
        return trip_count(lambda trip: self._test(self.at(trip)), guard) if self.steps else None

    def bounds(self) -> dict[Value, Interval]:
        """A variable that steps towards its test stops within a step of it, and so may need fewer bits."""
        found = {}
        probes = {param: Axis(1 << 40) for param in self.steps if param.type is Type.I64}
        params = {param: add(probe, -(1 << 39)) for param, probe in probes.items()}
        condition = self._test(params) if probes else TRUE
        for param, probe in probes.items():
            start, step = self._first[param].bounds, self.steps[param].bounds
            for constraint in constraints(condition):
                weight = linear(constraint)[1].get(probe)
                if weight == (-1 if step[0] >= 0 else 1 if step[1] <= 0 else 0):
                    last = -weight * weighted_bounds([(1, constraint), (-weight, probe)])[1] - (1 << 39)
                    bounds = start.join(weighted_sum(last, [(1, step)]))
                    if bounds.magnitude < 1 << 38 and not self.flags:
                        found[param] = bounds
        return found


def _periodic(values: Sequence[Term], trip: Term) -> Term:
    """``values[trip % len(values)]``, as a remainder if it can be, or else as a sum of the jumps so far."""
    period = len(values)
    for start in range(period):
        first, *rest = (values[(start + n) % period].bounds.low for n in range(period))
        if rest == [first + (n + 1) * (rest[0] - first) for n in range(period - 1)]:
            return scale(remainder(add(trip, -start), period), rest[0] - first, first)
    jumps = [
        (values[n].bounds.low - values[n - 1].bounds.low, quotient(add(trip, -n % period), period))
        for n in range(period)
    ]
    return weighted(jumps, values[0].bounds.low)


def _signed(step: Term, param: Value) -> Term:
    return wrap(step, Type.integer(param.type.bits, signed=True))


def _unknown(value: Value) -> Term:
    return read(State(value.name, Type.I32 if value.type is Type.REF else value.type, ()), ())
