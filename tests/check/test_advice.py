"""Help fits the kernel and never asks for what it has, and a repair does what the help says."""

import re
import textwrap

import numpy as np
import pytest

import kraise_lab as kl
from tests import samples
from tests.check.marked import variant, zeros


def launch_of(source, geometry):
    return kl.compile(textwrap.dedent(source)).launch(*geometry)


def assert_advice(launch, args, wanted, unwanted=None, repair=None):
    """Gives the first finding. `repair` is a pattern for the title of the best repair."""
    report = launch.check(*args)
    finding = report.findings[0]
    assert re.search(wanted, finding.hint) and not (unwanted and re.search(unwanted, finding.hint)), report
    if repair:
        found = launch.repairs(*args, report=report)
        assert found and re.search(repair, found[0].title) and not found[0].report.findings, (report, found)
    return finding


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("ticket_before_block_has_merged", "Add a barrier before line"),
        ("max_by_exchange", "Make the update on line"),
        ("flat_index_into_volume", r"Write `volume.ravel\(\)\[i\]`"),
        ("plate_launched_in_one_dimension", r"Launch it as `\[\(4, 13\), \(32, 8\)\]`"),
    ],
)
def test_a_repaired_case_gives_the_result_of_its_fixed_twin(name, title):
    case, twin = samples.case(name), samples.case(f"{name}_fixed")
    best = kl.compile(case.SOURCE, case.KERNEL).launch(**case.LAUNCH).repairs(*case.args())[0]
    assert re.match(title, best.title) and not best.report.findings
    settings = vars(best.launch) if best.launch else case.LAUNCH
    values = kl.compile(best.source, case.KERNEL).launch(**settings).replay(*case.args())
    samples.assert_expected(twin, values, twin.expected(*case.args()))


MESSAGE = """
__global__ void k(int* out, int* data, int* flag) {
    int t = threadIdx.x;
    if (blockIdx.x == 0) {
        data[t] = t;
        $gather
        $release
        if (t == 0) atomicExch(flag, 1);
    } else {
        if (t == 0) {
            while (!atomicAdd(flag, 0)) {}
            $acquire
        }
        $scatter
        out[t] = data[t];
    }
}"""
LINKS = {
    "gather": ("__syncthreads();", r"__syncthreads\(\)` between the write"),
    "release": ("__threadfence();", r"__threadfence\(\)` after the write"),
    "acquire": ("__threadfence();", r"__threadfence\(\)` after seeing"),
    "scatter": ("__syncthreads();", r"__syncthreads\(\)` between the wait"),
}


@pytest.mark.parametrize(
    "missing", [*([name] for name in LINKS), ["release", "acquire"], list(LINKS)], ids=str
)
def test_only_the_missing_links_of_a_signal_are_asked_for(missing):
    source = variant(MESSAGE, **{name: "" if name in missing else code for name, (code, _) in LINKS.items()})
    present = "|".join(pattern for name, (_, pattern) in LINKS.items() if name not in missing)
    wanted = ".*".join(LINKS[name][1] for name in missing)
    finding = assert_advice(
        launch_of(source, (2, 64)), [zeros(64), zeros(64), zeros(1)], wanted, present, "Add"
    )
    assert any("is common" in note for note in finding.notes) == (missing == ["acquire"])


LOCKED = """
def k(totals, seen, locks):
    b = cuda.blockIdx.x
    $before
    while cuda.atomic.cas(locks, $lock, 0, 1):
        pass
    cuda.threadfence()
    totals[0] += 1
    cuda.threadfence()
    cuda.atomic.exch(locks, $lock, 0)
    $after
"""


def test_a_lock_is_not_blamed_for_an_array_that_is_only_read_under_it():
    source = variant(LOCKED, before="seen[b] += seen[1 - b]", after="pass", lock="0")
    launch = launch_of(source.replace("+= 1", "+= seen[b]"), (2, 1))
    (finding,) = launch.check(zeros(1), zeros(2), zeros(2)).errors[:1]
    assert "`seen" in finding.message and "lock" not in str(finding).replace("block", "")


@pytest.mark.parametrize(
    ("changes", "wanted", "repair"),
    [
        ({"after": "seen[b] = totals[0]"}, "the read of `totals` is outside the lock", "Move line 11 after"),
        ({"before": "seen[b] = totals[0]"}, "the read of `totals` is outside the lock", "Move line 4 ahead"),
        ({"lock": "b"}, "both threads use the same one", None),
    ],
)
def test_a_lock_that_has_its_fences(changes, wanted, repair):
    source = variant(LOCKED, **{"before": "pass", "after": "pass", "lock": "0", **changes})
    assert_advice(launch_of(source, (3, 1)), [zeros(1), zeros(3), zeros(3)], wanted, "threadfence", repair)


