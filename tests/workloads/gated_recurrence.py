"""h[t] = a[t] * h[t - 1] + b[t], a block a sequence: chunks are scanned as affine maps,
and a carry joins them.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "gated_recurrence"
SIZES = {"test": 3, "cpu": 2000, "gpu": 100_000}
PYTHON = r"""
from numba import cuda, float32

THREADS, ITEMS = 96, 4

@cuda.jit
def gated_recurrence(h, a, b, length):
    scale = cuda.shared.array(THREADS, float32)
    shift = cuda.shared.array(THREADS, float32)
    row, tid = cuda.blockIdx.x, cuda.threadIdx.x
    carry = float32(0)
    for chunk in range(0, length, THREADS * ITEMS):
        first = chunk + tid * ITEMS
        p, q = float32(1), float32(0)
        for k in range(ITEMS):
            if first + k < length:
                p *= a[row, first + k]
                q = a[row, first + k] * q + b[row, first + k]
        scale[tid], shift[tid] = p, q
        cuda.syncthreads()

        distance = 1
        while distance < THREADS:
            if tid >= distance:
                q += p * shift[tid - distance]
                p *= scale[tid - distance]
            cuda.syncthreads()
            scale[tid], shift[tid] = p, q
            cuda.syncthreads()
            distance *= 2

        state = carry if tid == 0 else scale[tid - 1] * carry + shift[tid - 1]
        for k in range(ITEMS):
            if first + k < length:
                state = a[row, first + k] * state + b[row, first + k]
                h[row, first + k] = state
        carry = scale[THREADS - 1] * carry + shift[THREADS - 1]
        cuda.syncthreads()
"""
CUDA = r"""
constexpr int THREADS = 96;
constexpr int ITEMS = 4;

__global__ void gated_recurrence(float* h, const float* a, const float* b, int length) {
    __shared__ float scale[THREADS];
    __shared__ float shift[THREADS];
    const int tid = threadIdx.x;
    h += (size_t)blockIdx.x * length;
    a += (size_t)blockIdx.x * length;
    b += (size_t)blockIdx.x * length;

    float carry = 0.0f;
    for (int chunk = 0; chunk < length; chunk += THREADS * ITEMS) {
        const int first = chunk + tid * ITEMS;
        float p = 1.0f, q = 0.0f;
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) {
            if (first + k < length) {
                p *= a[first + k];
                q = a[first + k] * q + b[first + k];
            }
        }
        scale[tid] = p;
        shift[tid] = q;
        __syncthreads();

        for (int distance = 1; distance < THREADS; distance <<= 1) {
            if (tid >= distance) {
                q += p * shift[tid - distance];
                p *= scale[tid - distance];
            }
            __syncthreads();
            scale[tid] = p;
            shift[tid] = q;
            __syncthreads();
        }

        float state = tid == 0 ? carry : scale[tid - 1] * carry + shift[tid - 1];
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) {
            if (first + k < length) {
                state = a[first + k] * state + b[first + k];
                h[first + k] = state;
            }
        }
        carry = scale[THREADS - 1] * carry + shift[THREADS - 1];
        __syncthreads();
    }
}
"""


def problem(n):
    rng, length = np.random.default_rng(0), 1050
    a = rng.uniform(0.9, 1, (n, length)).astype(np.float32)
    b = (1 - a) * rng.standard_normal((n, length), np.float32)
    return {"grid": (n,), "block": (96,)}, [np.zeros_like(a), a, b, np.int32(length)]


def tensor(h, a, b, length):
    def step(state, inputs):
        state = inputs[0] * state + inputs[1]
        return state, state

    return {0: jax.lax.scan(step, jnp.zeros_like(h[:, 0]), (a.T, b.T))[1].T}
