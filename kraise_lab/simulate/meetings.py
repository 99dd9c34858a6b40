"""The meetings of lanes at warp operations: who may go on, and whose mask is wrong.

Lanes meet if they come to operations of one kind with one mask, even in different arms of a branch. A named
lane that has ended is not waited for. One that passes the operation by, goes on working and never takes
part is at fault.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, Op, ops
from kraise_lab.simulate.faults import MaskFault
from kraise_lab.simulate.groups import Group, Join, split_between
from kraise_lab.simulate.threads import FULL_MASK, LANE_BITS, Batch, Threads, Visit, warp_masks
from kraise_lab.simulate.values import at, distinct, run_starts, spread, take
from kraise_lab.simulate.warps import Exchange, Party, exchange, own_bits, width_fault

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Machine


@dataclass(slots=True, eq=False)
class _Wait:
    op: ops.WarpOp
    group: Group
    masks: Any
    """As the source gives them."""
    expected: Any
    """Who each thread waits for: its mask, less the lanes that it has been told will not come."""

    def part(self, flags: Array) -> _Wait:
        if flags.all():
            return self
        positions = flags.nonzero()[0]
        masks, expected = take(self.masks, positions), take(self.expected, positions)
        return _Wait(self.op, self.group.part(positions), masks, expected)


@dataclass(slots=True, eq=False)
class _Skip:
    """Named lanes left a branch or a loop in which others were waiting for them."""

    op: ops.WarpOp
    threads: Threads
    masks: Any
    split: Op
    passed: Array
    """For each warp, the mask of those lanes."""
    strays: Array
    """The mask of those among them that have touched memory since."""


class Meetings:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._waits: list[_Wait] = []
        self.skips: dict[Batch, dict[Op, _Skip]] = {}

    def waiting(self) -> list[Visit]:
        return [Visit(wait.op, wait.group.threads) for wait in self._waits]

    def end(self, batch: Batch) -> None:
        self._waits = [wait for wait in self._waits if wait.group.threads.batch is not batch]
        self.skips.pop(batch, None)

    def arrive(self, op: ops.WarpOp, group: Group) -> bool:
        """Whether the group has to wait."""
        threads, batch = group.threads, group.threads.batch
        masks = self._machine.use(group.values[op.mask], op, threads, "mask")
        if isinstance(op, ops.Shuffle) and (fault := width_fault(op, group, masks)):
            self._machine.fault(fault)
        wait = _Wait(op, group, masks, masks)
        full = type(masks) is not np.ndarray and masks == FULL_MASK
        if full and len(threads) == len(batch.exists):
            self._meet([wait], [masks])
            return False
        if not full:
            self._check_callers(wait)
        (present,) = _present([wait])
        missing = _missing(wait, present)
        if not full and missing.any():
            # Named lanes that are here with another mask will not come again.
            self._give_up(wait, missing & warp_masks(batch.flags(threads.lanes)).take(threads.warps))
            missing = _missing(wait, present)
        if missing.any():
            self._waits.append(wait)
            return True
        self._meet([wait], [present])
        return False

    def note_departure(self, join: Join, threads: Threads) -> None:
        """Threads go on from a join without the others."""
        batch = threads.batch
        for wait in self._waits:
            if join not in wait.group.joins():
                continue
            waiting = wait.group.threads
            named = np.zeros(len(batch.exists) >> LANE_BITS, np.uint32)
            np.bitwise_or.at(named, waiting.warps, wait.expected)
            if (passed := named & warp_masks(batch.flags(threads.lanes))).any():
                skip = _Skip(wait.op, waiting, wait.masks, join.op, passed, np.zeros_like(passed))
                self.skips.setdefault(batch, {}).setdefault(wait.op, skip).passed |= passed

    def note_access(self, threads: Threads) -> None:
        for skip in self.skips.get(threads.batch, {}).values():
            skip.strays |= skip.passed & warp_masks(threads.batch.flags(threads.lanes))

    def release(self) -> list[Group]:
        """The groups whose lanes have all come."""
        alike: dict[tuple[Any, ...], list[_Wait]] = defaultdict(list)
        for wait in self._waits:
            kind = (type(wait.op), getattr(wait.op, "kind", ""), *(value.type for value in wait.op.operands))
            alike[wait.group.threads.batch, kind].append(wait)
        self._waits, released = [], []
        for waits in alike.values():
            going, presents = [], []
            for wait, present in zip(waits, _present(waits), strict=True):
                complete = _missing(wait, present) == 0
                if complete.any():
                    going.append(wait.part(complete))
                    presents.append(present[complete])
                if not complete.all():
                    self._waits.append(wait.part(~complete))
            if going:
                self._meet(going, presents)
                released += [wait.group for wait in going]
        return released

    def break_deadlock(self, waiting: dict[Batch, Array]) -> bool:
        """Lets one group stop waiting for lanes that are themselves waiting, which are flagged."""
        for wait in self._waits:
            batch = wait.group.threads.batch
            alike = [
                other for other in self._waits if other.op is wait.op and other.group.threads.batch is batch
            ]
            present = _present(alike)[alike.index(wait)]
            stuck = _missing(wait, present) & warp_masks(waiting[batch]).take(wait.group.threads.warps)
            if self._give_up(wait, stuck):
                return True
        return False

    def _check_callers(self, wait: _Wait) -> None:
        threads = wait.group.threads
        own = own_bits(threads.lanes)
        omitted = wait.masks & own == 0
        if omitted.any():
            first = int(omitted.argmax())
            in_warp = omitted & (threads.warps == threads.warps[first])
            mask, lanes = int(at(wait.masks, first)), int(own[in_warp].sum())
            self._machine.fault(MaskFault(wait.op, threads[omitted], "omits-caller", mask, lanes))
            wait.expected = np.where(omitted, own, wait.masks)

    def _give_up(self, wait: _Wait, absent: Array) -> bool:
        """``absent`` has, for each thread, the lanes to stop waiting for."""
        if not absent.any():
            return False
        threads, first = wait.group.threads, int((absent != 0).argmax())
        lanes = int(absent[first])
        lowest = (int(threads.warps[first]) << LANE_BITS) + (lanes & -lanes).bit_length() - 1
        join = None if lowest in threads.lanes else split_between(wait.group, lowest)
        mask, cause = int(at(wait.masks, first)), join.op if join else None
        self._machine.fault(MaskFault(wait.op, threads[absent != 0], "absent-lane", mask, lanes, cause))
        wait.expected = wait.expected & ~absent
        return True

    def _check_strays(self, wait: _Wait) -> None:
        """Lanes that passed an operation by may yet meet its callers at another. These have ended instead."""
        batch, warps = wait.group.threads.batch, wait.group.threads.warps
        for skip in self.skips.get(batch, {}).values():
            absent = np.zeros_like(skip.strays)
            np.bitwise_or.at(absent, warps, wait.expected)
            absent &= skip.strays & ~warp_masks(batch.alive)
            if not absent.any():
                continue
            first_time = absent[skip.threads.warps].any()
            threads, masks = (skip.threads, skip.masks) if first_time else (wait.group.threads, wait.masks)
            positions = absent[threads.warps].nonzero()[0]
            mask, lanes = int(at(masks, positions[0])), int(absent[threads.warps[positions[0]]])
            self._machine.fault(
                MaskFault(skip.op, threads[positions], "absent-lane", mask, lanes, skip.split)
            )

    def _meet(self, waits: Sequence[_Wait], presents: Sequence[Any]) -> None:
        for wait in waits if self.skips else ():
            self._check_strays(wait)
        if not isinstance(waits[0].op, ops.WarpSync):
            parties = [
                Party(w.op, w.group, w.masks, present) for w, present in zip(waits, presents, strict=True)
            ]
            exchange(parties, self._machine.origins)
            for observer in self._machine.observers if self._machine.tells_values else ():
                observer.exchange([Exchange.of(party) for party in parties])
        elif self._machine.observers:
            keys = np.concatenate([_keys(wait, wait.expected) for wait in waits])
            keys = distinct(keys[run_starts(keys)])
            visits = [Visit(wait.op, wait.group.threads) for wait in waits]
            for observer in self._machine.observers:
                observer.warp_sync(visits, keys >> 32, keys.astype(np.uint32))


def _keys(wait: _Wait, masks: Any) -> Array:
    keys: Array = wait.group.threads.warps << 32 | masks
    return keys


def _present(waits: Sequence[_Wait]) -> list[Array]:
    """For each thread, the lanes that it expects and that wait here with the same mask."""
    first = waits[0]
    if len(waits) == 1 and type(first.expected) is not np.ndarray:
        threads = first.group.threads
        return [warp_masks(threads.batch.flags(threads.lanes)).take(threads.warps) & first.expected]
    _, party = np.unique(np.concatenate([_keys(wait, wait.masks) for wait in waits]), return_inverse=True)
    own = np.concatenate([own_bits(wait.group.threads.lanes) for wait in waits])
    present = np.bincount(party, own).astype(np.uint32).take(party)
    parts = np.split(present, np.cumsum([len(wait.group.threads) for wait in waits[:-1]], dtype=np.intp))
    return [part & spread(wait.expected, len(part)) for wait, part in zip(waits, parts, strict=True)]


def _missing(wait: _Wait, present: Array) -> Array:
    threads = wait.group.threads
    missing: Array = warp_masks(threads.batch.alive).take(threads.warps) & wait.expected & ~present
    return missing
