"""One sitting in real JupyterLab. The tests share a notebook and its kernel."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, open_tab
from tests.view.kernels import RACY_REVERSE_CUDA, RACY_SUM, TREE_SUM

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

SETUP = """\
%load_ext kraise_lab
import numpy as np
x = np.arange(64, dtype=np.float32) % 5"""
LINE = '%%gpukernel self_dot[2, 32](np.zeros(1, "f4"), x) --expect "out=x @ x" --backend xla\n'
RACY, REPAIRED = LINE + RACY_SUM, LINE + TREE_SUM
RACY_CUDA = "%%gpukernel reverse<<<1, 16>>>(x[:16].copy())\n" + RACY_REVERSE_CUDA
MARKUP = "</script><img src=x onerror='window.broken = true'>"
UNDERLINE = ".cm-lintRange-error"


@pytest.fixture(scope="module")
def sitting(browser, server):
    lab = Lab(browser, server)
    lab.create("sitting.ipynb", [SETUP, "", ""])
    lab.run(0)
    yield lab
    lab.page.close()


@pytest.fixture
def lab(sitting):
    yield sitting
    assert sitting.script_errors == []


def underlined_lines(cell):
    return cell.locator(".cm-line", has=cell.page.locator(UNDERLINE))


def test_a_python_race_is_shown_underlined_and_repaired(lab):
    view, cell = lab.run(1, RACY), lab.cell(1)
    expect(view.locator(".kl-verdict")).to_contain_text(re.compile(r"1 error \(race\).*not run", re.DOTALL))
    expect(view.locator(".kl-card svg")).to_be_visible()
    expect(underlined_lines(cell)).to_have_text(["part[t] += part[t + s]"])
    cell.locator(UNDERLINE).first.hover()
    expect(lab.page.locator(".cm-tooltip-lint")).to_contain_text("part[")

    view.locator(".kl-place").first.click()
    assert lab.cursor_line() == 9
    lab.page.keyboard.type("0 + ")
    expect(cell.locator(UNDERLINE)).to_have_count(0)

    view.get_by_role("button", name="Find a repair").click()
    expect(view.locator(".kl-card.kl-is-ok").first).to_contain_text("cuda.sync")
    expect(cell.locator(UNDERLINE)).to_have_count(0)

    view = lab.run(1, REPAIRED)
    expect(view.locator(".kl-verdict")).to_contain_text(re.compile("as expected.*ran on XLA", re.DOTALL))
    expect(view.locator("td:visible")).to_have_text("374")


def test_a_cuda_cell_is_highlighted_as_cpp_and_its_race_underlined(lab):
    view, cell = lab.run(1, RACY_CUDA), lab.cell(1)
    expect(view.locator(".kl-verdict")).to_contain_text("race")
    expect(underlined_lines(cell)).to_have_text(["tile[t] = x[t];", "x[t] = tile[15 - t];"])
    expect(cell.locator(".kl-cuda-qualifier")).to_have_text(["__global__", "__shared__"])
    expect(cell.locator(".cm-content")).to_have_attribute("data-language", "cpp")
    lab.write(1, RACY)
    expect(cell.locator(".cm-content")).to_have_attribute("data-language", "python")


def test_a_compile_error_is_underlined_and_has_no_traceback(lab):
    lab.run(1, "\n%%gpukernel k[1, 1](x)\ndef k(x):\n    z = np.zeros(8)\n")
    expect(lab.cell(1).locator(UNDERLINE).first).to_contain_text("np")
    output = lab.cell(1).locator(".jp-OutputArea")
    expect(output).to_contain_text("4 |     z = np.zeros(8)")
    expect(output).not_to_contain_text("Traceback")


def test_the_timeline_steps_plays_and_follows_a_thread(lab):
    view = lab.run(1, REPAIRED)
    open_tab(view, "Timeline")
    title = view.locator(".kl-step-title")
    view.get_by_role("button", name="Next step").click()
    expect(title).to_contain_text(re.compile("Step 2 of 6.*16 of 32 threads"))
    view.get_by_label("Thread to follow").fill("3")
    expect(view.locator(".kl-follow")).to_contain_text("on line 10 reads part[3], part[19]")
    view.get_by_role("slider").press("ArrowRight")
    expect(title).to_contain_text("Step 3 of 6")
    view.get_by_role("button", name="Play or pause").click()
    expect(title).to_contain_text("Step 6 of 6")
    lab.cell(1).get_by_label("Trace block").fill("1")
    lab.page.keyboard.press("Enter")
    expect(view.locator('[data-tab="timeline"]')).to_contain_text("Block 1")


def test_hovering_the_ir_lights_its_counterparts_and_other_stages_come_on_request(lab):
    view = lab.run(1, REPAIRED)
    view.get_by_role("tab", name="Result").press("ArrowRight")
    lab.page.keyboard.press("ArrowRight")
    expect(view.get_by_role("tab", name="IR", exact=True)).to_have_attribute("aria-selected", "true")
    open_tab(view, "Kernel IR")
    view.locator('[data-tab="ir"] [data-line]', has_text="barrier").first.hover()
    expect(view.locator(".kl-beside > .kl-pane .kl-lit")).to_contain_text("cuda.syncthreads()")
    open_tab(view, "CUDA C++")
    expect(view.locator('[data-tab="cuda"] .kl-code')).to_be_visible()
    view.locator(".kl-beside > .kl-pane [data-line]", has_text="atomic").hover()
    expect(view.locator('[data-tab="cuda"] .kl-lit', has_text="atomicAdd")).to_be_visible()


def test_a_control_redraws_the_view_and_leaves_the_notebooks_arrays(lab):
    view = lab.run(1, REPAIRED)
    lab.cell(1).get_by_label("Block size", exact=True).select_option("16")
    expect(view.locator(".kl-verdict")).to_contain_text(
        re.compile("uninitialized-read.*on copies", re.DOTALL)
    )
    expect(view).to_have_count(1)
    lab.run(2, "out = np.zeros(1, 'f4')")
    view = lab.run(1, f"%%gpukernel self_dot[2, 32](out, x)\n{TREE_SUM}")
    lab.cell(1).get_by_label("Schedule", exact=True).select_option("2")
    expect(view.locator(".kl-verdict")).to_contain_text("schedule 2")
    lab.run(2, "print('out is', out[0])")
    expect(lab.cell(2).locator(".jp-OutputArea")).to_have_text("out is 374.0")


def test_a_long_sweep_shows_progress_and_an_interrupt_leaves_the_notebook_usable(lab):
    lab.write(1, REPAIRED.replace("--backend xla", "--sweep n=1:100000"))
    lab.notebook("panel.content.activeCellIndex = 1; jupyterapp.commands.execute('notebook:run-cell');")
    output = lab.cell(1).locator(".jp-OutputArea")
    expect(output).to_contain_text(re.compile(r"Sweeping n: \d+ of 100,000"))
    lab.command("notebook:interrupt-kernel")
    expect(output).to_contain_text("KeyboardInterrupt")
    expect(output).not_to_contain_text(re.compile("Sweeping|kraise_lab"))
    lab.run(2, "print('n' in globals(), x.sum())")
    expect(lab.cell(2).locator(".jp-OutputArea")).to_have_text("False 126.0")


def test_markup_in_source_and_prints_stays_text(lab):
    view = lab.run(1, f'%%gpukernel k[1, 2](x.copy())\ndef k(y):\n    y[0] = 1; print("{MARKUP}")')
    expect(view.locator(".kl-card .kl-code")).to_contain_text(MARKUP)
    open_tab(view, "Result")
    expect(view.locator(".kl-verbatim:visible")).to_contain_text(MARKUP)
    assert lab.page.evaluate("window.broken") is None


def test_it_follows_the_theme_and_fits_800_pixels(lab):
    view = lab.run(1, RACY)
    lab.page.set_viewport_size({"width": 800, "height": 1000})
    lab.theme("Dark")
    expect(view).to_have_css("color-scheme", "dark")
    for name in ("Checks", "Timeline", "IR", "Launch"):
        open_tab(view, name)
        assert view.evaluate("view => view.scrollWidth <= view.clientWidth"), name
        assert view.bounding_box()["x"] + view.bounding_box()["width"] <= 800
    lab.theme("Light")
    lab.page.set_viewport_size({"width": 1200, "height": 1000})


def test_a_saved_notebook_reopens_with_no_kernel_trusted_or_not(lab):
    lab.run(1, RACY)
    lab.run(2, "pass")
    lab.notebook("await panel.context.save();")
    saved = nbformat.read(lab.server.root / "sitting.ipynb", 4)
    saved.cells.append(nbformat.v4.new_markdown_cell("Edited elsewhere, so its signature no longer holds."))
    nbformat.write(saved, lab.server.root / "untrusted.ipynb")
    (lab.server.root / "trusted.ipynb").write_bytes((lab.server.root / "sitting.ipynb").read_bytes())
    lab.run(1, "pass")  # One view's style would serve another on the same page.

    lab.open("trusted.ipynb", kernel=False)
    view = lab.view(1)
    expect(underlined_lines(lab.cell(1))).to_have_count(1)
    view.get_by_role("button", name="Find a repair").click()
    expect(view.locator(".kl-offline")).to_be_visible()
    open_tab(view, "Timeline")
    view.get_by_role("button", name="Next step").click()
    expect(view.locator(".kl-step-title")).to_contain_text("Step 2 of")
    expect(lab.cell(1).locator(".jp-OutputArea-child:visible")).to_have_count(1)
    lab.notebook("panel.dispose();")

    lab.open("untrusted.ipynb", kernel=False)
    view = lab.view(1)
    expect(view.locator("script")).to_have_count(0)
    expect(view).to_contain_text("1 error (race)")
    expect(view.locator("pre").first).to_contain_text("part[t] += part[t + s]")
    assert view.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") == 700
    lab.open("sitting.ipynb")


def test_the_launchers_card_opens_a_copy_of_the_lessons(lab):
    lab.command("launcher:create")
    lab.page.locator(".jp-LauncherCard:visible", has_text="GPU kernel lessons").click()
    expect(lab.page.locator(".lm-TabBar-tab.lm-mod-current", has_text="00_tour.ipynb")).to_be_visible()
    assert (lab.server.root / "kraise-lab-lessons" / "00_tour.ipynb").is_file()
    lab.open("sitting.ipynb")


def test_the_lessons_are_not_copied_outside_the_servers_root(lab):
    headers = {"Authorization": f"token {lab.server.token}"}
    response = lab.page.request.post(
        f"{lab.server.url}kraise-lab/lessons", data={"folder": ".."}, headers=headers
    )
    assert response.status == 404 and not (lab.server.root.parent / "kraise-lab-lessons").exists()
