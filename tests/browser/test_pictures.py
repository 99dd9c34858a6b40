"""A result's elements, reached in real JupyterLab by a click and from the keyboard."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import Lab, choose
from tests.view.kernels import SQUARE

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

CELL = """\
%%gpukernel k[50, (20, 10)](np.zeros((50, 10, 20), "i4")) --backend xla
def k(v):
    z, y, x = cuda.blockIdx.x, cuda.threadIdx.y, cuda.threadIdx.x
    v[z, y, x] = 10000 * z + 100 * y + x
"""


def test_a_mismatch_with_another_kernel_is_drawn_and_follows_the_controls(browser, server):
    setup = "%load_ext kraise_lab\nimport numpy as np\nx = np.arange(1, 257, dtype='f4'); y = 0 * x"
    cell = f'%%gpukernel square[5, 48](y, x) --like "square[8, 32](y, x)"\n{SQUARE}'
    lab = Lab(browser, server)
    lab.create("like.ipynb", [setup, cell])
    lab.run(0)
    view = lab.run(1)
    expect(view).to_contain_text("y is wrong in 16 of 256 elements")
    expect(view).to_contain_text("those that square leaves in y")
    choose(view, "Block size", "128")
    expect(view.locator(".kl-verdict")).to_contain_text("result as expected")
    assert lab.script_errors == []
    lab.close()
    lab.page.close()


def test_any_element_and_its_plane_are_fetched(browser, server):
    lab = Lab(browser, server)
    lab.create("elements.ipynb", ["%load_ext kraise_lab", CELL])
    lab.run(0)
    view = lab.run(1)
    plane = view.get_by_label("Index of v on axis 0")
    plane.fill("30")
    plane.press("Enter")
    expect(view).to_contain_text("v[30, 9, 19] is 300919.")
    drawn = view.locator("[aria-live] svg image").first
    box = drawn.bounding_box()
    drawn.click(position={"x": box["width"] * 5.5 / 20, "y": box["height"] * 2.5 / 10})
    expect(view).to_contain_text("v[30, 2, 5] is 300205.")
    assert lab.script_errors == []
    lab.close()
    lab.page.close()
