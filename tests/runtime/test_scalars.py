"""A scalar that changes: checked again if it can change the verdict, and compiled in only if that pays."""

import math

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends.raised import pure
from kraise_lab.backends.xla import in_place
from kraise_lab.runtime import checking, verdicts

# Each way for `n` to become `h`: the parameter in C++, and then the statements in C++ and in Python.
WAYS = {
    "float arithmetic": ("int n", "h = (int)ceilf(n / 2.0f);", "h = int(math.ceil(n / 2.0))"),
    "shared memory": (
        "int n",
        "__shared__ int s[32]; s[t] = n; __syncthreads(); h = s[31 - t];",
        "s = cuda.shared.array(32, int32); s[t] = n; cuda.syncthreads(); h = s[31 - t]",
    ),
    "a local array": (
        "int n",
        "int own[2]; own[t % 2] = n; own[1 - t % 2] = n; h = own[0];",
        "own = cuda.local.array(2, int32); own[t % 2] = n; own[1 - t % 2] = n; h = own[0]",
    ),
    "global memory": (
        "int n",
        "g[t] = n; __syncthreads(); h = g[31 - t];",
        "g[t] = n; cuda.syncthreads(); h = g[31 - t]",
    ),
    "a shuffle": ("int n", "h = __shfl_sync(~0u, n, 0);", "h = cuda.shfl_sync(0xFFFFFFFF, n, 0)"),
    "an atomic": ("int n", "atomicAdd(&g[t], n); h = g[t];", "cuda.atomic.add(g, t, n); h = g[t]"),
    "a vote": ("int n", "h = __any_sync(~0u, n);", "h = int(cuda.any_sync(0xFFFFFFFF, n > 0))"),
    "a float": ("float n", "h = (int)n;", "h = int(n)"),
    "an integer in a struct": ("Pair n", "h = (int)ceilf(n.count / 2.0f);", "h = int(math.ceil(n[0] / 2.0))"),
    "a float in a struct": ("Pair n", "h = (int)n.size;", "h = int(n[1])"),
    "a complex number": ("float2 n", "h = (int)n.y;", "h = int(n.imag)"),
}
ARGUMENTS = {
    "a float": float,
    "an integer in a struct": lambda n: (n, 0.5),
    "a float in a struct": lambda n: (0, float(n)),
}
BOTH = pytest.mark.parametrize("language", ["cuda", "python"])


def shifted(way, language, **settings):
    """A launch that writes `a[t + h]`, and a function from n to its arguments."""
    parameter, cpp, python = WAYS[way]
    source = (
        f"struct Pair {{ int count; float size; }};\n__global__ void k(int* a, int* g, {parameter}) {{\n"
        f"int t = threadIdx.x, h;\n{cpp}\na[t + h] = 1;\n}}"
        if language == "cuda"
        else f"def k(a, g, n):\n    t = cuda.threadIdx.x\n    {python}\n    a[t + h] = 1\n"
    )
    convert = ARGUMENTS.get(way, int)
    if way == "a complex number":
        convert = (lambda n: (0.0, float(n))) if language == "cuda" else (lambda n: n * 1j)
    launch = kl.compile(source, lang=language).launch(1, 32, **settings)
    return launch, lambda n: (np.zeros(32, np.int32), np.zeros(32, np.int32), convert(n))


@pytest.fixture
def work(monkeypatch):
    """Each check before a launch, and each program that is raised for XLA."""
    done = []

    def note(module, name, what):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, **more: done.append(what) or real(*args, **more))

    note(checking, "check_before_running", "check")
    note(in_place, "prepare", "compile")
    note(pure, "jitted_function", "compile")
    return done


def assert_only_the_second_is_refused(call, arguments):
    call(*arguments(0))
    args = arguments(20)
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        call(*args)
    assert not args[0].any()
    call(*arguments(0))


@BOTH
@pytest.mark.parametrize("way", WAYS)
def test_a_new_value_is_checked_however_it_reaches_an_index(way, language):
    assert_only_the_second_is_refused(*shifted(way, language))


