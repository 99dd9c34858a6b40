"""A finite-volume step of the shallow-water equations: Rusanov fluxes through the four faces of each
cell, from shared tiles that take in the ghost cells.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "shallow_water"
SIZES = {"test": 21, "cpu": 1100, "gpu": 6000}
PYTHON = r"""
import math
from numba import cuda, float32

BX, BY = 32, 6
TILE_X, TILE_Y = BX + 2, BY + 2
G, HALF = float32(9.81), float32(0.5)

@cuda.jit(device=True)
def rusanov(hl, ml, tl, hr, mr, tr):
    # m is the momentum across the face, and t the momentum along it.
    ul, ur = ml / hl, mr / hr
    speed = max(abs(ul) + math.sqrt(G * hl), abs(ur) + math.sqrt(G * hr))
    mass = ml + mr - speed * (hr - hl)
    across = ml * ul + mr * ur + HALF * G * (hl * hl + hr * hr) - speed * (mr - ml)
    along = tl * ul + tr * ur - speed * (tr - tl)
    return HALF * mass, HALF * across, HALF * along

@cuda.jit
def shallow_water(h_new, hu_new, hv_new, h, hu, hv, dt_dx, nx, ny):
    q = cuda.shared.array((3, TILE_Y, TILE_X), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0, y0 = cuda.blockIdx.x * BX, cuda.blockIdx.y * BY
    for j in range(ty, TILE_Y, BY):
        y = min(y0 + j, ny + 1)
        for i in range(tx, TILE_X, BX):
            x = min(x0 + i, nx + 1)
            q[0, j, i] = h[y, x]
            q[1, j, i] = hu[y, x]
            q[2, j, i] = hv[y, x]
    cuda.syncthreads()

    x, y = x0 + tx, y0 + ty
    if x < nx and y < ny:
        i, j = tx + 1, ty + 1
        hc, uc, vc = q[0, j, i], q[1, j, i], q[2, j, i]
        wh, wu, wv = rusanov(q[0, j, i - 1], q[1, j, i - 1], q[2, j, i - 1], hc, uc, vc)
        eh, eu, ev = rusanov(hc, uc, vc, q[0, j, i + 1], q[1, j, i + 1], q[2, j, i + 1])
        sh, sv, su = rusanov(q[0, j - 1, i], q[2, j - 1, i], q[1, j - 1, i], hc, vc, uc)
        nh, nv, nu = rusanov(hc, vc, uc, q[0, j + 1, i], q[2, j + 1, i], q[1, j + 1, i])
        h_new[y, x] = hc - dt_dx * (eh - wh + nh - sh)
        hu_new[y, x] = uc - dt_dx * (eu - wu + nu - su)
        hv_new[y, x] = vc - dt_dx * (ev - wv + nv - sv)
"""
CUDA = r"""
#define BX 32
#define BY 6
#define G 9.81f

// A state is the depth, the momentum across the face, and the momentum along it.
__device__ float3 rusanov(float3 l, float3 r) {
    float ul = l.y / l.x, ur = r.y / r.x;
    float speed = fmaxf(fabsf(ul) + sqrtf(G * l.x), fabsf(ur) + sqrtf(G * r.x));
    float3 f;
    f.x = 0.5f * (l.y + r.y - speed * (r.x - l.x));
    f.y = 0.5f * (l.y * ul + r.y * ur + 0.5f * G * (l.x * l.x + r.x * r.x) - speed * (r.y - l.y));
    f.z = 0.5f * (l.z * ul + r.z * ur - speed * (r.z - l.z));
    return f;
}

__global__ void shallow_water(float* h_new, float* hu_new, float* hv_new, const float* h, const float* hu,
                              const float* hv, float dt_dx, int nx, int ny) {
    __shared__ float H[BY + 2][BX + 2], U[BY + 2][BX + 2], V[BY + 2][BX + 2];
    const int x0 = blockIdx.x * BX, y0 = blockIdx.y * BY;
    for (int j = threadIdx.y; j < BY + 2; j += BY) {
        for (int i = threadIdx.x; i < BX + 2; i += BX) {
            int at = min(y0 + j, ny + 1) * (nx + 2) + min(x0 + i, nx + 1);
            H[j][i] = h[at];
            U[j][i] = hu[at];
            V[j][i] = hv[at];
        }
    }
    __syncthreads();

    const int x = x0 + threadIdx.x, y = y0 + threadIdx.y;
    if (x < nx && y < ny) {
        const int i = threadIdx.x + 1, j = threadIdx.y + 1;
        float3 cx = make_float3(H[j][i], U[j][i], V[j][i]), cy = make_float3(cx.x, cx.z, cx.y);
        float3 west = rusanov(make_float3(H[j][i - 1], U[j][i - 1], V[j][i - 1]), cx);
        float3 east = rusanov(cx, make_float3(H[j][i + 1], U[j][i + 1], V[j][i + 1]));
        float3 south = rusanov(make_float3(H[j - 1][i], V[j - 1][i], U[j - 1][i]), cy);
        float3 north = rusanov(cy, make_float3(H[j + 1][i], V[j + 1][i], U[j + 1][i]));
        h_new[y * nx + x] = cx.x - dt_dx * (east.x - west.x + north.x - south.x);
        hu_new[y * nx + x] = cx.y - dt_dx * (east.y - west.y + north.z - south.z);
        hv_new[y * nx + x] = cx.z - dt_dx * (east.z - west.z + north.y - south.y);
    }
}
"""


def problem(n):
    rng, nx, ny = np.random.default_rng(0), n + n // 2 + 4, n
    h = 1 + rng.random((ny + 2, nx + 2), np.float32)
    hu, hv = 0.3 * rng.standard_normal((2, *h.shape), np.float32)
    new = [np.zeros((ny, nx), np.float32) for _ in range(3)]
    args = [*new, h, hu, hv, np.float32(0.05), np.int32(nx), np.int32(ny)]
    return {"grid": (-(-nx // 32), -(-ny // 6)), "block": (32, 6)}, args


def tensor(h_new, hu_new, hv_new, h, hu, hv, dt_dx, nx, ny):
    def face_fluxes(across, along, left, right):
        u = across / h
        wave = jnp.abs(u) + jnp.sqrt(9.81 * h)
        speed = jnp.maximum(wave[left], wave[right])
        pairs = (h, across), (across, across * u + 0.5 * 9.81 * h * h), (along, along * u)
        return [0.5 * (f[left] + f[right] - speed * (q[right] - q[left])) for q, f in pairs]

    xh, xu, xv = (jnp.diff(f, axis=1) for f in face_fluxes(hu, hv, np.s_[1:-1, :-1], np.s_[1:-1, 1:]))
    yh, yv, yu = (jnp.diff(f, axis=0) for f in face_fluxes(hv, hu, np.s_[:-1, 1:-1], np.s_[1:, 1:-1]))
    changes = (h, xh + yh), (hu, xu + yu), (hv, xv + yv)
    return {k: q[1:-1, 1:-1] - dt_dx * change for k, (q, change) in enumerate(changes)}
