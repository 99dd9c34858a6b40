"""The profile beside Nsight Compute's hardware counters.

    python -m tests.bench.nsight                   # compare with the recorded counters
    python -m tests.bench.nsight --record FILE     # measure afresh: needs a GPU, ncu and CuPy

CuPy launches the kernels, so nothing of kraise_lab is on the measured side.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

RECORDED = Path(__file__).with_name("nsight_counters.json")
VERSION = 1
METRICS = {
    "read sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "write sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "read wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "write wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    "atomic wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",
    "read conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
    "write conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
}
SOURCE = r"""
__global__ void copy(float* y, const float* x, int stride, int offset) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = x[i * stride + offset];
}

template <int PITCH>
__global__ void transpose(float* b, const float* a, int n) {
    __shared__ float tile[32][PITCH];
    int tx = threadIdx.x, ty = threadIdx.y, x0 = blockIdx.x * 32, y0 = blockIdx.y * 32;
    for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = a[(y0 + ty + j) * n + x0 + tx];
    __syncthreads();
    for (int j = 0; j < 32; j += 8) b[(x0 + ty + j) * n + y0 + tx] = tile[tx][ty + j];
}

// One warp follows a table of indices, in which -1 is a lane that sits out.
template <typename T>
__global__ void gather(T* y, const T* x, const int* index) {
    __shared__ T tile[256];
    int t = threadIdx.x, k = index[t];
    for (int j = t; j < 256; j += 32) tile[j] = x[j];
    __syncthreads();
    if (k >= 0) y[t] = tile[k];
}

template <typename T>
__global__ void scatter(T* y, const T* x, const int* index) {
    __shared__ T tile[256];
    int t = threadIdx.x, k = index[t];
    if (k >= 0) tile[k] = x[k];
    __syncthreads();
    if (k >= 0) y[k] = tile[t];
}

