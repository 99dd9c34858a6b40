"""The sample kernels in cases/ and workloads/."""

import functools
import importlib.util
from pathlib import Path

import numpy as np


def _names(folder):
    return sorted(path.stem for path in (Path(__file__).parent / folder).glob("*.py"))


def case(name):
    return importlib.import_module(f"tests.cases.{name}")


def workload(name):
    return importlib.import_module(f"tests.workloads.{name}")


@functools.cache
def workload_at(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


CASES = _names("cases")
WORKLOAD_FOLDER = Path(__file__).parent / "workloads"
WORKLOADS = _names("workloads")
LATER_WORKLOADS = [f"later.{name}" for name in _names("workloads/later")]
"""The benchmarks time them with the rest, but only the back ends' tests run them."""
BASIC_WORKLOADS = [
    "block_scan",
    "blur",
    "collatz",
    "heat",
    "histogram",
    "matmul",
    "matmul_tiled",
    "saxpy",
    "self_dot",
    "softmax",
    "square",
    "transpose",
]
"""For tests that are too slow to run on every workload, or that know what each one should become."""
CORRECT_CASES = [name for name in CASES if hasattr(case(name), "expected") and not case(name).ERRORS]
FAULTY_CASES = [name for name in CASES if case(name).ERRORS]


def assert_expected(sample, actual, expected):
    """`actual` and `expected` are indexed by argument position. Floats get the sample's tolerances."""
    assert expected
    rtol, atol = getattr(sample, "RTOL", 1e-4), getattr(sample, "ATOL", 1e-5)
    for position, wanted in expected.items():
        got, wanted = np.asarray(actual[position]), np.asarray(wanted)
        if hasattr(sample, "OUTLIERS"):
            share = 1 - np.isclose(got, wanted, rtol=rtol, atol=atol).mean()
            assert share <= sample.OUTLIERS, f"{share:.2%} of argument {position} differs"
        elif got.dtype.kind in "iub":
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=atol)
