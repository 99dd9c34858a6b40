"""What a rule was given and what it gave, each in one short line."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from kraise_lab.raising.algebra.tensors import Tensor, Update
from kraise_lab.raising.algebra.terms import Axis, Term, in_order
from kraise_lab.raising.notation import Notation, unmarked
from kraise_lab.raising.problem import Function
from kraise_lab.raising.symbolic.closing import Closed

_MOST_TERMS = 60


def before_and_after(
    subject: Term | Tensor,
    outcome: object,
    function: Function,
    threads: Sequence[Axis],
    counters: Mapping[Axis, str],
) -> tuple[str, str]:
    if isinstance(outcome, Mapping):
        subject, outcome = next(iter(outcome.items()))
    excerpts = _Excerpts(function, threads, counters)
    if isinstance(outcome, Closed):
        variable = excerpts.of(outcome.current)
        following = re.sub(r"\[|$", r"'\g<0>", variable, count=1)
        return f"{following} = {excerpts.of(subject)}", f"{variable} = {excerpts.of(outcome.final)}"
    assert isinstance(outcome, Term | Tensor)
    return excerpts.of(subject), excerpts.of(outcome)


class _Excerpts(Notation):
    """Both sides give an axis the same name. A tensor goes by the name of its array."""

    def __init__(self, function: Function, threads: Sequence[Axis], counters: Mapping[Axis, str]) -> None:
        super().__init__(function, threads)
        self._counters = dict(counters)
        self._room = 0

    def of(self, item: Term | Tensor) -> str:
        self._room, self._axes = _MOST_TERMS, dict(self._counters)
        self._bind(in_order(axis for axis in item.free if isinstance(axis, Axis)), "ijlm")
        self._counters = dict(self._axes)
        if isinstance(item, Term):
            return unmarked(self._text(item) + self._ranges((), None))
        if isinstance(item, Update):
            return unmarked(self._store(item) + self._ranges(item.axes, None))
        return f"{item.name}, as it is"

    def _name(self, tensor: Tensor) -> str:
        self._taken[tensor.name] = 1
        return tensor.name

    def _text(self, term: Term, context: int = 0) -> str:
        self._room -= bool(term.args)
        return "…" if self._room < 0 and term.args else super()._text(term, context)
