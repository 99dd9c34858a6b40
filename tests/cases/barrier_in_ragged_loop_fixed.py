"""Every thread makes every trip of the strided loop, and spare ones contribute zero."""

import numpy as np

LANG = "python"
KERNEL = "energy_shares"
LAUNCH = {"grid": (2,), "block": (64,)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
from numba import cuda, float64

BLOCK = 64

@cuda.jit(device=True)
def pair_energy(a, b):
    return 1.0 / (0.1 + (a - b) ** 2)

@cuda.jit
def energy_shares(probes, atoms, shares):
    terms = cuda.shared.array(BLOCK, float64)
    whole = cuda.shared.array(1, float64)
    t = cuda.threadIdx.x
    p = cuda.blockIdx.x
    n = atoms.shape[0]
    energy = 0.0
    j = t
    while j - t < n:
        terms[t] = pair_energy(probes[p], atoms[j]) if j < n else 0.0
        cuda.syncthreads()
        if t == 0:
            for k in range(BLOCK):
                energy += terms[k]
        cuda.syncthreads()
        j += BLOCK
    if t == 0:
        whole[0] = energy
    cuda.syncthreads()
    for a in range(t, n, BLOCK):
        shares[p, a] = pair_energy(probes[p], atoms[a]) / whole[0]
"""


def args():
    rng = np.random.default_rng(16)
    return [rng.random(2), rng.random(150), np.zeros((2, 150))]


def expected(probes, atoms, shares):
    e = 1.0 / (0.1 + (probes[:, None] - atoms) ** 2)
    return {2: e / e.sum(1, keepdims=True)}
