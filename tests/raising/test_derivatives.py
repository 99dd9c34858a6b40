"""Derivatives through as_jax."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import kraise_lab as kl
from kraise_lab.versions.of_jax import enable_x64
from tests.further import SAMPLES
from tests.raising.test_samples import LANGUAGES, workload_launch

FLOAT_WORKLOADS = [
    "blur",
    "heat",
    "matmul",
    "matmul_tiled",
    "saxpy",
    "self_dot",
    "softmax",
    "square",
    "transpose",
]


def of_floats(function, args):
    """The function of its float arguments alone, and those arguments."""
    positions = [n for n, arg in enumerate(args) if arg.dtype.kind == "f"]

    def partial(*floats):
        given = dict(zip(positions, floats, strict=True))
        return function(*[given.get(n, arg) for n, arg in enumerate(args)])

    return partial, [jnp.asarray(args[n]) for n in positions]


def python_kernel(body, **settings):
    source = "import math\nfrom numba import cuda, float32, float64\n@cuda.jit\n" + body
    return kl.compile(source).launch(**settings)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", FLOAT_WORKLOADS)
def test_workload_passes_check_grads(name, language):
    launch, args = workload_launch(name, language)
    function, floats = of_floats(launch.as_jax(), args)
    order = 2 if (name, language) in {("softmax", "CUDA"), ("self_dot", "PYTHON"), ("blur", "PYTHON")} else 1
    check_grads(function, floats, order=order, eps=1e-2, atol=5e-2, rtol=5e-2)


@pytest.mark.parametrize(
    "name", ["layer_norm", "rms_norm", "filter_clamping", "padded_rows", "scatter_rows", "nearest"]
)
def test_gradient_equals_that_of_the_hand_written_form(name):
    sample = SAMPLES[name]
    launch, args = sample.launch(sample.sizes[0])

    def gradients(function):
        partial, floats = of_floats(function, args)
        return jax.jit(jax.grad(lambda floats: jnp.sin(jax.tree.leaves(partial(*floats))[0]).sum()))(floats)

    for ours, theirs in zip(gradients(launch.as_jax()), gradients(sample.tensor), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-3)


MASKED = """
def masked(total, x, w):
    i = cuda.grid(1)
    if i < x.size and x[i] > 0:
        cuda.atomic.add(total, 0, w[0] * math.log(x[i]) * math.sqrt(x[i]) / x[i])
"""


def test_masked_lanes_put_no_nan_in_first_or_second_derivatives():
    function = python_kernel(MASKED, grid=2, block=4).as_jax("total")
    x, w = jnp.array([1.5, 0, -2, 3, jnp.nan]), jnp.array([2.0])

    def ours(x, w):
        return function(jnp.zeros(1), x, w)[0]

    def reference(x, w):
        kept = x[jnp.array([0, 3])]
        return (w[0] * jnp.log(kept) / jnp.sqrt(kept)).sum()

    for transform in (lambda f: jax.grad(f, (0, 1)), jax.hessian, lambda f: jax.jacrev(jax.grad(f))):
        for got, wanted in zip(
            *[jax.tree.leaves(transform(f)(x, w)) for f in (ours, reference)], strict=True
        ):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)


HALVING = """
def halve(y, x):
    i = cuda.grid(1)
    v = x[i]
    while v > 1:
        v = v * float32(0.5)
    y[i] = v * v
"""


def halving_loss(**options):
    function = python_kernel(HALVING, grid=1, block=3).as_jax("y", **options)
    return lambda x: function(jnp.zeros(3), x).sum()


def test_a_loop_on_data_differentiates_in_reverse_given_a_bound():
    x = jnp.array([0.5, 3.0, 12.0])
    wanted = 2 * x * jnp.array([1, 1 / 4, 1 / 16]) ** 2
    np.testing.assert_allclose(jax.grad(halving_loss(max_trips=4))(x), wanted)
    np.testing.assert_allclose(jax.jacfwd(halving_loss())(x), wanted)


def test_without_a_bound_the_error_names_the_loop():
    with pytest.raises(kl.KraiseError, match=r"(?s)line 8.*max_trips"):
        jax.grad(halving_loss())(jnp.array([0.5, 3.0, 12.0]))


@pytest.mark.parametrize("transform", [lambda f: f, jax.grad, jax.jit, lambda f: jax.jit(jax.grad(f))])
def test_passing_the_bound_is_never_silent(transform):
    with pytest.raises(Exception, match="more than max_trips=3"):
        jax.block_until_ready(transform(halving_loss(max_trips=3))(jnp.array([0.5, 3.0, 12.0])))


def test_a_bound_of_zero_allows_no_trip():
    assert halving_loss(max_trips=0)(jnp.array([0.5, 1.0, 0.0])) == 1.25
    with pytest.raises(kl.KraiseError, match="max_trips=0"):
        halving_loss(max_trips=0)(jnp.array([0.5, 1.5, 0.0]))


INTERPOLATE = """
def interpolate(y, table, x, scale):
    i = cuda.grid(1)
    at = x[i] * (scale * 0.5)
    left = int(math.floor(at))
    part = at - left
    y[i] = max(table[left] * (1 - part) + table[left + 1] * part, 0.0) ** 1.5
"""

WIDENED = """
def widened(y, x, scale):
    i = cuda.grid(1)
    v = float64(x[i]) * scale + 1 / (i + 1)
    y[i] = max(abs(v), 0.1) ** 1.5 if v > 0.6 else math.exp(v) / 3
"""

RECURRENCE = """
def smooth(y, x, rate):
    row = cuda.grid(1)
    level = float64(0)
    for k in range(x.shape[1]):
        level = max(level * rate, 0.01) ** 1.1 + x[row, k]
        y[row, k] = level
"""


def check_with_arrays(source, shapes, modes=("fwd", "rev")):
    function = python_kernel(source, grid=1, block=4).as_jax("y")
    arrays = [jnp.asarray(np.random.default_rng(1).uniform(0.2, 0.8, shape), jnp.float32) for shape in shapes]
    check_grads(jax.jit(function), (*arrays, 0.5), order=1, modes=modes, eps=1e-3, atol=2e-2, rtol=2e-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x64", [False, True])
def test_64_bit_arithmetic_differentiates_in_either_mode(x64):
    with enable_x64(x64):
        check_with_arrays(INTERPOLATE, [(4,), (6,), (4,)])
        check_with_arrays(WIDENED, [(4,), (4,)])


def test_float64_arrays_need_x64_for_reverse_mode_and_say_so():
    with enable_x64(True):
        check_with_arrays(RECURRENCE, [(4, 20)] * 2)
    check_with_arrays(RECURRENCE, [(4, 20)] * 2, modes=["fwd"])
    with pytest.raises(kl.KraiseError, match="jax_enable_x64"):
        check_with_arrays(RECURRENCE, [(4, 20)] * 2, modes=["rev"])


def test_differentiating_through_bits_warns():
    source = (
        "__global__ void k(float* y, const float* x) { atomicMax((int*)y, __float_as_int(x[threadIdx.x])); }"
    )
    function = kl.compile(source).launch(grid=1, block=4).as_jax("y")
    assert function(jnp.zeros(1), jnp.arange(4.0))[0] == 3
    with pytest.warns(UserWarning, match="no derivative flows"):
        jax.grad(lambda x: function(jnp.zeros(1), x)[0])(jnp.arange(4.0))
