"""Forward kernels with backward kernels of their own. ``FAULT`` chooses a way to be wrong."""

import functools

import numpy as np

import kraise_lab as kl

PYTHON = """
FAULT = 0

def scale(y, x, w):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = w * x[i] * x[i]

def scale_backward(dx, dw, dy, x, w):
    i = cuda.grid(1)
    if i < x.size:
        dx[i] += (2.0004 if FAULT == 1 else 2) * w * x[i] * (dy[0] if FAULT == 2 else dy[i])
        cuda.atomic.add(dw, 0, dy[i] * x[i] * x[i])

def softmax(y, x):
    r = cuda.grid(1)
    total = float32(0)
    for c in range(x.shape[1]):
        total += math.exp(float32(x[r, c]))
    for c in range(x.shape[1]):
        y[r, c] = math.exp(float32(x[r, c])) / total

def softmax_backward(dx, dy, y):
    r = cuda.grid(1)
    dot = float32(0)
    for c in range(y.shape[1] - (FAULT == 1)):
        dot += float32(dy[r, c]) * float32(y[r, c])
    for c in range(y.shape[1]):
        dx[r, c] = y[r, c] * (dy[r, c] - dot)

def cube(x):
    x[cuda.grid(1)] **= 3

def cube_backward(g, x):
    g[cuda.grid(1)] *= 3 * x[cuda.grid(1)] ** 2

def largest(y, where, x):
    r = cuda.grid(1)
    best, at = max(x[r, 0], 0), 0
    for c in range(1, x.shape[1]):
        if x[r, c] > best:
            best, at = x[r, c], c
    y[r], where[r] = best, at

def largest_backward(dx, dy, where, y):
    r = cuda.grid(1)
    if y[r] > 0:
        dx[r, where[r]] = dy[r]

def power(y, x, counts):
    i = cuda.grid(1)
    p = x[i]
    for k in range(counts[i]):
        p *= x[i]
    y[i] = p

def power_backward(dx, dy, x, counts):
    i = cuda.grid(1)
    dx[i] = dy[i] * (counts[i] + 1 - FAULT) * x[i] ** counts[i]

def inner(y, z, x):
    i = cuda.grid(1)
    if 0 < i < x.size:
        y[i] = 2 * x[i]
        z[i] = x[i] * x[i]

def inner_backward(dx, dy):
    i = cuda.grid(1)
    if 0 < i < dx.size:
        dx[i] = 2 * dy[i]
"""
CUDA = """
__global__ void squash(float* y, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = tanhf(x[i]);
}
__global__ void squash_backward(float* dx, const float* dy, const float* out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) dx[i] = dy[i] * (1 - out[i] * out[i]);
}
"""
SCALE = {"cotangents": {"y": "dy"}, "gradients": {"x": "dx", "w": "dw"}}
PLAIN = {"cotangents": {"y": "dy"}, "gradients": {"x": "dx"}}


@functools.cache
def kernel(name, fault=0):
    return kl.compile(CUDA if name.startswith("squash") else PYTHON, name, defines={"FAULT": fault})


def covering(name, array, fault=0):
    """A launch with a thread for each item along the first axis of that argument."""
    return kernel(name, fault).launch(ndrange=lambda **args: len(args[array]))


def normal(*shape, dtype="f4", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)
