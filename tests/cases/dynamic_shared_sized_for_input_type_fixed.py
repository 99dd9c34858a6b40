"""The launch reserves dynamic shared memory for the accumulator type (double), not the input type."""

import numpy as np

LANG = "cuda"
KERNEL = "row_rms<float, double>"
LAUNCH = {"grid": (3,), "block": (128,), "shared_bytes": 128 * 8}
ERRORS = set()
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
    part[t] = squares;
    __syncthreads();

    for (unsigned half = blockDim.x / 2; half != 0; half /= 2) {
        if (t < half) part[t] += part[t + half];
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


def expected(out, x, cols):
    return {0: np.sqrt((x.astype(np.float64) ** 2).mean(1)).astype(np.float32)}