def test_a_signal_that_comes_before_the_data():
    source = """
    __global__ void k(int* out, int* data, int* flag) {
        if (blockIdx.x == 0) {
            __threadfence();
            atomicExch(flag, 1);
            *data = 1;
        } else {
            while (!atomicAdd(flag, 0)) {}
            __threadfence();
            *out = *data;
        }
    }"""
    args = [zeros(1), zeros(1), zeros(1)]
    assert_advice(
        launch_of(source, (2, 1)), args, "signal is given before", "call", "Move line 6 ahead of `__thr"
    )


@pytest.mark.parametrize(
    ("update", "wanted", "repair"),
    [
        ("*y += v;", "`atomicAdd`$", "atomic"),
        ("*y = *y - 2 * v;", "`atomicSub`$", None),
        ("*y = min(v, *y);", "`atomicMin`$", "atomic"),
        ("*y = v > *y ? v : *y;", "`atomicMax`$", None),
        ("if (*y < v) *y = v;", "`atomicMax`$", "atomic"),
        ("if (v <= *y) *y = v;", "`atomicMin`$", None),
        ("*y |= 1 << v;", "`atomicOr`$", "atomic"),
        ("atomicExch(y, y[0] + v);", "`atomicAdd`$", "atomic"),
        ("*(float*)y -= v;", "`atomicAdd` of the negative$", None),
        ("*(char*)y += v;", "no atomic for so narrow", None),
        ("if (*y < 100) *y = v;", "loop on `atomicCAS`", None),
        ("*y = *y + *y;", "loop on `atomicCAS`", None),
        ("*y = *y * 3 + v;", "loop on `atomicCAS`", None),
        ("*(float*)y = fmaxf(*(float*)y, v);", "no `atomicMax` for floats", None),
    ],
)
def test_the_atomic_that_does_the_job(update, wanted, repair):
    source = f"__global__ void k(int* y) {{\n int v = 5 + blockIdx.x;\n {update}\n}}"
    assert_advice(launch_of(source, (4, 1)), [np.full(1, 7, np.int32)], wanted, None, repair)


@pytest.mark.parametrize(("function", "kind"), [("max", "max"), ("min", "min")])
def test_an_exchange_in_python(function, kind):
    source = f"def k(y):\n    cuda.atomic.exch(y, 0, {function}(y[0], cuda.grid(1)))"
    assert_advice(launch_of(source, (2, 2)), [zeros(1)], f"`cuda.atomic.{kind}`", None, "atomic")


FLAT = """
__global__ void k(int* y, int rows, int columns) {
    int r = blockIdx.y * blockDim.y + threadIdx.y, c = blockIdx.x * blockDim.x + threadIdx.x;
    if ($guard) $access;
}"""


@pytest.mark.parametrize(
    ("guard", "access", "wanted", "repair"),
    [
        (
            "r < rows && c < columns",
            "y[r * rows + c] += 1",
            "`rows` = 6 apart.*`columns` = 10",
            r"r \* columns",
        ),
        ("r < rows && c < columns", "y[c + 4 * r] = r", "4 apart.*`columns` = 10", r"columns \* r"),
        ("r < rows && c < columns", "y[r * rows + c] = 1", "`columns` = 10", r"r \* columns"),
        ("r < rows", "y[r * columns + c] = r", "counts along x: test that too", None),
        ("r < 2", "y[r * columns + c] = r", "threads with `c` below", None),
    ],
)
def test_a_flattened_index_whose_rows_overlap(guard, access, wanted, repair):
    launch = launch_of(variant(FLAT, guard=guard, access=access), ((3, 2), (4, 4)))
    assert_advice(launch, [zeros(60), 6, 10], wanted, "atomic", repair)


def test_a_global_index_made_with_the_size_of_the_grid():
    source = "def k(y):\n    i = cuda.blockIdx.x * cuda.gridDim.x + cuda.threadIdx.x\n    y[i] += 1"
    assert_advice(launch_of(source, (4, 8)), [zeros(32)], "`cuda.blockDim.x` = 8", "atomic", "blockDim")


@pytest.mark.parametrize(
    "source",
    [
        "def k(y, h, w):\n    for c in range(w):\n        y[cuda.threadIdx.x * h + c] += 1",
        "__global__ void k(int* y, int h, int w) { for (int c = 0; c < w; c++) y[threadIdx.x*h + c] += 1; }",
    ],
)
def test_a_row_that_one_thread_walks_along(source):
    assert_advice(launch_of(source, (1, 6)), [zeros(60), 6, 10], "`w` = 10", "atomic|sync", r"\* ?w")


def test_windows_that_are_meant_to_overlap_get_an_atomic():
    source = "def k(y, hop):\n    y[cuda.blockIdx.x * hop + cuda.threadIdx.x] += 1"
    assert_advice(launch_of(source, (5, 8)), [zeros(24), 4], "`cuda.atomic.add`", "width", "atomic")


