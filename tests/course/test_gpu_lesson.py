"""Lesson 13 is plain Python, so it runs here with no Jupyter, as it may have to on a machine with a GPU."""

import re

import pytest

from kraise_lab import cache, gpu
from kraise_lab.gpu import nvrtc
from tests.course.lessons import code_cells

GPU_CELLS = ("native", "resident")


def run_lesson(capsys, last="cache", size="1 << 16"):
    names, outputs = {}, {}
    for cell in code_cells(13):
        if not cell.source.startswith("%") and last not in outputs:
            exec(cell.source.replace("1 << 16", size), names)
            outputs[cell.id] = capsys.readouterr().out
    return outputs


def assert_ptx_is_as_described(ptx):
    assert (ptx.count("ld.global"), ptx.count("st.global")) == (2, 1)
    assert all(word in ptx for word in ("%ctaid", "%tid", "setp", "bra"))
    assert re.findall(r"\b(fma|mul|add)\.(?:rn\.)?f32", ptx) in (["fma"], ["mul", "add"])


def forms_tried(outputs):
    assert_ptx_is_as_described(outputs["ptx"])
    assert outputs["tune"].endswith("[3. 3. 3. 3.]\n")
    assert re.findall(r"(\w+) adds to the cache: True", outputs["cache"]) == ["first", "edited"]
    assert "again adds to the cache: False" in outputs["cache"]
    return set(re.findall(r"(native|raised) +\d+ +\d", outputs["tune"]))


def test_without_a_gpu_it_says_which_cells_it_skips(capsys):
    if gpu.available():
        pytest.skip("this machine has a GPU")
    folder = cache.folder()
    outputs = run_lesson(capsys)
    assert '"Run it natively" and "Keep the data there" will be skipped' in outputs["setup"]
    assert tuple(cell for cell, text in outputs.items() if text.startswith("Skipped")) == GPU_CELLS
    assert forms_tried(outputs) == {"raised"} and cache.folder() == folder


def test_the_ptx_is_as_described_without_nvrtc_too(capsys, monkeypatch):
    monkeypatch.setattr(nvrtc, "available", lambda: False)
    ptx = run_lesson(capsys, last="ptx")["ptx"]
    assert "LLVM" in ptx
    assert_ptx_is_as_described(ptx)


def assert_gpu_cells_ran(outputs):
    assert outputs["setup"].startswith("Running on")
    assert outputs["native"] == "native and raised agree: True\n"
    assert len(re.findall(r"\d microseconds", outputs["resident"])) == 2


def test_the_gpu_cells_run_on_a_stand_in(capsys, host_gpu):
    assert_gpu_cells_ran(run_lesson(capsys, last="resident", size="256"))


@pytest.mark.gpu
def test_on_a_gpu_nothing_is_skipped(capsys):
    outputs = run_lesson(capsys)
    assert_gpu_cells_ran(outputs)
    assert forms_tried(outputs) == {"native", "raised"}
