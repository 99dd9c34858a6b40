"""The meetings of lanes at warp operations: who may go on, and whose mask is wrong.

Lanes meet if they come to operations of one kind with one mask, even in different arms of a branch. A named
lane that has ended is not waited for. One that passes the operation by and goes on working is at fault.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, ops
from kraise_lab.simulate.faults import MaskFault
from kraise_lab.simulate.groups import Group, Join, split_between
from kraise_lab.simulate.threads import FULL_MASK, LANE_BITS, Batch, Threads, Visit, warp_masks
from kraise_lab.simulate.values import at, spread, take
from kraise_lab.simulate.warps import Party, exchange, own_bits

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
    passed: Array | None = None
    """For each lane of the batch, whether it has left a branch or a loop that this group is still in."""
    strays: Array | None = None
    """Those of them that then did something."""

    def part(self, flags: Array) -> _Wait:
        if flags.all():
            return self
        positions = flags.nonzero()[0]
        masks, expected = take(self.masks, positions), take(self.expected, positions)
        return _Wait(self.op, self.group.part(positions), masks, expected, self.passed, self.strays)


class Meetings:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._waits: list[_Wait] = []
        self.skipped: list[_Wait] = []
        """The waits that some lanes have passed by."""

    def waiting(self) -> list[Visit]:
        return [Visit(wait.op, wait.group.threads) for wait in self._waits]

    def forget(self) -> None:
        self._waits, self.skipped = [], []

    def arrive(self, op: ops.WarpOp, group: Group) -> bool:
        """Whether the group has to wait."""
        threads, batch = group.threads, group.threads.batch
        if self.skipped:
            self.note_activity(threads)
        masks = self._machine.use(group.values[op.mask], op, threads, "mask")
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
        for wait in self._waits:
            if join in wait.group.joins():
                passed = threads.batch.flags(threads.lanes)
                wait.passed = passed if wait.passed is None else passed | wait.passed
        self.skipped = [wait for wait in self._waits if wait.passed is not None]

    def note_activity(self, threads: Threads) -> None:
        for wait in self.skipped:
            if wait.passed is not None and wait.group.threads.batch is threads.batch:
                strays = wait.passed & threads.batch.flags(threads.lanes)
                wait.strays = strays if wait.strays is None else strays | wait.strays

    def release(self) -> list[Group]:
        """The groups whose lanes have all come."""
        alike: dict[Hashable, list[_Wait]] = defaultdict(list)
        for wait in self._waits:
            if wait.strays is not None:
                self._give_up(wait, wait.expected & warp_masks(wait.strays).take(wait.group.threads.warps))
            op = wait.op
            alike[
                wait.group.threads.batch, type(op), getattr(op, "kind", ""), *(v.type for v in op.operands)
            ].append(wait)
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
        self.skipped = [wait for wait in self._waits if wait.passed is not None]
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

    def _meet(self, waits: Sequence[_Wait], presents: Sequence[Any]) -> None:
        if not isinstance(waits[0].op, ops.WarpSync):
            parties = [
                Party(w.op, w.group, w.masks, present) for w, present in zip(waits, presents, strict=True)
            ]
            exchange(parties, self._machine.origins)
        elif self._machine.observers:
            keys = np.concatenate([_keys(wait, wait.expected) for wait in waits])
            keys = np.unique(keys[np.concatenate([[True], keys[1:] != keys[:-1]])])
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
