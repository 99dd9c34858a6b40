"""Running one launch on XLA and on the simulator, and reading what it raised to."""

import re

import numpy as np

from kraise_lab import analysis
from kraise_lab.backends.xla import in_place


def copies(args):
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]


def run_general(launch, args):
    """In place, on the general path."""
    bound = launch.bind(*args)
    static = analysis.compiled_in(bound.program).positions
    in_place.prepare(bound.program, bound.geometry, bound.values, static, general=True)(bound.values)


def assert_close(actual, expected, rtol=1e-4, atol=1e-5):
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(got, np.ndarray) and got.dtype.kind in "iubV":
            np.testing.assert_array_equal(got, wanted)
        elif isinstance(got, np.ndarray):
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)


def assert_agrees_with_simulator(launch, args, **tolerances):
    """The launch must also check clean, since raising promises nothing otherwise."""
    report = launch.check(*args)
    assert report.ok, report
    expected, actual = launch.replay(*args), copies(args)
    launch.replace(backend="xla", check=False)(*actual)
    assert_close(actual, expected, **tolerances)


def operations(launch, args):
    """The names of the StableHLO operations, with repeats."""
    return re.findall(r"stablehlo\.(\w+)", launch.code("stablehlo", *args))


GENERAL = {"gather", "scatter", "while"}
