"""as_jax with backend="cpu"."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from tests.backends.cuda.test_in_jax import SCALED_SQUARE


def function_of(source, block=8):
    return kl.compile(source).launch(1, block, backend="cpu").as_jax("y")


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jit", "eager"])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_it_is_pure(wrap, dtype):
    f, y, x = function_of(SCALED_SQUARE), jnp.ones(8, dtype), jnp.arange(8, dtype=dtype)
    result = wrap(lambda y, x, a: f(y, x, a, 8))(y, x, 2.0)
    assert (result.dtype, result.tolist(), y.tolist()) == (dtype, (1 + 2 * x * x).tolist(), [1] * 8)


def test_the_compiled_kernel_runs_only_if_the_launch_names_it():
    def text_of(backend):
        f = kl.compile(SCALED_SQUARE).launch(1, 8, backend=backend).as_jax("y")
        return jax.jit(lambda y, x: f(y, x, 2.0, 8)).lower(jnp.ones(8), jnp.ones(8)).as_text()

    assert "custom_call" in text_of("cpu") and "multiply" not in text_of("cpu")
    assert "multiply" in text_of("auto")


def test_it_works_under_scan_and_vmap():
    f = function_of(SCALED_SQUARE)

    def total(x):
        return jax.lax.scan(lambda y, a: (2 * f(y, x + 1, a, 8), None), jnp.zeros(8), jnp.arange(3.0))[0]

    x = jnp.arange(16.0).reshape(2, 8)
    np.testing.assert_array_equal(jax.jit(jax.vmap(total))(x), 8 * (x + 1) ** 2)


def test_derivatives_come_from_the_raised_form():
    f, x = function_of(SCALED_SQUARE), jnp.arange(8.0)
    slopes = jax.value_and_grad(lambda x, a: f(jnp.ones(8), x, a, 8).sum(), (0, 1))
    value, (by_x, by_a) = jax.jit(slopes)(x, 3.0)
    assert (value, by_x.tolist(), by_a) == (8 + 3 * 140, (6 * x).tolist(), 140)
    assert jax.vmap(slopes, (0, None))(jnp.stack([x, 2 * x]), 3.0)[1][1].tolist() == [140, 560]


def test_one_array_passed_twice_does_not_alias():
    f = function_of("def k(y, x):\n    y[0] = 9\n    y[1] = x[0]\n", block=1)
    assert jax.jit(lambda a: f(*[a + 1] * 2))(jnp.zeros(2)).tolist() == [9, 1]


def test_what_it_prints_is_shown(capsys):
    f = function_of("def k(y):\n    y[0] += 1\n    print(int32(y[0]))\n", block=1)
    jax.jit(lambda y: f(f(y)))(jnp.zeros(1)).block_until_ready()
    assert capsys.readouterr().out == "1\n2\n"


def test_a_large_launch_has_several_workers_inside_xla(cores):
    size = 1 << 21
    f = kl.compile(SCALED_SQUARE).launch(ndrange=size, check=False).as_jax("y")
    assert (jax.jit(lambda x: f(x, x + 1, 2.0, size) - 1)(jnp.ones(size)) == 8).all()


def test_subnormal_numbers_are_kept_on_xlas_threads_and_afterwards(cores):
    size = 1 << 20
    launch = kl.compile("def k(y, x):\n    i = cuda.grid(1)\n    y[i] = x[i] * x[i]")[size // 256, 256]
    x, y = np.full(size, 1e-20, np.float32), np.zeros(size, np.float32)
    np.testing.assert_array_equal(jax.jit(launch.as_jax("y"))(y, x), x * x)
    launch(y, x)
    assert y.all()
