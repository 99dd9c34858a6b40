"""What to change in a kernel that wastes memory traffic or lanes.

A change of layout is tried on examples of every access that it would move, and is advised only if the whole
kernel gains by it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from kraise_lab.analysis.graph import graph_of
from kraise_lab.analysis.solver import ARITHMETIC
from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.census import Census, Use
from kraise_lab.check.traffic import BANK_BYTES, BANKS, LINE_BYTES, SECTOR_BYTES, Request, is_count, traffic
from kraise_lab.check.witness import action_of
from kraise_lab.ir import Array, Buffer, Op, Space, Type, Value, ops
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.simulate.threads import rank_bits

_PARTICIPLES = {"read": "read", "write": "written", "atomic": "updated"}
_NOTICEABLE = 1.2
"""How far above the ideal an access must be."""
_WORTHWHILE = 0.08
"""The share of the kernel's whole cost that a change must save."""
_OPERATIONS_A_TRANSACTION = 8
_CROWDED = 4
"""The updates of one address, by a warp or a block, from which it pays to combine them first."""
_MULTIPROCESSORS = 100
"""They all wait for one address."""
_PADS = (1, 2, 4, 8, 16)
_NARROW = 8
"""A block's rows must have so many threads to fill a sector with floats."""
_PRIVATE_BYTES = 32 * 1024
"""The largest array of which each block can well afford a copy in shared memory."""

Change: TypeAlias = Callable[[Use, Request], Request]


def advise(census: Census) -> dict[Op, str]:
    adviser = _Adviser(census)
    found: dict[Op, str] = {use.op: adviser.of_access(use) for use in census.uses}
    found |= {op: adviser.of_branch(op) for op in census.splits if isinstance(op, ops.If)}
    return {op: text for op, text in found.items() if text}


