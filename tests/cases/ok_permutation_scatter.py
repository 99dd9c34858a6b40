"""Plain writes through index arrays, to shared and to global memory; both arrays are permutations, so none collide and none is missed."""

import numpy as np

LANG = "python"
KERNEL = "shuffle_add"
LAUNCH = {"grid": (3,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
import numpy as np
from numba import cuda

TPB = 64

@cuda.jit
def shuffle_add(x, within, target, acc):
    stage = cuda.shared.array(TPB, dtype=np.float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    stage[within[t]] = x[i]
    cuda.syncthreads()
    acc[target[i]] += stage[t]
"""


def args():
    rng = np.random.default_rng(21)
    return [
        rng.random(192, np.float32),
        rng.permutation(64).astype(np.int32),
        rng.permutation(192),
        rng.random(192, np.float32),
    ]


def expected(x, within, target, acc):
    acc = acc.copy()
    acc[target] += x.reshape(3, 64)[:, np.argsort(within)].ravel()
    return {3: acc}
