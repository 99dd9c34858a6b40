"""Stages that only move and combine elements, followed through to see what each element ends up holding.

If that is always everything up to some place, they are a scan, whatever tree they took to get there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kraise_lab.ir import Array
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import add
from kraise_lab.raising.algebra.logic import at_least_zero, select
from kraise_lab.raising.algebra.patterns import monoid_of, operands
from kraise_lab.raising.algebra.record import inherit
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.tabulation import looked_up, tabulated
from kraise_lab.raising.algebra.tensors import Running, Tensor, Update, read
from kraise_lab.raising.algebra.terms import INT, Axis, Const, Monoid, Read, Reduce, Term, Wrap, zero
from kraise_lab.raising.passes.networks import Points, memory_of


class _Stage(NamedTuple):
    """At each of ``places`` it stores the combination of its sources, each a version and places in that."""

    update: Update
    places: Array
    sources: list[tuple[Tensor, Array]]
    constants: list[Term]
    monoid: Monoid | None


def as_prefixes(update: Update, floor: int) -> Callable[[Sequence[Term]], Term] | None:
    """How to read an element of the update from a scan of an earlier version."""
    stages: list[_Stage] = []
    start: Tensor = update
    while isinstance(start, Update) and start.serial > floor and (stage := _stage(start)):
        if not stages and not (np.diff(np.sort(stage.places)) > 1).any():
            return None  # Neighbours that go in step are paired, and merge.
        stages.insert(0, stage)
        start = start.base
    while stages and not stages[0].sources:
        start = stages.pop(0).update
    monoids = {stage.monoid for stage in stages if stage.monoid}
    constants = [constant for stage in stages for constant in stage.constants]
    if len(monoids) != 1:
        return None
    monoid = monoids.pop()
    monoid = monoid.starting(monoid.rounds and zero(update.type) in constants)
    if not all(map(monoid.is_identity, constants)):
        return None
    used = np.unique(np.concatenate([p for s in stages for p in (s.places, *[p for _, p in s.sources])]))
    ranges = _ranges(start, stages, used)
    if ranges is None or (ranges[0, used] > 0).any():
        return None
    return _reader(update, start, monoid, used, ranges[1])


def _stage(update: Update) -> _Stage | None:
    points = Points.of(update)
    if points is None or points.tests or not points.places.size:
        return None
    value = update.value
    if isinstance(value, Wrap) and value.width.bits >= update.type.bits:
        value = value.args[0]
    monoid = update.combine or monoid_of(value)
    if monoid and (not monoid.regroups or (value is not update.value and monoid.name in ("min", "max"))):
        return None
    parts = operands(monoid, value) if monoid else [value]
    parts += [read(update.base, update.index)] * bool(update.combine)
    sources = []
    for part in parts:
        if isinstance(part, Read) and memory_of(part.tensor) == memory_of(update):
            places = tabulated(part.args[-1], points.axes)
            if places is None or part.args[:-1] != update.index[:-1]:
                return None
            sources.append((part.tensor, places.reshape(-1)[points.numbers]))
        elif not isinstance(part, Const):
            return None
    if any(places.min() < 0 or places.max() >= update.shape[-1] for _, places in sources):
        return None
    return _Stage(update, points.places, sources, [part for part in parts if isinstance(part, Const)], monoid)


def _ranges(start: Tensor, stages: Sequence[_Stage], used: Array) -> Array | None:
    """Where the run of ``used`` elements that each one finally holds begins and ends. None is 0 to 0."""
    ranks = np.searchsorted(used, np.arange(start.shape[-1]))
    held = {start: np.stack([ranks, ranks + 1])}
    for stage in stages:
        low, high = np.zeros((2, stage.places.size), np.int64)
        for source, places in stage.sources:
            if source not in held:
                return None
            begin, end = held[source][:, places]
            first, nothing = low == high, begin == end
            if not (first | nothing | (begin == high) | (end == low)).all():
                return None
            low = np.where(first, begin, np.where(nothing, low, np.minimum(low, begin)))
            high = np.maximum(high, end)
        held[stage.update] = ranges = held[stage.update.base].copy()
        ranges[:, stage.places] = low, high
    return held[stages[-1].update]


def _reader(
    update: Update, start: Tensor, monoid: Monoid, used: Array, ends: Array
) -> Callable[[Sequence[Term]], Term]:
    *copies, place = (Axis(extent) for extent in update.shape)
    step = Axis(used.size)
    each = read(start, [*copies, looked_up("place", used, [step])])
    total = inherit(Reduce(monoid, (step,), each), update.origin)
    running = Running(monoid, [*copies, step], each, like=total)
    last = add(looked_up("count", ends, [place]), -1)
    value = select(
        at_least_zero(last), inherit(read(running, [*copies, last]), update.origin), monoid.identity
    )
    value = wrap(value, update.type) if value.type is INT else value
    is_used = looked_up("scanned", np.isin(np.arange(place.extent), used), [place])
    value = select(is_used, value, read(start, [*copies, place]))
    return lambda index: substitute(value, dict(zip((*copies, place), index, strict=True)))
