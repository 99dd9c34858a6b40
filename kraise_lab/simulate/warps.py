"""What shuffles, votes, matches and reductions give, once it is known which lanes take part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.ir import Array, ops
from kraise_lab.simulate.faults import MaskFault
from kraise_lab.simulate.groups import Group
from kraise_lab.simulate.origins import Origin, Origins
from kraise_lab.simulate.threads import FULL_MASK, LANE_BITS, Batch, Threads, warp_masks
from kraise_lab.simulate.values import DEFINED, at, bits, data_of, either, split, spread, taint

LANES = np.arange(ops.WARP_SIZE)
LANE_MASKS = (1 << LANES).astype(np.uint32)
_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@dataclass(slots=True, eq=False)
class Party:
    """A group at a warp operation. Both masks are u32, for each thread or for all."""

    op: ops.WarpOp
    group: Group
    masks: Any
    present: Any
    """The lanes that do it with this thread, itself included."""


@dataclass(slots=True, eq=False)
class Exchange:
    """What a party handed in and got. Each has an item for each thread, or is a scalar where all agree."""

    op: ops.WarpOp | ops.Barrier
    threads: Threads
    masks: Any
    present: Any
    given: Any
    """It is ``Tainted`` where it is undefined, and so is ``got``."""
    got: Any
    amount: Any = 0
    """A shuffle's lane, delta or lane mask."""
    width: Any = ops.WARP_SIZE

    @classmethod
    def of(cls, party: Party) -> Exchange:
        op, values = party.op, party.group.values
        rest = [data_of(values[op.lane]), data_of(values[op.width])] if isinstance(op, ops.Shuffle) else []
        given, got = values[op.operands[1]], values[op.result]
        return cls(op, party.group.threads, party.masks, party.present, given, got, *rest)

    @classmethod
    def of_vote(cls, op: ops.Barrier, group: Group) -> Exchange:
        given, got = group.values[op.operands[0]], group.values[op.result]
        return cls(op, group.threads, FULL_MASK, FULL_MASK, given, got)

    @property
    def sources(self) -> Array:
        """The lane that each thread reads. It is its own if that would be out of range, or none is read."""
        own = self.threads.lanes & ops.WARP_SIZE - 1
        if not isinstance(self.op, ops.Shuffle):
            return own
        return _source_lanes(self.op.kind, own, self.amount, self.width)

    def links(self, positions: Array) -> tuple[Array, Array]:
        """Whose values these threads of a warp operation get: pairs of a position and a lane of the batch."""
        first = self.threads.lanes[positions] & -ops.WARP_SIZE
        present = spread(self.present, len(self.threads))[positions]
        if isinstance(self.op, ops.Shuffle):
            sources = self.sources[positions]
            there = present & LANE_MASKS[sources] != 0
            return positions[there], (first + sources)[there]
        rows, sources = (present[:, None] & LANE_MASKS).nonzero()
        return positions[rows], first[rows] + sources


def own_bits(lanes: Array) -> Array:
    return LANE_MASKS.take(lanes & ops.WARP_SIZE - 1)


def width_fault(op: ops.Shuffle, group: Group, masks: Any) -> MaskFault | None:
    """A width must be a power of two, and at most a warp."""
    if op.width.constant in ops.SHUFFLE_WIDTHS:
        return None
    (widths, origins), threads = split(group.values[op.width]), group.threads
    faulty = spread(~np.isin(widths, ops.SHUFFLE_WIDTHS)[()], len(threads))
    if origins is not None:
        faulty = faulty & (origins == DEFINED)
    if not faulty.any():
        return None
    first = int(faulty.argmax())
    lanes = int(own_bits(threads.lanes)[faulty & (threads.warps == threads.warps[first])].sum())
    return MaskFault(
        op, threads[faulty], "bad-width", int(at(masks, first)), lanes, width=int(at(widths, first))
    )


def exchange(parties: Sequence[Party], origins: Origins) -> None:
    """Gives the parties their results. They are at operations of one kind."""
    offered, undefined = _offers(parties)
    for party in parties:
        op, lanes = party.op, party.group.threads.lanes
        if isinstance(op, ops.Shuffle):
            result = _shuffle(op, party, offered, undefined, origins)
        else:
            if isinstance(op, ops.Vote):
                value = _vote(op, warp_masks(offered).take(lanes >> LANE_BITS) & party.present, party.present)
            else:
                value = _combine(op, party, offered)
            result = value if undefined is None else taint(value, _first_undefined(party, undefined))
        party.group.values[op.result] = result


