"""The line magic."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.notebook import last_view
from tests.view.kernels import RACY_REVERSE_CUDA, SQUARE

FILL = "template <class T, int N> __global__ void fill(T* y) { y[threadIdx.x] = N + SHIFT; }"


@pytest.fixture(autouse=True)
def arrays(notebook):
    notebook.names.update(x=np.arange(16, dtype="f4"), y=np.zeros(16, "f4"))


def test_it_launches_an_earlier_cells_kernel_with_the_flags(notebook):
    notebook.run(f"%%gpukernel\nWIDTH = 8\n{SQUARE}")
    notebook.run('%gpukernel square[2, WIDTH](y, x) --expect "y=x**2"')
    assert last_view().comparisons[0].ok and notebook.names["y"][3] == 9
    assert last_view().launch.kernel is notebook.names["square"]
    notebook.run("%gpukernel square[1, n](y, x) --sweep n=14:18")
    assert last_view().sweep.smallest_failure.value == 17


def test_findings_have_the_lines_of_the_cell_that_holds_the_kernel(notebook):
    notebook.run(f"\n%%gpukernel\n{RACY_REVERSE_CUDA}")
    error = notebook.attempt("%gpukernel reverse<<<1, 16>>>(x) --strict")
    assert isinstance(error, kl.KernelError) and "7 |     x[t] = tile[15 - t];" in notebook.output
    assert last_view().output("key").metadata["kraise_lab"]["diagnostics"] == []


def test_a_template_and_a_macro_are_compiled_from_their_cell_and_bind_nothing(notebook):
    notebook.run(f"%%gpukernel -D SHIFT=10\n{FILL}")
    notebook.run("%gpukernel fill<float, 2><<<1, 16>>>(y)")
    assert (notebook.names["y"] == 12).all()
    notebook.run("%gpukernel fill<float, 3><<<1, 16>>>(y) -D SHIFT=20")
    assert (notebook.names["y"] == 23).all()
    notebook.run("%gpukernel fill<float, 3><<<1, 16>>>(y)")
    assert (notebook.names["y"] == 13).all()


def test_it_takes_any_kernel_and_a_functions_own_variables(notebook):
    notebook.names["other"] = kl.compile("SHIFT = 1\ndef add(y): y[cuda.grid(1)] += SHIFT")
    notebook.run(
        "def go(k, z):\n    %gpukernel k[1, 4](z) -D SHIFT=5\n    return z\nmade = go(other, np.ones(4))"
    )
    assert notebook.names["made"].tolist() == [6] * 4


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("", "needs a launch"),
        ("square", "needs a launch"),
        ("sqare[1, 1](y, x)", "did you mean `square`"),
        ("x[1, 1](y, x)", "is not a kernel"),
        ("square[1, 1](y, x) --lang cuda", "not in that language"),
    ],
)
def test_a_mistake_is_named(notebook, line, said):
    notebook.run(f"%%gpukernel\n{SQUARE}")
    error = notebook.attempt(f"%gpukernel {line}")
    assert isinstance(error, kl.LaunchError) and said in str(error)


def test_a_kernel_that_was_deleted_is_gone(notebook):
    notebook.run(f"%%gpukernel\n{SQUARE}")
    notebook.run("del square")
    assert "there is no kernel called `square`" in str(notebook.attempt("%gpukernel square[1, 1](y, x)"))
