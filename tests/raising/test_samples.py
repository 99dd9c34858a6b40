"""Every correct case and workload on XLA, and what the workloads raise to."""

import jax
import numpy as np
import pytest

import kraise_lab as kl
from tests.further import SAMPLES
from tests.raising.helpers import GENERAL, copies, operations, run_general
from tests.samples import BASIC_WORKLOADS, CORRECT_CASES, assert_expected, case, workload

LANGUAGES = ["PYTHON", "CUDA"]


def workload_launch(name, language, size="test"):
    sample = workload(name)
    settings, args = sample.problem(sample.SIZES[size])
    return kl.compile(getattr(sample, language), sample.KERNEL).launch(
        **settings, backend="xla", check=False
    ), args


def case_launch(name):
    sample = case(name)
    kernel = kl.compile(sample.SOURCE, sample.KERNEL, lang=sample.LANG)
    return kernel.launch(**sample.LAUNCH, backend="xla", check=False), list(sample.args())


@pytest.mark.parametrize("name", CORRECT_CASES)
def test_correct_case(name):
    launch, args = case_launch(name)
    expected = case(name).expected(*copies(args))
    launch(*args)
    assert_expected(case(name), args, expected)


@pytest.mark.parametrize("name", CORRECT_CASES[::3])
def test_correct_case_on_the_general_path(name):
    launch, args = case_launch(name)
    expected = case(name).expected(*copies(args))
    run_general(launch, args)
    assert_expected(case(name), args, expected)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", BASIC_WORKLOADS)
def test_workload(name, language):
    launch, args = workload_launch(name, language)
    expected = jax.tree.map(np.array, jax.jit(workload(name).tensor)(*args))
    launch(*args)
    assert_expected(workload(name), args, expected)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", sorted(set(BASIC_WORKLOADS) - {"collatz", "histogram"}))
def test_regular_workloads_leave_nothing_general(name, language):
    launch, args = workload_launch(name, language)
    found = operations(launch, args)
    assert not GENERAL.intersection(found)
    assert found.count("dot_general") == ("matmul" in name)
    assert found.count("reduce") == {"self_dot": 1, "softmax": 2}.get(name, 0)


@pytest.mark.parametrize("name", SAMPLES)
def test_further_kernel(name):
    sample = SAMPLES[name]
    launch, args = sample.launch(sample.sizes[0])
    assert launch.check(*args).ok
    assert GENERAL.intersection(operations(launch, args)) == set(sample.general)
    expected = jax.tree.map(np.array, jax.jit(sample.tensor)(*args))
    launch(*args)
    assert_expected(sample, args, expected)
