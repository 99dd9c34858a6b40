"""Raised kernels against hand-written JAX, interleaved in one run. bench_cpu has the workloads' run times."""

import argparse
import statistics
import tempfile
import time

import jax

import kraise_lab as kl
from kraise_lab import cache
from tests.bench.contenders import jitted, verified_jit
from tests.further import SAMPLES
from tests.samples import BASIC_WORKLOADS, workload

LANGUAGES = ("PYTHON", "CUDA")
clock = time.perf_counter


def seconds(function):
    start = clock()
    jax.block_until_ready(function())
    return clock() - start


def interleaved(functions, rounds):
    """The median time of each, after a first call that is not counted."""
    times = [[seconds(function) for function in functions] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def launch_of(sample, language, settings, check):
    return kl.compile(getattr(sample, language), sample.KERNEL).launch(**settings, backend="xla", check=check)


def summary(title, ratios):
    if ratios:
        print(
            f"{title}: geometric mean {statistics.geometric_mean(ratios):.2f}x,"
            f" from {min(ratios):.2f}x to {max(ratios):.2f}x\n"
        )


def further(names, rounds):
    print(f"{'kernel':28}{'JAX, ms':>9}{'raised':>9}")
    ratios = []
    for name in names:
        sample = SAMPLES[name]
        launch, args = sample.launch(sample.sizes[1])
        reference = jitted(sample.tensor, args)
        base, raised = interleaved([reference, verified_jit(sample, launch, args, reference())], rounds)
        ratios.append(raised / base)
        print(f"{name:28}{1e3 * base:9.1f}{ratios[-1]:8.2f}x", flush=True)
    summary("time against hand-written JAX", ratios)


def first_result(sample, language, size, action):
    settings, args = sample.problem(sample.SIZES[size])
    jax.clear_caches()
    cache.clear()
    return seconds(lambda: action(launch_of(sample, language, settings, True), args))


def latency(names, rounds):
    print(f"{'workload':20}{'first call':>12}{'Python':>9}{'CUDA':>9}{'compile, large':>16}{'repeated':>10}")
    for language in LANGUAGES:
        first_result(workload("square"), language, "test", lambda launch, args: launch(*args))
    firsts, growths, repeats = [], [], []
    for name in names:
        sample = workload(name)
        settings, args = sample.problem(sample.SIZES["test"])
        base = min(
            first_result(sample, "PYTHON", "test", lambda _, a, f=sample.tensor: jax.jit(f)(*a))
            for _ in range(2)
        )
        ours = [
            min(first_result(sample, lang, "test", lambda launch, a: launch(*a)) for _ in range(2)) / base
            for lang in LANGUAGES
        ]
        small, large = (
            first_result(sample, "PYTHON", size, lambda launch, a: launch.precompile(*a))
            for size in ("test", "cpu")
        )
        launch, function = launch_of(sample, "PYTHON", settings, True), jax.jit(sample.tensor)
        plain, again = interleaved(
            [lambda f=function, a=args: f(*a), lambda f=launch, a=args: f(*a)], 20 * rounds
        )
        print(
            f"{name:20}{1e3 * base:9.0f} ms{ours[0]:8.2f}x{ours[1]:8.2f}x"
            f"{large / small:15.2f}x{again / plain:9.2f}x",
            flush=True,
        )
        firsts, growths, repeats = [*firsts, *ours], [*growths, large / small], [*repeats, again / plain]
    summary("source to first result, against the first call of the jitted form", firsts)
    summary("compile time at the large size, against the small", growths)
    summary("a repeated launch on small NumPy arrays, against the jitted form", repeats)


def main():
    global clock
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or further kernels; all by default")
    parser.add_argument("--only", choices=["further", "latency"])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--cpu-time", action="store_true", help="steadier than wall time on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else clock
    with tempfile.TemporaryDirectory() as folder:
        cache.configure(folder)
        for part, names in ((further, SAMPLES), (latency, BASIC_WORKLOADS)):
            chosen = [name for name in names if name in (options.names or names)]
            if chosen and options.only in (None, part.__name__):
                part(chosen, options.rounds)


if __name__ == "__main__":
    main()
