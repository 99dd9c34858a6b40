import numpy as np
import pytest

import kraise_lab as kl

SOURCE = """
def {}(b, a):
    {} = cuda.grid(2)
    b[row, col] = a[row, col] + a[row, col]
"""
A = np.ones((512, 512), np.float32)


@pytest.fixture(scope="module")
def launches():
    return [
        kl.compile(SOURCE.format(*parts))[(16, 16), (32, 32)]
        for parts in [("by_rows", "col, row"), ("by_columns", "row, col")]
    ]


def test_the_estimate_is_called_one_and_names_its_limiter_and_its_card(launches):
    view = launches[1].inspect(np.zeros_like(A), A, gpu="T4", show="estimate", run=False)
    estimate = view.compute("estimate")
    assert estimate.gpu == "T4" and estimate.summary in str(view)
    for words in ("Estimated time on the T4", f"limited by {estimate.limiter}", "no GPU ran it"):
        assert words in view.html()
    assert view.figure("roofline") and view.figure("limits")


def test_the_other_kernel_stands_beside_it(launches):
    args = np.zeros_like(A[:64, :64]), A[:64, :64]
    own, other = (launch.replace(grid=(2, 2)) for launch in launches)
    view = own.inspect(*args, like=(other, args), show=["estimate", "profile"])
    assert "Beside it, by_columns: 8,192 sectors" in str(view)
    assert view.compute("estimate").beside(other.estimate(*args)).summary in str(view)
    assert view.html().count("by_columns") >= 2
    assert view.output("key").stored_size < 45_000


def test_a_card_with_no_known_speed_leaves_the_panel_standing(launches):
    view = launches[0].inspect(np.zeros_like(A), A, gpu="sm_86", show="estimate", run=False)
    assert "name a card" in str(view) and "occupancy" in view.html()


@pytest.mark.parametrize("body", ["pass", "y[0] = 1", "while y[0] == 0: pass"])
def test_a_kernel_with_no_arithmetic_or_no_end_is_drawn(body):
    view = kl.compile(f"def k(y):\n    {body}")[1, 1].inspect(np.zeros(1), show="estimate", run=False)
    assert "warp instructions" in view.html()
