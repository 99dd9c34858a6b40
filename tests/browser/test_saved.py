"""What a notebook shows with no kernel: reopened, trusted or not, exported, and saved by the release."""

import re
import shutil

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from kraise_lab.notebook.responder import Responder
from kraise_lab.view.script import for_widget
from tests.browser.lab import Lab, choose, open_tab
from tests.released.make_files import FILES, NOTEBOOK
from tests.view.kernels import RACY_SUM, SQUARE
from tests.view.pages import sum_view

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

CELLS = [
    "%load_ext kraise_lab\nimport numpy as np, kraise_lab as kl\nx = np.arange(64, dtype='f4')",
    f"%%gpukernel self_dot[2, 32](np.zeros(1, 'f4'), x)\n{RACY_SUM}",
    "kl.configure(controls=False);",
    f"%%gpukernel square[2, 32](x.copy(), x)\n{SQUARE}",
]
UNDERLINE = ".cm-lintRange-error"
RENDER = """async ([source, state]) => {
    const widget = await import(`data:text/javascript,${encodeURIComponent(source)}`);
    const send = (_, callbacks) => (window.callbacks = callbacks);
    const model = { get: (name) => state[name], set() {}, save_changes() {}, on() {}, send };
    window.remove = await widget.default.render({ model, el: document.getElementById("widget") });
}"""


@pytest.fixture(scope="module")
def saved(browser, server):
    lab = Lab(browser, server)
    lab.create("saved.ipynb", CELLS)
    lab.command("notebook:run-all-cells")
    open_tab(lab.view(1), "Timeline")
    lab.saved_view(1).locator(".kl-timeline").wait_for(state="attached")
    lab.close()
    lab.page.close()
    return nbformat.read(server.root / "saved.ipynb", 4)


@pytest.fixture
def lab(browser, server):
    """A fresh page, to which no live view has brought the script."""
    lab = Lab(browser, server)
    yield lab
    assert lab.script_errors == []
    lab.page.close()


def assert_interactive(racy, plain):
    expect(racy.locator(".kl-card svg")).to_be_visible()
    racy.get_by_role("button", name="Find a repair").click()
    expect(racy.locator(".kl-offline")).to_contain_text("This is the saved report")
    open_tab(racy, "Timeline")
    expect(racy.locator(".kl-step-title")).to_contain_text("Step 2 of")  # That of the race.
    racy.get_by_role("button", name="Next step").click()
    expect(racy.locator(".kl-step-title")).to_contain_text("Step 3 of")
    open_tab(racy, "Launch")
    expect(racy.get_by_text("This panel was not saved").last).to_be_visible()
    open_tab(plain, "Launch")
    expect(plain.locator(".kl-facts")).to_be_visible()


def test_a_trusted_notebook_has_all_that_was_opened(saved, lab):
    lab.open("saved.ipynb", kernel=False)
    assert_interactive(lab.saved_view(1), lab.saved_view(3))
    expect(lab.cell(1).locator(UNDERLINE).first).to_be_visible()
    expect(lab.cell(1).locator(".jp-OutputArea-child:visible")).to_have_count(1)


def test_an_untrusted_notebook_has_the_report_and_its_pictures(saved, lab):
    edited = nbformat.from_dict(saved | {"cells": [*saved.cells, nbformat.v4.new_markdown_cell("Edited.")]})
    nbformat.write(edited, lab.server.root / "untrusted.ipynb")
    lab.open("untrusted.ipynb", kernel=False)
    view = lab.saved_view(1)
    expect(view).to_contain_text("1 error (race)")
    expect(view.locator("pre").first).to_contain_text("part[t] += part[t + s]")
    expect(view.get_by_role("tab")).to_have_count(0)
    expect(lab.saved_view(3)).to_contain_text("no errors")
    picture = view.locator(".kl-picture").first
    assert "image/svg+xml" in picture.evaluate("picture => getComputedStyle(picture).backgroundImage")
    assert picture.bounding_box()["height"] > 100 and not picture.inner_text()


