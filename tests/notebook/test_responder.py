"""What a live view's pages are told, with no browser."""

import json

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import gpu
from kraise_lab.view.series import series_of
from tests.notebook.reader import Reader
from tests.view.kernels import RACY_SUM, SQUARE, TREE_SUM
from tests.view.pages import inspect, parsed, sum_view, words_of

X = np.arange(64, dtype="f4")


def test_a_block_size_covers_the_same_threads_on_copies():
    y = np.zeros(64, "f4")
    view = inspect(SQUARE, 2, 32, y, X, expect={"y": X**2})
    reader, before = Reader(view), view.verdict
    verdict = reader.open(block_size=[8, 1, 1])
    assert "as expected" in verdict and "8 blocks of 8 threads" in verdict and "on copies" in verdict
    assert "out-of-bounds" in reader.open(block_size=[128, 1, 1]) and "not run" in reader.verdict
    assert "on copies" not in reader.open(block_size=[32, 1, 1])
    assert view.verdict == before and not y.any() and not reader.saves


def test_two_pages_of_one_view_keep_their_own_choices():
    first = Reader(inspect(SQUARE, 2, 32, np.zeros(64, "f4"), X, run=False))
    second = Reader(first.responder)
    first.open(block_size=[8, 1, 1])
    assert "2 blocks of 32" in second.open() and "8 blocks of 8" in first.open()
    assert "not run" in first.verdict


def test_the_traced_block_is_the_one_drawn_and_stays_inside_the_grid():
    reader = Reader(inspect(SQUARE, 8, 8, np.zeros(64, "f4"), X, run=False))
    assert reader.sheet["traced"] is None
    assert "Block 7" in reader.open("timeline", block=7) and reader.sheet["traced"] == 7
    assert "Block 1" in reader.open("timeline", block_size=[32, 1, 1]) and reader.sheet["traced"] == 1
    assert "Block 0" in reader.open("timeline", block=-3) and reader.sheet["traced"] == 0


def test_a_schedule_shows_what_a_racy_kernel_would_give():
    view = sum_view(RACY_SUM)
    reader = Reader(view)
    (answer,) = view.launch.replay(*view.args, schedule=3)[0]
    assert f" {answer:g}" in reader.open("result", schedule=3)
    assert "not run, but simulated under schedule 3" in reader.verdict and not view.outputs


def test_what_was_asked_for_follows_the_controls_where_it_applies():
    reader = Reader(sum_view(RACY_SUM.replace("t + s < 32", "t + s < cuda.blockDim.x")))
    assert "of 2 blocks" in reader.open("launch", "profile")
    assert "Checked again" in reader.open("checks", "repairs")
    assert "of 4 blocks" in reader.open("launch", block_size=[16, 1, 1])
    assert "on T4" in reader.open("launch", gpu="T4") and "of 4 blocks" in words_of(reader.page)
    assert "not with the cell's own" in reader.open("checks")
    assert json.loads(reader.page.select_one("[data-offer]")["data-offer"])["edits"] == []


def test_a_panel_is_computed_when_it_is_opened_and_then_saved():
    view = sum_view(run=False)
    reader = Reader(view)
    assert not view.study.parts and len(parsed(view.output("key").html).select(".kl-later")) == 3
    reader.open("launch")
    reader.open("launch")
    assert len(reader.saves) == 1 and parsed(view.output("key").html).select_one(".kl-facts")


def test_a_missing_back_end_is_a_failure():
    if not gpu.missing():
        pytest.skip("this machine has a GPU")
    reader = Reader(sum_view(TREE_SUM))
    assert "could not run" in reader.open(backend="cuda") and gpu.missing().split()[0] in reader.verdict
    assert reader.page.select_one(".kl-verdict.kl-is-error")


def test_a_view_keeps_the_constants_that_the_kernel_had(notebook):
    notebook.run("SCALE, TABLE, y = 3, np.array([10.0, 20.0]), np.zeros(32)\ndef half(v): return v / 2")
    body = (
        "def k(y):\n    t = cuda.grid(1)\n    y[t] = half(SCALE * TABLE[t % 2])\n    y[t] += y[0] * (t > 40)"
    )
    view = notebook.launch("k[1, 32](y)", body.rpartition("\n")[0])
    racy = notebook.launch("k[1, 32](y)", body.replace("(t > 40)", "SCALE").replace("y[0]", "y[SCALE]"))
    notebook.run("del SCALE\nTABLE[:] = 0\ndef half(v): return v")
    reader = Reader(view)
    assert reader.open("result", block_size=[16, 1, 1]).count("15 30") == 16
    assert "no errors" in reader.verdict and "warning" not in reader.verdict
    assert "Checked again: No errors" in Reader(racy).open("checks", "repairs")

    notebook.run("SCALE = 1\nTABLE[:] = 4")
    view.launch.replace(check=False)(y := np.zeros(32))
    assert (y == 4).all()


