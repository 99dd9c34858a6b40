"""The same as ``numba_workloads``, for the irregular ones in ``workloads/later``."""

import math

import numpy as np
from numba import float32, get_num_threads, int32, njit, prange, uint32

from tests.bench.numba_workloads import inlined, parallel, share_of


@inlined
def _locate(x, y, cells):
    i, j = math.floor(x), math.floor(y)
    return i % cells, (i + 1) % cells, j % cells, (j + 1) % cells, x - i, y - j


@inlined
def _interpolate(field, corners):
    i0, i1, j0, j1, fx, fy = corners
    below = (1 - fx) * field[j0, i0] + fx * field[j0, i1]
    above = (1 - fx) * field[j1, i0] + fx * field[j1, i1]
    return (1 - fy) * below + fy * above


@parallel
def boris_push(pos, vel, ex, ey, bz, dt, cells, n):
    for p in prange(n):
        x, y, vx, vy = pos[p, 0], pos[p, 1], vel[p, 0], vel[p, 1]
        substeps = 1 + int(abs(_interpolate(bz, _locate(x, y, cells))) * dt / 0.25)
        h = dt / substeps
        for _ in range(substeps):
            corners = _locate(x, y, cells)
            kick_x, kick_y = 0.5 * h * _interpolate(ex, corners), 0.5 * h * _interpolate(ey, corners)
            t = 0.5 * h * _interpolate(bz, corners)
            s, ux, uy = 2 * t / (1 + t * t), vx + kick_x, vy + kick_y
            vx, vy = ux + (uy - ux * t) * s + kick_x, uy - (ux + uy * t) * s + kick_y
            x, y = x + h * vx, y + h * vy
        pos[p, 0], pos[p, 1] = x % cells, y % cells
        vel[p, 0], vel[p, 1] = vx, vy


@parallel
def graph_colouring(colour_out, remaining, colour, offsets, neighbours, priority, n):
    waiting = 0
    for v in prange(n):
        mine = colour[v]
        if mine < 0:
            used, wins = 0, True
            for e in range(offsets[v], offsets[v + 1]):
                u = neighbours[e]
                if colour[u] >= 0:
                    used |= 1 << colour[u]
                elif priority[u] > priority[v]:
                    wins = False
                    break
            if wins:
                mine = 0
                while used >> mine & 1:
                    mine += 1
            else:
                waiting += 1
        colour_out[v] = mine
    remaining[0] += waiting


@parallel
def hash_join(matches, totals, keys, amounts, table_keys, table_groups, bits, groups, n):
    parts, mask = get_num_threads(), (1 << bits) - 1
    # The padding keeps the threads' sums on different cache lines.
    own = np.zeros((parts, groups + 16), np.int32)
    for part in prange(parts):
        for row in share_of(part, parts, n):
            key = keys[row]
            slot = int32(uint32(uint32(key) * uint32(2654435761)) >> (32 - bits))
            while table_keys[slot] != key and table_keys[slot] != -1:
                slot = (slot + 1) & mask
            if table_keys[slot] == key:
                matches[row] = slot
                own[part, table_groups[slot]] += amounts[row]
            else:
                matches[row] = -1
    for part in range(parts):
        for group in range(groups):
            totals[group] += own[part, group]


HEADS, WIDTH = 3, 8


@inlined
def _uniform(state):
    state = uint32(state * 747796405 + 2891336453)
    word = uint32(((state >> ((state >> 28) + 4)) ^ state) * 277803737)
    return state, float32((((word >> 22) ^ word) >> 8) + 1) * float32(2.0**-24)


@parallel
def gillespie(cases, peak, duration, seeds, contact, recovery, horizon, people, n):
    for run in prange(n):
        state, beta = seeds[run], contact[run] / float32(people)
        s, i, most, t = people - 2, 2, 2, float32(0)
        while i > 0:
            infect = beta * float32(s * i)
            rate = infect + recovery * float32(i)
            state, wait = _uniform(state)
            t -= math.log(wait) / rate
            if t > horizon:
                break
            state, choice = _uniform(state)
            infected = choice * rate <= infect
            s -= infected
            i += 2 * infected - 1
            most = max(most, i)
        cases[run], peak[run], duration[run] = people - s, most, min(t, horizon)


@inlined
def _leaky_relu(x):
    return max(x, float32(0.2) * x)


