"""The time that each part of a GPU would need for a launch, and what they come to together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.analysis.facts import Facts
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.census import QUICK, Census, take_census
from kraise_lab.check.estimating.latency import Latency
from kraise_lab.check.estimating.memory import Memories
from kraise_lab.check.estimating.report import Estimate, Limiter
from kraise_lab.check.traffic import SECTOR_BYTES
from kraise_lab.hardware import speeds
from kraise_lab.hardware.functions import Price
from kraise_lab.hardware.instructions import Prices, flops
from kraise_lab.hardware.loopwork import Loopwork
from kraise_lab.hardware.occupancy import LaunchConfig
from kraise_lab.ir import Buffer, Geometry, Op, Program, Type, Value, ops
from kraise_lab.ir.ops import WARP_SIZE

_PROLOGUE = 4
"""The instructions with which any warp starts and ends."""
_LONG_TAIL = 3
_OVERLAP = 4
"""Limits add up as the sides of a box do to its diagonal, with this power. Latency overlaps less, with 2."""


def estimate(
    program: Program, geometry: Geometry, args: Sequence[Any], config: LaunchConfig, fastmath: bool = False
) -> Estimate:
    speeds.speed_of(config.gpu)
    census = take_census(program, geometry, args, program.buffers, QUICK)
    ranges = Ranges(program, Facts.of(program, geometry, args).bounds(program))
    return _Model(census, config, ranges, fastmath).estimate()


class _Model:
    def __init__(self, census: Census, config: LaunchConfig, ranges: Ranges, fastmath: bool) -> None:
        def fits(value: Value) -> bool:
            return not value.type.is_integer or any(map(ranges.of(value).fits, (Type.I32, Type.U32)))

        self._census, self._config, self._speed = census, config, speeds.speed_of(config.gpu)
        self._multiprocessors = config.gpu.multiprocessors or 1
        self._loops = loops = Loopwork(census.program, census.trips, _inputs(census))
        self._memories = Memories(census, loops, config)
        prices = Prices(census.program, loops, fits, fastmath)
        self._prices = {op: prices.of(op) for op in census.runs}
        self._jumps = set(filter(prices.jumps, census.runs))
        self._shares = {op: loops.share(op) * self._memories.kept.get(op, 1) for op in census.runs}

    def estimate(self) -> Estimate:
        census, speed, demand = self._census, self._speed, self._memories.demand
        work = self._instructions()
        limits = self._limits(work)
        seconds = speeds.LAUNCH_SECONDS + _together(limits)
        limits["launch overhead"] = speeds.LAUNCH_SECONDS
        counts = {
            op: flops(op) * runs.lanes * self._shares[op] for op, runs in census.runs.items() if flops(op)
        }
        total, double = sum(counts.values()), sum(n for op, n in counts.items() if op.result.type is Type.F64)
        share = double / total if total else 0
        lanes = 1 / max(share / speed.float64_lanes, 1 / speed.float32_lanes)
        return Estimate(
            census.program.name,
            self._config,
            seconds,
            {name: float(limits[name]) for name in sorted(limits, key=lambda name: -limits[name])},
            dram_bytes=round(demand.dram_bytes),
            l2_bytes=round(SECTOR_BYTES * demand.l2_sectors),
            l1_bytes=round(SECTOR_BYTES * demand.l1_sectors),
            shared_wavefronts=round(demand.wavefronts),
            instructions=round(work.issue),
            flops=round(total),
            float64_flops=round(double),
            atomics=round(sum(use.total.lanes for use in census.uses if isinstance(use.op, ops.Atomic))),
            peak_flops=2 * lanes * self._multiprocessors * speed.clock,
            peak_instructions=speeds.SCHEDULERS * self._multiprocessors * speed.clock,
            peak_bandwidth=speed.bandwidth,
            sampling=census.sampling,
            incomplete=census.incomplete,
            is_ragged=census.sampling.sampled < census.geometry.blocks and bool(self._has_long_tail()),
        )

    def _has_long_tail(self) -> bool:
        """Whether one block can set the time, and a block that was not sampled may be much longer."""
        census = self._census
        lengths = census.lengths[census.weights > 1]
        held = census.geometry.blocks / self._multiprocessors / self._config.blocks_per_sm
        return len(lengths) > 1 and lengths.max() > _LONG_TAIL * max(
            np.median(lengths), lengths.mean() * held / 8
        )

    def _instructions(self) -> Price:
        census, total = self._census, np.zeros(len(Price._fields))
        for op, price in self._prices.items():
            total += np.array(price) * (census.of(op).warps * self._shares[op])
            if isinstance(op, ops.Loop) and op not in self._loops.unrolled:
                total[0] += census.of(op).warps * (2 + census.trips(op) / self._loops.unrolling(op))
        total[0] += _PROLOGUE * max((census.of(op).warps for op in census.program.body.ops[:1]), default=0)
        return Price(*total.tolist())

    def _runs_of(self, kind: type[Op]) -> float:
        return sum(
            runs.warps * self._prices[op].issue
            for op, runs in self._census.runs.items()
            if isinstance(op, kind)
        )

    def _limits(self, work: Price) -> dict[Limiter, float]:
        census, speed, demand = self._census, self._speed, self._memories.demand
        blocks, longest = census.geometry.blocks, census.longest
        # The launch ends when its busiest multiprocessor does.
        busiest = max(math.ceil(blocks / self._multiprocessors), longest) / blocks
        waves = math.ceil(blocks / self._multiprocessors / self._config.blocks_per_sm)
        issue = max(work.issue / speeds.SCHEDULERS, work.integer * WARP_SIZE / speeds.INTEGER_LANES)
        shared = demand.shared_cycles + self._runs_of(ops.Shuffle)
        issue = max(issue, speeds.BARRIER_CYCLES * self._runs_of(ops.Barrier))
        cycles: dict[Limiter, float] = {
            "L2 cache": busiest * max(demand.l2_read_cycles, demand.l2_write_cycles),
            "L1 cache": busiest * demand.l1_cycles,
            "shared memory": busiest * shared,
            "float32 arithmetic": busiest * work.float32 * WARP_SIZE / speed.float32_lanes,
            "instructions": busiest * issue,
            "float64 arithmetic": busiest * work.float64 * WARP_SIZE / speed.float64_lanes,
            "special functions": busiest * work.special * WARP_SIZE / speeds.SPECIAL_LANES,
            "atomics": max(
                busiest * demand.atomic_cycles, busiest * demand.shared_atomic_cycles, demand.queue_cycles
            ),
            "latency": max(waves, longest) * self._latency(),
            "block scheduling": blocks / self._multiprocessors * speeds.BLOCK_CYCLES,
        }
        dram = (demand.dram_bytes + demand.dram_extra_bytes) / (speed.bandwidth * speeds.DRAM_SHARE)
        limits: dict[Limiter, float] = {"memory bandwidth": dram}
        return limits | {name: count / speed.clock for name, count in cycles.items()}

    def _latency(self) -> float:
        used, waits, issue = survey_of(self._census.program).used, {}, {}
        for op, price in self._prices.items():
            share = self._shares[op]
            narrow = 2 * price.integer, 8 * price.special, price.float64 * 128 / self._speed.float64_lanes
            issue[op] = share * max(price.issue, *narrow)
            wait = self._memories.waits.get(op, 0) if not used.isdisjoint(op.results) else 0
            waits[op] = (price.latency + wait) * self._loops.share(op)
            if isinstance(op, ops.GridSync):
                waits[op] = 3 * speeds.ATOMIC_LATENCY
            elif isinstance(op, ops.Barrier):
                waits[op] += speeds.BARRIER_CYCLES * self._census.geometry.threads_per_block / WARP_SIZE
        return Latency(self._census, self._loops, issue, waits, self._jumps).of_block()


def _inputs(census: Census) -> set[Buffer]:
    """The arguments that are only read, and are ``__restrict__``, as the CUDA backend makes Python's."""
    program, memories = census.program, census.memories
    written = {memories.get(use.buffer) for use in census.uses if not isinstance(use.op, ops.Load)}
    known = (p for p in program.array_params if p.restricted or program.source.language == "python")
    return {param.buffer for param in known if memories.get(param.buffer) not in written}


def _together(limits: dict[Limiter, float]) -> float:
    """Units work at the same time, but never in perfect step."""
    rest = dict(limits)
    # The L1 cache and shared memory are one unit, and arithmetic is among the instructions.
    rest["L1 cache"] += rest.pop("shared memory")
    rest["instructions"] = max(rest["instructions"], rest.pop("float32 arithmetic"))
    latency = rest.pop("latency")
    return math.hypot(latency, float(np.linalg.norm(list(rest.values()), _OVERLAP)))