@pytest.mark.parametrize("sanitise", [False, True])
def test_an_export_is_a_readable_report(saved, browser, tmp_path, sanitise):
    exporter = HTMLExporter(sanitize_html=sanitise, require_js_url="", mathjax_url="")
    (tmp_path / "export.html").write_text(exporter.from_notebook_node(saved)[0], "utf-8")
    page = browser.new_page()
    page.route("http*://**", lambda route: route.abort())
    page.goto((tmp_path / "export.html").as_uri())
    racy, plain = page.locator(".kl-saved").all()
    if sanitise:
        text = " ".join(page.locator(".jp-OutputArea").all_inner_texts())
        assert "1 error (race)" in text and "To fix:" in text
        assert not any(mark in text for mark in ("</", "base64", "kl-", "{"))
    else:
        assert_interactive(racy, plain)
    page.close()


@pytest.mark.parametrize(
    ("classes", "scheme"),
    [
        ("vscode-light", "light"),
        ("vscode-dark", "dark"),
        ("vscode-high-contrast", "dark"),
        ("vscode-high-contrast vscode-high-contrast-light", "light"),
    ],
)
def test_vs_codes_themes_on_an_imitation_of_its_page(saved, browser, classes, scheme):
    report, script, _ = (output.data for output in saved.cells[1].outputs)
    page = browser.new_page()
    page.set_content(f'<body class="{classes}">{report["text/html"]}')
    page.evaluate(script["application/javascript"])
    expect(page.locator(".kl-view")).to_have_css("color-scheme", scheme)
    page.close()


def test_a_notebook_of_the_release_shows_with_its_underlines_beside_a_new_view(lab):
    shutil.copy(FILES / NOTEBOOK, lab.server.root)
    cells = nbformat.read(FILES / NOTEBOOK, 4).cells
    racy = next(n for n, cell in enumerate(cells) if "(race)" in str(cell.outputs))
    lab.open(NOTEBOOK)
    old = lab.cell(racy).locator(".kl-view").last
    expect(old).to_contain_text("race")
    expect(lab.cell(racy).locator(UNDERLINE).first).to_be_visible()

    lab.notebook("await panel.context.save();")
    lab.page.evaluate("() => { jupyterapp.commands.execute('notebook:trust'); }")
    lab.page.get_by_role("button", name="Trust").click()
    old.get_by_role("tab", name="Timeline").wait_for()
    lab.run(0, CELLS[0])
    expect(lab.run(0, CELLS[1]).locator(".kl-card svg")).to_be_visible()
    old.locator(".kl-place").first.click()
    assert lab.notebook("return panel.content.activeCellIndex;") == racy
    open_tab(old, "Timeline")
    expect(old.locator(".kl-step-title")).to_be_visible()
    lab.close()


def test_a_front_end_that_hides_its_kernel_is_told_only_what_is_known(saved, browser):
    """As Colab's does. The model here stands in for the widget manager's."""
    report, script, _ = (output.data for output in saved.cells[1].outputs)
    key = re.search(r'data-key="(\w+)"', report["text/html"])[1]
    state = {"key": key, "first": Responder(sum_view(RACY_SUM), print).first(), "reader": {}}
    page = browser.new_page()
    page.set_content(f'<div>{report["text/html"]}</div><div><div id="widget"></div></div>')
    page.evaluate(script["application/javascript"])
    page.evaluate(RENDER, [for_widget(), state])
    view = page.locator(".kl-widget .kl-view")
    expect(page.locator(".kl-saved")).to_be_hidden()
    choose(view, "Schedule", "1")
    expect(view.get_by_role("status")).to_contain_text("which is busy or has stopped")
    page.evaluate("callbacks.iopub.status({ content: { execution_state: 'idle' } })")
    expect(view.get_by_role("status")).to_contain_text("has stopped. Run the cell again")
    expect(view.get_by_label("Schedule", exact=True)).to_have_value("none")
    page.evaluate("remove()")
    expect(page.locator(".kl-saved")).to_be_visible()
    page.close()
