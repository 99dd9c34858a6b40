"""Sphere tracing of a ball, a ring and a floor: each ray stops when it hits or escapes."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "ray_march"
SIZES = {"test": 20, "cpu": 500, "gpu": 8000}
IRREGULAR = True
OUTLIERS = 0.005  # Rounding decides the step at which a grazing ray stops.
PYTHON = r"""
import math
from numba import cuda, float32 as f32

@cuda.jit(device=True)
def scene(x, y, z):
    ball = math.sqrt(x * x + y * y + z * z) - f32(0.7)
    radial = math.sqrt(x * x + z * z) - f32(1.3)
    ring = math.sqrt(radial * radial + y * y) - f32(0.2)
    return min(ball, ring, y + f32(0.8))

@cuda.jit
def ray_march(depth, width, height):
    px, py = cuda.grid(2)
    if px >= width or py >= height:
        return
    u, v = f32(px) / f32(width) - f32(0.5), f32(0.25) - f32(py) / f32(height)
    dz = f32(1) / math.sqrt(u * u + v * v + f32(1))
    dx, dy = u * dz, v * dz
    t = f32(0)
    for _ in range(96):
        distance = scene(t * dx, f32(1) + t * dy, t * dz - f32(4))
        if distance < f32(1e-3) or t > f32(20):
            break
        t += distance
    depth[py, px] = t
"""
CUDA = r"""
__device__ float scene(float3 p) {
    float ball = sqrtf(p.x * p.x + p.y * p.y + p.z * p.z) - 0.7f;
    float radial = sqrtf(p.x * p.x + p.z * p.z) - 1.3f;
    float ring = sqrtf(radial * radial + p.y * p.y) - 0.2f;
    return fminf(fminf(ball, ring), p.y + 0.8f);
}

__global__ void ray_march(float* depth, int width, int height) {
    int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= width || py >= height) return;
    float u = (float)px / width - 0.5f, v = 0.25f - (float)py / height;
    float norm = 1.0f / sqrtf(u * u + v * v + 1.0f), t = 0.0f;
    float3 ray = make_float3(u * norm, v * norm, norm);
    for (int i = 0; i < 96; i++) {
        float gap = scene(make_float3(t * ray.x, 1.0f + t * ray.y, t * ray.z - 4.0f));
        if (gap < 1e-3f || t > 20.0f) break;
        t += gap;
    }
    depth[py * width + px] = t;
}
"""


def problem(n):
    return {"grid": (-(-n // 16),) * 2, "block": (16, 16)}, [
        np.zeros((n, n), np.float32),
        np.int32(n),
        np.int32(n),
    ]


def tensor(depth, width, height):
    u = jnp.arange(depth.shape[1], dtype=jnp.float32) / width - 0.5
    v = 0.25 - jnp.arange(depth.shape[0], dtype=jnp.float32)[:, None] / height
    dz = 1 / jnp.sqrt(u * u + v * v + 1)
    dx, dy = u * dz, v * dz

    def step(_, t):
        x, y, z = t * dx, 1 + t * dy, t * dz - 4
        ball = jnp.sqrt(x * x + y * y + z * z) - 0.7
        ring = jnp.sqrt((jnp.sqrt(x * x + z * z) - 1.3) ** 2 + y * y) - 0.2
        distance = jnp.minimum(jnp.minimum(ball, ring), y + 0.8)
        return jnp.where((distance < 1e-3) | (t > 20), t, t + distance)

    return {0: jax.lax.fori_loop(0, 96, step, jnp.zeros_like(depth))}
