from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import kraise_lab as kl


@dataclass(frozen=True)
class Sample:
    name: str
    source: str
    problem: Callable
    tensor: Callable
    sizes: tuple[int, int]
    general: tuple[str, ...] = ()
    RTOL: float = 2e-3
    ATOL: float = 1e-4

    def launch(self, size):
        settings, args = self.problem(size)
        return kl.compile(self.source, self.name).launch(**settings, backend="xla", check=False), args


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape, np.float32)


def zeros(*shape):
    return np.zeros(shape, np.float32)


def blocks(n, size):
    return -(-n // size)
