"""Removes what building leaves behind: needless marks, values that never change, repeats and dead code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress

from kraise_lab.ir import ops
from kraise_lab.ir.flow import joins
from kraise_lab.ir.program import Op, Region, Value
from kraise_lab.ir.simplify import same, simplify


def clean_up(body: Region) -> None:
    _remove_dead(body)
    while _Forwarder(_possibly_undefined(body)).run(body):
        _remove_dead(body)


def _closure(seeds: Iterable[Value], edges: dict[Value, list[Value]]) -> set[Value]:
    reached = set(seeds)
    pending = list(reached)
    while pending:
        for value in edges.get(pending.pop(), ()):
            if value not in reached:
                reached.add(value)
                pending.append(value)
    return reached


def _possibly_undefined(body: Region) -> set[Value]:
    feeds: dict[Value, list[Value]] = defaultdict(list)
    for op in body.walk():
        for target, sources in joins(op):
            for source in sources:
                feeds[source].append(target)
    return _closure((op.result for op in body.walk() if isinstance(op, ops.Undefined)), feeds)


class _Forwarder:
    """Replaces each value that is known to equal an earlier one."""

    def __init__(self, possibly_undefined: set[Value]) -> None:
        self.possibly_undefined = possibly_undefined
        self.replacement: dict[Value, Value] = {}

    def run(self, body: Region) -> bool:
        self.region(body, {})
        return bool(self.replacement)

    def resolve(self, value: Value) -> Value:
        while value in self.replacement:
            value = self.replacement[value]
        return value

    def forward(self, old: Value, new: Value) -> None:
        self.replacement[old] = new
        if new.constant is None:
            new.name = new.name or old.name

    def region(self, region: Region, known: dict[Hashable, Value]) -> None:
        kept: list[Op] = []
        for op in region.ops:
            op.map_operands(self.resolve)
            if isinstance(op, ops.If):
                self.branch(op, known)
            elif isinstance(op, ops.Loop):
                self.loop(op, dict(known))
            elif equal := self.equal_value(op, known):
                self.forward(op.result, equal)
                continue
            kept.append(op)
        region.ops = kept
        region.yields = tuple(map(self.resolve, region.yields))

    def branch(self, op: ops.If, known: dict[Hashable, Value]) -> None:
        for arm in op.regions:
            self.region(arm, dict(known))
        for result, (a, b) in joins(op):
            if same(a, b):
                self.forward(result, a)

    def loop(self, op: ops.Loop, known: dict[Hashable, Value]) -> None:
        for param, first, following in zip(op.params, op.initial, op.body.yields, strict=True):
            if following is param or same(self.resolve(following), first):
                self.forward(param, first)
        self.region(op.header, known)
        self.region(op.body, known)
        inside = {*op.params, *(value for inner in op.header.ops for value in inner.results)}
        for result, value in zip(op.results, op.exits, strict=True):
            if value not in inside:
                self.forward(result, value)

    def equal_value(self, op: Op, known: dict[Hashable, Value]) -> Value | None:
        key: Hashable
        match op:
            case ops.Read():
                return None if op.value in self.possibly_undefined else op.value
            case ops.Apply():
                if folded := simplify(op.intrinsic, op.args, op.result.type, op.no_wrap):
                    return folded
                args = [arg if arg.constant is None else (arg.type, repr(arg.constant)) for arg in op.args]
                # Within one line only, so that each line keeps its own faults and its own IR.
                key = (op.intrinsic, op.result.type, op.no_wrap, op.span.line, *args)
            case ops.Coordinate():
                key = (op.kind, op.axis)
            case ops.Reference():
                key = op.buffer
            case ops.Extent() | ops.Stride():
                key = (type(op).__name__, op.buffer, op.axis)
            case _:
                return None
        earlier = known.setdefault(key, op.result)
        return None if earlier is op.result else earlier


def _matters(op: Op) -> bool:
    """Whether it must stay though nothing uses it. A load, a division or a loop can still go wrong."""
    if isinstance(op, ops.If):
        return any(_matters(inner) for arm in op.regions for inner in arm.ops)
    return op.may_divide_by_zero if isinstance(op, ops.Apply) else not isinstance(op, ops.PURE)


def _remove_dead(body: Region) -> None:
    needs: dict[Value, list[Value]] = defaultdict(list)
    roots: list[Value] = []
    for op in body.walk():
        uses = [op.condition] if isinstance(op, ops.Loop) else op.operands
        if _matters(op):
            roots += uses
        else:
            for result in op.results:
                needs[result] += uses
        for target, sources in joins(op):
            needs[target] += sources
    _sweep(body, _closure(roots, needs))


def _sweep(region: Region, live: set[Value]) -> None:
    def keep(values: Sequence[Value], like: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(compress(values, (value in live for value in like)))

    region.ops = [op for op in region.ops if not live.isdisjoint(op.results) or _matters(op)]
    for op in region.ops:
        if isinstance(op, ops.If):
            for arm in op.regions:
                arm.yields = keep(arm.yields, op.results)
        elif isinstance(op, ops.Loop):
            op.header.yields = (op.condition, *keep(op.exits, op.results))
            op.initial, op.body.yields = keep(op.initial, op.params), keep(op.body.yields, op.params)
            op.params = keep(op.params, op.params)
        else:
            continue
        op.results = keep(op.results, op.results)
        for inner in op.regions:
            _sweep(inner, live)
