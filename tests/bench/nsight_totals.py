"""Totals for whole launches, which come from samples, beside Nsight Compute's counters.

python -m tests.bench.nsight_totals                   # compare with the recorded counters
python -m tests.bench.nsight_totals --record FILE     # measure afresh: needs a GPU, ncu and CuPy
"""

from pathlib import Path

import numpy as np

from tests.bench import ladders, nsight
from tests.bench.nsight import Experiment

RECORDED = Path(__file__).with_name("nsight_totals.json")
METRICS = {
    **nsight.METRICS,
    "atomic sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum",
    "atomic turns": "lts__t_sectors_op_red.sum",
    "atomic requests": "lts__t_requests_op_red.sum",
    "instructions": "smsp__inst_executed.sum",
    "thread instructions": "smsp__thread_inst_executed_pred_on.sum",
    "divergent branches": "smsp__sass_branch_targets_threads_divergent.sum",
    "L2 sectors": "lts__t_sectors_srcunit_tex.sum",
    "DRAM bytes": "dram__bytes.sum",
}
SOURCE = (
    ladders.SOURCE
    + r"""
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void triangle(float* y, const float* x) {
    float sum = 0;
    #pragma unroll 1
    for (int j = 0; j < ID / 64; j++) sum += x[j];
    y[ID] = sum;
}
__global__ void lower_half(float* y, const float* x, int n) {
    int col = ID, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col <= row) y[row * n + col] = x[row * n + col];
}
__global__ void every_eighth_block(float* y, const float* x) {
    if (blockIdx.x % 8 == 0) y[ID] = x[ID];
}
__global__ void ragged(float* y, const float* x, const int* lengths) {
    float sum = 0;
    #pragma unroll 1
    for (int j = 0; j < lengths[ID]; j++) sum += x[j * 32 + ID % 32];
    y[ID] = sum;
}
__global__ void histogram(float* bins, const int* x) { atomicAdd(&bins[x[ID]], 1.0f); }
__global__ void histogram_shared(int* bins, const int* x, int weight) {
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&own[x[ID]], weight);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}
"""
)


def experiments():
    n, side, random = 1 << 24, 4096, np.random.default_rng(0)
    y, x = np.zeros(n, np.float32), np.zeros(n, np.float32)
    line = (n // 256,), (256,)
    found = {
        "triangle": Experiment("triangle", (2048,), (256,), [y, x]),
        "lower half": Experiment("lower_half", (side // 16,) * 2, (16, 16), [y, x, np.int32(side)]),
        "every eighth block": Experiment("every_eighth_block", *line, [y, x]),
        "ragged": Experiment("ragged", *line, [y, x, random.geometric(0.1, n).astype(np.int32)]),
    }
    for bins in (1, 16, 256):
        keys = random.integers(bins, size=n, dtype=np.int32)
        found[f"histogram of {bins}"] = Experiment("histogram", *line, [y[:256], keys])
        args = [np.zeros(256, np.int32), keys, np.int32(3)]
        found[f"shared histogram of {bins}"] = Experiment("histogram_shared", *line, args)
    for ladder, kernels in ladders.LADDERS.items():
        for kernel in kernels:
            shape, args = ladders.problem(ladder, kernel)
            grid, block = (tuple(np.atleast_1d(shape[key]).tolist()) for key in ("grid", "block"))
            found[kernel] = Experiment(kernel, grid, block, args)
    return found


def counted(experiment):
    """Under the names of the metrics. Nsight's wavefronts are after the compiler has joined accesses."""
    import kraise_lab as kl

    kernel, grid, block, args = experiment
    launch = kl.compile(SOURCE, kernel)[grid, block]
    profile, estimate = launch.profile(*args), launch.estimate(*args)
    total = profile.total
    return {
        "sectors": total.sectors,
        "bank conflicts": sum(line.total.bank_conflicts for line in profile.lines if not line.total.atomics),
        "divergent branches": total.divergent_branches,
        "wavefronts": estimate.shared_wavefronts,
        "instructions": estimate.instructions,
        "L2 bytes": estimate.l2_bytes,
        "DRAM bytes": estimate.dram_bytes,
    }


def measured(path=RECORDED):
    def summed(row, *kinds):
        return sum(count for metric, count in row.items() if metric.endswith(kinds))

    return {
        name: {
            "sectors": summed(row, "read sectors", "write sectors", "atomic sectors"),
            "bank conflicts": summed(row, "conflicts"),
            "divergent branches": row["divergent branches"],
            "wavefronts": summed(row, "wavefronts"),
            "instructions": row["instructions"],
            "L2 bytes": 32 * row["L2 sectors"],
            "DRAM bytes": row["DRAM bytes"],
        }
        for name, row in nsight.measured(path).items()
    }


def compare(path):
    theirs = measured(path)
    print(f"{'ours / Nsight Compute':24}", *(f"{metric:>19}" for metric in next(iter(theirs.values()))))
    for name, experiment in experiments().items():
        pairs = ((count, theirs[name][metric]) for metric, count in counted(experiment).items())
        print(f"{name:24}", *(f"{a / b:19.3f}" if a and b else f"{f'{a:,} / {b:,}':>19}" for a, b in pairs))


if __name__ == "__main__":
    nsight.main(__spec__.name, __doc__, SOURCE, experiments, METRICS, RECORDED, compare)
