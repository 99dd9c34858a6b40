"""Sizes of a launch that are functions of its arguments."""

import pickle

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from tests.testing.kernels import kernel

scale = kernel("scale")


def arguments(n):
    return np.zeros(n, "f4"), np.ones(n, "f4"), 2.0


@pytest.mark.parametrize(
    "launch",
    [
        scale[lambda x: -(-x.size // 8), 8],
        scale[lambda out, a, b: (len(a) + 7) // 8, 8],
        scale.launch(grid=lambda *args: (args[1].shape[0], 1), block=1),
        scale.launch(ndrange=lambda w, y, unit=1: y.size * unit),
        scale.forall(lambda y: y.size),
        scale[1, lambda x: x.size, 0, lambda x: 4 * x.size],
    ],
)
def test_each_call_gets_its_own_sizes(launch):
    for n in (5, 20):
        y, x, w = arguments(n)
        launch(y, cuda.to_device(x), w=w)
        assert (y == 2).all()


def test_all_that_a_launch_does_takes_them():
    launch, args = scale[lambda x: -(-x.size // 8), 8].replace(backend="cpu"), arguments(20)
    assert launch.check(*args).blocks == 3 and launch.inspect(*args).launch.grid == (3, 1, 1)
    assert launch.geometry((20, "f4"), ((100,), "f4"), float).grid == (13, 1, 1)
    assert (
        launch.config(*args) and launch.code("ir", *args) and launch.profile(*args) and launch.choice(*args)
    )
    assert (launch.replay(*args)[0] == 2).all() and launch.precompile(*args) is None
    assert (jax.jit(launch.as_jax("y"))(*args) == 2).all()
    assert "grid=a function of the arguments" in repr(launch) and launch.replace(grid=2).grid == (2, 1, 1)
    for other in (pickle.loads(pickle.dumps(launch)), launch.tune(*args)):
        assert other.geometry(*arguments(40)).grid == (5, 1, 1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z: 1, r"takes \(z\), and the kernel takes \(y, x, w\)"),
        (lambda x, a, b: 1, "by their names"),
        (lambda x: x.size / 8, "is the float"),
        (lambda x: x.shape[1], "the function for the grid failed: IndexError"),
        (lambda x: 0, "grid"),
    ],
)
def test_a_function_that_does_not_fit_is_named(function, message):
    with pytest.raises(kl.LaunchError, match=message):
        scale[function, 8](*arguments(8))


def test_a_traced_number_cannot_size_a_launch():
    f = kernel("squash")[lambda n: (n + 7) // 8, 8].as_jax("y")
    with pytest.raises(kl.LaunchError, match="static_argnums"):
        jax.jit(f)(*arguments(20)[:2], 20)
