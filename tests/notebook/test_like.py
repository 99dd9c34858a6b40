"""``--like``."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.notebook import last_view
from kraise_lab.notebook.variants import Variant, resized
from tests.view.kernels import SQUARE

PAIRS = """
def pairs(out, a):
    i = cuda.grid(1)
    if 2 * i + 1 < a.size:
        out[2 * i] = a[2 * i] ** 2
        out[2 * i + 1] = a[2 * i + 1] ** 2
"""
POWER = """
template <int N> __global__ void power(float* y, const float* x) {
    y[threadIdx.x] = N == 2 ? x[threadIdx.x] * x[threadIdx.x] : 0;
}"""


@pytest.fixture(autouse=True)
def arrays(notebook):
    notebook.names.update(x=np.arange(16, dtype="f4"), y=np.zeros(16, "f4"))
    notebook.run(f"%%gpukernel\n{SQUARE}")


@pytest.mark.parametrize(
    "like",
    [
        '"square[2, 8](y, x)"',
        "square<<<2, 8>>>(z, x)",
        '"square(y, x) --ndrange 16"',
        '"y=square.forall(16)(y, x=x)"',
        '"out = naive(z, x)"',
    ],
)
def test_the_other_launch_may_be_spelled_in_any_way_and_changes_nothing(notebook, like):
    notebook.run("z, naive = y.copy(), square[1, 16]")
    view = notebook.launch(f"pairs[1, 8](y, x) --like {like}", PAIRS)
    assert [item.verdict for item in view.comparisons] == ["equal"] and "result as expected" in view.verdict
    assert notebook.names["y"][3] == 9 and not notebook.names["z"].any()
    assert view.study.run.like.launch.kernel.name == "square" and not view.study.run.like.args[0].any()


def test_a_template_is_found_in_the_same_cell_or_an_earlier_one(notebook):
    view = notebook.launch('power<3><<<1, 16>>>(y, x) --like "power<2><<<1, 16>>>(y, x)"', POWER)
    assert view.comparisons[0].wrong == 15
    error = notebook.attempt('%gpukernel square[1, 16](y, x) --like "power<4><<<1, 16>>>(y, x)" --strict')
    assert isinstance(error, kl.KernelError) and "y is wrong in 15 of 16" in str(error)


def test_a_sweep_evaluates_the_other_launch_for_each_value(notebook):
    line = 'pairs[1, 8](y[:n], x[:n]) --like "square[1, n](y[:n], x[:n])" --sweep n=2:6'
    view = notebook.launch(line, PAIRS)
    assert [trial.value for trial in view.sweep.failures] == [3, 5]
    assert view.comparisons[0].mismatches[0].index == (2,) and not notebook.names["y"].any()


def test_the_controls_keep_the_comparison(notebook):
    notebook.run('%gpukernel square[1, 12](y, x) --like "square[1, 16](y, x)"')
    run = last_view().study.run
    other = Variant((8, 1, 1), "cpu").run(resized(run, (8, 1, 1)))
    assert not run.result.comparisons[0].ok and other.result.comparisons[0].ok and other.like is run.like


@pytest.mark.parametrize(
    ("like", "message"),
    [
        ("sqare[1, 16](y, x)", "did you mean `square`"),
        ("square", "in --like, there is no launch"),
        ("square(y, x)", "needs a grid and a block"),
        ("square[1, 16](y)", "in --like, square(y, x) takes 2 arguments"),
        ("square[1, 16](y, x) --strict", "outside the quotes"),
        ("w=square[1, 16](y, x)", "'w' is not an array of square"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(notebook, like, message):
    error = notebook.attempt(f'%gpukernel square[1, 16](y, x) --like "{like}"')
    assert isinstance(error, kl.LaunchError) and message in str(error) and not notebook.names["y"].any()


def test_an_answer_that_an_earlier_cell_left_hides_no_missing_write(notebook):
    notebook.run("%gpukernel square[2, 8](y, x)")
    whole = notebook.launch('pairs[1, 8](y, x) --like "square[2, 8](y, x)"', PAIRS)
    short = notebook.launch('pairs[1, 7](y, x) --like "square[2, 8](y, x)"', PAIRS)
    assert whole.comparisons[0].ok and not short.comparisons[0].ok
    assert "wrong in 2 of 16" in str(short) and "out[14]" in str(short)
