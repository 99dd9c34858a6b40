"""What numba-cuda's documentation says that a kernel may use, beyond arithmetic on numbers."""

import enum

import numpy as np
import pytest

import kraise_lab as kl
from tests.frontend.python.harness import error_kinds, evaluate, outcome, refusal, run

X = np.array([[0.5, -1.5, 2.5], [3, np.nan, 0]])


def kernel(*lines, parameters="out, x"):
    return f"def k({parameters}):\n" + "".join(f"    {line}\n" for line in lines)


# Ufuncs

ON_FLOATS = (
    "sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh deg2rad radians "
    "rad2deg degrees log log2 log10"
)
ON_ANY = (
    "greater greater_equal less less_equal not_equal equal logical_and logical_or logical_xor logical_not "
    "maximum minimum fmax fmin"
)
ON_INTEGERS = "bitwise_and bitwise_or bitwise_xor invert bitwise_not left_shift right_shift"


@pytest.mark.parametrize(
    ("names", "x", "y"),
    [
        (f"{ON_FLOATS} {ON_ANY}", X, np.array([0.5, 2, np.nan])),
        (
            f"{ON_INTEGERS} {ON_ANY} add",
            np.array([[200, 0, 7], [1, 2, 255]], "u1"),
            np.array([[3], [1]], "u1"),
        ),
        (f"{ON_ANY} log2", np.array([[1 + 2j, 1 - 2j, 2], [3, np.nan, 1j]]), np.array([1 + 1j])),
    ],
    ids=["floats", "bytes", "complex"],
)
def test_a_ufunc_fills_its_output_as_numpy_does(names, x, y):
    ufuncs = [getattr(np, name) for name in names.split()]
    calls = (f"np.{f.__name__}({'x, ' + 'y, ' * (f.nin - 1)}out[{n}])" for n, f in enumerate(ufuncs))
    out = np.zeros((len(ufuncs), *x.shape), np.result_type(x, float))
    actual = run(kernel(*calls, parameters="out, x, y"), out, x, y)
    with np.errstate(all="ignore"):
        for ufunc, values in zip(ufuncs, actual, strict=True):
            np.testing.assert_allclose(values, ufunc(*(x, y)[: ufunc.nin]), rtol=1e-15, err_msg=str(ufunc))


def test_each_thread_may_call_a_ufunc_on_its_own_row(each_backend):
    text = kernel("i = cuda.grid(1)", "np.hypot(np.maximum(x[i], 0, out=out[i]), x[0, :1], out[i])")
    out = np.zeros_like(X)
    kl.compile(text).launch(1, 2)(out, X)
    np.testing.assert_allclose(out, np.hypot(np.maximum(X, 0), 0.5))


def test_a_ufunc_whose_shapes_do_not_fit_is_a_finding():
    assert error_kinds(kernel("np.sin(x, out)"), np.zeros(3), np.zeros(2)) == {"assertion"}


def test_threads_that_fill_one_output_race():
    assert error_kinds(kernel("np.add(x, cuda.grid(1), out)"), np.zeros(3), np.zeros(3), block=2) == {"race"}


# Whole arrays in one thread


