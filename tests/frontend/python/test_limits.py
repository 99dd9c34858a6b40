"""Large sources compile, absurd ones are refused, and damaged ones never give a library's error."""

import ast
import random
import re

import numpy as np
import pytest

from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.frontend import python
from kraise_lab.frontend.python import library
from tests import samples
from tests.frontend.python import test_control_flow
from tests.frontend.python.harness import execute, lower, refusal, run

pytestmark = pytest.mark.timeout(120)


def kernel(body):
    return "def k(x, n):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def chain_of_elifs(count):
    return "if n == 0: x[0] = 0\n" + "\n".join(f"elif n == {i}: x[0] = {i}" for i in range(1, count))


LONG_CHAIN = kernel(chain_of_elifs(5000))


def python_parses(text):
    """How deep its parser goes depends on the version."""
    try:
        ast.parse(text)
    except (RecursionError, MemoryError):
        return False
    return True


def doubling_calls(depth):
    helpers = "".join(f"def f{i + 1}(v): return f{i}(v) + f{i}(v + 1)\n" for i in range(depth))
    return "def f0(v): return v * v\n" + helpers + kernel(f"x[0] = f{depth}(n)")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x[0] = " + " + ".join(["n"] * 500), 3500),
        (chain_of_elifs(90), 7),
        ("\n".join(f"if n == {i}:\n    x[0] = {i}\n    return" for i in range(90)), 7),
        ("if " + " or ".join(f"n == {i}" for i in range(300)) + ": x[0] = 1", 1),
        (
            "".join(f"{' ' * d}a{d} = 0.0\n{' ' * d}for i{d} in range(1):\n" for d in range(12))
            + " " * 12
            + "x[0] += 1",
            1,
        ),
    ],
    ids=["sum", "elif", "returns", "or", "loops"],
)
def test_large_kernels_compile(body, expected):
    assert run(kernel(body), np.zeros(1), 7) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * 1_000_001, "the limit is 1,000,000"),
        (kernel(chain_of_elifs(120)), "nest more than 100 deep"),
        (LONG_CHAIN, "nest more than 100 deep" if python_parses(LONG_CHAIN) else "too deeply"),
        (kernel("x[0] = " + "-" * 900 + "n"), "too deeply"),
        (kernel("x[0] = " + "(" * 500 + "n" + ")" * 500), "too many nested parentheses"),
        (doubling_calls(40), "calls nest more than 32 deep"),
        (doubling_calls(30), "grows past"),
        (
            kernel("".join(f"{' ' * depth}for a in (1,) * 64:\n" for depth in range(4)) + "    pass"),
            "grows past",
        ),
        (kernel("t = (n,) * 10**9"), "at most 65,536 items"),
        (kernel("t = n\n" + "t = (t, t)\n" * 60 + "print(t)"), "at most 65,536 items"),
        (kernel("t = (n,)\nfor i in range(n): t = (t,)\nx[0] = t"), "on one path"),
        (kernel("t = tuple(1 for i in range(60000) for j in range(60000) if False)"), "grows past"),
        (kernel("for v in (n,) * 5000: pass"), "at most 4,096 trips"),
        (kernel("t = cuda.local.array((1024, 1024), float32)"), "a thread may have 524,288"),
        (kernel("t = cuda.shared.array((1 << 40, 1 << 40), float32)"), "more than any GPU"),
        (kernel("print(*(n,) * 33)"), "at most 32 numbers"),
        ("BIG = np.zeros(1 << 20)\n" + kernel("x[0] = BIG[n]"), "pass it as an argument"),
        ("L = []\nL += [L, L, L]\n" + kernel("x[0] = L[0]"), "too deeply nested"),
    ],
    ids=lambda value: value if value and len(value) < 32 else "",
)
def test_absurd_kernels_are_refused(text, words):
    assert words in str(refusal(text, np.zeros(1), 7))


