from collections import Counter

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.needless import barriers_by_line, without
from tests.oracle import races
from tests.oracle.agreement import disagreement, on_sample
from tests.oracle.interpreter import judge
from tests.samples import CORRECT_CASES, FAULTY_CASES, WORKLOADS, assert_expected, case, workload

# The oracle's clocks grow with the square of the threads, so these are the smallest with several blocks.
SMALL = {
    "block_scan": 512,
    "blur": 512,
    "histogram": 8192,
    "matmul_tiled": 17,
    "self_dot": 300,
    "transpose": 64,
}


def bind_case(name):
    sample = case(name)
    return (
        kl.compile(sample.SOURCE, sample.KERNEL, lang=sample.LANG)
        .launch(**sample.LAUNCH)
        .bind(*sample.args())
    )


def assert_agreement_without_each_barrier(bound):
    for line, barriers in barriers_by_line(bound.program).items():
        problem, _ = disagreement(without(bound.program, barriers), bound.geometry, bound.values)
        assert not problem, f"without the barrier on line {line}, {problem}"


@pytest.mark.parametrize("name", CORRECT_CASES)
def test_a_correct_case_with_each_barrier_removed(name):
    bound, sample = bind_case(name), case(name)
    verdict = judge(bound.program, bound.geometry, bound.values)
    assert verdict.findings.keys() <= {"stale-read", "same-value-race"}
    values = [
        np.reshape(value, np.shape(arg)) for value, arg in zip(verdict.values, sample.args(), strict=False)
    ]
    assert_expected(sample, values, sample.expected(*sample.args()))
    assert_agreement_without_each_barrier(bound)


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
@pytest.mark.parametrize("name", [name for name in WORKLOADS if "syncthreads" in workload(name).CUDA])
def test_a_workload_with_each_barrier_removed(name, language):
    settings, args = workload(name).problem(SMALL[name])
    bound = kl.compile(getattr(workload(name), language)).launch(**settings).bind(*args)
    assert barriers_by_line(bound.program)
    assert_agreement_without_each_barrier(bound)


@pytest.mark.parametrize("name", [n for n in FAULTY_CASES if case(n).ERRORS & {"race", "barrier-divergence"}])
def test_the_oracle_itself_finds_the_known_faults(name):
    bound, sample = bind_case(name), case(name)
    findings = judge(bound.program, bound.geometry, bound.values).findings
    for kind in sample.ERRORS & {"race", "barrier-divergence"}:
        marked = {n for n, line in enumerate(sample.SOURCE.split("\n"), 1) if f"<- {kind}" in line}
        assert any(marked & lines for lines in findings[kind])


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_generated_kernels(first):
    verdicts = Counter()
    for seed in range(first, first + 50):
        sample = races.generate(seed)
        problem, kinds = on_sample(sample)
        assert not problem, f"seed {seed}\n{sample}\n{problem}"
        verdicts["race" in kinds] += 1
    assert min(verdicts[True], verdicts[False]) >= 10, "the generator should give plenty of both verdicts"
