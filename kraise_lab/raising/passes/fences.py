"""Which values are written to memory, where XLA would compute them many times over.

A fused loop on a CPU has one result, and takes in all the arithmetic that leads to it. So two results that
share a value each compute it, and a sorting network is exponentially large.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.patterns import guarded
from kraise_lab.raising.algebra.tensors import Running, Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import (
    Read,
    Reduce,
    Sum,
    Term,
    in_order,
    reads_in,
    size_in_a_trip,
    size_of,
    walk,
)


def to_fence(roots: Sequence[Tensor]) -> set[Tensor | Term]:
    tensors = list(reachable(roots))
    updates = [tensor for tensor in tensors if isinstance(tensor, Update)]
    terms = in_order(walk(term for tensor in tensors for term in tensor.terms))
    reads = [term for term in terms if isinstance(term, Read)]
    whole = {*_tensors(updates, reads, roots), *_shifted_scans(reads)}
    return {*whole, *_tangled(terms), *_Shared(updates).terms()}


def _tensors(updates: Sequence[Update], reads: Sequence[Read], roots: Sequence[Tensor]) -> set[Tensor]:
    """The large ones that are read at several places, and any at which too many paths of reads meet."""
    gathers = Counter(found.tensor for found in reads if any(index.data for index in found.args))
    sources = {u: [(u.base, u.index), *[(r.tensor, r.args) for r in reads_in(u.terms)]] for u in updates}
    uses = Counter(source for update in updates for source, _ in set(sources[update]))
    paths: dict[Tensor, int] = {}
    fenced: set[Tensor] = set()
    for update in updates:
        paths[update] = max(sum(paths.get(source, 0) for source, _ in sources[update]), 1)
        is_gathered = gathers[update] > 1 and update.is_definition
        is_flattened = (
            bool(update.free) and len(update.axes) > len(update.shape) and size_of(update.axes) == update.size
        )
        is_busy = is_flattened or uses[update] > 1 or len(sources[update]) > costs.MOST_CASES
        is_worthwhile = update.value.data and (is_gathered or (is_busy and update.size >= costs.LARGE_ARRAY))
        if (paths[update] > costs.MOST_PATHS or is_worthwhile) and update not in roots:
            fenced.add(update)
            paths[update] = 1
    return fenced


def _shifted_scans(reads: Sequence[Read]) -> set[Tensor]:
    """A scan's last step is slow if it is fused into the padding of a shifted read."""
    shifted = {found.tensor for found in reads if found.args and isinstance(found.args[-1], Sum)}
    return {tensor for tensor in shifted if isinstance(tensor, Running) and tensor.size >= costs.LARGE_ARRAY}


def _tangled(terms: Sequence[Term]) -> set[Term]:
    """Where too many paths meet within one expression, as in the rounds of a cipher that are written out."""
    users = Counter(arg for term in terms for arg in set(term.args))
    paths: dict[Term, int] = {}
    fenced: set[Term] = set()
    for term in terms:
        paths[term] = max(sum(paths[arg] for arg in term.args), 1)
        if paths[term] > costs.MOST_PATHS_IN_A_TERM and users[term] > 1:
            fenced.add(term)
            paths[term] = 1
    return fenced


class _Shared:
    """Finds the costly terms that several results need, or that one needs along more axes than they have."""

    def __init__(self, updates: Sequence[Update]) -> None:
        self._updates = updates
        self._counters = frozenset().union(*[update.free for update in updates])

    def terms(self) -> set[Term]:
        """One that sits just above another is then no longer costly."""
        fenced: set[Term] = set()
        for term, repeats in reversed(self._candidates().items()):
            if self._is_worth_keeping(term, repeats, fenced):
                fenced.add(term)
        return fenced

    def _candidates(self) -> dict[Term, int]:
        """From the results down, with how many more times than once each would be computed."""
        terms = in_order(walk((term for u in self._updates for term in u.terms), lambda term: term.args))
        reduced = {guarded(term.monoid, term.body)[1] for term in terms if isinstance(term, Reduce)}
        loops: dict[Term, dict[Term | Tensor, int]] = defaultdict(dict)  # Each with its number of elements.
        for update in self._updates:
            for term in update.terms:
                loops[term][update] = size_of(update.axes)
        found: dict[Term, int] = {}
        for term in reversed(terms):
            repeats = sum(loops[term].values()) // max(self._size(term), 1) - 1
            if term in reduced and self._work(term, ()) >= costs.HEAVY_OPERAND:
                repeats = max(repeats, 1)
            if repeats > 0 and self._is_worth_keeping(term, repeats, ()):
                found[term] = repeats
            if term in found or isinstance(term, Read | Reduce):
                loops[term] = {term: self._size(term.body if isinstance(term, Reduce) else term)}
            for arg in term.args:
                loops[arg].update(loops[term])
        return found

    def _is_worth_keeping(self, term: Term, repeats: int, ready: Container[Term]) -> bool:
        size = self._size(term)
        return size >= costs.MANY_RESULTS and costs.is_worth_keeping(self._work(term, ready), repeats, size)

    def _size(self, term: Term) -> int:
        return size_in_a_trip(term, self._counters)

    def _work(self, term: Term, ready: Container[Term]) -> int:
        axes = term.free - self._counters

        def is_fused(part: Term) -> bool:
            is_ready = isinstance(part, Read | Reduce) or (part is not term and part in ready)
            return not is_ready and axes <= part.free

        return costs.work_of(walk([term], is_fused))
