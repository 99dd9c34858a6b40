"""Counts, for each source line, the memory traffic, the contention and the divergence of a launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kraise_lab.check.census import THOROUGH, Census, Use, take_census
from kraise_lab.check.profile_advice import advise
from kraise_lab.check.profile_report import AccessProfile, LineProfile, Profile, Totals
from kraise_lab.check.traffic import Traffic
from kraise_lab.check.witness import Action, action_of
from kraise_lab.ir import Buffer, Geometry, Op, Program, Space, ops, source_line

__all__ = ["AccessProfile", "LineProfile", "Profile", "Totals", "profile"]

# Common subexpressions put these on whichever line came first, and they cost nothing.
_FREE = (ops.Undefined, ops.Reference, ops.Extent, ops.Stride, *ops.REMARKS)


def profile(program: Program, geometry: Geometry, args: Sequence[Any], budget: float = 30) -> Profile:
    """Of a large launch it takes blocks spread over the grid. ``budget`` is in seconds."""
    watched = [buffer for buffer in program.buffers if buffer.space in (Space.GLOBAL, Space.SHARED)]
    census = take_census(program, geometry, args, watched, THOROUGH._replace(seconds=budget))
    ran = [op for op in census.runs if not isinstance(op, _FREE)]
    return Profile(
        program.name,
        tuple(_lines(census, ran)),
        geometry.blocks,
        census.sampling.sampled,
        census.incomplete,
        _totals(census, ran, census.uses),
        census.sampling,
    )


def _lines(census: Census, ran: Sequence[Op]) -> Iterator[LineProfile]:
    program, advice = census.program, advise(census)
    lines: dict[int, list[Op]] = defaultdict(list)
    for op in ran:
        if line := source_line(op.span, program):
            lines[line].append(op)
    uses: dict[int | None, list[Use]] = defaultdict(list)
    for use in census.uses:
        uses[source_line(use.op.span, program)].append(use)
    for line, own in sorted(lines.items()):
        total = _totals(census, own, uses[line])
        accesses = tuple(_accesses(uses[line], advice))
        of_branch = next((advice[op] for op in own if op.regions and op in advice), "")
        text = program.source.line(line).rstrip()
        yield LineProfile(line, text, total.active_lanes, accesses, total, of_branch)


def _accesses(uses: Sequence[Use], advice: Mapping[Op, str]) -> Iterator[AccessProfile]:
    alike: dict[tuple[Buffer, Action], list[Use]] = defaultdict(list)
    for use in uses:
        alike[use.buffer, action_of(use.op)].append(use)
    for (buffer, action), own in alike.items():
        cost = _sum(_as_served(use, use.sampled) for use in own)
        counts = round(cost.requests), round(cost.transactions), round(cost.ideal)
        said = next((advice[use.op] for use in own if use.op in advice), "")
        yield AccessProfile(buffer.name, buffer.space.value, action, *counts, max(u.worst for u in own), said)


def _as_served(use: Use, cost: Traffic) -> Traffic:
    """An atomic sends a sector once more for each further lane on one of its addresses."""
    return cost._replace(transactions=cost.turns) if use.buffer.space is Space.GLOBAL and cost.turns else cost


def _sum(costs: Iterable[Traffic]) -> Traffic:
    return Traffic(*np.sum([Traffic(), *costs], axis=0).tolist())


def _totals(census: Census, ran: Sequence[Op], uses: Sequence[Use]) -> Totals:
    far, near = (
        _sum(_as_served(u, u.total) for u in uses if u.buffer.space is s)
        for s in (Space.GLOBAL, Space.SHARED)
    )
    atomics = [use for use in uses if isinstance(use.op, ops.Atomic)]
    warps = sum(census.of(op).warps for op in ran)
    return Totals(
        requests=round(far.requests),
        sectors=round(far.transactions),
        ideal_sectors=round(far.ideal),
        shared_requests=round(near.requests),
        wavefronts=round(near.transactions),
        bank_conflicts=round(near.transactions - near.ideal),
        atomics=round(sum(use.total.lanes for use in atomics)),
        collisions=round(far.collisions + near.collisions),
        busiest_address=round(max((use.busiest for use in atomics), default=0)),
        warp_operations=round(warps),
        active_lanes=round(sum(census.of(op).lanes for op in ran) / warps, 9) if warps else 32.0,
        divergent_branches=round(sum(census.splits.get(op, 0) for op in ran)),
    )
