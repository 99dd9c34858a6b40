"""American puts in float64 by backward induction on a binomial tree: a block an option, and a level that
shrinks as it passes between two shared buffers.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "binomial_tree"
SIZES = {"test": 2, "cpu": 800, "gpu": 200_000}
STEPS = 150
RTOL, ATOL = 1e-9, 1e-9
PYTHON = r"""
import math
from numba import cuda, float64

STEPS = 150
LEAVES = STEPS + 1
PRICES = 2 * STEPS + 1

@cuda.jit
def binomial_tree(value, spot, strike, years, volatility, rate):
    payoff = cuda.shared.array(PRICES, float64)
    level = cuda.shared.array((2, LEAVES), float64)
    option, tid, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x

    dt = years[option] / STEPS
    jump = volatility[option] * math.sqrt(dt)
    up, down, growth = math.exp(jump), math.exp(-jump), math.exp(rate * dt)
    p = (growth - down) / (up - down)
    p_up, p_down = p / growth, (1.0 - p) / growth

    for k in range(tid, PRICES, threads):
        payoff[k] = max(strike[option] - spot[option] * math.exp(jump * (k - STEPS)), 0.0)
    cuda.syncthreads()
    for j in range(tid, LEAVES, threads):
        level[0, j] = payoff[2 * j]
    cuda.syncthreads()

    src = 0
    for step in range(STEPS - 1, -1, -1):
        for j in range(tid, step + 1, threads):
            hold = p_up * level[src, j + 1] + p_down * level[src, j]
            level[1 - src, j] = max(hold, payoff[STEPS - step + 2 * j])
        src = 1 - src
        cuda.syncthreads()
    if tid == 0:
        value[option] = level[src, 0]
"""
CUDA = r"""
#define STEPS 150

__global__ void binomial_tree(double* value, const double* spot, const double* strike, const double* years,
                              const double* volatility, double rate) {
    __shared__ double payoff[2 * STEPS + 1];
    __shared__ double level[2][STEPS + 1];
    const int option = blockIdx.x, tid = threadIdx.x;

    const double S = spot[option], K = strike[option], dt = years[option] / STEPS;
    const double jump = volatility[option] * sqrt(dt);
    const double up = exp(jump), down = exp(-jump), growth = exp(rate * dt);
    const double p = (growth - down) / (up - down);
    const double p_up = p / growth, p_down = (1.0 - p) / growth;

    for (int k = tid; k <= 2 * STEPS; k += blockDim.x) payoff[k] = fmax(K - S * exp(jump * (k - STEPS)), 0.0);
    __syncthreads();
    for (int j = tid; j <= STEPS; j += blockDim.x) level[0][j] = payoff[2 * j];
    __syncthreads();

    int src = 0;
    for (int step = STEPS - 1; step >= 0; step--) {
        for (int j = tid; j <= step; j += blockDim.x) {
            double hold = p_up * level[src][j + 1] + p_down * level[src][j];
            level[src ^ 1][j] = fmax(hold, payoff[STEPS - step + 2 * j]);
        }
        src ^= 1;
        __syncthreads();
    }
    if (tid == 0) value[option] = level[src][0];
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    options = [rng.uniform(*limits, n) for limits in ((80, 120), (90, 110), (0.25, 2), (0.15, 0.5))]
    return {"grid": (n,), "block": (64,)}, [np.zeros(n), *options, np.float64(0.04)]


def tensor(value, spot, strike, years, volatility, rate):
    dt = years / STEPS
    jump, growth = volatility * jnp.sqrt(dt), jnp.exp(rate * dt)
    p = (growth - jnp.exp(-jump)) / (jnp.exp(jump) - jnp.exp(-jump))
    p_up, p_down = p / growth, (1 - p) / growth
    # Every level keeps the width of the last. The nodes past its end never reach the root.
    payoff = jnp.maximum(strike - spot * jnp.exp(jump * jnp.arange(-STEPS, 2 * STEPS + 2)[:, None]), 0)
    by_parity = payoff.reshape(-1, 2, value.size)

    def back(done, level):
        exercise = jax.lax.dynamic_slice(by_parity, (done // 2, done % 2, 0), (STEPS + 1, 1, value.size))
        above = jnp.pad(level[1:], ((0, 1), (0, 0)))
        return jnp.maximum(p_up * above + p_down * level, exercise[:, 0])

    return {0: jax.lax.fori_loop(1, STEPS + 1, back, by_parity[: STEPS + 1, 0], unroll=2)[0]}
