"""Shuffles, votes, matches and reductions, in a gang that is one warp."""

from __future__ import annotations

from kraise_lab.backends.cpu.emit.arithmetic import Arithmetic, element_of, literal, stored_element
from kraise_lab.backends.cpu.emit.atomics import identity, reduced
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.emit.vectors import zero
from kraise_lab.backends.llvm.writer import TRUE, Operand, integers
from kraise_lab.ir import Type, ops
from kraise_lab.ir.formulas import apply, where

_WARP = ops.WARP_SIZE
_LANES = integers("i32", range(_WARP))


def exchange(values: Values, op: ops.WarpOp, mask: Operand) -> Operand:
    if isinstance(op, ops.Shuffle):
        offered = values.w.convert("zext", values.vector(op.value), stored_element(op.value.type))
        return values.w.convert("trunc", _shuffle(values, op, offered), element_of(op.value.type))
    w, named = values.w, values.operand(op.mask)
    present = w.binary("and", named, w.splat(w.bits(mask), named.lanes))
    if isinstance(op, ops.WarpReduce):
        return _reduce(values, op, mask, present)
    if isinstance(op, ops.Match):
        return _match(values, op, mask, w.splat(present, _WARP))
    assert isinstance(op, ops.Vote)
    ballot = w.binary("and", present, w.splat(w.bits(values.vector(op.predicate)), present.lanes))
    every, none = w.binary("icmp eq", ballot, present), w.binary("icmp eq", ballot, 0)
    return {"ballot": ballot, "all": every, "any": w.negated(none), "uni": w.binary("or", every, none)}[
        op.kind
    ]


def _shuffle(values: Values, op: ops.Shuffle, offered: Operand) -> Operand:
    w = values.w
    if values.is_uniform(op.result):
        return w.lane(offered, w.binary("and", values.first(op.lane), _WARP - 1))
    maker = Arithmetic(w, _WARP)
    own, amount, width = (
        maker.number(x, Type.I32) for x in (_LANES, *map(values.operand, (op.lane, op.width)))
    )
    last = width - 1 & _WARP - 1
    start, amount = own & (last ^ -1), amount & _WARP - 1
    source = {"idx": start | amount & last, "up": own - amount, "down": own + amount, "xor": own ^ amount}[
        op.kind
    ]
    is_inside = source >= start if op.kind == "up" else source <= own | last
    if op.kind == "idx" or not values.is_uniform(op.lane):
        pointers = w.advance(
            w.spilled(offered), maker.operand(where(is_inside, source, own)), offered.element
        )
        return w.load_some(offered.element, pointers, w.splat(TRUE, _WARP))
    # One fixed move for each bit of the amount. Where that is known, LLVM makes them one.
    moved = offered
    for bit in (1, 2, 4, 8, 16):
        lanes = [
            {"up": lane - bit, "down": lane + bit, "xor": lane ^ bit}[op.kind] % _WARP
            for lane in range(_WARP)
        ]
        is_set = w.binary("icmp ne", w.binary("and", values.first(op.lane), bit), 0)
        moved = w.select(is_set, w.shuffle(moved, lanes), moved)
    return w.select(maker.operand(is_inside), moved, offered)


def _reduce(values: Values, op: ops.WarpReduce, mask: Operand, present: Operand) -> Operand:
    w, type, offered = values.w, op.value.type, values.vector(op.value)
    if not present.lanes:
        return reduced(w, op.kind, type, offered, w.mask(present))
    maker, read = Arithmetic(w, _WARP), w.reader(offered)
    total = w.spilled(w.splat(literal(identity(op.kind, type), type), _WARP))
    with w.each_lane(mask) as lane:
        so_far, named = maker.number(w.load("i32", total, _WARP), type), maker.number(present, Type.U32)
        counts = (named >> maker.number(lane, Type.U32) & 1).equals(1)
        w.store(
            maker.operand(where(counts, apply(op.kind, so_far, maker.number(read(lane), type)), so_far)),
            total,
        )
    return w.load("i32", total, _WARP)


def _match(values: Values, op: ops.Match, mask: Operand, present: Operand) -> Operand:
    w, offered = values.w, values.w.to_bits(values.vector(op.value))
    with w.loop([w.bits(mask), zero(present)]) as loop:
        left, found = loop.params
        loop.leave_unless(w.binary("icmp ne", left, 0))
        alike = w.binary("icmp eq", offered, w.splat(w.lane(offered, w.first(left)), _WARP))
        rest = w.binary("and", left, w.binary("xor", w.bits(alike), -1))
        loop.following = [rest, w.select(alike, w.splat(w.bits(alike), _WARP), found)]
    equal = w.binary("and", found, present)
    return equal if op.kind == "any" else w.select(w.binary("icmp eq", equal, present), equal, zero(equal))
