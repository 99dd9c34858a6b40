import math
import tracemalloc

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.expect import compare
from kraise_lab.view.names import code_tabs
from kraise_lab.view.panels.result import result_panel
from kraise_lab.view.pieces import PIECES
from tests.view.kernels import DIVERGENT, RACY_REVERSE_CUDA, RACY_SUM, SQUARE, TRANSPOSE
from tests.view.pages import inspect, labels_of, page_of, panel, parsed, sum_view, words_of


def opened(page):
    return page.select_one('[data-tabs="Panels"] > [data-open]')["data-tab"]


def test_a_race_opens_on_its_card_with_a_picture_of_the_two_accesses():
    view = sum_view(RACY_SUM)
    page, witness = page_of(view), view.report.errors[0].witness
    assert opened(page) == "checks" and "not run" in words_of(page.select_one(".kl-verdict"))
    card = page.select_one(".kl-card")
    assert words_of(card.select_one(".kl-code > .kl-error:not(.kl-remark)")) == "8 part[t] += part[t + s]"
    labels = " ".join(labels_of(card.img))
    for touch in (witness.first, witness.second):
        assert f"thread {touch.site.thread.rank} {touch.action}s {touch.element} on line 8" in labels
    assert "the other threads" in labels


def test_a_race_between_blocks_names_both_blocks():
    view = inspect("def add(total):\n    total[0] += 1", 3, 1, np.zeros(1, "i4"))
    labels = labels_of(page_of(view).select_one(".kl-card img"))
    assert len({label for label in labels if label.startswith("of block")}) == 2


def test_divergence_shows_who_waits_where():
    labels = labels_of(page_of(inspect(DIVERGENT, 1, 32, np.zeros(32))).select_one(".kl-card img"))
    assert {"threads 0 to 11 wait on line 4", "threads 12 to 31 wait on line 6"} <= set(labels)


def test_a_repair_is_computed_when_asked_for_and_shown_as_a_diff():
    view = inspect(RACY_REVERSE_CUDA, 1, 16, np.arange(16, dtype="f4"))
    assert page_of(view).select_one('[data-ask="Find a repair"]')
    assert view.compute("repairs")[0].report.ok
    page = page_of(view)
    assert "__sync" in words_of(page.select_one(".kl-card.kl-is-ok .kl-code > .kl-ok"))
    assert not page.select_one('[data-ask="Find a repair"]')


def test_schedules_differ_for_a_race_and_agree_for_its_repair():
    racy = sum_view(RACY_SUM, expect={"out": 374})
    answers = racy.compute("schedules").answers
    assert len(set(answers)) > 1
    assert {f"{answer:.6g}" for answer in answers} | {"expected: 374"} <= set(
        labels_of(panel(page_of(racy), "checks").select("img")[-1])
    )
    assert set(sum_view(run=False).compute("schedules").answers) == {374}


def test_a_tile_in_two_dimensions_with_its_idle_threads_and_bank_conflicts():
    a = np.arange(20 * 40, dtype="f4").reshape(20, 40)
    view = inspect(
        TRANSPOSE, (3, 2), (16, 16), np.zeros((40, 20), "f4"), a, expect={"b": a.T}, show="profile"
    )
    page = page_of(view)
    assert opened(page) == "launch"
    assert "tile[0, 0] and 255 more = 0, 1, 2" in words_of(panel(page, "timeline"))
    assert "In the last block 208 of 256 threads touch no global memory" in words_of(panel(page, "launch"))
    assert "8-way" in words_of(panel(page, "launch").select("tr")[-1])


@pytest.mark.parametrize("stage", code_tabs())
def test_every_stage_is_linked_to_the_source(stage):
    page = page_of(sum_view(run=False, show=stage))
    shown = panel(page, stage)
    assert shown.has_attr("data-open") and not shown.select("[data-ask], .kl-verbatim")
    if stage == "graph":
        assert {"x", "out"} <= {label.split("[")[0].split(":")[0] for label in labels_of(shown.img)}
    else:
        assert shown.select('[data-line~="12"]')


