"""``as_jax`` with a backward kernel, with outputs that are only shapes, and with too small a grid."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from tests.testing.kernels import PLAIN, SCALE, covering, kernel, normal


def test_the_backward_kernel_is_used_under_grad_jit_and_vmap():
    # It is wrong on purpose, which tells it from the derivative of the forward kernel.
    f = covering("scale", "x").as_jax("y", backward=covering("scale_backward", "x", 1), **SCALE)
    slopes = jax.grad(lambda x, w: f((x.shape, x.dtype), x, w).sum(), (0, 1))
    x = normal(3, 40)
    for dx, dw in (slopes(x[0], 1.5), jax.jit(slopes)(x[0], 1.5)):
        assert np.allclose(dx, 3.0006 * x[0]) and np.isclose(dw, x[0] @ x[0])
    dx, dw = jax.jit(jax.vmap(slopes, (0, None)))(x, 1.5)
    assert np.allclose(dx, 3.0006 * x) and np.allclose(dw, (x * x).sum(1))
    batched = jax.vmap(lambda x: f(jnp.zeros_like(x), x, 1.5))
    assert np.allclose(jax.grad(lambda x: jax.jit(batched)(x).sum())(x), 3.0006 * x)
    assert np.allclose(jax.grad(lambda x: slopes(x, 1.5)[0].sum())(x[0]), 3.0006)


def test_other_parameters_are_found_by_name_or_given():
    forward, backward, x = kernel("squash")[2, 32], kernel("squash_backward")[2, 32], normal(5, 8)
    with pytest.raises(kl.LaunchError, match=r'(?s)takes `out`.*backward_args=\{"out": '):
        forward.as_jax("y", backward=backward, **PLAIN)
    given = {"out": "y", "count": lambda x: x.size}
    f = forward.as_jax("y", backward=(backward, *PLAIN.values()), backward_args=given)
    with warnings.catch_warnings(action="error"):
        dx = jax.jit(jax.grad(lambda x: f(jax.ShapeDtypeStruct(x.shape, x.dtype), x, x.size).sum()))(x)
    assert np.allclose(dx, 1 - np.tanh(x) ** 2, atol=1e-6)


def test_an_array_that_changes_in_place_must_be_said_to_be_before_or_after():
    x, pair = normal(8), (kernel("cube_backward")[1, 8], {"x": "g"}, {"x": "g"})
    with pytest.raises(kl.LaunchError, match='"x before"'):
        kernel("cube")[1, 8].as_jax("x", backward=pair)(x)
    f = kernel("cube")[1, 8].as_jax("x", backward=pair, backward_args={"x": "x before"})
    assert np.allclose(jax.grad(lambda x: f(x).sum())(x), 3 * x**2)


def test_a_derivative_that_the_backward_kernel_lacks_is_never_a_silent_zero():
    x = normal(8)
    f = covering("inner", "x").as_jax(backward=covering("inner_backward", "dx"), **PLAIN)
    assert jax.grad(lambda x: f(x, x, x)[0].sum())(x).tolist() == [1] + [2] * 7
    with pytest.raises(kl.LaunchError, match="takes no cotangent"):
        jax.grad(lambda x: f(x, x, x)[1].sum())(x)
    given = {"dw": (1, np.float32)}
    f = covering("scale", "x").as_jax(
        "y", backward=covering("scale_backward", "x"), backward_args=given, **PLAIN
    )
    with pytest.raises(kl.LaunchError, match="by `w` is asked for"):
        jax.grad(lambda w: f(x, x, w).sum())(1.5)


@pytest.mark.parametrize(
    "keywords", [{"backward": kernel("scale")}, PLAIN, {"backwards": 1}, {"backward": kernel("scale")[1, 1]}]
)
def test_half_a_pairing_is_refused(keywords):
    with pytest.raises(kl.LaunchError):
        kernel("scale")[1, 8].as_jax(**keywords)


def test_an_output_that_is_only_a_shape_starts_as_zeros_and_an_input_cannot_be_one():
    f = kernel("inner")[1, 4].as_jax("y")
    assert f((4, "f4"), ((4,), jnp.float32), np.ones(4, "f4")).tolist() == [0, 2, 2, 2]
    with pytest.raises(kl.LaunchError, match="`x` is only a shape"):
        f(*[(4, "f4")] * 3)
    with pytest.raises(kl.LaunchError, match="`y` is a shape with no dtype"):
        f((4,), (4,), np.ones(4, "f4"))


ROWS = {
    "y[r, t] = x[r, t]": True,
    "if x[r, t] > 0: y[r, t] = x[r, t]": True,
    "cuda.atomic.add(y, (r, 0), x[r, t])": True,
    "cuda.atomic.add(y, (0, t), x[r, t])": False,
    "y[int(x[r, t]) + r, t] = 1": False,
    "if r == 0: y[r, t] = x[r, t]": False,
}


@pytest.mark.parametrize("statement", ROWS)
def test_rows_that_a_fixed_grid_leaves_out_are_heard_of_under_a_trace(statement):
    rows = kl.compile(f"def rows(y, x):\n    r, t = cuda.blockIdx.x, cuda.threadIdx.x\n    {statement}")
    for grid, expected in ((2, ROWS[statement]), (lambda x: len(x), False)):
        with warnings.catch_warnings(record=True, action="always") as given:
            jax.eval_shape(rows[grid, 4].as_jax(), *np.ones((2, 6, 4), "f4"))
        assert [item.message.finding.kind for item in given] == ["unwritten-output"] * expected


def test_so_are_they_where_the_short_check_gets_to_no_store():
    heavy = kl.compile("""
def heavy(y, x):
    total = 0.0
    for k in range(10**9):
        total += x[cuda.blockIdx.x, k % 4]
    y[cuda.blockIdx.x] = total
""")
    for rows, kinds in ((30, ["unwritten-output"]), (20, [])):
        report = heavy[20, 1].check(np.zeros(30), np.ones((rows, 4)), sample=True, budget=0.02)
        assert [finding.kind for finding in report.findings] == kinds
