"""What "auto" chooses, and why."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import backends
from kraise_lab.gpu import driver
from tests.samples import workload

LARGE = 512
MATMUL = workload("matmul").PYTHON


@pytest.fixture(autouse=True)
def with_no_gpu(monkeypatch):
    monkeypatch.setattr(driver, "_found", "this test hides the GPU")


def auto(name, size, source=None):
    sample = workload(name)
    settings, args = sample.problem(size)
    return kl.compile(source or sample.PYTHON).launch(**settings, backend="auto", check=False), args


@pytest.fixture
def prepared(monkeypatch):
    """The name of each back end that is asked for code."""
    names = []
    for backend in backends.TABLE.values():

        def prepare(*args, name=backend.name, real=backend.prepare):
            names.append(name)
            return real(*args)

        monkeypatch.setattr(backend, "prepare", prepare)
    return names


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
@pytest.mark.parametrize("name", ["matmul", "matmul_tiled"])
def test_a_large_matrix_product_goes_to_xla(name, language):
    launch, args = auto(name, LARGE, getattr(workload(name), language))
    backend, reason = launch.choice(*args)
    assert (backend.name, "library calls" in reason) == ("xla", True)


@pytest.mark.parametrize(
    ("name", "size", "source", "reason"),
    [
        ("saxpy", 1 << 20, None, "no matrix product"),
        ("matmul", 40, None, "too small"),
        ("matmul", LARGE, MATMUL + "        if acc < 0: print(acc)\n", "it prints"),
        (
            "matmul",
            LARGE,
            MATMUL + "        while c[row, col] > 1: c[row, col] /= 2\n",
            "its data decide",
        ),
        (
            "matmul",
            LARGE,
            MATMUL.replace("acc += a[row, k] * b[k, col]", "acc = max(acc, acc / 2 + a[row, k] * b[k, col])"),
            "not mostly",
        ),
    ],
    ids=["no product", "small", "prints", "unbounded", "not a sum"],
)
def test_the_rest_goes_to_the_cpu(name, size, source, reason):
    launch, args = auto(name, size, source)
    choice = launch.choice(*args)
    assert choice.backend.name == "cpu" and reason in choice.reason


def test_a_launch_runs_where_its_choice_says_and_asking_compiles_nothing(prepared):
    launch, (c, a, b, _) = auto("matmul", LARGE)
    chosen = [launch.choice(c, a, b, np.int32(n)).backend.name for n in (8, LARGE, 1, 2, 3, 4, LARGE)]
    assert (chosen, prepared) == (["cpu", "xla", *["cpu"] * 4, "xla"], [])
    for n in (8, LARGE, 8, LARGE):
        launch(c, a, b, np.int32(n))
        np.testing.assert_allclose(c[:n, :n], a[:n, :n] @ b[:n, :n], rtol=1e-4)
    assert prepared == ["cpu", "xla"]


@pytest.mark.parametrize("name", ["cpu", "xla"])
def test_a_back_end_that_is_named_is_taken_with_no_reason(name):
    launch, args = auto("matmul", LARGE)
    assert launch.replace(backend=name).choice(*args) == (backends.TABLE[name], "")


def test_where_xla_is_missing_a_matrix_product_stays_on_the_cpu(monkeypatch):
    monkeypatch.setattr(backends.TABLE["xla"], "missing", lambda: "it is in its box")
    launch, args = auto("matmul", LARGE)
    assert launch.choice(*args).backend.name == "cpu"


def test_the_view_says_where_and_why():
    launch, args = auto("matmul", 40)
    view = launch.inspect(*args)
    assert view.backend == "cpu"
    assert view.verdict.endswith(f"ran on the CPU, as {launch.choice(*args).reason}.")
    assert launch.replace(backend="cpu").inspect(*args).verdict.endswith("ran on the CPU.")
