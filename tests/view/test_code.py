"""The IR panel: which lines light what, which numbers it shows, and what it cuts."""

import math
import re

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import ir
from kraise_lab.errors import BackendError, cell_name
from kraise_lab.ir import ops
from kraise_lab.loading import compile_module
from kraise_lab.versions import of_llvm
from kraise_lab.view.page import fragment
from kraise_lab.view.silent_lines import acting_through
from kraise_lab.view.source import tokens_by_line
from tests.raising.test_samples import LANGUAGES, case_launch, workload_launch
from tests.samples import BASIC_WORKLOADS
from tests.view.pages import page_of, panel, parsed, sum_view, words_of

HELPERS = {
    "python": """\
SCALE = 3.0
@cuda.jit(device=True)
def square(v):
    return v * v  # inner
@cuda.jit(device=True)
def length(a):
    return math.sqrt(square(a))  # outer
@cuda.jit
def k(y, z, x, n):
    i = cuda.grid(1)
    t = cuda.threadIdx.x  # index
    unused = x[i] * 7  # dead
    if n > 1000:
        z[i] = 5  # never
    y[i] = length(x[i]) * SCALE  # call
    z[i] = x[i] / x[31 - t]  # other
""",
    "cuda": """\
#define SCALE 3.0f
template <typename T> __device__ T square(T v) {
    return v * v;  // inner
}
__global__ void k(float* y, float* z, const float* x, int n) {
    auto length = [](float a) {
        return sqrtf(square(a));  // outer
    };
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int t = threadIdx.x;  // index
    float unused = x[i] * 7;  // dead
    if (n > 1000)
        z[i] = 5;  // never
    y[i] = length(x[i]) * SCALE;  // call
    z[i] = x[i] / x[31 - t];  // other
}""",
}
ARGS = (*np.ones((3, 32), "f4"), 32)


def helped(language, **options):
    lines = {line.split()[-1]: n for n, line in enumerate(HELPERS[language].split("\n"), 1) if line}
    return kl.compile(HELPERS[language], "k", **options).launch(1, 32, check=False), lines


def lit(listing, line):
    """The text that pointing at a line lights."""
    pieces = [
        text[part.start : part.end]
        for row, (text, lines) in enumerate(listing.rows)
        for part in listing.parts.get(row, [ir.listings.Part(0, len(text), lines)])
        if line in part.sources
    ]
    return "".join(pieces)


def live(view):
    return parsed(fragment([view.page(math.inf, ["code"])]))


def text_of(pane):
    rows = pane.select(".kl-code > span")
    return "".join(row.get_text().removeprefix(row.select_one(".kl-g").get_text()) for row in rows)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", BASIC_WORKLOADS)
def test_every_line_that_contributes_lights_something_in_every_stage(name, language):
    launch, args = workload_launch(name, language)
    program, raised = launch.bind(*args).program, launch.raised(*args)
    places = {op: ir.source_lines(ir.span_of(op), program) for op in program.body.walk()}
    barriers = {lines[0] for op, lines in places.items() if isinstance(op, ops.Barrier)}
    working = {
        line
        for op, lines in places.items()
        if not isinstance(op, ops.Barrier | ops.Reference)
        for line in lines
    }
    working -= {program.span.line}
    passes = {step.name: step.program for step in raised.steps[1:] if step.name != "Prepare"}
    stages = {stage: launch.listing(stage, *args) for stage in ("ir", "cuda", "llvm")}
    shown = {key: {n for lines in each.sources for n in lines} for key, each in (passes | stages).items()}
    shown["graph"] = {
        int(n) for c in re.findall(r'comment="?([\d ]+)', raised.graph().source) for n in c.split()
    }
    for key, lines in shown.items():
        assert working <= lines, key
        assert barriers <= lines if key in stages else lines <= working | {program.span.line}, key


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(("name", "adding"), [("self_dot", "+= part"), ("matmul_tiled", "acc +=")])
def test_the_line_that_sums_lights_the_sum(name, adding, language):
    launch, args = workload_launch(name, language)
    line = next(n for n, text in enumerate(launch.kernel.source.lines, 1) if adding in text)
    assert lit(launch.listing("tensor", *args), line).startswith("sum(k)")
    assert re.search(r"stablehlo\.(reduce|dot_general)", lit(launch.listing("stablehlo", *args), line))


def test_a_tree_of_integers_lights_its_sum_and_a_stored_constant_lights_its_readers():
    launch, args = case_launch("self_dot_int32_fixed")
    assert "sum(k)" in lit(launch.listing("tensor", *args), 14)
    launch = launch_of("s[t] = 3", "if t < 9:", "    s[t] = x[t]", "cuda.syncthreads()", "y[t] = s[31 - t]")
    assert "3.0" in lit(launch.listing("tensor", *ARGS[:2]), 4)


