"""Which array of one launch stands for which of another."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from kraise_lab import gpu
from kraise_lab.backends.values import leaves
from kraise_lab.errors import LaunchError
from kraise_lab.gpu.views import stand_in
from kraise_lab.runtime.arguments import accept
from kraise_lab.runtime.wording import kind_of
from kraise_lab.view import words
from kraise_lab.view.run import Run

Outputs: TypeAlias = str | Sequence[str] | Mapping[str, str] | None

CHOOSING = (
    'say what to compare: outputs="y", or outputs={"y": "out"} where the names differ; '
    'in a cell, give both launches the same array, and write --like "y=naive[...](...)"'
)


@dataclass(frozen=True, eq=False)
class Member:
    """An array among a launch's arguments."""

    name: str
    position: int
    before: Any
    place: object
    """The caller's memory."""
    is_written: bool

    @property
    def numbers(self) -> int:
        return int(self.before.size) * len(list(leaves(self.before.dtype)))

    def holds_the_same(self, other: Member) -> bool:
        a, b = self.before, other.before
        return a.size == b.size and a.dtype == b.dtype and (self.place == other.place or _equal(a, b))


Pair: TypeAlias = tuple[Member, Member]


def _equal(a: Any, b: Any) -> bool:
    return bool(np.array_equal(np.ravel(a).view(np.uint8), np.ravel(b).view(np.uint8)))


def members(run: Run, args: Sequence[Any]) -> list[Member]:
    """``args`` are the caller's own, of which the run has copies."""
    return [
        Member(name, n, value, _place(accept(name, args[n])), name in run.written)
        for n, (name, value) in enumerate(zip(run.inputs.names, run.inputs.values, strict=True))
        if isinstance(value, np.ndarray)
    ]


def _place(item: Any) -> object:
    """An array and its flat view have the same."""
    array = stand_in(item)
    start = item.pointer if isinstance(item, gpu.DeviceView) else array.__array_interface__["data"][0]
    return start, array.dtype, array.size if array.flags.c_contiguous else (array.shape, array.strides)


# The surest first. A name that is an output in one kernel and an input in the other may be a coincidence.
_SIGNS: tuple[Callable[[Member, Member], bool], ...] = (
    lambda a, b: a.place == b.place and a.name == b.name,
    lambda a, b: a.place == b.place and a.is_written == b.is_written,
    lambda a, b: a.name == b.name and a.is_written and b.is_written,
    lambda a, b: a.place == b.place,
    lambda a, b: not (a.is_written or b.is_written) and a.holds_the_same(b),
    lambda a, b: a.name == b.name,
)


class Pairing:
    def __init__(self, own: Sequence[Member], other: Sequence[Member], kernels: tuple[str, str]) -> None:
        self._all, self._kernels = (own, other), kernels
        self._pairs: list[Pair] = []

    def outputs(self, wanted: Outputs) -> list[Pair]:
        """The pairs to compare. By default, all of which either is written."""
        if isinstance(wanted, Mapping):
            self._pairs = [(self._named(a, [0]), self._named(b, [1])) for a, b in wanted.items()]
            named: list[Member] | None = [own for own, _ in self._pairs]
        elif isinstance(wanted, str | tuple | list):
            named = [self._named(name, [0, 1]) for name in ([wanted] if isinstance(wanted, str) else wanted)]
        elif wanted is None:
            named = None
        else:
            raise LaunchError(f"`outputs` takes names of parameters, and is {kind_of(wanted)}", hint=CHOOSING)
        for sign in _SIGNS:
            for a, b in itertools.product(*self._all):
                if self._is_free(a) and self._is_free(b) and sign(a, b):
                    self._pairs.append((a, b))
        self._pair_the_rest(named)
        chosen = [
            (a, b)
            for a, b in sorted(self._pairs, key=lambda pair: pair[0].position)
            if (a.is_written or b.is_written if named is None else a in named or b in named)
        ]
        for a, b in chosen:
            if not (a.is_written or b.is_written):
                raise LaunchError(f"neither kernel writes `{a.name}`, so it shows nothing", hint=CHOOSING)
        if not any(a.numbers or b.numbers for a, b in chosen):
            raise LaunchError(
                f"there is nothing to compare: {self._writes(0)}, and {self._writes(1)}", hint=CHOOSING
            )
        return chosen

    def unlike_inputs(self) -> list[Pair]:
        """After ``outputs``: inputs of one size and type, for which the two were given other values."""
        return [
            (a, b)
            for a, b in self._pairs
            if not (a.is_written or b.is_written)
            and (a.numbers, a.before.dtype) == (b.numbers, b.before.dtype)
            and not a.holds_the_same(b)
        ]

    def _pair_the_rest(self, named: Collection[Member] | None) -> None:
        """Outputs with nothing else in common go by size and order. What only one has is its scratch."""
        own, other = ([m for m in side if m.is_written and self._is_free(m)] for side in self._all)
        if named is not None:
            own, other = ([m for m in side if m in named] or side for side in (own, other))
        for size in {member.numbers for member in own}:
            left, right = ([m for m in side if m.numbers == size] for side in (own, other))
            if len(left) == len(right):
                self._pairs += zip(left, right, strict=True)
        own, other = ([m for m in side if self._is_free(m)] for side in (own, other))
        if len(own) == len(other) == 1:
            self._pairs.append((own[0], other[0]))
        elif lost := [m for m in (own * bool(other) if named is None else named) if self._is_free(m)]:
            raise LaunchError(
                f"it is not clear what to compare `{lost[0].name}` with: "
                f"{self._writes(0)}, and {self._writes(1)}",
                hint=CHOOSING,
            )

    def _is_free(self, member: Member) -> bool:
        return not any(member in pair for pair in self._pairs)

    def _named(self, name: object, sides: Sequence[int]) -> Member:
        for side in sides:
            for member in self._all[side]:
                if member.name == name:
                    return member
        known = words.listed([f"`{member.name}`" for member in self._all[sides[0]]]) or "none"
        raise LaunchError(f"{name!r} is not an array of {self._kernels[sides[0]]}, which has {known}")

    def _writes(self, side: int) -> str:
        names = [f"`{m.name}` {m.before.shape}" for m in self._all[side] if m.is_written]
        return f"{self._kernels[side]} writes {words.listed(names) or 'no array'}"
