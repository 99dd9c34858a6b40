"""The view in an imitation of Colab's page, before a real kernel."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import choose, open_tab
from tests.browser.test_widget import GONE, SETUP, SUM, shown, verdict
from tests.colab.imitation import Kernel, Page
from tests.view.kernels import RACY_SUM, TREE_SUM

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel.start(tmp_path_factory.mktemp("colab")) as kernel:
        kernel.run(SETUP)
        yield kernel
        assert kernel.opened_comms == []


@pytest.fixture
def colab(browser, kernel):
    colab = Page(browser, kernel)
    yield colab
    colab.page.close()
    assert colab.script_errors == []


def test_the_controls_work_with_no_widget_until_the_kernel_stops(colab, kernel):
    frame = colab.show(kernel.run(SUM + RACY_SUM))
    view = frame.locator(".kl-widget .kl-view")
    expect(verdict(view)).to_contain_text("1 error")
    expect(frame.locator(".kl-saved")).to_be_hidden()
    view.get_by_role("button", name="repair").first.click()
    expect(view.get_by_role("button", name="Copy the repaired text").first).to_be_visible()
    open_tab(view, "Timeline")
    expect(view.locator(".kl-step-title")).to_be_visible()
    open_tab(view, "Result")
    choose(view, "Schedule", "2")
    expect(verdict(view)).to_contain_text("under schedule 2")

    colab.kernel = None
    choose(view, "Schedule", "1")
    expect(view.locator(".kl-status")).to_contain_text(GONE)
    expect(view.get_by_label("Schedule", exact=True)).to_have_value("2")


def test_an_origin_and_its_thread_are_fetched_over_the_comm(colab, kernel):
    view = colab.show(kernel.run(SUM + TREE_SUM)).locator(".kl-widget .kl-view")
    view.locator("td[data-element]").first.click()
    view.get_by_role("button", name="Step through thread 0 of block 1").click()
    expect(view.locator('[aria-current="step"]')).to_contain_text("cuda.atomic.add")
    view.get_by_role("button", name="i", exact=True).click()
    expect(view.locator(".kl-across .kl-own")).to_have_text("32")


@pytest.mark.parametrize("why", ["reopened", "forgotten", "no controls"])
def test_every_panel_works_with_no_kernel_behind_it(colab, kernel, why):
    kernel.run(f"kl.configure(controls={why != 'no controls'})")
    outputs = kernel.run(SUM + TREE_SUM)
    kernel.run("kl.configure(controls=True)")
    if why == "forgotten":
        kernel.run("from kraise_lab.notebook import live; live._open.clear()")
    frame = colab.show(outputs, of_this_session=why != "reopened")
    view = frame.locator(".kl-saved")
    open_tab(view, "Timeline")
    expect(view.locator(".kl-step-title")).to_contain_text("Step 1 of")
    view.get_by_role("button", name="Next").first.click()
    expect(view.locator(".kl-step-title")).to_contain_text("Step 2 of")
    open_tab(view, "Launch")
    expect(shown(view)).to_contain_text("ccupancy")
    expect(frame.locator(".kl-later, .kl-widget")).to_have_count(0)


def test_an_exercise_shows_its_feedback_and_a_live_view_in_one_frame(colab, kernel):
    kernel.run("%load_ext kraise_lab.course")
    frame = colab.show(kernel.run("%%exercise scale\ndef scale(y, x):\n    y[cuda.grid(1)] = x[0]"))
    expect(frame.locator(".kl-widget .kl-controls")).to_be_visible()
    expect(frame.locator(".kl-saved:visible")).to_have_count(1)
