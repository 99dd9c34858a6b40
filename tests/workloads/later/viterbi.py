"""The likeliest path through a hidden Markov model: a block a sequence, a thread a state,
and back pointers in shared memory that one thread follows.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "viterbi"
SIZES = {"test": 2, "cpu": 120, "gpu": 100_000}
STATES, SYMBOLS = 27, 50
PYTHON = r"""
from numba import cuda, float32, uint8

STATES = 27
MAX_STEPS = 64

@cuda.jit
def viterbi(path, score, observed, log_start, log_trans, log_emit, steps):
    delta = cuda.shared.array((2, STATES), float32)
    back = cuda.shared.array((MAX_STEPS, STATES), uint8)
    seq = cuda.blockIdx.x
    s = cuda.threadIdx.x

    if s < STATES:
        delta[0, s] = log_start[s] + log_emit[observed[seq, 0], s]
    cuda.syncthreads()

    for t in range(1, steps):
        if s < STATES:
            best = delta[(t - 1) % 2, 0] + log_trans[0, s]
            came_from = 0
            for p in range(1, STATES):
                candidate = delta[(t - 1) % 2, p] + log_trans[p, s]
                if candidate > best:
                    best = candidate
                    came_from = p
            delta[t % 2, s] = best + log_emit[observed[seq, t], s]
            back[t, s] = came_from
        cuda.syncthreads()

    if s == 0:
        last = (steps - 1) % 2
        state = 0
        for p in range(1, STATES):
            if delta[last, p] > delta[last, state]:
                state = p
        score[seq] = delta[last, state]
        for t in range(steps - 1, 0, -1):
            path[seq, t] = state
            state = back[t, state]
        path[seq, 0] = state
"""
CUDA = r"""
#define STATES 27
#define MAX_STEPS 64

__global__ void viterbi(int* path, float* score, const int* observed, const float* log_start,
                        const float* log_trans, const float* log_emit, int steps) {
    __shared__ float delta[2][STATES];
    __shared__ unsigned char back[MAX_STEPS][STATES];
    const int s = threadIdx.x;
    observed += blockIdx.x * steps;
    path += blockIdx.x * steps;

    if (s < STATES) delta[0][s] = log_start[s] + log_emit[observed[0] * STATES + s];
    __syncthreads();

    int cur = 0;
    for (int t = 1; t < steps; ++t) {
        if (s < STATES) {
            float best = -INFINITY;
            int from = 0;
            for (int p = 0; p < STATES; ++p) {
                float candidate = delta[cur][p] + log_trans[p * STATES + s];
                if (candidate > best) {
                    best = candidate;
                    from = p;
                }
            }
            delta[cur ^ 1][s] = best + log_emit[observed[t] * STATES + s];
            back[t][s] = (unsigned char)from;
        }
        cur ^= 1;
        __syncthreads();
    }

    if (s == 0) {
        int state = 0;
        for (int p = 1; p < STATES; ++p)
            if (delta[cur][p] > delta[cur][state]) state = p;
        score[blockIdx.x] = delta[cur][state];
        for (int t = steps - 1; t > 0; --t) {
            path[t] = state;
            state = back[t][state];
        }
        path[0] = state;
    }
}
"""


def problem(n):
    rng, steps = np.random.default_rng(0), min(5 * n, 60)

    def log_rows(rows, columns):
        return np.log(rng.dirichlet(np.ones(columns), rows)).astype(np.float32)

    model = [log_rows(1, STATES)[0], log_rows(STATES, STATES), log_rows(STATES, SYMBOLS).T.copy()]
    observed = rng.integers(0, SYMBOLS, (n, steps), np.int32)
    args = [np.zeros_like(observed), np.zeros(n, np.float32), observed, *model, np.int32(steps)]
    return {"grid": (n,), "block": (32,)}, args


def tensor(path, score, observed, log_start, log_trans, log_emit, steps):
    def decode(symbols):
        def forward(delta, symbol):
            candidates = delta[:, None] + log_trans
            return candidates.max(0) + log_emit[symbol], candidates.argmax(0)

        delta, back = jax.lax.scan(forward, log_start + log_emit[symbols[0]], symbols[1:])
        first, rest = jax.lax.scan(lambda state, row: (row[state], state), delta.argmax(), back, reverse=True)
        return jnp.append(first, rest), delta.max()

    return dict(enumerate(jax.vmap(decode)(observed)))
