"""Kernels that were written after the estimate's model, to measure it on what it had never met."""

import functools
from typing import NamedTuple

import numpy as np

import kraise_lab as kl

M = 1 << 24


class Case(NamedTuple):
    """The body has an output ``y``, an input ``x``, random integers ``key`` below 2^24, and ``n``."""

    body: str
    grid: object
    block: object
    n: int = M
    element: str = "float"
    qualifier: str = ""

    @property
    def language(self):
        return "python" if "cuda." in self.body else "cuda"


def _product(axes, block, n):
    body = f"""int {axes[0]} = i, {axes[1]} = j; float dot = 0; const float* w = x + n * n;
        for (int p = 0; p != n; ++p) dot = fmaf(x[r * n + p], w[p * n + c], dot);
        y[r * n + c] = dot;"""
    return Case(body, (n // block[0], n // block[1]), block, n)


def _tiled_product(n, each):
    body = f"""const int E = {each}; __shared__ float a[16 * E][16], b[16][16 * E]; float sum[E][E] = {{}};
        int top = blockIdx.y * 16 * E, left = blockIdx.x * 16 * E, u = threadIdx.y;
        for (int base = 0; base < n; base += 16) {{
            for (int e = 0; e < E; e++) {{
                a[u + 16 * e][t] = x[(top + u + 16 * e) * n + base + t];
                b[u][t + 16 * e] = x[(n + base + u) * n + left + t + 16 * e];
            }}
            __syncthreads();
            for (int p = 0; p < 16; p++) for (int e = 0; e < E; e++) for (int f = 0; f < E; f++)
                sum[e][f] += a[u + 16 * e][p] * b[p][t + 16 * f];
            __syncthreads();
        }}
        for (int e = 0; e < E; e++) for (int f = 0; f < E; f++)
            y[(top + u + 16 * e) * n + left + t + 16 * f] = sum[e][f];"""
    return Case(body, (n // 16 // each,) * 2, (16, 16), n)


def _turn(n, pad):
    body = f"""__shared__ float tile[32][32 + {pad}]; int left = blockIdx.x * 32, top = blockIdx.y * 32;
        for (int r = threadIdx.y; r < 32; r += blockDim.y) tile[r][t] = x[(top + r) * n + left + t];
        __syncthreads();
        for (int r = threadIdx.y; r < 32; r += blockDim.y) y[(left + r) * n + top + t] = tile[t][r];"""
    return Case(
        "y[i * n + j] = x[j * n + i];" if pad is None else body,
        (n // 32, n // (4 if pad is None else 32)),
        (32, 4),
        n,
    )


def _tree(loop, n):
    body = f"""__shared__ float part[512]; part[t] = x[i];
        for (int s = {loop} }}
        if (!t) y[blockIdx.x] = part[0];"""
    return Case(body, n // 512, 512, n)


_TREES = {
    "divergent": "1; s < blockDim.x; s <<= 1) { __syncthreads(); if (t % (2*s) == 0) part[t] += part[t + s];",
    "strided": """1; s < blockDim.x; s <<= 1) { __syncthreads();
        int k = 2*s*t; if (k < 512) part[k] += part[k+s];""",
    "convergent": "blockDim.x >> 1; s; s >>= 1) { __syncthreads(); if (t < s) part[t] += part[t + s];",
}
_EACH = "for (int k = i; k < n; k += gridDim.x * blockDim.x)"
_STRIDE = "for k in range(cuda.grid(1), n, cuda.gridsize(1)):\n        "
_SHUFFLE = "for (int d = 1; d < 32; d *= 2) v += __shfl_xor_sync(~0u, v, d);"
_BINS = f"""__shared__ int bins[256]; bins[t] = 0; __syncthreads();
    {_EACH} atomicAdd(&bins[key[k] >> {{}}], 1);
    __syncthreads(); if (bins[t]) atomicAdd(y + t, bins[t]);"""
_PYTHON_PRODUCT = """{} = cuda.grid(2)
    dot = float32(0)
    for p in range(n):
        dot += x[r * n + p] * x[(n + p) * n + c]
    y[r * n + c] = dot"""
_FLAT = M // 256, 256

LADDERS = {
    **{
        f"sum of {n}": {name: _tree(loop, n) for name, loop in _TREES.items()}
        | {
            "shuffles": Case(
                f"float v = 0; {_EACH} v += x[k]; {_SHUFFLE} if (t % 32 == 0) y[i / 32] = v;", 1024, 256, n
            )
        }
        for n in (M // 16, 2 * M)
    },
    **{
        f"transpose of {n}": {"naive": _turn(n, None), "tiled": _turn(n, 0), "padded": _turn(n, 1)}
        for n in (1024, 6144)
    },
    **{
        f"product of {n}": {
            "rows, 32 by 8": _product("rc", (32, 8), n),
            "rows, 8 by 8": _product("rc", (8, 8), n),
            "columns, 32 by 8": _product("cr", (32, 8), n),
            "tiled": _tiled_product(n, 1),
            "tiled, 2 by 2 each": _tiled_product(n, 2),
        }
        for n in (512, 2048)
    },
}
"""Each is written from what should be the slowest to the fastest."""

CASES = {f"{ladder}: {name}": case for ladder, rungs in LADDERS.items() for name, case in rungs.items()} | {
    "one bin": Case("atomicAdd(y + (key[i] >> 24), 1);", *_FLAT, element="int"),
    "256 bins": Case("atomicAdd(y + (key[i] >> 16), 1);", *_FLAT, element="int"),
    "65536 bins": Case("atomicAdd(y + (key[i] >> 8), 1);", *_FLAT, element="int"),
    "one shared bin": Case(_BINS.format(24), 1024, 256, element="int"),
    "256 shared bins": Case(_BINS.format(16), 1024, 256, element="int"),
    "one field of eight": Case("y[8 * i] = 2 * x[8 * i + 3];", M // 1024, 256),
    "structures": Case("for (int c = 0; c < 3; c++) y[3 * i + c] += 0.1f * x[3 * i + c];", *_FLAT),
    "arrays": Case("for (int c = 0; c < 3; c++) y[c * n + i] += 0.1f * x[c * n + i];", *_FLAT),
    "float4": Case("float4 v = ((const float4*)x)[i]; v.x += v.w; ((float4*)y)[i] = v;", *_FLAT),
    "half": Case("y[i] = __float2half(fmaxf(__half2float(x[i]), 0.f));", M // 64, 256, element="__half"),
    "double series": Case(
        "double v = x[i], s = 0; for (int k = 1; k < 40; k++) s = s * v + 1.0 / (k + v); y[i] = s;",
        *_FLAT,
        element="double",
    ),
    "double sine": Case("y[i] = sin(x[i]) * exp(-x[i]);", *_FLAT, element="double"),
    "nine points": Case(
        """if (i < 1 || j < 1 || i > n - 2 || j > n - 2) return; float s = 0;
        for (int a = -1; a <= 1; a++) for (int b = -1; b <= 1; b++) s += x[(j + a) * n + i + b];
        y[j * n + i] = s / 9;""",
        (256, 256),
        (16, 16),
        4096,
    ),
    "seven points, marching": Case(
        """if (i && j && i < n - 1 && j < n - 1) for (int z = 1; z < n - 1; z++) {
        int k = (z * n + j) * n + i;
        y[k] = x[k - 1] + x[k + 1] + x[k - n] + x[k + n] + x[k - n * n] + x[k + n * n] - 6 * x[k]; }""",
        (12, 48),
        (32, 8),
        384,
    ),
    "filter of 63": Case(
        "float s = 0; for (int k = 0; k < 63; k++) s += x[n + 64 + k] * x[i + k]; y[i] = s;", *_FLAT
    ),
    "few blocks": Case(f"{_EACH} y[k] = 3 * x[k] + y[k];", 16, 128),
    "many blocks": Case(f"{_EACH} y[k] = 3 * x[k] + y[k];", 2048, 256),
    "one thread": Case("float s = 0; for (int k = 0; k < n; k++) s += x[k]; y[0] = s;", 1, 1, 1 << 20),
    "a chunk each": Case(
        "float s = 0; for (int k = 0; k < 256; k++) s += x[i * 256 + k]; y[i] = s;", 1024, 128
    ),
    "a warp for each row": Case(
        f"""float v = 0; for (int k = t % 32; k < n; k += 32) v += x[i / 32 * n + k] * x[k];
        {_SHUFFLE} if (t % 32 == 0) y[i / 32] = v;""",
        512,
        256,
        4096,
    ),
    "a thread for each row": Case(
        "float v = 0; for (int k = 0; k < n; k++) v += x[i * n + k] * x[k]; y[i] = v;", 32, 128, 4096
    ),
    "ragged": Case(
        "float v = x[i]; for (int k = key[i] % 200; k > 0; k--) v = v * v * 0.5f + 0.1f; y[i] = v;", *_FLAT
    ),
    "triangle": Case(
        "float v = 0; for (int k = 0; k < i; k++) v += rsqrtf(1 + fabsf(x[k] - x[i])); y[i] = v;", 256, 128
    ),
    "hailstones": Case(
        """unsigned long long v = i + 1; int s = 0;
        while (v != 1) { v = v & 1 ? 3 * v + 1 : v / 2; s++; } y[i] = s;""",
        8192,
        128,
    ),
    "gather": Case("y[i] = x[key[i]];", *_FLAT),
    "scatter": Case("y[key[i]] = 1;", *_FLAT),
    "bisection": Case(
        """int a = 0, b = n;
        while (a < b) { int m = (a + b) / 2; if (key[m] < key[i]) a = m + 1; else b = m; } y[i] = a;""",
        8192,
        256,
    ),
    "tiny": Case("y[i] = x[i] + 1;", 4, 64),
    "python, rows": Case(_PYTHON_PRODUCT.format("r, c"), (64, 64), (16, 16), 1024),
    "python, columns": Case(_PYTHON_PRODUCT.format("c, r"), (64, 64), (16, 16), 1024),
    "python, doubles by mistake": Case(
        "i = cuda.grid(1)\n    y[i] = 0.5 * x[i] * (1 + math.tanh(0.8 * (x[i] + 0.04 * x[i] ** 3)))", *_FLAT
    ),
    "python, remainders": Case(
        _STRIDE + "y[k] = x[k // 1000 * 1000 + (k + 1) % 1000]",
        1024,
        256,
    ),
    "python, bins": Case("i = cuda.grid(1)\n    cuda.atomic.add(y, key[i] % 1000, x[i])", *_FLAT),
    "python, column sums": Case(
        "i = cuda.grid(1)\n    for r in range(n):\n        y[i] += x[r * n + i]", 32, 128, 4096
    ),
}

_RUNNING = "float v = 0; for (int r = 0; r < n; r++) y[r * n + i] = v += x[r * n + i];"
_COLUMNS = "for (int r = 0; r < n; r++) y[i] += x[r * n + i];"
_ALONE = "__restrict__"
# These turn on whether the reads of a loop's trips overlap.
CASES |= {
    "copy, few blocks": Case(f"{_EACH} y[k] = x[k];", 32, 256),
    "copy, few blocks, restricted": Case(f"{_EACH} y[k] = x[k];", 32, 256, qualifier=_ALONE),
    "update, few blocks, restricted": Case(f"{_EACH} y[k] += x[k];", 32, 256, qualifier=_ALONE),
    "running sums": Case(_RUNNING, 32, 128, 4096),
    "running sums, restricted": Case(_RUNNING, 32, 128, 4096, qualifier=_ALONE),
    "column sums": Case(_COLUMNS, 32, 128, 4096),
    "column sums, restricted": Case(_COLUMNS, 32, 128, 4096, qualifier=_ALONE),
    "largest, one block": Case(f"float v = 0; {_EACH} v = fmaxf(v, x[k]); y[i] = v;", 1, 1024),
    "gathered sum": Case(f"float v = 0; {_EACH} v += x[key[k]]; y[i] = v;", 32, 128, M // 4),
    "chase": Case("int k = i; for (int s = 0; s < n; s++) k = key[k]; y[i] = k;", 32, 128, 500),
    "sum of sines": Case(f"float v = 0; {_EACH} v += sinf(x[k]); y[i] = v;", 32, 256),
    "product in narrow blocks": _product("cr", (4, 64), 2048),
    "4096 bins": Case("atomicAdd(y + (key[i] >> 12), 1);", *_FLAT, element="int"),
    "python, copy": Case(_STRIDE + "y[k] = x[k]", 32, 256),
    "python, update": Case(_STRIDE + "y[k] += x[k]", 32, 256),
    "python, dot": Case(
        f"v = float32(0)\n    {_STRIDE}v += x[k] * x[k + n]\n    y[cuda.grid(1)] = v", 32, 256
    ),
}


def launch_of(case):
    pointer = f"{case.element}* {case.qualifier}"
    cpp = f"""#include <cuda_fp16.h>
    __global__ void k({pointer} y, const {pointer} x, const int* key, int n) {{
        int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, j = blockIdx.y * blockDim.y + threadIdx.y;
        {case.body}
    }}"""
    source = f"def k(y, x, key, n):\n    {case.body}" if case.language == "python" else cpp
    return kl.compile(source)[case.grid, case.block]


def arguments(case):
    return [*_arrays(case.element), np.int32(case.n)]


@functools.lru_cache(1)
def _arrays(element):
    dtype = {"float": np.float32, "double": np.float64, "__half": np.float16, "int": np.int32}[element]
    keys = np.random.default_rng(0).integers(0, M, M, np.int32)
    return np.zeros(4 * M, dtype), np.ones(4 * M, dtype), keys