def mutated(text, words, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.choice([n for n, token in enumerate(tokens) if not token.isspace()])
        tokens[at] = rng.choice(
            words if tokens[at][0].isalnum() else [*"+-*/%<>,.:()[]=&@", "**", "//", " ", " is "]
        )
    text = "".join(tokens)
    return text[: rng.randrange(len(text))] if rng.random() < 0.05 else text


def damage(seed, count):
    """How many of the damaged sources still compiled."""
    rng, compiled = random.Random(seed), 0
    originals = [
        (w.PYTHON.replace(f"def {w.KERNEL}", "def k"), w.problem(w.SIZES["test"])[1])
        for w in map(samples.workload, samples.BASIC_WORKLOADS)
    ] + [
        (text, (np.zeros(4), np.zeros(4, int), 4))
        for text in test_control_flow.KERNELS.values()
        if "30000" not in text
    ]
    odd = [
        "None",
        "'text'",
        "1.5",
        "1j",
        "()",
        "...",
        "[]",
        "cuda",
        "math",
        "float32",
        "range(3)",
        "True",
        "-1",
        "0",
    ]
    for _ in range(count):
        text, args = rng.choice(originals)
        head, mark, body = text.partition("def ")
        body = mutated(body, re.findall(r"\w+", body) + odd * 4, rng)
        try:
            if kernel := execute(head + mark + body).get("k"):
                definition = python.define(getattr(kernel, "py_func", kernel))
                lower(definition, *args)
                definition.lower_without_arguments()
                compiled += 1
        except (CompileError, LaunchError) as error:
            assert isinstance(error, LaunchError) or error.line, body
        except Exception as error:
            error.add_note(body)
            raise
    return compiled


def test_damaged_sources_compile_or_are_refused():
    assert 20 < damage(seed=0, count=600) < 300


OPERANDS = [
    "n", "n > 0", "x[0]", "float16(n)", "uint64(n)", "int8(n)", "n * 1j", "0", "-1", "2.5", "math.nan",
    "math.inf", "2**64 - 1", "True", "None", "'text'", "...", "()", "(n, 1.5)", "(x, x)", "[1, 2]", "x",
    "x[::2]", "grid", "cell", "rows", "rows[0]", "range(n)", "zip(x, x)", "float32", "int", "cuda.shared",
    "cuda.threadIdx", "k", "lambda *a: n", "slice(n)", "f'{n}'", "TABLE", "cuda.int2(1, n)", "np.void",
    "n if n else None", "x if n else None", "(n or None, 1)",
]  # fmt: skip
OPERATORS = ["+", "*", "/", "//", "**", "<<", "&", "@", "<", "==", "in", "is", "or"]
FORMS = [
    *(f"print({{}} {operator} {{}})" for operator in OPERATORS),
    *(f"print({{}}.{name})" for name in ("real", "imag", "shape", "T", "x", "dtype", "sum()", "view(int8)")),
    "print(-{}, ~{})", "print({}[{}])", "print({}[{}, {}])", "print({}[{}:{}])", "{}[{}] = {}",
    "{}[{}] += {}", "{}.x = {}", "a, b = {}", "a, *b = {}", "print({}({}))", "print({} if {} else {})",
    'print(f"{{{}}}")', "for v in {}: print(v)", "a = {}\nwhile n: a = {}\nprint(a)",
    "a = {}\nif n: a = {}\nprint(a)", "kl.block_scan({}, {}, {}, {})", "kl.block_reduce({})",
    "kl.warp_reduce({}, {})",
]  # fmt: skip


def misuse(seed, count):
    """Gives functions and operators operands of every kind. How many of the kernels compiled."""
    rng, compiled = random.Random(seed), 0
    names = [name for name in library.FUNCTIONS if not name.startswith(("internal.", "literal_"))]
    names = [name for name in names if not re.search(r"libdevice|x\d$", name) or rng.random() < 0.1]
    args = np.zeros(2), 7, np.zeros((2, 2), np.int32), np.zeros((), np.float32), np.zeros(2, [("x", "f4")])
    for _ in range(count):
        name = re.sub(r"^(array|number)\.", "{}.", rng.choice(names))
        form = rng.choice(
            [f"v = {name}({', '.join(['{}'] * rng.choice([1, 1, 2, 2, 3]))})", rng.choice(FORMS)]
        )
        body = form.format(*(f"({rng.choice(OPERANDS)})" for _ in range(4)))
        try:
            lower("TABLE = np.ones(3)\n" + kernel(body).replace("n)", "n, grid, cell, rows)", 1), *args)
            compiled += 1
        except CompileError as error:
            assert error.line and not error.span.source.builtin, body
        except Exception as error:
            error.add_note(body)
            raise
    return compiled


def test_misused_functions_compile_or_are_refused():
    assert 50 < misuse(seed=0, count=1500) < 750
