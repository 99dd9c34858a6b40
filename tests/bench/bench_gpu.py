"""The native path against NVRTC and numba-cuda, on one GPU. It needs CuPy and numba-cuda, and JAX with CUDA.

python -m tests.bench.bench_gpu [--parts kernels tune first repeat] [--only matmul heat]
"""

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import kraise_lab as kl
from kraise_lab import cache, cuda, gpu
from tests.samples import BASIC_WORKLOADS, workload

ROUNDS = 7
SECONDS_A_BATCH = 0.02
LAUNCHES = 2000


def numba_cuda():
    np.row_stack = np.vstack  # numba-cuda 0.30 needs it under NumPy 2.5.
    import numba.cuda

    warnings.filterwarnings("ignore", message=".*(under-utilization|Host array)")
    return numba.cuda


def numba_kernel(sample):
    numba_cuda()
    namespace = {"__name__": sample.KERNEL}
    exec(sample.PYTHON, namespace)
    return namespace[sample.KERNEL]


def convert(args, function):
    return [function(arg) if arg.ndim else arg for arg in args]


def seconds(launch, count):
    gpu.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        launch()
    gpu.synchronize()
    return (time.perf_counter() - start) / count


def interleaved(forms, count=None):
    """The median seconds a launch for each form, from rounds in which they take turns."""
    counts = {name: count or int(SECONDS_A_BATCH / seconds(form, 2)) + 1 for name, form in forms.items()}
    rounds = [{name: seconds(form, counts[name]) for name, form in forms.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in forms}


def verdict(what, value, target, at_most):
    bound, met = ("at most", value <= target) if at_most else ("at least", value >= target)
    print(f"{what}: {value:.3f} (target: {bound} {target}) {'ok' if met else 'MISSED'}\n")
    return met


def forms_of(sample, shape, args, parts):
    """Each form on the same arrays, once a run of each from the same contents has shown that they agree."""
    import cupy

    ours = kl.compile(sample.PYTHON, sample.KERNEL).launch(**shape, backend="cuda", check=False)
    module = cupy.RawModule(
        code=f"#define INFINITY __int_as_float(0x7f800000)\n{sample.CUDA}", name_expressions=[sample.KERNEL]
    )
    twin = module.get_function(sample.KERNEL)
    forms = {"nvrtc": lambda: twin(shape["grid"], shape["block"], args), "ours": lambda: ours(*args)}
    note = ""
    if "kernels" in parts:
        theirs = numba_kernel(sample)[shape["grid"], shape["block"]]
        wrapped = convert(args, lambda array: numba_cuda().as_cuda_array(array, sync=False))
        forms["numba"] = lambda: theirs(*wrapped)
    if "tune" in parts:
        tuned = ours.tune(*args)
        forms["tuned"] = lambda: tuned(*args)
        other = next(trial for trial in tuned.tuning.trials if trial.backend == "xla")
        note = f"{tuned.backend}; raised: " + (other.note or f"{1000 * other.seconds:.3f} ms")
    before, expected = args[0].copy(), None
    for name, form in forms.items():
        args[0][...] = before
        form()
        expected = args[0].copy() if expected is None else expected
        tolerances = getattr(sample, "RTOL", 1e-4), getattr(sample, "ATOL", 1e-5)
        assert cupy.allclose(args[0], expected, *tolerances), f"{name} disagrees on {sample.KERNEL}"
    return forms, note


def kernels(names, parts):
    import cupy

    columns = ["nvrtc", "ours", *["numba"] * ("kernels" in parts), *["tuned"] * ("tune" in parts)]
    print(f"{'ms a launch':14}", *(f"{column:>8}" for column in columns))
    rows = []
    with ThreadPoolExecutor() as pool:
        samples = list(map(workload, names))
        problems = list(pool.map(lambda sample: sample.problem(sample.SIZES["gpu"]), samples))
    for sample in samples:
        shape, args = problems.pop(0)
        forms, note = forms_of(sample, shape, tuple(convert(args, cupy.asarray)), parts)
        rows.append(interleaved(forms))
        print(
            f"{sample.KERNEL:14}",
            *(f"{1000 * rows[-1][column]:8.3f}" for column in columns),
            note,
            flush=True,
        )
    ratios = {c: statistics.geometric_mean(row[c] / row["nvrtc"] for row in rows) for c in columns}
    print(f"{'over nvrtc':14}", *(f"{ratios[column]:8.3f}" for column in columns))
    met = verdict("Python kernels over their CUDA twins", ratios["ours"], 1.05, at_most=True)
    return met & (
        "tuned" not in ratios or verdict("NVRTC over tuned", 1 / ratios["tuned"], 1.5, at_most=False)
    )


def first_launch(names):
    """From source text to a finished launch, with an empty cache, in a process that has compiled before."""

    def ours(sample, shape, args, check):
        kl.compile(sample.PYTHON, sample.KERNEL).launch(**shape, backend="cuda", check=check)(*args)

    forms = {
        "checked": lambda *problem: ours(*problem, check=True),
        "unchecked": lambda *problem: ours(*problem, check=False),
        "numba": lambda sample, shape, args: numba_kernel(sample)[shape["grid"], shape["block"]](*args),
    }
    times = {name: [] for name in forms}
    for sample in map(workload, [names[0], *names]):
        for name, form in forms.items():
            problem = (sample, *sample.problem(sample.SIZES["test"]))
            with tempfile.TemporaryDirectory() as folder:
                cache.configure(folder)
                times[name].append(seconds(lambda form=form, problem=problem: form(*problem), 1))
    means = {name: statistics.geometric_mean(found[1:]) for name, found in times.items()}
    print("ms to a first launch:", *(f"{name} {1000 * mean:.0f}" for name, mean in means.items()))
    return verdict(
        "Checked first launch over numba-cuda's", means["checked"] / means["numba"], 1, at_most=True
    )


def repeated_launch():
    import cupy

    sample = workload("square")
    shape, args = sample.problem(1000)
    ours, theirs, where = (
        kl.compile(sample.PYTHON),
        numba_kernel(sample),
        (shape["grid"][0], shape["block"][0]),
    )
    met = True
    for kind, to_ours, to_theirs in [
        ("own", cuda.to_device, numba_cuda().to_device),
        ("CuPy", *[cupy.asarray] * 2),
    ]:
        a, b = convert(args, to_ours), convert(args, to_theirs)
        times = interleaved(
            {"ours": lambda a=a: ours[where](*a), "numba": lambda b=b: theirs[where](*b)}, LAUNCHES
        )
        print(f"us a launch on {kind} arrays:", *(f"{name} {1e6 * time:.1f}" for name, time in times.items()))
        met &= verdict("Repeated launch over numba-cuda's", times["ours"] / times["numba"], 1, at_most=True)
    return met


def main():
    every_part = ["kernels", "tune", "first", "repeat"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=every_part, default=every_part)
    parser.add_argument("--only", nargs="+", choices=BASIC_WORKLOADS, default=BASIC_WORKLOADS)
    options = parser.parse_args()
    if reason := gpu.missing():
        print(f"Skipped: {reason}")
        return 0
    print(gpu.device().name, "\n")
    met = "repeat" not in options.parts or repeated_launch()
    met &= "first" not in options.parts or first_launch(options.only)
    met &= not {"kernels", "tune"} & set(options.parts) or kernels(options.only, options.parts)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
