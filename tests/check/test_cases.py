import json
import re

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check import check_launch
from tests import samples
from tests.check.marked import ORDERS, marks


@pytest.mark.parametrize("name", samples.CASES)
def test_a_case_gets_its_verdict_in_any_order(name):
    case = samples.case(name)
    args = case.args()
    bound = kl.compile(case.SOURCE, case.KERNEL, lang=case.LANG).launch(**case.LAUNCH).bind(*args)
    for order in ORDERS:
        report = check_launch(bound.program, bound.geometry, bound.values, **order)
        assert case.ERRORS <= {finding.kind for finding in report.errors} <= case.ERRORS | case.ALSO
        for kind in case.ERRORS:
            assert any(marks(case.SOURCE)[kind] & set(f.lines) for f in report.errors if f.kind == kind)
        assert report.ok == (not case.ERRORS)
        assert report.scope != "partial"
        wanted, warnings = getattr(case, "WARNINGS", set()), {finding.kind for finding in report.warnings}
        assert wanted <= warnings and (case.ERRORS or warnings <= {"stale-read", *wanted})
        hints = "\n".join(finding.hint for finding in report.errors)
        assert re.search(getattr(case, "HELP", ""), hints) and not re.search(
            getattr(case, "NOT_HELP", "(?!)"), hints
        )
        assert not case.ERRORS or report.errors[0].kind in case.ERRORS
        assert all(finding.message and finding.hint and finding.witness for finding in report.findings)
        assert len(json.loads(report.to_json())["errors"]) == len(report.errors)
    for before, after in zip(case.args(), args, strict=True):
        np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
@pytest.mark.parametrize("name", samples.WORKLOADS)
def test_a_workload_has_no_finding(name, language):
    workload = samples.workload(name)
    launch, args = workload.problem(workload.SIZES["test"])
    report = kl.compile(getattr(workload, language)).launch(**launch).check(*args)
    assert report.findings == ()
    if name in samples.BASIC_WORKLOADS:
        assert report.scope == ("this-input" if name in ("histogram", "collatz") else "any-input")