def test_results_are_tables_lines_or_heat_maps_by_their_shape():
    source = """
def k(few, line, plane):
    i = cuda.grid(1)
    if i < 3:
        few[i] = i + 0.5
        print("thread", i)
    line[i] = i
    plane[i // 16, i % 16] = i
"""
    view = inspect(source, 1, 256, np.zeros(3), np.zeros(256), np.zeros((16, 16)))
    page = page_of(view)
    result = panel(page, "result")
    assert opened(page) == "result"
    assert [words_of(cell) for cell in result.select("td")] == ["0.5", "1.5", "2.5"]
    assert {"result-line", "result-plane"} <= view.figures().keys()
    assert sorted(result.pre.get_text().splitlines()) == ["thread 0", "thread 1", "thread 2"]


def test_a_wrong_result_is_the_verdict_and_its_elements_are_marked():
    x = np.arange(8, dtype="f4")
    page = page_of(inspect(SQUARE, 1, 8, np.zeros(8, "f4"), x, expect={"y": 2 * x}))
    assert "a wrong result in y" in words_of(page.select_one(".kl-verdict.kl-is-error"))
    cells = panel(page, "result").select("table")[-1].select("td")
    assert ["✕" in cell.get_text() for cell in cells] == (x**2 != 2 * x).tolist()


def test_inspecting_and_timing_change_no_argument_and_no_device_variable():
    source = "__device__ int calls = 5;\n__global__ void k(int* y) { y[0] += ++calls; }"
    kernel, y = kl.compile(source), np.zeros(1, "i4")
    view = kernel.launch(1, 1, backend="cpu").inspect(y)
    assert min(view.compute("time").seconds) > 0
    assert (view.outputs["y"][0], y[0], kernel.symbols["calls"]) == (6, 0, 5)


def test_a_partial_check_never_reads_as_a_pass_and_can_be_completed():
    view = sum_view(run=False)
    view.study.run.report = view.launch.check(*view.args, budget=0)
    page = page_of(view)
    assert "partial check" in words_of(page.select_one(".kl-verdict.kl-is-warning"))
    assert "no errors" not in str(view) and page.select_one('[data-ask="Check every block"]')
    assert view.compute("full-check").ok and "no errors" in view.verdict


def test_a_part_that_fails_says_why_and_leaves_the_rest():
    view = sum_view(RACY_SUM, show="time")
    assert "cannot be timed" in str(view) and page_of(view).select_one(".kl-card")
    with pytest.raises(kl.LaunchError, match="cannot be timed"):
        view.compute("time")
    with pytest.raises(kl.LaunchError, match="choose from"):
        view.compute("everything")


def test_an_empty_range_has_nothing_to_draw():
    page = page_of(kl.compile(SQUARE).launch(ndrange=0, backend="cpu").inspect(np.zeros(0), np.zeros(0)))
    for name in ("checks", "timeline", "launch"):
        assert "The range is empty" in words_of(panel(page, name))
        assert not panel(page, name).select("img, .kl-verbatim, [data-ask]")


def test_the_grid_is_drawn_over_the_output_though_an_input_fits_too():
    source = "def k(c, a):\n    i, j = cuda.grid(2)\n    v = a[j, i]\n    if j < 6:\n        c[j, i] = v"
    page = page_of(inspect(source, (2, 2), (4, 4), np.zeros((6, 8)), np.zeros((8, 8)), run=False))
    assert "over c, of shape (6, 8)" in words_of(panel(page, "launch"))


def test_a_long_remark_is_wrapped_and_none_of_it_is_lost():
    name = "a_long_name" * 6
    view = inspect(f"def k({name}):\n    {name}[0] += 1", 2, 1, np.zeros(1))
    remarks = [row.get_text().strip() for row in page_of(view).select(".kl-remark")]
    assert max(map(len, remarks)) <= 80 and " ".join(remarks).count(f"{name}[0]") == 2


