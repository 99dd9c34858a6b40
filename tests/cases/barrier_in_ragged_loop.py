"""Barriers inside a strided loop whose last trip only some threads make; the rest wait at the barrier after it."""

import numpy as np

LANG = "python"
KERNEL = "energy_shares"
LAUNCH = {"grid": (2,), "block": (64,)}
ERRORS = {"barrier-divergence"}
ALSO = {"race", "uninitialized-read", "non-termination"}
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
    while j < n:  # <- barrier-divergence
        terms[t] = pair_energy(probes[p], atoms[j])
        cuda.syncthreads()  # <- barrier-divergence
        if t == 0:
            for k in range(BLOCK):
                energy += terms[k]
        cuda.syncthreads()  # <- barrier-divergence
        j += BLOCK
    if t == 0:
        whole[0] = energy
    cuda.syncthreads()  # <- barrier-divergence
    for a in range(t, n, BLOCK):
        shares[p, a] = pair_energy(probes[p], atoms[a]) / whole[0]
"""


def args():
    rng = np.random.default_rng(16)
    return [rng.random(2), rng.random(150), np.zeros((2, 150))]
