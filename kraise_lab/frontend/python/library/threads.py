"""Where a thread is, and how threads wait for and talk to each other."""

from __future__ import annotations

from functools import partial
from typing import get_args

from kraise_lab.frontend.python import numbers
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.library.registry import VALUES, Call, function
from kraise_lab.frontend.python.refusals import Unsupported
from kraise_lab.frontend.python.things import Builtin, Number, Thing, Tuple, map_values
from kraise_lab.ir import Type, Value, ops

_ALL_LANES = numbers.literal(0xFFFFFFFF)
_WARP_SIZE = numbers.literal(ops.WARP_SIZE)
_COORDINATES: dict[str, ops.CoordinateKind] = {
    "threadIdx": "thread",
    "blockIdx": "block",
    "blockDim": "block_dim",
    "gridDim": "grid_dim",
}
_VOTES: dict[str, ops.VoteKind] = {"all": "all", "any": "any", "eq": "uni", "ballot": "ballot"}
_FENCES: dict[str, ops.Scope] = {"": "device", "_block": "block", "_system": "system"}


def _coordinate(kind: ops.CoordinateKind, axis: int, b: Emitter) -> Number:
    return Number(b.coordinate(kind, axis))


def _lane(b: Emitter) -> Number:
    linear = b.coordinate("thread", 2)
    for axis in (1, 0):
        linear = b.apply(
            "add", b.apply("mul", linear, b.coordinate("block_dim", axis)), b.coordinate("thread", axis)
        )
    return Number(b.apply("mod", linear, b.constant(ops.WARP_SIZE, Type.I32)))


VALUES.update(
    (f"cuda.{name}.{letter}", partial(_coordinate, kind, axis))
    for name, kind in _COORDINATES.items()
    for axis, letter in enumerate("xyz")
)
VALUES["cuda.laneid"] = _lane
VALUES["cuda.warpsize"] = lambda b: Number(b.constant(ops.WARP_SIZE, Type.I32))


@function("cuda.grid", "cuda.gridsize")
def _grid(call: Call, ndim: Thing) -> Thing:
    b, count = call.b, numbers.as_constant(call.b, ndim, f"the argument of {call.name}", "write 1, 2 or 3")
    if count not in (1, 2, 3):
        raise Unsupported(f"{call.name} takes the number of dimensions: 1, 2 or 3", f"write {call.name}(1)")

    def along(axis: int) -> Number:
        if call.name == "cuda.gridsize":
            return Number(b.coordinate("range_dim", axis))
        kinds: tuple[ops.CoordinateKind, ...] = ("block", "block_dim", "thread")
        block, size, thread = (b.cast(b.coordinate(kind, axis), Type.I64) for kind in kinds)
        return Number(b.apply("add", b.apply("mul", block, size), thread))

    return along(0) if count == 1 else Tuple(tuple(map(along, range(count))))


@function("cuda.syncthreads")
def _barrier(call: Call) -> None:
    call.b.emit(ops.Barrier(span=call.b.span))


def _counting_barrier(kind: ops.BarrierKind, call: Call, predicate: Thing) -> Number:
    b = call.b
    op = ops.Barrier(kind, numbers.truth(b, predicate), span=b.span)
    return Number(b.cast(b.emit(op, Type.I32 if kind == "count" else Type.BOOL).result, Type.I32))


def _fence(scope: ops.Scope, call: Call) -> None:
    call.b.emit(ops.Fence(scope=scope, span=call.b.span))


@function("cuda.nanosleep")
def _sleep(call: Call, ns: Thing) -> None:
    """It may last no time at all."""
    call.integer(ns)


@function("cuda.cg.this_grid")
def _this_grid(call: Call) -> Builtin:
    return Builtin("cuda.cg.grid_group")


@function("cuda.cg.grid_group.sync")
def _grid_sync(call: Call) -> None:
    call.b.emit(ops.GridSync(span=call.b.span))


