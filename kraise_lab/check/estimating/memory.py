"""How far each access must go: to the multiprocessor's own memory, to the L2 cache, or to main memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kraise_lab.analysis.solver import ARITHMETIC, IN_REGISTERS
from kraise_lab.check.census import Census, Use
from kraise_lab.check.traffic import LINE_BYTES, SECTOR_BYTES, Request, is_count, traffic
from kraise_lab.check.witness import action_of
from kraise_lab.hardware import speeds
from kraise_lab.hardware.gpus import declared_bytes
from kraise_lab.hardware.loopwork import Loopwork
from kraise_lab.hardware.occupancy import LaunchConfig
from kraise_lab.ir import Op, Space, ops
from kraise_lab.ir.launch import WIDEST_ACCESS


@dataclass
class Demand:
    """Of the whole launch. Cycles are added up over the multiprocessors."""

    dram_bytes: float = 0
    dram_extra_bytes: float = 0
    """What main memory could have moved in the time that scattered accesses waste."""
    l2_sectors: float = 0
    l2_read_cycles: float = 0
    l2_write_cycles: float = 0
    l1_sectors: float = 0
    l1_cycles: float = 0
    wavefronts: float = 0
    shared_cycles: float = 0
    shared_atomic_cycles: float = 0
    atomic_cycles: float = 0
    queue_cycles: float = 0
    """For which the busiest part of global memory is being updated."""


class Memories:
    def __init__(self, census: Census, loops: Loopwork, config: LaunchConfig) -> None:
        self._census, self._loops, self._speed = census, loops, speeds.speed_of(config.gpu)
        self._multiprocessors = min(config.gpu.multiprocessors or 1, census.geometry.blocks)
        self._resident = min(config.blocks_per_sm, census.geometry.blocks / self._multiprocessors)
        self._waves = census.geometry.blocks / self._resident / self._multiprocessors
        self._l1_bytes = max(self._speed.l1_bytes - self._resident * config.shared_bytes, LINE_BYTES)
        self.demand = Demand()
        self.waits: dict[Op, float] = defaultdict(float)
        """The cycles until each access has its result."""
        self.kept: dict[Op, float] = {}
        """The share of an access's instructions that is left once neighbours are joined into wide ones."""
        arrays: dict[object, list[Use]] = defaultdict(list)
        for use in census.uses:
            if use.buffer.space is Space.GLOBAL:
                arrays[census.memories[use.buffer], isinstance(use.op, ops.Load)].append(use)
            elif use.buffer.space is Space.SHARED:
                self._shared(use)
            elif use.buffer not in loops.in_registers:
                self._private(use)
        for uses in arrays.values():
            self._global(uses)

    def _shared(self, use: Use) -> None:
        op, total = use.op, use.total
        wavefronts = total.requests * _passes(use) if is_count(op) else total.transactions
        self.waits[op] = speeds.SHARED_LATENCY + 2 * (wavefronts / total.requests - 1)
        wavefronts *= self._loops.share(op) * self._widened(use)
        self.demand.wavefronts += wavefronts
        if not isinstance(op, ops.Atomic):
            self.demand.shared_cycles += wavefronts
        elif op.element.is_float or op.element.size > 4:
            # These are a loop round a compare-and-swap, which one lane at an address wins on each trip.
            self.demand.shared_atomic_cycles += (
                speeds.SWAP_CYCLES * total.requests * max(op.element.size // 4, 1)
            )
            self.demand.shared_atomic_cycles += speeds.RETRY_CYCLES * (total.turns - total.requests)
            self.waits[op] = 3 * speeds.SHARED_LATENCY * total.turns / total.requests
        else:
            self.demand.shared_atomic_cycles += wavefronts

    def _widened(self, use: Use) -> float:
        """The share of its wavefronts that is left, if trips that touch neighbours share one wide access."""
        op, loop = use.op, self._loops.walked_loop(use.op)
        if not loop or op.volatile or op.is_atomic:
            return 1
        width = use.examples[0].width
        joined = min(WIDEST_ACCESS // width, 1 << int(self._loops.unrolling(loop)).bit_length() - 1)
        if joined < 2 or any(((r.offsets - r.offsets[0]) % (joined * width)).any() for r in use.examples):
            return 1

        def cost(size: int) -> float:
            wide = (Request(lanes, offsets // size * size, size) for lanes, offsets, _ in use.examples[:6])
            return sum(traffic(request, Space.SHARED, action_of(op)).total.transactions for request in wide)

        self.kept[op] = 1 / joined
        return cost(joined * width) / joined / cost(width)

    def _private(self, use: Use) -> None:
        """Constant and local memory serve one address of a warp at a time."""
        turns = use.total.transactions * self._loops.share(use.op)
        self.waits[use.op] = speeds.L1_LATENCY
        if use.buffer.space is Space.CONSTANT:
            self.demand.l1_cycles += speeds.CONSTANT_CYCLES * (
                turns - use.total.requests * self._loops.share(use.op)
            )
            return
        words = max(use.examples[0].width // 4, 1)
        self.demand.l1_cycles += turns * words
        threads = self._resident * self._census.geometry.threads_per_block
        missed = max(0, 1 - self._l1_bytes / (threads * declared_bytes(self._census.program, Space.LOCAL)))
        sectors = missed * max(turns, use.total.lanes * words / 8 * self._loops.share(use.op))
        self.demand.l2_sectors += sectors
        self.demand.l2_read_cycles += speeds.L2_READ_CYCLES * sectors
        self.waits[use.op] += missed * speeds.L2_LATENCY

    def _global(self, uses: Sequence[Use]) -> None:
        """The reads of one array, or else its writes and atomics."""
        demand, extent = self.demand, self._extent(uses)
        firsts = {use.op: use.total.transactions * use.reuse.first for use in uses}
        # Blocks that run at about the same time find in L2 what the others have fetched.
        cold = min(SECTOR_BYTES * sum(use.total.transactions * use.reuse.bursts for use in uses), extent)
        queues = [0.0, 0.0]
        for use in uses:
            op, total = use.op, use.total
            sectors, own = self._past_l1(use, extent), cold * firsts[op] / max(sum(firsts.values()), 1)
            far = self._main_memory(use, sectors, own)
            self._caches(use, sectors)
            # A warp waits for the slowest of its lines.
            each = total.lines / total.requests / total.transactions
            slow, missing = min(far * each, 1), min(max(sectors, far) * each, 1)
            self.waits[op] = speeds.L1_LATENCY + missing * (speeds.L2_LATENCY - speeds.L1_LATENCY)
            self.waits[op] += slow * (speeds.DRAM_LATENCY - speeds.L2_LATENCY)
            if isinstance(op, ops.Atomic):
                turns = self._turns(op, use)
                self.waits[op] += speeds.ATOMIC_LATENCY - speeds.L2_LATENCY
                demand.atomic_cycles += speeds.ATOMIC_CYCLES * turns
                queues[0] += speeds.SLICE_TURN * turns * use.crowd.slice
                queues[1] += speeds.FLOAT_TURN * turns * use.crowd.sector * op.element.is_float
        demand.queue_cycles = max(demand.queue_cycles, *queues)

    def _caches(self, use: Use, sectors: float) -> None:
        demand, total, share = self.demand, use.total, self._loops.share(use.op)
        repeats = max(self._turns(use.op, use) - sectors, 0) if isinstance(use.op, ops.Atomic) else 0
        demand.l1_sectors += share * total.transactions + repeats
        demand.l1_cycles += share * max(total.lines * speeds.L1_TAG_CYCLES, total.requests * _passes(use))
        demand.l2_sectors += sectors + repeats
        requests = speeds.L2_REQUEST_CYCLES * sectors * total.lines / total.transactions
        if isinstance(use.op, ops.Load):
            demand.l2_read_cycles += max(speeds.L2_READ_CYCLES * sectors, requests)
        elif isinstance(use.op, ops.Store):
            demand.l2_write_cycles += speeds.L2_WRITE_CYCLES * sectors + requests

    def _main_memory(self, use: Use, sectors: float, cold: float) -> float:
        """Gives the sectors that come from it. The access is the first to touch ``cold`` bytes."""
        op, total, reuse = use.op, use.total, use.reuse
        room = self._speed.l2_bytes * speeds.L2_SHARE
        missed, swept = max(0, 1 - room / max(reuse.reach, 1)), 0.0
        if self._is_scattered(use):
            strays = missed * sectors
        else:
            # The blocks of a wave go through an array together, and only a later wave fetches it again.
            swept = missed * min(sectors * SECTOR_BYTES * reuse.first, self._waves * reuse.reach)
            # What is a block's own is lost if the others touch too much before it comes back.
            own = min(cold / max(SECTOR_BYTES * total.transactions * reuse.first, 1), 1)
            lost = reuse.misses(room / self._resident / self._multiprocessors * _filled(use)) - reuse.first
            strays = own * min(lost * total.transactions, sectors)
        lone = total.lines / total.transactions
        moved = max(cold, swept, strays * SECTOR_BYTES * (1 + lone))
        # An atomic reads what it writes.
        both_ways = moved * (1 + isinstance(op, ops.Atomic))
        cost = speeds.SCATTERED_READ_BYTES if isinstance(op, ops.Load) else speeds.SCATTERED_WRITE_BYTES
        self.demand.dram_bytes += both_ways
        self.demand.dram_extra_bytes += max(strays * lone * cost - both_ways, 0)
        return moved / SECTOR_BYTES

    def _turns(self, op: ops.Atomic, use: Use) -> float:
        """A compiler combines a warp's integers first, if it can see that they go to one address."""
        is_combined = op.element.is_integer and op.kind not in ("cas", "exch", "inc", "dec")
        is_combined = is_combined and self._by_lane.isdisjoint(op.address.operands)
        return use.total.requests if is_combined else use.total.turns

    @cached_property
    def _by_lane(self) -> set[object]:
        graph = self._loops.graph
        own = (op for op in graph.ops if isinstance(op, ops.Atomic) or getattr(op, "kind", "") == "thread")
        return set(graph.reach([value for op in own for value in op.results], IN_REGISTERS | {"choice"}))

    @cached_property
    def _from_memory(self) -> set[object]:
        graph = self._loops.graph
        return set(graph.reach([value for op in graph.targets for value in op.results], ARITHMETIC))

    def _extent(self, uses: Sequence[Use]) -> float:
        """The bytes of an array that the launch may touch. A sample falls short of both ends."""
        low, high = min(use.bounds[0] for use in uses), max(use.bounds[1] for use in uses)
        sampling = self._census.sampling
        margin = 1 + 4 / sampling.sampled * (sampling.sampled < sampling.blocks)
        return min((high - low) * margin, self._census.sizes[uses[0].buffer])

    def _past_l1(self, use: Use, extent: float) -> float:
        """In sectors. Writes go straight through."""
        op, total = use.op, use.total
        if not isinstance(op, ops.Load) or op.polls:
            return total.transactions
        missed = total.transactions * use.reuse.misses(self._l1_bytes / self._resident * _filled(use))
        # What every block reads stays in L1, as far as it fits.
        again = max(missed - self._multiprocessors * extent / SECTOR_BYTES, 0)
        return min(
            missed - again * min(self._l1_bytes / 2 / extent, 1), total.transactions * self._loops.share(op)
        )

    def _is_scattered(self, use: Use) -> bool:
        return not self._from_memory.isdisjoint(use.op.address.operands) or bool(self._loops.bends(use.op))


def _passes(use: Use) -> float:
    """Over the banks, for an average request. The L1 cache has the same banks as shared memory."""
    costs = [traffic(request, Space.SHARED, "read").total for request in use.examples[::2]]
    return sum(cost.transactions for cost in costs) / sum(cost.requests for cost in costs)


def _filled(use: Use) -> float:
    """The share of a cache that holds its sectors. A line takes room even for those that are not in use."""
    return max(use.total.transactions / use.total.lines * SECTOR_BYTES / LINE_BYTES, 0.5)
