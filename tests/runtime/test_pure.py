"""``as_jax`` as an interface. What raised kernels compute is tested with the raiser."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.versions.of_jax import enable_x64
from tests.runtime.kernels import SCALE_CPP, count, fill, scale


@cuda.jit
def split(low, x, high):
    i = cuda.grid(1)
    low[i] = x[i] - 1
    if i > 100:
        high[i] = x[i] + 1


X = np.arange(4, dtype=np.float32)
ZEROS = np.zeros(4, np.float32)


def test_it_returns_what_the_source_may_write_and_changes_nothing():
    low, high = split[1, 4].as_jax()(ZEROS, X, ZEROS)
    assert isinstance(low, jax.Array)
    assert isinstance(high, jax.Array)
    assert (low.tolist(), high.tolist()) == ([-1, 0, 1, 2], [0] * 4)
    assert not ZEROS.any()


def test_outputs_choose_and_order():
    assert split[1, 4].as_jax("low")(ZEROS, X, ZEROS).tolist() == [-1, 0, 1, 2]
    x, low = split[1, 4].as_jax(outputs=("x", "low"))(ZEROS, X, high=ZEROS)
    assert (x.tolist(), low.tolist()) == (X.tolist(), [-1, 0, 1, 2])


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: split[1, 4].as_jax("lo"), "did you mean 'low'"),
        (lambda: split[1, 4].as_jax(0), "names of parameters"),
        (lambda: split[1, 4].as_jax(max_trips=2.5), "max_trips"),
        (lambda: scale[1, 4].as_jax("a")(ZEROS, X), "is a scalar"),
        (lambda: scale[1, 4].as_jax()(ZEROS, [1.0]), "list"),
        (lambda: scale[1, 4].as_jax()(ZEROS, np.array([2**40])), "x64"),
        (lambda: jax.jit(lambda y: scale[1, 4](y, y))(X), "as_jax"),
        (lambda: jax.jit(lambda n: scale[n, 4])(1), "static_argnums"),
    ],
)
def test_mistakes_are_named(attempt, words):
    with pytest.raises(kl.LaunchError, match=words):
        attempt()


def test_arguments_never_alias():
    reverse = kl.compile("def k(y, x: kl.Const):\n    i = cuda.grid(1)\n    y[i] = x[3 - i]\n")
    assert reverse[1, 4].as_jax("y")(X, X).tolist() == [3, 2, 1, 0]


def test_dtypes_follow_x64_and_leave_it_alone():
    function = scale[1, 4].as_jax("y")
    assert function(np.zeros(4), np.ones(4), 0.1).dtype == np.float32
    with enable_x64(True):
        assert jax.jit(function)(np.zeros(4), np.ones(4), 0.1).tolist() == [0.1] * 4
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("x64", [False, True])
def test_a_traced_python_float_is_as_weak_as_a_plain_one(x64):
    function = scale[1, 4].as_jax("y")
    with enable_x64(x64):
        y = jnp.zeros(4, float)
        assert jax.jit(function)(y, X, 0.1).tolist() == function(y, X, 0.1).tolist() == (X * 0.1).tolist()


def test_a_cpp_kernel_keeps_shapes_and_differentiates_in_a_scalar():
    function = kl.compile(SCALE_CPP)[1, 4].as_jax("y")
    y, x = jnp.zeros((2, 2)), X.reshape(2, 2)
    assert jax.jit(function, static_argnames="n")(y, x, 3, n=4).tolist() == [[0, 3], [6, 9]]
    assert jax.grad(lambda a: function(y, x, a, 4).sum())(2.0) == 6
    assert jax.vmap(function, (None, None, 0, None))(y, x, jnp.arange(3.0), 4).sum() == 18


def test_a_traced_tuple():
    kernel = kl.compile("def k(y, line):\n    i = cuda.grid(1)\n    y[i] = line[0] * i + line[1]\n")
    assert jax.jit(kernel[1, 4].as_jax("y"))(ZEROS, (2.0, 1.0)).tolist() == [1, 3, 5, 7]


def test_a_traced_integer_warns_and_is_right():
    with pytest.warns(Warning, match=r"`n`.*static_argnums"):
        assert jax.jit(fill[1, 4].as_jax("y"))(ZEROS, 3).tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["eager", "traced"])
def test_a_race_is_found_with_or_without_data(wrap):
    with pytest.raises(kl.KernelError, match="race"):
        wrap(count[1, 4].as_jax())(ZEROS)


def test_under_a_trace_nothing_is_said_about_data():
    scatter = kl.compile("def k(y, to, by):\n    i = cuda.grid(1)\n    y[to[i]] = i // by[i]\n")[1, 4].as_jax(
        "y"
    )
    y, ones = jnp.zeros(4, int), jnp.ones(4, int)
    assert jax.jit(scatter)(y, jnp.array([3, 2, 1, 0]), ones).tolist() == [3, 2, 1, 0]
    with pytest.raises(kl.KernelError, match="race"):
        scatter(y, ones, ones)


def test_config_works_under_a_trace():
    def threads(x):
        return x + scale.launch(ndrange=4).config(x, x).block[0]

    assert jax.jit(threads)(ZEROS)[0] == 4


def test_an_empty_range_returns_its_input():
    assert scale.launch(ndrange=0).as_jax("y")(X, ZEROS).tolist() == X.tolist()


def test_an_output_that_is_not_written_is_a_jax_array_of_its_own():
    x = X.copy()
    result = split[1, 4].as_jax("x")(ZEROS, x, ZEROS)
    x[:] = -1
    assert isinstance(result, jax.Array)
    assert result.tolist() == X.tolist()


def test_random_keys_are_refused_with_the_remedy():
    with pytest.raises(kl.LaunchError, match="key_data"):
        scale[1, 4].as_jax()(ZEROS, jax.random.split(jax.random.key(0), 4))


def test_a_kernel_of_doubles_asks_for_x64_and_not_for_a_cast():
    launch = kl.compile("__global__ void k(double* y) { *y = 0.1; }")[1, 1]
    with pytest.raises(kl.LaunchError, match="x64 is off"):
        launch.as_jax()(np.zeros(1))
    with enable_x64(True):
        assert launch.as_jax("y")(np.zeros(1)).tolist() == [0.1]


TOTAL = "def k(total, x):\n    cuda.atomic.add(total, 0, x[cuda.grid(1)])\n"
REFUSAL = (kl.LaunchError, jax.errors.JaxRuntimeError, ValueError)
"""Under jit the error comes through a callback, which JAX wraps."""


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit], ids=["eager", "traced"])
def test_with_x64_off_a_64_bit_total_that_does_not_fit_is_refused(wrap, dtype):
    function = kl.compile(TOTAL)[1, 4].as_jax("total")
    total = wrap(lambda x: function(np.zeros(1, dtype), x))
    assert total(np.full(4, 5, dtype)).tolist() == [20]
    assert total(np.full(4, 5, dtype)).dtype.itemsize == 4
    with pytest.raises(REFUSAL, match=r"`total` that do not fit u?int32, and x64 is off"):
        total(np.full(4, 2 * 10**9, dtype)).block_until_ready()


def test_with_x64_off_a_64_bit_array_keeps_its_width_inside_the_kernel():
    kernel = kl.compile("def k(y, work, x):\n    work[0] = work[0] << 40\n    y[0] = work[0] * x[0]\n")
    function = kernel[1, 1].as_jax("y")

    def result(x):
        return function(ZEROS, np.array([3]), x)[0]

    assert result(X + 1) == 3 * 2.0**40
    for gradient in (jax.grad(result), jax.jit(jax.grad(result)), jax.grad(jax.jit(result))):
        assert gradient(X).tolist() == [3 * 2.0**40, 0, 0, 0]
    assert jax.vmap(jax.jit(result))(np.stack([X, X + 1])).tolist() == [0, 3 * 2.0**40]


DIFFERENCES = {
    "cuda": "__global__ void k(float* y, double a, double b) { *y = a - b; }",
    "python": "@cuda.jit('void(float32[:], float64, float64)')\ndef k(y, a, b):\n    y[0] = a - b\n",
}


@pytest.mark.parametrize("kind", [float, np.float64])
@pytest.mark.parametrize("language", DIFFERENCES)
def test_with_x64_off_a_double_parameter_keeps_its_bits(language, kind):
    function = kl.compile(DIFFERENCES[language], lang=language)[1, 1].as_jax("y")
    for a, b, difference in ((1 + 2.0**-40, 1, 2.0**-40), (1e300, 1e300, 0)):
        assert function(ZEROS, kind(a), kind(b))[0] == difference
        assert jax.jit(lambda y, a=a, b=b: function(y, kind(a), kind(b)))(ZEROS)[0] == difference


def test_with_x64_off_python_floats_meet_each_other_as_doubles():
    function = kl.compile("def k(y, a, b):\n    y[0] = a - b\n")[1, 1].as_jax("y")
    assert function(ZEROS, 1 + 2.0**-40, 1.0)[0] == 2.0**-40


@pytest.mark.parametrize(
    ("type", "value"), [("double", np.int32(2**24 + 1)), ("long long", np.uint32(2**32 - 1))]
)
def test_a_traced_integer_is_not_narrowed_on_its_way_to_a_wider_parameter(type, value):
    function = kl.compile(f"__global__ void k(float* y, {type} a) {{ *y = a - {value}LL; }}")[1, 1].as_jax(
        "y"
    )
    assert jax.jit(function)(ZEROS + 1, value)[0] == 0


@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [
        ("unsigned char", 255, 300),
        ("short", -32768, -32769),
        ("unsigned", 7, -1),
        ("size_t", 7, -1),
        ("bool", 1, 2),
    ],
)
def test_a_traced_integer_that_does_not_fit_is_refused(type, good, bad):
    function = kl.compile(f"__global__ void k(float* y, {type} a) {{ *y = a; }}")[1, 1].as_jax("y")
    assert jax.jit(function)(ZEROS, good)[0] == good
    for call in (
        function,
        jax.jit(function),
        lambda y, a: jax.vmap(function, (None, 0))(y, jnp.array([0, a])),
    ):
        with pytest.raises(REFUSAL, match=r"`a` is .* does not fit the parameter's type"):
            call(ZEROS, bad).block_until_ready()


def test_the_fields_of_a_traced_struct_must_fit_too():
    source = "struct P { float s; signed char c; };\n__global__ void k(float* y, P p) { *y = p.s * p.c; }"
    function = kl.compile(source)[1, 1].as_jax("y")
    assert jax.jit(function)(ZEROS, (2.0, -128))[0] == -256
    for call in (
        lambda: jax.jit(function)(ZEROS, (2.0, 128)),
        lambda: jax.jit(lambda s: function(ZEROS, (s, 128)))(2.0),
    ):
        with pytest.raises(REFUSAL, match="does not fit"):
            call().block_until_ready()
