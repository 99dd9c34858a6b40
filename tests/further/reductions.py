"""The classic steps of optimising a sum, then other reductions and scans."""

import jax.numpy as jnp
import numpy as np

from tests.further.sample import Sample, blocks, floats, zeros

SIZES = (5003, 8_000_003)


def partial_sums(name, body, items=256):
    source = f"""
__global__ void {name}(float* out, const float* x, unsigned n) {{
    extern __shared__ float s[];
    unsigned t = threadIdx.x;
    {body}
}}"""

    def problem(n):
        settings = {"grid": blocks(n, items), "block": 256, "shared_bytes": 1024}
        return settings, [zeros(blocks(n, items)), floats(n), np.uint32(n)]

    def tensor(out, x, n):
        return {0: jnp.pad(x, (0, -x.size % items)).reshape(-1, items).sum(axis=1)}

    return Sample(name, source, problem, tensor, SIZES)


ONE_EACH = "unsigned i = blockIdx.x * blockDim.x + t; s[t] = i < n ? x[i] : 0.f; __syncthreads();"
TWO_EACH = """unsigned i = blockIdx.x * (blockDim.x * 2) + t;
    float mine = i < n ? x[i] : 0.f;
    if (i + blockDim.x < n) mine += x[i + blockDim.x];
    s[t] = mine; __syncthreads();"""
FIRST_WRITES = "if (t == 0) out[blockIdx.x] = s[0];"

STEPS = [
    partial_sums(
        "sum_by_modulo",
        f"""{ONE_EACH}
    for (unsigned d = 1; d < blockDim.x; d *= 2) {{ if (t % (2 * d) == 0) s[t] += s[t + d]; __syncthreads(); }}
    {FIRST_WRITES}""",
    ),
    partial_sums(
        "sum_by_strided_index",
        f"""{ONE_EACH}
    for (unsigned d = 1; d < blockDim.x; d *= 2) {{
        int at = 2 * d * t;
        if (at < blockDim.x) s[at] += s[at + d];
        __syncthreads();
    }}
    {FIRST_WRITES}""",
    ),
    partial_sums(
        "sum_adding_on_load",
        f"""{TWO_EACH}
    for (unsigned d = blockDim.x / 2; d > 0; d >>= 1) {{ if (t < d) s[t] = mine = mine + s[t + d]; __syncthreads(); }}
    if (t == 0) out[blockIdx.x] = mine;""",
        items=512,
    ),
    partial_sums(
        "sum_unrolled_with_shuffles",
        f"""{TWO_EACH}
    if (t < 128) s[t] = mine = mine + s[t + 128]; __syncthreads();
    if (t < 64) s[t] = mine = mine + s[t + 64]; __syncthreads();
    if (t < 32) {{
        mine += s[t + 32];
        for (int d = warpSize / 2; d > 0; d /= 2) mine += __shfl_down_sync(0xffffffff, mine, d);
    }}
    if (t == 0) out[blockIdx.x] = mine;""",
        items=512,
    ),
]

COOPERATIVE = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
__global__ void sum_of_quads(float* total, const float4* x, int quads) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < quads; i += gridDim.x * blockDim.x) {
        float4 v = x[i];
        sum += v.x + v.y + v.z + v.w;
    }
    sum = cg::reduce(warp, sum, cg::plus<float>());
    if (warp.thread_rank() == 0) atomicAdd(total, sum);
}"""

LARGEST = """
from numba import cuda, float32
@cuda.jit
def largest(top, x):
    best = cuda.shared.array(128, float32)
    t = cuda.threadIdx.x
    m = float32(-1e30)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        if x[i] > m:
            m = x[i]
    best[t] = m
    for level in range(7):
        cuda.syncthreads()
        half = 64 >> level
        if t < half:
            best[t] = max(best[t], best[t + half])
    if t == 0:
        cuda.atomic.max(top, 0, best[0])
"""

UP_AND_DOWN = """
__global__ void scan_up_and_down(int* y, const int* x) {
    __shared__ int s[512];
    int t = threadIdx.x, base = blockIdx.x * 512, step = 1;
    s[2 * t] = x[base + 2 * t];
    s[2 * t + 1] = x[base + 2 * t + 1];
    for (int d = 256; d > 0; d >>= 1, step *= 2) {
        __syncthreads();
        if (t < d) s[step * (2 * t + 2) - 1] += s[step * (2 * t + 1) - 1];
    }
    if (t == 0) s[511] = 0;
    for (int d = 1; d < 512; d *= 2) {
        step >>= 1;
        __syncthreads();
        if (t < d) {
            int a = step * (2 * t + 1) - 1, b = step * (2 * t + 2) - 1, left = s[a];
            s[a] = s[b];
            s[b] += left;
        }
    }
    __syncthreads();
    y[base + 2 * t] = s[2 * t];
    y[base + 2 * t + 1] = s[2 * t + 1];
}"""

WARP_SCAN = """
__global__ void scan_by_warps(float* y, const float* x) {
    __shared__ float totals[8];
    int t = threadIdx.x, lane = t & 31, warp = t >> 5, i = blockIdx.x * 256 + t;
    float v = x[i];
    for (int d = 1; d < 32; d <<= 1) {
        float below = __shfl_up_sync(0xffffffff, v, d);
        if (lane >= d) v += below;
    }
    if (lane == 31) totals[warp] = v;
    __syncthreads();
    for (int w = 0; w < warp; ++w) v += totals[w];
    y[i] = v;
}"""


def integers(n):
    return (floats(n) * 100).astype(np.int32)


SAMPLES = [
    *STEPS,
    Sample(
        "sum_of_quads",
        COOPERATIVE,
        lambda n: ({"grid": 12, "block": 128}, [zeros(1), floats(4 * n), np.int32(n)]),
        lambda total, x, quads: {0: total + x.sum()},
        (5003, 2_000_003),
    ),
    Sample(
        "largest",
        LARGEST,
        lambda n: ({"grid": 10, "block": 128}, [zeros(1), floats(n)]),
        lambda top, x: {0: jnp.maximum(top, x.max())},
        SIZES,
    ),
    Sample(
        "scan_up_and_down",
        UP_AND_DOWN,
        lambda n: ({"grid": n // 512, "block": 256}, [np.zeros(n, np.int32), integers(n)]),
        lambda y, x: {0: jnp.cumsum(x.reshape(-1, 512), axis=1).reshape(-1) - x},
        (1536, 4_096_000),
    ),
    Sample(
        "scan_by_warps",
        WARP_SCAN,
        lambda n: ({"grid": n // 256, "block": 256}, [zeros(n), floats(n)]),
        lambda y, x: {0: jnp.cumsum(x.reshape(-1, 256), axis=1).reshape(-1)},
        (768, 4_096_000),
    ),
]