def launch_of(*body):
    """The body starts on line 4."""
    start = ["def k(y, x):", "s = cuda.shared.array(32, float32)", "t = cuda.threadIdx.x"]
    return kl.compile("\n    ".join([*start, *body])).launch(1, 32, check=False)


@pytest.mark.parametrize("stage", ["tensor", "stablehlo"])
def test_a_store_that_is_overwritten_lights_nothing_and_nor_does_what_fed_it(stage):
    launch = launch_of(
        "v = math.sin(x[t])", "s[t] = v", "s[t] = x[t] * 2", "cuda.syncthreads()", "y[t] = s[31 - t]"
    )
    listing = launch.listing(stage, *ARGS[:2])
    assert [line for line in range(3, 9) if lit(listing, line)] == [3, 6, 8]
    assert all("no output" in launch.raised(*ARGS[:2]).notes[line] for line in (4, 5))


def test_a_store_that_its_own_thread_reads_before_it_is_overwritten_lights():
    launch = launch_of("s[t] = x[t]", "v = s[t]", "s[t] = 0", "y[t] = v * x[t]")
    listing = launch.listing("tensor", *ARGS[:2])
    assert "x[i]" in lit(listing, 4) and not lit(listing, 6)


def test_statements_share_a_temporary_unless_its_array_changed_between_them():
    square = ["v = math.sin(x[t])", "y[t] = v * v"]
    text = launch_of(*square, "x[t] = v + v").code("tensor", *ARGS[:2])
    assert text.count("sin(") == 1 and "t1[i] + t1[i]" in text and "t1[i] * t1[i]" in text
    scatter = [
        "for n in range(2):",
        "    v = math.sin(y[t])",
        "    cuda.syncthreads()",
        "    y[int(x[t])] = v * v",
    ]
    text = launch_of(*scatter, "    cuda.syncthreads()").code("tensor", *ARGS[:2])
    assert text.count("sin(") == text.count("= sin(y") and text.count("sin(") == 2


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (["y[t] = x[t]"], ["y = x"]),
        (["y[t], x[t] = x[t], y[t]"], ["y, x = x, y"]),
        (["y[t] = x[t]", "x[t] += 1"], ["x_old = x", "x[i] = x[i] + 1.0", "y = x_old"]),
        (["y[t], x[t] = x[t] * 2, y[t] * 3"], ["y_old = y", "y[i] = x[i] * 2.0", "x[i] = y_old[i] * 3.0"]),
    ],
)
def test_the_tensor_ir_shows_a_whole_copy_and_reads_no_array_that_it_has_overwritten(body, expected):
    raised = launch_of(*body).raised(*ARGS[:2])
    assert [text.partition("  ")[0] for text, _ in raised.tensor.lines] == expected
    assert lit(raised.tensor, 4) and lit(raised.stablehlo_listing, 4) and "no output" not in raised.notes[4]
    assert re.search(r'comment="?[\d ]*4', raised.graph().source)


def test_a_constant_that_is_stored_to_an_argument_and_then_folded_lights_and_is_not_called_dead():
    raised = launch_of("y[t] = 7", "y[t] = -3", "y[t] += x[t]").raised(*ARGS[:2])
    assert "-3.0" in lit(raised.tensor, 5) and "no output" not in raised.notes[5]
    assert not lit(raised.tensor, 4) and "no output" in raised.notes[4]


def test_the_store_of_a_loops_whole_result_lights():
    trip = ["    cuda.syncthreads()", "    v = s[31 - t]", "    cuda.syncthreads()", "    s[t] += v * v"]
    raised = launch_of("s[t] = x[t]", "for n in range(99):", *trip, "y[t] = s[t]").raised(*ARGS[:2])
    assert lit(raised.tensor, 10) == "y = s" and raised.notes[10] == "a copy of a whole array to y"


def test_a_scan_belongs_to_the_line_that_adds_and_not_to_its_guard_or_its_load():
    rounds = ["    up = cuda.shfl_up_sync(0xFFFFFFFF, v, 1 << d)", "    if t >= 1 << d:", "        v += up"]
    raised = launch_of("v = x[t]", "for d in range(5):", *rounds, "y[t] = v").raised(*ARGS[:2])
    assert raised.notes[8].startswith("a scan") and raised.notes[7].startswith("a guard")
    assert lit(raised.tensor, 4) == "x[i]"


def test_each_line_of_a_sum_in_two_levels_is_said_to_be_a_reduction():
    inner = ["    v = float32(0)", "    for k in range(40):", "        v += x[40 * j + k]", "    total += v"]
    launch = launch_of("total = float32(0)", "for j in range(40):", *inner, "y[t] = total")
    notes = launch.raised(ARGS[0], np.ones(1600, "f4")).notes
    assert "reduction" in notes[8] and "reduction" in notes[9]