def test_answers_that_differ_only_by_rounding_are_written_differently():
    source = "def k(total, x):\n    cuda.atomic.add(total, 0, x[cuda.grid(1)])"
    x = np.random.default_rng(0).random(256, "f4")
    view = inspect(source, 8, 32, np.zeros(1, "f4"), x, run=False, show="schedules")
    written = str(view).rpartition("total[0] = ")[2].split(", ")
    assert len(set(written)) == len(set(view.compute("schedules").answers)) > 1


def test_a_failed_comparison_comes_before_those_that_pass():
    x = np.arange(8, dtype="f4")
    page = page_of(inspect(SQUARE, 1, 8, np.zeros(8, "f4"), x, expect={"y": x**2, "x": 0}))
    assert "x is wrong" in words_of(panel(page, "result").select_one(".kl-card"))


@pytest.mark.parametrize("shape", [(1 << 22,), (2048, 2048)])
def test_a_large_output_is_drawn_and_compared_without_large_copies(shape):
    y, x = np.zeros(shape, np.float32), np.ones(shape, np.float32)
    x.flat[12345] = 7
    launch = kl.compile("__global__ void k(float* y, const float* x) { y[0] = x[0]; }")[1, 1]
    view = launch.inspect(x, y, expect={"y": 1})
    tracemalloc.start()
    try:
        page, text = result_panel(view.study, 1), str(view)
        drawing = tracemalloc.get_traced_memory()[1]
        comparison = compare("y", x, y)
        comparing = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert page and "wrong in 2 of" in text and comparison.wrong == x.size
    assert drawing < x.nbytes / 4 and comparing < 5 * x.nbytes


def test_a_pass_denies_nothing_that_a_warning_is_about():
    source = "def k(y):\n    if cuda.threadIdx.x:\n        return\n    cuda.syncthreads()\n    y[0] = 1"
    html = kl.compile(source)[1, 2].inspect(np.zeros(1)).html()
    assert "There are no races, accesses" in html and "divergent barriers" not in html


def test_a_live_view_reaches_any_element_and_its_plane():
    source = "def k(v):\n    v[41, 3, 4] = 7.25"
    view = inspect(source, 1, 1, np.zeros((60, 10, 12), "f4"), expect={"v": 0})
    assert result_panel(view.study, math.inf)[2].start == (41, 3, 4)
    piece = parsed(PIECES["element"](view.study, position=0, index=[41, 3, 4]))
    assert "v[41, 3, 4] is 7.25. That is wrong: expected 0." in words_of(piece)
    assert "v[41, :, :]" in labels_of(piece.img) and "v[41, 3, :] 0 0 ▸ 7.25 ✕ 0 0" in words_of(piece)


def test_the_blocks_of_a_flat_pointer_are_drawn_over_the_arrays_own_axes():
    source = """__global__ void k(float* image) {
        int x = blockIdx.x * 8 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
        if (x < 20 && y < 12) for (int c = 0; c < 3; c++) image[(y * 20 + x) * 3 + c] = 1;
    }"""
    view = inspect(source, (3, 2), (8, 8), np.zeros((12, 20, 3), "f4"), run=False, show="launch")
    words = words_of(panel(page_of(view), "launch"))
    assert "Block (0, 0) touches image[0:8, 0:8, 0:3]. Block (2, 1) touches image[8:12, 16:20, 0:3]." in words


def test_schedules_that_differ_only_in_a_later_field_are_seen_to_differ():
    source = "__global__ void k(int2* p) { p[0].y = threadIdx.x; }"
    view = inspect(source, 1, 32, np.zeros(1, [("x", "i4"), ("y", "i4")]))
    assert (view.compute("schedules").element, view.compute("schedules").differing) == ("p[0].y", 1)


def test_no_tick_is_given_for_what_was_not_done():
    x = np.arange(8, dtype="f4")
    uncompared = inspect(SQUARE, 1, 8, np.zeros(8, "f4"), x, expect={"y": x**2}, run=False)
    assert "not compared" in words_of(page_of(uncompared).select_one(".kl-verdict.kl-is-muted"))
    assert "as it was before the launch" in inspect(SQUARE, 1, 8, x**2, x, expect={"y": x**2}).verdict