def _offers(parties: Sequence[Party]) -> tuple[Array, Array | None]:
    """What each lane of the batch hands in, and its origins."""
    batch: Batch = parties[0].group.threads.batch
    size = len(batch.exists)
    offered = undefined = None
    for party in parties:
        data, origin = split(party.group.values[party.op.operands[1]])
        lanes = party.group.threads.lanes
        if len(lanes) == size:
            return spread(data, size), None if origin is None else spread(origin, size)
        offered = np.zeros(size, data.dtype) if offered is None else offered
        offered[lanes] = data
        if origin is not None:
            undefined = np.zeros(size, np.int32) if undefined is None else undefined
            undefined[lanes] = origin
    assert offered is not None
    return offered, undefined


def _source_lanes(kind: ops.ShuffleKind, own: Array, amount: Any, width: Any) -> Array:
    last = width - 1 & ops.WARP_SIZE - 1
    if kind == "idx":
        return np.asarray(own & ~last | amount & last)
    amount = amount & ops.WARP_SIZE - 1
    source = own - amount if kind == "up" else own + amount if kind == "down" else own ^ amount
    return np.where(source >= own & ~last if kind == "up" else source <= own | last, source, own)


def _shuffle(op: ops.Shuffle, party: Party, offered: Array, undefined: Array | None, origins: Origins) -> Any:
    threads = party.group.threads
    (amount, doubt), (width, more_doubt) = (
        split(party.group.values[op.lane]),
        split(party.group.values[op.width]),
    )
    own = threads.lanes & ops.WARP_SIZE - 1
    if type(amount) is np.ndarray or type(width) is np.ndarray:
        source = _source_lanes(op.kind, own, amount, width)
    else:
        source = _source_lanes(op.kind, LANES, amount, width).take(own)
    lanes = threads.lanes - own + source
    found = None if undefined is None else undefined.take(lanes)
    if type(party.present) is np.ndarray or party.present != FULL_MASK:
        absent = (party.present & LANE_MASKS.take(source) == 0).nonzero()[0]
        if len(absent):
            lanes[absent] = threads.lanes[absent]
            found = np.zeros(len(lanes), np.int32) if found is None else found
            found[absent] = DEFINED
            # A caller that its own mask omits has been reported already.
            masks = spread(party.masks, len(lanes))
            absent = absent[masks[absent] & LANE_MASKS[own[absent]] != 0]
            if len(absent):
                found[absent] = origins.number(
                    Origin(op, threads[absent], None, source[absent], masks[absent])
                )
    return taint(offered.take(lanes), either(either(doubt, more_doubt), found))


def _vote(op: ops.Vote, ballot: Array, present: Any) -> Any:
    if op.kind == "ballot":
        return ballot
    if op.kind == "uni":
        return (ballot == 0) | (ballot == present)
    return ballot == present if op.kind == "all" else ballot != 0


def _rows(party: Party, table: Array) -> tuple[Array, Array]:
    """For each thread, the items of its warp and which of them count."""
    lanes = party.group.threads.lanes
    counted = spread(party.present, len(lanes))[:, None] & LANE_MASKS != 0
    return table.reshape(-1, ops.WARP_SIZE)[lanes >> LANE_BITS], counted


def _combine(op: ops.WarpOp, party: Party, offered: Array) -> Any:
    rows, counted = _rows(party, offered)
    if isinstance(op, ops.WarpReduce):
        low, high = op.value.type.limits
        neutral = {"min": high, "max": low, "and": -1 if low else high}.get(op.kind, 0)
        return _REDUCTIONS[op.kind].reduce(rows, 1, rows.dtype, where=counted, initial=neutral)
    assert isinstance(op, ops.Match)
    equal = warp_masks((bits(rows) == bits(offered[party.group.threads.lanes])[:, None]) & counted)
    return equal if op.kind == "any" else np.where(equal == party.present, equal, np.uint32(0))


def _first_undefined(party: Party, undefined: Array) -> Array:
    rows, counted = _rows(party, undefined)
    rows = rows * counted
    origins: Array = rows[np.arange(len(rows)), (rows != DEFINED).argmax(1)]
    return origins
