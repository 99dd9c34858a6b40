"""The Debug panel and the origin of an element, as Python draws and saves them."""

import base64
import json
import zlib

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.view.names import PANELS
from tests.notebook.reader import Reader
from tests.view.kernels import BLUR_WITHOUT_HALO, RACY_SUM
from tests.view.pages import inspect, labels_of, page_of, panel, parsed, sum_view, words_of

X = np.arange(64, dtype="f4") + 1
STENCIL = """\
__global__ void k(float* y, const float* x) {
    for (int r = 1; r < 7; ++r) {
        int i = 8 * r + threadIdx.x;
        y[i] = x[i - 8] + x[i + 8] + (i == 29 ? x[i] : 0);
    }
}"""


def blur(**options):
    return inspect(
        BLUR_WITHOUT_HALO, 2, 32, 0 * X, X, expect={"y": np.convolve(X, [1, 1, 1], "same")}, **options
    )


def debugger(page):
    element = page.select_one(".kl-debug")
    return json.loads(element["data-layout"]), json.loads(
        zlib.decompress(base64.b64decode(element["data-pieces"]))
    )


def test_a_view_that_never_opens_them_saves_nothing_of_them():
    html = blur().output("key", PANELS).html
    assert not any(mark in html for mark in ("debug", "Debug", "origin", "data-element"))


def test_the_panel_opens_on_the_write_of_the_first_wrong_element_and_saves_its_variables():
    view = blur(show="debug")
    layout, pieces = debugger(page_of(view))
    assert (layout["thread"], layout["step"]) == ([0, 31], layout["count"] - 1)
    places, where, code, fault, rows = pieces["steps 0"][7]
    assert (places, where, code, fault) == ([[0, 9]], "line 9 · iteration 1", "total += tile[t + d]", "")
    assert ["total", "31.0", "float32", "0.0", [""]] in rows
    across = pieces["across total 0"]
    assert across["frames"][7][0] == -1 and across["values"][across["frames"][7][31]] == ["31.0", "31"]
    assert "blur, thread 31 of block 0: 14 steps" in str(view)


def test_the_panel_opens_on_a_finding():
    view = sum_view(RACY_SUM, show="debug")
    step = view.compute("debug").steps[debugger(page_of(view))[0]["step"]]
    assert step.line in view.report.errors[0].lines


def test_a_long_thread_is_saved_in_part_and_its_text_stays_text():
    source = (
        "def k(y):\n    s = '<img src=x>'\n    for i in range(3000):\n        v = math.sin(i) * y[0]  # <img>"
    )
    view = inspect(source, 1, 64, np.ones(1), thread=5)
    Reader(view).fetch("steps", thread=[0, 5], keys=["across v 0"])
    page = parsed((output := view.output("key")).html)
    assert output.stored_size < 80_000 and not page.select("img") and "across v 0" in debugger(page)[1]
    assert "This saved copy has steps 1 to" in words_of(panel(page, "debug"))


def test_a_thread_that_finishes_nothing_or_never_ends_says_so():
    source = "def k(y):\n    while y[0] == 0:\n        pass"
    assert "never leaves the loop on line 2" in words_of(
        page_of(inspect(source, 1, 1, np.zeros(1), thread=0))
    )
    view = inspect("__global__ void k(float* y) {}", 1, 1, np.zeros(1, "f4"), show=["debug", "origin"])
    assert debugger(page := page_of(view))[0]["count"] == 0 and "writes no array" in words_of(page)


def test_a_missing_halo_cell_is_named_and_drawn():
    view = blur(show="origin")
    card = page_of(view).select_one(".kl-origin")
    assert "y[31] is 63, written by thread 31 of block 0 on line 10" in words_of(card)
    assert "y[30] is right, and its pattern would also take in x[32] here" in words_of(card)
    assert [words_of(row).split()[1] for row in card.select(".kl-code > .kl-note")] == ["4", "9", "10"]
    assert {"left out", "flows in", "33"} <= {*labels_of(card.img)} and "x[32]" in str(view)
    assert blur().figure("origin").axes and "left out" not in page_of(blur(origin=("y", 30))).text


def test_one_element_twice_and_one_never_show_in_a_large_sum():
    source = """
def k(y, x):
    for i in range(cuda.threadIdx.x, x.size - 1, 1024):
        cuda.atomic.add(y, 0, x[i] + x[i] if i == 7777 else x[i])"""
    view = inspect(source, 1, 1024, np.zeros(1), np.ones((50_000,)), origin=("y", 0))
    card = page_of(view).select_one(".kl-origin")
    assert "without x[49999]: 49,999 elements, with x[7777] used twice" in words_of(card)
    assert {"does not flow in", "flows in more often"} <= {*labels_of(card.img)}


def test_a_dropped_tail_that_starts_a_row_is_drawn():
    source = "def k(y, x):\n    cuda.atomic.add(y, 0, x[cuda.grid(1)])"
    view = inspect(source, 1, 32, np.zeros(1), 100 + X, origin=("y", 0))
    assert {"132", "133"} <= {*labels_of(page_of(view).select_one(".kl-origin").img)}


