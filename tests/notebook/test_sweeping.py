"""What a sweep and `--expect` say, where a plain tick would mislead."""

import pytest

import kraise_lab as kl
from kraise_lab.view.series import series_of
from kraise_lab.view.verdict import verdict
from tests.view.kernels import SQUARE, SQUARE_CUDA

SCALED = "def k(y):\n    y[cuda.grid(1)] = n\n"
TILED = "__global__ void k(float* y) { y[threadIdx.x] = TILE; }"


@pytest.fixture(autouse=True)
def arrays(notebook):
    notebook.run(
        "x = np.arange(64, dtype='f4')\ny = np.zeros(64, 'f4')\nn = 3\nrng = np.random.default_rng(0)"
    )


def tone(view):
    return verdict(view.study).tone


@pytest.mark.parametrize(
    ("line", "body", "varies"),
    [
        ("square<<<2, 32>>>(y, x, x.size)", SQUARE_CUDA, False),
        ("square<<<2, 32>>>(y, x, n * 0 + 64)", SQUARE_CUDA, False),
        ("square[2, 32](y, rng.random(64, 'f4'))", SQUARE, False),
        ("k<<<1, 64>>>(y) -D TILE=4 -D UNUSED=n", TILED, False),
        ("square<<<2, 32>>>(y, x, n)", SQUARE_CUDA, True),
        ("square[2, 32](y, x + n)", SQUARE, True),
        ("square[2, 32](y, n * rng.random(64, 'f4'))", SQUARE, True),
        ("square[1, n](y[:n], x)", SQUARE, True),
        ("k<<<1, 64>>>(y) -D TILE=n", TILED, True),
        ("k[1, 64](y)", SCALED, True),
    ],
)
def test_a_sweep_passes_only_if_its_launches_differ(notebook, line, body, varies):
    view = notebook.launch(f"{line} --sweep n=1:3 --no-run", body)
    assert (view.sweep.ok, tone(view)) == ((True, "ok") if varies else (False, "warning"))
    assert ("nothing varied" in view.verdict, "Use it in the launch" in str(view)) == (not varies,) * 2


def test_a_sweep_with_warnings_names_them_and_shows_the_smallest(notebook):
    body = "def k(y):\n    y[cuda.threadIdx.x] = 1\n"
    view = notebook.launch("k[m // 32, 32](y[:32]) --sweep m=32:128:32", body)
    assert tone(view) == "warning" and "has warnings for 3, from m = 64" in view.verdict and view.ran
    assert "3 of 4 values of m have warnings (same-value-race): 64 to 128 in steps of 32." in str(view)
    assert "With m = 64, the smallest that has a warning:\n\nwarning[same-value-race]" in str(view)
    kernel, y = notebook.names["k"], notebook.names["y"][:32]
    assert "2 of 3 values have warnings; the smallest is 2" in str(
        kl.sweep(lambda m: (kernel[m, 32], [y]), [3, 2, 1])
    )
    assert not kl.sweep(lambda m: (kernel[1, 32], [y]), [1, 2]).ok


@pytest.mark.parametrize(("first", "expected"), [(63, "error"), (1, "warning")])
def test_an_interrupted_sweep_shows_what_it_had_found(notebook, first, expected):
    notebook.run(f"def size():\n    if n == {first + 4}:\n        raise KeyboardInterrupt\n    return n")
    error = notebook.attempt(
        f"%%gpukernel square[1, size()](y[:n], x) --sweep n={first}:{first + 9}\n{SQUARE}"
    )
    view = kl.notebook.magic.installed().view
    assert isinstance(error, KeyboardInterrupt) and tone(view) == expected
    assert "stopped early, after 4 of 10 values of n" in notebook.output
    assert ("n = 65 is the smallest that fails" in notebook.output) == (expected == "error")
    assert notebook.names["n"] == 3 and not notebook.names["y"].any()


@pytest.mark.parametrize(
    ("launch", "expect", "ok", "note"),
    [
        (
            "(y, a)",
            "y=x**2",
            False,
            "right of `--expect`, `x` is the notebook's `x`, and not the kernel's parameter",
        ),
        (
            "(y, x=-x)",
            "y=x**2",
            True,
            "`x` is the notebook's `x`, and not the kernel's parameter `x`, which was given `-x`.",
        ),
        (
            "(a, x)",
            "y=x**2",
            True,
            "left of `--expect`, `y` is the kernel's parameter `y`, which was given `a`, and not",
        ),
        ("(x, y)", "x=y**2", True, "left of `--expect`, `x` is the notebook's `x`, and not"),
        ("(y, x[:])", "y=x**2", True, ""),
        ("(y, a)", "y=[x * x for x in a]", True, ""),
    ],
)
def test_expect_says_which_of_two_things_a_name_meant(notebook, launch, expect, ok, note):
    notebook.run("a = x + 1")
    view = notebook.launch(f'square[2, 32]{launch} --expect "{expect}"', SQUARE)
    assert view.comparisons[0].ok == ok
    assert note in str(view) and ("--expect" in str(view)) == bool(note)


def test_the_mismatches_of_a_slice_are_marked_in_the_whole_array(notebook):
    view = notebook.launch('square[2, 32](y, x) --expect "y[1:5]=[1, 4, 0, 16]"', SQUARE)
    [series] = series_of(view.study.run, "y", view.study.run.result.values, 0)
    assert series.wrong.nonzero()[0].tolist() == [3]
