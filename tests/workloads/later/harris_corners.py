"""The Harris corner response of a byte image in two shared stages: Sobel gradients of a tile with its halo,
and then their products under a binomial window.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "harris_corners"
SIZES = {"test": 19, "cpu": 1300, "gpu": 9000}
PYTHON = r"""
from numba import cuda, float32

BW, BH = 20, 12
PW, PH = BW + 4, BH + 4
GW, GH = BW + 2, BH + 2

@cuda.jit
def harris_corners(response, image, k, width, height):
    p = cuda.shared.array((PH, PW), float32)
    gx = cuda.shared.array((GH, GW), float32)
    gy = cuda.shared.array((GH, GW), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0, y0 = cuda.blockIdx.x * BW, cuda.blockIdx.y * BH

    for r in range(ty, PH, BH):
        for c in range(tx, PW, BW):
            y = min(max(y0 + r - 2, 0), height - 1)
            x = min(max(x0 + c - 2, 0), width - 1)
            p[r, c] = image[y, x]
    cuda.syncthreads()

    two, scale = float32(2), float32(1 / 1020)
    for r in range(ty, GH, BH):
        for c in range(tx, GW, BW):
            gx[r, c] = scale * (p[r, c + 2] + two * p[r + 1, c + 2] + p[r + 2, c + 2]
                                - p[r, c] - two * p[r + 1, c] - p[r + 2, c])
            gy[r, c] = scale * (p[r + 2, c] + two * p[r + 2, c + 1] + p[r + 2, c + 2]
                                - p[r, c] - two * p[r, c + 1] - p[r, c + 2])
    cuda.syncthreads()

    if x0 + tx < width and y0 + ty < height:
        sxx = syy = sxy = float32(0)
        for dy in range(3):
            for dx in range(3):
                w = float32((2 - abs(dy - 1)) * (2 - abs(dx - 1)))
                ix, iy = gx[ty + dy, tx + dx], gy[ty + dy, tx + dx]
                sxx += w * ix * ix
                syy += w * iy * iy
                sxy += w * ix * iy
        response[y0 + ty, x0 + tx] = sxx * syy - sxy * sxy - k * (sxx + syy) ** 2
"""
CUDA = r"""
#define BW 20
#define BH 12

__constant__ float WINDOW[3][3] = {{1.0f, 2.0f, 1.0f}, {2.0f, 4.0f, 2.0f}, {1.0f, 2.0f, 1.0f}};

__global__ void harris_corners(float* response, const unsigned char* image, float k, int width, int height) {
    __shared__ float p[BH + 4][BW + 4];
    __shared__ float gx[BH + 2][BW + 2];
    __shared__ float gy[BH + 2][BW + 2];
    const int tx = threadIdx.x, ty = threadIdx.y, tid = ty * BW + tx;
    const int x0 = blockIdx.x * BW, y0 = blockIdx.y * BH;

    for (int i = tid; i < (BH + 4) * (BW + 4); i += BW * BH) {
        int r = i / (BW + 4), c = i % (BW + 4);
        int y = min(max(y0 + r - 2, 0), height - 1);
        int x = min(max(x0 + c - 2, 0), width - 1);
        p[r][c] = image[y * width + x];
    }
    __syncthreads();

    const float scale = 1.0f / 1020.0f;
    for (int i = tid; i < (BH + 2) * (BW + 2); i += BW * BH) {
        int r = i / (BW + 2), c = i % (BW + 2);
        gx[r][c] = scale * (p[r][c + 2] + 2.0f * p[r + 1][c + 2] + p[r + 2][c + 2]
                            - p[r][c] - 2.0f * p[r + 1][c] - p[r + 2][c]);
        gy[r][c] = scale * (p[r + 2][c] + 2.0f * p[r + 2][c + 1] + p[r + 2][c + 2]
                            - p[r][c] - 2.0f * p[r][c + 1] - p[r][c + 2]);
    }
    __syncthreads();

    if (x0 + tx >= width || y0 + ty >= height) return;
    float sxx = 0.0f, syy = 0.0f, sxy = 0.0f;
#pragma unroll
    for (int dy = 0; dy < 3; dy++) {
#pragma unroll
        for (int dx = 0; dx < 3; dx++) {
            float w = WINDOW[dy][dx], ix = gx[ty + dy][tx + dx], iy = gy[ty + dy][tx + dx];
            sxx += w * ix * ix;
            syy += w * iy * iy;
            sxy += w * ix * iy;
        }
    }
    float trace = sxx + syy;
    response[(y0 + ty) * width + x0 + tx] = sxx * syy - sxy * sxy - k * trace * trace;
}
"""


def problem(n):
    height, width = n, n * 4 // 3 + 1
    image = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    args = [np.zeros(image.shape, np.float32), image, np.float32(0.04), np.int32(width), np.int32(height)]
    return {"grid": (-(-width // 20), -(-height // 12)), "block": (20, 12)}, args


def _down(a):
    return a[:-2] + 2 * a[1:-1] + a[2:]


def _across(a):
    return a[:, :-2] + 2 * a[:, 1:-1] + a[:, 2:]


def tensor(response, image, k, width, height):
    p = jnp.pad(image, 2, mode="edge").astype(jnp.float32)
    gx, gy = _down(p[:, 2:] - p[:, :-2]) / 1020, _across(p[2:] - p[:-2]) / 1020
    sxx, syy, sxy = (_across(_down(product)) for product in (gx * gx, gy * gy, gx * gy))
    return {0: sxx * syy - sxy * sxy - k * (sxx + syy) ** 2}