@pytest.mark.parametrize(
    "expression",
    [
        "x[0].var() + np.std(x[:, 0])",
        "np.nansum(x) + np.nanprod(x[:, 1]) + np.nanmean(x)",
        "np.nanmax(x) - np.nanmin(x) + np.amax(x[0])",
        "np.count_nonzero(x)",
        "x.argmax() + 10 * np.argmin(x[:, ::2]) + x[0].sum(axis=0)",
        "x.any() + 2 * np.all(x)",
        "x.T.flat[1] + x.flat[-4] + len(x.flat)",
        "x[1:, :1].item() + x.item(2) + x.item(0, 1)",
        "np.size(x) + np.ndim(x) + np.shape(x)[1] + np.reshape(x, (3, 2))[1, 0]",
        "sum(i * 10 + j for i, j in np.ndindex(x.shape))",
        "sum(index[1] * value for index, value in np.ndenumerate(x[:, ::2]))",
        "np.searchsorted(x[1, :2], 3) + 10 * np.searchsorted(x[1, :2], 3, side='right')",
        "np.searchsorted(x[1, :2], np.nan) + 10 * np.searchsorted(x[1, :2], np.nan, 'right')",
        "(1, 3, 2, 3).index(x[1, 0]) + 10 * (1, 3, 2, 3).count(x[1, 0])",
        "x[0, middle][0] + middle.stop",
    ],
)
def test_an_expression_on_an_array_means_what_it_does_in_numpy(expression):
    names = {"middle": slice(1, 2)}
    actual = run(kernel(f"out[0] = {expression}"), np.zeros(1), X, **names)[0]
    assert actual == pytest.approx(eval(expression, {"np": np, "x": X, **names}), rel=1e-15)


def test_numpy_adds_booleans_as_booleans_and_averages_integers_as_floats():
    text = kernel("out[0] = np.add(x[0] > 0, x[1] > 0)", "out[1] = x.mean()")
    assert run(text, np.zeros(2), np.int64([2**62] * 3)).tolist() == [1, 2**62]


def test_flat_is_written_in_order_and_checked():
    assert run(kernel("out.T.flat[x] = 1"), np.zeros((2, 3)), 1).tolist() == [[0, 0, 0], [1, 0, 0]]
    for index in (6, -7):
        assert error_kinds(kernel("out.flat[x] = 1"), np.zeros((2, 3)), index) == {"out-of-bounds"}


def test_an_operator_in_place_changes_an_array():
    text = kernel("operator.imul(out, x)", "operator.setitem(out, 0, operator.getitem(out, 1) + 1)")
    assert run(text, np.ones(3), 4).tolist() == [5, 4, 4]


# Enums and strings


class Cell(enum.Enum):
    empty, tree, fire = 0, 1, 5


class Edge(enum.Enum):
    wrap, clamp = "w", "c"


def test_a_member_of_an_enum_may_be_chosen_at_run_time():
    text = kernel(
        "i = cuda.grid(1)",
        "cell = Cell['fire'] if Cell(x[i]) is Cell.tree else Cell.empty",
        "edge = Edge.wrap if i else Edge.clamp",
        "out[i] = cell.value + 10 * (edge == Edge.wrap) + 100 * (edge.value == 'c')",
    )
    assert run(text, np.zeros(2), np.array([1, 5]), block=2, Cell=Cell, Edge=Edge).tolist() == [105, 10]
    assert error_kinds(text, np.zeros(1), np.array([2]), Cell=Cell, Edge=Edge) == {"assertion"}


def test_a_string_may_depend_on_the_path():
    lines = [
        "word = ''",
        "for n in range(5):",
        "    out[n] = len(word) + 10 * (word < 'fizz') + 100 * ('zz' in word) + 1000 * (not word)",
        "    out[n] += 10000 * (word in ('odd', 'even'))",
        "    word = ('fizz', 'buzz')[n // 2] if n % 3 == 0 else 'odd' if n % 2 else word",
        "    print(n, word)",
    ]
    wanted = np.zeros(5)
    exec("\n".join(lines), {"out": wanted, "print": lambda *_: None})
    result = outcome(kernel(*lines, parameters="out"), np.zeros(5))
    assert result.values[0].tolist() == wanted.tolist()
    assert result.printed == "0 fizz\n1 odd\n2 odd\n3 buzz\n4 buzz\n"


def test_a_member_of_an_enum_is_an_argument():
    text = kernel("out[0] = (x == Cell.fire) + 10 * (pair[1] is Cell.tree)", parameters="out, x, pair")
    launch = kl.compile(text, defines={"Cell": Cell})[1, 1]
    assert launch.replay(np.zeros(1), Cell.fire, (2.5, Cell.tree))[0] == 11


