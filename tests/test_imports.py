import subprocess
import sys

import pytest

import kraise_lab as kl


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_checking_a_python_kernel_loads_no_heavy_library():
    assert (
        run("""
import sys, numpy as np, kraise_lab as kl
from kraise_lab import cuda, float32
assert kl.compile("from numba import cuda\\ndef k(y): y[0] = 1")[1, 1].check(np.zeros(1)).ok
print(*{"jax", "clang", "matplotlib", "IPython", "llvmlite", "numba"} & set(sys.modules))
""")
        == []
    )


def test_only_a_plot_loads_matplotlib_and_none_of_its_figures():
    assert run("""
import sys, numpy as np, kraise_lab as kl
kernel = kl.compile("def k(y): y[cuda.grid(1)] = cuda.grid(1)")
print("by index" in kernel[1, 8].inspect(np.zeros(8)).html(), "matplotlib" in sys.modules)
print("by index" in kernel[1, 128].inspect(np.zeros(128)).html(), "matplotlib.figure" in sys.modules)
""") == ["False", "False", "True", "False"]


def test_the_table_of_back_ends_loads_none_of_their_libraries():
    loaded = run("""
import sys, kraise_lab as kl
from kraise_lab import backends
assert kl.Kernel and "ptx" in backends.stages()
print(*sys.modules)
""")
    assert {"jax", "clang", "matplotlib", "llvmlite", "cuda.bindings"}.isdisjoint(loaded)


def test_every_public_name_exists():
    assert [name for name in kl.__all__ if not hasattr(kl, name)] == []
    assert [name for name in kl.cuda.__all__ if not hasattr(kl.cuda, name)] == []


OURS = """
import numpy as np, kraise_lab as kl
y = np.zeros(1, np.int64)
launch = kl.compile("def k(y): y[0] = 2**40")[1, 1]
launch(y)
print(y[0] == 2**40, "s_endpgm" in launch.code("gcn", y))
"""
THEIRS = """
import jax.numpy as jnp, numba
print(numba.njit(lambda: 3)() == 3, jnp.arange(2).dtype == "int32")
"""


@pytest.mark.parametrize("program", [OURS + THEIRS, THEIRS + OURS], ids=["before", "after"])
def test_numba_and_jax_work_in_the_same_process(program):
    pytest.importorskip("numba")
    assert run(program) == ["True"] * 4
