"""Stream compaction by ballot: each block packs the elements that pass at the start of its own section."""

import jax.numpy as jnp
import numpy as np

KERNEL = "compact"
SIZES = {"test": 512, "cpu": 2_097_152, "gpu": 102_400_000}
IRREGULAR = True
PYTHON = r"""
from numba import cuda, int32, uint32

@cuda.jit
def compact(out, counts, x, threshold):
    kept = cuda.shared.array(8, int32)
    t = cuda.threadIdx.x
    lane, warp = t % 32, t // 32
    value = x[cuda.grid(1)]
    keep = value > threshold
    votes = uint32(cuda.ballot_sync(0xFFFFFFFF, keep))
    if lane == 0:
        kept[warp] = cuda.popc(votes)
    cuda.syncthreads()
    place = int32(cuda.popc(uint32(votes & ((1 << lane) - 1))))
    for w in range(warp):
        place += kept[w]
    if keep:
        out[cuda.blockIdx.x * 256 + place] = value
    if t == 255:
        counts[cuda.blockIdx.x] = place + (1 if keep else 0)
"""
CUDA = r"""
#define FULL_MASK 0xffffffffu
__global__ void compact(float* out, int* counts, const float* x, float threshold) {
    __shared__ int kept[8];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float value = x[blockIdx.x * blockDim.x + threadIdx.x];
    bool keep = value > threshold;
    unsigned votes = __ballot_sync(FULL_MASK, keep);
    if (lane == 0) kept[warp] = __popc(votes);
    __syncthreads();
    int place = __popc(votes & ((1u << lane) - 1));
    for (int w = 0; w < warp; ++w) place += kept[w];
    if (keep) out[blockIdx.x * blockDim.x + place] = value;
    if (threadIdx.x == blockDim.x - 1) counts[blockIdx.x] = place + keep;
}
"""


def problem(n):
    x = np.random.default_rng(0).random(n, np.float32)
    return {"grid": (n // 256,), "block": (256,)}, [
        np.zeros_like(x),
        np.zeros(n // 256, np.int32),
        x,
        np.float32(0.6),
    ]


def tensor(out, counts, x, threshold):
    keep = x.reshape(-1, 256) > threshold
    upto = jnp.cumsum(keep, axis=1, dtype=jnp.int32)
    place = jnp.where(keep, jnp.arange(0, x.size, 256)[:, None] + upto - 1, x.size)
    return {0: out.at[place.reshape(-1)].set(x, mode="drop"), 1: upto[:, -1]}
