"""From variables and jumps to structured SSA.

A jump sets a flag that belongs to its block, and what it would skip runs under ``if not flag``. Where one
arm of a branch always jumps, the rest moves into the other arm, and the flag is usually left unused.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import TypeAlias

from kraise_lab.errors import Span
from kraise_lab.ir import ops
from kraise_lab.ir.draft import Block, Get, Leave, Set, Variable, While
from kraise_lab.ir.program import Op, Region, Value
from kraise_lab.ir.simplify import constant, same, simplify
from kraise_lab.ir.types import Type

Slot: TypeAlias = Variable | Value | Block
"""What has a current value: a variable, a value that is used outside its region, or a block's flag."""
State: TypeAlias = dict[Slot, Value]

TRUE, FALSE = constant(True, Type.BOOL), constant(False, Type.BOOL)


def structure(draft: Region) -> Region:
    _splice_plain_blocks(draft, {op.block for op in draft.walk() if isinstance(op, Leave)})
    body = Region()
    _Structurer(_escaping_values(draft)).sequence(draft.ops, body, {})
    return body


def _splice_plain_blocks(region: Region, targets: set[Block]) -> None:
    spliced: list[Op] = []
    for op in region.ops:
        for inner in op.regions:
            _splice_plain_blocks(inner, targets)
        spliced += op.body.ops if isinstance(op, Block) and op not in targets else [op]
    region.ops = spliced


def _escaping_values(draft: Region) -> set[Value]:
    escaping: set[Value] = set()
    visible: set[Value] = set()

    def visit(region: Region, tail: Sequence[Value] = ()) -> None:
        for op in region.ops:
            if isinstance(op, While):
                visit(op.header, op.operands)
                visit(op.body)
            else:
                escaping.update(value for value in op.operands if value not in visible)
                for inner in op.regions:
                    visit(inner)
            visible.update(op.results)
        escaping.update(value for value in tail if value not in visible)
        visible.difference_update(value for op in region.ops for value in op.results)

    visit(draft)
    return escaping.intersection(value for op in draft.walk() for value in op.results)


def _jumps_out(op: Op) -> list[Block]:
    inner = list(Region([op]).walk())
    own = {block for block in inner if isinstance(block, Block)}
    return list(dict.fromkeys(o.block for o in inner if isinstance(o, Leave) and o.block not in own))


def _always_jumps(region: Region) -> bool:
    return any(
        isinstance(op, Leave) or (isinstance(op, ops.If) and all(map(_always_jumps, op.regions)))
        for op in region.ops
    )


