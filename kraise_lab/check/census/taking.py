"""Runs as much of a launch as an effort allows, and scales what it counted to the whole."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kraise_lab import simulate
from kraise_lab.analysis.counting import counted_loops
from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.census.blocks import ENDS, balanced_blocks, must_run_in_order
from kraise_lab.check.census.contention import Crowd
from kraise_lab.check.census.counter import Counter, Section
from kraise_lab.check.census.counts import Census, Runs, Sampling, Use
from kraise_lab.check.census.reuse import Reuse
from kraise_lab.check.traffic import Traffic
from kraise_lab.ir import Array, Buffer, Geometry, Op, Program, ops, source_line
from kraise_lab.simulate.faults import AssertionFault, EndlessFault, Fault, IndexFault, RangeFault
from kraise_lab.simulate.threads import rank_bits


class Effort(NamedTuple):
    """Counts, so that a census repeats exactly. A unit of work is one operation on a batch."""

    batch: int
    """Past this work, a batch leaves out trips of its loops."""
    launch: int
    """Past this, no more batches start."""
    most: int
    """Here even a running batch is given up."""
    thins: bool
    """Whether only some accesses to shared memory are costed."""
    seconds: float


QUICK = Effort(60_000, 30_000, 500_000, thins=True, seconds=10)
THOROUGH = Effort(400_000, 100_000, 20_000_000, thins=False, seconds=30)

_BATCH_THREADS = 8192
_FEWEST_BLOCKS = 16
_BATCH_WORK = 100
_FINE, _PATIENCE = 0.02, 3


class _Enough(simulate.Stop):
    pass


class _Faults(simulate.Observer):
    def __init__(self) -> None:
        self.endless = False
        self.strays: dict[Op, None] = {}
        self.assertions: dict[Op, None] = {}

    def watches(self, buffer: Buffer) -> bool:
        return False

    def fault(self, fault: Fault) -> None:
        self.endless |= isinstance(fault, EndlessFault)
        if isinstance(fault, RangeFault) or (isinstance(fault, IndexFault) and not fault.wraps):
            self.strays[fault.op] = None
        elif isinstance(fault, AssertionFault):
            self.assertions[fault.op] = None


def take_census(
    program: Program, geometry: Geometry, args: Sequence[Any], watched: Collection[Buffer], effort: Effort
) -> Census:
    in_order, shift = must_run_in_order(program), rank_bits(geometry)
    size, each = max(_BATCH_THREADS >> shift, _FEWEST_BLOCKS), effort.batch
    if any(isinstance(op, ops.GridSync) for op in survey_of(program).ops):
        each //= -(-geometry.blocks // size)
    skipping, faults = simulate.Skipping(program, each, effort.most), _Faults()

    stages = [_PATIENCE * effort.launch, effort.launch]

    def go_on() -> None:
        work = skipping.work + len(counter.sections) * (skipping.outside_loops + _BATCH_WORK)
        if work >= stages[-1] and counter.blocks > certain:
            # Blocks that differ much deserve a larger sample.
            stages.pop()
            if (
                work >= _PATIENCE * effort.launch
                or _error(counter, _weights(counter, certain), certain) < _FINE
            ):
                raise _Enough

    # Blocks that share out work leave little for those that come after the first batch.
    certain = size if in_order else ENDS
    counter = Counter(program, certain, watched, effort.thins, go_on)
    blocks = None if in_order else balanced_blocks(geometry)
    summary = simulate.observe(
        program,
        geometry,
        args,
        [counter, faults],
        effort.seconds,
        blocks=blocks,
        batch_threads=size << shift,
        skipping=skipping,
    )
    weights, places = _weights(counter, certain), summary.setup.places
    runs = _joined(counter.sections, [section.runs for section in counter.sections])
    splits = _joined(counter.sections, [section.splits for section in counter.sections])
    totals = {leader: Runs(*(counts @ weights).tolist()) for leader, counts in runs.items()}
    doubted = _doubts(counter, skipping, faults)
    doubts = dict.fromkeys((source_line(op.span, program) or program.span.line, why) for op, why in doubted)
    error, sampled = _error(counter, weights, certain), counter.blocks or geometry.blocks
    owners = {place.memory: buffer for buffer, place in places.items()}
    return Census(
        program,
        geometry,
        {op: totals[leader] for op, leader in counter.leaders.items() if leader in totals},
        {op: float(counts @ weights) for op, counts in splits.items()},
        list(_uses(counter, weights)),
        {buffer: len(place.memory.data) for buffer, place in places.items()},
        {buffer: owners[place.memory] for buffer, place in places.items()},
        weights,
        _by_block(counter, "rounds", counter.leaders),
        summary.stopped or "the kernel never ends" * faults.endless,
        Sampling(geometry.blocks, sampled, error, bool(skipping.skipped), tuple(doubts)),
        in_order,
    )


def _weights(counter: Counter, certain: int) -> Array:
    weights = np.ones(counter.blocks)
    weights[certain:] = (counter.setup.geometry.blocks - certain) / max(counter.blocks - certain, 1)
    return weights


def _by_block(counter: Counter, field: str, among: Iterable[Op]) -> Array:
    """One field of ``Runs``, added up over some operations."""
    row, sizes = Runs._fields.index(field), collections.Counter(counter.leaders[op] for op in among)
    parts = (
        sum((sizes[leader] * runs[row] for leader, runs in section.runs.items()), np.zeros(section.blocks))
        for section in counter.sections
    )
    return np.concatenate([np.zeros(0), *parts])


def _joined(sections: Sequence[Section], parts: Sequence[Mapping[Op, Array]]) -> dict[Op, Array]:
    """With a column for each block of the sample."""
    blocks, joined = sum(section.blocks for section in sections), {}
    for section, part in zip(sections, parts, strict=True):
        for op, counts in part.items():
            if op not in joined:
                joined[op] = np.zeros((*counts.shape[:-1], blocks))
            joined[op][..., section.start : section.start + section.blocks] = counts
    return joined


def _uses(counter: Counter, weights: Array) -> Iterator[Use]:
    reuse = counter.reuse.summary() if counter.reuse else {}
    for (op, buffer), tally in counter.tallies.items():
        counts = tally.counts * (tally.lanes / np.maximum(tally.costed, 1e-9))
        yield Use(
            op,
            buffer,
            Traffic(*counts.sum(axis=1).tolist()),
            Traffic(*(counts @ [1, weights[-1]]).tolist()),
            tally.worst,
            tally.examples,
            reuse.get((op, buffer), Reuse()),
            tally.crowd.summary(weights) if tally.crowd else Crowd(),
            (tally.low, tally.high),
        )


def _error(counter: Counter, weights: Array, certain: int) -> float:
    """That of all the work or of the accesses, which a few blocks may have to themselves."""
    kinds = counter.leaders, [op for op, _ in counter.tallies]
    return max(_spread(_by_block(counter, "warps", among), weights, certain) for among in kinds)


def _spread(work: Array, weights: Array, certain: int) -> float:
    sample = work[certain:]
    if len(sample) < 2 or not sample.any():
        return 0
    unseen = weights[-1] * (weights[-1] - 1) * len(sample)
    return float(np.sqrt(unseen * sample.var(ddof=1)) / (work @ weights))


def _doubts(counter: Counter, skipping: simulate.Skipping, faults: _Faults) -> Iterator[tuple[Op, str]]:
    survey = counter.setup.survey
    steering = [op for op in survey.ops if op in skipping.skipped and skipping.steers(op)]
    for loop in steering:
        why = "as only some trips of this loop were run and it"
        if counted_loops(counter.setup.program)[loop].ends_early:
            yield loop, f"the counts may be far too high, {why} can end early"
        else:
            yield loop, f"the counts are rough, {why} decides what runs next"
    for loop in survey.polling_loops:
        if any(op.polls for op in survey.relevance(loop).reads):
            yield (
                loop,
                "the counts are rough, as the trips of this loop depend on how the GPU schedules threads",
            )
    for op in () if steering else faults.strays:
        yield op, "accesses that are out of bounds here are not counted"
    # Trips that are left out leave wrong values.
    for op in () if skipping.skipped else faults.assertions:
        yield op, "this assertion fails, which would end the launch on a GPU"
