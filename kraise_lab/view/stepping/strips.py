"""What each row of a flow shows: one shared array, or in turn the two halves of a double buffer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kraise_lab.check.timeline import Snapshot, Step
from kraise_lab.ir import Array
from kraise_lab.view.stepping.fields import Field, Touch

Touches = Mapping[Field, Sequence[Touch]]

_LONGEST = 1 << 14


@dataclass(frozen=True)
class Strip:
    """A field with one axis, or a row of one with two."""

    field: Field
    row: int = 0

    @property
    def size(self) -> int:
        return self.field.shape[-1]

    @property
    def first(self) -> int:
        return self.row * self.size

    @property
    def name(self) -> str:
        return self.field.name if len(self.field.shape) == 1 else self.field.element([self.row, ":"])

    def snapshot(self, step: Step) -> Snapshot:
        whole = self.field.snapshot(step)
        where = self.row if len(self.field.shape) > 1 else ...
        return Snapshot(whole.values[where], whole.states[where])

    def pairs(self, touches: Touches, other_than: str = "") -> tuple[Array, Array]:
        """Each thread with each of its elements here, once and in order."""
        accesses = (touch.access for touch in touches[self.field] if touch.access.kind != other_than)
        keys = [*(access.threads << 32 | access.elements for access in accesses), np.empty(0, np.int64)]
        threads, elements = np.divmod(np.unique(np.concatenate(keys)), 1 << 32)
        ours = elements // self.size == self.row
        return threads[ours], elements[ours] - self.first


def strips_of(fields: Sequence[Field], steps: Mapping[int, Touches]) -> dict[int, Strip]:
    """For each step, unless nothing flows. ``fields`` are the shared ones in use, the busiest first."""
    if not fields or len(steps) < 2 or not fields[0].shape or not 1 < fields[0].shape[-1] <= _LONGEST:
        return {}
    busiest = fields[0]
    if busiest.shape[:-1] == (2,):
        return _alternating([Strip(busiest, 0), Strip(busiest, 1)], steps)
    if len(busiest.shape) > 1:
        return {}
    twins = [Strip(field) for field in fields if (field.shape, field.dtype) == (busiest.shape, busiest.dtype)]
    return (len(twins) > 1 and _alternating(twins[:2], steps)) or dict.fromkeys(steps, Strip(busiest))


def _alternating(halves: Sequence[Strip], steps: Mapping[int, Touches]) -> dict[int, Strip]:
    """Nothing unless each step writes at most one half, and reads only that which was last written."""
    strips: dict[int, Strip] = {}
    last: list[Strip] = []
    for position, touches in steps.items():
        read, written = (
            [half for half in halves if len(half.pairs(touches, other_than)[0])]
            for other_than in ("write", "read")
        )
        if len(written) > 1 or (last and read and read != last):
            return {}
        last = written or last or read[:1]
        strips[position] = (last or halves)[0]
    return strips if len({*strips.values()}) > 1 else {}
