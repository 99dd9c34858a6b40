"""Stars in a Plummer potential, in float64, by the Bogacki-Shampine pair with its stages in local arrays.
Each star chooses its own steps, and those that dive through the core take the most.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "adaptive_orbits"
SIZES = {"test": 12, "cpu": 5000, "gpu": 4_000_000}
IRREGULAR = True
RTOL, ATOL = 1e-7, 1e-7
PYTHON = r"""
import math
from numba import cuda, float64

CORE2 = 0.04

@cuda.jit(device=True)
def derivative(dy, y):
    r2 = y[0] * y[0] + y[1] * y[1] + CORE2
    pull = -1.0 / (r2 * math.sqrt(r2))
    dy[0] = y[2]
    dy[1] = y[3]
    dy[2] = pull * y[0]
    dy[3] = pull * y[1]

@cuda.jit
def adaptive_orbits(state, steps, duration, tolerance, n):
    i = cuda.grid(1)
    if i >= n:
        return
    y = cuda.local.array(4, float64)
    trial = cuda.local.array(4, float64)
    k = cuda.local.array((4, 4), float64)
    for d in range(4):
        y[d] = state[d, i]
    derivative(k[0], y)

    remaining, h, taken = duration, 0.05, 0
    while remaining > 0.0:
        h = min(h, remaining)
        for d in range(4):
            trial[d] = y[d] + 0.5 * h * k[0, d]
        derivative(k[1], trial)
        for d in range(4):
            trial[d] = y[d] + 0.75 * h * k[1, d]
        derivative(k[2], trial)
        for d in range(4):
            trial[d] = y[d] + h * (2 / 9 * k[0, d] + 1 / 3 * k[1, d] + 4 / 9 * k[2, d])
        derivative(k[3], trial)

        error = 1e-30
        for d in range(4):
            gap = h * (-5 / 72 * k[0, d] + 1 / 12 * k[1, d] + 1 / 9 * k[2, d] - 1 / 8 * k[3, d])
            error = max(error, abs(gap))
        if error <= tolerance:
            remaining -= h
            taken += 1
            for d in range(4):
                y[d] = trial[d]
                k[0, d] = k[3, d]
        h *= min(4.0, max(0.2, 0.9 * (tolerance / error) ** (1 / 3)))

    for d in range(4):
        state[d, i] = y[d]
    steps[i] = taken
"""
CUDA = r"""
#define DIM 4
#define CORE2 0.04

__device__ void derivative(double dy[DIM], const double y[DIM]) {
    double r2 = y[0] * y[0] + y[1] * y[1] + CORE2;
    double pull = -1.0 / (r2 * sqrt(r2));
    dy[0] = y[2];
    dy[1] = y[3];
    dy[2] = pull * y[0];
    dy[3] = pull * y[1];
}

__global__ void adaptive_orbits(double* state, int* steps, double duration, double tolerance, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double y[DIM], trial[DIM], k1[DIM], k2[DIM], k3[DIM], k4[DIM];
    for (int d = 0; d < DIM; d++) y[d] = state[d * n + i];
    derivative(k1, y);

    double remaining = duration, h = 0.05;
    int taken = 0;
    while (remaining > 0.0) {
        h = fmin(h, remaining);
        for (int d = 0; d < DIM; d++) trial[d] = y[d] + 0.5 * h * k1[d];
        derivative(k2, trial);
        for (int d = 0; d < DIM; d++) trial[d] = y[d] + 0.75 * h * k2[d];
        derivative(k3, trial);
        for (int d = 0; d < DIM; d++)
            trial[d] = y[d] + h * (2.0 / 9 * k1[d] + 1.0 / 3 * k2[d] + 4.0 / 9 * k3[d]);
        derivative(k4, trial);

        double error = 1e-30;
        for (int d = 0; d < DIM; d++) {
            double gap = h * (-5.0 / 72 * k1[d] + 1.0 / 12 * k2[d] + 1.0 / 9 * k3[d] - 1.0 / 8 * k4[d]);
            error = fmax(error, fabs(gap));
        }
        if (error <= tolerance) {
            remaining -= h;
            taken++;
            for (int d = 0; d < DIM; d++) {
                y[d] = trial[d];
                k1[d] = k4[d];
            }
        }
        h *= fmin(4.0, fmax(0.2, 0.9 * pow(tolerance / error, 1.0 / 3)));
    }

    for (int d = 0; d < DIM; d++) state[d * n + i] = y[d];
    steps[i] = taken;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    radius, angle = rng.uniform(0.6, 2, n), rng.uniform(0, 2 * np.pi, n)
    speed, cos, sin = rng.uniform(0.2, 1.1, n) / np.sqrt(radius), np.cos(angle), np.sin(angle)
    state = np.stack([radius * cos, radius * sin, -speed * sin, speed * cos])
    args = [state, np.zeros(n, np.int32), np.float64(1.5), np.float64(1e-3), np.int32(n)]
    return {"grid": (-(-n // 96),), "block": (96,)}, args


def _derivative(y):
    r2 = y[0] ** 2 + y[1] ** 2 + 0.04
    return jnp.concatenate([y[2:], -y[:2] / (r2 * jnp.sqrt(r2))])


def tensor(state, steps, duration, tolerance, n):
    def attempt(carry):
        remaining, h, y, k1, taken = carry
        h = jnp.minimum(h, remaining)
        k2 = _derivative(y + 0.5 * h * k1)
        k3 = _derivative(y + 0.75 * h * k2)
        trial = y + h * (2 / 9 * k1 + 1 / 3 * k2 + 4 / 9 * k3)
        k4 = _derivative(trial)
        error = jnp.abs(h * (-5 / 72 * k1 + 1 / 12 * k2 + 1 / 9 * k3 - 1 / 8 * k4)).max(0, initial=1e-30)
        good = (error <= tolerance) & (remaining > 0)
        next_h = h * jnp.clip(0.9 * (tolerance / error) ** (1 / 3), 0.2, 4)
        y, k1 = jnp.where(good, trial, y), jnp.where(good, k4, k1)
        return jnp.where(good, remaining - h, remaining), next_h, y, k1, taken + good

    start = jnp.full(n, duration), jnp.full(n, 0.05), state, _derivative(state), jnp.zeros_like(steps)
    _, _, y, _, taken = jax.lax.while_loop(lambda carry: (carry[0] > 0).any(), attempt, start)
    return {0: y, 1: taken}
