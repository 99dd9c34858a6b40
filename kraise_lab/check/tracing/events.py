"""The simulator's events, cut down to one block and put in the terms of its arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.check.timeline import Refusal, TracedAccess, TracedExchange
from kraise_lab.check.tracing.arrays import Arrays, Watched
from kraise_lab.check.witness import action_of
from kraise_lab.ir import Array, Op, Space, ops
from kraise_lab.simulate import Access
from kraise_lab.simulate.atomics import Update
from kraise_lab.simulate.faults import AlignmentFault, Fault, IndexFault, MemberFault, RangeFault
from kraise_lab.simulate.observer import Storing
from kraise_lab.simulate.values import split, take
from kraise_lab.simulate.warps import Exchange

_FAMILIES: dict[type[Op], str] = {
    ops.Shuffle: "shfl_",
    ops.Vote: "",
    ops.Match: "match_",
    ops.WarpReduce: "reduce_",
    ops.Barrier: "syncthreads_",
}


@dataclass(slots=True, eq=False)
class Moved:
    """The values of an access: a row for each thread, and a column for each of a wide one's numbers."""

    values: Array
    undefined: Array | None
    after: Array | None = None

    @classmethod
    def of(cls, access: Access, ours: Array) -> Moved:
        detail, dtype = access.detail, access.op.element.dtype
        if isinstance(detail, Update):
            found, left = detail.states()
            undefined = None if detail.origins is None else _columns([detail.origins], ours, np.bool)
            return cls(found[ours, None], undefined, left[ours, None])
        if isinstance(detail, Storing):
            origins = [0 if origin is None else origin for origin in detail.origins]
            is_defined = all(origin is None for origin in detail.origins)
            return cls(
                _columns(access.values, ours, dtype), None if is_defined else _columns(origins, ours, np.bool)
            )
        return cls(*access.held(ours))


def _columns(items: Sequence[Any], ours: Array, dtype: Any) -> Array:
    table = np.empty((len(ours), len(items)), dtype)
    for column, item in enumerate(items):
        table[:, column] = take(item, ours)
    return table


def traced_access(
    op: ops.Access, line: int | None, watched: Watched, ranks: Array, offsets: Array, moved: Moved
) -> TracedAccess:
    """Its values are of the array's type where they fill whole elements, and else of the access's."""
    dtype, width = watched.array.dtype, op.element.size * op.count

    def located(size: int) -> tuple[Array, Array]:
        starts = offsets if size == width else (offsets[:, None] + np.arange(0, width, size)).ravel()
        return watched.locate(starts)

    within: Array | None = None
    is_whole = not dtype.names and width % dtype.itemsize == 0
    if is_whole:
        elements, bytes_in = located(dtype.itemsize)
        is_whole = not bytes_in.any()
    if not is_whole:
        dtype = op.element.dtype
        elements, within = located(dtype.itemsize)
    undefined = moved.undefined
    if undefined is not None:
        undefined = np.asarray(undefined.repeat(op.element.size).reshape(-1, dtype.itemsize).any(1))
    return TracedAccess(
        watched.array.name,
        action_of(op),
        line,
        ranks if dtype.itemsize == width else ranks.repeat(width // dtype.itemsize),
        elements,
        moved.values.ravel().view(dtype),
        None if moved.after is None else moved.after.ravel().view(dtype),
        undefined,
        within,
        op.kind if isinstance(op, ops.Atomic) else "",
    )


def refusal(fault: Fault, ours: Array, line: int | None, arrays: Arrays) -> Refusal | None:
    """None if the fault is of a kind that stops no access."""
    op, buffer, indices = fault.op, getattr(fault, "buffer", None), None
    if not isinstance(op, ops.Access) or (buffer and buffer.space is Space.LOCAL):
        return None
    array = arrays.watched(op, buffer).array if buffer else None
    match fault:
        case IndexFault(wraps=False):
            indices = fault.indices[ours]
            problem = "out of bounds" + f" on axis {fault.axis}" * bool(array and len(array.shape) > 1)
        case RangeFault() if array:
            problem, indices = "out of bounds", fault.offsets[ours] // array.dtype.itemsize
        case RangeFault():
            problem = "a null pointer"
        case MemberFault():
            problem = f"outside the member {fault.member.name}"
        case AlignmentFault():
            problem = "misaligned"
        case _:
            return None
    name = array.name if array else op.address.name or "memory"
    return Refusal(name, action_of(op), line, fault.threads.ranks[ours], problem, indices)


def exchange_columns(party: Exchange, ours: Array) -> list[Array]:
    """The arrays of a ``TracedExchange``, in its order."""

    def column(item: Any) -> Array:
        return item[ours] if isinstance(item, np.ndarray) and item.ndim else np.full(len(ours), item)

    (before, doubted), (after, doubtful) = split(party.given), split(party.got)
    undefined = [False if origins is None else origins != 0 for origins in (doubted, doubtful)]
    ranks, sources = party.threads.ranks.astype(np.int16), party.sources.astype(np.int8)
    items = [ranks, party.masks, party.present, before, after, *undefined, sources, party.amount, party.width]
    return list(map(column, items))


def traced_exchange(op: Op, number: int, parts: Sequence[list[Array]]) -> TracedExchange:
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = columns[0].argsort()
    name = (_FAMILIES[type(op)] + getattr(op, "kind", "")).removesuffix("_idx")
    return TracedExchange(name, number, *(column[order] for column in columns))
