"""Finding a function's source, running a module's top level, and text as people paste it."""

import importlib.util
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from kraise_lab import cuda, float32
from kraise_lab.errors import CompileError, Source
from kraise_lab.frontend import python
from kraise_lab.ir import ArrayType, ScalarType
from tests.frontend.python.harness import NAMES, define, execute, refusal, run

KERNEL = "# größe\n\ndef k(größe):\n    größe[0] = 2 * 21\n"
BROKEN = KERNEL.replace("2 * 21", "2 * wrong")


@pytest.mark.parametrize(
    "paste",
    [
        lambda text: textwrap.indent(text, "    "),
        lambda text: textwrap.indent(text, "\t").replace("    ", "\t"),
        lambda text: textwrap.indent(text, "  ").lstrip(),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n\n", "\n\f\n").rstrip(),
    ],
)
def test_pasted_text_keeps_its_meaning_and_its_positions(paste):
    assert run(paste(KERNEL), np.zeros(1)) == 42
    error = refusal(paste(BROKEN), np.zeros(1))
    assert (error.line, error.span.text) == (4, "wrong")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("print(\u201chello\u201d)", "curly quote"),
        ("x[0] = 1 \u2013 2", "type - instead"),
        ("x[0] =\u200b 1", "zero width space"),
        ("if x[0] > 0 && x[1] > 0: pass", "looks like C++"),
        ("  x[0] = 1", "four spaces"),
        ("x[0] = (1 +", "never closed"),
        ("break", "outside loop"),
    ],
)
@pytest.mark.parametrize("indent", ["", "    "])
def test_syntax_errors(line, words, indent):
    error = refusal(textwrap.indent(f"def k(x):\n    x[1] = 0\n    {line}\n", indent))
    assert error.line == 3
    assert words in str(error)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("TILE = 4\nWIDTH = TIEL + 2\n", 2, "`TILE`"),
        ("def size():\n    return 1 // 0\nN = size()\n", 2, "ZeroDivisionError"),
        ("\nimport sys\nsys.exit(3)\n", 3, "SystemExit"),
        ("import numba.experimental\n", 1, "numba.experimental"),
        ("N = cuda.grid(1)\n", 1, "only inside a kernel"),
        ("N = 1\0\n", 1, "null bytes"),
    ],
)
def test_a_failure_at_the_top_level(text, line, words):
    with pytest.raises(CompileError) as caught:
        execute(text)
    assert caught.value.line == line
    assert words in str(caught.value)


def test_defines_replace_assignments_and_what_follows_from_them():
    text = "R = 1\nWIDTH = 2 * R + 1\ndef k(out):\n    out[0] = T(WIDTH * SCALE)\n"
    module = python.execute(Source("<test>", text), NAMES, defines={"R": "3", "SCALE": 0.5, "T": "int32"})
    assert run(python.define(module["k"]), np.zeros(1)) == 3


def test_the_namespace_is_only_read():
    namespace = {"N": 2}
    assert python.execute(Source("<test>", "M = N + 1\nN = 5\n"), namespace)["M"] == 3
    assert namespace == {"N": 2}


def test_kernels_are_the_functions_that_nothing_calls():
    text = "def store(x): x[0] = 1\ndef unused(v): return v\ndef first(x): store(x)\ndef second(x): return\n"
    assert python.kernel_names(execute(text)) == ["first", "second"]


def test_a_function_in_a_file_with_a_closure():
    def make(size, combine):
        def kernel(out):
            """Text that starts
at the margin."""  # fmt: skip
            part = cuda.local.array(size, float32)
            part[size - 1] = 3
            out[0] = combine(part[-1], size)

        return python.define(kernel)

    kernels = make(2, lambda a, b: a + b), make(4, lambda a, b: a * b)
    assert [run(kernel, np.zeros(1)).item() for kernel in kernels] == [5, 12]
    assert (kernels[0].source.name, kernels[0].span.text) == (__file__, "def kernel(out):")


def test_lambdas_on_one_line_are_told_apart():
    text = """
f, g, h = lambda v: v + 1, lambda v: 7, (lambda n: lambda v: v * n)(10)
def k(out):
    out[:] = f(1), g(1), h(1)
"""
    assert run(text, np.zeros(3)).tolist() == [2, 7, 10]


def test_a_file_that_was_edited_since_its_import_is_not_trusted(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def k(out):\n    out[0] = 1\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def k(out):\n    out[0] = 22\n")
    with pytest.raises(CompileError, match="has changed since"):
        python.define(module.k)
    spec.loader.exec_module(module)
    assert run(python.define(module.k), np.zeros(1)) == 22


def test_a_function_with_no_source():
    exec("def k(out): pass", namespace := {})
    with pytest.raises(CompileError, match=r"kl\.compile"):
        python.define(namespace["k"])


def test_types_are_guessed_from_use():
    text = """
def row_total(table, r):
    row = table[r]
    return row[0] + row[1]
def k(bins, table, cube, keys, n):
    i = cuda.grid(1)
    if i < n and i < cube.shape[2]:
        cuda.atomic.add(bins, (keys[i], 0), row_total(table, i))
"""
    definition, int32 = define(text), np.dtype(np.int32)
    expected = [*(ArrayType(int32, rank) for rank in (2, 2, 3, 1)), ScalarType(np.dtype(np.int64))]
    assert definition.lower_without_arguments() is definition.lower(expected)


def test_a_guess_raises_only_what_no_types_would_mend():
    assert define("def k(points):\n    points[0].mass = 1\n").lower_without_arguments() is None
    with pytest.raises(CompileError, match="cannot allocate"):
        define("def k(x):\n    x[0] = np.zeros(3)[0]\n").lower_without_arguments()


def test_a_kernel_defined_on_the_command_line():
    script = (
        "from kraise_lab import cuda\n@cuda.jit\ndef k():\n    assert cuda.grid(1)\n"
        "print(k[1, 1].check().errors[0].lines)"
    )
    command = [sys.executable, "-c", script, "-c", "ignored"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "(4,)\n"
