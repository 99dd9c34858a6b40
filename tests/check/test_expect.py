import ml_dtypes
import numpy as np
import pytest

from kraise_lab.check.expect import compare

RANDOM = np.random.default_rng(0).random(4096, np.float32) + np.float32(0.5)


def changed(array, key, value):
    array = array.copy()
    array[key] = value
    return array


def test_equal_arrays_and_nan_match_exactly():
    values = np.array([1, np.nan, np.inf, -0.0], np.float32)
    result = compare("y", values, [1, np.nan, np.inf, 0])
    assert (result.verdict, result.ok, str(result)) == ("equal", True, "y is exactly as expected.")


def test_a_sum_in_another_order_is_rounding():
    result = compare("out", np.cumsum(RANDOM)[-1:], RANDOM.astype(np.float64).sum())
    assert (result.verdict, result.ok) == ("rounding", True)
    assert 0 < result.max_rel_error < result.tolerance


def test_a_sum_that_misses_one_term_is_wrong():
    assert compare("out", RANDOM[:-1].sum(keepdims=True), RANDOM.sum()).verdict == "different"


def test_cancellation_in_a_matrix_product_is_rounding():
    a, b = np.random.default_rng(1).standard_normal((2, 200, 200), np.float32)
    product = sum(np.outer(a[:, k], b[k]) for k in range(200))
    assert compare("c", product, a.astype(np.float64) @ b).verdict == "rounding"


def test_small_values_are_judged_on_their_own_scale():
    assert compare("y", RANDOM * np.float32(2e-9), RANDOM * 1e-9).verdict == "different"
    wide = np.geomspace(1e-3, 1e9, 100).astype(np.float32)
    assert compare("y", changed(wide, 0, 0), wide).wrong == 1


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.complex64])
def test_the_coarser_type_sets_the_tolerance(dtype):
    exact = np.linspace(0.5, 9, 50)
    assert compare("y", exact.astype(dtype), exact).verdict == "rounding"
    assert compare("y", (1.1 * exact).astype(dtype), exact).wrong == 50


def test_integers_are_exact_past_float64():
    big = np.array([2**62, 2**62 + 1], np.int64)
    assert compare("y", big, [2**62, 2**62]).wrong == 1
    assert compare("y", big.astype(np.uint64), big).verdict == "equal"


def test_it_says_where_the_arrays_differ():
    expected = np.arange(1, 101, dtype=np.float32)
    result = compare("y", changed(expected, slice(96, None), 0), expected)
    assert str(result).split("\n") == [
        "y is wrong in 4 of 100 elements, by up to 100.",
        *(f"  y[{i}] is 0.0, not {i + 1}.0" for i in range(96, 100)),
        "help: The wrong elements are exactly y[96:]. The result is zero there, as if no thread wrote it.",
    ]
    assert np.flatnonzero(result.wrong_mask).tolist() == [96, 97, 98, 99]


SQUARE = RANDOM[:64].reshape(8, 8)


@pytest.mark.parametrize(
    ("actual", "expected", "hint"),
    [
        (SQUARE.T, SQUARE, "transpose"),
        (RANDOM[::-1], RANDOM, "reversed"),
        (np.roll(RANDOM, 1), RANDOM, "shifted by one"),
        (np.sort(RANDOM), RANDOM, "in other places"),
        (RANDOM + 1, RANDOM, "off by +1"),
        (RANDOM * 2, RANDOM, "2 times"),
        (changed(RANDOM, 3, np.nan), RANDOM, "NaN appears"),
        (changed(RANDOM, 3, np.inf), RANDOM, "Infinity appears"),
        (changed(SQUARE, np.s_[:, 7], 9), SQUARE, "exactly y[:, 7]"),
        (changed(RANDOM, np.s_[1::2], 9), RANDOM, "exactly y[1::2]"),
        (np.array([0, 1], np.int32), [0.5, 1.5], "do not fit int32"),
    ],
)
def test_it_recognises_the_usual_mistakes(actual, expected, hint):
    result = compare("y", actual, expected)
    assert not result.ok
    assert hint in result.hint


@pytest.mark.parametrize("expected", [RANDOM[:64], SQUARE[None], SQUARE.tolist()])
def test_the_expected_value_may_be_flat_or_a_list(expected):
    assert compare("y", SQUARE, expected).verdict == "equal"


@pytest.mark.parametrize("actual", [np.zeros(0), np.zeros((3, 0), np.int32), np.zeros(()), np.zeros(3, bool)])
def test_empty_and_scalar_results(actual):
    assert compare("y", actual, 0).verdict == "equal"
    assert compare("y", actual, 1).wrong == actual.size


@pytest.mark.parametrize("expected", [None, "text", [[1], [2, 3]], np.zeros((3, 2)), {"a": 1}])
def test_what_cannot_be_compared_is_not_a_pass(expected):
    result = compare("y", np.zeros((2, 3)), expected)
    assert (result.verdict, result.ok) == ("incomparable", False)
