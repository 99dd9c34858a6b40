from collections import Counter

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.needless import barriers_by_line
from tests.differential import kernels
from tests.oracle import races
from tests.oracle.agreement import bind, on_sample, without_each_barrier
from tests.oracle.interpreter import judge
from tests.samples import BASIC_WORKLOADS, CORRECT_CASES, FAULTY_CASES, assert_expected, case, workload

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
    for problem, _ in without_each_barrier(bound):
        assert not problem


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
@pytest.mark.parametrize("name", [name for name in BASIC_WORKLOADS if "syncthreads" in workload(name).CUDA])
def test_a_workload_with_each_barrier_removed(name, language):
    settings, args = workload(name).problem(SMALL[name])
    bound = kl.compile(getattr(workload(name), language)).launch(**settings).bind(*args)
    assert barriers_by_line(bound.program)
    assert_agreement_without_each_barrier(bound)


@pytest.mark.parametrize("name", [n for n in FAULTY_CASES if case(n).ERRORS & {"race", "barrier-divergence"}])
def test_the_oracle_itself_finds_the_known_faults(name):
    bound, sample = bind_case(name), case(name)
    kinds = sample.ERRORS & {"race", "barrier-divergence"}
    findings = judge(bound.program, bound.geometry, bound.values, until=min(kinds)).findings
    for kind in kinds:
        marked = {n for n, line in enumerate(sample.SOURCE.split("\n"), 1) if f"<- {kind}" in line}
        assert any(marked & lines for lines in findings[kind])


@pytest.mark.parametrize("first", range(0, 150, 50))
def test_generated_kernels(first):
    verdicts = Counter()
    for seed in range(first, first + 50):
        sample = races.generate(seed)
        problem, kinds = on_sample(sample)
        assert not problem, f"seed {seed}\n{sample}\n{problem}"
        verdicts["race" in kinds] += 1
    assert min(verdicts[True], verdicts[False]) >= 10, "the generator should give plenty of both verdicts"


def test_well_formed_kernels_with_each_barrier_removed():
    results = [result for seed in range(20) for result in without_each_barrier(bind(kernels.generate(seed)))]
    assert [problem for problem, _ in results if problem] == []
    assert {"race" in kinds for _, kinds in results} == {True, False}
