"""Finds the fastest equivalent launch: on which back end, and with which block."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kraise_lab import analysis, backends, gpu
from kraise_lab.backends import Backend, Job, Options, Runner
from kraise_lab.errors import KraiseError
from kraise_lab.gpu.twins import Twins
from kraise_lab.hardware import gpus, occupancy
from kraise_lab.ir import Array, Geometry
from kraise_lab.runtime.agreement import disagreement

BLOCK_SIZES = (32, 64, 128, 256, 512, 1024)
_MAX_RUNS, _MIN_RUNS, _SECONDS_EACH = 25, 3, 0.25
_HOPELESS = 4
"""A form that is this many times slower than the best so far is timed only once."""
_NOISE = 1.02
"""A later form must be this much faster to be chosen, so that a tie keeps the launch as it was."""


@dataclass(frozen=True)
class Trial:
    backend: str
    geometry: Geometry
    seconds: float | None
    """The median time of a launch, or None if the form was ruled out."""
    note: str = ""


@dataclass(frozen=True)
class Tuning:
    trials: tuple[Trial, ...]
    """The first is the one whose results the others had to match."""

    @property
    def best(self) -> Trial:
        best = self.trials[0]
        for trial in self.trials:
            if trial.seconds and best.seconds and trial.seconds * _NOISE < best.seconds:
                best = trial
        return best

    def __str__(self) -> str:
        rows = [("", "form", "block", "ms", "")]
        for trial in self.trials:
            form = backends.TABLE[trial.backend].form
            block = " x ".join(map(str, trial.geometry.block)).removesuffix(" x 1").removesuffix(" x 1")
            milliseconds = "-" if trial.seconds is None else f"{1000 * trial.seconds:.3f}"
            rows.append(("*" * (trial is self.best), form, block, milliseconds, trial.note))
        return "\n".join("{:1} {:8}  {:>12}  {:>9}  {}".format(*row).rstrip() for row in rows)

    __repr__ = __str__


def tune(job: Job, values: Sequence[Any], given: Backend, vary_block: bool) -> Tuning:
    """Every form runs on copies of the arrays, which are restored before each run."""
    present = list(backends.present())
    first, *others = sorted(present, key=lambda backend: backend is not given)
    bench = _Bench(job, values)
    trials = [bench.measure(first, job.geometry)]
    trials += [bench.attempt(backend, job.geometry) for backend in others]
    preferred = present[0]
    for other in _other_geometries(job.geometry, job.options) if vary_block and job.geometry.ndrange else ():
        objection = bench.objection(other)
        trials.append(
            Trial(preferred.name, other, None, objection) if objection else bench.attempt(preferred, other)
        )
    return Tuning(tuple(trials))


def _other_geometries(geometry: Geometry, options: Options) -> Iterator[Geometry]:
    assert geometry.ndrange
    limit = options.launch_bounds[0] if options.launch_bounds else gpus.MAX_THREADS_PER_BLOCK
    blocks = {
        occupancy.shape_block(geometry.ndrange, size, size): size for size in BLOCK_SIZES if size <= limit
    }
    for block in blocks:
        x, y, z = (-(-items // threads) for items, threads in zip(geometry.ndrange, block, strict=True))
        if block != geometry.block:
            yield Geometry((x, y, z), block, geometry.ndrange, geometry.shared_bytes)


class _Bench:
    def __init__(self, job: Job, values: Sequence[Any]) -> None:
        self._job, self._program = job, job.program
        self._written = job.written(values)
        self._static = analysis.compiled_in(job.program).positions
        self._originals = list(values)
        self._values = list(values)
        self._twins: list[tuple[Twins, list[int]]] = []
        for kind in (np.ndarray, gpu.DeviceView):
            self._make_copies([n for n, value in enumerate(values) if isinstance(value, kind)])
        self._expected: dict[int, Array] | None = None
        self._fastest = float("inf")

    def _make_copies(self, positions: list[int]) -> None:
        """They lie where the caller's do, since a form that runs elsewhere pays for the transfers."""
        params = self._program.params
        symbols = [n for n in positions if getattr(params[n], "symbol", False)]
        arguments = [n for n in positions if n not in symbols]
        there = any(isinstance(self._originals[n], gpu.DeviceView) for n in arguments)
        for group, on_device in ((symbols, False), (arguments, there)):
            twins = Twins([self._originals[position] for position in group], on_device)
            for position, twin in zip(group, twins.arrays, strict=True):
                self._values[position] = twin
            self._twins.append((twins, [index for index, n in enumerate(group) if n in self._written]))

    @cached_property
    def _on_host(self) -> list[Any]:
        return gpu.mirror(self._originals)

    def objection(self, geometry: Geometry) -> str:
        """A block that the kernel was not written for could fault or hang the GPU, so it is checked first."""
        from kraise_lab.check import check_launch

        try:
            gpus.check_launch(self._program, geometry)
            errors = check_launch(self._program, geometry, self._on_host, sample=True).errors
        except KraiseError as error:
            return _first_line(error)
        return f"the checker found an error: {errors[0].kind}" if errors else ""

    def attempt(self, backend: Backend, geometry: Geometry) -> Trial:
        try:
            return self.measure(backend, geometry)
        except (KraiseError, RuntimeError, MemoryError) as error:
            self._wait()  # After a fault this raises, as nothing more can run.
            return Trial(backend.name, geometry, None, f"failed: {_first_line(error)}")

    def measure(self, backend: Backend, geometry: Geometry) -> Trial:
        self._restore()
        runner = backend.runner(replace(self._job, geometry=geometry), self._values, self._static)
        self._time(runner)
        if difference := self._compare():
            return Trial(backend.name, geometry, None, difference)
        times = [self._time(runner)]
        while min(times) < _HOPELESS * self._fastest and len(times) < _MAX_RUNS:
            if len(times) >= _MIN_RUNS and sum(times) > _SECONDS_EACH:
                break
            times.append(self._time(runner))
        seconds = statistics.median(times)
        self._fastest = min(self._fastest, seconds)
        return Trial(backend.name, geometry, seconds)

    def _time(self, runner: Runner) -> float:
        self._restore()
        start = time.perf_counter()
        runner(self._values, 0)
        self._wait()
        return time.perf_counter() - start

    def _restore(self) -> None:
        for twins, written in self._twins:
            twins.refill(written)
        self._wait()

    def _wait(self) -> None:
        if gpu.available():
            gpu.Stream().synchronize()

    def _compare(self) -> str:
        results = {n: _on_host(self._values[n]) for n in self._written}
        if self._expected is None:
            self._expected = results
            return ""
        for position, expected in self._expected.items():
            if difference := disagreement(results[position], expected):
                return f"`{self._program.params[position].name}` differs: {difference}"
        return ""


def _on_host(array: Array | gpu.DeviceView) -> Array:
    return gpu.to_host(array) if isinstance(array, gpu.DeviceView) else array.copy()


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
