"""The range of every integer, where it is defined and where it is used.

Each value has an interval, and a linear form over the values that are not sums. A condition that is known
to hold becomes a fact, ``form >= 0``, so ``t - step`` is not negative under ``if t >= step``. Loops are
widened to a fixed point. An undefined value counts as zero, so a reader must give it that value.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from kraise_lab.analysis.intervals import Interval, unwrapped
from kraise_lab.ir import Op, Program, Region, Type, Value, ops

Linear: TypeAlias = dict[Value | None, int]
"""The coefficient of each value. That of None is the constant term."""

_MAX_TERMS = 8
_MAX_FACTS = 24
_MAX_DEPTH = 16
_THRESHOLDS = (-(1 << 31), -(1 << 30), -1, 0, 1 << 30, (1 << 31) - 1)
# Stepping by 16 or less, a GPU thread would need years to count from half of this bound to its end.
_COUNTER_STEP, _COUNTER_BOUND = 16, 1 << 62


@dataclass
class _Context:
    """What holds at one place in the program."""

    facts: list[Linear]
    refined: dict[Value, Interval] = field(default_factory=dict)


class Ranges:
    def __init__(self, program: Program, given: Mapping[Value, Interval]) -> None:
        """``given`` bounds scalar parameters, coordinates, extents and strides."""
        self._given = given
        self._defined: dict[Value, Interval] = dict(given)
        self._forms: dict[Value, Linear] = {}
        self._contexts: dict[Op, _Context] = {}
        self._exact: dict[Op, bool] = {}
        self._definitions = {value: op for op in program.body.walk() for value in op.results}
        self._region(program.body, _Context([]))

    def of(self, value: Value) -> Interval:
        """Holds wherever the value is in scope."""
        if value.constant is not None:
            return Interval(int(value.constant), int(value.constant))
        return self._defined.get(value) or Interval.of(value.type)

    def at(self, op: Op, value: Value) -> Interval:
        """Holds whenever the operation runs."""
        return self._refine(value, self._contexts[op])

    def most_above(self, a: Value, b: Value) -> int:
        """The most that ``a - b`` can be, wherever both are in scope."""
        op = self._definitions.get(a)
        if isinstance(op, ops.Apply) and op.intrinsic == "min":
            return min(self.most_above(arg, b) for arg in op.args)
        return -self._least(_add(self._form(b), self._form(a), -1))

    def is_exact(self, op: ops.Apply) -> bool:
        """Whether an integer operation is known never to wrap."""
        return self._exact.get(op, False)

    def _region(self, region: Region, context: _Context) -> None:
        for op in region.ops:
            self._contexts[op] = context
            if isinstance(op, ops.If):
                self._branch(op, context)
            elif isinstance(op, ops.Loop):
                self._loop(op, context)
            elif len(op.results) == 1 and _is_tracked(op.result) and op.result not in self._given:
                self._forms.pop(op.result, None)
                self._defined[op.result] = self._evaluate(op, context) or Interval.of(op.result.type)

    def _evaluate(self, op: Op, context: _Context) -> Interval | None:
        match op:
            case ops.Undefined():
                return Interval(0, 0)
            case ops.Read():
                self._forms[op.result] = self._form(op.value)
                return self._refine(op.value, context)
            case ops.Barrier(kind="count"):
                return Interval(0, 1024)
            case ops.Apply(intrinsic="select"):
                return self._select(op, context)
            case ops.Apply() if op.result.type is Type.BOOL:
                return self._decide(op, context)
            case ops.Apply() if _is_tracked(op.args[0]):
                args = [self._refine(arg, context) for arg in op.args]
                bounds = unwrapped(op.intrinsic, args, op.result.type)
                form = self._combine(op)
                if bounds and form is not None:
                    bounds = self._tighten(bounds, form, context)
                self._exact[op] = bounds is not None and bounds.fits(op.result.type)
                if self._exact[op] and form is not None:
                    self._forms[op.result] = form
                return bounds if self._exact[op] else None
        return None

    def _select(self, op: ops.Apply, context: _Context) -> Interval:
        condition, *choices = op.args
        arms = [
            self._refine(choice, self._assuming(condition, truth, context))
            for truth, choice in zip((True, False), choices, strict=True)
            if self.of(condition).has(truth)
        ]
        return arms[0].join(arms[-1])

    def _decide(self, op: ops.Apply, context: _Context) -> Interval | None:
        logical = op.args[0].type is Type.BOOL and op.intrinsic in ("not", "and", "or")
        if not logical and (op.intrinsic not in _NEGATION or not op.args[0].type.is_integer):
            return None
        a, b = self._refine(op.args[0], context), self._refine(op.args[-1], context)
        if op.intrinsic == "not":
            return Interval(1 - a.high, 1 - a.low)
        if logical:
            return Interval(*map(min if op.intrinsic == "and" else max, a, b))
        if op.intrinsic in ("eq", "ne") and a == b and a.is_point:
            return Interval.at(int(op.intrinsic == "eq"))
        if op.intrinsic in ("eq", "ne"):
            return Interval.at(int(op.intrinsic == "ne")) if a.high < b.low or b.high < a.low else None
        if op.intrinsic in ("gt", "ge"):
            a, b = b, a
        gap = op.intrinsic in ("lt", "gt")
        return Interval(int(a.high + gap <= b.low), int(a.low + gap <= b.high))

    def _branch(self, op: ops.If, context: _Context) -> None:
        arms = []
        for truth, region in zip((True, False), op.regions, strict=True):
            inside = self._assuming(op.condition, truth, context)
            self._region(region, inside)
            if self.of(op.condition).has(truth):
                arms.append((region, inside))
        for position, result in enumerate(op.results):
            if _is_tracked(result):
                found = [self._refine(region.yields[position], inside) for region, inside in arms]
                self._defined[result] = found[0].join(found[-1])

    def _loop(self, op: ops.Loop, context: _Context) -> None:
        carried = [
            (param, self._refine(first, context), following)
            for param, first, following in zip(op.params, op.initial, op.body.yields, strict=True)
            if _is_tracked(param)
        ]
        for param, first, _ in carried:
            # Starting from what an outer loop's last pass found keeps nested loops polynomial.
            self._defined[param] = first.join(self._defined.get(param, first))
        grew = True
        while grew:
            header = _Context(context.facts)
            self._region(op.header, header)
            body = self._assuming(op.condition, True, header)
            self._region(op.body, body)
            widened = {
                param: _widen(
                    self.of(param), self._refine(following, body), self._cap(param, first, following)
                )
                for param, first, following in carried
            }
            grew = any(self.of(param) != bounds for param, bounds in widened.items())
            self._defined.update(widened)
        after = self._assuming(op.condition, False, header)
        for result, value in zip(op.results, op.exits, strict=True):
            if _is_tracked(result):
                self._defined[result] = self._refine(value, after)

    def _cap(self, param: Value, first: Interval, following: Value) -> Interval:
        if (
            param.type is Type.I64
            and first.magnitude < _COUNTER_BOUND // 2
            and self._counts(param, following)
        ):
            return Interval(-_COUNTER_BOUND, _COUNTER_BOUND)
        return Interval.of(param.type)

    def _counts(self, param: Value, value: Value, depth: int = 0) -> bool:
        """Whether the value is the parameter, moved by a few small steps at most."""
        op = self._definitions.get(value)
        sources: tuple[Value, ...] = ()
        if isinstance(op, ops.If):
            sources = tuple(arm.yields[op.results.index(value)] for arm in op.regions)
        elif isinstance(op, ops.Apply) and op.intrinsic in ("add", "sub"):
            sources = op.args[:1] if self.of(op.args[1]).magnitude <= _COUNTER_STEP else ()
        return value is param or (
            depth < 4 and bool(sources) and all(self._counts(param, source, depth + 1) for source in sources)
        )

    def _form(self, value: Value) -> Linear:
        if value.constant is not None:
            return {None: int(value.constant)}
        return self._forms.get(value, {value: 1})

    def _combine(self, op: ops.Apply) -> Linear | None:
        a, b = op.args[0], op.args[-1]
        if op.intrinsic in ("add", "sub"):
            form = _add(self._form(a), self._form(b), 1 if op.intrinsic == "add" else -1)
            return form if len(form) <= _MAX_TERMS else None
        if op.intrinsic in ("cast", "neg"):
            return _add({}, self._form(a), 1 if op.intrinsic == "cast" else -1)
        for factor, other in ((a, b), (b, a)):
            if op.intrinsic == "mul" and factor.constant is not None:
                return _add({}, self._form(other), int(factor.constant))
        return None

    def _least(self, form: Linear) -> int:
        return sum(
            factor if value is None else factor * self.of(value)[factor < 0] for value, factor in form.items()
        )

    def _tighten(self, bounds: Interval, form: Linear, context: _Context) -> Interval:
        low, high = bounds
        negated = _add({}, form, -1)
        for fact in ({}, *(f for f in context.facts if any(value in f for value in form if value))):
            low = max(low, self._least(_add(form, fact, -1)))
            high = min(high, -self._least(_add(negated, fact, -1)))
        # Facts that contradict each other mean dead code, where any answer is sound.
        return Interval(low, high) if low <= high else bounds

    def _refine(self, value: Value, context: _Context) -> Interval:
        if value.constant is not None or not context.facts:
            return self.of(value)
        if value not in context.refined:
            context.refined[value] = self._tighten(self.of(value), self._form(value), context)
        return context.refined[value]

    def _assuming(self, condition: Value, truth: bool, context: _Context) -> _Context:
        return _Context([*context.facts, *self._implied(condition, truth, 0)][-_MAX_FACTS:])

    def _implied(self, condition: Value, truth: bool, depth: int) -> Iterator[Linear]:
        op = self._definitions.get(condition)
        parts: list[tuple[Value, bool]] = []
        match op:
            case ops.Apply(intrinsic="not"):
                parts = [(op.args[0], not truth)]
            case ops.Apply(intrinsic="and" | "or") if truth == (op.intrinsic == "and"):
                parts = [(arg, truth) for arg in op.args]
            case ops.Apply(intrinsic="select"):
                parts = self._only_way(truth, *op.args)
            case ops.If():
                position = op.results.index(condition)
                parts = self._only_way(truth, op.condition, *(arm.yields[position] for arm in op.regions))
            case ops.Apply() if op.intrinsic in _NEGATION and op.args[0].type.is_integer:
                yield from self._compared(op.intrinsic if truth else _NEGATION[op.intrinsic], *op.args)
        for part, holds in parts if depth < _MAX_DEPTH else ():
            yield from self._implied(part, holds, depth + 1)

    def _only_way(self, truth: bool, choice: Value, *arms: Value) -> list[tuple[Value, bool]]:
        """What follows when a choice between two bools came out as ``truth``, and only one of them could."""
        ways = [
            [(choice, taken), (arm, truth)]
            for taken, arm in zip((True, False), arms, strict=True)
            if self.of(choice).has(taken) and self.of(arm).has(truth)
        ]
        return ways[0] if len(ways) == 1 else []

    def _compared(self, relation: str, a: Value, b: Value) -> Iterator[Linear]:
        above = _add(self._form(a), self._form(b), -1)
        below = _add({}, above, -1)
        if relation == "ne":
            forms = [form for form in (above, below) if self._least(form) >= 0]
        else:
            forms = {"gt": [above], "ge": [above], "lt": [below], "le": [below], "eq": [above, below]}[
                relation
            ]
        for form in forms:
            yield _add(form, {None: 1}, -1) if relation in ("gt", "lt", "ne") else form


_NEGATION = {"lt": "ge", "ge": "lt", "gt": "le", "le": "gt", "eq": "ne", "ne": "eq"}


def _is_tracked(value: Value) -> bool:
    return value.type.is_integer or value.type is Type.BOOL


def _add(a: Linear, b: Linear, factor: int) -> Linear:
    """``a + factor * b``."""
    total = dict(a)
    for value, coefficient in b.items():
        total[value] = total.get(value, 0) + factor * coefficient
    return {value: coefficient for value, coefficient in total.items() if coefficient}


def _widen(old: Interval, new: Interval, cap: Interval) -> Interval:
    steps = [step for step in _THRESHOLDS if cap.has(step)]
    low = max((step for step in steps if step <= new.low), default=cap.low)
    high = min((step for step in steps if step >= new.high), default=cap.high)
    return old.join(
        Interval(low if new.low < old.low else old.low, high if new.high > old.high else old.high)
    )