def test_a_repair_of_the_launch_rewrites_only_its_grid_and_block(notebook):
    body = "def fill(y):\n    i, j = cuda.grid(2)\n    y[i, j] = 1"
    notebook.run("from kraise_lab import cuda\ny = np.zeros((16, 16))")
    view = notebook.launch("fill[ 1, min(16, 32), 0](y) --show repairs  # [1, 16]", body)
    edits = json.loads(parsed(view.html()).select_one("[data-offer]")["data-offer"])["edits"]
    assert [after for _, after, _ in edits] == ["fill[ (1, 1), (16, 16), 0](y) --show repairs  # [1, 16]"]


def test_controls_takes_only_a_truth_value():
    with pytest.raises(kl.LaunchError, match="controls cannot be 'no'"):
        kl.configure(controls="no")


def test_what_a_full_check_finds_holds_under_every_choice_and_is_saved():
    view = sum_view(RACY_SUM, run=False)
    view.study.run.report = view.launch.check(*view.args, budget=0)
    reader = Reader(view)
    assert "partial" in reader.open(schedule=1) and "partial" in reader.open(schedule=2, gpu="T4")
    reader.open("checks", "full-check")
    assert (
        "race" in reader.verdict
        and "race" in reader.open(schedule=1)
        and "race" in reader.open(schedule=None)
    )
    assert reader.saves and "1 error (race)" in view.output("key").html


def test_a_part_is_saved_whatever_was_chosen_unless_that_bears_on_it():
    view = sum_view(run=False)
    Reader(view).open("launch", "profile", gpu="T4")
    assert "profile" in view.study.parts and "launch" not in view.study.parts


def test_a_sweeps_warnings_outlast_a_schedule_and_another_block_size_says_that_it_is_alone(notebook):
    body = "def k(y):\n    y[cuda.grid(1)] = 1"
    reader = Reader(notebook.launch("k[m // 32, 32](np.zeros(m)) --sweep m=62:64", body))
    assert "has warnings for 2" in reader.open(schedule=1) and reader.page.select(".kl-verdict.kl-is-warning")
    assert "m = 64 alone, as the sweep was not repeated" in reader.open(block_size=[16, 1, 1])


def test_a_sweep_is_offered_no_repair_that_holds_for_one_warp_only(notebook):
    body = "def k(y):\n    t = cuda.threadIdx.x\n    v = y[y.size - 1 - t]\n    y[t] = v"
    view = notebook.launch("k[1, n](np.zeros(n)) --sweep n=2:3", body)
    assert ["syncthreads" in repair.source for repair in view.compute("repairs")] == [True]
    assert "at this size alone" in Reader(view).open("checks")


def test_a_failing_sweep_is_compared_even_with_no_run(notebook):
    body = "def k(y):\n    y[cuda.grid(1)] = cuda.grid(1) != 2"
    view = notebook.launch('k[1, m](np.zeros(m)) --sweep m=1:4 --expect "y=np.ones(m)" --no-run', body)
    assert "m = 3 is the smallest that fails, with a wrong result" in view.verdict and not view.ran


def test_the_schedule_that_is_shown_is_the_one_that_ran(notebook):
    reader = Reader(notebook.launch("self_dot[1, 32](np.zeros(1), np.ones(32)) --check warn", RACY_SUM))
    verdict = reader.open(schedule=None, backend="xla")
    assert reader.sheet["choices"]["schedule"] == 0 and "schedule 0" in verdict and "xla" not in verdict


@pytest.mark.parametrize(
    ("expectations", "wrong", "expected"),
    [
        (["y=x*x", "y=x*x+(x==4)"], [4], 17),
        (["y=x*x", "y[x>61]=0"], [62, 63], None),
        (["y[[9,0,3]]=0"], [3, 9], None),
        (["y[5]=0"], [5], None),
        (["2*y[:9]=0"], [], None),
    ],
)
def test_an_element_is_marked_against_the_expectation_that_it_failed(notebook, expectations, wrong, expected):
    notebook.names.update(x=X, y=X.copy())
    run = notebook.launch("square[2, 32](y, x) --expect " + " --expect ".join(expectations), SQUARE).study.run
    (series,) = series_of(run, "y", run.result.values, 0)
    assert ([] if series.wrong is None else np.flatnonzero(series.wrong).tolist()) == wrong
    assert (series.expected is None or not wrong) if expected is None else series.expected[4] == expected


def test_only_the_wrong_part_of_a_complex_number_is_marked():
    run = inspect(SQUARE, 2, 32, np.zeros(64, "c8"), X, expect={"y": X**2 + 1j}).study.run
    assert [part.is_wrong for part in series_of(run, "y", run.result.values, 0)] == [False, True]


@pytest.mark.gpu
def test_on_a_gpu_every_panel_and_control_works_on_device_arrays():
    out, x = kl.cuda.to_device(np.zeros(1, "f4")), kl.cuda.to_device(X % 5)
    reader = Reader(kl.compile(TREE_SUM)[2, 32].inspect(out, x, expect={"out": 374}))
    for backend in ("cuda", "xla"):
        assert "374" in reader.open("result", "time", backend=backend) and "as expected" in reader.verdict
    assert "Block 0" in reader.open("timeline") and "sm_75" in reader.open("code", "ptx", gpu="T4")
    assert "uninitialized-read" in reader.open(backend="cuda", block_size=[16, 1, 1])
    assert out.copy_to_host()[0] == 0
