"""Prices of European options, with the normal distribution by a polynomial in a device function."""

import jax.numpy as jnp
import numpy as np

KERNEL = "black_scholes"
SIZES = {"test": 300, "cpu": 2_000_000, "gpu": 100_000_000}
ATOL = 1e-4
PYTHON = r"""
import math
from numba import cuda, float32

A1, A2, A3 = float32(0.31938153), float32(-0.356563782), float32(1.781477937)
A4, A5 = float32(-1.821255978), float32(1.330274429)
ONE, HALF = float32(1), float32(0.5)

@cuda.jit(device=True, inline=True)
def normal_cdf(d):
    k = ONE / (ONE + float32(0.2316419) * abs(d))
    tail = float32(0.39894228) * math.exp(-HALF * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))))
    if d > 0:
        return ONE - tail
    return tail

@cuda.jit
def black_scholes(call, put, price, strike, years, rate, volatility, n):
    i = cuda.threadIdx.x + cuda.blockIdx.x * cuda.blockDim.x
    if i >= n:
        return
    spread = volatility * math.sqrt(years[i])
    d1 = (math.log(price[i] / strike[i]) + (rate + HALF * volatility * volatility) * years[i]) / spread
    n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
    discounted = strike[i] * math.exp(-rate * years[i])
    call[i] = price[i] * n1 - discounted * n2
    put[i] = discounted * (ONE - n2) - price[i] * (ONE - n1)
"""
CUDA = r"""
__device__ inline float normal_cdf(float d) {
    const float A1 = 0.31938153f, A2 = -0.356563782f, A3 = 1.781477937f, A4 = -1.821255978f, A5 = 1.330274429f;
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float tail = 0.39894228f * expf(-0.5f * d * d) * k * (A1 + k * (A2 + k * (A3 + k * (A4 + k * A5))));
    return d > 0 ? 1.0f - tail : tail;
}

__global__ void black_scholes(float* call, float* put, const float* price, const float* strike, const float* years,
                              float rate, float volatility, int n) {
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    if (i >= n) return;
    float S = price[i], X = strike[i], T = years[i], spread = volatility * sqrtf(T);
    float d1 = (logf(S / X) + (rate + 0.5f * volatility * volatility) * T) / spread;
    float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread), discounted = X * expf(-rate * T);
    call[i] = S * n1 - discounted * n2;
    put[i] = discounted * (1.0f - n2) - S * (1.0f - n1);
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    options = [rng.uniform(low, high, n).astype(np.float32) for low, high in ((5, 30), (1, 100), (0.25, 10))]
    args = [*np.zeros((2, n), np.float32), *options, np.float32(0.02), np.float32(0.3), np.int32(n)]
    return {"grid": (-(-n // 128),), "block": (128,)}, args


def tensor(call, put, price, strike, years, rate, volatility, n):
    def normal_cdf(d):
        k = 1 / (1 + 0.2316419 * jnp.abs(d))
        series = 0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
        tail = 0.39894228 * jnp.exp(-0.5 * d * d) * k * series
        return jnp.where(d > 0, 1 - tail, tail)

    spread = volatility * jnp.sqrt(years)
    d1 = (jnp.log(price / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    n1, n2, discounted = normal_cdf(d1), normal_cdf(d1 - spread), strike * jnp.exp(-rate * years)
    return {0: price * n1 - discounted * n2, 1: discounted * (1 - n2) - price * (1 - n1)}
