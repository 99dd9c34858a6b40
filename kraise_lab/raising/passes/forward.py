"""Forwarding stores to their loads, from the outputs back.

Each tensor, newest first, is either substituted into its readers, or kept under a name for just the region
that they read. Tiles, halos and register arrays vanish here, and so does whatever no output needs.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kraise_lab.analysis.intervals import Interval, hull
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.integers import wrap
from kraise_lab.raising.algebra.linear import add, form, linear, scale
from kraise_lab.raising.algebra.logic import conjuncts, negate
from kraise_lab.raising.algebra.record import current_record, inherit, is_explained, joined
from kraise_lab.raising.algebra.reductions import Dummy, tidier
from kraise_lab.raising.algebra.rewrite import Rewriter, in_context, retarget, substitute
from kraise_lab.raising.algebra.rules import Rule, apply_first
from kraise_lab.raising.algebra.tensors import Blank, Loop, Result, StandIn, Tensor, Update, define, read
from kraise_lab.raising.algebra.terms import (
    TRUE,
    Axis,
    Const,
    Quotient,
    Read,
    Term,
    Wrap,
    is_op,
    next_serial,
    reads_in,
    walk,
)
from kraise_lab.raising.passes.inverse import Inverse, element, invert, may_hit, nested
from kraise_lab.raising.passes.networks import in_rows, is_stage, memory_of
from kraise_lab.raising.passes.pairs import Pairer
from kraise_lab.raising.passes.prefixes import as_prefixes
from kraise_lab.raising.passes.privatised import merged_copies

Fate: TypeAlias = Literal["substituted", "defined", "named", "merged", "scanned", "unread", "kept"]
Watcher: TypeAlias = Callable[[Tensor, Fate, Callable[[], list[Tensor]]], None]
"""Told what became of each tensor, with a way to ask for the whole program as it then stands."""


@dataclass(eq=False)
class _Kept:
    """A tensor that stays. Until its parts are settled, its readers read the stand-in."""

    template: Tensor
    terms: list[Term]
    stand_in: Tensor
    replaces: Tensor | None = None
    tensors: tuple[Tensor, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.tensors = self.template.tensors


def forward(
    groups: Sequence[Sequence[Term]],
    tensors: Sequence[Tensor],
    floor: int = 0,
    substituting: bool = True,
    watcher: Watcher | None = None,
) -> tuple[list[list[Term]], list[Tensor]]:
    """Equal terms and tensors. Those with a serial up to ``floor`` are left as they are.

    In each group of terms, the rest matter only where the first, a guard, holds.
    """
    networks: frozenset[Hashable] = frozenset()
    record = current_record()
    fired, mark = record.fired.copy(), record.journal.mark() if record.journal else None
    while True:
        try:
            settled, final = _Forwarder(floor, substituting, networks).run(groups, tensors, watcher)
            return settled, in_rows(final, networks)
        except _Tangled as tangle:
            networks |= {tangle.memory}
            record.fired = fired.copy()
            if record.journal and mark:
                record.journal.rewind(mark)


class _Tangled(Exception):
    """Forwarding makes the stores to this memory only more complicated, so it starts again without them."""

    def __init__(self, memory: Hashable) -> None:
        self.memory = memory


class _Forwarder:
    def __init__(self, floor: int, substituting: bool, networks: frozenset[Hashable]) -> None:
        self._networks = networks
        self._tangles: Counter[Hashable] = Counter()
        self._floor = floor
        self._substituting = substituting
        self._tidy = tidier()
        self._pair = Pairer(floor)
        self._inverses: dict[Update, Inverse | None] = {}
        self._roots: list[list[Term]] = []
        self._kept: list[_Kept] = []
        self._whole: set[Tensor] = set()
        self._waiting: set[Tensor] = set()
        self._results: dict[Tensor, list[object]] = defaultdict(list)

    def run(
        self, groups: Sequence[Sequence[Term]], tensors: Sequence[Tensor], watcher: Watcher | None
    ) -> tuple[list[list[Term]], list[Tensor]]:
        settled = [self._add_roots(terms, ()) for terms in groups]
        self._add_roots((), tensors)
        while tensor := self._newest():
            self._waiting.discard(tensor)
            fate = self._settle(tensor)
            if fate != "unread":
                current_record().note_read(tensor.origin)
            if watcher:
                watcher(tensor, fate, lambda: self._assembled(settled, tensors)[1])
        return self._assembled(settled, tensors)

    def _assembled(
        self, settled: Sequence[Sequence[Term]], tensors: Sequence[Tensor]
    ) -> tuple[list[list[Term]], list[Tensor]]:
        """The program as it now stands, which at any point equals the one that was given."""
        final: dict[Tensor, Tensor] = {}
        rewriter = retarget(final)
        for kept in reversed(self._kept):
            parts = [rewriter.visit(term) for term in kept.terms]
            tensor = kept.template.made_of(parts, [final.get(part, part) for part in kept.tensors])
            if isinstance(tensor, Loop) and kept.replaces:
                tensor = tensor.keeping(self._results[kept.replaces])
            final[kept.stand_in] = final[kept.replaces or kept.stand_in] = tensor
        return [[rewriter.visit(term) for term in terms] for terms in settled], [
            final.get(tensor, tensor) for tensor in tensors
        ]

    def _add_roots(self, terms: Sequence[Term], tensors: Sequence[Tensor]) -> list[Term]:
        self._roots.append([self._tidy.visit(term) for term in terms])
        self._whole.update(tensors)
        self._waiting.update(tensor for tensor in tensors if tensor.serial > self._floor)
        return self._roots[-1]

    def _newest(self) -> Tensor | None:
        waiting = max(self._waiting, key=lambda tensor: tensor.serial, default=None)
        latest = max((term.latest for terms in self._roots for term in terms), default=0)
        if latest <= max(self._floor, waiting.serial if waiting else 0):
            return waiting
        return self._reads(latest)[0].tensor

    def _reads(self, serial: int) -> list[Read]:
        found = walk((term for terms in self._roots for term in terms), lambda term: term.latest >= serial)
        return [term for term in found if isinstance(term, Read) and term.tensor.serial == serial]

    def _replace_reads(self, tensor: Tensor, replacement: Callable[[Sequence[Term]], Term | None]) -> None:
        def rule(term: Term) -> Term | None:
            return replacement(term.args) if isinstance(term, Read) and term.tensor is tensor else None

        self._rewrite(tensor, Rewriter(rule, lambda term: term.latest >= tensor.serial).visit)

    def _rewrite(self, tensor: Tensor, function: Callable[[Term], Term]) -> None:
        for terms in self._roots:
            terms[:] = [self._tidy.visit(function(t)) if t.latest >= tensor.serial else t for t in terms]

    def _settle(self, tensor: Tensor) -> Fate:
        is_loose = self._substituting and tensor not in self._whole
        if (
            isinstance(tensor, Update)
            and is_loose
            and (scanned := apply_first(STAGE_RULES, tensor, self._floor))
        ):
            self._replace_reads(tensor, scanned)
            return "scanned"
        if not isinstance(tensor, Update) or not (inverse := self._inverse(tensor)):
            if self._merge_copies(tensor):
                return "merged"
            self._keep(tensor, tensor)
            return "kept"
        began = next_serial()
        self._replace_reads(tensor, lambda index: self._skipping_misses(tensor, index))
        if len(self._reads(tensor.serial)) > 1:
            self._rewrite(tensor, self._pair.visit)
        reads, whole = self._reads(tensor.serial), tensor in self._whole
        if not reads and not whole:
            return "unread"
        body = self._tidy.visit(self._pair.visit(element(tensor, inverse)))
        expansions: dict[tuple[Term, ...], Term] = {}

        def expand(index: Sequence[Term]) -> Term:
            if tuple(index) not in expansions:
                value = substitute(body, dict(zip(inverse.position, index, strict=True)))
                # Lanes that will be discarded can stretch the bounds past the type.
                value = wrap(value, tensor.type) if tensor.type.is_integer else value
                expansions[tuple(index)] = self._tidy.visit(self._pair.visit(value))
            return expansions[tuple(index)]

        self._count_tangle(tensor, inverse, reads)
        values = [expand(found.args) for found in reads]
        if values and apply_first(STORE_RULES, tensor, self, reads, values) is not None:
            readers = self._readers_of(tensor) if is_explained() else ()
            self._replace_reads(tensor, expand)
            for kept in readers:
                if not kept.terms[1].data:  # A constant has no lines, so its tensor takes them.
                    kept.template.origin = joined(kept.template.origin, tensor.origin)
            reads = []
            if tests := {test for expansion in expansions.values() for test in _tests_of(expansion)}:
                self._decide_choices(began, tests)
        if whole and _moves(tensor):
            self._keep(tensor, tensor)
            return "kept"
        if whole:
            self._keep(tensor, _definition(tensor, inverse.position, body))
            return "defined"
        if reads:
            self._keep_region(tensor, inverse.position, body, reads)
        return "named" if reads else "substituted"

    def _count_tangle(self, update: Update, inverse: Inverse, reads: Sequence[Read]) -> None:
        interleaves = any(isinstance(part, Quotient) for part in walk([inverse.written]))
        if len(reads) > costs.FEW_READS and interleaves and is_stage(update):
            self._tangles[memory_of(update)] += 1
            if self._tangles[memory_of(update)] > costs.MOST_TANGLED_STAGES:
                raise _Tangled(memory_of(update))

    def _readers_of(self, tensor: Tensor) -> list[_Kept]:
        updates = (kept for kept in self._kept if isinstance(kept.template, Update))
        return [kept for kept in updates if kept.terms[1].latest == tensor.serial]

    def _decide_choices(self, since: int, tests: set[Term]) -> None:
        """A load under the same guard as its store never sees what was there before."""
        for terms in self._roots:
            for place, term in enumerate(terms):
                decided = in_context(
                    terms[0] if place else TRUE, term, lambda part: part.serial > since and part.data, tests
                )
                terms[place] = self._tidy.visit(decided)

    def _merge_copies(self, tensor: Tensor) -> bool:
        if not isinstance(tensor, Update) or tensor in self._whole or not self._substituting:
            return False
        reaching = walk(
            (term for terms in self._roots for term in terms), lambda term: term.latest >= tensor.serial
        )
        totals = apply_first(SCATTER_RULES, tensor, reaching)
        if totals:
            self._rewrite(tensor, Rewriter(totals.get, lambda term: term.latest >= tensor.serial).visit)
        return bool(totals)

    def _inverse(self, update: Update) -> Inverse | None:
        if update not in self._inverses:
            is_wanted = self._substituting and memory_of(update) not in self._networks
            self._inverses[update] = invert(update) if is_wanted else None
        return self._inverses[update]

    def _skipping_misses(self, tensor: Tensor, index: Sequence[Term]) -> Term:
        while (
            isinstance(tensor, Update) and tensor.serial > self._floor and (inverse := self._inverse(tensor))
        ):
            if may_hit(tensor, inverse, index):
                break
            tensor = tensor.base
        return read(tensor, index)

    def worth_substituting(self, update: Update, reads: Sequence[Read], expansions: Sequence[Term]) -> bool:
        """Not if that would repeat costly work, or multiply the reads of what is still to be settled."""
        further = [found for found in reads_in(expansions) if isinstance(found.tensor, Update)]
        further = [
            found for found in further if found.tensor.serial > self._floor and not _within(found, reads)
        ]
        if any(expansion.height for expansion in expansions) and any(map(_revisits, further)):
            return False
        if any(i.data for found in reads for i in found.args) and len(reads_in(update.terms[:2])) > 2:
            return False  # One gather would become several.
        if costs.is_cheap_to_repeat(update):
            per_tensor = max((sum(a.tensor is b.tensor for b in further) for a in further), default=0)
            if (update in self._whole and further) or costs.repeats_much(expansions):
                return False
            return len(reads) == 1 or per_tensor <= max(len(reads), costs.READS_ALWAYS_ALLOWED)
        if update in self._whole or any(i.data for found in reads for i in found.args):
            return False
        apart = all(isinstance(found.args[-1], Const) for found in reads)
        return len(reads) == 1 or (apart and len(further) <= max(len(reads), costs.READS_ALWAYS_ALLOWED))

    def _keep(self, old: Tensor, template: Tensor) -> None:
        if isinstance(template, Result):
            self._results[template.tensors[0]].append(template.key)
        elif isinstance(template, Loop):
            template = template.keeping(self._results[old])
        stand_in = StandIn(template)
        self._replace_reads(old, lambda index: read(stand_in, index))
        self._kept.append(_Kept(template, self._add_roots(template.terms, template.tensors), stand_in, old))

    def _keep_region(
        self, update: Update, position: Sequence[Axis], body: Term, reads: Sequence[Read]
    ) -> None:
        lattices = [
            _lattice([found.args[n] for found in reads], extent) for n, extent in enumerate(update.shape)
        ]
        axes = [Axis(count) for _, _, count in lattices]
        places = [scale(axis, step, first) for axis, (first, step, _) in zip(axes, lattices, strict=True)]
        template = _definition(update, axes, substitute(body, dict(zip(position, places, strict=True))))
        stand_in = StandIn(template)

        def relocated(index: Sequence[Term]) -> Term:
            shifted = [linear(add(i, -first)) for i, (first, _, _) in zip(index, lattices, strict=True)]
            return read(
                stand_in,
                [
                    form(offset // step, {atom: weight // step for atom, weight in atoms.items()})
                    for (offset, atoms), (_, step, _) in zip(shifted, lattices, strict=True)
                ],
            )

        self._replace_reads(update, relocated)
        self._kept.append(_Kept(template, self._add_roots(template.terms, ()), stand_in))


def _substitutes(
    update: Update, forwarder: _Forwarder, reads: Sequence[Read], values: Sequence[Term]
) -> dict[Read, Term] | None:
    worthwhile = forwarder.worth_substituting(update, reads, values)
    return dict(zip(reads, values, strict=True)) if worthwhile else None


STORE_RULES = (
    Rule(
        "use a stored value directly where it is read",
        "A load gives what was stored there, so the stored expression takes its place and the memory is "
        "not needed.",
        _substitutes,
    ),
)
STAGE_RULES = (
    Rule(
        "turn stages that leave each element a prefix into a scan",
        "Followed element by element, these stores combine everything up to some place, each thing once.",
        as_prefixes,
    ),
)
SCATTER_RULES = (
    Rule(
        "merge private copies that are only ever combined",
        "Each block's copy is only added into the total, so every thread can update one copy.",
        merged_copies,
    ),
)


def _tests_of(term: Term) -> list[Term]:
    choice = term.args[0] if isinstance(term, Wrap) else term
    tests = conjuncts(choice.args[0]) if is_op(choice, "select") else ()
    return [*tests, *map(negate, tests)]


def _definition(update: Update, axes: Sequence[Axis], body: Term) -> Update:
    return define(update.name, axes, inherit(body, update.origin), update, update.origin)


def _lattice(indices: Sequence[Term], extent: int) -> tuple[int, int, int]:
    """The first, the step and the count of evenly spaced positions that hold all these indices."""
    forms = [linear(index) for index in indices]
    if any(index.data for index in indices):
        return 0, 1, extent
    step = math.gcd(*[n for offset, atoms in forms for n in (offset - forms[0][0], *atoms.values())]) or 1
    low, high = hull(*[index.bounds for index in indices]).meet(Interval(0, extent - 1))
    first = low + (forms[0][0] - low) % step
    return first, step, max((high - first) // step + 1, 1)


def _within(found: Read, reads: Sequence[Read]) -> bool:
    """Whether it was already there, in the index of one of the reads."""
    return any(
        i.latest >= found.tensor.serial and found in reads_in([i]) for other in reads for i in other.args
    )


def _revisits(found: Read) -> bool:
    """Whether the reductions around this read would visit an element more than once."""
    if found.args and any(i.data for i in found.args):
        return False
    for index in found.args[-1:]:
        atoms = linear(index)[1]
        digits = [(abs(weight), atom.extent) for atom, weight in atoms.items() if isinstance(atom, Dummy)]
        tangled = [
            a for a in atoms if not isinstance(a, Axis) and sum(isinstance(x, Dummy) for x in a.free) > 1
        ]
        if tangled or not nested(digits):
            return True
    return False


def _moves(update: Update) -> bool:
    """Whether the place that it writes is known only at run time, so that it is best done in place."""
    moving = any(i.data or not i.free.issubset(update.axes) for i in update.index)
    return moving and update.shape[-1] > costs.SHORT_ARRAY and not isinstance(update.base, Blank)
