import math

from kraise_lab import cuda, float32


def block_max(out, x):
    part = cuda.shared.array(64, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] if i < x.size else -math.inf
    s = 32
    while s > 0:
        cuda.syncthreads()
        if t < s:
            part[t] = max(part[t], part[t + s])
        s //= 2
    if t == 0:
        out[cuda.blockIdx.x] = part[0]
