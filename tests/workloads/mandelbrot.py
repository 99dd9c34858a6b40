"""Escape times, with two-dimensional grid-stride loops and a return from inside a loop. Python uses complex numbers."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "mandelbrot"
SIZES = {"test": 24, "cpu": 512, "gpu": 8192}
IRREGULAR = True
OUTLIERS = 0.01  # Orbits near the boundary are chaotic.
PYTHON = r"""
from numba import complex64, cuda, float32

@cuda.jit(device=True)
def escape_time(x, y, max_iters):
    c = complex64(complex(x, y))
    z = complex64(0)
    for i in range(max_iters):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return i
    return max_iters

@cuda.jit
def mandelbrot(image, min_x, min_y, pixel, n, max_iters):
    start_x, start_y = cuda.grid(2)
    stride_x, stride_y = cuda.gridsize(2)
    for x in range(start_x, n, stride_x):
        for y in range(start_y, n, stride_y):
            image[y, x] = escape_time(min_x + float32(x) * pixel, min_y + float32(y) * pixel, max_iters)
"""
CUDA = r"""
__device__ int escape_time(float cr, float ci, int max_iters) {
    float zr = 0.0f, zi = 0.0f;
    for (int i = 0; i < max_iters; ++i) {
        float real = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = real;
        if (zr * zr + zi * zi >= 4.0f) return i;
    }
    return max_iters;
}

__global__ void mandelbrot(unsigned char* image, float min_x, float min_y, float pixel, int n, int max_iters) {
    for (int x = blockIdx.x * blockDim.x + threadIdx.x; x < n; x += gridDim.x * blockDim.x)
        for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < n; y += gridDim.y * blockDim.y)
            image[y * n + x] = escape_time(min_x + x * pixel, min_y + y * pixel, max_iters);
}
"""


def problem(n):
    view = np.array([-2.1, -1.4, 2.8 / n], np.float32)
    args = [np.zeros((n, n), np.uint8), *view, np.int32(n), np.int32(min(n, 200))]
    return {"grid": (-(-n // 64), -(-n // 16)), "block": (32, 8)}, args


def tensor(image, min_x, min_y, pixel, n, max_iters):
    steps = jnp.arange(image.shape[0], dtype=jnp.float32) * pixel
    cr, ci = min_x + steps, min_y + steps[:, None]

    def step(_, state):
        zr, zi, count = state
        zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
        return zr, zi, count + (zr * zr + zi * zi < 4)

    zero = jnp.zeros(image.shape, jnp.float32)
    return {0: jax.lax.fori_loop(0, max_iters, step, (zero, zero, jnp.zeros_like(image)))[2]}
