"""Small kernels that the tests of the runtime share."""

import kraise_lab as kl
from kraise_lab import cuda


@cuda.jit
def scale(y, x, a=2.0):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = a * x[i]


@cuda.jit
def fill(y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] = i


@cuda.jit
def count(total):
    total[0] += 1


@cuda.jit
def copy_2d(y, x: kl.Const):
    row, column = cuda.grid(2)
    y[row, column] = x[row, column]


SCALE_CPP = """
__global__ void scale(float* y, const float* x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}
"""