@pytest.mark.parametrize(
    ("body", "wanted", "repair"),
    [
        ("y[i] = 1", "more threads than", None),
        ("if i <= y.size: y[i] = 1", "one too many: write `i < y.size`", "Write `i < y.size`"),
        ("if i > y.size: return\n    y[i] = 1", "write `i >= y.size`", "Write"),
        ("if 0 <= i <= y.size: y[i] = 1", "write `0 <= i < y.size`", "Write"),
        ("if i < n: y[i] = 1", "`i < n` lets the index go to 11, and `y` has only 10", None),
        ("if i < y.size: y[i + 1] = 1", "`i < y.size` is tested, but the index goes further", None),
        ("if i >= y.size and n > i: return\n    y[i] = 1", "`and` and `or` mixed up", None),
        ("if i == 0: y[table[0, 0]] = 1", "what `table` holds", None),
        ("if i < table.shape[1]: table[i, 0] = 1", "length of axis 1.*swapped", None),
        ("if i < table.size: table[i] = 1", "ravel", "ravel"),
        ("for j in range(n * (i == 0)): y[j] = 1", "the loop's limit", None),
        ("if i == 0: y[n] = 1", "^$", None),
    ],
)
def test_help_with_an_index_knows_its_guard(body, wanted, repair):
    source = f"def k(y, table, n):\n    i = cuda.grid(1)\n    {body}"
    unwanted = None if "more threads" in wanted else "more threads than"
    assert_advice(launch_of(source, (1, 16)), [zeros(10), np.full((2, 4), 99), 12], wanted, unwanted, repair)


def test_a_two_dimensional_kernel_in_cpp_with_a_wide_border_launched_along_x():
    source = variant(FLAT, guard="r >= 3 && r < rows - 3 && c < columns", access="y[r * columns + c] = 1")
    launch = launch_of(source, (4, 64))
    finding = assert_advice(launch, [zeros(200), 20, 10], "index along y", None, "Launch it as")
    assert finding.kind == "unwritten-output" and "none of the 200" in finding.message


@pytest.mark.parametrize(("blocks", "kinds"), [(3906, ["unwritten-output"]), (3907, [])])
def test_a_sampled_launch_that_is_one_block_short(blocks, kinds):
    launch = launch_of("def k(y):\n    i = cuda.grid(1)\n    if i < y.size:\n        y[i] = 1", (blocks, 256))
    report = launch.check(zeros(10**6), sample=True, budget=60)
    assert report.scope == "partial" and [finding.kind for finding in report.findings] == kinds
    assert all("`[3907, 256]`" in finding.hint for finding in report.findings)


def test_a_shuffle_from_outside_the_mask_is_said_to_be_common():
    (finding,) = (
        kl.compile(
            "__global__ void k(int* y) { int v = threadIdx.x; v += __shfl_down_sync(0xff, v, 4); "
            "y[threadIdx.x] = v; }"
        )[1, 8]
        .check(zeros(8))
        .findings
    )
    assert finding.kind == "warp-mask" and "is common" in finding.notes[0]


@pytest.mark.parametrize(
    ("body", "warns"),
    [
        ("y[i + 3] = x[i] + x[i + 8];", False),
        ("y[i + 1] = 0;", False),
        ("y[i] += y[i + n];", False),
        ("y[n + i] = x[n + i];", False),
        ("i += n; if (i < 100) y[i] = 1;", False),
        ("__shared__ int s[32]; s[threadIdx.x] = x[i + 1]; __syncthreads(); y[i] = s[0];", False),
        ("y[i] = x[i];", True),
        ("if (i < 40) y[n + i] = 1;", True),
    ],
)
def test_a_launch_that_is_meant_to_write_only_a_part_gets_no_warning(body, warns):
    source = f"__global__ void k(int* y, int* x, int n) {{ int i = blockIdx.x * 32 + threadIdx.x; {body} }}"
    x = zeros(100 if "n + i" in body else 40)
    assert len(launch_of(source, (1, 32)).check(zeros(100), x, 32).findings) == warns


def test_a_barrier_that_threads_break_away_from():
    source = (
        "__global__ void k(int* y) { for (;;) { if (threadIdx.x) break; __syncthreads(); break; } *y = 1; }"
    )
    assert_advice(launch_of(source, (1, 2)), [zeros(1)], "`break` before", "out of the branch")


@pytest.mark.parametrize(
    ("settings", "wanted"), [({"grid": 1, "block": 32}, "then guard"), ({"ndrange": 32}, "ndrange longer")]
)
def test_more_threads_for_a_kernel_with_no_guard(settings, wanted):
    assert_advice(kl.compile("def k(y):\n    y[cuda.grid(1)] = 1").launch(**settings), [zeros(40)], wanted)
