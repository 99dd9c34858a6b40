"""Gravity between all pairs of bodies, which pass through shared memory a tile at a time."""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "nbody"
SIZES = {"test": 128, "cpu": 4096, "gpu": 32_768}
ATOL = 1e-4
PYTHON = r"""
import math
from numba import cuda, float32

TILE = 64
SOFTENING = float32(0.01)

@cuda.jit
def nbody(acceleration, bodies, n):
    tile = cuda.shared.array((TILE, 4), float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
    ax = ay = az = float32(0)
    for start in range(0, n, TILE):
        for c in range(4):
            tile[t, c] = bodies[start + t, c]
        cuda.syncthreads()
        for j in range(TILE):
            dx, dy, dz = tile[j, 0] - x, tile[j, 1] - y, tile[j, 2] - z
            inverse = float32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
            pull = tile[j, 3] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        cuda.syncthreads()
    acceleration[i, 0] = ax
    acceleration[i, 1] = ay
    acceleration[i, 2] = az
"""
CUDA = r"""
#define TILE 64
#define SOFTENING 0.01f
__device__ float3 interact(float4 me, float4 other, float3 a) {
    float3 r = make_float3(other.x - me.x, other.y - me.y, other.z - me.z);
    float inverse = rsqrtf(r.x * r.x + r.y * r.y + r.z * r.z + SOFTENING);
    float pull = other.w * inverse * inverse * inverse;
    a.x += r.x * pull;
    a.y += r.y * pull;
    a.z += r.z * pull;
    return a;
}

__global__ void nbody(float* acceleration, const float4* bodies, int n) {
    __shared__ float4 tile[TILE];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 me = bodies[i];
    float3 a = make_float3(0.0f, 0.0f, 0.0f);
    for (int start = 0; start < n; start += TILE) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < TILE; j++) a = interact(me, tile[j], a);
        __syncthreads();
    }
    acceleration[3 * i] = a.x;
    acceleration[3 * i + 1] = a.y;
    acceleration[3 * i + 2] = a.z;
}
"""


def problem(n):
    bodies = np.random.default_rng(0).random((n, 4), np.float32)
    bodies[:, 3] /= n
    return {"grid": (n // 64,), "block": (64,)}, [np.zeros((n, 3), np.float32), bodies, np.int32(n)]


def tensor(acceleration, bodies, n):
    """A scan over the sources is ten times as fast on a CPU as the table of all pairs."""
    position = tuple(bodies.T[:3])

    def attract(totals, source):
        apart = [source[axis] - position[axis] for axis in range(3)]
        pull = source[3] * jax.lax.rsqrt(sum(d * d for d in apart) + 0.01) ** 3
        return [total + d * pull for total, d in zip(totals, apart, strict=True)], None

    return {0: jnp.stack(jax.lax.scan(attract, [jnp.zeros_like(p) for p in position], bodies)[0], axis=1)}
