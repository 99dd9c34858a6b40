"""The irregular workloads for Numba's parallel CPU target, under the same names and with the same parameters.

That target has no atomics, so each thread adds into a copy of its own, or the work is split by owner.
"""

import math

import numpy as np
from numba import float32, get_num_threads, njit, prange, uint32

parallel = njit(parallel=True, error_model="numpy", fastmath={"contract", "reassoc"})
inlined = njit(inline="always", error_model="numpy")


@inlined
def share_of(part, parts, n):
    return range(n * part // parts, n * (part + 1) // parts)


@parallel
def attention_backward(dq, dk, dv, q, k, v, o, do, lse, n):
    heads, _, depth = q.shape
    scale = float32(depth**-0.5)
    for h in prange(heads):
        for i in range(n):
            delta = float32(0)
            for d in range(depth):
                delta += do[h, i, d] * o[h, i, d]
            for j in range(i + 1):
                score = dp = float32(0)
                for d in range(depth):
                    score += q[h, i, d] * k[h, j, d]
                    dp += do[h, i, d] * v[h, j, d]
                p = math.exp(score * scale - lse[h, i])
                ds = p * (dp - delta) * scale
                for d in range(depth):
                    dv[h, j, d] += p * do[h, i, d]
                    dk[h, j, d] += ds * q[h, i, d]
                    dq[h, i, d] += ds * k[h, j, d]


@parallel
def bfs_level(dist, queue, count, ptr, adj, frontier, size, level):
    for i in prange(size):
        for e in range(ptr[frontier[i]], ptr[frontier[i] + 1]):
            if dist[adj[e]] == -1:
                dist[adj[e]] = level
    queued = count[0]
    for vertex in range(dist.size):
        queue[queued] = vertex
        queued += dist[vertex] == level
    count[0] = queued


@parallel
def collatz(steps, start, n):
    for i in prange(n):
        value, count = start[i], 0
        while value != 1:
            value = 3 * value + 1 if value & 1 else value >> 1
            count += 1
        steps[i] = count


@parallel
def compact(out, counts, x, threshold):
    for section in prange(counts.size):
        first, kept = 256 * section, 0
        for i in range(first, first + 256):
            if x[i] > threshold:
                out[first + kept] = x[i]
                kept += 1
        counts[section] = kept


@parallel
def deposit(rho, px, py, charge, cells, n):
    parts, one = get_num_threads(), float32(1)
    own = np.zeros((parts, cells, cells), np.float32)
    for part in prange(parts):
        for p in share_of(part, parts, n):
            i, j = math.floor(px[p]), math.floor(py[p])
            right, above = (i + 1) % cells, (j + 1) % cells
            fx, fy = px[p] - float32(i), py[p] - float32(j)
            own[part, j, i] += charge[p] * (one - fx) * (one - fy)
            own[part, j, right] += charge[p] * fx * (one - fy)
            own[part, above, i] += charge[p] * (one - fx) * fy
            own[part, above, right] += charge[p] * fx * fy
    for j in prange(cells):
        for part in range(parts):
            for i in range(cells):
                rho[j, i] += own[part, j, i]


@parallel
def histogram(bins, x, n):
    parts = get_num_threads()
    own = np.zeros((parts, bins.size), np.int32)
    for part in prange(parts):
        for i in share_of(part, parts, n):
            own[part, x[i]] += 1
    for part in range(parts):
        for value in range(bins.size):
            bins[value] += own[part, value]


@parallel
def mandelbrot(image, min_x, min_y, pixel, n, max_iters):
    for y in prange(n):
        for x in range(n):
            cr, ci = min_x + float32(x) * pixel, min_y + float32(y) * pixel
            zr, zi, count = cr, ci, 0
            while count < max_iters and zr * zr + zi * zi < float32(4):
                zr, zi = zr * zr - zi * zi + cr, float32(2) * zr * zi + ci
                count += 1
            image[y, x] = count


@parallel
def merge(out, a, b, n):
    for i in prange(n):
        out[np.int64(i) + np.searchsorted(b, a[i], side="left")] = a[i]
        out[np.int64(i) + np.searchsorted(a, b[i], side="right")] = b[i]


@parallel
def pagerank_push(new_rank, rank, offsets, targets, damping, n):
    parts = get_num_threads()
    own = np.zeros((parts, n), np.float32)
    for part in prange(parts):
        for u in share_of(part, parts, n):
            share = damping * rank[u] / float32(offsets[u + 1] - offsets[u])
            for e in range(offsets[u], offsets[u + 1]):
                own[part, targets[e]] += share
    for u in prange(n):
        for part in range(parts):
            new_rank[u] += own[part, u]


@parallel
def random_walk(steps, seeds, radius, n):
    for i in prange(n):
        state = seeds[i]
        x = y = taken = 0
        while x * x + y * y < radius * radius and taken < 1000:
            state = uint32(state ^ state << 13)
            state = uint32(state ^ state >> 17)
            state = uint32(state ^ state << 5)
            direction = state >> 30
            x += (direction == 0) - (direction == 1)
            y += (direction == 2) - (direction == 3)
            taken += 1
        steps[i] = taken


@inlined
def _scene(x, y, z):
    ball = math.sqrt(x * x + y * y + z * z) - float32(0.7)
    radial = math.sqrt(x * x + z * z) - float32(1.3)
    return min(ball, math.sqrt(radial * radial + y * y) - float32(0.2), y + float32(0.8))


@parallel
def ray_march(depth, width, height):
    for py in prange(height):
        for px in range(width):
            u = float32(px) / float32(width) - float32(0.5)
            v = float32(0.25) - float32(py) / float32(height)
            dz = float32(1) / math.sqrt(u * u + v * v + float32(1))
            dx, dy, t = u * dz, v * dz, float32(0)
            for _ in range(96):
                distance = _scene(t * dx, float32(1) + t * dy, t * dz - float32(4))
                if distance < float32(1e-3) or t > float32(20):
                    break
                t += distance
            depth[py, px] = t


@inlined
def _row_times(row, indptr, indices, data, x):
    dot = float32(0)
    for k in range(indptr[row], indptr[row + 1]):
        dot += data[k] * x[indices[k]]
    return dot


@parallel
def spmv_thread(y, indptr, indices, data, x, rows):
    for row in prange(rows):
        y[row] = _row_times(row, indptr, indices, data, x)


@parallel
def spmv_warp(y, indptr, indices, data, x):
    for row in prange(y.size):
        y[row] = _row_times(row, indptr, indices, data, x)


@inlined
def _hits_box(boxes, node, ix, iy, iz, limit):
    x0, x1 = boxes[node, 0] * ix, boxes[node, 3] * ix
    y0, y1 = boxes[node, 1] * iy, boxes[node, 4] * iy
    z0, z1 = boxes[node, 2] * iz, boxes[node, 5] * iz
    enter = max(min(x0, x1), min(y0, y1), min(z0, z1))
    leave = min(max(x0, x1), max(y0, y1), max(z0, z1))
    return (enter <= leave) & (enter < limit)


@parallel
def bvh_trace(depth, boxes, links, spheres, width, height):
    half, one = float32(0.5), float32(1)
    for py in prange(height):
        stack = np.empty(24, np.int32)
        for px in range(width):
            u, v = (float32(px) + half) / float32(width) - half, (float32(py) + half) / float32(height) - half
            dz = one / math.sqrt(u * u + v * v + one)
            dx, dy = u * dz, v * dz
            ix, iy, iz = one / dx, one / dy, one / dz
            stack[0], top, nearest = 0, 1, float32(1000)
            while top > 0:
                top -= 1
                node = stack[top]
                if not _hits_box(boxes, node, ix, iy, iz, nearest):
                    continue
                left, right = links[node, 0], links[node, 1]
                if left >= 0:
                    stack[top], stack[top + 1] = right, left
                    top += 2
                else:
                    cx, cy, cz = spheres[right, 0], spheres[right, 1], spheres[right, 2]
                    along = cx * dx + cy * dy + cz * dz
                    ox, oy, oz = cx - along * dx, cy - along * dy, cz - along * dz
                    gap = spheres[right, 3] * spheres[right, 3] - (ox * ox + oy * oy + oz * oz)
                    if gap > 0:
                        nearest = min(nearest, along - math.sqrt(gap))
            depth[py, px] = nearest


@inlined
def _draw(state):
    after = uint32(state * uint32(1664525) + uint32(1013904223))
    return after, (float32(after >> 9) + float32(0.5)) / float32(8388608)


@parallel
def neutron_slab(tally, collisions, seeds, thickness, albedo, n):
    reflected = transmitted = 0
    for i in prange(n):
        state, x, mu, count = seeds[i], float32(0), float32(1), 0
        while True:
            state, u = _draw(state)
            x -= mu * math.log(u)
            if x < 0 or x > thickness:
                break
            count += 1
            state, u = _draw(state)
            if u > albedo:
                break
            state, u = _draw(state)
            mu = float32(2) * u - float32(1)
        collisions[i] = count
        reflected += 1 if x < 0 else 0
        transmitted += 1 if x > thickness else 0
    tally[0] += reflected
    tally[1] += n - reflected - transmitted
    tally[2] += transmitted


@parallel
def sph_density(rho, pos, mass, cell_start, h, cells, n):
    scale = 315 / (64 * math.pi * h**9)
    for i in prange(n):
        x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
        cx, cy, cz = int(x / h), int(y / h), int(z / h)
        total = 0.0
        for gz in range(max(cz - 1, 0), min(cz + 2, cells)):
            for gy in range(max(cy - 1, 0), min(cy + 2, cells)):
                row = (gz * cells + gy) * cells
                for j in range(cell_start[row + max(cx - 1, 0)], cell_start[row + min(cx + 2, cells)]):
                    r2 = (x - pos[j, 0]) ** 2 + (y - pos[j, 1]) ** 2 + (z - pos[j, 2]) ** 2
                    total += mass[j] * max(h * h - r2, 0.0) ** 3
        rho[i] = total * scale


@parallel
def triangle_count(triangles, offsets, sources, targets, edges):
    for u in prange(triangles.size):
        common, first, end = 0, offsets[u], offsets[u + 1]
        for e in range(first, end):
            i, j, j_end = first, offsets[targets[e]], offsets[targets[e] + 1]
            while i < end and j < j_end:
                a, b = targets[i], targets[j]
                common += a == b
                i += a <= b
                j += a >= b
        triangles[u] += common