def under_jit(launch, arguments):
    return lambda a, g, n: jax.jit(lambda a, g: launch.as_jax()(a, g, n))(a, g)


def precompiled(launch, arguments):
    launch.precompile(*arguments(20))
    return launch


ROUTES = {
    "as_jax": lambda launch, arguments: launch.as_jax(),
    "jit": under_jit,
    "precompile": precompiled,
    "tune": lambda launch, arguments: launch.tune(*arguments(0)),
}


@BOTH
@pytest.mark.parametrize("way", ["float arithmetic", "a float in a struct"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_new_value_is_checked_on_every_route(route, way, language):
    launch, arguments = shifted(way, language)
    assert_only_the_second_is_refused(ROUTES[route](launch, arguments), arguments)


@BOTH
def test_a_new_value_is_checked_before_it_reaches_a_gpu(host_gpu, language):
    assert_only_the_second_is_refused(*shifted("a float", language, backend="cuda"))


def test_a_sweep_finds_the_first_bad_value():
    launch, arguments = shifted("float arithmetic", "cuda")
    assert kl.sweep(lambda n: (launch, arguments(n)), range(-1, 3)).smallest_failure.value == 1


SAXPY = {
    "cuda": """__global__ void k(float* y, float* x, float a, int b) {
        y[threadIdx.x] += a * x[threadIdx.x] + b;
    }""",
    "python": "def k(y, x, a, b):\n    i = cuda.grid(1)\n    y[i] += a * x[i] + b\n",
}
CALLS = pytest.mark.parametrize("call", [lambda launch: launch, kl.Launch.as_jax], ids=["in place", "as_jax"])


@BOTH
@CALLS
def test_a_scalar_that_steers_nothing_costs_nothing(work, call, language):
    kernel = kl.compile(SAXPY[language])
    function = call(kernel.launch(1, 4, backend="xla"))
    for n in range(8):
        y = np.zeros(4, np.float32)
        (result,) = function(y, np.ones(4, np.float32), n / 2, n) or (y,)
        assert result.tolist() == [1.5 * n] * 4
    assert work == ["check", "compile"]
    assert len(kernel.specialisations) == 1


BELOW = "def k(y, limit):\n    i = cuda.grid(1)\n    if i < {}:\n        y[i] = 1\n"


@CALLS
@pytest.mark.parametrize(
    ("limit", "argument"), [("limit", float), ("limit[0] and i < limit[1]", lambda x: (4, x))]
)
def test_a_float_that_steers_is_checked_and_never_compiled_in(work, call, limit, argument):
    function = call(kl.compile(BELOW.format(limit)).launch(1, 4, backend="xla"))
    for x in [0.5, 1.5, 2.5, 3.5, 4.5, 0.5]:
        y = np.zeros(4, np.float32)
        (result,) = function(y, argument(x)) or (y,)
        assert result.sum() == min(math.ceil(x), 4)
    assert (work.count("check"), work.count("compile")) == (5, 1)


def test_a_float_is_new_if_its_bits_are(work):
    launch = kl.compile(BELOW.format("limit")).launch(1, 4, backend="xla")
    for x in [0.0, -0.0, math.nan] * 2:
        launch(np.zeros(4, np.float32), x)
    assert work.count("check") == 3


@pytest.mark.parametrize(
    ("limit", "argument"),
    [("limit", float), ("limit[1]", lambda x: (1, x)), ("limit.imag", lambda x: complex(1, x))],
    ids=["alone", "in a struct", "in a complex number"],
)
def test_once_checks_are_costly_a_float_is_checked_for_a_new_sign_or_exponent(
    monkeypatch, work, limit, argument
):
    monkeypatch.setattr(verdicts, "CHECKING_SECONDS", 0.0)
    launch = kl.compile(BELOW.format(limit)).launch(1, 4, backend="xla")

    def is_checked(x):
        work.clear()
        launch(np.zeros(4, np.float32), argument(x))
        return "check" in work

    assert all(is_checked(0.5 + n / 64) for n in range(verdicts.ALWAYS_CHECKED))
    new = [1.0, 0.25, -0.75, 0.0, -0.0, math.inf, -math.inf, math.nan]
    assert [x for x in [0.99, *new, 1.99, 0.3, -0.6, *new] if is_checked(x)] == new


def test_once_checks_are_costly_each_field_of_a_struct_still_counts(monkeypatch):
    monkeypatch.setattr(verdicts, "CHECKING_SECONDS", 0.0)
    kernel = kl.compile("def k(y, s):\n    if s[0] >= 0:\n        y[s[1]] = 1\n")
    launch, y = kernel.launch(1, 1, backend="xla"), np.zeros(3, np.int32)
    for step in range(2 * verdicts.ALWAYS_CHECKED):
        launch(y, (step, 2))
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        launch(y, (step, 3))


def test_a_field_that_steers_nothing_costs_nothing(work):
    launch = kl.compile("def k(y, s):\n    y[s[0]] = s[1]\n").launch(1, 1, backend="xla")
    y = np.zeros(2, np.float32)
    for step in range(8):
        launch(y, (1, step / 2))
        assert y.tolist() == [0, step / 2]
    assert work == ["check", "compile"]


@pytest.mark.parametrize("parameters", ["written, read", "read, written"])
def test_a_scalar_may_steer_only_when_arrays_overlap(work, parameters):
    source = f"def k(a, {parameters}, n):\n    written[0] = n\n    a[read[0]] = 1\n"
    launch = kl.compile(source).launch(1, 1, backend="xla")
    a, g = np.zeros(4, np.int32), np.zeros(1, np.int32)
    for n in (0, 20):
        launch(a, g.copy(), g.copy(), n)
    assert work.count("check") == 1
    launch(a, g, g, 0)
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        launch(a, g, g, 20)


def test_a_scalar_may_steer_only_while_an_array_is_unwritten(work):
    source = """__global__ void k(int* a, const int* g, float x) {
        int kept = g[0];
        a[0] = x > 0 ? kept : 0;
    }"""
    launch, a = kl.compile(source).launch(1, 1, backend="xla"), np.zeros(2, np.int32)
    launch(a, kl.cuda.device_array(1, np.int32), -1.0)
    launch(a, kl.cuda.to_device(np.zeros(1, np.int32)), -1.0)
    assert work.count("check") == 1
    with pytest.raises(kl.KernelError, match="uninit"):
        launch(a, kl.cuda.device_array(1, np.int32), 1.0)


@pytest.mark.parametrize("call", [lambda launch: launch, kl.Launch.as_jax], ids=["in place", "as_jax"])
def test_writes_that_agreed_by_luck_are_checked_for_each_new_value(call):
    launch = call(kl.compile("def k(a, x):\n    a[0] = cuda.threadIdx.x * x\n").launch(1, 32, backend="xla"))
    launch(np.zeros(1, np.float32), 0.0)
    with pytest.raises(kl.KernelError, match="race"):
        launch(np.zeros(1, np.float32), 2.0)


def test_a_choice_between_written_shared_values_costs_nothing(work):
    source = """def k(y, alpha):
    tile, t = cuda.shared.array(4, float32), cuda.threadIdx.x
    tile[t] = t
    cuda.syncthreads()
    y[t] = np.maximum(alpha * tile[3 - t], 0)
"""
    launch, y = kl.compile(source).launch(1, 4, backend="xla"), np.zeros(4, np.float32)
    for alpha in (-1.0, 0.5, 2.0):
        launch(y, alpha)
    assert (y.tolist(), sorted(work)) == ([6, 4, 2, 0], ["check", "compile"])


def test_an_integer_field_that_steers_nothing_costs_nothing(work):
    launch, y = kl.compile("def k(y, s):\n    y[s[0]] = s[1]\n").launch(1, 1, backend="xla"), np.zeros(2)
    for value in range(700, 706):
        launch(y, (1, value))
        assert launch.as_jax("y")(y, (1, value + 1))[1] == value + 1 == y[1] + 1
    assert sorted(work) == ["check", "check", "compile", "compile"]
