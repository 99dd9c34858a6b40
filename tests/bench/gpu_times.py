"""Records the times of the kernels that the estimate is judged on. It needs a GPU and CuPy.

python -m tests.bench.gpu_times FILE [NAME ...]     # the others keep their recorded times
"""

import json
import multiprocessing
import sys
from pathlib import Path

import kraise_lab as kl
from kraise_lab import gpu
from tests.bench import advised, ladders, unseen
from tests.bench.stopwatch import kernel_seconds
from tests.samples import LATER_WORKLOADS, WORKLOADS, workload

RECORDED = Path(__file__).with_name("gpu_times.json")
RUNGS = {kernel: ladder for ladder, kernels in ladders.LADDERS.items() for kernel in kernels}
NAMES = [*WORKLOADS, *LATER_WORKLOADS, *RUNGS, *advised.PAIRS, *unseen.CASES]


def launches(name):
    """A launch for each language, or for before and after advice; and their arguments."""
    if name in advised.PAIRS:
        forms = zip(("before", "after"), advised.PAIRS[name][1:], strict=True)
        return {key: advised.launch_of(body, 4096) for key, body in forms}, advised.arguments(4096)
    if case := unseen.CASES.get(name):
        return {case.language: unseen.launch_of(case)}, unseen.arguments(case)
    if name in RUNGS:
        shape, args = ladders.problem(RUNGS[name], name)
        return {"cuda": kl.compile(ladders.SOURCE, name).launch(**shape)}, args
    sample = workload(name)
    shape, args = sample.problem(sample.SIZES["gpu"])
    sources = {"python": sample.PYTHON, "cuda": sample.CUDA}
    return {key: kl.compile(text, sample.KERNEL).launch(**shape) for key, text in sources.items()}, args


def recorded():
    """Seconds, by name and language."""
    times = json.loads(RECORDED.read_text())["microseconds"]
    return {name: {language: time / 1e6 for language, time in row.items()} for name, row in times.items()}


def _share(lock):
    global _turn
    _turn = lock


def _measure(name):
    import cupy

    forms, args = launches(name)
    with _turn:
        first = [cupy.asarray(arg) if arg.ndim else arg for arg in args]
        own = [arg.copy() for arg in first]

        def restore():
            for array, contents in zip(own, first, strict=True):
                if array.ndim:
                    array[...] = contents

        times = {}
        for language, launch in forms.items():
            launch = launch.replace(backend="cuda", check=False)
            times[language] = round(1e6 * kernel_seconds(lambda: launch(*own), restore), 1)  # noqa: B023
        first = own = None
        cupy.get_default_memory_pool().free_all_blocks()
    print(name, times, flush=True)
    return times, gpu.device().name


def main():
    # Making the arguments takes far longer than timing, so processes do that while one has the GPU.
    context, names = multiprocessing.get_context("spawn"), sys.argv[2:] or NAMES
    with context.Pool(12, _share, (context.Lock(),)) as pool:
        times, cards = zip(*pool.map(_measure, names, 1), strict=True)
    every = json.loads(RECORDED.read_text())["microseconds"] | dict(zip(names, times, strict=True))
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in every.items())
    Path(sys.argv[1]).write_text(f'{{"gpu": "{cards[0]}", "microseconds": {{\n{rows}\n}}}}\n')


if __name__ == "__main__":
    main()
