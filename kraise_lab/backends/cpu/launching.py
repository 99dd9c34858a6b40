"""Running compiled code in place on arrays of the host."""

from __future__ import annotations

import struct
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from kraise_lab.analysis.intervals import Interval
from kraise_lab.backends.cpu import findings
from kraise_lab.backends.cpu.blocking import geometry_for, renumbered
from kraise_lab.backends.cpu.code import code_for
from kraise_lab.backends.cpu.host import cores
from kraise_lab.backends.cpu.records import LINE, Share, Status, fixed_words, passed_buffers
from kraise_lab.backends.cpu.totals import Totals
from kraise_lab.backends.cpu.workers import ENDLESS, Workers
from kraise_lab.backends.effort import Effort, Work
from kraise_lab.backends.guards import tell_of_strays
from kraise_lab.backends.job import Job
from kraise_lab.errors import BackendError, at_line
from kraise_lab.interrupts import held_interrupts
from kraise_lab.ir import Array, Buffer

_WORK_FOR_A_CORE = 1 << 21
"""With less, waking a thread takes longer than it saves."""
_SHORT_OPERATIONS, _SHORT_WORK = 1 << 36, 1 << 33
"""The second is for what the slow operations add, whose weights are less cautious."""
_SHORT_OPERATIONS_PER_BYTE = 32
"""A launch is finished before an interrupt if it takes about a second, or a few passes over its arguments."""
_TRIAL_THREADS, _TRIAL_BYTES, _TRIAL_WORK = 1 << 12, 1 << 16, 1 << 17
"""A launch this small is first tried in the caller's thread, for this much work, even if it may never end."""
_RESIDENT_THREADS, _RESIDENT_BLOCKS = 1 << 19, 1 << 13
"""More than any GPU holds."""
_MOST_BYTES_KEPT = 1 << 22


