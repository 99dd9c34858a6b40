"""Tests the bounds of a short loop's accesses once, before it starts.

It does interval arithmetic at run time, over every trip and every lane, whether on or off. Each number on the
way must fit its type and 32 bits, so nothing wraps, here or in the loop.
"""

from __future__ import annotations

from functools import partial, reduce
from itertools import product
from typing import NamedTuple

from kraise_lab.analysis.intervals import Interval
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.llvm.writer import Operand, i64
from kraise_lab.ir import Region, Type, Value, ops
from kraise_lab.transforms.counters import counting, rising_counter

QUESTIONS = (ops.Coordinate, ops.Extent, ops.Stride)
"""They ask about the launch, and so can be answered anywhere."""

_LARGEST_COUNTER = 1 << 16


class _Span(NamedTuple):
    low: Operand
    high: Operand


class _Unforeseeable(Exception):
    pass


class Foresight:
    """For one access. The values from outside the loop must be at hand, and what it asks about the launch."""

    def __init__(self, plan: Plan, values: Values, loop: ops.Loop, op: ops.Access) -> None:
        self._plan, self._values, self._w, self._op = plan, values, values.w, op
        self._loop, self._counter = loop, rising_counter(loop)
        inside = list(Region([loop]).walk())
        self._params = {param for inner in inside if isinstance(inner, ops.Loop) for param in inner.params}
        self._computed = {v: o for o in inside if not isinstance(o, QUESTIONS) for v in o.results}
        self._spans: dict[Value, _Span] = {}
        self._conditions: list[Operand] = []

    def stays_inside(self, size: Operand) -> Operand | None:
        """Whether it will, in a buffer of this many bytes. None if that cannot be told."""
        w, address = self._w, self._op.address
        try:
            if address.members:
                return None
            if not any(s.extent for s in address.subscripts):
                low, high = self._bytes()
                end = w.binary("add", high, self._op.element.size * self._op.count - 1)
                self._below(_Span(low, end), size)
            elif address.offset.constant == 0 and all(s.extent for s in address.subscripts):
                for s in address.subscripts:
                    self._of(s.stride)
                    self._below(self._of(s.index), self._of(s.extent or s.index).low)
            else:
                return None
        except _Unforeseeable:
            return None
        return w.every(self._conditions)

    def _below(self, span: _Span, limit: Operand) -> None:
        w = self._w
        self._conditions += [w.binary("icmp sge", span.low, 0), w.binary("icmp slt", span.high, limit)]

    def _bytes(self) -> _Span:
        address = self._op.address
        total = self._of(address.offset)
        for s in address.subscripts:
            steps = self._fitting(self._combined("mul", self._of(s.index), self._of(s.stride)), Type.I64)
            total = self._combined("add", total, self._combined("mul", steps, _fixed(address.unit)))
        return total

    def _of(self, value: Value) -> _Span:
        if value not in self._spans:
            if not value.type.is_integer:
                raise _Unforeseeable
            self._spans[value] = self._fitting(self._found(value), value.type)
        return self._spans[value]

    def _fitting(self, span: _Span, type: Type) -> _Span:
        w, (low, high) = self._w, Interval.of(type).meet(Interval.of(Type.I32))
        self._conditions += [w.binary("icmp ule", w.binary("sub", end, low), high - low) for end in span]
        return span

    def _found(self, value: Value) -> _Span:
        op, is_literal = self._computed.get(value), self._values.is_literal(value)
        if is_literal or (op is None and value not in self._params):
            return self._given(value)
        if isinstance(op, ops.Read):
            return self._of(op.value)
        if isinstance(op, ops.Apply) and op.intrinsic == "cast":
            return self._of(op.args[0])
        if isinstance(op, ops.Apply) and op.intrinsic in ("add", "sub", "mul"):
            return self._combined(op.intrinsic, *map(self._of, op.args))
        if value is self._counter and self._values.is_uniform(value):
            start, limit, inclusive = counting(self._loop)
            last = self._w.binary("sub", self._of(limit).high, int(not inclusive))
            self._fitting(_Span(last, self._w.binary("add", last, 1)), value.type)
            return _Span(self._of(start).low, last)
        bounds = self._plan.ranges.at(self._op, value)
        if op or not self._values.is_uniform(value) or bounds.magnitude > _LARGEST_COUNTER:
            raise _Unforeseeable
        return _Span(*map(i64, bounds))

    def _given(self, value: Value) -> _Span:
        w, values, form = self._w, self._values, self._values.variation.of(value)
        if form.step is None:
            raise _Unforeseeable
        self._conditions.append(values.holds(value))
        rows = range(1 if form.is_uniform else values.gang.rows)
        firsts = [w.resize(values.first(value, row), "i64", value.type.is_signed) for row in rows]
        reach = form.step * (values.gang.length - 1)
        span = self._hull(firsts)
        return self._combined("add", span, _Span(i64(min(reach, 0)), i64(max(reach, 0)))) if reach else span

    def _combined(self, name: str, a: _Span, b: _Span) -> _Span:
        if name == "mul":
            return self._hull([self._w.binary(name, *pair) for pair in dict.fromkeys(product(a, b))])
        others = b if name == "add" else b[::-1]
        return _Span(*(self._w.binary(name, *pair) for pair in zip(a, others, strict=True)))

    def _hull(self, numbers: list[Operand]) -> _Span:
        return _Span(*(reduce(partial(self._w.overloaded, name), numbers) for name in ("smin", "smax")))


def trips_ahead(values: Values, loop: ops.Loop) -> Operand:
    """At least those of a loop with a uniform ``rising_counter``, if it is read as unsigned."""
    w, (start, limit, inclusive) = values.w, counting(loop)
    first, last = (w.resize(values.first(value), "i64", value.type.is_signed) for value in (start, limit))
    count = w.binary("sub", last, first)
    if not inclusive:
        return count
    is_endless = w.binary("icmp eq", last, limit.type.limits[1])
    return w.select(is_endless, i64(-1), w.binary("add", count, 1))


def _fixed(number: int) -> _Span:
    return _Span(i64(number), i64(number))