def _mask(call: Call, mask: Thing) -> Value:
    return call.integer_as(mask, Type.U32, "the mask")


@function("cuda.syncwarp")
def _warp_sync(call: Call, mask: Thing = _ALL_LANES) -> None:
    call.b.emit(ops.WarpSync(_mask(call, mask), span=call.b.span))


def _shuffle(
    kind: ops.ShuffleKind, call: Call, mask: Thing, value: Thing, lane: Thing, width: Thing = _WARP_SIZE
) -> Thing:
    b, lanes = call.b, _mask(call, mask)
    source, size = call.integer_as(lane, Type.I32, "the lane"), call.integer_as(width, Type.I32, "the width")
    for item in value.items if isinstance(value, Tuple) else [value]:
        numbers.as_scalar(item, f"the value of {call.name}")

    def move(part: Value) -> Value:
        word = b.cast(part, Type.I32) if part.type is Type.BOOL else part
        moved = b.emit(ops.Shuffle(lanes, kind, word, source, size, span=b.span), word.type).result
        return numbers.cast(b, moved, part.type)

    return map_values(value, move)


def _shuffle_from(call: Call, mask: Thing, value: Thing, src_lane: Thing, width: Thing = _WARP_SIZE) -> Thing:
    return _shuffle("idx", call, mask, value, src_lane, width)


def _shuffle_by(
    kind: ops.ShuffleKind, call: Call, mask: Thing, value: Thing, delta: Thing, width: Thing = _WARP_SIZE
) -> Thing:
    return _shuffle(kind, call, mask, value, delta, width)


def _shuffle_across(
    call: Call, mask: Thing, value: Thing, lane_mask: Thing, width: Thing = _WARP_SIZE
) -> Thing:
    return _shuffle("xor", call, mask, value, lane_mask, width)


def _vote(kind: ops.VoteKind, call: Call, mask: Thing, predicate: Thing) -> Number:
    op = ops.Vote(_mask(call, mask), kind, numbers.truth(call.b, predicate), span=call.b.span)
    return Number(call.b.emit(op, Type.U32 if kind == "ballot" else Type.BOOL).result)


def _match(kind: ops.MatchKind, call: Call, mask: Thing, value: Thing) -> Thing:
    b, word = call.b, call.number(value, "the value").value
    if word.type.bits < 32:
        word = b.cast(word, Type.F32 if word.type.is_float else Type.I32)
    lanes = b.emit(ops.Match(_mask(call, mask), kind, word, span=b.span), Type.U32).result
    return (
        Number(lanes) if kind == "any" else Tuple((Number(lanes), Number(numbers.cast(b, lanes, Type.BOOL))))
    )


@function("cuda.activemask")
def _active_mask(call: Call) -> Number:
    return Number(call.b.emit(ops.ActiveMask(span=call.b.span), Type.U32).result)


@function("cuda.lanemask_lt")
def _lower_lanes(call: Call) -> Number:
    b, one = call.b, call.b.constant(1, Type.U32)
    return Number(b.apply("sub", b.apply("shl", one, b.cast(_lane(b).value, Type.U32)), one))


def _register() -> None:
    function("cuda.shfl_sync")(_shuffle_from)
    function("cuda.shfl_up_sync")(partial(_shuffle_by, "up"))
    function("cuda.shfl_down_sync")(partial(_shuffle_by, "down"))
    function("cuda.shfl_xor_sync")(_shuffle_across)
    for kind in get_args(ops.BarrierKind)[1:]:
        function(f"cuda.syncthreads_{kind}")(partial(_counting_barrier, kind))
    for suffix, scope in _FENCES.items():
        function(f"cuda.threadfence{suffix}")(partial(_fence, scope))
    for name, vote in _VOTES.items():
        function(f"cuda.{name}_sync")(partial(_vote, vote))
    for kind in get_args(ops.MatchKind):
        function(f"cuda.match_{kind}_sync")(partial(_match, kind))


_register()
