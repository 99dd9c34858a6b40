"""What a kernel had captured at one time. A view compiles it again later, and must get the same kernel."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Moment:
    found: Mapping[Hashable, object] = field(default_factory=dict)
    """By what was looked up: a function and a name, or an object's id and an attribute or a key."""
    owners: object = None
    """Keeps those objects alive, so that their ids stay theirs."""

    @contextlib.contextmanager
    def relived(self) -> Iterator[None]:
        token = RELIVED.set(self.found)
        try:
            yield
        finally:
            RELIVED.reset(token)


RELIVED: ContextVar[Mapping[Hashable, object] | None] = ContextVar("relived", default=None)
