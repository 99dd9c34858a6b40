"""The Timeline as a reader uses it: with a kernel behind it, and as a saved page."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab
from tests.view.kernels import TREE_SUM
from tests.view.pages import sum_view

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

SETUP = """\
%load_ext kraise_lab
import numpy as np
x, a = np.arange(1024, dtype="f4"), np.arange(128 * 128, dtype="f4").reshape(128, 128) / 7"""
FLAGS = "--no-run --show timeline\n"
BIG_SUM = f'%%gpukernel self_dot[1, 1024](np.zeros(1, "f4"), x % 7) {FLAGS}' + TREE_SUM.replace(
    "(32,", "(1024,"
).replace("16", "512")
PRODUCT = f"""\
%%gpukernel product[(4, 4), (32, 32)](0 * a, a, a) {FLAGS}\
def product(c, a, b):
    left, right = cuda.shared.array((32, 32), float32), cuda.shared.array((32, 32), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, 128, 32):
        left[ty, tx], right[ty, tx] = a[row, start + tx], b[start + ty, column]
        cuda.syncthreads()
        for k in range(32):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    c[row, column] = total"""
LONG = f"""\
%%gpukernel count[1, 64](np.zeros(64, "i4")) {FLAGS}\
def count(y):
    s = cuda.shared.array(64, int32)
    for i in range(5000):
        s[cuda.threadIdx.x] = i
        cuda.syncthreads()
    y[cuda.threadIdx.x] = s[0]"""
SHUFFLES = f"""\
%%gpukernel total[1, 64](0 * x, x) {FLAGS}\
def total(y, x):
    v = x[cuda.threadIdx.x]
    for d in (16, 8, 4, 2, 1):
        v += cuda.shfl_down_sync(0xFFFFFFFF, v, d)
    y[cuda.threadIdx.x] = v"""
RACY = f"""\
%%gpukernel spin[1, 8](np.arange(8)) {FLAGS}\
def spin(y):
    t = cuda.threadIdx.x
    y[t] += y[(t + 1) % 8] + 1"""


@pytest.fixture(scope="module")
def sitting(browser, server):
    lab = Lab(browser, server)
    lab.create("timeline.ipynb", [SETUP, ""])
    lab.run(0)
    yield lab
    lab.notebook("await panel.sessionContext.shutdown();")
    lab.page.close()


def opened(lab, source, steps):
    view = lab.run(1, source)
    expect(title(view)).to_contain_text(f"Step 1 of {steps}")
    return view


def title(view):
    return view.locator(".kl-step-title")


def card(view, name):
    return view.get_by_role("group", name=f"{name}: the arrow keys")


def follow(view, thread):
    view.get_by_label("Thread to follow").fill(thread)
    return view.locator(".kl-deeds")


def test_the_window_of_numbers_moves_by_key_by_pointer_and_by_index(lab):
    view = opened(lab, BIG_SUM, 11)
    part, tip = card(view, "part"), view.locator(".kl-tip")
    view.get_by_role("button", name="Next step").click()
    expect(part.locator('[data-at="3"]')).to_have_text("25")
    part.press("End")
    expect(tip).to_contain_text("part[1023] = 1\nline 10: thread 511 reads 1")
    part.press("ArrowLeft")
    expect(tip).to_contain_text("part[1022] = 0")
    part.get_by_label("Index in part").fill("517")
    expect(part.locator(".kl-cursor[data-at]")).to_have_text("36")
    part.locator("svg").click(position={"x": 40, "y": 14})
    expect(part.locator('[data-at="0"]')).to_be_visible()


def test_a_thread_is_followed_by_its_coordinates(lab):
    view = opened(lab, PRODUCT, 9)
    view.get_by_label("Step number").fill("4")
    deeds = follow(view, "3, 7")
    expect(deeds.locator("li")).to_have_count(64)
    expect(deeds.locator("li").last).to_have_text("line 11 reads right[31, 3] = 1152.4286")
    expect(follow(view, "32, 0")).to_have_text("There is no thread 32, 0 in this block of 32 × 32.")  # noqa: RUF001


def test_the_step_and_the_thread_outlive_a_reload_and_steps_are_there_while_the_kernel_is_busy(lab):
    view = opened(lab, BIG_SUM, 11)
    follow(view, "3")
    view.get_by_role("button", name="Last step").click()
    expect(title(view)).to_contain_text("Step 11 of 11")
    lab.reload()
    view = lab.view(1)
    expect(title(view)).to_contain_text("Step 11 of 11")
    expect(view.get_by_label("Thread to follow")).to_have_value("3")
    view = opened(lab, LONG, "5,001")
    lab.start(0, "import contextlib, time\nwith contextlib.suppress(KeyboardInterrupt):\n    time.sleep(600)")
    expect(lab.cell(0).locator(".jp-InputPrompt")).to_contain_text("*")
    view.get_by_role("button", name="Last step").click()
    expect(view.locator(".kl-status")).to_contain_text("busy")
    view.get_by_role("button", name="First step").click()
    expect(view.locator(".kl-timeline")).not_to_have_attribute("aria-busy", "true")
    lab.notebook("await panel.sessionContext.session.kernel.interrupt();")
    expect(lab.cell(0).locator(".jp-InputPrompt")).not_to_contain_text("*")


def test_the_thread_at_a_fault_is_still_followed_in_another_block_and_can_be_gone_back_to(lab):
    source = f"%%gpukernel k[2, 8](np.zeros(13)) {FLAGS}def k(y):\n    y[cuda.grid(1)] = 1"
    view = opened(lab, source, 1)
    deeds = follow(view, "0")
    view.get_by_role("button", name="Back to the fault").click()
    expect(deeds).to_contain_text("fails to write y[13]")
    view = opened(lab, source, 1)
    view.get_by_label("Trace block").fill("0")
    view.get_by_label("Trace block").press("Enter")
    expect(deeds).to_contain_text("writes y[5] = 1")


def test_five_thousand_barriers_are_walked_to_the_end_and_back(lab):
    view = opened(lab, LONG, "5,001")
    first = card(view, "s").locator('[data-at="0"]')
    view.get_by_role("slider").press("End")
    expect(title(view)).to_contain_text("Step 5,001 of 5,001")
    view.get_by_role("button", name="Previous step").press("ArrowLeft")
    expect(title(view)).to_contain_text("Step 5,000 of 5,001 (i = 4999)")
    view.get_by_label("Step number").fill("2500")
    expect(first).to_have_text("2499")
    view.get_by_role("button", name="First step").click()
    expect(first).to_have_text("0")


def test_shuffles_are_shown_for_the_followed_warp_and_the_thread_outlives_a_redraw(lab):
    view = opened(lab, SHUFFLES, 7)
    view.get_by_label("Step number").fill("3")
    deeds = follow(view, "33")
    expect(title(view)).to_contain_text("round 2 of 5")
    expect(deeds).to_contain_text("Thread 33 (lane 1) gives 82 and gets 98 from lane 9")
    view.get_by_label("Warp", exact=True).select_option("0")
    expect(view.locator(".kl-lanes tr").last).to_contain_text("gets3234")
    view.get_by_label("Block size").select_option(label="32")
    expect(deeds).to_have_text("There is no thread 33 in this block of 32.")
    expect(title(view)).to_contain_text("Step 3 of 7")


def test_it_follows_the_schedule(lab):
    view, answers = opened(lab, RACY, 1), set()
    for schedule in "012":
        view.get_by_label("Schedule").select_option(label=schedule)
        expect(view.locator('[data-tab="timeline"]')).to_contain_text(f"under schedule {schedule}")
        expect(card(view, "y").locator("td")).to_have_count(8)
        answers.add(tuple(card(view, "y").locator("td").all_inner_texts()))
    assert len(answers) > 1


def test_a_saved_page_steps_and_hovers_and_scrolls_by_key_when_narrow(browser):
    page = browser.new_page(viewport={"width": 520, "height": 900})
    page.set_content(f"<meta charset=utf-8>{sum_view(run=False, show='timeline').html()}")
    page.get_by_role("button", name="Last step").click()
    expect(follow(page, "0")).to_contain_text("atomic add out[0] = 0 → 181")
    card(page, "part").locator("td").nth(1).hover()
    expect(page.locator(".kl-tip")).to_contain_text("part[1] = 91")
    page.get_by_label("Step number").press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".kl-overview")).not_to_have_js_property("scrollLeft", 0)
    page.close()
