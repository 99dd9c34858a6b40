"""Fitting reductions to the machine: short ones are unrolled, and oversized ones run in chunks."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from kraise_lab.analysis.intervals import hull
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import combine
from kraise_lab.raising.algebra.linear import weighted
from kraise_lab.raising.algebra.logic import select, within
from kraise_lab.raising.algebra.patterns import combine_all, guarded
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where, written_out
from kraise_lab.raising.algebra.rewrite import (
    Rewriter,
    map_tensors,
    rebuild,
    reduction,
    substitute,
    substitute_all,
)
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tensors import Loop, Result, State, Tensor, Update, define, reachable, read
from kraise_lab.raising.algebra.terms import (
    INT,
    TRUE,
    Axis,
    Dimension,
    Monoid,
    Reduce,
    Term,
    fitting,
    integer,
    intern,
    reads_in,
    size_in_a_trip,
    size_of,
    walk,
)
from kraise_lab.raising.passes import aprons
from kraise_lab.raising.passes.contractions import as_contraction
from kraise_lab.raising.passes.windows import window_pairs

CHUNKED = "it would not fit in memory at once"


def schedule(roots: Sequence[Tensor], limit: int) -> list[Tensor]:
    ordered = list(reachable(roots))
    scheduler = _Scheduler(limit, ordered)
    return map_tensors(roots, ordered, scheduler.tensor)


class _Scheduler:
    def __init__(self, limit: int, tensors: Sequence[Tensor]) -> None:
        outermost = [term for tensor in tensors if not tensor.free for term in tensor.terms]
        self._loops = {loop.counter: loop for loop in tensors if isinstance(loop, Loop)}
        self._ahead: dict[Term, Tensor] = {}
        self._limit = limit
        self._chunked: dict[Term, Tensor] = {}
        self._axes: dict[tuple[int, ...], Axis] = {}
        # Sums over the same arguments often share most of their work, as the three forces on a body do.
        self._siblings = [term for term in self._oversized(outermost, frozenset()) if not term.latest]

    def tensor(self, tensor: Tensor) -> Tensor:
        if isinstance(tensor, Update):
            tensor = self._on_common_axes(tensor)
        counters = tensor.free.union(tensor.bound) if isinstance(tensor, Loop) else tensor.free
        spread = Rewriter(lambda term: apply_first(FIRST_RULES, term, counters), lambda term: term.height > 1)
        tensor = tensor.with_terms(spread.visit)
        siblings = [*self._oversized(tensor.terms, counters), *self._siblings]
        apart = _long_windows(tensor, counters) if isinstance(tensor, Update) else []
        done: dict[Term, Term] = {}

        def visit(term: Term) -> Term:
            if not term.height:
                return term
            if term not in done:
                new = apply_first(OUTER_RULES, term, self, siblings, counters)
                if new is None:
                    new = rebuild(term, [visit(arg) for arg in term.args])
                    new = apply_first(INNER_RULES, new, counters) or new
                    new = _named(inherit(new, origin_of(term)), tensor) if term in apart else new
                done[term] = inherit(new, origin_of(term))
            return done[term]

        tensor = tensor.with_terms(visit)
        return (apply_first(aprons.RULES, tensor) if isinstance(tensor, Update) else None) or tensor

    def _on_common_axes(self, update: Update) -> Update:
        """What the tensors of one trip have in common is then one term, and is computed once."""
        extents = tuple(axis.extent for axis in update.axes)
        common = {
            axis: self._axes.setdefault(extents[: place + 1], Dimension(axis.extent, axis.name))
            for place, axis in enumerate(update.axes)
        }
        guard, value, *index = substitute_all(update.terms, common)
        return Update(update.base, [*common.values()], index, guard, value, update.combine, update.origin)

    def _oversized(self, terms: Iterable[Term], counters: frozenset[object]) -> list[Reduce]:
        found = walk(terms, lambda term: term.height)
        return [term for term in found if isinstance(term, Reduce) and self._chunking(term, counters)]

    def _chunking(self, term: Reduce, counters: frozenset[object]) -> tuple[Axis, int] | None:
        """The axis to cut, and the length of a chunk."""
        taps = _taps(term, counters)
        if size_of(taps) > costs.MOST_TAPS:
            longest = max(taps, key=lambda axis: axis.extent)
            return longest, max(
                min(costs.TAPS_IN_A_CHUNK * longest.extent // size_of(taps), longest.extent // 2), 1
            )
        contraction = as_contraction(term, counters)
        if not (taps or contraction) and costs.is_long_by_columns(term, counters):
            longest = max(term.over, key=lambda axis: axis.extent)
            return longest, max(costs.SHORT_REDUCTION * longest.extent // size_of(term.over), 1)
        operands = contraction[:2] if contraction else (term.body,)
        size = max(
            size_of(axis for axis in part.axes if axis not in counters and axis not in taps)
            for part in operands
        )
        longest = max(
            (axis for axis in term.over if axis not in taps),
            key=lambda axis: axis.extent,
            default=term.over[0],
        )
        length = max(costs.CHUNK_ELEMENTS * longest.extent // size, costs.SHORT_REDUCTION)
        return (longest, length) if size > self._limit and length < longest.extent else None

    def in_chunks(self, term: Term, siblings: Sequence[Reduce], counters: frozenset[object]) -> Term | None:
        if not isinstance(term, Reduce) or not self._chunking(term, counters):
            return None
        own, axes = _standardised(term, counters)
        if own not in self._chunked:
            alike = [
                other
                for other in siblings
                if other.over == term.over and other.free & counters == term.free & counters
            ]
            group = [
                other
                for other, _ in (_standardised(other, counters) for other in alike)
                if other.free == own.free
            ]
            independent = [
                other for other in dict.fromkeys([own, *group]) if other is own or other.height == own.height
            ]
            self._run_together([other for other in independent if other not in self._chunked], counters)
        return read(self._chunked[own], axes)

    def ahead_of_loop(self, term: Term, counters: frozenset[object]) -> Term | None:
        loops = [self._loops[axis] for axis in term.axes if axis in self._loops]
        if not isinstance(term, Reduce) or not loops or (loop := loops[-1]).condition is not None:
            return None
        outer = counters - {loop.counter}
        is_opaque = any(loop.counter in found.tensor.free for found in reads_in([term]))
        if is_opaque or not term.free.isdisjoint(loop.states):
            return None
        own, axes = _standardised(term, counters)
        if own not in self._ahead:
            trip = Axis(loop.counter.extent)
            every = substitute(own, {loop.counter: trip})
            points = [trip, *sorted([a for a in own.axes if a not in counters], key=lambda axis: axis.name)]
            if (
                not isinstance(every, Reduce)
                or not as_contraction(every, outer)
                or size_of(points) > self._limit
            ):
                return None
            self._ahead[own] = self.tensor(define("ahead", points, inherit(every, origin_of(term))))
        return read(self._ahead[own], [loop.counter, *axes])

    def _run_together(self, group: Sequence[Reduce], counters: frozenset[object]) -> None:
        axis, length = self._chunking(group[0], counters) or (group[0].over[0], 1)
        length = next((n for n in range(length, length // 2, -1) if axis.extent % n == 0), length)
        counter, inner = Axis(-(-axis.extent // length), "chunk"), Axis(length)
        position = weighted([(length, counter), (1, inner)])
        axes = sorted([a for a in group[0].axes if a not in counters], key=lambda a: a.name)
        carried: dict[State, tuple[Tensor, Tensor]] = {}
        for term in group:
            bounds = hull(term.bounds, term.monoid.identity.bounds)
            state = State(
                "total", fitting(bounds) if term.type is INT else term.type, [a.extent for a in axes], bounds
            )
            over = [inner if other is axis else other for other in term.over]
            part = reduce_where(
                term.monoid, over, within(position, axis.extent), substitute(term.body, {axis: position})
            )
            following = inherit(
                combine(term.monoid, read(state, axes), inherit(part, origin_of(term))), origin_of(term)
            )
            carried[state] = (
                define("total", axes, term.monoid.identity, like=state),
                self.tensor(define("total", axes, following, like=state)),
            )
        loop = Loop(counter, None, carried, origin_of(group[0]), CHUNKED)
        self._chunked.update(
            {term: Result(loop, state, state) for term, state in zip(group, carried, strict=True)}
        )


def _long_windows(tensor: Tensor, counters: frozenset[object]) -> list[Term]:
    """Those that get arrays of their own, as a fused loop with hundreds of loads is slow."""
    outermost = walk(tensor.terms, lambda term: term.height and term.free <= counters.union(tensor.bound))
    found: list[Term] = [
        t for t in outermost if isinstance(t, Reduce) and size_of(_taps(t, counters)) > costs.MOST_CASES
    ]
    return found if len(found) > 2 else []


def _named(term: Term, owner: Tensor) -> Term:
    axes = [axis for axis in owner.bound if isinstance(axis, Axis) and axis in term.free]
    return read(define("window", axes, term), axes)


def _standardised(term: Reduce, counters: frozenset[object]) -> tuple[Reduce, list[Axis]]:
    """The term over axes that depend only on their extents, so that sums from different tensors compare."""
    axes = [axis for axis in term.axes if axis not in counters]
    standard = [_standard_axis(axis.extent, number, term.height) for number, axis in enumerate(axes)]
    renamed = substitute(term, dict(zip(axes, standard, strict=True)))
    assert isinstance(renamed, Reduce)
    return renamed, axes


def _standard_axis(extent: int, number: int, height: int) -> Axis:
    return intern(("standard", extent, number, height), lambda: Axis(extent, f"{number:04}"))


def _taps(term: Reduce, counters: frozenset[object]) -> list[Axis]:
    sliding = {tap for _, tap, _, _ in window_pairs(term, counters)}
    taps = [axis for axis in term.over if axis in sliding]
    return [] if taps and _is_shallow_product(term, taps, counters) else taps


def _is_shallow_product(term: Reduce, taps: Sequence[Axis], counters: frozenset[object]) -> bool:
    """Whether it is a bank of filters over few channels, whose taps are best summed by one matrix product."""
    contraction = as_contraction(term, counters)
    if contraction is None or size_of(term.over) >= costs.DEEP_PRODUCT * size_of(taps):
        return False
    sides = contraction[:2]
    return all(
        size_in_a_trip(own, other.free | counters) >= costs.FEW_FILTERS for own, other in (sides, sides[::-1])
    )


def _unrolled(term: Term, counters: frozenset[object]) -> Term | None:
    if not isinstance(term, Reduce):
        return None
    taps = _taps(term, counters)
    results = size_in_a_trip(term, counters)
    has_short_rows = all(axis.extent <= costs.SHORT_REDUCTION for axis in term.over)
    if (
        not taps
        and size_of(term.over) <= costs.MOST_CASES
        and (has_short_rows or costs.goes_by_columns(term, counters))
        and results >= costs.MANY_RESULTS
        and not as_contraction(term, counters)
    ):
        taps = list(term.over)
    rest = [axis for axis in term.over if axis not in taps]
    points = itertools.product(*[[integer(n) for n in range(axis.extent)] for axis in taps])
    bodies = [substitute(term.body, dict(zip(taps, point, strict=True))) for point in points]
    if not taps:
        return None
    return combine_all(
        term.monoid, [inherit(_tap(term.monoid, rest, body, counters), origin_of(term)) for body in bodies]
    )


def _among_windows(term: Term, counters: frozenset[object]) -> Term | None:
    if not isinstance(term, Reduce) or len(term.over) > 1 or size_of(term.over) > costs.MOST_CASES:
        return None
    inner = [part for part in walk([term.body], lambda part: part.height) if isinstance(part, Reduce)]
    if not all(len(_taps(part, counters)) == len(part.over) for part in inner):
        return None
    return inherit(written_out(term), origin_of(term))


def _tap(monoid: Monoid, over: Sequence[Axis], body: Term, counters: frozenset[object]) -> Term:
    """A border's guard is the same for the whole sum. Outside it, it leaves a matrix product."""
    (guard, element), each = guarded(monoid, body), monoid.starting(False)
    if over and guard is not TRUE and guard.free.isdisjoint(over):
        plain = reduction(each, over, element)
        if isinstance(plain, Reduce) and as_contraction(plain, counters):
            return select(guard, plain, monoid.identity)
    return reduction(each, over, body)


FIRST_RULES = (
    Rule(
        "write out a short reduction of sliding windows",
        "Each window is then a few shifted slices of its own.",
        _among_windows,
    ),
)
OUTER_RULES: tuple[Rule[Term, [_Scheduler, Sequence[Reduce], frozenset[object]], Term], ...] = (
    Rule(
        "compute the dot products of all a loop's trips before it",
        "They need nothing from the trip before, and together they are one matrix product.",
        lambda term, scheduler, siblings, counters: scheduler.ahead_of_loop(term, counters),
    ),
    Rule(
        "run a reduction that would not fit in memory in chunks",
        "All its elements at once would be a huge array, so a loop takes them a chunk at a time.",
        lambda term, scheduler, siblings, counters: scheduler.in_chunks(term, siblings, counters),
    ),
)
"""For a term as it stands, where ``INNER_RULES`` are for one whose operands have been scheduled."""
INNER_RULES = (
    Rule(
        "unroll a short reduction or a sliding window",
        "A few shifted slices, combined, fuse into one pass over memory.",
        _unrolled,
    ),
)
