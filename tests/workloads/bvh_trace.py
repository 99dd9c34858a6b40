"""The nearest sphere along each camera ray, through a bounding-volume hierarchy with a
stack in a local array.

A node has a box and two links. A leaf's first link is -1, and its second is its sphere.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "bvh_trace"
SIZES = {"test": 14, "cpu": 200, "gpu": 4000}
IRREGULAR = True
RTOL = 1e-3
OUTLIERS = 0.002  # Rounding decides whether a grazing ray hits.
PYTHON = r"""
import math
from numba import cuda, float32, int32

@cuda.jit(device=True)
def hits_box(boxes, node, ix, iy, iz, limit):
    x0, x1 = boxes[node, 0] * ix, boxes[node, 3] * ix
    y0, y1 = boxes[node, 1] * iy, boxes[node, 4] * iy
    z0, z1 = boxes[node, 2] * iz, boxes[node, 5] * iz
    enter = max(min(x0, x1), min(y0, y1), min(z0, z1))
    leave = min(max(x0, x1), max(y0, y1), max(z0, z1))
    return enter <= leave and enter < limit

@cuda.jit
def bvh_trace(depth, boxes, links, spheres, width, height):
    px, py = cuda.grid(2)
    if px >= width or py >= height:
        return
    u = (float32(px) + float32(0.5)) / float32(width) - float32(0.5)
    v = (float32(py) + float32(0.5)) / float32(height) - float32(0.5)
    dz = float32(1) / math.sqrt(u * u + v * v + float32(1))
    dx, dy = u * dz, v * dz
    ix, iy, iz = float32(1) / dx, float32(1) / dy, float32(1) / dz

    stack = cuda.local.array(24, int32)
    stack[0] = 0
    top = 1
    nearest = float32(1000)
    while top > 0:
        top -= 1
        node = stack[top]
        if not hits_box(boxes, node, ix, iy, iz, nearest):
            continue
        left, right = links[node, 0], links[node, 1]
        if left >= 0:
            stack[top] = right
            stack[top + 1] = left
            top += 2
        else:
            cx, cy, cz, radius = spheres[right, 0], spheres[right, 1], spheres[right, 2], spheres[right, 3]
            along = cx * dx + cy * dy + cz * dz
            ox, oy, oz = cx - along * dx, cy - along * dy, cz - along * dz
            gap = radius * radius - (ox * ox + oy * oy + oz * oz)
            if gap > 0:
                nearest = min(nearest, along - math.sqrt(gap))
    depth[py, px] = nearest
"""
CUDA = r"""
__device__ float dot3(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

// The camera is at the origin, and the whole scene is in front of it.
__device__ bool hits_box(const float* box, float3 inv, float limit) {
    float x0 = box[0] * inv.x, x1 = box[3] * inv.x;
    float y0 = box[1] * inv.y, y1 = box[4] * inv.y;
    float z0 = box[2] * inv.z, z1 = box[5] * inv.z;
    float enter = fmaxf(fmaxf(fminf(x0, x1), fminf(y0, y1)), fminf(z0, z1));
    float leave = fminf(fminf(fmaxf(x0, x1), fmaxf(y0, y1)), fmaxf(z0, z1));
    return enter <= leave && enter < limit;
}

__global__ void bvh_trace(float* depth, const float* boxes, const int* links, const float* spheres,
                          int width, int height) {
    int px = blockIdx.x * blockDim.x + threadIdx.x;
    int py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= width || py >= height) return;
    float u = (px + 0.5f) / width - 0.5f, v = (py + 0.5f) / height - 0.5f;
    float norm = 1.0f / sqrtf(u * u + v * v + 1.0f);
    float3 dir = make_float3(u * norm, v * norm, norm);
    float3 inv = make_float3(1.0f / dir.x, 1.0f / dir.y, 1.0f / dir.z);

    int stack[24];
    int top = 0;
    stack[top++] = 0;
    float nearest = 1000.0f;
    while (top > 0) {
        int node = stack[--top];
        if (!hits_box(boxes + 6 * node, inv, nearest)) continue;
        int left = links[2 * node], right = links[2 * node + 1];
        if (left >= 0) {
            stack[top++] = right;
            stack[top++] = left;
        } else {
            const float* s = spheres + 4 * right;
            float along = dot3(make_float3(s[0], s[1], s[2]), dir);
            float3 off = make_float3(s[0] - along * dir.x, s[1] - along * dir.y, s[2] - along * dir.z);
            float gap = s[3] * s[3] - dot3(off, off);
            if (gap > 0.0f) nearest = fminf(nearest, along - sqrtf(gap));
        }
    }
    depth[py * width + px] = nearest;
}
"""


def _hierarchy(spheres):
    """Median splits along the longest axis."""
    boxes, links = [], []

    def build(members):
        node, centres, radii = len(boxes), spheres[members, :3], spheres[members, 3:]
        boxes.append(np.r_[(centres - radii).min(0), (centres + radii).max(0)])
        links.append((-1, members[0]))
        if members.size > 1:
            ordered = members[np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])]
            links[node] = tuple(build(half) for half in np.array_split(ordered, 2))
        return node

    build(np.arange(len(spheres)))
    return np.array(boxes, np.float32), np.array(links, np.int32)


def problem(n):
    count = min(5 * n, 1000)
    spheres = (
        np.random.default_rng(0).uniform([-5, -5, 8, 0.1], [5, 5, 18, 0.4], (count, 4)).astype(np.float32)
    )
    args = [np.zeros((n, n), np.float32), *_hierarchy(spheres), spheres, np.int32(n), np.int32(n)]
    return {"grid": (-(-n // 8),) * 2, "block": (8, 8)}, args


def tensor(depth, boxes, links, spheres, width, height):
    """Every ray against every sphere, as whole-image operations with no stack."""
    u = (jnp.arange(depth.shape[1], dtype=jnp.float32) + 0.5) / width - 0.5
    v = (jnp.arange(depth.shape[0], dtype=jnp.float32)[:, None] + 0.5) / height - 0.5
    dz = 1 / jnp.sqrt(u * u + v * v + 1)
    dx, dy = u * dz, v * dz

    def step(nearest, sphere):
        cx, cy, cz, radius = sphere
        along = cx * dx + cy * dy + cz * dz
        gap = radius**2 - ((cx - along * dx) ** 2 + (cy - along * dy) ** 2 + (cz - along * dz) ** 2)
        return jnp.where(gap > 0, jnp.minimum(nearest, along - jnp.sqrt(jnp.maximum(gap, 0))), nearest), None

    return {0: jax.lax.scan(step, jnp.full_like(depth, 1000), spheres)[0]}
