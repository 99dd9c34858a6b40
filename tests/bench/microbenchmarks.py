"""The rates, latencies and instruction counts that the estimate of GPU time rests on.

python -m tests.bench.microbenchmarks                  # print what was recorded
python -m tests.bench.microbenchmarks --record FILE    # measure afresh: needs a GPU, ncu and CuPy

Each kernel stresses one part of the GPU. None is a workload, and CuPy launches them all.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from tests.bench.nsight import counters_of
from tests.bench.stopwatch import kernel_seconds

RECORDED = Path(__file__).with_name("microbenchmarks.json")
SOURCE = r"""
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
__device__ unsigned mix(unsigned h) {
    h *= 0x9e3779b1u; h ^= h >> 15; h *= 0x85ebca6bu; h ^= h >> 13; h *= 0xc2b2ae35u;
    return h ^ h >> 16;
}
extern "C" {
__global__ void empty(float* y) {}
__global__ void copy(float* y, const float* x) { y[ID] = x[ID]; }
__global__ void copy4(float4* y, const float4* x) { y[ID] = x[ID]; }
__global__ void fill(float* y, int stride) { y[(size_t)ID * stride] = 1; }

// Eight independent reads a thread. `mask` folds the addresses into a cache.
__global__ void read(float* y, const float* x, int stride, unsigned mask) {
    float sum = 0;
    for (int j = 0; j < 8; j++) sum += x[((blockIdx.x * 8 + j) * blockDim.x + threadIdx.x) * stride & mask];
    if (sum < 0) *y = sum;
}
__global__ void gather(float* y, const float* x, unsigned mask) {
    float sum = 0;
    for (int j = 0; j < 8; j++) sum += x[mix(ID * 8 + j) & mask];
    if (sum < 0) *y = sum;
}
__global__ void scatter(float* y, unsigned mask) { y[mix(ID) & mask] = 1; }
__global__ void fold(float* y, int stride, unsigned mask) { y[ID * stride & mask] = 1; }

// Each warp reads the same few lines again and again.
__global__ void cached(float* y, const float* x, int stride, int zero) {
    float sum = 0;
    x += threadIdx.x % 32 * stride;
    for (int j = 0; j < 64; j++, x += zero)
        for (int k = 0; k < 8; k++) sum += x[k * 2048];
    if (sum < 0) *y = sum;
}
__global__ void banks(float* y, int stride) {
    __shared__ volatile float s[2048];
    float sum = 0;
    #pragma unroll 16
    for (int j = 0; j < 512; j++) sum += s[threadIdx.x % 32 * stride + j % 16];
    if (sum == 12345) *y = sum;
}
__constant__ float table[2048];
__global__ void constants(float* y, int ways) {
    float sum = 0;
    for (int j = 0; j < 512; j++) sum += table[threadIdx.x % ways + j % 16 + (int)sum];
    if (sum < 0) *y = sum;
}
__global__ void shuffles(float* y) {
    float v = threadIdx.x;
    #pragma unroll 16
    for (int j = 0; j < 512; j++) v += __shfl_xor_sync(~0u, v, 1);
    if (v < 0) *y = v;
}
__global__ void barriers(float* y, int trips) {
    #pragma unroll 16
    for (int j = 0; j < trips; j++) __syncthreads();
}
__global__ void branches(float* y, int trips) {
    float v = threadIdx.x;
    #pragma unroll 1
    for (int j = 0; j < trips; j++) v += 1;
    if (v < 0) *y = v;
}

// A copy with so many multiply-adds, to see how two limits overlap.
__global__ void blend(float4* y, const float4* x, int trips) {
    float4 v = x[ID];
    for (int j = 0; j < trips; j++)
        for (int k = 0; k < 8; k++) {
            v.x = v.x * v.y + v.z; v.y = v.y * v.z + v.w; v.z = v.z * v.w + v.x; v.w = v.w * v.x + v.y;
        }
    y[ID] = v;
}
// A copy in which each thread waits for one read at a time.
__global__ void trickle(float* y, const float* x, int n) {
    #pragma unroll 1
    for (int i = ID; i < n; i += gridDim.x * blockDim.x) y[i] = x[i];
}

// Each read gives the address of the next.
__global__ void chase(unsigned* y, const unsigned* x, int trips, unsigned step, unsigned mask) {
    unsigned at = *y & mask;
    for (int j = 0; j < trips; j++) at = x[at] + (at + step & mask);
    *y = at;
}
__global__ void chase_shared(unsigned* y, int trips) {
    __shared__ volatile unsigned s[32];
    unsigned at = s[0] = 0;
    for (int j = 0; j < trips; j++) at = s[at];
    *y = at;
}
__global__ void chase_atomic(unsigned* y, int trips) {
    unsigned at = 0;
    for (int j = 0; j < trips; j++) at = atomicAdd(y + at, 0);
    y[1] = at;
}
}

