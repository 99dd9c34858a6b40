"""A tuple of arrays is given to a kernel item by item, and the kernel puts it together again."""

from __future__ import annotations

from typing import NamedTuple


class Packing(NamedTuple):
    """The form of a tuple. Each leaf is the name of one parameter of the program."""

    items: tuple[str | Packing, ...]
    fields: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(
            name for item in self.items for name in ([item] if isinstance(item, str) else item.names)
        )
