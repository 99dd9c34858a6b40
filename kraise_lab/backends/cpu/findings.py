"""Reads what the workers of a launch have left: lines to print, and accesses out of bounds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kraise_lab.backends.cpu.code import Code
from kraise_lab.backends.cpu.records import LOG_WORDS, PRINT_HEADING, Share, Site
from kraise_lab.backends.cpu.workers import Workers
from kraise_lab.ir import Geometry
from kraise_lab.simulate.printing import MAX_PRINTED, OUTPUT_STOPS, format_line
from kraise_lab.transforms.bounds import UNUSED, Stray


def strays_in(code: Code, geometry: Geometry, workers: Workers) -> Iterator[Stray]:
    gang, shares = code.plan.variation.gang, workers.shares
    firsts: dict[Site, list[int]] = {}  # An access has an entry for each copy of its code.
    for number, site in enumerate(code.emitted.sites):
        entry = min(shares[:, Share.LOG + number * LOG_WORDS :][:, :LOG_WORDS].tolist())
        firsts[site] = min(entry, firsts.get(site, entry))
    for site, (thread, index, limit) in firsts.items():
        if thread != UNUSED:
            block, lane = divmod(thread, gang.threads)
            yield Stray(*site, block, gang.rank(lane, geometry.block), index, limit, False)


def printed_in(code: Code, workers: Workers) -> str | None:
    """Block by block, whichever worker ran each. Blocks that wait for each other have one worker."""
    buffers, shares = workers.prints, workers.shares
    if not buffers:
        return None
    records = np.concatenate([b[:count] for b, count in zip(buffers, shares[:, Share.PRINTED], strict=True)])
    if len(buffers) > 1:
        records = records[(records[:, 0] // code.plan.variation.gang.threads).argsort(kind="stable")]
    lines, room = [], MAX_PRINTED
    for record in records:
        op = code.emitted.prints[record[1]]
        args = [
            np.frombuffer(record, arg.type.dtype, 1, 8 * n)[0] for n, arg in enumerate(op.args, PRINT_HEADING)
        ]
        lines.append(format_line(op.format, args))
        room -= len(lines[-1]) or 1
        if room <= 0:
            return "".join([*lines, OUTPUT_STOPS])
    return "".join(lines)
