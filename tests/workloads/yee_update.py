"""The electric half-step of a three-dimensional FDTD solver in float64: the curl of H,
with a table of materials.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "yee_update"
SIZES = {"test": 11, "cpu": 126, "gpu": 500}
PYTHON = r"""
from numba import cuda

@cuda.jit
def yee_update(ex, ey, ez, hx, hy, hz, material, ca, cb, nx, ny, nz):
    i, j, k = cuda.grid(3)
    if 0 < i < nx and 0 < j < ny and 0 < k < nz:
        m = material[k, j, i]
        decay, gain = ca[m], cb[m]
        curl = (hz[k, j, i] - hz[k, j - 1, i]) - (hy[k, j, i] - hy[k - 1, j, i])
        ex[k, j, i] = decay * ex[k, j, i] + gain * curl
        curl = (hx[k, j, i] - hx[k - 1, j, i]) - (hz[k, j, i] - hz[k, j, i - 1])
        ey[k, j, i] = decay * ey[k, j, i] + gain * curl
        curl = (hy[k, j, i] - hy[k, j, i - 1]) - (hx[k, j, i] - hx[k, j - 1, i])
        ez[k, j, i] = decay * ez[k, j, i] + gain * curl
"""
CUDA = r"""
#define AT(i, j, k) (((k) * ny + (j)) * nx + (i))

__global__ void yee_update(double* ex, double* ey, double* ez, const double* __restrict__ hx,
                           const double* __restrict__ hy, const double* __restrict__ hz,
                           const unsigned char* material, const double* ca, const double* cb,
                           int nx, int ny, int nz) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int j = blockIdx.y * blockDim.y + threadIdx.y;
    const int k = blockIdx.z * blockDim.z + threadIdx.z;
    if (i < 1 || i >= nx || j < 1 || j >= ny || k < 1 || k >= nz) return;

    const int c = AT(i, j, k);
    const double decay = ca[material[c]], gain = cb[material[c]];
    ex[c] = decay * ex[c] + gain * ((hz[c] - hz[AT(i, j - 1, k)]) - (hy[c] - hy[AT(i, j, k - 1)]));
    ey[c] = decay * ey[c] + gain * ((hx[c] - hx[AT(i, j, k - 1)]) - (hz[c] - hz[AT(i - 1, j, k)]));
    ez[c] = decay * ez[c] + gain * ((hy[c] - hy[AT(i - 1, j, k)]) - (hx[c] - hx[AT(i, j - 1, k)]));
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    nx, ny, nz = n + 8, n, n * 3 // 4
    fields = [rng.standard_normal((nz, ny, nx)) for _ in range(6)]
    z, y, x = np.ogrid[:nz, :ny, :nx]
    radius = np.sqrt((x - nx / 2) ** 2 + (y - ny / 2) ** 2 + (z - nz / 2) ** 2)
    material = np.minimum(8 * radius / n, 3).astype(np.uint8)
    tables = np.array([0.62, 0.91, 0.98, 1.0]), np.array([0.05, 0.12, 0.23, 0.5])
    launch = {"grid": (-(-nx // 16), -(-ny // 4), -(-nz // 4)), "block": (16, 4, 4)}
    return launch, [*fields, material, *tables, np.int32(nx), np.int32(ny), np.int32(nz)]


def tensor(ex, ey, ez, hx, hy, hz, material, ca, cb, nx, ny, nz):
    k, j, i = jnp.indices(ex.shape, sparse=True)
    inside = (i > 0) & (j > 0) & (k > 0)

    def d(field, axis):
        return field - jnp.roll(field, 1, axis)

    curls = d(hz, 1) - d(hy, 0), d(hx, 0) - d(hz, 2), d(hy, 2) - d(hx, 1)
    return {
        position: jnp.where(inside, ca[material] * e + cb[material] * curl, e)
        for position, (e, curl) in enumerate(zip((ex, ey, ez), curls, strict=True))
    }
