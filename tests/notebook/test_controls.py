import ipywidgets
import numpy as np
import pytest

from kraise_lab import gpu
from kraise_lab.notebook import magic
from kraise_lab.notebook.controls import Controls
from kraise_lab.notebook.screen import Screen
from tests.view.kernels import RACY_SUM, SQUARE, TREE_SUM
from tests.view.pages import inspect, page_of, sum_view

X = np.arange(64, dtype="f4")


def controls_of(view, execute=True):
    return Controls(view, Screen(), execute=execute)


def test_a_block_size_covers_the_same_threads_on_copies():
    y = np.zeros(64, "f4")
    view = inspect(SQUARE, 2, 32, y, X, expect={"y": X**2})
    controls = controls_of(view)
    controls.block_size.value = (8, 1, 1)
    assert "8 blocks of 8 threads" in controls.view.verdict and "on copies" in controls.view.verdict
    assert controls.view.comparisons[0].ok and controls.block.max == 7
    controls.block_size.value = (128, 1, 1)
    assert controls.view.report.errors[0].kind == "out-of-bounds" and not controls.view.ran
    controls.block_size.value = (32, 1, 1)
    assert controls.view.verdict == view.verdict and not y.any()


def test_fewer_blocks_bring_the_timelines_block_back_into_the_grid():
    controls = controls_of(inspect(SQUARE, 8, 8, np.zeros(64, "f4"), X, run=False), execute=False)
    controls.block.value = 7
    assert controls.view.compute("timeline").block == (7, 0, 0)
    controls.block_size.value = (32, 1, 1)
    assert controls.view.compute("timeline").block == (1, 0, 0) and not controls.view.ran


def test_a_schedule_shows_what_a_racy_kernel_would_give():
    view = sum_view(RACY_SUM)
    controls = controls_of(view)
    controls.schedule.value = 3
    assert controls.view.outputs["out"] == view.launch.replay(*view.args, schedule=3)[0]
    assert "not run, but simulated under schedule 3" in controls.view.verdict and not view.outputs


def test_the_gpu_and_the_menu_of_parts():
    controls = controls_of(sum_view(TREE_SUM, run=False))
    controls.gpu.value = "T4"
    assert "on T4" in page_of(controls.view).select_one(".kl-facts").get_text()
    controls.request.value = "Profile memory"
    assert "profile" in controls.view.study.parts and controls.request.index == 0


def test_a_missing_back_end_is_explained_in_the_verdict():
    if not gpu.missing():
        pytest.skip("this machine has a GPU")
    controls = controls_of(sum_view())
    controls.backend.value = "cuda"
    assert f"could not run: {gpu.missing().split()[0]}" in controls.view.verdict and not controls.view.ran


def test_old_controls_are_closed_so_that_memory_stays_bounded(notebook, monkeypatch):
    monkeypatch.setattr(magic, "MOST_LIVE_VIEWS", 2)
    monkeypatch.setattr(notebook.shell, "kernel", object(), raising=False)
    notebook.names.update(x=X, y=X.copy())
    counts = []
    for _ in range(4):
        notebook.launch("square[2, 32](y, x) --no-run", SQUARE)
        counts.append(len(ipywidgets.widgets.widget._instances))
    assert counts[0] < counts[1] == counts[2] == counts[3]
