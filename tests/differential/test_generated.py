"""The quick, seeded slice of `python -m tests.differential.run`."""

from dataclasses import replace

import pytest

from tests.differential import run
from tests.differential.kernels import generate
from tests.differential.routes import Trial
from tests.differential.shrink import shrink


def assert_agreement(seed, routes):
    failures = Trial(generate(seed)).failures(routes)
    command = f"python -m tests.differential.run --show {seed}"
    assert not failures, f"{failures[0].route}: {failures[0].detail}\nsee it shrunk with: {command}"


@pytest.mark.parametrize("seed", range(32))
def test_xla_agrees_with_the_simulator(seed):
    assert_agreement(seed, ["raised", "general" if seed % 4 < 2 else "dynamic"])


@pytest.mark.parametrize("seed", range(40, 80))
def test_the_oracle_and_another_schedule_agree_with_the_simulator(seed):
    assert_agreement(seed, ["oracle", "schedule"])


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(32))
def test_the_gpu_agrees_with_the_simulator(seed):
    assert_agreement(seed, ["cuda"])


def test_a_seed_always_gives_the_same_kernel():
    assert str(generate(7)) == str(generate(7)) != str(generate(9))


def test_a_back_end_that_does_nothing_is_caught_and_its_kernel_shrunk(monkeypatch):
    monkeypatch.setattr(Trial, "raised", lambda self, args: None)

    def is_wrong(sample):
        return [failure.problem for failure in Trial(sample).failures(["raised"])] == ["wrong answer"]

    sample = generate(10)
    assert is_wrong(sample)
    small = shrink(sample, is_wrong)
    assert is_wrong(small)
    assert len(small.source) < len(sample.source) / 2


def test_a_kernel_with_an_error_goes_no_further():
    sample = generate(10)
    (failure,) = Trial(replace(sample, source=sample.source + "    assert t < 0\n")).failures(["raised"])
    assert (failure.route, failure.problem) == ("check", "assertion")


def test_the_runner_counts_what_agrees(capsys):
    assert not run.main(["--count", "2", "--seed", "10", "--routes", "schedule"])
    assert "2 of 2 kernels agree" in capsys.readouterr().out
