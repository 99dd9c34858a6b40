"""The values of index arithmetic at every point, as NumPy arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kraise_lab.ir import Array, Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import weighted
from kraise_lab.raising.algebra.tensors import Table, read
from kraise_lab.raising.algebra.terms import (
    Axis,
    Const,
    Op,
    Quotient,
    Read,
    Sum,
    Term,
    Wrap,
    const,
    reads_in,
    size_of,
    walk,
)

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("all", "and"), np.bitwise_and),
    **dict.fromkeys(("any", "or"), np.bitwise_or),
    "xor": np.bitwise_xor,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def tabulated(term: Term, axes: Sequence[Axis], most: int = costs.LARGEST_TABLE) -> Array | None:
    """With a dimension for each axis. None unless it is a small table that depends on nothing else."""
    is_known = all(isinstance(found.tensor, Table) for found in reads_in([term]))
    if not (is_known and term.free.issubset(axes)) or size_of(axes) > most:
        return None
    shape = [axis.extent for axis in axes]
    values: dict[Term, Any] = dict(zip(axes, np.indices(shape, np.int64, sparse=True), strict=True))
    for part in sorted(walk([term], lambda part: part not in values), key=lambda part: part.serial):
        is_exact = not part.type.is_float and part.bounds.magnitude < 1 << 62
        values[part] = _value(part, [values[arg] for arg in part.args]) if is_exact else None
        if values[part] is None:
            return None
    return np.broadcast_to(values[term], shape)


def looked_up(name: str, values: Array, axes: Sequence[Axis]) -> Term:
    """The reverse of ``tabulated``. Integers that step evenly need no table."""
    first = values.flat[0]
    if values.dtype == np.bool:
        return const(bool(first), Type.BOOL) if (values == first).all() else read(Table(name, values), axes)
    steps = [int(values.take(min(1, n - 1), dim).flat[0] - first) for dim, n in enumerate(values.shape)]
    even = weighted(zip(steps, axes, strict=True), int(first))
    is_even = (
        np.array_equal(values, first + np.tensordot(steps, np.indices(values.shape), 1)) if axes else True
    )
    return even if is_even else read(Table(name, values.astype(np.int32)), axes)


def _value(term: Term, args: Sequence[Any]) -> Any:
    match term:
        case Const():
            return np.asarray(term.value)
        case Sum() if max(map(abs, (term.offset, *term.coefficients))) < 1 << 62:
            return term.offset + sum(n * arg for n, arg in zip(term.coefficients, args, strict=True))
        case Quotient() if term.divisor < 1 << 62:
            return args[0] // term.divisor
        case Read(tensor=Table() as table):
            return table.values[
                tuple(np.clip(i, 0, n - 1) for i, n in zip(args, table.shape, strict=True))
            ].astype(term.type.dtype)
        case Wrap():
            return np.asarray(args[0]).astype(term.width.dtype).astype(np.int64)
        case Op(name="ge0"):
            return args[0] >= 0
        case Op(name="not"):
            return ~args[0]
        case Op(name="select"):
            return np.where(*args)
        case Op() if term.name in _OPERATIONS:
            return functools.reduce(_OPERATIONS[term.name], args)
    return None
