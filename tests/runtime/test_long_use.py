import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from jax.extend.mlir import ir as mlir

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.loading import compile_module
from tests.runtime.kernels import SCALE_CPP, scale


def result(run):
    y = np.zeros(1, np.float32)
    returned = run(y)
    return (y if returned is None else returned)[0]


@pytest.mark.parametrize(
    "way", [lambda launch: launch, lambda launch: launch.as_jax("y")], ids=["in place", "pure"]
)
def test_a_redefined_constant_helper_or_table_is_picked_up(way, each_backend):
    notebook = {"GAIN": 2, "helper": lambda v: v + 1, "TABLE": np.array([100])}
    kernel = compile_module("def k(y):\n    y[0] = helper(GAIN) + TABLE[0]\n", namespace=notebook).kernel()
    run = way(kernel[1, 1])
    assert result(run) == 103
    notebook["GAIN"] = 5
    assert result(run) == 106
    notebook["helper"] = lambda v: -v
    kernel[1, 1].check(np.zeros(1, np.float32))  # This notices the change first.
    assert result(run) == 95
    notebook["TABLE"][0] = 200
    assert result(run) == 195


def test_a_redefined_constant_is_checked_again():
    notebook = {"AT": 0}
    launch = compile_module("def k(y):\n    y[AT] = 1\n", namespace=notebook).kernel()[1, 1]
    assert result(launch) == 1
    notebook["AT"] = 1
    with pytest.raises(kl.KernelError):
        result(launch)


def test_launches_from_several_threads(each_backend):
    python, cpp = kl.compile(scale.py_func), kl.compile(SCALE_CPP)

    def work(number):
        n = 4 + number % 2
        y, x = np.zeros(n, np.float32), np.full(n, number, np.float32)
        if number % 3:
            python[1, 8](y, x, 2.0)
        else:
            cpp[1, 8](y, x, 2.0, n)
        return y.tolist() == [2 * number] * n

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(400)))


def test_a_launch_keeps_no_argument_alive(each_backend):
    y, x = np.zeros(1024, np.float32), cuda.to_device(np.ones(1024, np.float32))
    kl.compile(scale.py_func)[4, 256](y, x)
    references = [weakref.ref(y), weakref.ref(x), weakref.ref(x.memory)]
    del y, x
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_old_edits_of_a_kernel_are_let_go():
    references = []
    for edit in range(300):
        kernel = kl.compile(f"def k(y):\n    y[0] = {edit}\n")
        bound = kernel[1, 1].bind(np.zeros(1))
        assert kernel[1, 1].check(np.zeros(1)).ok
        references += [weakref.ref(kernel), weakref.ref(bound.program)]
    gc.collect()
    assert not any(reference() for reference in references[:50])


def test_an_interrupted_launch_leaves_the_arguments_and_the_kernel(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    launch, y = kl.compile(scale.py_func)[1, 4], np.ones(4, np.float32)
    with monkeypatch.context() as patch:
        patch.setattr("kraise_lab.check.check_launch", interrupt)
        with pytest.raises(KeyboardInterrupt):
            launch(y, y)
    launch(y, y)
    assert y.tolist() == [2] * 4


def test_jax_keeps_no_compiler_state_for_old_edits():
    def live_modules():
        gc.collect()
        return sum(type(found) is mlir.Module for found in gc.get_objects())

    counts = []
    for edit in range(6):
        launch = kl.compile(f"def k(y):\n    y[0] = {edit}.25\n").launch(1, 1, backend="xla")
        assert result(launch) == edit + 0.25
        del launch
        counts.append(live_modules())
    assert counts[-1] <= counts[1]
