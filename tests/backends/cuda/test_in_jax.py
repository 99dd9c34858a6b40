"""as_jax with backend="cuda". On the stand-in JAX's arrays are the host's, as with a JAX that lacks CUDA."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from tests.gpu.host.driver import ON_BOTH

pytestmark = [ON_BOTH, pytest.mark.usefixtures("any_gpu")]

SCALED_SQUARE = """
def scaled_square(y, x, a, n):
    i = cuda.grid(1)
    if i < n:
        y[i] += a * x[i] * x[i]
"""


def function_of(source, block=8):
    return kl.compile(source).launch(1, block, backend="cuda", check=False).as_jax("y")


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jit", "eager"])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_it_is_pure(wrap, dtype):
    y, x = jnp.ones(8, dtype), jnp.arange(8, dtype=dtype)
    result = wrap(function_of(SCALED_SQUARE))(y, x, 2.0, 4)
    assert (result.dtype, result.tolist(), y.tolist()) == (dtype, [1, 3, 9, 19, 1, 1, 1, 1], [1] * 8)


def test_the_kernel_that_runs_is_the_native_one():
    f = function_of(SCALED_SQUARE)
    text = jax.jit(lambda y, x: f(y, x, 2.0, 8)).lower(jnp.ones(8), jnp.ones(8)).as_text()
    assert "custom_call" in text
    assert "multiply" not in text


def test_it_is_ordered_among_xlas_own_work_and_under_scan_and_vmap():
    f = function_of(SCALED_SQUARE)

    def total(x):
        return jax.lax.scan(lambda y, a: (2 * f(y, x + 1, a, 8), None), jnp.zeros(8), jnp.arange(3.0))[0]

    x = jnp.arange(16.0).reshape(2, 8)
    np.testing.assert_array_equal(jax.jit(jax.vmap(total))(x), 8 * (x + 1) ** 2)


def test_one_array_passed_twice_does_not_alias():
    f = function_of("def k(y, x):\n    y[0] = 9\n    y[1] = x[0]\n", block=1)
    assert jax.jit(lambda a: f(*[a + 1] * 2))(jnp.zeros(2)).tolist() == [9, 1]


def test_derivatives_come_from_the_raised_form():
    f, x = function_of(SCALED_SQUARE), jnp.arange(8.0)

    def loss(x, a):
        return f(jnp.ones(8), x, a, 8).sum()

    value, (by_x, by_a) = jax.jit(jax.value_and_grad(loss, (0, 1)))(x, 3.0)
    assert (value, by_x.tolist(), by_a) == (8 + 3 * 140, (6 * x).tolist(), 140)
    assert jax.jvp(lambda a: loss(x, a), (3.0,), (1.0,))[1] == 140


def test_what_it_prints_is_shown(capsys):
    f = function_of("def k(y):\n    y[0] += 1\n    print(int32(y[0]))\n", block=1)
    jax.jit(lambda y: f(f(y)))(jnp.zeros(1)).block_until_ready()
    assert capsys.readouterr().out == "1\n2\n"
