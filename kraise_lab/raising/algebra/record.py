"""What one raise learns about terms. It is kept beside them, because raises share them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from kraise_lab.raising.algebra.terms import Term


class Firing(NamedTuple):
    """A rule, a line of the source that it was applied to, and how often."""

    name: str
    line: int | None
    times: int


@dataclass
class Record:
    """Terms are named by their serials, so that it keeps none alive."""

    lines: dict[int, int] = field(default_factory=dict)
    """The source line that first computed each term."""
    tidy: set[int] = field(default_factory=set)
    """The reductions for which the rules have nothing left to do."""
    fired: Counter[tuple[str, int | None]] = field(default_factory=Counter)

    def line_of(self, term: Term) -> int | None:
        return self.lines.get(term.serial)

    def copy(self) -> Record:
        return Record(dict(self.lines), set(self.tidy), self.fired.copy())

    def firings(self) -> list[Firing]:
        """By line, and then in the order in which they first fired."""
        found = [Firing(name, line, times) for (name, line), times in self.fired.items()]
        return sorted(found, key=lambda firing: (firing.line is None, firing.line))


_current: ContextVar[Record | None] = ContextVar("record", default=None)


@contextmanager
def recording(record: Record) -> Iterator[None]:
    token = _current.set(record)
    try:
        yield
    finally:
        _current.reset(token)


def current_record() -> Record:
    """Outside a raise, nothing is remembered."""
    return _current.get() or Record()


def line_of(term: Term) -> int | None:
    return current_record().lines.get(term.serial)


def inherit(new: Term, line: int | None) -> Term:
    """Gives the line to a term that has none. Index arithmetic is shared too widely to have one."""
    if line is not None and new.data:
        current_record().lines.setdefault(new.serial, line)
    return new