class _Adviser:
    def __init__(self, census: Census) -> None:
        self._census, self._block = census, census.geometry.block
        self._shift = rank_bits(census.geometry)
        operations = sum(runs.warps for runs in census.runs.values())
        transactions = sum(use.total.transactions for use in census.uses)
        self._worthwhile = _WORTHWHILE * (transactions + operations / _OPERATIONS_A_TRANSACTION)
        self._paddings: dict[object, str] = {}

    def of_access(self, use: Use) -> str:
        total, is_shared = use.total, use.buffer.space is Space.SHARED
        subject = f"`{use.buffer.name}` is {_PARTICIPLES[action_of(use.op)]}"
        if crowd := self._of_crowd(use):
            return f"{subject} {crowd}."
        if not is_shared and (shape := self._of_shape(use)):
            return f"{subject} in {total.transactions / total.requests:.3g} sectors a warp, {shape}."
        waste = sum(other.total.transactions - other.total.ideal for other in self._sharing(use))
        if total.transactions < _NOTICEABLE * total.ideal or waste < self._worthwhile:
            return ""
        if is_shared:
            cost, remedy = f"with up to {use.worst}-way bank conflicts", self._of_banks(use)
        else:
            each, ideal = total.transactions / total.requests, total.ideal / total.requests
            cost, remedy = f"in {each:.3g} sectors a warp, where {ideal:.3g} would do", self._of_sectors(use)
        return remedy and f"{subject} {cost}: {remedy}."

    def _sharing(self, use: Use) -> list[Use]:
        return [other for other in self._census.uses if other.buffer is use.buffer]

    def _saving(self, uses: Sequence[Use], change: Change) -> float:
        def cost(use: Use, requests: Iterator[Request]) -> float:
            return sum(traffic(r, use.buffer.space, action_of(use.op)).total.transactions for r in requests)

        shares = (cost(u, map(partial(change, u), u.examples)) / cost(u, iter(u.examples)) for u in uses)
        return sum(use.total.transactions * (1 - share) for use, share in zip(uses, shares, strict=True))

    def _of_crowd(self, use: Use) -> str:
        op, total = use.op, use.total
        if not isinstance(op, ops.Atomic) or op.kind in ("cas", "exch"):
            return ""
        if use.buffer.space is Space.SHARED:
            waits = 0 if is_count(op) else total.turns - total.requests
            if waits < max((_CROWDED - 1) * total.requests, self._worthwhile):
                return ""
            return (
                f"by {total.turns / total.requests:.3g} lanes of a warp at one address, which take turns: "
                "combine their values within the warp first, and let one lane update it"
            )
        if use.busiest < max(
            _CROWDED * self._census.geometry.blocks, WARP_SIZE, self._worthwhile / _MULTIPROCESSORS
        ):
            return self._of_bins(use)
        return (
            f"{round(use.busiest):,} times at one address, one update after another: "
            "combine each block's values first, in shared memory, and update it once a block"
        )

    def _of_bins(self, use: Use) -> str:
        """Neighbouring addresses share a queue, so a small histogram waits though no one bin is crowded."""
        size, (loaded, _) = use.bounds[1] - use.bounds[0], self._from_data
        each = use.total.lanes * use.examples[0].width / size
        is_busy = use.crowd.slice * use.total.turns >= self._worthwhile / _MULTIPROCESSORS
        if size > _PRIVATE_BYTES or each < _CROWDED * _MULTIPROCESSORS or not is_busy:
            return ""
        is_used = not survey_of(self._census.program).used.isdisjoint(use.op.results)
        if is_used or loaded.isdisjoint(use.op.address.operands):
            return ""
        return (
            f"{round(use.total.lanes):,} times within {size:,} bytes, where the updates queue: launch a few "
            "hundred blocks, let each gather its share in a copy in shared memory, and merge the copies"
        )

    def _of_shape(self, use: Use) -> str:
        width, height, _ = self._block
        if (
            width >= _NARROW
            or width * height < WARP_SIZE
            or width * self._census.geometry.grid[0] < WARP_SIZE
        ):
            return ""
        saving = self._saving([use], self._widened)
        if saving < self._worthwhile or self._saving(self._census.uses, self._widened) < saving / 3:
            return ""
        return f"as the block is only {width} threads wide: make it {WARP_SIZE} wide in x, and shorter in y"

    def _of_sectors(self, use: Use) -> str:
        waste = use.total.transactions - use.total.ideal
        if self._block[1] > 1 and self._saving([use], self._swapped) > waste / 2:
            if self._saving_by_swap >= self._worthwhile:
                return "swap the roles of threadIdx.x and threadIdx.y, so that x walks along the last axis"
            if not isinstance(use.op, ops.Atomic):
                return "move it by rows through a tile of shared memory, and go down the columns there"
        axis = int(self._block[0] == 1)
        step, width = abs(self._steps[use.op, use.buffer][axis] or 0), use.examples[0].width
        # Bytes and halves that lie apart still need no more than a row of floats.
        if step > max(width, BANK_BYTES) and (self._block[axis] >= _NARROW or self._block[1] == 1):
            return (
                f"give neighbouring threads (in threadIdx.{'xy'[axis]}) neighbouring elements, "
                f"where now they are {step:,} bytes apart"
            )
        # The caches hide a misaligned read, and the points of a stencil cannot all be aligned.
        if step == width and isinstance(use.op, ops.Store) and len(self._sharing(use)) == 1:
            shifts = (partial(_shifted, by) for by in range(width, SECTOR_BYTES, width))
            if any(self._saving([use], shift) > 0.9 * waste for shift in shifts):
                return "move its elements, so that each warp's start on a multiple of 32 bytes"
        return ""

    @cached_property
    def _saving_by_swap(self) -> float:
        """Both sides of a transpose gain and lose alike, so the gain must be most of what is wasted."""
        uses = self._census.uses
        saving = self._saving(uses, self._swapped)
        waste = sum(u.total.transactions - u.total.ideal for u in uses if u.buffer.space is Space.GLOBAL)
        return saving if saving > waste / 3 else 0

    def _swapped(self, use: Use, request: Request) -> Request:
        """The block keeps its shape. Only if the steps are uneven must it be turned on its side."""
        (width, height, _), (x, y) = self._block, self._place(request.lanes)
        if None not in self._steps[use.op, use.buffer]:
            return self._moved(use, request, y - x, x - y)
        lanes = request.lanes + x * (height - 1) - y * (width - 1)
        order = lanes.argsort()
        return Request(lanes[order], request.offsets[order], request.width)

    def _widened(self, use: Use, request: Request) -> Request:
        x, y = self._place(request.lanes)
        rank = x + y * self._block[0]
        return self._moved(use, request, rank % WARP_SIZE - x, rank // WARP_SIZE - y)

    def _moved(self, use: Use, request: Request, across: Array, down: Array) -> Request:
        """Each thread takes the element of one that is so far away in x and y."""
        along_x, along_y = self._steps[use.op, use.buffer]
        if along_x is None or along_y is None:
            return request
        offsets = request.offsets + across * along_x + down * along_y
        return request._replace(offsets=offsets - offsets.min() // LINE_BYTES * LINE_BYTES)

    def _place(self, lanes: Array) -> tuple[Array, Array]:
        width, height, _ = self._block
        rank = lanes % (1 << self._shift)
        return rank % width, rank // width % height

    @cached_property
    def _steps(self) -> dict[tuple[Op, Buffer], tuple[int | None, int | None]]:
        return {(u.op, u.buffer): (self._step(u, 0), self._step(u, 1)) for u in self._census.uses}

    def _step(self, use: Use, axis: int) -> int | None:
        """The bytes from a thread's element to its neighbour's along an axis, if that is mostly the same."""
        steps, apart = [], self._block[0] if axis else 1
        for lanes, offsets, _ in use.examples:
            beside = lanes.searchsorted(lanes + apart).clip(max=len(lanes) - 1)
            paired = (lanes[beside] == lanes + apart) & (self._place(lanes)[axis] < self._block[axis] - 1)
            steps.append((offsets[beside] - offsets)[paired])
        values, counts = np.unique(np.concatenate(steps), return_counts=True)
        return int(values[counts.argmax()]) if len(values) and counts.max() > 0.7 * counts.sum() else None

    def _of_banks(self, use: Use) -> str:
        if use.buffer not in self._paddings:
            self._paddings[use.buffer] = self._padding(self._sharing(use))
        return self._paddings[use.buffer]

    def _padding(self, uses: Sequence[Use]) -> str:
        buffer, widest = uses[0].buffer, max(use.examples[0].width for use in uses)
        item, columns = buffer.dtype.itemsize, buffer.shape[-1]
        if len(buffer.shape) > 1 and columns:
            options = {
                f"pad its rows by {'one element' if pad == 1 else f'{pad} elements'}": (
                    columns * item,
                    pad * item,
                )
                for pad in _PADS
                if pad * item % widest == 0
            }
        else:
            row, pad = BANKS * BANK_BYTES, max(widest, BANK_BYTES)
            index = f"i + i / {row // widest}" + f" * {pad // widest}" * (pad > widest)
            text = f"keep element i at `{index}`, or give neighbouring threads neighbouring elements"
            options = {text: (row, pad)}
        savings = {text: self._saving(uses, partial(_padded, *sizes)) for text, sizes in options.items()}
        best, waste = (
            max(savings.values(), default=0),
            sum(u.total.transactions - u.total.ideal for u in uses),
        )
        if best < max(self._worthwhile, waste / 3):
            return ""
        return next(text for text, saving in savings.items() if saving >= 0.95 * best)

    @cached_property
    def _from_data(self) -> tuple[set[object], set[object]]:
        """What is computed from memory, and what from the values of other lanes."""
        graph = graph_of(self._census.program)
        found = (
            graph.reach([v for op in graph.ops if isinstance(op, kind) for v in op.results], ARITHMETIC)
            for kind in (ops.Access, ops.WarpOp)
        )
        return set(next(found)), set(next(found))

    def _picks_by_pattern(self, value: Value) -> bool:
        """As a remainder or a mask does. A guard at the edge of the data idles lanes too, but must."""
        op = graph_of(self._census.program).definitions.get(value)
        if isinstance(op, ops.If):
            yields = (arm.yields[op.results.index(value)] for arm in op.regions)
            return any(map(self._picks_by_pattern, (op.condition, *yields)))
        if not isinstance(op, ops.Apply):
            return False
        if value.type is Type.BOOL or op.intrinsic == "cast":
            return any(map(self._picks_by_pattern, op.args))
        return op.intrinsic in ("rem", "mod", "and", "xor")

    def of_branch(self, op: ops.If) -> str:
        """Only if the threads' own numbers decide it, as then any thread could do any other's work."""
        census, (loaded, exchanged) = self._census, self._from_data
        inside = [inner for arm in op.regions for inner in arm.walk()]
        if op.condition in loaded or not exchanged.isdisjoint(v for o in (op, *inside) for v in o.operands):
            return ""
        if not self._picks_by_pattern(op.condition):
            return ""
        arms = [census.of(arm.ops[0]) for arm in op.regions if arm.ops]
        warps, packed = sum(arm.warps for arm in arms), sum(arm.packed for arm in arms)
        passes = sum(u.total.ideal for u in census.uses if u.buffer.space is Space.SHARED and u.op in inside)
        cost = passes + sum(census.of(inner).warps for inner in inside) / _OPERATIONS_A_TRANSACTION
        saving = cost * (1 - packed / max(warps, 1))
        before = census.of(op).warps / census.of(op).packed
        if warps < 1.5 * before * packed or saving < 2 * self._worthwhile:
            return ""
        return (
            f"the branch splits warps, so that {round(warps):,} run its arms where {round(packed):,} would "
            "do: give the work of each arm to neighbouring threads."
        )


def _shifted(by: int, use: Use, request: Request) -> Request:
    return request._replace(offsets=request.offsets + by)


def _padded(row: int, pad: int, use: Use, request: Request) -> Request:
    return request._replace(offsets=request.offsets + request.offsets // row * pad)
