"""How a kernel is to run on a CPU: what is known of it, and the gangs that suit it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kraise_lab.analysis.facts import Facts
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.references import referents
from kraise_lab.analysis.trips import Trips
from kraise_lab.backends.cpu.costs import Costs
from kraise_lab.backends.cpu.gangs import MOST_ROWS, Gang
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.variation import Variation
from kraise_lab.ir import ArrayParam, Buffer, Op, Program, Space, Value, ops
from kraise_lab.ir.flow import used_values
from kraise_lab.transforms.bounds import accesses_of
from kraise_lab.transforms.phases import blockwide_ops

_COMMUTING = {"add": "add", "sub": "add"} | {kind: kind for kind in ("min", "max", "and", "or", "xor")}


def _is_copy(op: ops.Access, source: ops.Access) -> bool:
    return type(op) is type(source) and op.span == source.span and op.element is source.element


@dataclass(frozen=True, eq=False)
class Plan:
    program: Program
    facts: Facts
    host: Host
    users_accesses: Sequence[ops.Access]
    users_buffers: frozenset[Buffer]
    """Transforms add no access to these. They may drop dead ones, but keep the order of the rest."""
    scheduler: ops.Loop | None = None
    """The loop of ``transforms.interleave``, on whose trips a block makes way for others."""
    rare: frozenset[Value] = frozenset()
    """Conditions that seldom hold."""

    @cached_property
    def operations(self) -> list[Op]:
        return list(self.program.body.walk())

    @cached_property
    def definitions(self) -> dict[Value, Op]:
        return {value: op for op in self.operations for value in op.results}

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.program, self.facts.bounds(self.program))

    @cached_property
    def trips(self) -> Trips:
        return Trips(self.program, self.ranges)

    @cached_property
    def blockwide(self) -> set[Op]:
        return blockwide_ops(self.program, [self.scheduler] if self.scheduler else [])

    @cached_property
    def syncs_grid(self) -> bool:
        return self.uses(ops.GridSync)

    @cached_property
    def suspends(self) -> bool:
        """Whether a block may have to stop for others, and go on later."""
        return self.scheduler is not None or self.syncs_grid

    def uses(self, *kinds: type[Op]) -> bool:
        return any(isinstance(op, kinds) for op in self.operations)

    @cached_property
    def sources(self) -> dict[Op, ops.Access]:
        """The user's access that each of ours stands for."""
        refs, known = referents(self.program), self.users_buffers
        own = (op for op in accesses_of(self.program) if known.issuperset(refs[op.address.ref]))
        theirs = iter(self.users_accesses)
        return {op: next(source for source in theirs if _is_copy(op, source)) for op in own}

    @cached_property
    def totals(self) -> dict[Buffer, str]:
        """The arrays that are only added to, or the like, so that each worker may have its own. With how."""
        refs, used = referents(self.program), used_values(self.program)
        ways: dict[Buffer, set[str | None]] = {}
        for op in accesses_of(self.program):
            for buffer in refs[op.address.ref]:
                is_plain = (
                    op.element.dtype == buffer.dtype and op.element.size >= 4 and not used & {*op.results}
                )
                way = _COMMUTING.get(op.kind) if isinstance(op, ops.Atomic) and is_plain else None
                ways.setdefault(buffer, set()).add(way)
        return {
            buffer: way
            for buffer in self.unaliased
            if len(ways.get(buffer, ())) == 1 and (way := ways[buffer].pop()) and not self.suspends
        }

    @cached_property
    def has_only_totals(self) -> bool:
        """Whether copies of those leave no atomic that must lock."""
        refs = referents(self.program)
        updated = (b for op in self.operations if isinstance(op, ops.Atomic) for b in refs[op.address.ref])
        return all(buffer in self.totals or buffer.space is not Space.GLOBAL for buffer in updated)

    @cached_property
    def unaliased(self) -> list[Buffer]:
        return [param.buffer for position, param in self.program_arrays if self.facts.array(position).alone]

    @cached_property
    def program_arrays(self) -> list[tuple[int, ArrayParam]]:
        return [(n, param) for n, param in enumerate(self.program.params) if isinstance(param, ArrayParam)]

    @cached_property
    def choices(self) -> list[Variation]:
        """For each gang that may suit it. The first takes the axes in their order."""
        return [Variation(self.program, self.ranges, gang, self.blockwide) for gang in self._gangs()]

    @cached_property
    def costs(self) -> Costs:
        """Of the best gang."""
        block = self.facts.block or self.facts.block_limit
        return min(
            map(self._costs, self.choices),
            key=lambda c: c.per_thread / c.variation.gang.share_of_lanes(block),
        )

    @cached_property
    def cost_of_locks(self) -> float:
        """How many times as long it takes if its atomics on global memory must lock."""
        return self._costs(self.variation, locks=True).per_thread / self.costs.per_thread

    @cached_property
    def weights(self) -> dict[Op, float]:
        return self.costs.weights(self.program.body)

    def _costs(self, variation: Variation, locks: bool = False) -> Costs:
        return Costs(self.program.body, variation, self.trips, self.blockwide, self.rare, self.host, locks)

    @property
    def variation(self) -> Variation:
        return self.costs.variation

    @cached_property
    def alone(self) -> Variation:
        """For a lane that runs by itself."""
        return Variation(self.program, self.ranges, Gang(1, self.facts.block_limit), self.blockwide)

    @cached_property
    def goes_by_warps(self) -> bool:
        """As on a GPU, a warp prints together, and old code finds its volatile accesses in step."""
        return self.uses(ops.WarpOp, ops.ActiveMask, ops.Print) or self._has_volatile_shared()

    def _gangs(self) -> list[Gang]:
        box, warp = self.facts.block_limit, ops.WARP_SIZE
        if self.goes_by_warps:
            return [Gang(warp, box, by_rank=not self._box_keeps_warps())]
        if self.scheduler:
            return [Gang(1, box)]
        width = min(self.host.vector_bytes // 2, math.prod(box))
        orders = [order for order in ((0, 1, 2), (1, 0, 2), (2, 1, 0)) if box[order[0]] > 1] or [(0, 1, 2)]
        if 1 < box[0] < width and min(box) > 1:  # Rows that are stacked along z may leave fewer lanes empty.
            orders.append((0, 2, 1))
        return [Gang(min(width, box[order[0]] * MOST_ROWS), box, order) for order in orders]

    def _box_keeps_warps(self) -> bool:
        block, box = self.facts.block, self.facts.block_limit
        if not block:
            return box[1:] == (1, 1)
        slowest = max((axis for axis in range(3) if box[axis] > 1), default=0)
        return block[0] % ops.WARP_SIZE == 0 or block[:slowest] == box[:slowest]

    def _has_volatile_shared(self) -> bool:
        refs = referents(self.program)
        volatile = (op for op in self.operations if isinstance(op, ops.Access) and op.volatile)
        return any(buffer.space is Space.SHARED for op in volatile for buffer in refs[op.address.ref])
