"""What people read: the tensor IR, the notes, the graph and StableHLO."""

import re

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import INTRINSICS
from kraise_lab.raising.emit import functions, scalars
from kraise_lab.raising.pipeline import is_a_term
from tests.raising.test_samples import case_launch, workload_launch
from tests.samples import CASES, workload

GOLDEN = {
    "matmul_tiled": ["c[i, j] = sum(k) a[i, k] * b[k, j]    # i < 40, j < 40, k < 40"],
    "transpose": ["b[i, j] = a[j, i]    # i < 96, j < 96"],
    "saxpy": ["y[i] = y[i] + a * x[i]    # i < 70001"],
    "self_dot": ["out[0] = out[0] + (sum(k) x[k] * x[k])    # k < 1000"],
    "softmax": [
        "t1[i] = max(k) x[i, k]",
        "y[i, j] = exp(x[i, j] - t1[i]) / (sum(p) exp(x[i, p] - t1[i]))    # i < 12, j < 1000, k < 1000, p < 1000",
    ],
}


def raised(name):
    launch, args = workload_launch(name, "PYTHON")
    return launch.raised(*args)


def line_of(name, text):
    return next(n for n, line in enumerate(workload(name).PYTHON.split("\n"), 1) if text in line)


@pytest.mark.parametrize("name", GOLDEN)
def test_tensor_listing(name):
    assert str(raised(name).tensor).splitlines() == GOLDEN[name]


@pytest.mark.parametrize(
    ("name", "text", "rule"),
    [
        ("matmul_tiled", "acc += ", "turn a loop's accumulator into a reduction"),
        ("matmul_tiled", "acc += ", "merge a reduction of reductions into one"),
        ("matmul_tiled", "sa[ty, tx] =", "use a stored value directly where it is read"),
        ("histogram", "atomic.add(mine", "merge private copies that are only ever combined"),
    ],
)
def test_the_rules_that_fired_are_listed_at_their_lines(name, text, rule):
    assert (rule, line_of(name, text)) in [(firing.name, firing.line) for firing in raised(name).rules]


def test_each_raise_keeps_its_own_lines_and_rules():
    body = "float s = 0; for (int k = 0; k < 99; ++k) s += x[k]; y[0] = s; }"
    for blank_lines in (0, 3, 0):
        source = "__global__ void k(float* y, const float* x) {" + "\n" * blank_lines + body
        result = kl.compile(source)[1, 1].raised(*np.ones((2, 99), np.float32))
        before = result.rules
        assert ("turn a loop's accumulator into a reduction", 1 + blank_lines, 1) in before
        assert {firing.line for firing in before} == {1 + blank_lines}
        assert result.stablehlo
        assert result.rules == before


def test_a_strategy_that_was_given_up_leaves_no_rule_behind():
    body = "float v = 1, s = 0; for (int k = 0; k < 5; ++k) { s += x[k]; v = v * v + x[k]; } y[0] = v + s;"
    launch = kl.compile(f"__global__ void k(float* y, const float* x) {{ {body} }}")[1, 1]
    result = launch.raised(*np.ones((2, 5), np.float32))
    assert "unrolled 5 times" in result.notes[1]
    assert not any("accumulator" in firing.name for firing in result.rules)


def test_no_tile_is_left_of_a_filter():
    assert "tile" not in str(raised("blur").tensor)


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("matmul_tiled", "acc += ", "dot_general"),
        ("matmul_tiled", "sa[ty, tx] =", "slice of a"),
        ("matmul_tiled", "syncthreads", "order"),
        ("collatz", "while", "stays general: a masked while loop, because its trip count"),
        ("histogram", "atomic.add(mine", "stays general: a combining scatter"),
        ("block_scan", "y[i]", "definition of y"),
        ("self_dot", "while", "unrolled 8 times"),
    ],
)
def test_notes(name, text, note):
    assert note in raised(name).notes[line_of(name, text)]


def test_stablehlo_carries_the_kernels_lines_and_no_paths():
    text = raised("matmul").stablehlo
    assert re.search(rf'dot_general.*loc\("[^"]*":{line_of("matmul", "acc += ")}:', text)
    assert ".py" not in text
    assert "#loc" not in text


def test_the_graph_runs_from_arguments_to_outputs():
    source = raised("softmax").graph().source
    assert all(label in source for label in ("x: f32[12000]", "max over 1000", "sum over 1000", "y (output)"))


def test_every_case_can_be_shown_whether_or_not_it_is_correct():
    for name in CASES:
        launch, args = case_launch(name)
        shown = launch.raised(*args)
        assert shown.notes, name
        assert shown.tensor.lines, name
        assert "digraph" in shown.graph().source


def test_a_long_chain_of_shared_terms_prints_short():
    source = (
        "def k(y):\n    h = cuda.grid(1)\n"
        + "    h = (h ^ (h >> 7)) * 31 % 65521\n" * 300
        + "    y[cuda.grid(1)] = h\n"
    )
    launch = kl.compile("from numba import cuda\n" + source).launch(grid=1, block=200)
    assert len(launch.code("tensor", np.zeros(200, np.int32))) < 100_000


def test_the_emitter_handles_every_intrinsic():
    elsewhere = {"select", "cast", "bitcast"}
    linear = {"sub", "neg", "not", "ne", "le", "gt", "ge"}

    def reaching(type):
        kept = (
            name
            for name, entry in INTRINSICS.items()
            if type not in entry.composite_for or is_a_term(name, type)
        )
        return {name for name in kept if type in INTRINSICS[name].accepts} - elsewhere

    assert reaching(Type.F32) == set(functions.FUNCTIONS)
    assert reaching(Type.I32) - linear == set(scalars.INTEGER)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        (
            "float a = 0; for (int j = 0; j < 200; ++j) a += x[j] * expf(x[(t + 3 * j) % 256]); y[t] = a;",
            "values computed from x",
        ),
        (
            "int lane = x[t]; y[t] = __shfl_sync(~0u, expf(x[t]), lane);",
            "a gather from values computed from x",
        ),
        ("extern __shared__ float s[]; s[int(x[t])] = t; __syncthreads(); y[t] = s[t];", "a scatter into"),
    ],
)
def test_notes_use_only_names_that_the_user_wrote(body, note):
    source = f"__global__ void k(float* y, const float* x) {{ int t = threadIdx.x; {body} }}"
    launch = kl.compile(source).launch(1, 64, shared_bytes=256)
    (text,) = launch.raised(np.zeros(64, np.float32), np.zeros(512, np.float32)).notes.values()
    assert note in text
    named = re.findall(r"(?:gather from|scatter into|slice of|definition of|store to) (\w+)", text)
    assert set(named) <= {"values", "intermediate", *re.findall(r"\w+", body)} - {"lane", "sent"}


def test_a_note_says_what_keeps_a_sum_from_being_a_matrix_product():
    body = (
        "float a = 0; for (int j = 0; j < 8; ++j) a += x[8 * threadIdx.x + j] * x[j] * m; y[threadIdx.x] = a;"
    )
    launch = kl.compile(f"__global__ void k(float* y, const float* x, float m) {{ {body} }}").launch(1, 8)
    assert "applied after the loop" in launch.raised(*np.zeros((2, 64), np.float32), 2.0).notes[1]
