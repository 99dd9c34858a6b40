"""Every workload and every correct case."""

import pytest

from tests.backends.cpu.running import assert_case_is_right, assert_workload_is_right
from tests.samples import CORRECT_CASES, LATER_WORKLOADS, WORKLOADS


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_matches_its_tensor_form_in_both_languages(name):
    assert_workload_is_right(name, "PYTHON")
    assert_workload_is_right(name, "CUDA")


@pytest.mark.parametrize("name", LATER_WORKLOADS)
def test_a_later_workload_matches_its_tensor_form_in_one_language(name):
    assert_workload_is_right(name, "PYTHON" if len(name) % 2 else "CUDA")


@pytest.mark.parametrize("name", CORRECT_CASES)
def test_a_correct_case_gives_what_is_expected(name):
    assert_case_is_right(name)
