"""A device array that a kernel names from outside is one more argument."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda


def test_it_is_read_where_it_lies_and_written_in_place(any_machine):
    prices, calls = cuda.to_device(np.float32([10, 25, 5])), cuda.to_device(np.int32([0]))

    @cuda.jit("void(float32[:], float32)")
    def bill(totals, count):
        totals[cuda.grid(1)] = count * cuda.const.array_like(prices)[cuda.grid(1)]
        cuda.atomic.add(calls, 0, 1)

    totals = np.zeros(3, np.float32)
    bill[1, 3](totals, 2)
    assert totals.tolist() == [20, 50, 10]
    prices[1] = 1
    bill[1, 3](totals, count=3)
    assert totals.tolist() == [30, 3, 15] and calls[0] == 6


def test_it_is_found_through_helpers_objects_and_containers(each_backend):
    a, b, c, d, e = (cuda.to_device(np.int64([10**n])) for n in range(5))
    settings, tables, by_name = SimpleNamespace(inner=SimpleNamespace(x=a)), (b, 3), {"c": c}

    class Model:
        weights = d

        def weight(self):
            return self.weights[0]

    def helper(table=e):
        return sum(settings.inner.x[i] for i in range(1)) + table[0]

    model = Model()

    @cuda.jit
    def total(x):
        x[0] = helper() + tables[0][0] + by_name["c"][0] + model.weight()

    assert total[1, 1].replay(np.int64([0]))[0][0] == 11111
    assert len(set(total.parameter_names)) == 6


def test_a_local_of_the_same_name_captures_nothing():
    source = "def k(y):\n    y[0] = sum(x for x in (1, 2))\n"
    kernel = kl.compile(f"x = cuda.device_array(1)\n{source}")
    assert len(kernel[1, 1].replay(np.zeros(1))) == 1


def test_it_is_checked_like_an_argument():
    scratch, shifted = cuda.device_array(4, np.float32), cuda.to_device(np.float32([1, 2, 3, 4]))

    @cuda.jit
    def from_nothing(y):
        y[cuda.grid(1)] = scratch[cuda.grid(1)] + 1

    @cuda.jit
    def rotate(y):
        y[cuda.grid(1)] = shifted[(cuda.grid(1) + 1) % 4]

    assert [f.kind for f in from_nothing[1, 4].check(np.zeros(4)).errors] == ["uninitialized-read"]
    assert rotate[1, 4].check(np.zeros(4)).ok
    assert [f.kind for f in rotate[1, 4].check(shifted).errors] == ["race"]
    assert rotate.check().ok


def test_a_name_that_comes_to_hold_another_array_is_followed():
    table = np.int64([1])

    @cuda.jit
    def fetch(y):
        y[0] = table[0]

    y = np.int64([0])
    fetch[1, 1](y)
    view = fetch[1, 1].inspect(y)
    table = cuda.to_device(np.int64([7]))
    with pytest.warns(kl.KernelWarning, match="Numba would keep the old one"):
        fetch[1, 1](y)
    assert y[0] == 7 and "fetch" in view.html()
    assert pickle.loads(pickle.dumps(fetch))[1, 1].replay(y * 0)[0][0] == 7


def test_it_cannot_be_passed():
    table = cuda.to_device(np.int64([1]))

    @cuda.jit
    def fetch(y):
        y[0] = table[0]

    with pytest.raises(kl.LaunchError, match=r"fetch\(y\) takes 1 argument, and got 2"):
        fetch[1, 1](np.int64([0]), table)


def test_the_view_and_jax_see_it():
    bins = cuda.to_device(np.int32([0, 0]))

    @cuda.jit
    def count(x):
        cuda.atomic.add(bins, x[cuda.grid(1)], 1)

    x = np.int32([1, 1, 0])
    view = count[1, 3].inspect(x, expect={"bins": [1, 2]})
    assert view.outputs["bins"].tolist() == [1, 2] and "bins" in view.html()
    assert count[1, 3].as_jax()(x)[0].tolist() == [1, 2]
    assert bins.copy_to_host().tolist() == [0, 0]


@pytest.mark.gpu
def test_it_may_be_another_librarys():
    table = pytest.importorskip("cupy").arange(4, dtype=np.float32)

    @cuda.jit
    def step():
        table[cuda.grid(1)] += 1

    step[1, 4]()
    step[1, 4]()
    assert table.tolist() == [2, 3, 4, 5]


def test_jax_narrows_it_like_an_argument():
    table = cuda.to_device(np.float64([1, 2, 3]))

    @cuda.jit
    def fetch(y):
        y[cuda.grid(1)] = table[cuda.grid(1)]

    assert fetch[1, 3].as_jax("y")(np.zeros(3)).tolist() == [1, 2, 3]
