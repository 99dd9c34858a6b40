"""``assert_gradient``."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.testing import assert_gradient
from tests.testing.kernels import PLAIN, SCALE, covering, kernel, normal


def check_scale(fault, dy, mappings=SCALE):
    x, dx = normal(40), np.ones(40, "f4")
    backward = covering("scale_backward", "x", fault), (dx, np.ones(1, "f4"), dy, x, 1.5)
    assert_gradient((covering("scale", "x"), (np.zeros_like(x), x, 1.5)), backward, **mappings)
    assert (dx == 1).all()


def test_a_kernel_may_add_to_its_gradients_and_give_one_for_a_number():
    check_scale(0, normal(40, seed=1))


def test_a_small_systematic_error_is_named_with_its_worst_element():
    dy = normal(40, seed=1)
    worst = np.abs(dy * normal(40)).argmax()
    with pytest.raises(
        AssertionError, match=rf"(?s)dx, the gradient by `x`.*worst is dx\[{worst}\].*1.0002 times"
    ):
        check_scale(1, dy)


@pytest.mark.parametrize("value", [0, 1])
def test_a_dull_cotangent_hides_nothing(value):
    check_scale(0, np.full(40, value, "f4"))
    with pytest.raises(AssertionError, match="with random cotangents"):
        check_scale(2, np.full(40, value, "f4"))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_an_output_that_the_backward_kernel_reads_need_not_be_there_yet(dtype):
    x, dy, y = 3 * normal(4, 12, dtype=dtype), normal(4, 12, dtype=dtype, seed=1), np.zeros((4, 12), dtype)
    forward = covering("softmax", "x"), (y, x)
    assert_gradient(forward, (covering("softmax_backward", "y"), (y.copy(), dy, y)), **PLAIN)
    with pytest.raises(AssertionError):
        assert_gradient(forward, (covering("softmax_backward", "y", 1), (y.copy(), dy, y)), **PLAIN)
    assert not y.any()


def test_what_a_saved_value_lost_to_rounding_is_no_fault():
    x = np.linspace(4, 8, 64, dtype="f4")
    backward = kernel("squash_backward")[2, 32], (0 * x, normal(64), np.tanh(x), 64)
    assert_gradient((kernel("squash")[2, 32], (0 * x, x, 64)), backward, **PLAIN)


def test_both_kernels_may_work_in_place():
    x, mapping = normal(8), {"x": "g"}
    assert_gradient(
        (kernel("cube")[1, 8], [x]), (kernel("cube_backward")[1, 8], (x + 1, x)), mapping, mapping
    )


def test_either_slope_will_do_at_a_tie_or_a_kink():
    x = np.array([[0, -1, -2], [1, 3, 3], [2, 2, 2], [1, 0, 4]], "f4")
    y, where = np.zeros(4, "f4"), np.zeros(4, "i4")
    backward = kernel("largest_backward")[1, 4], (0 * x, normal(4), where, y)
    assert_gradient((kernel("largest")[1, 4], (y, where, x)), backward, **PLAIN)


def test_loops_take_their_bounds_from_the_data():
    x, counts = np.linspace(0.9, 1.1, 4, dtype="f4"), np.array([0, 3, 40, 7], "i4")
    forward, args = (kernel("power")[1, 4], (0 * x, x, counts)), (0 * x, normal(4), x, counts)
    assert_gradient(forward, (kernel("power_backward")[1, 4], args), **PLAIN)
    with pytest.raises(AssertionError, match="wrong in 4 of 4"):
        assert_gradient(forward, (kernel("power_backward", 1)[1, 4], args), **PLAIN)


@pytest.mark.parametrize(
    ("cotangents", "gradients", "message"),
    [
        ({"dy": "y"}, {"x": "dx"}, "'dy' is not one of scale"),
        ({"y": "dy"}, {}, "`gradients` is empty"),
        ({"x": "dy"}, {"x": "dx"}, "no output of scale"),
        ({"y": "dy"}, {"x": "x"}, "never writes"),
        ({"y": "dy"}, {"x": "dw"}, "has shape"),
    ],
)
def test_mappings_that_make_no_sense_are_refused(cotangents, gradients, message):
    with pytest.raises(kl.LaunchError, match=message):
        check_scale(0, normal(40), {"cotangents": cotangents, "gradients": gradients})
