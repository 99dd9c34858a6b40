"""One sitting in real JupyterLab. The tests share a notebook and its kernel."""

import re

import pytest
from playwright.sync_api import expect

from kraise_lab import gpu
from tests.browser.lab import Lab, choose, open_tab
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
OUT_OF_REACH = """view => view.dispatchEvent(new KeyboardEvent("keydown", { key: "Tab" })) &&
    [view, ...view.querySelectorAll("div, pre")]
    .filter((e) => e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).overflowX !== "visible")
    .filter((e) => e.tabIndex < 0)
    .map((e) => e.className)"""


@pytest.fixture(scope="module")
def sitting(browser, server):
    lab = Lab(browser, server)
    lab.create("sitting.ipynb", [SETUP, "", ""])
    lab.run(0)
    yield lab
    lab.page.close()


def underlined_lines(cell):
    return cell.locator(".cm-line", has=cell.page.locator(UNDERLINE))


def test_a_python_race_is_shown_underlined_and_repaired(lab):
    view, cell = lab.run(1, RACY), lab.cell(1)
    expect(view.locator(".kl-verdict")).to_contain_text(re.compile(r"1 error \(race\).*not run", re.DOTALL))
    expect(view.locator(".kl-card svg")).to_be_visible()
    expect(underlined_lines(cell)).to_have_text(["part[t] += part[t + s]"])
    cell.locator(UNDERLINE).first.hover()
    expect(lab.page.locator(".cm-tooltip-lint")).to_contain_text("part[")
    expect(lab.page.locator(".cm-tooltip-lint")).not_to_contain_text("`")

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


def test_an_undo_brings_an_underline_back_and_a_line_that_reads_alike_gets_none(lab):
    lab.run(
        1, "%%gpukernel k[1, 4](np.zeros(4))\ndef k(y):\n    if y.size > 4:\n        y[0] += 1\n    y[0] += 1"
    )
    cell = lab.cell(1)
    last = cell.locator(".cm-line").last
    expect(last.locator(UNDERLINE).first).to_be_visible()
    last.click()
    lab.page.keyboard.type("0")
    expect(cell.locator(UNDERLINE)).to_have_count(0)
    lab.page.keyboard.press("Control+z")
    expect(last.locator(UNDERLINE).first).to_be_visible()
    expect(underlined_lines(cell)).to_have_count(1)


@pytest.mark.parametrize(
    ("line", "typed", "indents"),
    [
        ("k<<<1, 32>>>(x)", ["__global__ void k(float* x) {", "x[0] = 1;", "x[1] = 2;"], [0, 1, 1]),
        ("k<<<1, 32>>>(x) -D N=4", ["// one", "const int M = N;", "const int L = M;"], [0, 0, 0]),
        ('k[1, 32](x) --expect "x=1"', ["def k(x):", "x[0] = 1"], [0, 1]),
    ],
)
def test_the_magics_line_indents_nothing(lab, line, typed, indents):
    lab.write(1, f"%%gpukernel {line}")
    lab.cell(1).locator(".cm-content").click()
    lab.page.keyboard.press("Control+End")
    for text in typed:
        lab.page.keyboard.press("Enter")
        lab.page.keyboard.type(text)
    assert lab.sources()[1].split("\n")[1:] == [
        "    " * n + text for n, text in zip(indents, typed, strict=True)
    ]


def test_a_repair_reaches_an_earlier_cell_but_not_an_edited_one(lab):
    lab.run(1, "%%gpukernel reverse\n" + RACY_REVERSE_CUDA)
    view = lab.run(2, "%gpukernel reverse<<<1, 16>>>(x[:16].copy()) --show repairs")
    apply = view.get_by_role("button", name="Apply").first
    lab.write(1, "%%gpukernel reverse\n" + RACY_REVERSE_CUDA.replace("15", "14"))
    apply.click()
    expect(view).to_contain_text("nothing was changed")
    lab.write(1, "%%gpukernel reverse\n" + RACY_REVERSE_CUDA)
    apply.click()
    assert "__sync" in lab.sources()[1]
    expect(view).to_contain_text(re.compile(r"Applied to cell \[\d+\]. Run that cell"))


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_repair_keeps_a_cells_own_spaces(lab, indent):
    lines = ["%%gpukernel reverse<<<1, 16>>>(x[:16].copy()) --show repairs", *RACY_REVERSE_CUDA.splitlines()]
    lines = [indent + line for line in [*lines[:3], "    ", lines[3] + "  ", *lines[4:]]]
    view = lab.run(1, "\n".join(lines))
    view.get_by_role("button", name="Apply").first.click()
    assert lab.sources()[1].split("\n") == [*lines[:6], f"{indent}    __syncthreads();", *lines[6:]]
    view.get_by_role("button", name="Undo").click()
    assert lab.sources()[1].split("\n") == lines


