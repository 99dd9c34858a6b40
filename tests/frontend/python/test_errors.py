"""Each error names the reason and the remedy, with its caret under the cause."""

import numpy as np
import pytest

from kraise_lab.errors import CompileError, LaunchError
from tests.frontend.python.harness import define, lower, refusal

PRELUDE = """\
import random, time
TABLE = np.arange(4)
def helper(a, b=1):
    return a + b
def nothing(a):
    pass
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def k(x, grid, n, fixed: kl.Const):
    i = cuda.grid(1)
"""
ARGS = np.zeros(4, np.float32), np.zeros((4, 4), np.int8), 4, np.zeros(4)

# The body, what the caret marks, and words of the message.
MISTAKES = [
    ("t = np.zeros(8)", "np.zeros(8)", "kernels cannot allocate", "cuda.local.array"),
    ("xs = []; xs.append(1)", "xs.append", "kernels cannot allocate", "cuda.local.array"),
    ("xs = [0] * 4; xs[i] = 1", "xs[i]", "kernels cannot allocate", "cuda.local.array"),
    ("xs = [0] * n", "[0] * n", "kernels cannot allocate"),
    ("xs = [v for v in x]", "[v for v in x]", "kernels cannot allocate"),
    ("xs = [1]; xs += [2]", "xs += [2]", "kernels cannot allocate"),
    ("d = {1: 2}", "{1: 2}", "a dictionary needs new memory"),
    ("y = x.copy()", "x.copy", "kernels cannot allocate"),
    ("y = x * 2", "x * 2", "on a whole array", "x[i]"),
    ("y = np.sqrt(x)", "np.sqrt(x)", "on a whole array"),
    ("y = x[x > 0]", "x > 0", "on a whole array"),
    ("y = x[grid[0]]", "x[grid[0]]", "indexing with an array"),
    ("x[n / 2] = 1", "x[n / 2]", "must be an integer", "`//`"),
    ("for j in range(n / 2): pass", "range(n / 2)", "must be an integer", "`//`"),
    ("for j in n: pass", "n", "range(n)"),
    ("x[i, 0] = 1", "x[i, 0]", "1-D array of float32", "2 indices"),
    ("x[i] = grid[i]", "x[i]", "must be a number", "an index for each axis"),
    ("x[i] = 1j", "x[i]", "real number", ".real"),
    ("x[i] = x.shape[1]", "x.shape[1]", "has 1 item", "one item for each axis"),
    ("x[i] = n[0]", "n[0]", "cannot be indexed", "order of the arguments"),
    ("n[0] = 1", "n[0]", "results through arrays"),
    ("x[i] = x(i)", "x(i)", "square brackets"),
    ("x[i] = x.size()", "x.size()", "remove the parentheses"),
    ("x[i] = x.length", "x.length", "len(x)"),
    ("x[i] = x.shpe[0]", "x.shpe", "`x.shape`"),
    ("x[i] = x[0] ^ 2", "x[0] ^ 2", "a power is written `**`"),
    ("x[i] = nothing(1)", "x[i]", "None", "without `return value`"),
    ("x[i] = helper()", "helper()", "helper(a, b) leaves out `a`"),
    ("x[i] = helper(1, 2, 3)", "helper(1, 2, 3)", "takes 2 arguments"),
    ("x[i] = helper(1, c=3)", "helper(1, c=3)", "no parameter `c`"),
    ("x[i] = helpre(1)", "helpre", "not defined", "`helper`"),
    ("x[threadIdx.x] = 1", "threadIdx", "cuda.threadIdx"),
    ("x[cuda.threadIdx] = 1", "x[cuda.threadIdx]", "cuda.threadIdx.x"),
    ("x[cuda.threadidx.x] = 1", "cuda.threadidx", "`cuda.threadIdx`"),
    ("x[cuda.threadIdx.w] = 1", "cuda.threadIdx.w", "x, y, z"),
    ("cuda.syncthreads", "cuda.syncthreads", "without calling it", "cuda.syncthreads()"),
    ("cuda.sync_threads()", "cuda.sync_threads", "`cuda.syncthreads`"),
    ("cuda.synchronize()", "cuda.synchronize", "cuda.syncthreads()"),
    ("cuda.syncthreads(1)", "cuda.syncthreads(1)", "too many arguments"),
    ("a, b = cuda.grid(1)", "a, b", "cannot unpack", "cuda.grid(2)"),
    ("x[cuda.grid(2) + 1] = 0", "cuda.grid(2) + 1", "unpack the tuple"),
    ("i = cuda.grid(4)", "cuda.grid(4)", "1, 2 or 3"),
    ("s = cuda.shared.array(n, float32)", "cuda.shared.array(n, float32)", "known when", "size 0"),
    (
        "s = cuda.shared.array(cuda.blockDim.x, float32)",
        "cuda.shared.array(cuda.blockDim.x, float32)",
        "known when",
    ),
    ("s = cuda.shared.array(8)", "cuda.shared.array(8)", "`dtype`"),
    ("s = cuda.local.array(8, 4)", "cuda.local.array(8, 4)", "needs a dtype"),
    ("s = cuda.local.array(0, int32)", "cuda.local.array(0, int32)", "positive size"),
    ("s = cuda.const.array_like(x)", "cuda.const.array_like(x)", "outside the kernel"),
    ("cuda.atomic.add(x[0], 1)", "cuda.atomic.add(x[0], 1)", "cuda.atomic.add(ary, idx, val)"),
    ("cuda.atomic.add(n, 0, 1)", "cuda.atomic.add(n, 0, 1)", "needs an array"),
    ("cuda.atomic.or_(x, 0, 1)", "cuda.atomic.or_(x, 0, 1)", "int32"),
    ("cuda.atomic.add(fixed, 0, 1)", "cuda.atomic.add(fixed, 0, 1)", "annotated Const"),
    ("part = fixed[1:]; part[0] = 1", "part[0]", "annotated Const"),
    ("TABLE[i] = 1", "TABLE[i]", "constant memory", "pass it as an argument"),
    ("x[1:] = x[:-1]", "x[1:]", "may overlap"),
    ("t = (1, 2); t[0] = 3", "t[0]", "cuda.local.array"),
    ("x[i] = random.random()", "random.random()", "xoroshiro128p"),
    ("x[i] = np.random.rand()", "np.random.rand", "xoroshiro128p"),
    ("x[i] = np.linalg.norm(x)", "np.linalg.norm", "cannot use `np.linalg.norm`"),
    ("x[i] = time.time()", "time.time()", "only on the host"),
    ("x[i] = math.sqr(2)", "math.sqr", "`math.sqrt`"),
    ("x[i] = 2**64", "2**64", "65 bits"),
    ("total += x[i]", "total", "read before it is assigned"),
    ("for v in x: total = total + v", "total", "read before it is assigned"),
    ("TABLE = TABLE[1:]", "TABLE", "hides the one outside"),
    ("x[0] = (x if n else 1)[0]", "x if n else 1", "on one path", "same type"),
    ("return x[i]", "return x[i]", "cannot return a value", "out[i] = x[i]"),
    ("print(x)", "print(x)", "one at a time"),
    ("print('%d' % i)", "'%d' % i", "cannot build strings"),
    ("print('{}'.format(i))", "'{}'.format(i)", "cannot build strings"),
    ("print(f'{x[0]:d}')", "f'{x[0]:d}'", "as `d`"),
    ("import math", "import math", "above the function"),
    ("with x: pass", "with x: pass", "cannot use `with`"),
    ("global count; count = 1", "global count", "cuda.atomic.add"),
    ("yield 1", "yield 1", "`yield`"),
]


