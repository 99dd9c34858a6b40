"""A layer of a small convolutional network: 5 by 5 filters, a bias, ReLU and 2 by 2 max
pooling, a block an image.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "conv_relu_pool"
SIZES = {"test": 1, "cpu": 400, "gpu": 50_000}
PYTHON = r"""
from numba import cuda, float32

CHANNELS, SIDE, K = 6, 14, 5

@cuda.jit
def conv_relu_pool(out, images, weights, bias):
    image = cuda.shared.array((CHANNELS, SIDE, SIDE), float32)
    x, y, f = cuda.threadIdx.x, cuda.threadIdx.y, cuda.threadIdx.z
    b = cuda.blockIdx.x
    tid = (f * cuda.blockDim.y + y) * cuda.blockDim.x + x
    for i in range(tid, CHANNELS * SIDE * SIDE, cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z):
        c, row, col = i // (SIDE * SIDE), i // SIDE % SIDE, i % SIDE
        image[c, row, col] = images[b, c, row, col]
    cuda.syncthreads()

    best = float32(0)
    for dy in range(2):
        for dx in range(2):
            acc = bias[f]
            for c in range(CHANNELS):
                for p in range(K):
                    for q in range(K):
                        acc += image[c, 2 * y + dy + p, 2 * x + dx + q] * weights[f, c, p, q]
            best = max(best, acc)
    out[b, f, y, x] = best
"""
CUDA = r"""
#define CHANNELS 6
#define FILTERS 16
#define SIDE 14
#define K 5
#define POOLED ((SIDE - K + 1) / 2)
#define IMAGE (CHANNELS * SIDE * SIDE)

__global__ void conv_relu_pool(float* out, const float* images, const float* weights, const float* bias) {
    __shared__ float image[IMAGE];
    int x = threadIdx.x, y = threadIdx.y, f = threadIdx.z, b = blockIdx.x;
    int tid = (f * blockDim.y + y) * blockDim.x + x;
    for (int i = tid; i < IMAGE; i += blockDim.x * blockDim.y * blockDim.z) image[i] = images[b * IMAGE + i];
    __syncthreads();

    float best = 0.0f;  // Starting at zero is the ReLU.
    for (int dy = 0; dy < 2; dy++) {
        for (int dx = 0; dx < 2; dx++) {
            float acc = bias[f];
            for (int c = 0; c < CHANNELS; c++)
                for (int p = 0; p < K; p++)
                    for (int q = 0; q < K; q++)
                        acc += image[(c * SIDE + 2 * y + dy + p) * SIDE + 2 * x + dx + q] *
                               weights[((f * CHANNELS + c) * K + p) * K + q];
            best = fmaxf(best, acc);
        }
    }
    out[((b * FILTERS + f) * POOLED + y) * POOLED + x] = best;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    return {"grid": (n,), "block": (5, 5, 16)}, [
        np.zeros((n, 16, 5, 5), np.float32),
        rng.random((n, 6, 14, 14), np.float32),
        rng.standard_normal((16, 6, 5, 5), np.float32) / 12,
        rng.standard_normal(16, np.float32) / 10,
    ]


def tensor(out, images, weights, bias):
    maps = jax.lax.conv(images, weights, (1, 1), "VALID", precision="highest")
    pooled = maps.reshape(-1, 16, 5, 2, 5, 2).max((3, 5))
    return {0: jnp.maximum(pooled + bias[:, None, None], 0)}
