"""What `make test-colab` alone runs, in real kernels with the installed wheel."""

import nbformat
import pytest
from nbconvert import HTMLExporter

from kraise_lab.notebook.handout import hand_out
from tests.colab.imitation import WIDGET, Kernel
from tests.course.lessons import NOTEBOOKS

pytestmark = pytest.mark.colab

NEIGHBOURS = """\
import jax, numba, numpy as np
print(numba.njit(lambda a: (a * a).sum())(np.arange(4.0)), end=" ")
print(jax.grad(lambda x: x * x)(3.0), jax.numpy.ones(1).dtype)
"""
EVERY_STAGE = """\
import kraise_lab as kl
launch, x = kl.compile("def f(x):\\n    x[cuda.grid(1)] *= 2")[1, 4], np.ones(4, "f4")
launch(x)
print(x.sum(), all(launch.code(stage, x) for stage in ("cpu", "stablehlo", "llvm", "ptx", "gcn")))
"""


def printed(outputs):
    return "".join(output.get("text") or "\n".join(output.get("traceback", ())) for output in outputs)


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_a_handed_out_lesson_runs_and_is_then_valid_on_github(name, tmp_path):
    hand_out(tmp_path, "kraise_lab-0-py3-none-any.whl")
    notebook = nbformat.read(tmp_path / name, 4)
    with Kernel.start(tmp_path) as kernel:
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = kernel.run(cell.source)
                failed = [o for o in cell.outputs if o.output_type == "error"]
                assert not failed, f"{cell.source}\n{printed(failed)}"
                assert not any(WIDGET in output.get("data", {}) for output in cell.outputs)
    assert kernel.opened_comms == []
    nbformat.validate(notebook)
    assert "kl-saved" in HTMLExporter().from_notebook_node(notebook)[0]


@pytest.mark.parametrize("first", [NEIGHBOURS, "import numpy as np"], ids=["before", "after"])
def test_numba_and_jax_work_beside_us(first, tmp_path):
    with Kernel.start(tmp_path) as kernel:
        kernel.run(first)
        assert printed(kernel.run(EVERY_STAGE)) == "8.0 True\n"
        assert printed(kernel.run(NEIGHBOURS)) == "14.0 6.0 float32\n"
