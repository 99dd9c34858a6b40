"""A radix-2 transform of 256 points a block: a bit-reversed load, then butterflies in shared memory."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "fft"
SIZES = {"test": 2, "cpu": 4096, "gpu": 200_000}
ATOL = 2e-4
PYTHON = r"""
import math
from numba import cuda, float32, uint32

N = 256

@cuda.jit
def fft(out_re, out_im, in_re, in_im):
    re = cuda.shared.array(N, float32)
    im = cuda.shared.array(N, float32)
    t, row = cuda.threadIdx.x, cuda.blockIdx.x
    for i in range(t, N, N // 2):
        j = cuda.brev(uint32(i)) >> 24
        re[j], im[j] = in_re[row, i], in_im[row, i]
    for stage in range(8):
        cuda.syncthreads()
        span = 1 << stage
        k = t % span
        a = (t // span) * 2 * span + k
        b = a + span
        angle = float32(-math.pi) * float32(k) / float32(span)
        c, s = math.cos(angle), math.sin(angle)
        tr, ti = c * re[b] - s * im[b], c * im[b] + s * re[b]
        re[b], im[b] = re[a] - tr, im[a] - ti
        re[a] += tr
        im[a] += ti
    cuda.syncthreads()
    for i in range(t, N, N // 2):
        out_re[row, i], out_im[row, i] = re[i], im[i]
"""
CUDA = r"""
#define N 256
#define PI 3.14159265358979f
__global__ void fft(float* out_re, float* out_im, const float* in_re, const float* in_im) {
    __shared__ float2 data[N];
    int t = threadIdx.x, base = blockIdx.x * N;
    for (int i = t; i < N; i += N / 2) data[__brev(i) >> 24] = make_float2(in_re[base + i], in_im[base + i]);
    for (int span = 1; span < N; span <<= 1) {
        __syncthreads();
        int k = t & (span - 1), a = ((t - k) << 1) + k;
        float angle = -PI * k / span, c = cosf(angle), s = sinf(angle);
        float2 even = data[a], odd = data[a + span];
        float2 turned = make_float2(c * odd.x - s * odd.y, c * odd.y + s * odd.x);
        data[a] = make_float2(even.x + turned.x, even.y + turned.y);
        data[a + span] = make_float2(even.x - turned.x, even.y - turned.y);
    }
    __syncthreads();
    for (int i = t; i < N; i += N / 2) {
        out_re[base + i] = data[i].x;
        out_im[base + i] = data[i].y;
    }
}
"""


def problem(n):
    signal = np.random.default_rng(0).standard_normal((2, n, 256), np.float32)
    return {"grid": (n,), "block": (128,)}, [*np.zeros_like(signal), *signal]


def tensor(out_re, out_im, in_re, in_im):
    spectrum = jnp.fft.fft(jax.lax.complex(in_re, in_im))
    return {0: spectrum.real, 1: spectrum.imag}
