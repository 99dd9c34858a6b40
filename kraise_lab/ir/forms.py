"""How to read what a ``Record`` holds. A number needs no form, and a record with neither is no value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

from kraise_lab.ir.types import DType, Type

MOST_PARTS = 64
"""An object in memory that has more numbers is shown by its address."""


@dataclass(frozen=True, eq=False)
class Name:
    """A variable of the source, in one inlined call."""

    text: str
    outer: Name | None = None
    """The one that came into scope before it."""

    def visible(self) -> Iterator[Name]:
        """Itself and the outer names that none hides, innermost first."""
        name: Name | None = self
        seen = set()
        while name:
            if name.text not in seen:
                seen.add(name.text)
                yield name
            name = name.outer


@dataclass(frozen=True)
class Opaque:
    """A value that can only be described, such as a function."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Fixed:
    """What is known while compiling: None, a string, an empty tuple, or something opaque."""

    value: object


@dataclass(frozen=True)
class Members:
    """A C++ object in registers. Each of these paths has records of its own."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class Alias:
    """A C++ reference to an object in registers. Each of its paths is one of the owner's, or is unknown."""

    owner: Name
    paths: Mapping[str, str | None]


@dataclass(frozen=True)
class Part:
    path: str
    offset: int
    type: Type | None
    """None for a pointer."""
    bits: tuple[int, int] | None = None
    """For a bit-field: its first bit and its width."""


@dataclass(frozen=True)
class Stored:
    """An object that lives at the address, and so may change with no record."""

    parts: tuple[Part, ...]

    @classmethod
    def if_small(cls, parts: Iterable[Part]) -> Stored | None:
        first = tuple(islice(parts, MOST_PARTS + 1))
        return cls(first) if 0 < len(first) <= MOST_PARTS else None


@dataclass(frozen=True)
class Pointing:
    """A C++ pointer, or an array that stands for its first element."""

    strides: tuple[int, ...]
    """The bytes that each subscript of it moves."""
    owner: tuple[str, tuple[int, ...]] | None = None
    """The name and the strides of an object in registers. The record then holds the byte in it."""


@dataclass(frozen=True)
class Viewing:
    """A Python array. The record's ``axes`` has the extent and the stride of each axis."""

    dtype: DType


Form: TypeAlias = Fixed | Members | Alias | Stored | Pointing | Viewing