def test_a_kernel_that_takes_turns_says_why_and_gives_no_advice_about_ranges():
    launch, args = case_launch("spin_lock_total")
    raised = launch.raised(*args)
    assert "wait for each other" in raised.steps[1].text
    assert "gives each thread its turn" in raised.notes[2]


@pytest.mark.parametrize("language", HELPERS)
@pytest.mark.parametrize("stage", ["ir", "tensor", "cpu", "stablehlo", "llvm", "ptx", "gcn"])
def test_a_call_lights_all_that_its_helpers_became_and_nothing_else(language, stage):
    launch, lines = helped(language)
    listing = launch.listing(stage, *ARGS)
    inner, outer, call, other = (lit(listing, lines[mark]) for mark in ("inner", "outer", "call", "other"))
    product, root, quotient = r"\*|mul", "sqrt", r" / |div"
    # NVRTC tells apart only the statements of the C++ that a Python kernel becomes.
    assert re.search(product, inner) and (root not in inner or (language, stage) == ("python", "ptx"))
    assert all(re.search(product, text) and root in text for text in (outer, call))
    assert re.search(quotient, other) and root not in other and not re.search(quotient, call)
    # On a CPU the indices of one warp are constants, which take no instruction.
    assert lit(listing, lines["index"]) or stage == "cpu"


@pytest.mark.parametrize("language", HELPERS)
def test_an_index_lights_where_it_ended_up_and_dead_lines_say_why_they_do_not(language):
    launch, lines = helped(language)
    raised = launch.raised(*ARGS)
    assert lit(raised.tensor, lines["index"]) == "31 - i"
    assert lit(raised.tensor, lines["other"]).partition("  ")[0] == "z[i] = x[i] / x[31 - i]"
    assert lit(raised.tensor, lines["call"]).count("x[") == 2
    assert not lit(raised.tensor, lines["dead"]) and "no output" in raised.notes[lines["dead"]]
    assert not lit(raised.tensor, lines["never"]) and "no thread" in raised.notes[lines["never"]]


def test_a_call_lights_a_helper_from_a_header(tmp_path):
    (tmp_path / "h.cuh").write_text("__device__ float root(float v) {\n\n    return sqrtf(v);\n}\n")
    source = '#include "h.cuh"\n__global__ void k(float* y) {\n  y[1] = 0;\n  y[0] = root(y[0]);\n}'
    launch = kl.compile(source, include_dirs=[tmp_path])[1, 1]
    for stage in ("tensor", "cuda", "ptx"):
        listing = launch.listing(stage, ARGS[0])
        assert "sqrt" in lit(listing, 4) and "sqrt" not in lit(listing, 3), stage
    assert lit(launch.listing("tensor", ARGS[0]), 3) == "y[1] = 0.0"


def test_a_line_with_no_code_acts_through_those_that_use_its_name():
    code = [
        "N = 4",
        "def k(y):",
        " a = N",
        " a = 2",
        " b = a",
        " if y[0]:",
        "  return",
        " y[0] = b",
        "def j(b):",
        " b[0] = N",
    ]
    assert acting_through(code, "python", {2, 6, 8, 10}) == {1: (10,), 4: (8,), 5: (8,), 7: (6,)}
    code = ["#define AT(i) y[i]", "void k(int* y) {", " float a = 0, b;", " AT(0) = a;", " y[1] = b;", "}"]
    assert acting_through(code, "cuda", {2, 4, 5}) == {1: (4,), 3: (4, 5)}
    code = ["def k(y, s):", " for d in (1, 2):", "  y[d] = (y[0]", "   / s)"]
    assert acting_through(code, "python", {1, 3}) == {2: (3,), 4: (3,)}
    code = ["void k(int* y) {", " switch (*y) {", " case 0:", "  y[0] = 1;", " default:", "  y[1] = 1;", "}}"]
    assert acting_through(code, "cuda", {1, 2, 4, 6}) == {3: (4,), 5: (6,)}


def test_a_quotient_in_the_tensor_ir_is_no_comment():
    assert [
        text for style, text in tokens_by_line("y[i] = x[i // 2]    # i < 8", "tensor")[0] if style == "c"
    ] == ["# i < 8"]


