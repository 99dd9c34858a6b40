"""From a wrong element to its inputs and its thread: live, and in the saved notebook."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, choose, open_tab
from tests.view.kernels import BLUR_WITHOUT_HALO

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

CELLS = [
    "%load_ext kraise_lab\nimport numpy as np\nx = np.arange(64, dtype='f4') + 1",
    f"%%gpukernel blur[2, 32](0 * x, x) --expect y=np.convolve(x, [1, 1, 1], 'same')\n{BLUR_WITHOUT_HALO}",
    """\
%%gpukernel count<<<1, (4, 2)>>>(np.zeros((2, 4), "i4"), x)
__device__ int twice(int n) { return 2 * n; }
__global__ void count(int* y, const float* x) {
    int2 sum = {0, 0};
    for (int i = 0; i < 300; ++i)
        sum.y += twice(threadIdx.x);
    y[4 * threadIdx.y + threadIdx.x] = sum.y + x[threadIdx.x];
}""",
]


@pytest.fixture(scope="module")
def sitting(browser, server):
    lab = Lab(browser, server, height=2400)
    lab.create("debug.ipynb", CELLS)
    lab.command("notebook:run-all-cells")
    yield lab
    lab.page.close()


def assert_at(view, step, line, changed):
    expect(view.locator(".kl-debug .kl-step-title")).to_contain_text(f"Step {step} of")
    expect(view.locator('[aria-current="step"]')).to_contain_text(line)
    expect(view.locator(".kl-changed td:nth-child(3)")).to_have_text(changed)


def test_the_keyboard_leads_from_a_mismatch_through_its_thread(lab):
    view, keys = lab.view(1), lab.page.keyboard
    view.get_by_role("button", name="Where did y[31] come from?").press("Enter")
    expect(view.locator(".kl-origin")).to_contain_text("would also take in x[32]")
    expect(view.locator(".kl-origin svg")).to_be_visible()
    view.get_by_role("button", name="Step through thread 31 of block 0").press("Enter")
    assert_at(view, 14, "y[i] = total", [])
    for _ in range(3):
        keys.press("ArrowLeft")
    assert_at(view, 11, "total += tile", ["31.0 → 63.0"])
    keys.press("ArrowUp")
    assert_at(view, 8, "total += tile", ["0.0 → 31.0"])

    view.get_by_role("button", name="total", exact=True).press("Enter")
    expect(view.locator(".kl-across .kl-absent")).to_have_count(1)
    view.get_by_label("The variable in each thread").press("ArrowUp")
    expect(view.locator(".kl-across [aria-live]")).to_have_text("Thread 15: total = 15.0")
    keys.press("Enter")
    expect(view.get_by_label("Thread to step through")).to_have_value("15")
    assert_at(view, 8, "total += tile", ["0.0 → 15.0"])
    assert lab.sources() == CELLS


def test_a_click_chooses_an_element_a_line_and_a_member(lab):
    view = lab.view(2)
    view.locator('td[data-element="[0,7]"]').click()
    expect(view.locator(".kl-origin")).to_contain_text("y[1, 3] is 1804, written by thread (3, 1)")
    open_tab(view, "Debug")
    thread = view.get_by_label("Thread to step through")
    thread.fill("4, 0")
    thread.press("Enter")
    expect(thread).to_have_attribute("aria-invalid", "true")
    thread.fill("3, 1")
    thread.press("Enter")
    expect(view.locator(".kl-debug input[aria-invalid]")).to_have_count(0)
    view.locator(".kl-sources .kl-code > span", has_text="return 2 * n").click()
    expect(view.locator(".kl-debug .kl-step-title")).to_contain_text("in twice, called from line 6")
    expect(view.locator(".kl-caller")).to_contain_text("sum.y += twice")
    view.get_by_role("button", name="Last step").click()
    expect(view.locator(".kl-variables")).to_contain_text("{x: 0, y: 1800}")
    view.get_by_label("Variable across the block").select_option("sum.y")
    expect(view.locator(".kl-across td")).to_have_text(["0", "600", "1200", "1800"] * 2)


def test_a_narrow_window_does_not_stretch_the_mismatches(lab):
    open_tab(view := lab.view(1), "Result")
    row = view.locator("tr", has=lab.page.get_by_role("button", name="Where did y[32] come from?"))
    wide = row.bounding_box()["height"]
    lab.page.set_viewport_size({"width": 480, "height": 2400})
    lab.page.wait_for_function("row => row.closest('.kl-view').clientWidth < 480", arg=row.element_handle())
    narrow = row.bounding_box()["height"]
    lab.page.set_viewport_size({"width": 1200, "height": 2400})
    open_tab(view, "Debug")
    assert narrow == wide


def test_it_follows_the_theme_and_survives_a_reload(lab):
    shades = []
    for theme in ("Dark", "Light"):
        lab.theme(theme)
        lit = lab.view(1).locator('[aria-current="step"]')
        shades.append(lit.evaluate("row => [getComputedStyle(row).color, getComputedStyle(row).background]"))
    assert all(dark != light for dark, light in zip(*shades, strict=True))
    lab.reload()
    assert_at(lab.view(1), 8, "total += tile", ["0.0 → 15.0"])
    open_tab(lab.view(1), "Result")
    expect(lab.view(1).locator(".kl-origin")).to_contain_text("y[31] is 63")


def test_what_was_shown_works_with_no_kernel(lab):
    lab.close()
    lab.open("debug.ipynb", kernel=False)
    view = lab.saved_view(1)
    expect(view.locator(".kl-origin svg")).to_be_visible()
    view.get_by_role("button", name="Step through thread 31").click()
    expect(view.locator(".kl-jumps")).to_contain_text('--thread "31 of 0"')
    open_tab(view, "Debug")
    assert_at(view, 8, "total += tile", ["0.0 → 15.0"])
    view.get_by_role("group", name="Source").press("ArrowDown")
    assert_at(view, 11, "total += tile", ["15.0 → 31.0"])
    view.get_by_role("button", name="i", exact=True).click()
    expect(view.locator(".kl-across td").last).to_have_text("31")

    view = lab.saved_view(2)
    view.get_by_role("button", name="Step through thread (3, 1)").click()
    lab.page.keyboard.press("End")
    expect(view.locator(".kl-across td").last).to_have_text("1800")


def test_a_thread_keeps_its_place_under_another_schedule(lab):
    lab.create("schedules.ipynb", CELLS[:2])
    lab.command("notebook:run-all-cells")
    choose(view := lab.view(1), "Schedule", "1")
    expect(view).to_contain_text("under schedule 1")
    view.get_by_role("button", name="Where did y[32] come from?").click()
    view.get_by_role("button", name="Step through thread 0 of block 1").click()
    assert_at(view, 14, "y[i] = total", [])
    choose(view, "Schedule", "2")
    expect(view.locator(".kl-debug .kl-notes")).to_contain_text("under schedule 2")
    expect(view.get_by_label("Block to step through")).to_have_value("1")
    assert_at(view, 14, "y[i] = total", [])
