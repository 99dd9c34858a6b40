"""From SSA to statements with nested expressions.

A value with no name and one use, in its own region, waits to be written inside that use. Whatever would
change its meaning in the meantime (a store, after a load) first gives it a variable.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kraise_lab.backends.cuda.emit import arithmetic, calls, memory
from kraise_lab.backends.cuda.emit.heading import Heading, held_as
from kraise_lab.backends.cuda.emit.syntax import (
    C_TYPES,
    HALVES,
    Branch,
    Effect,
    Expr,
    Repeat,
    Statement,
    Variable,
    assignment,
    binary,
    call,
    cast,
    choice,
    converted,
    join,
    listed,
    literal,
    unary,
)
from kraise_lab.errors import Span
from kraise_lab.ir import Op, Region, Type, Value, ops, span_of

_BUILT_INS = {"thread": "threadIdx", "block": "blockIdx", "block_dim": "blockDim", "grid_dim": "gridDim"}
_MAX_PARTS = 60


def built_in(kind: str, axis: int) -> Expr:
    return join(Type.U32, f"{_BUILT_INS[kind]}.{'xyz'[axis]}")


def statements(heading: Heading) -> list[Statement]:
    uses: dict[Value, list[Region | None]] = defaultdict(list)
    _find_uses(heading.program.body, uses)
    writer = _Writer(heading, heading.program.body, dict(heading.scalars), uses)
    writer.flush(Effect.READS)
    return writer.out


def _find_uses(region: Region, uses: dict[Value, list[Region | None]], exits: bool = False) -> None:
    for op in region.ops:
        for value in op.operands:
            uses[value].append(region)
        for inner in op.regions:
            _find_uses(inner, uses, isinstance(op, ops.Loop) and inner is op.header)
    for position, value in enumerate(region.yields):
        uses[value].append(None if exits and position else region)


class _Writer:
    """Writes one region, leaving its yields to the caller."""

    def __init__(
        self,
        heading: Heading,
        region: Region,
        known: dict[Value, Expr],
        uses: dict[Value, list[Region | None]],
    ) -> None:
        self.heading, self.region, self.known, self.uses = heading, region, known, uses
        self.ranges = heading.ranges
        self.out: list[Statement] = []
        self.waiting: dict[Value, tuple[Expr, Span]] = {}
        for op in region.ops:
            self.operation(op)

    def nested(self, region: Region) -> _Writer:
        return _Writer(self.heading, region, self.known, self.uses)

    def take(self, value: Value) -> Expr:
        if value.constant is not None:
            return literal(value.constant, value.type)
        return self.waiting.pop(value)[0] if value in self.waiting else self.known[value]

    def typed(self, value: Value) -> Expr:
        return cast(self.take(value), value.type)

    def settled(self, value: Value) -> Expr:
        """An expression that may be evaluated any number of times."""
        if value in self.waiting:
            self.store(value, *self.waiting.pop(value))
        return self.take(value)

    def variable(self, value: Value) -> Variable:
        type = held_as(value, self.ranges)
        variable = Variable(value.name, C_TYPES[type])
        self.known[value] = join(type, variable)
        return variable

    def store(self, value: Value, expr: Expr, span: Span) -> None:
        target = self.variable(value)
        self.out.append(Statement(converted(expr, self.known[value].type), span, target))

    def flush(self, coming: Effect) -> None:
        """Writes out what may not move past something with this effect."""
        for value, (expr, _) in list(self.waiting.items()):
            if expr.effect and coming and Effect.ACTS in (expr.effect, coming):
                self.settled(value)

    def act(self, expr: Expr, span: Span) -> None:
        self.flush(Effect.ACTS)
        self.out.append(Statement(expr, span))

    def define(self, value: Value, expr: Expr, span: Span, cheap: bool = False) -> None:
        self.flush(expr.effect)
        uses = self.uses.get(value)
        if not uses:
            if expr.effect is Effect.ACTS:
                self.out.append(Statement(expr, span))
        elif expr.literal is not None or (cheap and not value.name):
            self.known[value] = expr
        elif expr.variable and (not value.name or expr.variable.name in ("", value.name)):
            expr.variable.name = expr.variable.name or value.name
            self.known[value] = expr
        elif uses == [self.region] and not value.name and len(expr.parts) < _MAX_PARTS:
            self.waiting[value] = replace(expr, spans=(*expr.spans, span)), span
        else:
            self.store(value, expr, span)

    def operation(self, op: Op) -> None:
        match op:
            case ops.Apply():
                self.apply(op)
            case ops.Read():
                self.define(op.result, self.take(op.value), op.span)
            case ops.Undefined():
                self.known[op.result] = literal(0, op.result.type)
            case ops.Coordinate():
                self.define(op.result, self.coordinate(op), span_of(op), cheap=True)
            case ops.Reference():
                buffer = op.buffer and join(Type.REF, self.heading.buffers[op.buffer])
                self.known[op.result] = (
                    unary(Type.REF, "(char*)", buffer) if buffer else literal(-1, Type.REF)
                )
            case ops.Extent() | ops.Stride():
                self.define(op.result, self.heading.dimension(op), span_of(op), cheap=True)
            case ops.Load() | ops.Store() | ops.Atomic():
                self.access(op)
            case ops.Print():
                args = [cast(self.settled(arg), arg.type) for arg in op.args]
                self.act(calls.printf(op, args), op.span)
            case ops.If():
                self.branch(op)
            case ops.Loop():
                self.loop(op)
            case _ if op.results:
                self.define(op.result, calls.collective(op, self.typed), op.span)
            case _:
                self.act(calls.collective(op, self.typed), op.span)

    def apply(self, op: ops.Apply) -> None:
        if op.intrinsic == "select" or (op.intrinsic in ("and", "or") and op.result.type is Type.BOOL):
            # ?:, && and || may skip an operand, but a shuffle or an atomic has to happen.
            self.flush(Effect.READS)
        args = [self.take(arg) for arg in op.args]
        if op.intrinsic == "select" and (decided := self.ranges.of(op.args[0])).low == decided.high:
            expr = args[2 - decided.low]
        else:
            expr = arithmetic.expression(op, args, self.ranges)
        unchanged = op.intrinsic == "cast" and expr is args[0] and len(expr.parts) == 1
        # Writing `i + 1` twice reads better than naming it.
        short_sum = op.intrinsic in ("add", "sub") and op.result.type.is_integer and len(expr.parts) <= 3
        self.define(op.result, expr, op.span, cheap=(unchanged or short_sum) and not expr.effect)

    def coordinate(self, op: ops.Coordinate) -> Expr:
        if op.kind != "range_dim":
            return built_in(op.kind, op.axis)
        if op.axis in self.heading.facts.ragged_axes:
            return self.heading.range_dim(op.axis)
        blocks = built_in("grid_dim", op.axis)
        blocks = blocks if self.heading.facts.small_grid else cast(blocks, Type.I64)
        return binary(blocks.type, blocks, "*", built_in("block_dim", op.axis))

    def access(self, op: ops.Load | ops.Store | ops.Atomic) -> None:
        # On NVIDIA's GPUs a volatile access is a relaxed atomic one, at the widest scope.
        volatile = op.volatile or op.is_atomic
        if isinstance(op, ops.Atomic):
            operand = self.settled if memory.needs_loop(op, self.heading) else self.take
            value = cast(operand(op.value), op.value.type)
            compare = cast(operand(op.compare), op.compare.type) if op.compare else None
            target = memory.element(op, self.heading, self.take)
            self.define(op.result, memory.atomic(op, self.heading, target, value, compare), op.span)
        elif op.caching:
            self.hinted(op)
        elif volatile and (op.count > 1 or op.element in HALVES):
            self.volatile_pieces(op)
        elif isinstance(op, ops.Store):
            target = memory.element(op, self.heading, self.take, volatile)
            if op.count == 1:
                stored = converted(self.take(op.values[0]), op.element)
            else:
                items = listed(*map(self.typed, op.values))
                stored = join(op.element, memory.pack(op.element, op.count) + "{{", *items, "}}")
            self.act(assignment(target, stored), op.span)
        else:
            source = memory.element(op, self.heading, self.take, volatile)
            source = replace(source, effect=max(source.effect, Effect.ACTS if volatile else Effect.READS))
            if op.count == 1:
                self.define(op.result, source, op.span)
                return
            self.flush(source.effect)
            loaded = Variable("pack", memory.pack(op.element, op.count))
            self.out.append(Statement(source, op.span, loaded))
            for position, result in enumerate(op.results):
                self.define(result, join(result.type, loaded, f".at[{position}]"), op.span, cheap=True)

    def hinted(self, op: ops.Load | ops.Store) -> None:
        pointer = join(Type.REF, "&", memory.element(op, self.heading, self.take))
        if isinstance(op, ops.Store):
            stored = self.typed(op.values[0])
            self.act(call(op.element, f"__st{op.caching}", pointer, stored, effect=Effect.ACTS), op.span)
        else:
            self.define(
                op.result, call(op.element, f"__ld{op.caching}", pointer, effect=Effect.ACTS), op.span
            )

    def volatile_pieces(self, op: ops.Load | ops.Store) -> None:
        """C++ cannot copy a volatile struct, so each element moves alone, as bits."""
        bits = Type.integer(op.element.bits, False)
        whole = memory.element(op, self.heading, self.settled)
        for position in range(op.count):
            piece = join(bits, f"((volatile {C_TYPES[bits]}*)&", whole, f")[{position}]", effect=Effect.ACTS)
            if isinstance(op, ops.Store):
                stored = call(bits, f"bit_cast<{C_TYPES[bits]}>", self.typed(op.values[position]))
                self.act(assignment(piece, stored), op.span)
            else:
                loaded = call(
                    op.element, f"bit_cast<{C_TYPES[op.element]}>", call(bits, f"({C_TYPES[bits]})", piece)
                )
                self.define(op.results[position], loaded, op.span)

    def branch(self, op: ops.If) -> None:
        condition = self.take(op.condition)
        arms = [self.nested(region) for region in op.regions]
        if len(op.results) == 1 and all(arm.is_expression() for arm in arms):
            type = held_as(op.result, self.ranges)
            a, b = (cast(arm.take(arm.region.yields[0]), type) for arm in arms)
            self.define(op.result, choice(condition, a, b), op.span)
            return
        for result in op.results:
            self.variable(result)
        for arm in arms:
            arm.assign(op.results, arm.region.yields, op.span)
        self.flush(Effect.ACTS)
        self.out.append(Branch(condition, op.span, then=arms[0].out, otherwise=arms[1].out))

    def is_expression(self) -> bool:
        others = (expr for value, (expr, _) in self.waiting.items() if value not in self.region.yields)
        return not self.out and all(expr.effect is not Effect.ACTS for expr in others)

    def loop(self, op: ops.Loop) -> None:
        for value in (*op.params, *op.results):
            self.variable(value)
        self.assign(op.params, op.initial, op.span)
        self.flush(Effect.ACTS)
        header = self.nested(op.header)
        condition = header.take(op.condition)
        header.flush(Effect.READS)
        body = self.nested(op.body)
        body.assign(op.params, op.body.yields, op.span)
        self.out.append(Repeat(condition, op.span, header=header.out, body=body.out, remark=op.remark))
        self.assign(op.results, op.exits, op.span)

    def assign(self, targets: Sequence[Value], sources: Sequence[Value], span: Span) -> None:
        """Assigns all at once: no source sees another's new value."""
        spans = [self.waiting[source][1] if source in self.waiting else span for source in sources]
        exprs = list(map(self.take, sources))
        self.flush(Effect.READS)
        overwritten: set[Variable] = set()
        copies = []
        for value, expr, place in zip(targets, exprs, spans, strict=True):
            target = self.known[value]
            assert target.variable
            expr = converted(expr, target.type)
            if overwritten.intersection(expr.variables):
                saved = Variable(value.name and f"next_{value.name}", target.variable.c_type)
                self.out.append(Statement(expr, place, saved))
                expr = join(target.type, saved)
            if expr.variable is not target.variable:
                overwritten.add(target.variable)
                copies.append(Statement(expr, place, target.variable))
        self.out += copies
