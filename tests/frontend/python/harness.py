"""Compiles the function `k` of a source, and runs it on the simulator."""

import cmath
import math
import operator

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import check, simulate
from kraise_lab.cuda.standin import modules
from kraise_lab.errors import CompileError, Source
from kraise_lab.frontend import python
from kraise_lab.ir import ArrayType, Geometry, ScalarType
from kraise_lab.language import dtypes

NAMES = {"cuda": kl.cuda, "kl": kl, "math": math, "cmath": cmath, "operator": operator, "np": np}
NAMES |= {name: getattr(dtypes, name) for name in dtypes.__all__}


def execute(text, **names):
    return python.execute(Source("<test>", text), NAMES | names, modules())


def define(text, **names):
    kernel = execute(text, **names)["k"]
    return python.define(getattr(kernel, "py_func", kernel))


def type_of(arg):
    if isinstance(arg, np.ndarray):
        return ArrayType(arg.dtype, arg.ndim)
    return ScalarType(np.asarray(arg).dtype, weak=type(arg) in (float, complex))


def lower(kernel, *args, **names):
    definition = define(kernel, **names) if isinstance(kernel, str) else kernel
    return definition.lower([type_of(arg) for arg in args])


def _launch(kernel, args, grid=1, block=1, ndrange=None, shared=0, **names):
    def triple(size):
        return (*np.atleast_1d(size).tolist(), 1, 1)[:3]

    if ndrange:
        grid = [-(-items // threads) for items, threads in zip(triple(ndrange), triple(block), strict=True)]
    geometry = Geometry(triple(grid), triple(block), ndrange and triple(ndrange), shared)
    values = [arg if isinstance(arg, np.ndarray) else np.asarray(arg)[()] for arg in args]
    return lower(kernel, *args, **names), geometry, values


def report(kernel, *args, **options):
    return check.check_launch(*_launch(kernel, args, **options))


def error_kinds(kernel, *args, **options):
    return {finding.kind for finding in report(kernel, *args, **options).errors}


def outcome(kernel, *args, **options):
    """The launch must pass the checker."""
    launch = _launch(kernel, args, **options)
    verdict = check.check_launch(*launch)
    assert verdict.ok, str(verdict)
    return simulate.run(*launch)


def run(kernel, *args, **options):
    """The final value of the first argument."""
    return outcome(kernel, *args, **options).values[0]


def evaluate(expression, dtype=np.float64, **arrays):
    """The expression for each element of its operands, stored as `dtype`."""
    arrays = dict(
        zip(arrays, map(np.array, np.broadcast_arrays(*map(np.atleast_1d, arrays.values()))), strict=True)
    )
    size = len(next(iter(arrays.values()))) if arrays else 1
    reads = "".join(f"    {name} = {name}_[thread]\n" for name in arrays)
    text = f"def k(out, {''.join(f'{name}_, ' for name in arrays)}):\n    thread = cuda.grid(1)\n{reads}"
    return run(f"{text}    out[thread] = {expression}\n", np.zeros(size, dtype), *arrays.values(), block=size)


def refusal(text, *args, **names):
    with pytest.raises(CompileError) as caught:
        lower(text, *args, **names)
    return caught.value
