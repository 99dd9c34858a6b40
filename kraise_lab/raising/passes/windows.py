"""Sliding windows: reductions whose axis is added to one of the result, as in ``sum(k) w[k] * x[i + k]``."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import linear, subtract, weighted
from kraise_lab.raising.algebra.logic import both, conjuncts, select
from kraise_lab.raising.algebra.patterns import guarded
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import Substitution, rebuild, substitute
from kraise_lab.raising.algebra.tensors import Tensor, define, read
from kraise_lab.raising.algebra.terms import TRUE, Axis, Read, Reduce, Sum, Term, is_op, reads_in, walk, zero


def window_pairs(term: Reduce, counters: frozenset[object]) -> Iterator[tuple[Axis, Axis, int, int]]:
    """Each axis that slides, the axis of the reduction that it overlaps with, and their two strides."""
    over = frozenset(term.over)
    indices = [index for found in reads_in([term.body]) for index in found.args]
    # An axis that is tested on its own runs past its row only as padding.
    tests = [
        part for part in walk([term.body], lambda part: not over.isdisjoint(part.free)) if is_op(part, "ge0")
    ]
    padded = {axis for test in tests for axis in test.free if len(test.free) == 1}
    for part in walk(indices, lambda part: not over.isdisjoint(part.free)):
        atoms = linear(part)[1] if isinstance(part, Sum) else {}
        for tap in [
            axis
            for axis in term.over
            if axis in atoms and (axis not in padded or axis.extent < costs.LONG_WINDOW)
        ]:
            for other, stride in atoms.items():
                if isinstance(other, Axis) and other in term.free and other not in counters:
                    reach, tap_reach = abs(stride) * other.extent, abs(atoms[tap]) * tap.extent
                    if abs(stride) < tap_reach and abs(atoms[tap]) < reach:
                        yield other, tap, stride, atoms[tap]


def name_windowed(term: Reduce, counters: frozenset[object], finish: Callable[[Tensor], Tensor]) -> Term:
    """Names what depends only on ``i + k``, such as a padded input, so that it is computed once."""
    sums: dict[Axis, Term] = {}
    mapping: dict[Axis, Term] = {}
    taps: set[Axis] = set()
    for axis, tap, stride, tap_stride in sorted(
        window_pairs(term, counters), key=lambda pair: -pair[0].extent
    ):
        if axis not in mapping and tap not in taps and tap_stride % stride == 0:
            merged, sums[merged], mapping[axis] = _summed(axis, tap, tap_stride // stride)
            taps.add(tap)
    substitution = Substitution(mapping)
    done: dict[Term, Term] = {}
    guard, value = guarded(term.monoid, term.body)
    sliding = [test for test in conjuncts(guard) if not taps.isdisjoint(test.free)]
    border = both(*[test for test in sliding if taps.isdisjoint(substitution.visit(test).free)])

    def visit(part: Term) -> Term:
        if not part.data or taps.isdisjoint(part.free) or part.free.isdisjoint(mapping):
            return part
        if border is TRUE and _is_strided(part):
            return part
        if part not in done:
            slid = substitution.visit(select(border, part, zero(part.type)))
            if taps.isdisjoint(slid.free):
                slid = _without_offsets(slid, sums)
                axes = _in_memory_order([axis for axis in slid.axes if axis not in counters], slid)
                source = reads_in([part])[0].tensor
                like = source if isinstance(slid, Read) else None  # Bytes stay bytes.
                named = finish(define(f"{source.name}_window", axes, inherit(slid, origin_of(part)), like))
                done[part] = inherit(read(named, [sums.get(axis, axis) for axis in axes]), origin_of(part))
            else:
                done[part] = rebuild(part, [visit(arg) for arg in part.args])
        return done[part]

    return inherit(reduce_where(term.monoid, term.over, guard, visit(value)), origin_of(term))


def _summed(axis: Axis, tap: Axis, ratio: int) -> tuple[Axis, Term, Term]:
    """An axis for ``axis + ratio * tap``, its value, and the value of ``axis``."""
    shift = weighted([(ratio, tap)], -min(ratio * (tap.extent - 1), 0))
    merged = Axis(axis.extent + shift.bounds.high, axis.name)
    return merged, weighted([(1, axis), (1, shift)]), subtract(merged, shift)


def _without_offsets(term: Term, sums: dict[Axis, Term]) -> Term:
    """Takes in the other axes that only move the window, as the offset between two images does."""
    for axis, other, ratio in itertools.product([a for a in term.axes if a in sums], term.axes, (1, -1)):
        if other not in sums and other.extent <= axis.extent:
            merged, total, own = _summed(axis, other, ratio)
            if other not in (slid := substitute(term, {axis: own})).free:
                sums[merged] = substitute(total, sums)
                return _without_offsets(slid, sums)
    return term


def _is_strided(term: Term) -> bool:
    return isinstance(term, Read) and all(isinstance(atom, Axis) for i in term.args for atom in linear(i)[1])


def _in_memory_order(axes: list[Axis], term: Term) -> list[Axis]:
    atoms = [
        item for found in reads_in([term]) for index in found.args[-1:] for item in linear(index)[1].items()
    ]
    return sorted(
        axes, key=lambda axis: -max([abs(w) for atom, w in atoms if axis in atom.free], default=1 << 62)
    )
