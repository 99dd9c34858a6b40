"""The checker beside Oclgrind and Numba's simulator, and how its time and memory grow with the launch.

    python -m tests.bench.bench_check [--only oclgrind numba scaling memory] [--workloads NAME ...]

No time includes compiling. A peer runs once, in a process of its own and on every core that it can use;
the checker takes the best of three runs.
"""

import argparse
import importlib.util
import math
import os
import platform
import shutil
import statistics
import subprocess
import sys
import time
import tracemalloc

import kraise_lab as kl
from tests.bench import opencl_workloads
from tests.samples import BASIC_WORKLOADS, workload

NAMES = [name for name in BASIC_WORKLOADS if "__shfl" not in workload(name).CUDA]
"""OpenCL would need barriers for a shuffle, and so more work."""
THREADS = 65_536
SIZES = {
    "heat": 256,
    "matmul": 256,
    "matmul_tiled": 256,
    "transpose": 512,
    "histogram": 2**20,
    "saxpy": 2**20,
}
"""The problem size that gives THREADS threads, where that is not THREADS itself."""
CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def seconds(function, clock):
    start = CLOCKS[clock]()
    function()
    return CLOCKS[clock]() - start


def checker(name, n, language="cuda"):
    """A function that checks the whole launch."""
    sample = workload(name)
    settings, args = sample.problem(n)
    source = sample.CUDA if language == "cuda" else sample.PYTHON
    launch = kl.compile(source, sample.KERNEL, lang=language).launch(**settings)
    launch.bind(*args)

    def check():
        report = launch.check(*args, budget=3600)
        if not report.ok:
            raise SystemExit(f"{name} did not pass its check:\n{report}")

    check.threads = math.prod(settings["grid"]) * math.prod(settings["block"])
    return check


def best_of_three(function, clock):
    return min(seconds(function, clock) for _ in range(3))


def peer_seconds(peer, name, clock):
    command = [sys.executable, "-m", __spec__.name, "--peer", peer, "--workloads", name, "--clock", clock]
    if peer == "oclgrind":
        command = ["oclgrind", "--data-races", *command]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    return float(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout.split()[-1]
    )


def run_as_peer(peer, name, clock):
    sample, namespace = workload(name), {}
    if peer == "oclgrind":
        return seconds(
            opencl_workloads.OpenCLRun(sample, *sample.problem(SIZES.get(name, THREADS)), "Oclgrind"), clock
        )
    settings, args = sample.problem(THREADS)
    exec(sample.PYTHON, namespace)
    return seconds(lambda: namespace[sample.KERNEL][settings["grid"], settings["block"]](*args), clock)


def verdict(met):
    return "met" if met else "MISSED"


def against_oclgrind(options):
    if not shutil.which("oclgrind") or not importlib.util.find_spec("pyopencl"):
        print("Oclgrind: skipped, as it needs oclgrind and pyopencl")
        return
    print(f"{'workload':14}{'threads':>9}{'Oclgrind s':>12}{'checker s':>11}{'ratio':>8}")
    ratios = []
    for name in options.workloads:
        check = checker(name, SIZES.get(name, THREADS))
        theirs, ours = peer_seconds("oclgrind", name, options.clock), best_of_three(check, options.clock)
        ratios.append(theirs / ours)
        print(f"{name:14}{check.threads:9,}{theirs:12.2f}{ours:11.4f}{ratios[-1]:7.0f}x", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(
        f"geometric mean: {mean:.0f}x faster than oclgrind --data-races (target 25x: {verdict(mean >= 25)})"
    )


def against_numba(options):
    if not importlib.util.find_spec("numba"):
        print("Numba's simulator: skipped, as it needs numba")
        return
    theirs = peer_seconds("numba", "self_dot", options.clock)
    ours = best_of_three(checker("self_dot", THREADS, "python"), options.clock)
    print(
        f"self_dot on {THREADS:,} threads: Numba's simulator {theirs:.1f} s, checker {ours:.4f} s: "
        f"{theirs / ours:,.0f}x (target 1,000x: {verdict(theirs / ours >= 1000)})"
    )


def scaling(options):
    for name in ("self_dot", "square", "block_scan"):
        before = None
        for n in (163_840, 1_638_400, 16_384_000):
            now = best_of_three(checker(name, n), options.clock)
            growth = f", {now / before:.1f}x (target 12x: {verdict(now <= 12 * before)})" if before else ""
            print(
                f"{name} on {n:,} threads: {now:.3f} s, {now / n * 1e6:.2f} µs a thread{growth}", flush=True
            )
            before = now


def memory(options):
    check = checker("self_dot", 2**24)
    tracemalloc.start()
    check()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"self_dot on {check.threads:,} threads allocates at most {peak / 1e6:.0f} MB beyond its arguments "
        f"(target 1,000 MB: {verdict(peak < 1e9)})"
    )


PARTS = {"oclgrind": against_oclgrind, "numba": against_numba, "scaling": scaling, "memory": memory}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        print(run_as_peer(options.peer, options.workloads[0], options.clock))
        return
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {options.clock} time")
    for part in options.only:
        print()
        PARTS[part](options)


if __name__ == "__main__":
    main()
