"""Running compiled code in place on arrays of the host."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.backends.cpu import findings
from kraise_lab.backends.cpu.code import code_for
from kraise_lab.backends.cpu.emit.atomics import identity
from kraise_lab.backends.cpu.host import cores
from kraise_lab.backends.cpu.records import LINE, Share, Status, fixed_words, passed_buffers
from kraise_lab.backends.cpu.workers import ENDLESS, Workers
from kraise_lab.backends.effort import Effort
from kraise_lab.backends.guards import tell_of_strays
from kraise_lab.backends.job import Job
from kraise_lab.errors import BackendError, at_line
from kraise_lab.interrupts import held_interrupts
from kraise_lab.ir import Array, ArrayParam, Buffer, Type
from kraise_lab.simulate.printing import MAX_PRINTED

_WORK_FOR_A_CORE = 1 << 21
"""With less, waking a thread takes longer than it saves."""
_SHORT_WORK = 1 << 33
"""About a second's. So much, or so much for each byte of the arguments, is finished before an interrupt."""
_SHORT_WORK_PER_BYTE = 64
_TRIAL_THREADS, _TRIAL_BYTES, _TRIAL_WORK = 1 << 12, 1 << 16, 1 << 17
"""A launch this small is first tried in the caller's thread, for this much work, even if it may never end."""
_CHUNKS_FOR_A_CORE = 32
_RESIDENT_THREADS, _RESIDENT_BLOCKS = 1 << 19, 1 << 13
"""More than any GPU holds."""
_COPIES_BYTES = 1 << 20
"""The workers' own totals may take this, or a tenth of the arguments."""
_MERGES: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.fmin,
    "max": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


