"""C's ``printf`` formats, in pieces."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L|)(.?)", re.DOTALL)


class Conversion(NamedTuple):
    flags: str
    width: str
    precision: str | None
    length: str
    letter: str
    """Whatever followed the rest, which is nothing at the end of the format."""

    def __str__(self) -> str:
        precision = "" if self.precision is None else f".{self.precision}"
        return f"%{self.flags}{self.width}{precision}{self.length}{self.letter}"

    @property
    def takes_float(self) -> bool:
        return self.letter in tuple("aAeEfFgG")


@lru_cache(256)
def pieces_of(format: str) -> tuple[str | Conversion, ...]:
    """The conversions, each of which takes an argument, and the text between. There ``%`` stays doubled."""
    return tuple(_pieces(format))


def _pieces(format: str) -> Iterator[str | Conversion]:
    position = 0
    for found in _CONVERSION.finditer(format):
        yield format[position : found.start()]
        yield "%%" if found[5] == "%" else Conversion(*found.groups())
        position = found.end()
    yield format[position:]
