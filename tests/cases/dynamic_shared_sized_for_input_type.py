"""The launch reserves one float a thread of dynamic shared memory, but the kernel keeps a wider accumulator there."""

import numpy as np

LANG = "cuda"
KERNEL = "row_rms<float, double>"
LAUNCH = {"grid": (3,), "block": (128,), "shared_bytes": 128 * 4}
ERRORS = {"out-of-bounds"}
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

template <typename In, typename Acc>
__global__ void row_rms(In* __restrict__ out, const In* __restrict__ x, size_t cols)
{
    extern __shared__ __align__(8) unsigned char raw[];
    Acc* part = reinterpret_cast<Acc*>(raw);
    const In* row = x + blockIdx.x * cols;
    const unsigned t = threadIdx.x;

    Acc squares = Acc(0);
    for (size_t c = t; c < cols; c += blockDim.x) {
        const Acc v = static_cast<Acc>(row[c]);
        squares += v * v;
    }
    part[t] = squares;  // <- out-of-bounds
    __syncthreads();

    for (unsigned half = blockDim.x / 2; half != 0; half /= 2) {
        if (t < half) part[t] += part[t + half];  // <- out-of-bounds
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = static_cast<In>(sqrt(part[0] / cols));
}
"""


def args():
    return [
        np.zeros(3, np.float32),
        np.random.default_rng(4).standard_normal((3, 500), np.float32),
        np.uint64(500),
    ]