@pytest.mark.parametrize(("dtype", "prefix"), [("U4", ""), (">U4", ""), ("S4", "b")])
def test_strings_in_an_array(dtype, prefix, each_backend):
    lines = [
        "i = cuda.grid(1)",
        "word = words[i]",
        f"words[i] = {prefix}'too long' if i < 9 else {prefix}'too much'",
        f"out[i].size = len(word) + 10 * (word == {prefix}'ab') + 100 * (word < 'abc') + 1000 * bool(word)",
        "out[i].tag = word",
    ]
    launch = kl.compile(kernel(*lines, parameters="out, words")).launch(1, 4)
    words = np.array(["ab", "", "abcd", "a\0b"], dtype)
    out = np.zeros(4, np.dtype([("size", "i4"), ("tag", "U3")], align=True))
    replayed = launch.replay(out, words)
    launch(out, words)
    for results, changed in (replayed, (out, words)):
        assert results.tolist() == [(1112, "ab"), (100, ""), (1004, "abc"), (1103, "a\0b")]
        assert changed.astype("U4").tolist() == ["too "] * 4


# Memory


def test_a_record_argument_is_written_in_place():
    weights = kl.cuda.to_device(np.ones(1))

    @kl.cuda.jit
    def k(record):
        record.total = record.grid[1, 0] + weights[0] * record["grid"][0, 1]

    records = np.array([(0, [[1, 2], [3, 4]])] * 2, [("total", "f8"), ("grid", "f8", (2, 2))])
    k[1, 1](records[1])
    assert records["total"].tolist() == [0, 5]
    with pytest.raises(kl.LaunchError, match="read-only"):
        k[1, 1](kl.cuda.to_device(records)[0])


@pytest.mark.nvrtc
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float64])
def test_cache_hints_reach_the_ptx(dtype):
    launch = kl.compile(kernel("cuda.stwt(out, 0, cuda.ldcg(x, (1, 0)))"))[1, 1]
    ptx = launch.code("ptx", np.zeros(2, dtype), np.zeros((2, 2), dtype))
    assert "ld.global.cg" in ptx and "st.global.wt" in ptx


def test_cache_hints_load_and_store():
    text = kernel("cuda.stcg(out, 0, cuda.ldcs(x, (1, 0)))", "cuda.stwt(out, -1, cuda.ldcv(x[0], 2))")
    assert run(text, np.zeros(2, np.int8), X).tolist() == [3, 2]
    assert error_kinds(kernel("out[0] = cuda.ldca(x, 3)"), np.zeros(1), X[0]) == {"out-of-bounds"}


def test_types_under_cuda():
    assert evaluate("cuda.types.uint8(300) + cuda.types.bfloat16(0.3)")[0] == 44.25


@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("np.sin(x)", "np.sin(x, out)"),
        ("np.sin(x[0, 0], out[0])", "out[i] = np.sin(x)"),
        ("np.sin(x, out)", "as many axes"),
        ("np.sin(x[0], out.view(int64))", "array of floats"),
        ("np.hypot(x)", "np.hypot(x, y, out)"),
        ("x.sum(axis=0)", "np.sum(x[:, j])"),
        ("x.sort()", "loop"),
        ("x.ctypes.data", "pass x"),
        ("next(iter(x))", "`for` loop"),
        ("np.nditer(x)", "flat"),
        ("'abc'[0]", "bytes"),
        ("cuda.ldcg(x, 0)", "(i, j)"),
        ("cuda.ldcg(cuda.shared.array(2, int32), 0)", "index it"),
        ("cuda.local.array(2, int32, alignment=12)", "8, 16"),
        ("cuda.cg.this_thread_block()", "cuda.syncthreads()"),
        ("cuda.fp8.fp8_e5m2(1)", "bfloat16"),
        ("cuda.stream()", "on the host"),
    ],
)
def test_a_refusal_says_what_to_write(statement, remedy):
    error = refusal(kernel(statement), np.zeros(3), X)
    assert error.span.line == 2
    assert remedy in error.hint
