"""Whole files as books, blogs and repositories write them, with their host code and missing headers."""

import pytest

from tests.frontend.cpp.pasted_launches import LAUNCHES


@pytest.mark.parametrize("name", LAUNCHES)
def test_it_passes_the_checker_and_is_right_with_no_gpu(name):
    problem = LAUNCHES[name]()
    report = problem.configured().check(*problem.args)
    assert report.ok and not report.warnings, report
    for backend in ("cpu", "xla"):
        problem = LAUNCHES[name]()
        problem.configured(backend=backend, check=False)(*problem.args)
        problem.assert_solved()


@pytest.mark.gpu
@pytest.mark.parametrize("name", LAUNCHES)
def test_it_is_right_on_a_gpu(name):
    problem = LAUNCHES[name]()
    problem.configured(backend="cuda")(*problem.args)
    problem.assert_solved()