def test_numbers_in_listings_are_the_editors():
    source = "def k(y):\n    i = cuda.grid(1)\n\n    y[i] = math.exp(y[i])\n    assert y[i] < 0\n"
    launch = (
        compile_module(source, filename=cell_name(987, 3))
        .kernel(None)
        .launch(1, 32, check=False, backend="xla")
    )
    page = live(launch.inspect(ARGS[0], run=False, show=["stablehlo", "cuda"]))
    assert re.search(
        r"^ *7 .*exponential.*loc\(\"In\[987\]\":7:0\)", panel(page, "stablehlo").get_text(), re.M
    )
    assert re.search(r"#line 7\n *7 .*expf", panel(page, "cuda").get_text())
    with pytest.raises(BackendError, match=r"In\[987\]:8\n8 \|"):
        launch(ARGS[0].copy())


def test_device_code_is_for_the_chosen_card_or_says_what_it_is_for():
    page = live(helped("python")[0].inspect(*ARGS, run=False, gpu="T4", show=["ptx", "gcn"]))
    assert ".target sm_75" in text_of(panel(page, "ptx"))
    assert "for sm_75 (T4)" in words_of(panel(page, "ptx"))
    assert f"for {'gfx90a' if of_llvm.lacks('gfx942') else 'gfx942'} and not for the T4" in words_of(
        panel(page, "gcn")
    )


def test_the_cpus_code_has_nothing_to_do_with_the_chosen_card():
    view = helped("python")[0].inspect(*ARGS, run=False, gpu="T4", show=["cpu"])
    shown = words_of(panel(live(view), "cpu"))
    assert f"processor runs, for {view.compute('cpu').target}" in shown and "T4" not in shown


@pytest.mark.skipif(bool(of_llvm.lacks("gfx1201")), reason="needs a newer llvmlite")
def test_an_amd_card_gets_its_own_assembly():
    view = helped("python")[0].inspect(*ARGS, run=False)
    view.study.gpu = "RX 9070"
    assert view.compute("gcn").target == "gfx1201" and view.compute("ptx").target.startswith("sm_")


def test_a_kernel_that_only_nvrtc_reads_opens_on_its_text():
    source = '__global__ void k(float* y) {\n  asm("add.f32 %0, %0, %0;" : "+f"(y[0]));\n}'
    page = live(kl.compile(source).launch(1, 1, backend="cuda", check=False).inspect(ARGS[0], run=False))
    assert text_of(page.select_one('[data-tabs="Stages"] > [data-open]')) == source + "\n"
    assert all("has no kernel IR" in words_of(panel(page, stage)) for stage in ("ir", "tensor"))


def test_an_empty_range_has_nothing_to_raise():
    page = live(kl.compile("def k(y):\n    y[cuda.grid(1)] = 1\n").launch(ndrange=0).inspect(ARGS[0][:0]))
    assert "no thread runs" in words_of(panel(page, "tensor"))
    assert "store @y" in words_of(page.select_one('[data-tabs="Stages"] > [data-open]'))


def test_a_kernel_that_does_not_raise_says_so_and_opens_on_its_kernel_ir(monkeypatch):
    def refuse(problem):
        raise BackendError("it is too tangled")

    monkeypatch.setattr("kraise_lab.backends.raised.inspection.function_for", refuse)
    page = live(sum_view(run=False))
    assert "could not be raised. it is too tangled" in words_of(panel(page, "tensor"))
    assert page.select_one('[data-tabs="Stages"] > [data-open]')["data-tab"] == "ir"


def test_a_live_view_cuts_nothing_and_a_saved_one_says_what_it_cut():
    long = " + ".join(f"y[{n % 32}]" for n in range(90))
    source = f"def k(y):\n    v = {long}\n" + "    v = v * v + y[1] + y[2]\n" * 100 + "    y[0] = v\n"
    view = kl.compile(source).launch(1, 1, check=False).inspect(ARGS[0], run=False, show=["llvm", "ir"])
    page, saved = live(view), page_of(view)
    assert text_of(page.select_one(".kl-listing")) == source
    assert text_of(panel(page, "ir")) == view.launch.code("ir", ARGS[0])
    assert not page.select(".kl-cut")
    missing = len(view.compute("ir").lines) - text_of(panel(saved, "ir")).count("\n")
    assert f"leaves out {missing:,} lines" in words_of(panel(saved, "ir").select_one(".kl-cut"))
    assert "the end of 1 line" in words_of(saved.select_one(".kl-listing .kl-cut"))


def test_the_steps_are_shown_with_their_rules_and_printed_in_a_terminal():
    view = sum_view(run=False, show="raising")
    steps = panel(page_of(view), "raising").select("[data-pass]")
    assert len(steps) == len(view.compute("raising"))
    folded = next(step for step in steps if "Merge a reduction of reductions" in words_of(step))
    assert "sum(" in words_of(folded.select(".kl-added")[-1]) and "+=" in words_of(
        folded.select_one(".kl-gone")
    )
    assert "before: part[k, 0] + part[k, 1]" in str(view)
