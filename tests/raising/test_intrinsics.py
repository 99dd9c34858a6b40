"""Every intrinsic on XLA, on edge values, against its definition."""

import itertools

import numpy as np
import pytest

from kraise_lab.backends.xla import in_place
from kraise_lab.errors import Source, Span
from kraise_lab.ir import Address, ArrayParam, Builder, Geometry, Space, Subscript, Type
from kraise_lab.ir.bessel import BESSEL
from kraise_lab.ir.directed import DIRECTED
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate
from kraise_lab.ir.ops import DIVISIONS


def edge_values(type):
    if type.is_float:
        return np.array([0, -0.0, 1, -1, 0.5, 2.5, -3.5, 8, 100, 0.1, np.inf, -np.inf, np.nan]).astype(
            type.dtype
        )
    low, high = type.limits
    return np.array(
        sorted({0, 1, 2, 5, 7, high, high - 1, high // 2 + 1, low, low + 1, max(low, -1), max(low, -7)}),
        type.dtype,
    )


def run_all(names, type, operands):
    """One kernel that applies each intrinsic, and stores it in an array of its own."""
    b = Builder("intrinsics", Span(Source("test", ""), 1))
    params, arrays = [], []
    index = b.cast(b.coordinate("block", 0), Type.I64)

    def address(array):
        buffer = b.buffer(f"a{len(params)}", Space.GLOBAL, array.dtype, (None,))
        params.append(ArrayParam(buffer.name, buffer))
        arrays.append(array)
        zero, one = b.constant(0, Type.I64), b.constant(1, Type.I64)
        return Address(b.reference(buffer), zero, array.itemsize, (Subscript(index, None, one),))

    values = [b.load(address(array), type)[0] for array in operands]
    for name in names:
        result = b.apply(name, *values[: INTRINSICS[name].arity])
        b.store(address(np.zeros(len(operands[0]), result.type.dtype)), [result])
    in_place.prepare(b.finish(params), Geometry((len(operands[0]), 1, 1), (1, 1, 1)), arrays, ())(arrays)
    return arrays[len(operands) :]


@pytest.mark.parametrize("type", [t for t in Type if t.is_integer or t.is_float], ids=str)
def test_each_intrinsic_matches_its_definition(type):
    names = [
        name
        for name, entry in INTRINSICS.items()
        if type in entry.accepts
        and name not in ("select", "cast", "bitcast")
        # These are slow to compile, and tests/edges takes each through XLA.
        and entry not in (*BESSEL, *DIRECTED)
    ]
    a, b = (
        np.array(column, type.dtype)
        for column in zip(*itertools.product(edge_values(type), repeat=2), strict=True)
    )
    operands = [a, b, np.roll(a + b, 20) if type.is_integer else np.roll(b, 5)]
    for name, actual in zip(names, run_all(names, type, operands), strict=True):
        with np.errstate(all="ignore"):
            expected = evaluate(name, operands[: INTRINSICS[name].arity], Type.of(actual.dtype))
        specified = np.ones(len(a), bool)
        if type.is_integer and name in (*DIVISIONS, "shl", "shr"):
            specified = b != 0 if name in DIVISIONS else (b >= 0) & (b < type.bits)
        if type.is_float and actual.dtype != bool:
            tolerance = {8: 1e-12, 4: 1e-4 if "gamma" in name else 1e-5, 2: 2e-2}[type.size]
            got, wanted = actual.astype(np.float64), expected.astype(np.float64)
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance / 10, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[specified], expected[specified], err_msg=name)