def test_a_repair_of_the_launch_is_written_on_the_magics_line(lab):
    body = "\ndef fill(y):\n    i, j = cuda.grid(2)\n    y[i, j] = 1"
    view = lab.run(1, "%%gpukernel fill[1, 16](np.zeros((16, 16))) --show repairs" + body)
    view.get_by_role("button", name="Apply").click()
    assert lab.sources()[1] == "%%gpukernel fill[(1, 1), (16, 16)](np.zeros((16, 16))) --show repairs" + body


def test_a_selected_diff_is_copied_without_its_removed_lines(lab):
    diff = lab.run(1, RACY.replace("xla", "xla --show repairs")).locator(".kl-is-ok .kl-code").first
    box = diff.scroll_into_view_if_needed() or diff.bounding_box()
    lab.page.mouse.move(box["x"] + 70, box["y"] + 12)
    lab.page.mouse.down()
    lab.page.mouse.move(box["x"] + box["width"] - 20, box["y"] + box["height"] - 12)
    lab.page.mouse.up()
    lab.page.keyboard.press("Control+c")
    assert "part[t] = updated" in lab.clipboard() and "+=" not in lab.clipboard()


def test_a_control_leaves_the_notebooks_arrays_and_a_missing_back_end_loses_the_tick(lab):
    lab.run(2, "out = np.zeros(1, 'f4')")
    view = lab.run(1, f"%%gpukernel self_dot[2, 32](out, x)\n{TREE_SUM}")
    choose(view, "Schedule", "2")
    expect(view.locator(".kl-verdict.kl-is-ok")).to_contain_text("schedule 2")
    choose(view, "Back end", "cuda")
    tone, said = ("error", "could not run") if gpu.missing() else ("ok", "the cuda back end")
    expect(view.locator(f".kl-verdict.kl-is-{tone}")).to_contain_text(said)
    lab.run(2, "print('out is', out[0])")
    expect(lab.cell(2).locator(".jp-OutputArea")).to_have_text("out is 374.0")


def test_hints_open_one_at_a_time(lab):
    lab.run(2, "%load_ext kraise_lab.course")
    lab.run(1, "%%exercise scale\ndef scale(y, x):\n    y[0] = 0")
    feedback = lab.saved_view(1).first
    expect(feedback.get_by_text("Hint 2 of")).to_be_hidden()
    feedback.get_by_text("Hint 1 of").click()
    expect(feedback.get_by_text("Hint 2 of")).to_be_visible()
    expect(lab.cell(1).locator(".kl-view:visible")).to_have_count(2)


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


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_it_follows_the_theme_and_nothing_is_out_of_reach_at_900_pixels(lab, theme):
    view = lab.run(1, RACY)
    lab.page.set_viewport_size({"width": 900, "height": 1000})
    lab.page.evaluate("jupyterapp.shell.expandLeft()")
    lab.theme(theme)
    expect(view).to_have_css("color-scheme", theme.lower())
    for name in ("Checks", "Timeline", "IR", "Launch"):
        open_tab(view, name)
        expect(view).not_to_have_attribute("aria-busy", "true")
        assert view.evaluate(OUT_OF_REACH) == [], name
        assert view.bounding_box()["x"] + view.bounding_box()["width"] <= 900
    lab.page.evaluate("jupyterapp.shell.collapseLeft()")
    lab.page.set_viewport_size({"width": 1200, "height": 1000})


def test_many_cells_share_their_styles_and_the_first_stays_live(lab):
    cell = "%gpukernel self_dot[2, 32](np.zeros(1), x) --no-run"
    lab.create("many.ipynb", [SETUP, f"%%gpukernel\n{TREE_SUM}", *[cell] * 45])
    lab.command("notebook:run-all-cells")
    lab.view(46).wait_for(state="attached")
    sheets = "hosts => new Set(hosts.map((host) => host.shadowRoot.adoptedStyleSheets[0])).size"
    assert lab.page.locator(".kl-host").evaluate_all(sheets) <= 3
    assert lab.page.locator(".kl-host style").count() == 0
    choose(lab.view(2), "Schedule", "1")
    expect(lab.view(2).locator(".kl-verdict")).to_contain_text("schedule 1")
    lab.close()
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
