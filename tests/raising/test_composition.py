"""as_jax under JAX's other transformations."""

import re
import warnings
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cache
from kraise_lab.backends.raised import problems
from tests.raising.test_samples import case_launch, workload_launch
from tests.samples import workload


def closed(name, language="CUDA"):
    """The kernel and its hand-written form as functions of the arrays, and the arrays."""
    launch, args = workload_launch(name, language)
    arrays = [arg for arg in args if arg.ndim]
    function = launch.as_jax()
    return (
        lambda *given: function(*given, *args[len(arrays) :])[0],
        lambda *given: workload(name).tensor(*given, *args[len(arrays) :])[0],
        arrays,
    )


@pytest.mark.parametrize("name", ["softmax", "matmul_tiled", "histogram", "collatz", "block_scan"])
def test_vmap(name):
    ours, theirs, arrays = closed(name, "PYTHON")
    batches = [np.stack([array, array[::-1]]) for array in arrays]
    np.testing.assert_allclose(jax.vmap(ours)(*batches), jax.vmap(theirs)(*batches), rtol=1e-4)


def test_scan_over_launches():
    ours, theirs, (_, u) = closed("heat")
    ends = [jax.lax.scan(lambda u, _, f=f: (f(u, u), None), u, length=5)[0] for f in (ours, theirs)]
    np.testing.assert_allclose(*ends, rtol=1e-5)


@pytest.mark.parametrize("name", ["softmax", "collatz"])
def test_export_survives_serialisation(name):
    ours, theirs, arrays = closed(name, "PYTHON")
    exported = jax.export.deserialize(jax.export.export(jax.jit(ours))(*arrays).serialize())
    np.testing.assert_allclose(exported.call(*arrays), theirs(*arrays), rtol=1e-4)


def test_a_second_process_would_raise_only_for_a_transformation(tmp_path, monkeypatch):
    def function():
        source = "__global__ void k(float* y, float* x, double c) { assert(c > 0); y[0] = c * x[0] * x[1]; }"
        raised = kl.compile(source).launch(grid=1, block=1, backend="xla", check=False).as_jax("y")
        return lambda x, c=0.5: raised(np.zeros(1, "f4"), x, c)[0]

    monkeypatch.setattr(cache._settings, "folder", tmp_path)
    x = np.array([3, 4], "f4")
    assert jax.jit(function())(x) == 6
    warm = function()
    with mock.patch.object(problems, "raise_kernel", side_effect=AssertionError):
        assert jax.jit(warm)(x) == warm(x) == 6
        with pytest.raises(kl.LaunchError, match="assertion failed"):
            warm(x, -1.0)
    assert jax.grad(warm)(x).tolist() == [2, 1.5]
    assert jax.vmap(warm)(np.stack([x, 2 * x])).tolist() == [6, 24]
    assert jax.export.export(jax.jit(closed("square")[0]), platforms=["cpu", "tpu"])(*closed("square")[2])


def test_launches_in_one_jit_fuse():
    ours, _, (y, x) = closed("square")
    text = jax.jit(lambda x: ours(y, ours(y, ours(y, x)))).lower(x).compile().as_text()
    assert len(re.findall(r" fusion\(", text)) == 1


def test_a_traced_integer_warns_once_and_is_still_right():
    launch, (y, x, _) = workload_launch("square", "PYTHON")
    function = launch.as_jax("y")
    with pytest.warns(UserWarning, match=r"`n`.*static_argnums"):
        result = jax.jit(function)(y, x, 10)
    np.testing.assert_array_equal(result, np.where(np.arange(x.size) < 10, x * x, 0))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        jax.jit(lambda *args: function(*args))(y, x, 11)


@pytest.mark.filterwarnings("ignore:.*is traced")
@pytest.mark.parametrize("name", ["saxpy", "matmul_tiled", "softmax"])
def test_traced_bounds(name):
    launch, args = workload_launch(name, "CUDA")
    np.testing.assert_allclose(jax.jit(launch.as_jax())(*args)[0], workload(name).tensor(*args)[0], rtol=1e-4)


def test_a_lock_works_under_vmap():
    launch, (total, lock, x) = case_launch("spin_lock_total")
    sums = jax.vmap(lambda x: launch.as_jax("sum")(total, lock, x))(jnp.stack([x, 2 * x]))
    np.testing.assert_array_equal(sums[:, 0], total[0] + np.array([1, 2]) * x.sum())


def test_an_integer_power_under_shard_map():
    power = kl.compile("def k(y, x, n):\n    i = cuda.grid(1)\n    y[i] = x[i] ** n[0]")[1, 4].as_jax("y")
    mesh = jax.make_mesh((1,), ("rows",), (jax.sharding.AxisType.Auto,))
    rows = jax.P("rows")
    sharded = jax.shard_map(power, mesh=mesh, in_specs=(rows, rows, jax.P()), out_specs=rows)
    x = np.arange(4, dtype=np.int32)
    assert sharded(x, x, np.array([3], np.int32)).tolist() == [0, 1, 8, 27]
