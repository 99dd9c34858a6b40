"""Every correct case and every workload, run natively."""

import jax.numpy as jnp
import pytest

import kraise_lab as kl
from tests.samples import BASIC_WORKLOADS, CORRECT_CASES, assert_expected, case, workload


def wherever(name, language):
    """The stand-in judges the C++ that we write. The users' own needs NVIDIA's compiler."""
    real = pytest.param(name, language, "real", marks=pytest.mark.gpu)
    return [real, (name, language, "host")] if language == "python" else [real]


@pytest.mark.parametrize(
    ("name", "language", "any_gpu"),
    [place for name in CORRECT_CASES for place in wherever(name, case(name).LANG)],
    indirect=["any_gpu"],
)
def test_a_correct_case_gives_what_is_expected(name, language, any_gpu):
    sample = case(name)
    args, expected = sample.args(), sample.expected(*sample.args())
    kl.compile(sample.SOURCE, sample.KERNEL, lang=language).launch(
        **sample.LAUNCH, backend="cuda", check=False
    )(*args)
    assert_expected(sample, args, expected)


@pytest.mark.parametrize(
    ("name", "language", "any_gpu"),
    [
        place
        for name in BASIC_WORKLOADS
        for language in ("python", "cuda")
        for place in wherever(name, language)
    ],
    indirect=["any_gpu"],
)
def test_a_workload_matches_its_tensor_form(name, language, any_gpu):
    sample = workload(name)
    shape, args = sample.problem(sample.SIZES["test"])
    expected = sample.tensor(*(jnp.array(arg) if arg.ndim else arg for arg in args))
    kernel = kl.compile(getattr(sample, language.upper()), sample.KERNEL, lang=language)
    kernel.launch(**shape, backend="cuda", check=False)(*args)
    assert_expected(sample, args, expected)
