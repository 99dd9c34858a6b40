"""The sample kernels, lowered, with what they must leave in their arguments."""

from dataclasses import dataclass

import numpy as np

import kraise_lab as kl
from kraise_lab.ir import Geometry, Program
from tests.samples import assert_expected, case, workload


@dataclass
class Sample:
    module: object
    program: Program
    geometry: Geometry
    args: list
    expected: dict

    def assert_right(self):
        shaped = {n: self.args[n].reshape(np.shape(wanted)) for n, wanted in self.expected.items()}
        assert_expected(self.module, shaped, self.expected)


def _lowered(module, launch, args, expected):
    bound = launch.bind(*args)
    expected = {position: np.array(wanted) for position, wanted in expected.items()}
    return Sample(module, bound.program, bound.geometry, list(bound.values), expected)


def lowered_case(name):
    module = case(name)
    launch = kl.compile(module.SOURCE, module.KERNEL, lang=module.LANG).launch(**module.LAUNCH)
    return _lowered(module, launch, module.args(), module.expected(*module.args()))


def lowered_workload(name, language):
    import jax

    module = workload(name)
    settings, args = module.problem(module.SIZES["test"])
    kernel = kl.compile(getattr(module, language.upper()), module.KERNEL, lang=language)
    on_device = [jax.numpy.asarray(arg) if np.ndim(arg) else arg for arg in args]
    with jax.default_matmul_precision("highest"):
        return _lowered(module, kernel.launch(**settings), args, module.tensor(*on_device))