// `zero` hides from the compiler that the lanes agree, as an index from the data does.
template <typename T> __global__ void add(T* y, unsigned mask, int stride, int zero) {
    atomicAdd(y + (mix(ID) & mask) * stride, T(1 + zero * ID));
}
template <typename T> __global__ void add_in_order(T* y, unsigned mask) { atomicAdd(y + (ID & mask), T(1)); }
template <typename T> __global__ void add_to_first(T* y, int zero) { atomicAdd(y, T(1 + zero * ID)); }
template <typename T> __global__ void add_shared(T* y, int ways, int value) {
    __shared__ T s[32];
    if (threadIdx.x < 32) s[threadIdx.x] = 0;
    __syncthreads();
    for (int j = 0; j < 16; j++) atomicAdd(s + (threadIdx.x / ways + j) % 32, T(value));
    __syncthreads();
    if (s[0] < 0) *y = s[0];
}
template <typename T> __global__ void count_shared(T* y, int ways, int value) {
    __shared__ T s[32];
    for (int j = 0; j < 16; j++) atomicAdd(s + (threadIdx.x / ways + j) % 32, T(1));
    __syncthreads();
    if (s[0] == 12345) *y = s[0];
}
"""
ATOMICS = ("add", "add_in_order", "add_to_first", "add_shared", "count_shared")
TYPES = ("int", "float", "double")
M = 1 << 20


def timed():
    """For each name: a kernel, its blocks and threads, and its arguments, where "x" and "y" are 1 GB."""
    cases = {f"empty, {b} x {t}": ("empty", b, t, "y") for b in (1, M) for t in (32, 256, 1024)}
    cases |= {"copy, 1 GB": ("copy", M, 256, "y", "x"), "copy4, 1 GB": ("copy4", M // 4, 256, "y", "x")}
    cases["copy, 1 kB"] = ("copy", 1, 256, "y", "x")
    for stride in (1, 2, 8, 16, 32):
        cases[f"read 1 GB, stride {stride}"] = ("read", M // 8 // stride, 256, "y", "x", stride, 256 * M - 1)
        cases[f"write 1 GB, stride {stride}"] = ("fill", M // stride, 256, "y", stride)
        cases[f"2^28 reads of 8 MB, stride {stride}"] = ("read", M // 8, 256, "y", "x", stride, 2 * M - 1)
        cases[f"2^26 writes of 8 MB, stride {stride}"] = ("fold", M // 4, 256, "y", stride, 2 * M - 1)
    for size in (1, 8, 16, 32, 64, 128, 1024):
        cases[f"2^26 random reads of {size} MB"] = ("gather", M // 32, 256, "y", "x", size * M // 4 - 1)
        cases[f"2^26 random writes of {size} MB"] = ("scatter", M // 4, 256, "y", size * M // 4 - 1)
    for stride in (0, 1, 2, 8, 16, 32, 33):
        cases[f"2^25 warp reads of L1, stride {stride}"] = ("cached", 8192, 256, "y", "x", stride, 0)
    for ways in (1, 4, 32):
        cases[f"2^25 warp reads of shared, {ways}-way"] = ("banks", 8192, 256, "y", ways)
        cases[f"2^25 warp reads of constants, {ways}-way"] = ("constants", 8192, 256, "y", ways)
    cases["2^25 warp shuffles"] = ("shuffles", 8192, 256, "y")
    cases["2^25 warp barriers"] = ("barriers", 8192, 256, "y", 512)
    for threads in (32, 256, 1024):
        cases[f"2^14 barriers of {threads} threads"] = ("barriers", 1, threads, "y", 1 << 14)
    cases["2^14 trips of a loop"] = ("branches", 1, 32, "y", 1 << 14)
    for trips in (2, 4, 8, 16, 32, 64):
        cases[f"copy4, 1 GB, {32 * trips} fma"] = ("blend", M // 4, 256, "y", "x", trips)
    for each in (1, 2, 4, 8):
        cases[f"trickle, 1 GB, {8 * each} warps an SM"] = ("trickle", 132 * each, 256, "y", "x", 256 * M)
    for name, step, mask in [("L1", 32, 1023), ("L2", 32 * 33, M // 4 - 1), ("DRAM", 32 * 33, 256 * M - 1)]:
        cases[f"2^14 dependent reads of {name}"] = ("chase", 1, 1, "y", "zeros", 1 << 14, step, mask)
    cases["2^14 dependent reads of shared"] = ("chase_shared", 1, 1, "y", 1 << 14)
    cases["2^14 dependent atomics"] = ("chase_atomic", 1, 1, "zeros", 1 << 14)
    for type in TYPES:
        adds = (M // 16, 256, "y")
        for bins, stride in [(2**n, 1) for n in (0, 3, 5, 8, 12, 16, 20, 26)] + [(8, 8), (8, 64), (256, 64)]:
            name = f"2^24 {type} adds to {bins} bins, stride {stride}"
            cases[name] = (f"add<{type}>", *adds, bins - 1, stride, 0)
        for bins in (32, 256, M, 16 * M):
            cases[f"2^24 {type} adds in order to {bins} bins"] = (f"add_in_order<{type}>", *adds, bins - 1)
        cases[f"2^24 {type} adds to the first"] = (f"add_to_first<{type}>", *adds, 0)
        for ways in (1, 4, 32):
            for kernel in ("add_shared", "count_shared"):
                name = f"2^20 warps {kernel}<{type}>, {ways}-way"
                cases[name] = (f"{kernel}<{type}>", 8192, 256, "y", ways, 1)
    return cases


_UNARY = "sqrt rsqrt cbrt exp exp2 expm1 log log2 log1p sin cos tan asin atan sinh tanh asinh erf erfc erfinv"
_UNARY += " tgamma lgamma normcdf j0 floor round"
FUNCTIONS = {
    **{f"{name} {type}": f"{name}(v)" for name in _UNARY.split() for type in ("float", "double")},
    **{
        f"{name} {type}": f"{name}(v, w)"
        for name in ("atan2", "hypot", "pow", "fmod", "fmin")
        for type in ("float", "double")
    },
    **{f"div {type}": "w / v" for type in ("float", "double", "int", "long long")},
    **{f"{name} {type}": form for name, form in [("none", "v"), ("mul", "v * v")] for type in TYPES},
    "none long long": "v",
    "mul long long": "v * v",
    "div7 int": "v / 7",
    "div7 long long": "v / 7",
    "popc int": "__popc(v)",
    "cast float": "(float)(int)v",
    "cast double": "(double)(float)v",
}
STEPS = 16
PIPES = {
    "instructions": "smsp__inst_executed.sum",
    **{pipe: f"smsp__inst_executed_pipe_{pipe}.sum" for pipe in ("alu", "fp64", "xu")},
}


def function_source():
    """Each step applies the function, and brings the result back to an ordinary argument."""
    kernels = []
    for number, (name, form) in enumerate(FUNCTIONS.items()):
        type = name.split(" ", 1)[1]
        kernels.append(f"""extern "C" __global__ void f{number}({type}* y, int trips, int zero) {{
            {type} start = threadIdx.x, z = zero, w = 1000003;
            if (({type})0.5 > 0) start = start / 64 + 0.3, w = start + 1; else start += 3;
            {type} v = start;
            for (int j = 0; j < trips; j++) {{ {f"v = {form} * z + start; " * STEPS} }}
            y[threadIdx.x] = v;
        }}""")
    return "\n".join(kernels)


def function_launches():
    import cupy

    module, y = cupy.RawModule(code=function_source()), cupy.zeros(32)
    kernels = [module.get_function(f"f{number}") for number in range(len(FUNCTIONS))]
    return [lambda trips, k=k: k((1,), (32,), (y, np.int32(trips), np.int32(0))) for k in kernels]


def record(path):
    import cupy

    names = [f"{kernel}<{type}>" for kernel in ATOMICS for type in TYPES]
    module = cupy.RawModule(code=SOURCE, name_expressions=names)
    arrays = {name: cupy.random.random(256 * M, np.float32) for name in "xy"}
    arrays["zeros"] = cupy.zeros(256 * M, np.uint32)
    found = {}
    for name, (kernel, blocks, threads, *args) in timed().items():
        args = tuple(arrays[arg] if arg in arrays else np.int32(arg) for arg in args)
        function = module.get_function(kernel)
        found[name] = round(1e6 * kernel_seconds(lambda: function((blocks,), (threads,), args)), 2)  # noqa: B023
    gpu, rows = counters_of([__spec__.name, "--launch"], PIPES)
    functions = {}
    for name, launch, row in zip(FUNCTIONS, function_launches(), rows, strict=True):
        long, short = (kernel_seconds(lambda: launch(trips)) for trips in (288, 32))  # noqa: B023
        each = [*(count / 64 / STEPS for count in row), 1e9 * (long - short) / 256 / STEPS]
        functions[name] = [round(number, 1) for number in each]
    about = {"gpu": gpu, "microseconds": found, "columns": [*PIPES, "nanoseconds"], "functions": functions}
    path.write_text(json.dumps(about).replace(', "', ',\n"').replace("{", "{\n") + "\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--record", type=Path, metavar="FILE")
    parser.add_argument("--launch", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.launch:
        import cupy

        for launch in function_launches():
            launch(64)
        cupy.cuda.runtime.deviceSynchronize()
    elif options.record:
        record(options.record)
    else:
        print(RECORDED.read_text())


if __name__ == "__main__":
    main()
