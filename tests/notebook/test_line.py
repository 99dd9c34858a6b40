import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kraise_lab as kl
from kraise_lab.notebook.flags import completions
from kraise_lab.notebook.line import parse_line
from tests.view.kernels import SQUARE

NAMES = {"x": np.ones((6, 4), "f4"), "y": np.zeros(8, "f4"), "n": 128, "sizes": (3, 64)}


@pytest.fixture(scope="module")
def kernel():
    return kl.compile(SQUARE)


@pytest.mark.parametrize(
    ("text", "grid", "block", "shared_bytes"),
    [
        ("square[4, 32](y, x)", (4, 1, 1), (32, 1, 1), 0),
        ("square<<<4, 32>>>(y, x);", (4, 1, 1), (32, 1, 1), 0),
        ("square [ (2, 3), (4, 5) ] (y, x)  # it's 2-D", (2, 3, 1), (4, 5, 1), 0),
        ("square<<<n >> 5, dim3(8, 2)>>>(y, x)", (4, 1, 1), (8, 2, 1), 0),
        ("square<<<1, 2 if n > 1 else 3, 256, 0>>>(y, x)", (1, 1, 1), (2, 1, 1), 256),
        ("square[1, 2, 0, 256](y, x)", (1, 1, 1), (2, 1, 1), 256),
        ("square[sizes](*[y], x=x)", (3, 1, 1), (64, 1, 1), 0),
        ("square[len({1, 2}), len('$n{n}]')](y, x)", (2, 1, 1), (6, 1, 1), 0),
        ("square[4,\N{NO-BREAK SPACE}32](y, x) \N{EN DASH}no-run", (4, 1, 1), (32, 1, 1), 0),
    ],
)
def test_each_spelling_keeps_its_own_order(kernel, text, grid, block, shared_bytes):
    launch, args = parse_line(text).evaluate(kernel, NAMES)
    assert (launch.grid, launch.block, launch.shared_bytes) == (grid, block, shared_bytes)
    assert args[0] is NAMES["y"] and args[1] is NAMES["x"]


def test_a_value_runs_to_the_next_known_flag(kernel):
    line = parse_line("square(y, x) --ndrange x.shape[0] * 2 --1 --block=len(' --strict ') --backend XLA")
    launch, _ = line.evaluate(kernel, NAMES)
    assert (launch.ndrange, launch.block, launch.backend) == ((13, 1, 1), (10, 1, 1), "xla")
    assert "--strict" not in line.flags


@pytest.mark.parametrize("name", ["reduce<float, 128>", "ns::k", "k<vec<int>, (1 > 2)>", "größe"])
@pytest.mark.parametrize("sizes", ["<<<1, 2>>>", "[1, 2]"])
def test_names_may_be_qualified_and_instantiated(name, sizes):
    line = parse_line(f"{name}{sizes}(a)")
    assert (line.kernel, line.configuration, line.arguments) == (name, "1, 2", "a")


def test_defines_are_python_where_they_can_be_and_otherwise_a_macros_text():
    line = parse_line("-D TILE=n // 4 -DT=float -D SCALE=0.5f -D FAST -D 'OP=a + b'")
    assert line.defined(NAMES, "cuda") == {
        "TILE": 32,
        "T": "float",
        "SCALE": "0.5f",
        "FAST": 1,
        "OP": "a + b",
    }
    assert parse_line("-D T=float32").defined({}) == {"T": kl.float32}


@pytest.mark.parametrize(
    ("text", "values"), [("n=1:200", range(1, 201)), ("n = 32 : n * 2 : 32", range(32, 257, 32))]
)
def test_a_sweep_includes_both_ends(text, values):
    assert parse_line(f"k[1, 1]() --sweep {text}").swept(NAMES) == ("n", values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("square[4, 32]", "needs its arguments"),
        ("square[4, 32](y, x", "`\\)` is missing"),
        ("square[4, 32)(y, x)", "closes nothing"),
        ("square<<4, 32>>(y, x)", "between `<<<` and `>>>`"),
        ("square[4](y, x)", "not a grid and a block"),
        ("square(y, x)", "a grid and a block, or --ndrange"),
        ("square[4, 32](y, z)", "NameError: name 'z'"),
        ("square[4, 32](y,, x)", "not a Python expression"),
        ("square[4, 32](y)", "`x` is missing"),
        ("square[n / 32, 32](y, x)", "divide with //"),
        ("square[4, 32](y, x) --block 8", "gives no grid and block"),
        ("square[4, 32](y, x) --no-rum", "did you mean --no-run"),
        ("square(y, x) --ndrange n --stirct", "did you mean --strict"),
        ("square[4, 32](y, x) --backend tpu", "choose from auto, cpu, xla, cuda"),
        ("square[4, 32](y, x) --backend", "needs a value"),
        ("square[4, 32](y, x) --strict yes", "takes no value"),
        ("square[4, 32](y, x) --gpu T4 --gpu L4", "given twice"),
        ("square[4, 32](y, x) --gpu H10", "did you mean H100"),
        ("square[4, 32](y, x) --expect 'y=x", "never closed"),
        ("square[4, 32](y, x) --expect y", "a name and a value"),
        ("square[4, 32](y, x) --expect z=x", "name one of y, x"),
        ("square[4, 32](y, x) --sweep n=9:1", "holds no value"),
        ("square[4, 32](y, x) --sweep n=1:2.5", "must be integers"),
        ("square[4, 32](y, x) --sweep n=1:10**30", "at most 100,000"),
        ("square[4, 32](y, x) --help", "the flags are"),
        ("--no-run square[4, 32](y, x)", "must come before the flags"),
        ("--gpu T4 square<<<4, 32>>>(y, x)", "must come before the flags"),
        ("--ndrange 4", "needs a launch"),
        pytest.param("square[4, 32](" + "(" * 400 + ")" * 401, "not a Python expression", id="nested"),
    ],
)
def test_a_mistake_is_named(kernel, text, message):
    with pytest.raises(kl.LaunchError, match=message):
        use(text, kernel)


def use(text, kernel):
    line = parse_line(text)
    line.defined(NAMES), line.swept(NAMES)
    _, args = line.evaluate(kernel, NAMES)
    return line.expectations(kernel, args, NAMES)


WHOLE = 'square<<<n // 32, (32, 1)>>>(y, x[0]) --expect "y[:4]=x[0]" --sweep n=1:9 -D A=2 --gpu T4 --strict'


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(WHOLE)), st.integers(0, 12), st.text("()[]<>{}'\"=:,-# \\x1\0é", max_size=3))
def test_a_mangled_line_works_or_is_refused_in_our_own_words(kernel, at, dropped, inserted):
    try:
        assert len(use(WHOLE[:at] + inserted + WHOLE[at + dropped :], kernel)) <= 1
    except kl.KraiseError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("k[1, 2](x) --no", ["--no-run", "--no-check"]),
        ("k[1, 2](x) --no-run --no", ["--no-check"]),
        ("k[1, 2](x) --backend ", ["auto", "cpu", "xla", "cuda"]),
        ("k[1, 2](x) --gpu rtx4", ["RTX4090"]),
        ("k[1, 2](x", []),
    ],
)
def test_completions(typed, offered):
    assert completions(typed) == offered
