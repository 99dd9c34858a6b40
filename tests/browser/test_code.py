"""The IR panel in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, choose, open_tab
from tests.view.kernels import TREE_SUM
from tests.view.test_code import HELPERS

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

SETUP = "%load_ext kraise_lab\nimport numpy as np\nx = np.ones(64, np.float32)"
SUM = '%%gpukernel self_dot[2, 32](np.zeros(1, "f4"), x) --backend xla --show code\n' + TREE_SUM
HELPED = "%%gpukernel k<<<1, 32>>>(x[:32] * 1, x[:32] * 1, x[:32], 32) --backend xla --gpu T4 --show code\n"
ROUNDS = (
    """\
%%gpukernel k[2, 32](x.copy(), x) --backend xla --show raising
def k(y, x):
    v = x[cuda.grid(1)]
"""
    + "    v += cuda.shfl_down_sync(0xFFFFFFFF, v, 1)\n" * 14
    + "    y[cuda.grid(1)] = v"
)
LONG = """\
%%gpukernel k[1, 1](x.copy()) --no-check --no-run --show code
def ten(y):
    return y[1] + y[2] + y[3] + y[4] + y[5] + y[6] + y[7] + y[8] + y[9] + y[10]
def hundred(y):
    return ten(y) + ten(y) + ten(y) + ten(y) + ten(y) + ten(y) + ten(y) + ten(y) + ten(y) + ten(y)
def thousand(y):
    hundred(y), hundred(y), hundred(y), hundred(y), hundred(y)
    hundred(y), hundred(y), hundred(y), hundred(y), hundred(y)
def k(y):
    thousand(y), thousand(y), thousand(y), thousand(y), thousand(y)
    thousand(y), thousand(y), thousand(y), thousand(y), thousand(y)
    y[0] = y[1] * y[2]"""


@pytest.fixture(scope="module")
def sitting(browser, server):
    lab = Lab(browser, server)
    lab.create("code.ipynb", [SETUP, SUM, HELPED + HELPERS["cuda"], LONG, ROUNDS])
    lab.run(0)
    yield lab
    lab.close()
    lab.page.close()


def source_of(view):
    return view.locator(".kl-beside > .kl-listing")


def point(view, text):
    source_of(view).locator("[data-line]", has_text=text).last.hover()


def stage(view, name):
    return view.locator(f'[data-tab="{name}"]')


def copied(lab, button):
    lab.page.context.grant_permissions(["clipboard-read"])
    button.click()
    return lab.page.evaluate("navigator.clipboard.readText()")


def test_the_reader_steps_from_threads_to_tensors(lab):
    view = lab.run(1)
    open_tab(view, "Raising")
    title = stage(view, "raising").locator(".kl-stair:visible")
    view.get_by_role("button", name="Next step of raising").click()
    expect(title).to_contain_text("Evaluate: the barrier")
    expect(source_of(view).locator(".kl-here")).to_contain_text("syncthreads")
    view.get_by_role("button", name="Pass: Forward").click()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        lab.page.keyboard.press(key)
    expect(view.locator(".kl-added:visible")).to_contain_text("p < 4")
    program = copied(lab, stage(view, "raising").get_by_role("button", name="Copy"))
    assert "p < 4" in program and "p < 2" not in program
    lab.page.keyboard.press("End")
    expect(title).to_contain_text("Schedule")


def test_a_new_block_size_keeps_the_step_with_its_change_in_sight(lab):
    view = lab.run(4)
    view.get_by_role("button", name="Pass: Forward").click()
    title = stage(view, "raising").locator(".kl-stair:visible").inner_text()
    choose(view, "Block size", "64")
    expect(stage(view, "raising")).to_contain_text("tx < 64")
    expect(stage(view, "raising").locator(".kl-stair:visible")).to_have_text(title)
    code = stage(view, "raising").locator(".kl-listing > pre:visible")
    expect(code).not_to_have_js_property("scrollTop", 0)
    row, pane = code.locator(".kl-added").bounding_box(), code.bounding_box()
    assert pane["y"] < row["y"] < pane["y"] + pane["height"]


def test_lines_light_their_parts_or_say_why_not(lab):
    view = lab.run(2)
    says, parts = view.locator(".kl-says"), stage(view, "tensor").locator(".kl-code > * > .kl-lit")
    point(view, "// index")
    expect(parts).to_have_text(["31 - i"])
    point(view, "// dead")
    expect(says).to_have_text("Line 12 left nothing in this stage: no output of this launch depends on it.")
    point(view, "#define")
    expect(says).to_contain_text("Line 2 has no code of its own here. It acts through line 15")
    stage(view, "tensor").locator(".kl-code > * > [data-line]", has_text="sqrt").hover()
    expect(source_of(view).locator(".kl-lit")).to_contain_text(["// outer", "// call"])
    open_tab(view, "PTX")
    expect(stage(view, "ptx")).to_contain_text("for sm_75 (T4)")
    point(view, "// call")
    expect(stage(view, "ptx").locator(".kl-lit", has_text="sqrt.rn")).to_be_visible()
    open_tab(view, "Graph")
    expect(stage(view, "graph").locator("svg")).to_be_visible()
    point(view, "// outer")
    expect(stage(view, "graph").locator("g.kl-lit")).to_have_text(["mul", "sqrt"])


def test_a_narrow_view_keeps_words_whole_and_scrolls_by_key(lab):
    view = lab.run(2)
    view.evaluate("view => view.style.width = '520px'")
    broken = (
        source_of(view)
        .locator(".kl-code")
        .evaluate(
            """code => {
            const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
            const range = new Range(), found = [];
            while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                if (range.getClientRects().length > 1) found.push(word[0]);
            }
            return found;
        }"""
        )
    )
    assert broken == []
    open_tab(view, "LLVM IR")
    code = stage(view, "llvm").locator("pre")
    code.focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        lab.page.keyboard.press(key)
    expect(source_of(view).locator(".kl-lit")).to_have_count(1)
    expect(code).not_to_have_js_property("scrollLeft", 0)


def test_a_listing_of_ten_thousand_lines_is_whole_and_lights(lab):
    view = lab.run(3)
    open_tab(view, "Kernel IR")
    text = copied(lab, stage(view, "ir").locator(".kl-title > button"))
    assert text.startswith("kernel k(") and text.count("\n") > 10_000
    source_of(view).locator("pre").focus()
    lab.page.keyboard.press("End")
    row = stage(view, "ir").locator(".kl-lit", has_text="store").bounding_box()
    pane = stage(view, "ir").locator("pre").bounding_box()
    assert pane["y"] < row["y"] < pane["y"] + pane["height"]
