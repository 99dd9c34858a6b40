"""`watch` and `origin`, each over `check` of the same launch.

    python -m tests.bench.bench_debugging [--workloads NAME ...] [--scale N]

Each is the best of three runs in processor time, with nothing left to compile. The launches are the
workloads at their test size, and `--scale` times that. The element is in the middle of the first result.
"""

import argparse
import statistics

import kraise_lab as kl
from kraise_lab.analysis.survey import survey_of
from tests.bench.bench_check import best_of_three
from tests.samples import LATER_WORKLOADS, WORKLOADS, workload

TARGET = 3


def ratios(name, language, scale):
    sample = workload(name)
    settings, args = sample.problem(sample.SIZES["test"] * scale)
    launch = kl.compile(getattr(sample, language), sample.KERNEL).launch(**settings)
    bound = launch.bind(*args)
    targets = survey_of(bound.program).accesses
    written = next(
        p
        for p in bound.program.array_params
        if any(not op.results or op.is_atomic for op in targets[p.buffer])
    )
    middle = bound.values[bound.program.params.index(written)].size // 2
    calls = {
        "check": lambda: launch.check(*args),
        "watch": lambda: launch.watch(*args, block=bound.geometry.blocks // 2),
        "origin": lambda: launch.origin(*args, of=written.name, index=middle),
    }
    times = {call: best_of_three(function, "cpu") for call, function in calls.items()}
    check = times.pop("check")
    return check, {call: time / check for call, time in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workloads", nargs="*", default=[*WORKLOADS, *LATER_WORKLOADS])
    parser.add_argument("--scale", type=int, default=1)
    options, rows = parser.parse_args(), {}
    for name in options.workloads:
        for language in ("PYTHON", "CUDA"):
            check, rows[name, language] = ratios(name, language, options.scale)
            shown = "  ".join(f"{call} {ratio:5.2f}" for call, ratio in rows[name, language].items())
            print(f"{name:32} {language:7} check {check * 1000:8.1f} ms  {shown}", flush=True)
    for call in next(iter(rows.values())):
        worst = max(rows, key=lambda key: rows[key][call])
        mean = statistics.geometric_mean(row[call] for row in rows.values())
        print(f"{call}: mean {mean:.2f}, worst {rows[worst][call]:.2f} ({', '.join(worst)}), target {TARGET}")


if __name__ == "__main__":
    main()
