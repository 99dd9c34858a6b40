import sys

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.loading import compile_module

TWO = """
from numba import cuda

@cuda.jit(device=True)
def one():
    return 1

@cuda.jit
def first(y):
    y[0] = one()

@cuda.jit
def second(y):
    y[0] = 2
"""


def stored(kernel, dtype=np.int32):
    return kernel[1, 1].replay(np.zeros(1, dtype))[0][0]


def test_a_name_chooses_among_kernels():
    assert [stored(kl.compile(TWO, name)) for name in ("first", "second")] == [1, 2]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: kl.compile(TWO), "first, second"),
        (lambda: kl.compile(TWO, "frist"), "did you mean `first`"),
        (lambda: kl.compile(TWO, "one"), "device function"),
        (lambda: kl.compile(TWO, 1), "string"),
        (lambda: kl.compile("TILE = 4"), "no kernel"),
        (lambda: kl.compile(TWO, lang="rust"), "no language called 'rust'"),
        (lambda: kl.compile(TWO, defines=["N=1"]), "must map names"),
        (lambda: kl.compile("sum.cu"), r"kl\.load\('sum\.cu'\)"),
        (lambda: kl.compile(None), "got None"),
        (lambda: kl.compile(len), "builtin"),
        (lambda: kl.load("absent.cu"), "cannot read absent.cu"),
        (lambda: kl.load("."), "cannot read"),
        (lambda: kl.load(TWO), "kl.compile takes its text"),
        (lambda: kl.load("lesson.ipynb"), "is a notebook"),
        (lambda: kl.load(3), "name of a file"),
        (lambda: kl.compile("from numba import stencil\n@stencil\ndef f(x): return x"), "whole arrays"),
        (lambda: kl.compile("from numba.extending import overload"), "leaves out"),
    ],
)
def test_mistakes_are_named(attempt, words):
    with pytest.raises(kl.CompileError, match=words):
        attempt()


@pytest.mark.parametrize(
    "imports",
    [
        "from numba import cuda, int32",
        "from numba_cuda_mlir import cuda\nfrom numba_cuda_mlir.types import int32",
        "import numba\ncuda, int32 = numba.cuda, numba.types.int32",
        "import numba.cuda as cuda\nfrom numba.core.types import int32",
        "from numba import *",
        "from kraise_lab import cuda, int32",
        "",
    ],
)
def test_numba_need_not_be_installed(imports, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert stored(kl.compile(f"{imports}\n@cuda.jit\ndef k(y):\n    y[0] = int32(2.5)\n")) == 2
    assert sys.modules["numba"] is None


def test_the_top_level_runs_but_not_as_main():
    source = """
import numba
SIZE = sum(range(4))

@numba.njit(inline="always")
def twice(v):
    return 2 * v

def make(extra):
    @cuda.jit
    def inner(y):
        y[0] = twice(SIZE) + extra
    return inner

def main():
    raise SystemExit

kernel = alias = make(twice(50))
if __name__ == "__main__":
    main()
"""
    assert stored(kl.compile(source)) == 112


def test_an_error_at_the_top_level_has_its_line():
    with pytest.raises(kl.CompileError, match="ZeroDivisionError") as caught:
        kl.compile("\nTILE = 1 // 0\n")
    assert caught.value.line == 2


def test_defines_in_both_languages_and_on_a_function():
    def function(y):
        y[0] = N  # noqa: F821

    sources = [
        "N = 1\ndef k(y):\n    y[0] = N\n",
        "__global__ void k(int* y) { *y = N; }",
        function,
        cuda.jit(function),
    ]
    assert [stored(kl.compile(source, defines={"N": 9})) for source in sources] == [9] * 4


def test_a_template_with_its_headers(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "far.cuh").write_text("#define FAR 100\n")
    (tmp_path / "near.cuh").write_text("#define NEAR 10\n")
    (tmp_path / "k.cu").write_text(
        '#include "near.cuh"\n#include "far.cuh"\n'
        "template <class T, int N> __global__ void k(T* y) { *y = FAR + NEAR + N; }\n"
    )

    def load():
        return kl.load(tmp_path / "k.cu", name="k<float, 1>", include_dirs=[tmp_path / "include"])

    assert stored(load(), np.float32) == 111
    (tmp_path / "near.cuh").write_text("#define NEAR 20\n")
    assert stored(load(), np.float32) == 121


def test_a_python_file_imports_its_neighbours_afresh(tmp_path):
    (tmp_path / "math.py").write_text("raise SystemExit")
    (tmp_path / "k.py").write_text(
        "import math\nfrom kernel_helpers import f\nassert __file__.endswith('k.py')\n"
        "def k(y):\n    y[0] = f() + math.floor(0.5)\n"
    )
    for value in (1, 2):
        helper = f"from numba import cuda\n@cuda.jit(device=True)\ndef f():\n    return {value}\n"
        (tmp_path / "kernel_helpers.py").write_text(helper)
        assert stored(kl.load(tmp_path / "k.py")) == value
    assert "kernel_helpers" not in sys.modules


def test_a_cell_binds_its_functions_and_leaves_the_notebook():
    notebook = {"cuda": "someone else's", "STEP": 3}
    cell = "TILE = 4\ndef helper():\n    return STEP\ndef k(y):\n    y[cuda.grid(1)] = helper()\n"
    module = compile_module(cell, namespace=notebook)
    bindings = module.bindings()
    assert (list(bindings), module.kernel_names, module.constants()) == (["helper", "k"], ("k",), {"TILE": 4})
    assert bindings["helper"]() == stored(bindings["k"]) == 3
    assert notebook == {"cuda": "someone else's", "STEP": 3}


def test_a_kernel_of_real_numba():
    numba_cuda = pytest.importorskip("numba.cuda")
    from numba import float32

    def helper(v):
        return float32(v) / 2

    # Numba's decorator asks the driver for nothing until the first launch.
    half = numba_cuda.jit(device=True)(helper)

    @numba_cuda.jit(fastmath=True)
    def k(y):
        y[numba_cuda.grid(1)] = half(5)

    kernel = kl.compile(k)
    assert stored(kernel, np.float32) == 2.5
    assert kernel.options.fastmath