class Launcher:
    """For one grid, and arrays of one shape. Any number of threads may call it at once."""

    def __init__(self, job: Job, values: Sequence[Any]) -> None:
        self._given, job = job, replace(job, geometry=geometry_for(job))
        self._job, self._code = job, code_for(job, values)
        program, geometry, plan, emitted = job.program, job.geometry, self._code.plan, self._code.emitted
        self._effort, self._totals = Effort(job, plan.program, plan.weights), Totals(plan, values)
        self._frame_bytes = emitted.frame_bytes + -(-geometry.shared_bytes // LINE) * LINE
        resident = min(_RESIDENT_BLOCKS, _RESIDENT_THREADS // geometry.threads_per_block, geometry.blocks)
        self._slots = geometry.blocks if plan.syncs_grid else resident * plan.suspends
        words = fixed_words(program, geometry, values, self._frame_bytes, self._slots).values()
        self._fixed = struct.pack(f"{len(words)}q", *words)
        self._arrays = [position for position, _ in plan.program_arrays]
        self._scalars = [position for position in range(len(values)) if position not in self._arrays]
        self._tables = [_table(buffer) for buffer in passed_buffers(program)[len(self._arrays) :]]
        self._table_addresses = [table.ctypes.data for table in self._tables]
        self._pack = struct.Struct(f"{len(self._arrays) + len(self._tables)}P").pack
        self._written = job.written(values)
        self._passes = _SHORT_OPERATIONS_PER_BYTE * sum(values[n].nbytes for n in self._arrays)
        self._has_few = geometry.blocks * geometry.threads_per_block <= _TRIAL_THREADS and not plan.suspends
        self._is_plain = not (plan.suspends or emitted.prints or emitted.assertions)
        self._idle: dict[int, list[Workers]] = {}

    def run(self, values: Sequence[Any], stream: int) -> str | None:
        work = self._effort.of(values)
        if work.weighted >= 2 * _WORK_FOR_A_CORE or not self._is_plain:
            return self._run(values, work)
        workers = self._workers(1)
        if status := workers.run_alone(self._fixed, self._arguments(values)):
            return self._conclude(values, workers, status)
        if self._frame_bytes <= _MOST_BYTES_KEPT:
            self._idle[1].append(workers)
        return None

    def _arguments(self, values: Sequence[Any]) -> bytes:
        addresses = self._pack(*[values[n].ctypes.data for n in self._arrays], *self._table_addresses)
        return b"".join([addresses, *[values[n].tobytes() for n in self._scalars]])

    def _workers(self, count: int) -> Workers:
        try:
            return self._idle.setdefault(count, []).pop()
        except IndexError:
            return Workers(self._code, count, self._job.geometry.blocks, self._frame_bytes, self._slots)

    def _run(self, values: Sequence[Any], work: Work) -> str | None:
        is_short = self._is_short(work)
        may_stop = work.may_fail or not is_short
        at_risk = [_part(values[n], work.written.get(n)) for n in self._written] if may_stop else []
        saved = [(part, part.copy("K")) for part in at_risk]
        try:
            status = Status.STOPPED.value
            if self._has_few and not is_short and sum(part.nbytes for part in at_risk) <= _TRIAL_BYTES:
                workers, status = self._attempt(
                    values, 1, _TRIAL_WORK // self._job.geometry.blocks, ends_soon=True
                )
                if status == Status.STOPPED:
                    _restore(saved)
            if status == Status.STOPPED:
                workers, status = self._attempt(values, self._count(work.weighted), ENDLESS, is_short)
            if status & Status.FAILED:
                raise self._failure(workers)
        except BaseException:
            _restore(saved)
            raise
        return self._conclude(values, workers, status)

    def _is_short(self, work: Work) -> bool:
        is_quick = work.operations <= _SHORT_OPERATIONS and work.weighted - work.operations <= _SHORT_WORK
        return (is_quick or work.operations <= self._passes) and not self._code.plan.scheduler

    def _failure(self, workers: Workers) -> BackendError:
        sys.stdout.write(findings.printed_in(self._code, workers) or "")
        op = self._code.emitted.assertions[max(workers.shares[:, Share.ASSERTION])]
        hint = "launch.check(...) says in which thread"
        if stray := next(findings.strays_in(self._code, self._job.geometry, workers), None):
            hint = f"line {stray.op.span.user.number} had gone out of bounds, where a read gives 0; {hint}"
        return BackendError(at_line(op.complaint, op.span), hint=hint)

    def _count(self, work: float) -> int:
        wanted = int(min(work / _WORK_FOR_A_CORE, self._job.geometry.blocks))
        # Blocks that wait for each other print in the order of time, which only one worker knows.
        if wanted < 2 or (self._code.plan.suspends and self._code.emitted.prints):
            return 1
        return self._totals.workers(min(wanted, cores()))

    def _attempt(
        self, values: Sequence[Any], count: int, patience: int, ends_soon: bool
    ) -> tuple[Workers, int]:
        workers, copies = self._workers(count), self._totals.copies(values, count)
        workers.begin(patience, own_copies=bool(copies))
        arguments = [self._arguments(own) for own in (values, *copies)]
        run = workers.run_to_the_end if ends_soon else workers.run_until_interrupted
        with held_interrupts() if copies and ends_soon else nullcontext():
            status = run(self._fixed, arguments)
            self._totals.merge(values, copies)
        return workers, status

    def _conclude(self, values: Sequence[Any], workers: Workers, status: int) -> str | None:
        printed = findings.printed_in(self._code, workers)
        strays = list(findings.strays_in(self._code, self._job.geometry, workers)) if status else []
        if self._frame_bytes * (self._slots or workers.count) <= _MOST_BYTES_KEPT:
            workers.end()
            self._idle[workers.count].append(workers)
        strays = [renumbered(stray, self._job.geometry, self._given.geometry) for stray in strays]
        tell_of_strays(self._given, values, strays, printed)
        return printed


def _part(array: Array, written: Interval | None) -> Array:
    """A view that has at least these bytes."""
    if written is None or not array.flags.forc or not array.size:
        return array
    first, last = written.divided(array.itemsize)
    return np.asarray(array).ravel("K")[max(first, 0) : max(last + 1, 0)]


def _restore(saved: Sequence[tuple[Array, Array]]) -> None:
    with held_interrupts():
        for part, contents in saved:
            part[...] = contents


def _table(buffer: Buffer) -> Array:
    if buffer.data is None:
        return np.zeros(buffer.nbytes or 0, np.uint8)
    return np.array(buffer.data, buffer.dtype, order="C")
