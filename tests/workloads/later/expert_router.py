"""The gate of a mixture of experts, a warp a token: four rounds of argmax by shuffles choose among sixty
experts, whose sigmoid scores are normalised and whose loads are counted by atomics.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "expert_router"
SIZES = {"test": 8, "cpu": 12_000, "gpu": 2_000_000}
PYTHON = r"""
import math
from numba import cuda, float32

EXPERTS, TOP_K, PER_LANE = 60, 4, 2
FULL = 0xFFFFFFFF

@cuda.jit
def expert_router(gates, chosen, load, logits):
    token, lane = cuda.grid(1) // 32, cuda.laneid
    held = cuda.local.array(PER_LANE, float32)
    for slot in range(PER_LANE):
        e = slot * 32 + lane
        held[slot] = logits[token, e] if e < EXPERTS else -math.inf

    total = gate = float32(0)
    for k in range(TOP_K):
        best, expert = held[0], lane
        for slot in range(1, PER_LANE):
            if held[slot] > best:
                best, expert = held[slot], slot * 32 + lane
        offset = 16
        while offset > 0:
            rival = cuda.shfl_xor_sync(FULL, best, offset)
            rival_expert = cuda.shfl_xor_sync(FULL, expert, offset)
            if rival > best or (rival == best and rival_expert < expert):
                best, expert = rival, rival_expert
            offset //= 2

        score = float32(1) / (float32(1) + math.exp(-best))
        total += score
        if lane == expert % 32:
            held[expert // 32] = -math.inf
        if lane == k:
            gate = score
            chosen[token, k] = expert
            cuda.atomic.add(load, expert, 1)
    if lane < TOP_K:
        gates[token, lane] = gate / total
"""
CUDA = r"""
#define EXPERTS 60
#define TOP_K 4
#define PER_LANE ((EXPERTS + 31) / 32)

__global__ void expert_router(float* gates, int* chosen, int* load, const float* logits) {
    const int token = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    float held[PER_LANE];
    #pragma unroll
    for (int slot = 0; slot < PER_LANE; ++slot) {
        int e = slot * 32 + lane;
        held[slot] = e < EXPERTS ? logits[token * EXPERTS + e] : -INFINITY;
    }

    float total = 0.0f, gate = 0.0f;
    for (int k = 0; k < TOP_K; ++k) {
        float best = held[0];
        int expert = lane;
        #pragma unroll
        for (int slot = 1; slot < PER_LANE; ++slot) {
            if (held[slot] > best) {
                best = held[slot];
                expert = slot * 32 + lane;
            }
        }
        #pragma unroll
        for (int offset = 16; offset > 0; offset /= 2) {
            float rival = __shfl_xor_sync(0xffffffff, best, offset);
            int rival_expert = __shfl_xor_sync(0xffffffff, expert, offset);
            if (rival > best || (rival == best && rival_expert < expert)) {
                best = rival;
                expert = rival_expert;
            }
        }

        const float score = 1.0f / (1.0f + expf(-best));
        total += score;
        if (lane == expert % 32) held[expert / 32] = -INFINITY;
        if (lane == k) {
            gate = score;
            chosen[token * TOP_K + k] = expert;
            atomicAdd(&load[expert], 1);
        }
    }
    if (lane < TOP_K) gates[token * TOP_K + lane] = gate / total;
}
"""


def problem(n):
    """`n` is a multiple of four, as a block takes four tokens."""
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((n, 60), np.float32) + 0.5 * rng.standard_normal(60, np.float32) - 1
    args = [np.zeros((n, 4), np.float32), np.zeros((n, 4), np.int32), np.zeros(60, np.int32), logits]
    return {"grid": (n // 4,), "block": (128,)}, args


def tensor(gates, chosen, load, logits):
    best, experts = jax.lax.top_k(logits, 4)
    scores = jax.nn.sigmoid(best)
    counts = jnp.bincount(experts.ravel(), length=load.size)
    return {0: scores / scores.sum(1, keepdims=True), 1: experts, 2: load + counts}