@pytest.mark.parametrize(
    ("body", "marked", "words"), [(body, marked, words) for body, marked, *words in MISTAKES]
)
def test_mistakes(body, marked, words):
    error = refusal(f"{PRELUDE}    {body}\n", *ARGS)
    assert (error.line, error.span.text) == (11, marked), str(error)
    for word in words:
        assert word in f"{error.message} {error.hint}"


def test_the_whole_message():
    text = "def scratch():\n    return np.zeros(8)\ndef k(x):\n    x[0] = scratch()[0]\n"
    assert str(refusal(text, np.zeros(1))).split("\n") == [
        "`np.zeros` needs new memory, and kernels cannot allocate",
        "--> <test>:2",
        "2 |     return np.zeros(8)",
        "  |            ^^^^^^^^^^^",
        "called from <test>:4",
        "4 |     x[0] = scratch()[0]",
        "  |            ^^^^^^^^^",
        "help: declare an array of fixed size with cuda.local.array(8, float32) for one thread or "
        "cuda.shared.array for a block, or make it on the host and pass it in",
    ]


def test_recursion_is_shown_once():
    error = refusal(f"{PRELUDE}    x[i] = fib(n)\n", *ARGS)
    assert "fib calls itself" in error.message
    assert [span.line for span in error.span.chain()] == [8, 11]


def test_a_variable_with_two_types_is_refused_where_it_is_read():
    error = refusal(
        "def k(x, n):\n    best = x\n    for v in x:\n        best = v\n    x[0] = best\n", np.zeros(1), 1
    )
    assert (error.line, error.message) == (
        5,
        "`best` is a 1-D array of float64 on one path and a float64 on another",
    )


def test_a_fault_in_a_library_routine_points_at_the_call():
    error = refusal("def k(x):\n    x[0, 0] = sum(x)\n", np.zeros((2, 2)))
    assert (error.line, error.span.text) == (2, "sum(x)")


def test_star_parameters():
    with pytest.raises(CompileError, match="plain names"):
        define("def k(*arrays):\n    pass\n")


def test_wrong_arguments():
    with pytest.raises(LaunchError, match="takes 1 argument, and got 2"):
        lower("def k(x):\n    pass\n", 1, 2)
    with pytest.raises(LaunchError, match="argument `x`"):
        lower("def k(x):\n    pass\n", np.array([None]))
