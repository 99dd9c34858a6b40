"""Running the samples, and programs that are built in the IR, on the CPU back end."""

import functools

import jax
import numpy as np

import kraise_lab as kl
from kraise_lab import backends, cache
from kraise_lab.versions.of_jax import enable_x64
from tests.samples import assert_expected, case, workload


def compilations():
    """So far, whether or not the disk had them."""
    return cache.counts.hits + cache.counts.misses


def workload_launch(name, language):
    sample = workload(name)
    settings, args = sample.problem(sample.SIZES["test"])
    return kl.compile(getattr(sample, language), sample.KERNEL).launch(**settings, check=False), args


@functools.cache
def _tensor_of(name):
    sample = workload(name)
    args = [
        arg.item() if isinstance(arg, np.integer) else arg for arg in sample.problem(sample.SIZES["test"])[1]
    ]
    static = [position for position, arg in enumerate(args) if isinstance(arg, int)]
    with enable_x64(any(np.ndim(arg) and arg.dtype == np.float64 for arg in args)):
        return jax.tree.map(np.array, jax.jit(sample.tensor, static_argnums=static)(*args))


def assert_workload_is_right(name, language):
    launch, args = workload_launch(name, language)
    launch(*args)
    assert_expected(workload(name), args, _tensor_of(name))


def assert_case_is_right(name):
    sample = case(name)
    args, expected = sample.args(), sample.expected(*sample.args())
    kl.compile(sample.SOURCE, sample.KERNEL, lang=sample.LANG).launch(**sample.LAUNCH, check=False)(*args)
    assert_expected(sample, args, expected)


def run(trial):
    """Gives what it printed."""
    job = backends.Job(trial.program, trial.geometry)
    return backends.TABLE["cpu"].runner(job, trial.args, frozenset())(trial.args, 0)
