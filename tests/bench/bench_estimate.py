"""The estimate of GPU time beside the times recorded on an H100. It needs no GPU.

python -m tests.bench.bench_estimate [NAME ...]
"""

import statistics
import sys
import time

from tests.bench import advised, gpu_times, ladders, unseen
from tests.samples import LATER_WORKLOADS, WORKLOADS

WITHIN_TWO, MOST_SECONDS = 0.8, 2


def main():
    recorded, estimates, seconds = gpu_times.recorded(), {}, []
    print(f"{'':44}{'H100, µs':>10}{'estimate':>10}{'ratio':>7}{'took, s':>9}  limiter")
    for name in sys.argv[1:] or gpu_times.NAMES:
        launches, args = gpu_times.launches(name)
        for form, launch in launches.items():
            start = time.process_time()
            estimate = launch.estimate(*args)
            seconds.append(time.process_time() - start)
            real = recorded[name][form]
            estimates[name, form] = estimate.seconds
            print(
                f"{name:37}{form:7}{1e6 * real:10.0f}{1e6 * estimate.seconds:10.0f}"
                f"{estimate.seconds / real:7.2f}{seconds[-1]:9.2f}  {estimate.limiter}",
                flush=True,
            )
    met = max(seconds) <= MOST_SECONDS
    print(f"\nAn estimate takes {statistics.median(seconds):.2f} s, and at worst {max(seconds):.2f} s")
    groups = {"workloads": WORKLOADS, "later": LATER_WORKLOADS, "both": WORKLOADS + LATER_WORKLOADS}
    groups |= {"ladders": gpu_times.RUNGS, "advised": advised.PAIRS, "unseen": unseen.CASES}
    for title, names in groups.items():
        ratios = [own / recorded[name][form] for (name, form), own in estimates.items() if name in names]
        if errors := [max(ratio, 1 / ratio) for ratio in ratios]:
            good = sum(error <= 2 for error in errors)
            met &= title != "both" or good >= WITHIN_TWO * len(errors)
            median, worst = statistics.median(errors), max(errors)
            print(f"{title}: {good} of {len(errors)} within 2x, median {median:.2f}x, worst {worst:.2f}x")
    more = {ladder: [f"{ladder}: {rung}" for rung in rungs] for ladder, rungs in unseen.LADDERS.items()}
    for ladder, kernels in (ladders.LADDERS | more).items():
        times = [estimates[name, "cuda"] for name in kernels if (name, "cuda") in estimates]
        met &= (in_order := times == sorted(times, reverse=True))
        print(f"{ladder}: {'in order' if in_order else 'OUT OF ORDER'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
