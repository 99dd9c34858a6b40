"""What a rule was given and what it gave, each in one short line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from kraise_lab.raising.algebra.reductions import Dummy
from kraise_lab.raising.algebra.tensors import Blank, Tensor, Update
from kraise_lab.raising.algebra.terms import Axis, Read, Term, in_order, walk
from kraise_lab.raising.notation import Notation, Vocabulary, unmarked
from kraise_lab.raising.problem import Function
from kraise_lab.raising.symbolic.closing import Closed

_MOST_TERMS = 60


def before_and_after(
    subject: Term | Tensor,
    outcome: object,
    function: Function,
    vocabulary: Vocabulary,
    names: Mapping[int, str],
    counters: Mapping[Axis, str],
) -> tuple[str, str]:
    """``names`` are those of the last program that was written."""
    if isinstance(outcome, Mapping):
        subject, outcome = next(iter(outcome.items()))
    excerpts = _Excerpts(function, vocabulary, counters)
    if isinstance(outcome, Closed):
        excerpts.take_names(names, subject, outcome.final)
        variable = excerpts.of(outcome.current)
        following = re.sub(r"\[|$", r"'\g<0>", variable, count=1)
        return f"{following} = {excerpts.of(subject)}", f"{variable} = {excerpts.of(outcome.final)}"
    assert isinstance(outcome, Term | Tensor)
    excerpts.take_names(names, subject, outcome)
    return excerpts.of(subject), excerpts.of(outcome)


class _Excerpts(Notation):
    """Both sides give an axis the same name."""

    def __init__(self, function: Function, vocabulary: Vocabulary, counters: Mapping[Axis, str]) -> None:
        super().__init__(function, vocabulary)
        self._counters = dict(counters)
        self._room = 0

    def take_names(self, names: Mapping[int, str], subject: Term | Tensor, outcome: Term | Tensor) -> None:
        """Where two versions of an array share a name, the later has a prime."""
        before, after = (
            set(walk(side.terms if isinstance(side, Tensor) else [side], lambda term: term.data))
            for side in (subject, outcome)
        )
        untouched = (before & after) - {subject, outcome}
        self._variables = {term: names[term.serial] for term in untouched if term.serial in names}
        tensors = {term.tensor for term in before | after if isinstance(term, Read)}
        tensors |= {subject} if isinstance(subject, Update) and isinstance(subject.base, Blank) else set()
        in_place = isinstance(subject, Update) and subject not in tensors
        seen: Counter[str] = Counter()
        for tensor in sorted(tensors, key=lambda tensor: tensor.identity):
            name = names.get(tensor.identity, tensor.name)
            self._names[tensor] = name + "'" * seen[name]
            seen[name] += not in_place
        if isinstance(subject, Tensor) and isinstance(outcome, Tensor):
            name = self._names.setdefault(subject, names.get(subject.identity, subject.name))
            self._names.setdefault(outcome, name)
        self._taken.update(self._names.values())

    def of(self, item: Term | Tensor) -> str:
        self._room, self._axes = _MOST_TERMS, dict(self._counters)
        axes = in_order(axis for axis in item.free if isinstance(axis, Axis))
        # Raises share their dummies, so the order in which those were made is a matter of chance.
        met = walk(item.terms if isinstance(item, Tensor) else [item])
        self._bind([axis for axis in met if isinstance(axis, Dummy) and axis in item.free], "kpqr")
        self._bind(axes, "ijlm")
        self._counters = dict(self._axes)
        if isinstance(item, Term):
            return unmarked(self._text(item) + self._ranges((), None))
        if isinstance(item, Update):
            return unmarked(self._store(item) + self._ranges(item.axes, None))
        return f"{self._name(item)}, as it is"

    def _name(self, tensor: Tensor) -> str:
        self._taken[tensor.name] = 1
        return self._names.get(tensor, tensor.name)

    def _text(self, term: Term, context: int = 0) -> str:
        self._room -= bool(term.args)
        return "…" if self._room < 0 and term.args else super()._text(term, context)
