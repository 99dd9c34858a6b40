"""A depth buffer of small triangles: a thread a triangle culls it, or walks its bounding box with integer
edge functions and keeps the nearest depth by an atomic minimum.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "rasterize"
SIZES = {"test": 70, "cpu": 10_000, "gpu": 2_000_000}
IRREGULAR = True
SPAN = 12
"""No bounding box is wider or taller than this."""
PYTHON = r"""
from numba import cuda

@cuda.jit(device=True)
def edge(ax, ay, bx, by, px, py):
    return (bx - ax) * (py - ay) - (by - ay) * (px - ax)

@cuda.jit
def rasterize(depth, vertices, faces, width, height, n):
    for t in range(cuda.grid(1), n, cuda.gridsize(1)):
        a, b, c = vertices[faces[t, 0]], vertices[faces[t, 1]], vertices[faces[t, 2]]
        ax, ay, bx, by, cx, cy = a[0], a[1], b[0], b[1], c[0], c[1]
        area = edge(ax, ay, bx, by, cx, cy)
        if area <= 0:
            continue
        left, right = max(min(ax, bx, cx), 0), min(max(ax, bx, cx), width - 1)
        top, bottom = max(min(ay, by, cy), 0), min(max(ay, by, cy), height - 1)
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                wa = edge(bx, by, cx, cy, x, y)
                wb = edge(cx, cy, ax, ay, x, y)
                wc = area - wa - wb
                if wa >= 0 and wb >= 0 and wc >= 0:
                    z = (wa * a[2] + wb * b[2] + wc * c[2]) // area
                    cuda.atomic.min(depth, (y, x), z)
"""
CUDA = r"""
struct Vertex { int x, y, z; };

__device__ Vertex fetch(const int* vertices, int index) {
    Vertex v = {vertices[3 * index], vertices[3 * index + 1], vertices[3 * index + 2]};
    return v;
}

__device__ int edge(Vertex a, Vertex b, int px, int py) {
    return (b.x - a.x) * (py - a.y) - (b.y - a.y) * (px - a.x);
}

__global__ void rasterize(int* depth, const int* vertices, const int* faces, int width, int height, int n) {
    for (int t = blockIdx.x * blockDim.x + threadIdx.x; t < n; t += gridDim.x * blockDim.x) {
        const Vertex a = fetch(vertices, faces[3 * t]);
        const Vertex b = fetch(vertices, faces[3 * t + 1]);
        const Vertex c = fetch(vertices, faces[3 * t + 2]);
        const int area = edge(a, b, c.x, c.y);
        if (area <= 0) continue;
        const int left = max(min(a.x, min(b.x, c.x)), 0), right = min(max(a.x, max(b.x, c.x)), width - 1);
        const int top = max(min(a.y, min(b.y, c.y)), 0), bottom = min(max(a.y, max(b.y, c.y)), height - 1);
        for (int y = top; y <= bottom; y++) {
            for (int x = left; x <= right; x++) {
                int wa = edge(b, c, x, y), wb = edge(c, a, x, y), wc = area - wa - wb;
                if ((wa | wb | wc) >= 0)
                    atomicMin(&depth[y * width + x], (wa * a.z + wb * b.z + wc * c.z) / area);
            }
        }
    }
}
"""


def problem(n):
    rng, height = np.random.default_rng(0), int(2 * n**0.5)
    width = height * 4 // 3
    # Some triangles cross the border of the screen.
    corner = rng.integers(-4, [width, height], (n, 1, 2))
    xy = corner + rng.integers(0, rng.integers(6, SPAN + 1, (n, 1, 1)), (n, 3, 2))
    z = rng.integers(0, 60_000, (n, 1, 1)) + rng.integers(0, 5000, (n, 3, 1))
    vertices = np.concatenate([xy, z], 2).reshape(-1, 3).astype(np.int32)
    faces = np.arange(3 * n, dtype=np.int32).reshape(n, 3)
    # About one in five faces away.
    u, v = xy[:, 1] - xy[:, 0], xy[:, 2] - xy[:, 0]
    flip = (u[:, 0] * v[:, 1] < u[:, 1] * v[:, 0]) ^ (rng.random(n) < 0.2)
    faces[flip] = faces[flip, ::-1]
    depth = np.full((height, width), 65_535, np.int32)
    args = [depth, vertices, rng.permutation(faces), np.int32(width), np.int32(height), np.int32(n)]
    return {"grid": (-(-n // 256),), "block": (128,)}, args


def tensor(depth, vertices, faces, width, height, n):
    def edge(p, q, x, y):
        return (q[0] - p[0]) * (y - p[1]) - (q[1] - p[1]) * (x - p[0])

    corners = vertices[faces]
    a, b, c = corners.transpose(1, 2, 0)
    left, top, _ = jnp.maximum(corners.min(1), 0).T
    area, x = edge(a, b, c[0], c[1]), left + jnp.arange(SPAN)[:, None]

    def line(k, flat):
        y = top + k
        wa, wb = edge(b, c, x, y), edge(c, a, x, y)
        wc = area - wa - wb
        inside = (area > 0) & ((wa | wb | wc) >= 0) & (x < width) & (y < height)
        z = jax.lax.div(wa * a[2] + wb * b[2] + wc * c[2], jnp.maximum(area, 1)[None])
        return flat.at[jnp.where(inside, y * width + x, flat.size)].min(z, mode="drop")

    return {0: jax.lax.fori_loop(0, SPAN, line, depth.ravel()).reshape(depth.shape)}
