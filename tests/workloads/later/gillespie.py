"""Stochastic SIR epidemics by Gillespie's direct method, a thread a run with its own PCG generator. Some die
out at once, and others last for hundreds of events.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "gillespie"
SIZES = {"test": 45, "cpu": 9000, "gpu": 4_000_000}
IRREGULAR = True
OUTLIERS = 0.002
PYTHON = r"""
import math
from numba import cuda, float32, uint32

@cuda.jit(device=True)
def uniform(state):
    state = uint32(state * 747796405 + 2891336453)
    word = uint32(((state >> ((state >> 28) + 4)) ^ state) * 277803737)
    word = (word >> 22) ^ word
    return state, float32((word >> 8) + 1) * float32(2.0**-24)

@cuda.jit
def gillespie(cases, peak, duration, seeds, contact, recovery, horizon, people, n):
    run = cuda.grid(1)
    if run >= n:
        return
    state = seeds[run]
    beta = contact[run] / float32(people)
    s, i, most = people - 2, 2, 2
    t = float32(0)
    while i > 0:
        infect = beta * float32(s * i)
        rate = infect + recovery * float32(i)
        state, u = uniform(state)
        t -= math.log(u) / rate
        if t > horizon:
            t = horizon
            break
        state, u = uniform(state)
        if u * rate <= infect:
            s -= 1
            i += 1
            most = max(most, i)
        else:
            i -= 1
    cases[run] = people - s
    peak[run] = most
    duration[run] = t
"""
CUDA = r"""
__device__ unsigned int advance(unsigned int state) { return state * 747796405u + 2891336453u; }

// In (0, 1].
__device__ float uniform(unsigned int state) {
    unsigned int word = ((state >> ((state >> 28) + 4u)) ^ state) * 277803737u;
    word ^= word >> 22;
    return ((word >> 8) + 1u) * (1.0f / 16777216.0f);
}

__global__ void gillespie(int* cases, int* peak, float* duration, const unsigned int* seeds,
                          const float* contact, float recovery, float horizon, int people, int n) {
    const int run = blockIdx.x * blockDim.x + threadIdx.x;
    if (run >= n) return;
    unsigned int state = seeds[run];
    const float beta = contact[run] / people;
    int s = people - 2, i = 2, most = 2;
    float t = 0.0f;
    do {
        float infect = beta * (s * i), rate = infect + recovery * i;
        state = advance(state);
        t -= logf(uniform(state)) / rate;
        if (t > horizon) {
            t = horizon;
            break;
        }
        state = advance(state);
        if (uniform(state) * rate <= infect) {
            --s;
            most = max(most, ++i);
        } else {
            --i;
        }
    } while (i > 0);
    cases[run] = people - s;
    peak[run] = most;
    duration[run] = t;
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    results = [np.zeros(n, np.int32), np.zeros(n, np.int32), np.zeros(n, np.float32)]
    runs = [rng.integers(0, 2**32, n, np.uint32), rng.uniform(0.2, 0.8, n).astype(np.float32)]
    scalars = [np.float32(0.25), np.float32(40), np.int32(120), np.int32(n)]
    return {"grid": (-(-n // 64),), "block": (64,)}, [*results, *runs, *scalars]


def _uniform(state):
    state = state * np.uint32(747796405) + np.uint32(2891336453)
    word = ((state >> ((state >> 28) + 4)) ^ state) * np.uint32(277803737)
    return state, (((word ^ (word >> 22)) >> 8) + 1).astype(jnp.float32) * 2.0**-24


def tensor(cases, peak, duration, seeds, contact, recovery, horizon, people, n):
    beta = contact / people

    def event(carry):
        live, state, s, i, most, t = carry
        infect = beta * (s * i)
        rate = infect + recovery * i
        state, wait = _uniform(state)
        state, choice = _uniform(state)
        t = jnp.where(live, t - jnp.log(wait) / rate, t)
        live &= t <= horizon
        infected = choice * rate <= infect
        i += jnp.where(live, jnp.where(infected, 1, -1), 0)
        return live & (i > 0), state, s - (live & infected), i, jnp.maximum(most, i), t

    two = jnp.full_like(cases, 2)
    start = jnp.ones(n, bool), seeds, people - two, two, two, jnp.zeros_like(duration)
    _, _, s, _, most, t = jax.lax.while_loop(lambda carry: carry[0].any(), event, start)
    return {0: people - s, 1: most, 2: jnp.minimum(t, horizon)}
