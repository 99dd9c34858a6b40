"""The estimate of GPU time in a live view."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, open_tab

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

BODY = "(b, a):\n    {} = cuda.grid(2)\n    b[row, col] = 2 * a[row, col]"
CELLS = [
    "%load_ext kraise_lab\nimport numpy as np\na, b = np.ones((2, 512, 512), 'f4')",
    f"%%gpukernel\ndef by_rows{BODY.format('col, row')}",
    '%%gpukernel by_columns[(16, 16), (32, 32)](b, a) --like "by_rows[(16, 16), (32, 32)](b, a)"\n'
    f"def by_columns{BODY.format('row, col')}",
]


@pytest.fixture(scope="module")
def sitting(browser, server):
    lab = Lab(browser, server)
    lab.create("speed.ipynb", CELLS)
    yield lab
    lab.close()
    lab.page.close()


def test_it_is_asked_for_by_keyboard_follows_the_gpu_and_is_saved(lab):
    *_, view = map(lab.run, range(3))
    open_tab(view, "Launch")
    view.get_by_role("button", name="Estimate GPU time").focus()
    lab.page.keyboard.press("Enter")
    expect(view).to_contain_text("Estimated time on the H100")
    expect(view).to_contain_text("by_rows is estimated to be")
    expect(lab.saved_view(2)).to_contain_text("Estimated time on the H100")

    label, fills = view.locator("svg text", has_text="by_rows, estimated"), set()
    for theme in ("Dark", "Light"):
        lab.theme(theme)
        expect(label).to_be_visible()
        fills.add(label.evaluate("text => getComputedStyle(text).fill"))
    assert len(fills) == 2

    view.get_by_label("GPU", exact=True).focus()
    lab.page.keyboard.press("t")
    expect(view).to_contain_text("Estimated time on the T4")
    view.get_by_role("button", name="Profile memory").press("Enter")
    expect(view).to_contain_text("swap the roles of threadIdx.x and threadIdx.y")
    expect(view).to_contain_text("ideal sectors")
