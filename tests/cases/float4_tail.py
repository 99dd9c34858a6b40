"""A float4 kernel checks only the first of its four elements, so the last vector starts inside the arrays and ends outside."""

import numpy as np

LANG = "cuda"
KERNEL = "axpy_vec4"
LAUNCH = {"grid": (4,), "block": (64,)}
ERRORS = {"out-of-bounds"}
ALSO = set()
SOURCE = r"""
#include <cuda_runtime.h>

__device__ __forceinline__ float4 scale_add(float a, const float4& x, const float4& y)
{
    return make_float4(a * x.x + y.x, a * x.y + y.y, a * x.z + y.z, a * x.w + y.w);  // <- out-of-bounds
}

__global__ void axpy_vec4(float* __restrict__ y, const float* __restrict__ x, float a, int n)
{
    const int quad = blockIdx.x * blockDim.x + threadIdx.x;
    const int first = quad * 4;
    if (first < n) {
        const float4 xv = reinterpret_cast<const float4*>(x)[quad];  // <- out-of-bounds
        float4* dst = reinterpret_cast<float4*>(y + first);
        *dst = scale_add(a, xv, *dst);  // <- out-of-bounds
    }
}
"""


def args():
    rng = np.random.default_rng(10)
    return [rng.random(1002, np.float32), rng.random(1002, np.float32), np.float32(1.5), np.int32(1002)]
