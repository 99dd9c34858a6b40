"""What one raise learns about terms. It is kept beside them, because raises share them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from kraise_lab.raising.algebra.terms import Read, Term, Undefined, Wrap, walk

if TYPE_CHECKING:
    from kraise_lab.raising.journal import Journal

_MOST_TERMS_SEARCHED = 48
"""A rule rearranges only the top of a term."""


class Firing(NamedTuple):
    """A rule, a line of the source that it was applied to, and how often."""

    name: str
    line: int | None
    times: int


class Origin(NamedTuple):
    """The lines of the source that a term or a tensor came from. A set of them is a mask of bits."""

    line: int | None
    """The one that first computed it."""
    own: int = 0
    """Those that computed it or passed it on, with the calls that led to them."""
    indexing: int = 0
    """Those that worked out its indices, guards and ranges."""

    @property
    def all(self) -> int:
        return self.own | self.indexing

    def among(self, lines: int) -> Origin:
        """Equal terms are one, so a term has the lines of all its uses. This keeps those of one use."""
        if not (own := self.own & lines):
            return self
        line = self.line if self.line and own >> self.line & 1 else (own & -own).bit_length() - 1
        return Origin(line, own, self.indexing & lines)


def joined(*origins: Origin | None) -> Origin | None:
    whole = None
    for part in filter(None, origins):
        whole = (
            Origin(whole.line or part.line, whole.own | part.own, whole.indexing | part.indexing)
            if whole
            else part
        )
    return whole


@dataclass
class Record:
    """Terms are named by their serials, so that it keeps none alive."""

    explained: bool = False
    """Whether people will read this raise. If not, a term has only its first line, for errors to name."""
    journal: Journal | None = None
    origins: dict[int, Origin] = field(default_factory=dict)
    tidy: set[int] = field(default_factory=set)
    """The reductions for which the rules have nothing left to do."""
    simplified: dict[tuple[Term, Term], Term] = field(default_factory=dict)
    """What ``given`` has found. These alone hold terms, and only until the pass ends."""
    fired: Counter[tuple[str, int | None]] = field(default_factory=Counter)
    copies: dict[str, Origin] = field(default_factory=dict)
    """By its name, what made an array a copy of a whole other one. That leaves no tensor of its own."""
    reached: int = 0
    """The lines that some thread may run."""
    read: int = 0
    """Those of the stores that a load or an output sees."""
    wasted: int = 0
    """Those that serve only the other stores."""

    @property
    def useful(self) -> int:
        return self.reached & ~self.wasted

    def note_read(self, store: Origin | None) -> None:
        self.read |= store.own if store else 0

    def waste(self, lines: int) -> None:
        """Equal terms are one, so a term that lives may have the lines of a twin that does not."""
        self.wasted = lines
        if lines:
            self.origins = {serial: origin.among(~lines) for serial, origin in self.origins.items()}

    def origin_of(self, term: Term) -> Origin | None:
        return self.origins.get(term.serial)

    def line_of(self, term: Term) -> int | None:
        return origin.line if (origin := self.origin_of(term)) else None

    def copy(self) -> Record:
        return replace(self, origins=dict(self.origins), tidy=set(self.tidy), fired=self.fired.copy())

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
        record.simplified.clear()


def current_record() -> Record:
    """Outside a raise, nothing is remembered."""
    return _current.get() or Record()


def is_explained() -> bool:
    return (record := _current.get()) is not None and record.explained


def origin_of(term: Term) -> Origin | None:
    return record.origins.get(term.serial) if (record := _current.get()) else None


def inherit(new: Term, origin: Origin | None) -> Term:
    """Adds to a term's lines. Index arithmetic is shared too widely to have any, so its users hold them."""
    if origin and new.data:
        record = current_record()
        known = record.origins.setdefault(new.serial, origin)
        if record.explained:
            record.origins[new.serial] = joined(known, origin) or origin
            if isinstance(new, Wrap):  # Rules look through a wrap, and drop it.
                inherit(new.args[0], origin)
    return new


def _top(term: Term) -> Iterator[Term]:
    return islice(walk([term], lambda part: part.data), _MOST_TERMS_SEARCHED)


def succeed(new: Term, old: Term) -> Term:
    """A rule's outcome gets the lines of its subject, and of whatever parts of that it swallowed."""
    if is_explained():
        own = index = 0
        made = [p.tensor for p in _top(new) if isinstance(p, Read) and p.tensor.serial > old.serial]
        tops = [new, *[term for tensor in made for term in tensor.terms]]
        for kept in filter(None, (origin_of(part) for top in tops for part in _top(top))):
            own, index = own | kept.own, index | kept.indexing
        lost = joined(*map(origin_of, _top(old)))
        inherit(
            inherit(new, origin_of(old)), lost and Origin(lost.line, lost.own & ~own, lost.indexing & ~index)
        )
    return new


def inherit_folded(new: Term, before: Iterable[Term], after: Iterable[Term]) -> None:
    """An operand that was read from memory and is now a constant or an index leaves its lines to its user."""
    for old, arg in zip(before, after, strict=True):
        if old.data and not arg.data and not isinstance(arg, Undefined):
            for part in _top(old):
                stored = part.tensor.origin if isinstance(part, Read) else None
                if found := joined(origin_of(part), stored):
                    inherit(new, Origin(None, 0, found.all))