@parallel
def graph_attention(out, features, own_score, other_score, indptr, indices, n):
    for v in prange(n):
        for head in range(HEADS):
            own, top, total = own_score[v, head], float32(-np.inf), float32(0)
            for e in range(indptr[v], indptr[v + 1]):
                top = max(top, _leaky_relu(own + other_score[indices[e], head]))
            for f in range(WIDTH):
                out[v, head, f] = 0
            for e in range(indptr[v], indptr[v + 1]):
                u = indices[e]
                weight = math.exp(_leaky_relu(own + other_score[u, head]) - top)
                total += weight
                for f in range(WIDTH):
                    out[v, head, f] += weight * features[u, head, f]
            for f in range(WIDTH):
                out[v, head, f] /= total


@inlined
def _edge(ax, ay, bx, by, px, py):
    return (bx - ax) * (py - ay) - (by - ay) * (px - ax)


@parallel
def rasterize(depth, vertices, faces, width, height, n):
    parts = get_num_threads()
    own = np.full((parts, height, width), np.iinfo(np.int32).max, np.int32)
    for part in prange(parts):
        for t in share_of(part, parts, n):
            a, b, c = faces[t, 0], faces[t, 1], faces[t, 2]
            ax, ay, az = vertices[a, 0], vertices[a, 1], vertices[a, 2]
            bx, by, bz = vertices[b, 0], vertices[b, 1], vertices[b, 2]
            cx, cy, cz = vertices[c, 0], vertices[c, 1], vertices[c, 2]
            area = _edge(ax, ay, bx, by, cx, cy)
            if area <= 0:
                continue
            for y in range(max(min(ay, by, cy), 0), min(max(ay, by, cy) + 1, height)):
                for x in range(max(min(ax, bx, cx), 0), min(max(ax, bx, cx) + 1, width)):
                    wa, wb = _edge(bx, by, cx, cy, x, y), _edge(cx, cy, ax, ay, x, y)
                    wc = area - wa - wb
                    if (wa | wb | wc) >= 0:
                        own[part, y, x] = min(own[part, y, x], (wa * az + wb * bz + wc * cz) // area)
    for y in prange(height):
        for part in range(parts):
            for x in range(width):
                depth[y, x] = min(depth[y, x], own[part, y, x])


@inlined
def _derivative(y):
    r2 = y[0] * y[0] + y[1] * y[1] + 0.04
    pull = -1.0 / (r2 * math.sqrt(r2))
    return y[2], y[3], pull * y[0], pull * y[1]


@inlined
def _plus(y, h, k):
    return y[0] + h * k[0], y[1] + h * k[1], y[2] + h * k[2], y[3] + h * k[3]


@njit(error_model="numpy", fastmath={"contract", "reassoc"})
def _orbit(y, remaining, tolerance):
    k1, h, taken = _derivative(y), 0.05, 0
    while remaining > 0.0:
        h = min(h, remaining)
        k2 = _derivative(_plus(y, 0.5 * h, k1))
        k3 = _derivative(_plus(y, 0.75 * h, k2))
        trial = _plus(_plus(_plus(y, 2 / 9 * h, k1), 1 / 3 * h, k2), 4 / 9 * h, k3)
        k4 = _derivative(trial)
        error = 1e-30
        for d in range(4):
            error = max(error, abs(h * (-5 / 72 * k1[d] + 1 / 12 * k2[d] + 1 / 9 * k3[d] - 1 / 8 * k4[d])))
        if error <= tolerance:
            y, k1, remaining, taken = trial, k4, remaining - h, taken + 1
        h *= min(4.0, max(0.2, 0.9 * (tolerance / error) ** (1 / 3)))
    return y, taken


@parallel
def adaptive_orbits(state, steps, duration, tolerance, n):
    for i in prange(n):
        y, taken = _orbit((state[0, i], state[1, i], state[2, i], state[3, i]), duration, tolerance)
        for d in range(4):
            state[d, i] = y[d]
        steps[i] = taken


@parallel
def huffman_decode(text, stream, starts, counts, symbols, chunk, n):
    for i in prange(n):
        bit = np.int64(starts[i])
        for place in range(chunk):
            code = first = index = 0
            for length in range(1, counts.size):
                code |= (stream[bit >> 3] >> (7 - (bit & 7))) & 1
                bit += 1
                count = counts[length]
                if code - first < count:
                    break
                index += count
                first = (first + count) << 1
                code <<= 1
            text[i, place] = symbols[index + code - first]


@parallel
def sparse_product(c, a_ptr, a_col, a_val, b_ptr, b_col, b_val, n):
    for row in prange(n):
        for j in range(c.shape[1]):
            c[row, j] = 0
        for p in range(a_ptr[row], a_ptr[row + 1]):
            k, scale = a_col[p], a_val[p]
            for q in range(b_ptr[k], b_ptr[k + 1]):
                c[row, b_col[q]] += scale * b_val[q]
