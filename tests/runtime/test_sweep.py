import numpy as np
import pytest

import kraise_lab as kl
from tests.runtime.kernels import count, fill, scale


def test_the_smallest_failing_value_is_shown():
    result = kl.sweep(lambda n: (fill[1, 8], [np.zeros(5, np.int32), n]), range(8, 0, -1))
    assert not result.ok
    assert [trial.value for trial in result.failures] == [8, 7, 6]
    assert result.smallest_failure.report.errors[0].kind == "out-of-bounds"
    assert str(result).startswith("3 of 8 values fail; the smallest is 6")


def test_results_are_compared_where_the_check_passes():
    def case(n):
        x = np.arange(n, dtype=np.float32)
        return scale[1, 4], [np.zeros(n, np.float32), x], {"y": 2 * x}

    assert kl.sweep(case, range(1, 5)).ok
    assert kl.sweep(case, range(1, 8)).smallest_failure.value == 5


def test_a_refused_launch_is_a_failure():
    result = kl.sweep(lambda n: (fill[n // 4, 4], [np.zeros(n, np.int32), n]), [3, 4])
    assert [trial.value for trial in result.failures] == [3]
    assert "grid" in result.failures[0].summary


def test_a_partial_check_is_no_pass():
    result = kl.sweep(lambda n: (fill[n, 256], [np.zeros(1, np.int32), 1]), [10**7], budget=0)
    assert (result.ok, result.failures) == (False, [])


@pytest.mark.parametrize(
    ("case", "values"),
    [
        (lambda n: fill[1, n], [1]),
        (lambda n: (fill[1, 1], []), []),
        (lambda n: (fill[1, 1], []), 5),
        (fill[1, 1], [1]),
        (lambda n: (fill[1, 1], np.zeros(2), n), [1]),
        (lambda n: (fill[1, 1], [np.zeros(2), n], np.zeros(2)), [1]),
    ],
)
def test_a_sweep_that_would_check_nothing_is_refused(case, values):
    with pytest.raises(kl.LaunchError):
        kl.sweep(case, values)


def test_assert_clean_passes_and_leaves_the_arguments():
    total = np.zeros(1, np.int32)
    assert kl.testing.assert_clean(count[1, 1], total, expect={"total": 1}).ok
    assert total[0] == 0


@pytest.mark.parametrize(
    ("launch", "options", "words"),
    [
        (count[1, 2], {}, r"error\[race\]"),
        (count[1, 1], {"expect": {"total": 2}}, "total"),
        (kl.compile("def k(y):\n    y[0] = 1\n")[1, 2], {"allow_warnings": False}, "same-value-race"),
        (kl.compile("def k(y):\n    pass\n")[10**8, 256], {"budget": 0}, "partial"),
    ],
)
def test_assert_clean_fails_with_the_reason(launch, options, words):
    with pytest.raises(AssertionError, match=words):
        kl.testing.assert_clean(launch, np.zeros(1, np.int32), **options)
