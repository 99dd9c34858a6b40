"""The quick, seeded slice of `python -m tests.differential.run`."""

from dataclasses import replace

import pytest

from kraise_lab import backends
from tests.differential import run
from tests.differential.kernels import generate
from tests.differential.routes import UNDER_JAX, Trial
from tests.differential.shrink import shrink


def assert_agreement(seed, routes):
    failures = Trial(generate(seed, probes=run.PROBES)).failures(routes)
    command = f"python -m tests.differential.run --show {seed}"
    assert not failures, f"{failures[0].route}: {failures[0].detail}\nsee it shrunk with: {command}"


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.gpu] * (name == "cuda")) for name in backends.TABLE]
)
def test_each_back_end_agrees_with_the_simulator(name, seed):
    if reason := backends.TABLE[name].missing():
        pytest.skip(reason)
    assert_agreement(seed, [name])


@pytest.mark.parametrize("seed", range(32))
def test_xla_agrees_with_the_simulator_when_it_raises_less(seed):
    assert_agreement(seed, ["general" if seed % 4 < 2 else "dynamic"])


@pytest.mark.parametrize("seed", range(32, 40))
def test_the_cpu_agrees_with_the_simulator_when_it_chooses_otherwise(seed):
    assert_agreement(seed, ["other_cpu"])


@pytest.mark.parametrize("seed", range(32, 38))
def test_xla_agrees_with_the_simulator_when_it_chooses_as_for_a_large_launch(seed):
    assert_agreement(seed, ["other_xla"])


@pytest.mark.parametrize("seed", range(40, 80))
def test_the_oracle_and_another_schedule_agree_with_the_simulator(seed):
    assert_agreement(seed, ["oracle", "schedule"])


@pytest.mark.parametrize("seed", range(2))
def test_as_jax_agrees_with_plain_jax_and_with_python(seed):
    assert_agreement(seed, UNDER_JAX)


def test_a_simulator_that_misses_a_known_answer_is_caught():
    sample = generate(10, probes=1)
    ((base, right),) = sample.known.items()
    (failure,) = Trial(replace(sample, known={base: (right == 0).astype(right.dtype)})).failures([])
    assert failure.route == "simulate"
    assert "exact arithmetic" in failure.detail


def test_a_seed_always_gives_the_same_kernel():
    assert str(generate(7)) == str(generate(7)) != str(generate(9))


def test_a_back_end_that_does_nothing_is_caught_and_its_kernel_shrunk(monkeypatch):
    monkeypatch.setattr(Trial, "on_backend", lambda self, name, args: None)

    def is_wrong(sample):
        return [failure.problem for failure in Trial(sample).failures(["xla"])] == ["wrong answer"]

    sample = generate(10)
    assert is_wrong(sample)
    small = shrink(sample, is_wrong)
    assert is_wrong(small)
    assert len(small.source) < len(sample.source) / 2


def test_a_kernel_with_an_error_goes_no_further():
    sample = generate(10)
    (failure,) = Trial(replace(sample, source=sample.source + "    assert t < 0\n")).failures(["xla"])
    assert (failure.route, failure.problem) == ("check", "assertion")


def test_the_runner_counts_what_agrees(capsys):
    assert not run.main(["--count", "2", "--seed", "10", "--routes", "schedule"])
    assert "2 of 2 kernels agree" in capsys.readouterr().out