class Launcher:
    """For one grid, and arrays of one shape. Any number of threads may call it at once."""

    def __init__(self, job: Job, values: Sequence[Any]) -> None:
        self._job, self._code = job, code_for(job, values)
        self._effort = Effort(job, self._code.plan.program)
        program, geometry, plan, emitted = job.program, job.geometry, self._code.plan, self._code.emitted
        self._threads = geometry.blocks * geometry.threads_per_block
        self._frame_bytes = emitted.frame_bytes + -(-geometry.shared_bytes // LINE) * LINE
        resident = min(_RESIDENT_BLOCKS, _RESIDENT_THREADS // geometry.threads_per_block, geometry.blocks)
        self._slots = geometry.blocks if plan.syncs_grid else resident * plan.suspends
        words = fixed_words(program, geometry, values, self._frame_bytes, self._slots).values()
        self._fixed = struct.pack(f"{len(words)}q", *words)
        self._arrays = [n for n, param in enumerate(program.params) if isinstance(param, ArrayParam)]
        self._scalars = [n for n in range(len(values)) if n not in self._arrays]
        self._tables = [_table(buffer) for buffer in passed_buffers(program)[len(self._arrays) :]]
        self._table_addresses = [table.ctypes.data for table in self._tables]
        self._pack = struct.Struct(f"{len(self._arrays) + len(self._tables)}P").pack
        self._written = job.written(values)
        self._written_bytes = sum(values[n].nbytes for n in self._written)
        self._bytes = sum(values[n].nbytes for n in self._arrays)
        self._totals = {
            n: plan.totals[param.buffer] for n, param in plan.program_arrays if param.buffer in plan.totals
        }
        self._is_plain = not (plan.suspends or emitted.prints or emitted.assertions)
        self._idle: dict[int, list[Workers]] = {}

    def run(self, values: Sequence[Any], stream: int) -> str | None:
        work = self._effort.of(values)
        if work >= 2 * _WORK_FOR_A_CORE or not self._is_plain:
            return self._run(values, work)
        workers = self._workers(1)
        if status := self._code.loaded.call(workers.addresses[0], self._fixed, self._arguments(values)):
            return self._conclude(values, workers, status, [])
        self._idle[1].append(workers)
        return None

    def _arguments(self, values: Sequence[Any]) -> bytes:
        addresses = self._pack(*[values[n].ctypes.data for n in self._arrays], *self._table_addresses)
        return b"".join([addresses, *[values[n].tobytes() for n in self._scalars]])

    def _workers(self, count: int) -> Workers:
        try:
            return self._idle.setdefault(count, []).pop()
        except IndexError:
            workers = Workers(self._code, count, self._frame_bytes, self._slots)
        blocks = self._job.geometry.blocks
        workers.shares[:, Share.CHUNK] = (
            max(blocks // (count * _CHUNKS_FOR_A_CORE), 1) if count > 1 else blocks
        )
        workers.shares[:, Share.TURNS] = workers.shares[:, Share.OWNS_COPIES] = count == 1
        return workers

    def _run(self, values: Sequence[Any], work: float) -> str | None:
        plan, emitted = self._code.plan, self._code.emitted
        is_short = work <= max(_SHORT_WORK, _SHORT_WORK_PER_BYTE * self._bytes) and not plan.scheduler
        saved = {} if is_short and not emitted.assertions else {n: values[n].copy("K") for n in self._written}

        def restore() -> None:
            with held_interrupts():
                for position, contents in saved.items():
                    values[position][...] = contents

        count = int(min(work / _WORK_FOR_A_CORE, self._job.geometry.blocks))
        count = min(count, cores()) if count > 1 and not (plan.suspends and emitted.prints) else 1
        try:
            if not is_short and self._threads <= _TRIAL_THREADS and self._written_bytes <= _TRIAL_BYTES:
                outcome = self._attempt(values, 1, _TRIAL_WORK // self._job.geometry.blocks, True)
                if outcome[1] == Status.STOPPED:
                    restore()
                    outcome = self._attempt(values, count, ENDLESS, False)
            else:
                outcome = self._attempt(values, count, ENDLESS, is_short)
            if outcome[1] & Status.FAILED:
                raise self._failure(outcome[0])
        except BaseException:
            restore()
            raise
        return self._conclude(values, *outcome)

    def _attempt(
        self, values: Sequence[Any], count: int, patience: int, ends: bool
    ) -> tuple[Workers, int, list[Array]]:
        """``ends`` says that it is sure to, and soon."""
        workers, emitted = self._workers(count), self._code.emitted
        workers.reset(patience)
        prints = [
            np.empty((MAX_PRINTED + 1, emitted.print_words), np.int64) for _ in range(count) if emitted.prints
        ]
        if prints:
            workers.shares[:, Share.PRINTS] = [buffer.ctypes.data for buffer in prints]
        if count == 1 and ends:
            return (
                workers,
                self._code.loaded.call(workers.addresses[0], self._fixed, self._arguments(values)),
                prints,
            )
        copies = self._copies(values, count)
        # With fixed turns each copy gets the same terms in every run, so that float sums repeat.
        workers.shares[:, Share.TURNS] = count if copies or count == 1 else 0
        workers.shares[:, Share.OWNS_COPIES] = bool(copies) or count == 1
        arguments = [self._arguments(own) for own in (values, *copies)] * (1 if copies else count)

        def merge() -> None:
            with np.errstate(all="ignore"):
                for own in copies:
                    for position, way in self._totals.items():
                        _MERGES[way](values[position], own[position], out=values[position])

        if ends:
            return workers, workers.run_to_the_end(self._fixed, arguments, merge), prints
        status = workers.run_until_interrupted(self._fixed, arguments)
        merge()
        return workers, status, prints

    def _copies(self, values: Sequence[Any], count: int) -> list[list[Any]]:
        """The values for each worker but the first, with totals of its own. None if those are too large."""
        totals = [values[position] for position in self._totals]
        size = sum(total.nbytes for total in totals) * (count - 1)
        if (
            not totals
            or size > max(_COPIES_BYTES, self._bytes // 10)
            or not all(t.flags.c_contiguous for t in totals)
        ):
            return []
        copies = [list(values) for _ in range(count - 1)]
        for own in copies:
            for position, way in self._totals.items():
                own[position] = np.full_like(own[position], identity(way, Type.of(own[position].dtype)))
        return copies

    def _failure(self, workers: Workers) -> BackendError:
        op = self._code.emitted.assertions[max(workers.shares[:, Share.ASSERTION])]
        return BackendError(at_line(op.complaint, op.span), hint="launch.check(...) says in which thread")

    def _conclude(
        self, values: Sequence[Any], workers: Workers, status: int, prints: list[Array]
    ) -> str | None:
        printed = findings.printed_in(self._code, prints, workers.shares) if prints else None
        strays = list(findings.strays_in(self._code, self._job.geometry, workers.shares)) if status else []
        if strays:
            workers.reset(ENDLESS)
        if self._frame_bytes * self._slots <= _COPIES_BYTES:
            self._idle[len(workers.addresses)].append(workers)
        tell_of_strays(self._job, values, strays, printed)
        return printed


def _table(buffer: Buffer) -> Array:
    if buffer.data is None:
        return np.zeros(buffer.nbytes or 0, np.uint8)
    return np.array(buffer.data, buffer.dtype, order="C")
