"""What bench_cpu measures inside a worker."""

import contextlib
import ctypes
import gc
import importlib
import pkgutil
import random
import re
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from kraise_lab import cache
from tests.bench.contenders import NotApplicable, Problem
from tests.bench.worker import Failure
from tests.samples import workload_at

SECONDS_EACH = 2
"""A contender sits out the remaining rounds once it has been timed for this long."""


def _contender(problem, entrant, options):
    kind, language = entrant
    return {
        "JAX": problem.by_jax,
        "PoCL": problem.by_pocl,
        "PoCL by warps": lambda: problem.by_pocl(group_per_warp=True),
        "Numba": problem.by_numba,
        "jit": lambda: problem.by_jit(language),
        "plain": lambda: problem.by_launch(language),
        "cpu": lambda: problem.by_launch(language, backend=options.backend, check=options.check),
    }[kind]()


def repeated(announce, path, entrants, options, size="cpu", calls=1):
    """Each entrant's median seconds a call, interleaved. One that does not apply is left out."""
    cache.configure(options.cache)
    problem, contenders, failures = Problem(workload_at(path), size), {}, {}
    assert problem.expected
    for entrant in entrants:
        announce(entrant)
        try:
            contenders[entrant] = _contender(problem, entrant, options)
        except NotApplicable:
            continue
        except Exception as error:
            failures[entrant] = Failure.of(error)
    times = {entrant: [] for entrant in contenders}
    for number in range(options.rounds):
        # In a fixed order, each would always inherit the same neighbour's caches.
        for entrant, (run, restore) in random.Random(number).sample(
            list(contenders.items()), len(contenders)
        ):
            if sum(times[entrant]) < SECONDS_EACH:
                announce(entrant)
                restore()
                # Lets the last contender's threads stop spinning, and the parent take the announcement.
                time.sleep(0.002)
                start = time.perf_counter()
                for _ in range(calls):
                    run()
                times[entrant].append(time.perf_counter() - start)
    return {entrant: statistics.median(each) / calls for entrant, each in times.items()} | failures


def _import_what_a_launch_needs():
    names = ["llvmlite.binding", "llvmlite.ir"]
    for part in ("frontend", "check", "simulate", "raising", "backends", "runtime"):
        package = importlib.import_module(f"kraise_lab.{part}")
        names += [module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    for name in names:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def first_result(announce, path, language, backend, options):
    """Seconds from source to result. It needs a fresh process."""
    if not options.lazy_imports:
        _import_what_a_launch_needs()
    problem = Problem(workload_at(path), options.cold_size)
    args = problem.copies()
    with tempfile.TemporaryDirectory() as folder:
        cache.configure(folder)
        announce("launch")
        gc.collect()
        start = time.perf_counter()
        problem.launch(language, backend=backend)(*args)
        seconds = time.perf_counter() - start
    announce("verify")
    problem.verify(args)
    return seconds


def _resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _peak_growth(action):
    gc.collect()
    with contextlib.suppress(AttributeError):
        # Memory that malloc has kept would be reused unseen.
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_bytes("VmRSS")
    action()
    return max(_resident_bytes("VmHWM") - before, 0)


def extra_memory(announce, path, language, options):
    """Bytes of arguments, and beyond them at the peak of the first large launch and of the second."""
    cache.configure(options.cache)
    small, large = (Problem(workload_at(path), size) for size in ("test", "cpu"))
    warm = small.launch(language, backend=options.backend, check=options.check)
    warm(*small.args)
    launch, peaks = warm.replace(**large.settings), []
    for step in ("first", "second"):
        announce(step)
        args = large.copies()
        peaks.append(_peak_growth(lambda args=args: launch(*args)))
    large.verify(args)
    return sum(arg.nbytes for arg in args if isinstance(arg, np.ndarray)), *peaks
