"""Updates: laid into place where the index is strided, and otherwise scattered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax import lax

from kraise_lab.ir import Type
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.logic import both, select, within
from kraise_lab.raising.algebra.tensors import Blank, Tensor, Update
from kraise_lab.raising.algebra.terms import TRUE, ZERO, Axis, Const, Term, integer, size_of
from kraise_lab.raising.emit import scalars
from kraise_lab.raising.emit.atomics import in_turn
from kraise_lab.raising.emit.fence import fence
from kraise_lab.raising.emit.named import Named, common_axes, literal
from kraise_lab.raising.emit.reads import flat_index, index_type
from kraise_lab.raising.emit.terms import Context, TermEmitter
from kraise_lab.raising.emit.views import spread
from kraise_lab.raising.passes.strides import Strided, as_rows, placement

_SCATTERS = {None: lax.scatter, "add": lax.scatter_add, "min": lax.scatter_min, "max": lax.scatter_max}
_SCATTERS["any"] = lax.scatter_max
_ALONG_FLAT = lax.ScatterDimensionNumbers((), (0,), (0,))


def emit_update(update: Update, context: Context, terms: TermEmitter) -> Any:
    if not update.size:
        return lax.full(update.shape, 0, update.type.dtype)
    found = placement(update)
    if found is not None:
        return _placed(update, found, context, terms)
    by_rows = _scattered_rows(update, context, terms)
    return _scattered(update, context, terms) if by_rows is None else by_rows


def _fill_value(tensor: Tensor) -> Const | None:
    uniform = isinstance(tensor, Update) and tensor.guard is TRUE and isinstance(tensor.base, Blank)
    return tensor.terms[1] if uniform and isinstance(tensor.terms[1], Const) else None


def _placed(update: Update, found: Sequence[Strided], context: Context, terms: TermEmitter) -> Any:
    axes = [axis for index in found for axis in index.axes]
    fill = _fill_value(update.base)

    def laid(term: Term, type: Type, indices: Sequence[Strided], shape: Sequence[int], around: Any) -> Any:
        value = terms.stored(term, type)
        array = lax.reshape(
            value.along([*axes, *[a for a in value.axes if a not in axes]]), [a.extent for a in axes]
        )
        for dim, (index, length) in enumerate(zip(indices, shape, strict=True)):
            array = spread(array, dim, index, length, around)
        return array

    moving = any(index.shift is not ZERO for index in found)
    if not moving and not update.combine and (fill or isinstance(update.base, Blank)):
        value = select(update.guard, update.value, fill) if fill else update.value
        return laid(value, update.type, found, update.shape, literal(fill.value if fill else 0, update.type))

    inside = all(0 <= index.offset <= n - index.span for index, n in zip(found, update.shape, strict=True))
    in_place = moving or (
        inside and costs.is_small_part(math.prod(index.span for index in found), update.size)
    )
    indices = [index._replace(offset=0) for index in found] if in_place else found
    shape = [index.span for index in found] if in_place else update.shape
    new = laid(update.value, update.type, indices, shape, 0)
    total = inside and update.guard is TRUE and size_of(axes) == math.prod(shape) and not update.combine
    if total and not in_place:
        return new
    base = old = context.array(update.base)
    if in_place:
        type = index_type(max(update.shape))
        starts = [
            lax.add(terms.value(index.shift, type).array, literal(index.offset, type)) for index in found
        ]
        old = None if total else lax.dynamic_slice(base, starts, shape, allow_negative_indices=False)
    if not total:
        new = scalars.binary(update.combine.name, new.dtype)(old, new) if update.combine else new
        new = lax.select(laid(update.guard, Type.BOOL, indices, shape, False), new, old)
    if not in_place:
        return new
    # Fused into the store, the arithmetic would be done one element at a time.
    new = fence(new, axes) if new.size >= costs.MANY_RESULTS and update.value.data else new
    return lax.dynamic_update_slice(base, new, starts, allow_negative_indices=False)


def flat_points(
    terms: TermEmitter,
    tensor: Tensor,
    index: Sequence[Term],
    guard: Term,
    values: Sequence[Named],
    axes: Sequence[Axis],
) -> tuple[list[Any], tuple[Axis, ...]]:
    """The flat index, which is -1 where nothing happens, and the values, each as a vector."""
    if len(index) > 1:
        guard = both(guard, *[within(i, extent) for i, extent in zip(index, tensor.shape, strict=True)])
    flat = terms.value(select(guard, flat_index(index, tensor.shape), integer(-1)), index_type(tensor.size))
    order = common_axes([flat, *values])
    order = (*[axis for axis in axes if axis not in order], *order)
    vectors = [lax.reshape(value.along(order), (size_of(order),)) for value in (flat, *values)]
    is_large = len(order) > 1 and size_of(order) >= costs.LARGE_ARRAY
    return [fence(vector, order) if is_large else vector for vector in vectors], order


def _scattered_rows(update: Update, context: Context, terms: TermEmitter) -> Any:
    """Whole rows at a time, where the update writes every element of each. Otherwise None."""
    name = update.combine.name if update.combine else None
    if update.combine and not update.combine.regroups:
        return None
    rows = as_rows(update.index[0], update.size, update.free) if len(update.index) == 1 else None
    if rows is None or name not in (None, "add") or not update.guard.free.isdisjoint(rows.column.axes):
        return None
    if rows.column.copies > 1 or size_of(rows.column.axes) != rows.width:
        return None
    outer = [axis for axis in update.axes if axis not in rows.column.axes]
    row = terms.value(select(update.guard, rows.row, integer(-1)), index_type(update.size)).along(outer)
    values = terms.value(update.value, update.type).along([*outer, *rows.column.axes])
    values = lax.reshape(spread(values, len(outer), rows.column, rows.width, 0), (size_of(outer), rows.width))
    base = lax.reshape(context.array(update.base), (update.size // rows.width, rows.width))
    numbers = lax.ScatterDimensionNumbers((1,), (0,), (0,))
    result = _SCATTERS[name](base, lax.reshape(row, (size_of(outer), 1)), values, numbers, mode="drop")
    return lax.reshape(result, update.shape)


def _scattered(update: Update, context: Context, terms: TermEmitter) -> Any:
    name = update.combine.name if update.combine else None
    counted = update.axes if update.combine and not update.combine.idempotent else ()
    value, guard = terms.value(update.value, update.type), update.guard
    (flat, values), _ = flat_points(terms, update, update.index, guard, [value], counted)
    base = lax.reshape(context.array(update.base), (update.size,))
    # XLA would sum 16-bit floats in single precision.
    if name not in _SCATTERS or (update.combine and not update.combine.regroups):
        assert name is not None
        return lax.reshape(in_turn(name, base, flat, values, values)[0], update.shape)

    def scatter(target: Any, source: Any) -> Any:
        return _SCATTERS[name](target, lax.expand_dims(flat, [1]), source, _ALONG_FLAT, mode="drop")

    if update.type.is_float and name in ("min", "max"):
        worst = math.inf if name == "min" else -math.inf
        is_number = lax.eq(values, values)
        best = scatter(
            lax.full_like(base, worst), lax.select(is_number, values, lax.full_like(values, worst))
        )
        numbers = lax.scatter_max(
            lax.full(base.shape, False), lax.expand_dims(flat, [1]), is_number, _ALONG_FLAT, mode="drop"
        )
        return lax.reshape(lax.select(numbers, scalars.FLOAT[name](base, best), base), update.shape)
    return lax.reshape(scatter(base, values), update.shape)