def sums(terms, wanted, at, scale="1", x=X):
    source = f"""
def k(y, x):
    i, total = cuda.grid(1), 0.0
    for j in {terms}:
        total += x[j % 64]
    y[i] = total * ({scale})"""
    view = inspect(
        source, 2, 32, 0 * x, x, origin=("y", at), expect=None if wanted is None else {"y": wanted}
    )
    lacking = view.compute("origin").lacking.get("x", X[:0]).tolist()
    assert ("left out" in labels_of(page_of(view).select_one(".kl-origin").img)) == bool(lacking)
    return lacking


def test_nothing_is_left_out_unless_it_would_mend_the_element():
    assert sums("range(i + 1)", None, 60) == []
    assert sums("range(i + 1)", X.cumsum(), 60, scale="2") == []
    assert sums("range(i // 8 * 8, i + 1)", X.cumsum(), 11) == []  # It lacks x[0 to 7], and is no stencil.
    pairs = np.append(X[:-1] + X[1:], X[-1])
    assert sums("range(i, min(i + 2, 64))", pairs, 63, scale="2 if i == 63 else 1") == []
    assert sums("range(max(i - 1, 0), i + 1)", np.append(9, X[1:] + X[:-1]), 0) == []
    ones = np.ones(64, "f4")  # Any pattern gives the same sum of these.
    assert sums("(0, i)", 2 * ones, 40, scale="1 + (i >= 40)", x=ones) == []
    assert sums("(i, i // 32 * 32 + (i + 1) % 32)", pairs, 31) == [32]


def test_the_panel_follows_the_schedule():
    source = "def k(y):\n    old = y[0]\n    y[0] = old + 1\n    y[1 + cuda.grid(1)] = old"
    view = inspect(source, 2, 32, y := np.zeros(65), thread=5, block=1)
    reader, seen = Reader(view), set()
    for schedule in range(4):
        assert f"under schedule {schedule}, as in the Result" in reader.open("debug", schedule=schedule)
        rows = debugger(reader.page)[1]["steps 0"][-1][-1]
        assert float(rows[-1][1]) == view.launch.replay(y, schedule=schedule)[0][38]
        seen.add(rows[-1][1])
    assert len(seen) > 1


def test_the_checks_do_not_deny_a_warning_about_a_float_division():
    text = words_of(panel(page_of(inspect("def k(y):\n    y[0] = 1 / y[1]", 1, 1, np.zeros(2))), "checks"))
    assert "non-finite" in text and "integer divisions by zero" in text and "or error depended" in text


def test_a_click_leads_from_a_mismatch_to_the_write_and_both_are_saved():
    x, wanted = X.reshape(8, 8), np.zeros((8, 8), "f4")
    wanted[1:7] = x[:6] + x[2:]
    view = inspect(STENCIL, 1, 8, 0 * x, x, expect={"y": wanted})
    reader, elsewhere = Reader(view), {"gpu": "T4"}
    element = json.loads(parsed(reader.sheet["html"]).select_one(".kl-card [data-element]")["data-element"])
    card = parsed(reader.fetch("origin", elsewhere, element=element))
    ((_, thread),), writes = json.loads(card.select_one("[data-jumps]")["data-jumps"])
    assert (element, thread) == ([0, 29], [0, 5]) and "x[2 to 4, 5]" in words_of(card)
    step = debugger(parsed(reader.fetch("thread", elsewhere, thread=thread, writes=writes)))[0]["step"]
    assert view.compute("debug").steps[step].values["i"] == 29
    layout, _ = debugger(parsed(reader.fetch("thread", thread=[0, 2], beside=[*thread, step])))
    saved = parsed(view.output("key").html)
    assert layout["step"] == step and debugger(saved)[0]["thread"] == [0, 2] and len(reader.saves) == 3
    assert "y[3, 5]" in words_of(saved.select_one(".kl-origin"))
    assert "Block 0" in reader.open("timeline") and "thread 5 writes y[3, 5]" in reader.open("timeline")
    reader.open("debug", block_size=[4, 1, 1])
    assert debugger(reader.page)[0]["block"] == [4]


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("c8", ()), ("U2", (3,)), ("f2", (1, 40)), ("i4,f4", (1, 40)), ("?", (3, 5, 7)), ("c8", (3, 5, 7))],
)
def test_any_output_has_an_origin(dtype, shape):
    key = ", ".join("0" * len(shape)) or "()"
    launch = kl.compile(f"def k(y, x):\n    y[{key}] = x[{key}]")[1, 1]
    view = launch.inspect(np.zeros(shape, dtype), np.ones(shape, dtype), thread=0, run=False)
    view.study.run.simulate()
    reader = Reader(view)
    assert "From x" in words_of(parsed(reader.fetch("origin", element=[0, 0])))
    assert " is " in reader.fetch("element", position=0, index=[0] * len(shape))
    assert "written by thread 0" in reader.open("result") and "failed here" not in view.output("key").html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 32}, "no thread 32"),
        ({"thread": 0, "block": 2}, "no block 2"),
        ({"origin": "y"}, "name and an index"),
        ({"origin": ("x", 0)}, "writes no array called `x`"),
        ({"origin": ("y", 64)}, "no element 64"),
    ],
)
def test_what_is_not_there_is_refused(options, message):
    with pytest.raises(kl.LaunchError, match=message):
        blur(**options)
