import ml_dtypes
import numpy as np
import pytest

from kraise_lab.runtime.agreement import disagreement


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_sums_in_another_order_agree_even_where_they_cancel(dtype):
    terms = np.random.default_rng(0).standard_normal((2000, 500)).astype(dtype)
    assert not disagreement(terms.cumsum(0)[-1], terms[::-1].cumsum(0)[-1])


@pytest.mark.parametrize(
    "dtype", [np.int64, np.float32, np.float16, ml_dtypes.bfloat16, [("a", "f4")]], ids=str
)
def test_the_first_wrong_element_is_named(dtype):
    expected = np.full((300, 300), 8).astype(dtype)
    actual = expected.copy()
    actual[299, 5] = 9
    assert disagreement(actual, expected).startswith("[299, 5] is 9")


def test_nan_matches_only_nan():
    values = np.array([np.nan, np.inf, 1])
    assert not disagreement(values.copy(), values)
    assert disagreement(np.array([0, np.inf, 1]), values)


def test_one_huge_element_hides_no_error_in_the_others():
    assert disagreement(np.array([1e30, 1, 2, 0]), np.array([1e30, 1, 2, 3]))
