"""The live view's life: its controls and keys, a reload, a copy, and the end of its kernel."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, Notebook7, choose, open_tab
from tests.colab.pins import pins
from tests.view.kernels import RACY_SUM, SQUARE, TREE_SUM

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

SETUP = """\
%load_ext kraise_lab
import numpy as np, kraise_lab as kl
x, y = np.arange(64, dtype=np.float32) % 5, np.zeros(64, np.float32)
out = np.zeros(1, np.float32)"""
SUM = '%%gpukernel self_dot[2, 32](np.zeros(1, "f4"), x) --expect "out=x @ x" --backend xla\n'
SQUARES = f"%%gpukernel square[2, 32](y, x) --backend xla\n{SQUARE}"
ENDLESS = """\
%%gpukernel spin[1, 1](np.zeros(1, "i8")) --no-check --backend xla
def spin(y):
    while y[0] >= 0:
        y[0] = (y[0] * 5 + 1) % 1024"""
HUGE = """\
%%gpukernel clip[1 << 20, 1024](y) --no-check --no-run
def clip(y):
    if y[cuda.grid(1) % 64] < -1:
        y[0] = -1"""
GONE = "The kernel that drew this has stopped"


@pytest.fixture(scope="module", params=["JupyterLab", "Notebook 7", "Colab's widgets"])
def sitting(request, browser):
    server = request.getfixturevalue("colab_server" if "Colab" in request.param else "server")
    lab = (Notebook7 if "7" in request.param else Lab)(browser, server)
    lab.create(f"widget{request.param_index}.ipynb", [SETUP, "", ""])
    lab.run(0)
    if "Colab" in request.param:
        lab.run(2, "import anywidget, ipywidgets; print(ipywidgets.__version__, anywidget.__version__)")
        expect(lab.cell(2).locator(".jp-OutputArea")).to_have_text(
            "{ipywidgets} {anywidget}".format(**pins())
        )
    yield lab
    lab.notebook("await panel.sessionContext.shutdown();")
    lab.page.close()


def verdict(view):
    return view.locator(".kl-verdict")


def shown(view):
    return view.locator('[data-tabs="Panels"] > [data-tab]:visible')


def test_each_control_redraws_the_view_and_keeps_what_was_asked_for(lab):
    view = lab.run(1, SQUARES)
    expect(lab.saved_view(1)).to_be_hidden()
    open_tab(view, "Launch")
    view.get_by_role("button", name="Profile memory").click()
    expect(shown(view)).to_contain_text("Counted over 2 of 2 blocks")
    choose(view, "Block size", "8")
    expect(verdict(view)).to_contain_text(re.compile("8 blocks of 8 threads.*on copies", re.DOTALL))
    expect(shown(view)).to_contain_text("Counted over 8 of 8 blocks")
    choose(view, "GPU", "T4")
    expect(shown(view)).to_contain_text("on T4")

    view.get_by_label("Trace block").fill("7")
    lab.page.keyboard.press("Enter")
    expect(shown(view)).to_contain_text("Block 7")
    choose(view, "Block size", "16")
    expect(shown(view)).to_contain_text("Block 3")
    expect(view.get_by_label("Trace block")).to_have_value("3")

    choose(view, "Schedule", "2")
    expect(verdict(view)).to_contain_text("under schedule 2")
    choose(view, "Block size", "128")
    expect(verdict(view)).to_contain_text("out-of-bounds")
    expect(lab.cell(1).locator(".kl-view:visible")).to_have_count(1)


def test_its_keys_stay_in_it(lab):
    view = lab.run(1, SUM + TREE_SUM)
    sources = lab.sources()
    view.get_by_label("GPU", exact=True).focus()
    lab.page.keyboard.press("a")
    expect(shown(view)).to_contain_text("on A10")
    view.get_by_role("tab", name="Launch").focus()
    lab.page.keyboard.press("ArrowLeft")
    expect(view.locator(".kl-beside")).to_be_visible()
    expect(view.get_by_role("tab", name="IR", exact=True)).to_be_focused()
    for focus in (
        view.locator(".kl-beside pre").first.click,
        view.locator(".kl-verdict").click,
        view.get_by_label("Back end", exact=True).focus,
    ):
        focus()
        for key in "xddmb":
            lab.page.keyboard.press(key)
    assert lab.sources() == sources and lab.notebook("return panel.content.activeCell.model.type;") == "code"


def test_the_notebook_can_still_be_saved_from_it_and_escape_leaves_it(lab):
    view = lab.run(1, SQUARES)
    view.get_by_role("tab", name="Checks").click()
    lab.page.keyboard.press("Control+s")
    lab.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    lab.page.keyboard.press("Escape")
    lab.page.keyboard.press("ArrowDown")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.content.activeCellIndex === 2")


def test_a_reload_keeps_the_readers_place_and_the_controls_work(lab):
    view = lab.run(1, SQUARES)
    choose(view, "Block size", "16")
    open_tab(view, "Launch")
    expect(shown(view)).to_contain_text(re.compile(r"block\s+16\s+threads"))
    lab.reload()
    view = lab.view(1)
    expect(shown(view)).to_contain_text(re.compile(r"block\s+16\s+threads"))
    expect(view.get_by_label("Block size", exact=True)).to_have_value("16")
    view.get_by_role("button", name="Profile memory").click()
    expect(shown(view)).to_contain_text("Counted over 4 of 4 blocks")
    choose(view, "Block size", "32")
    expect(lab.saved_view(1).locator(".kl-view")).to_contain_text("Counted over 2 of 2 blocks")
    expect(lab.saved_view(1)).to_be_hidden()
    assert "Counted over 2 of 2" in lab.save().cells[1].outputs[0].data["text/html"]


def test_a_pasted_cell_works_and_a_copy_is_a_view_of_its_own(lab):
    lab.run(1, SQUARES).wait_for()
    for command in ("cut-cell", "paste-cell-above", "paste-cell-below"):
        lab.command(f"notebook:{command}")
    original, copy = lab.view(1), lab.view(2)
    choose(copy, "Block size", "8")
    expect(verdict(copy)).to_contain_text("8 blocks of 8 threads")
    expect(verdict(original)).to_contain_text("2 blocks of 32 threads")
    choose(original, "Block size", "16")
    expect(verdict(original)).to_contain_text("4 blocks of 16 threads")
    expect(verdict(copy)).to_contain_text("8 blocks of 8 threads")
    lab.run(1)
    choose(copy, "Block size", "64")
    expect(verdict(copy)).to_contain_text("1 block of 64 threads")
    lab.notebook("panel.model.sharedModel.deleteCell(2);")


def test_it_is_live_under_strict_and_after_two_interrupts(lab):
    view = lab.run(1, SUM.replace("\n", " --strict\n") + RACY_SUM)
    expect(lab.cell(1)).to_contain_text("KernelError")
    view.get_by_role("button", name="Try other schedules").click()
    expect(view).to_contain_text("8 schedules give")

    lab.start(1, ENDLESS)
    expect(verdict(view)).to_contain_text("has not finished")
    open_tab(view, "Launch")
    expect(view.get_by_role("status")).to_contain_text("Waiting for the kernel, which is busy…")
    lab.notebook("for (const _ of [1, 2]) await panel.sessionContext.session.kernel.interrupt();")
    expect(verdict(view)).to_contain_text("interrupted")
    open_tab(view, "Launch")
    expect(shown(view)).to_contain_text("occupancy")


def test_a_part_that_takes_long_can_be_interrupted_and_is_offered_again(lab):
    view = lab.run(1, HUGE)
    view.get_by_role("button", name="Check every block").click()
    expect(view.get_by_role("status")).to_contain_text("Working")
    lab.command("notebook:interrupt-kernel")
    expect(view.get_by_role("status")).to_have_text("That was interrupted.")
    expect(view.get_by_role("button", name="Check every block")).to_be_visible()
    expect(verdict(view)).to_contain_text("not checked")


def test_a_repair_is_applied_with_one_click_and_undone(lab):
    view = lab.run(1, SUM + RACY_SUM)
    view.get_by_role("button", name="Find a repair").click()
    card = view.locator(".kl-card.kl-is-ok").first
    card.get_by_role("button", name="Copy the repaired text").click()
    card.get_by_role("button", name="Apply").click()
    repaired = lab.sources()[1]
    assert repaired.rstrip() == SUM + lab.clipboard() and repaired.count("syncthreads") == 3
    view.get_by_role("button", name="Try other schedules").click()
    expect(view).to_contain_text("8 schedules give")
    card.get_by_role("button", name="Undo").click()
    assert lab.sources()[1] == SUM + RACY_SUM
    expect(lab.cell(1).locator(".cm-lintRange-error").first).to_be_visible()

    card.get_by_role("button", name="Apply").click()
    lab.cell(1).locator(".cm-content").press("Control+z")
    assert lab.sources()[1] == SUM + RACY_SUM

    view = lab.run(1, SUM.replace("\n", " --show repairs\n") + RACY_SUM)
    card.get_by_role("button", name="Apply").click()
    lab.page.keyboard.press("Shift+Enter")
    expect(verdict(view)).to_contain_text("result as expected")


def test_after_a_restart_or_a_shutdown_it_says_so_and_shows_what_it_had(lab):
    view = lab.run(1, SUM + RACY_SUM)
    expect(view.locator(".kl-card svg")).to_be_visible()
    lab.restart()
    expect(view.get_by_role("status")).to_contain_text(GONE)
    expect(view.get_by_label("Block size", exact=True)).to_be_disabled()
    view.get_by_role("button", name="Find a repair").click()
    expect(view).to_have_attribute("aria-busy", "false")
    expect(view.locator(".kl-card svg")).to_be_visible()

    lab.reload()
    expect(verdict(lab.saved_view(1))).to_be_visible()
    expect(lab.cell(1).locator(".jp-OutputArea-child:visible")).to_have_count(1)

    lab.run(0)
    view = lab.run(1)
    choose(view, "Schedule", "1")
    expect(verdict(view)).to_contain_text("under schedule 1")
    lab.notebook("await panel.sessionContext.shutdown();")
    expect(view.get_by_role("status")).to_contain_text(GONE)