class _Structurer:
    def __init__(self, escaping: set[Value]) -> None:
        self.escaping = escaping
        self.renamed: dict[Value, Value] = {}

    def sequence(self, draft: Sequence[Op], out: Region, state: State) -> None:
        for position, op in enumerate(draft):
            if isinstance(op, Leave):
                state[op.block] = TRUE
                return
            if not op.regions:
                self.plain(op, out, state)
                continue
            rest = draft[position + 1 :]
            if isinstance(op, ops.If):
                condition = self.use(op.condition, op.span, out, state)
                jumps = [_always_jumps(arm) for arm in op.regions]
                if any(jumps):
                    arms = [
                        [*arm.ops, *(() if gone else rest)]
                        for arm, gone in zip(op.regions, jumps, strict=True)
                    ]
                    self.branch(condition, arms[0], arms[1], op.span, out, state)
                    return
                self.branch(condition, op.then.ops, op.otherwise.ops, op.span, out, state)
            elif isinstance(op, Block):
                state[op] = FALSE
                self.sequence(op.body.ops, out, state)
                del state[op]
            elif isinstance(op, While):
                self.loop(op, out, state)
            staying = self.staying(_jumps_out(op) if rest else [], op.span, out, state)
            if staying.constant is not True:
                self.branch(staying, rest, (), op.span, out, state, clear=_jumps_out(op))
                return

    def plain(self, op: Op, out: Region, state: State) -> None:
        if isinstance(op, Set):
            value = state[op.variable] = self.use(op.value, op.span, out, state)
            if value.constant is None:
                value.name = value.name or op.variable.name
        elif isinstance(op, Get):
            self.define(op.result, self.current(op.variable, op.span, out, state), state)
        else:
            new = copy(op)
            new.map_operands(lambda value: self.use(value, op.span, out, state))
            if isinstance(new, ops.Apply):
                folded = simplify(new.intrinsic, new.args, op.result.type, new.no_wrap)
                if folded:
                    self.define(op.result, folded, state)
                    return
            out.ops.append(new)
            new.results = tuple(map(copy, op.results))
            for old, result in zip(op.results, new.results, strict=True):
                self.define(old, result, state)

    def branch(
        self,
        condition: Value,
        then: Sequence[Op],
        otherwise: Sequence[Op],
        span: Span,
        out: Region,
        state: State,
        clear: Sequence[Block] = (),
    ) -> None:
        """``clear`` names the flags that are known to be false when the condition holds."""
        if condition.constant is not None:
            self.sequence(then if condition.constant else otherwise, out, state)
            return
        op = ops.If(condition, Region(), Region(), span=span)
        left, right = dict(state), dict(state)
        left.update(dict.fromkeys(clear, FALSE))
        self.sequence(then, op.then, left)
        self.sequence(otherwise, op.otherwise, right)
        out.ops.append(op)
        for slot in {**left, **right}:
            a, b = self.current(slot, span, op.then, left), self.current(slot, span, op.otherwise, right)
            if same(a, b):
                state[slot] = a
            elif same(a, TRUE) and same(b, FALSE):
                state[slot] = condition
            else:
                state[slot] = _fresh(slot)
                op.results += (state[slot],)
                op.then.yields += (a,)
                op.otherwise.yields += (b,)

    def loop(self, op: While, out: Region, state: State) -> None:
        inner = list(Region([op]).walk())
        flags = _jumps_out(op)
        slots: list[Slot] = [*dict.fromkeys(o.variable for o in inner if isinstance(o, Set)), *flags]
        slots += [value for o in inner for value in o.results if value in self.escaping]
        initial = tuple(self.current(slot, op.span, out, state) for slot in slots)
        loop = ops.Loop(initial, tuple(map(_fresh, slots)), Region(), Region(), span=op.span)
        inside = {**state, **dict(zip(slots, loop.params, strict=True))}

        # The header may have effects or faults, so it must not run again after a jump.
        going = Variable(Type.BOOL)
        inside[going] = FALSE
        test = [*op.header.ops, Set(going, op.condition or TRUE, span=op.span)]
        staying = self.staying(flags, op.span, loop.header, inside)
        self.branch(staying, test, (), op.span, loop.header, inside)
        loop.header.yields = (inside.pop(going), *(inside[slot] for slot in slots))

        inside.update(dict.fromkeys(flags, FALSE))
        self.sequence(op.body.ops, loop.body, inside)
        loop.body.yields = tuple(inside[slot] for slot in slots)
        loop.results = tuple(map(_fresh, slots))
        out.ops.append(loop)
        state.update(zip(slots, loop.results, strict=True))

    def staying(self, flags: Sequence[Block], span: Span, out: Region, state: State) -> Value:
        def apply(name: str, *args: Value) -> Value:
            value = simplify(name, args, Type.BOOL)
            if value is None:
                value = Value(Type.BOOL)
                out.ops.append(ops.Apply(name, args, span=span, results=(value,)))
            return value

        gone = FALSE
        for flag in flags:
            gone = apply("or", gone, state[flag])
        return apply("not", gone)

    def define(self, old: Value, new: Value, state: State) -> None:
        if new.constant is None:
            new.name = new.name or old.name
        if old in self.escaping:
            state[old] = new
        else:
            self.renamed[old] = new

    def use(self, value: Value, span: Span, out: Region, state: State) -> Value:
        if value in self.escaping:
            return self.current(value, span, out, state)
        return self.renamed.get(value, value)

    def current(self, slot: Slot, span: Span, out: Region, state: State) -> Value:
        if slot in state:
            return state[slot]
        out.ops.append(ops.Undefined(span=span, results=(_fresh(slot),)))
        return out.ops[-1].result


def _fresh(slot: Slot) -> Value:
    return Value(Type.BOOL, "done") if isinstance(slot, Block) else Value(slot.type, slot.name)