template <typename T>
__global__ void count(T* y, const T* x, const int* index) {
    __shared__ T tile[256];
    int t = threadIdx.x, k = index[t];
    if (k >= 0) atomicAdd(&tile[k], x[t]);
    __syncthreads();
    y[t] = tile[t];
}
"""
ELEMENTS = {"unsigned char": ("u1", 1), "int": ("i4", 1), "double": ("f8", 1), "float4": ("f4", 4)}


class Experiment(NamedTuple):
    kernel: str
    grid: tuple
    block: tuple
    args: list


def textbook():
    def copy(stride, offset):
        n = 2**14
        arrays = [np.zeros(n, np.float32), np.ones(n * stride + offset, np.float32)]
        return Experiment("copy", (n // 256,), (256,), [*arrays, np.int32(stride), np.int32(offset)])

    def transpose(pitch):
        arrays = np.ones((2, 256, 256), np.float32)
        return Experiment(f"transpose<{pitch}>", (8, 8), (32, 8), [*arrays, np.int32(256)])

    return {
        "coalesced copy": copy(1, 0),
        "copy, one element off": copy(1, 1),
        "copy, stride 2": copy(2, 0),
        "copy, stride 32": copy(32, 0),
        "unpadded transpose": transpose(32),
        "padded transpose": transpose(33),
    }


def index_tables():
    random, t = Random(0), np.arange(32)
    tables = {f"stride {stride}": t * stride % 256 for stride in (0, 1, 2, 3, 8, 32)}
    tables |= {f"t // {group}": t // group for group in (2, 4, 16)}
    tables |= {f"t % {period}": t % period for period in (2, 4, 16)}
    tables |= {
        "pairs in conflict": t // 2 * 8,
        "pairs two apart": t // 4 * 2 + t % 2,
        "pairs, then pairs two apart": np.where(t < 16, t // 2, t // 4 * 2 + t % 2),
        "pairs, then none": np.where(t < 16, t // 2, t),
        "one lane": np.where(t == 5, t, -1),
        "first 8 lanes": np.where(t < 8, t, -1),
        "first 16 lanes": np.where(t < 16, t, -1),
        "even lanes": np.where(t % 2 == 0, t // 2, -1),
        "every eighth lane": np.where(t % 8 == 0, t // 8, -1),
        "ends": np.where((t < 4) | (t >= 28), t, -1),
    }
    for number, (reach, share) in enumerate([(256, 1), (256, 0.5), (32, 1), (8, 1), (64, 0.2), (16, 0.7)]):
        tables[f"random {number}"] = [
            int(random.random() * reach) if random.random() < share else -1 for _ in t
        ]
    return {name: np.array(table, np.int32) for name, table in tables.items()}


def patterns():
    kernels = [(kernel, type) for kernel in ("gather", "scatter") for type in ELEMENTS] + [("count", "int")]
    experiments = {}
    for kernel, type in kernels:
        dtype, width = ELEMENTS[type]
        for name, table in index_tables().items():
            args = [*np.ones((2, 256 * width), dtype), table]
            experiments[f"{kernel}<{type}>, {name}"] = Experiment(f"{kernel}<{type}>", (1,), (32,), args)
    return experiments


def launch_all(source, experiments):
    import cupy

    module = cupy.RawModule(code=source, name_expressions=sorted({e.kernel for e in experiments}))
    for kernel, grid, block, args in experiments:
        module.get_function(kernel)(grid, block, tuple(cupy.asarray(a) if a.ndim else a for a in args))
    cupy.cuda.runtime.deviceSynchronize()


def counters_of(module, metrics):
    """The GPU's name, and a row of the metrics for each kernel that ``python -m *module`` launches."""
    command = ["ncu", "--csv", "--page", "raw", "--print-units", "base", "--clock-control", "none"]
    command += ["--metrics", ",".join(metrics.values())]
    output = subprocess.run(
        [*command, sys.executable, "-m", *module], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    _units, *rows = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    counts = [[round(float(row[metric].replace(",", ""))) for metric in metrics.values()] for row in rows]
    return rows[0].get("device__attribute_display_name"), counts


def record(path, module, names, metrics):
    gpu, rows = counters_of([module, "--launch"], metrics)
    counters = dict(zip(names, rows, strict=True))
    about = {"version": VERSION, "gpu": gpu, "metrics": list(metrics)}
    lines = ",\n".join(f"{json.dumps(name)}: {counts}" for name, counts in counters.items())
    path.write_text(f'{json.dumps(about)[:-1]}, "counters": {{\n{lines}\n}}}}\n')


def measured(path=RECORDED):
    data = json.loads(path.read_text())
    assert data["version"] == VERSION
    return {name: dict(zip(data["metrics"], row, strict=True)) for name, row in data["counters"].items()}


def predicted(experiments):
    import kraise_lab as kl

    kernels = {name: kl.compile(SOURCE, name) for name in {e.kernel for e in experiments.values()}}
    results = {}
    for name, (kernel, grid, block, args) in experiments.items():
        counts = Counter()
        for line in kernels[kernel][grid, block].profile(*args).lines:
            for access in line.accesses:
                shared = access.space == "shared"
                counts[f"{access.kind} {'wavefronts' if shared else 'sectors'}"] += access.transactions
                counts[f"{access.kind} conflicts"] += shared * (access.transactions - access.ideal)
        results[name] = {metric: counts[metric] for metric in METRICS}
    return results


def compare(path):
    theirs = measured(path)
    print("profile / Nsight Compute")
    for name, ours in predicted(textbook()).items():
        pairs = (
            f"{metric} {ours[metric]:,} / {n:,}" for metric, n in theirs[name].items() if n or ours[metric]
        )
        print(f"{name}: {'; '.join(pairs)}")
    ours = predicted(patterns())
    for metric in METRICS:
        differing = [name for name in ours if ours[name][metric] != theirs[name][metric]]
        print(f"{metric}: equal on {len(ours) - len(differing)} of {len(ours)} one-warp patterns")
        for name in differing:
            print(f"    {name}: {ours[name][metric]} / {theirs[name][metric]}")


def main(module, about, source, experiments, metrics, recorded, compare):
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", type=Path, metavar="FILE")
    parser.add_argument("--counters", type=Path, default=recorded, metavar="FILE")
    parser.add_argument("--launch", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.launch:
        launch_all(source, experiments().values())
    elif options.record:
        record(options.record, module, experiments(), metrics)
    else:
        compare(options.counters)


if __name__ == "__main__":
    main(__spec__.name, __doc__, SOURCE, lambda: textbook() | patterns(), METRICS, RECORDED, compare)
