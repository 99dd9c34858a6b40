"""A timeline's arrays as arrays of numbers: a struct is one for each of its members."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kraise_lab.check.timeline import Snapshot, Step, TracedAccess, TracedArray
from kraise_lab.ir import Array, DType
from kraise_lab.view import words


@dataclass(frozen=True, eq=False)
class Field:
    array: TracedArray
    path: str
    """Such as ``.x``. It has ``#`` for each index of a member that is itself an array."""
    dtype: DType
    starts: Array
    """The byte of the array's element at which each of the member's numbers starts."""

    @property
    def shape(self) -> tuple[int, ...]:
        return *self._outer, *self.starts.shape

    @property
    def _outer(self) -> tuple[int, ...]:
        return () if self.array.is_variable else self.array.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_shared(self) -> bool:
        return self.array.space == "shared"

    @property
    def name(self) -> str:
        return words.clip(self.array.name, 40) + self.path.replace("[#]", "")

    @property
    def pattern(self) -> str:
        """An element's name, with ``#`` for each index."""
        name, space, rest = words.clip(self.array.name, 40).replace("#", "").partition(" (")
        return words.indexed(name, "#" * len(self._outer)) + self.path + space + rest

    def element(self, index: Sequence[object]) -> str:
        first, *rest = self.pattern.split("#")
        return first + "".join(f"{number}{text}" for number, text in zip(index, rest, strict=True))

    def snapshot(self, step: Step) -> Snapshot:
        whole = step.shared[self.array.name]
        if not self.path and not self.array.is_variable:
            return whole
        places, size = self.starts[..., None] + np.arange(self.dtype.itemsize), self.array.dtype.itemsize
        data = whole.values.reshape(-1).view(np.uint8).reshape(*self.array.shape, size)
        values = np.ascontiguousarray(data[..., places]).view(self.dtype).reshape(self.shape)
        return Snapshot(values, whole.states[..., places].reshape(*self.shape, -1))


def texts_of(values: Array, undefined: Array | None = None) -> list[str]:
    """Exact, and quick where values repeat."""
    values = np.ascontiguousarray(values).reshape(-1)
    bits = values.view(f"u{values.itemsize}" if values.itemsize <= 8 else f"V{values.itemsize}")
    _, firsts, which = np.unique(bits, return_index=True, return_inverse=True)
    texts = np.array([words.value(value).strip("()") for value in values[firsts]], object)[which]
    if undefined is not None:
        texts[undefined.reshape(-1)] += " (undefined)"
    return list(texts)


@dataclass(frozen=True, eq=False)
class Touch:
    """An access in the terms of one field."""

    field: Field
    access: TracedAccess
    part: str = ""
    """What of each number it touches, unless that is all of it and as its own type."""


class Fields:
    def __init__(self, arrays: Sequence[TracedArray]) -> None:
        self._of = {array.name: _Members(array) for array in arrays}
        every = (field for members in self._of.values() for field in members.fields)
        self.every = sorted(every, key=lambda field: not field.is_shared)
        self.numbers = {field: number for number, field in enumerate(self.every)}

    def touches(self, access: TracedAccess) -> Iterator[Touch]:
        members = self._of[access.array]
        if access.within is None:
            yield Touch(members.fields[0], access)
            return
        numbers, items, offsets = members.table(access.values.dtype)[:, access.within]
        keys = numbers * members.fields[0].array.dtype.itemsize + offsets
        for first in np.sort(np.unique(keys, return_index=True)[1]):
            field, positions = members.fields[numbers[first]], np.flatnonzero(keys == keys[first])
            part = access.part(positions)
            part = replace(part, elements=part.elements * field.starts.size + items[positions])
            yield Touch(field, part, _part(field.dtype, access.values.dtype, int(offsets[first])))

    def in_step(self, step: Step) -> dict[Field, list[Touch]]:
        found: dict[Field, list[Touch]] = {field: [] for field in self.every}
        for touch in (touch for access in step.accesses for touch in self.touches(access)):
            found[touch.field].append(touch)
        return found


def elements_of(touches: Sequence[Touch], other_than: str = "") -> Array:
    """An atomic both reads and writes."""
    found = [touch.access.elements for touch in touches if touch.access.kind != other_than]
    return np.concatenate([*found, np.empty(0, np.int64)])


class _Members:
    def __init__(self, array: TracedArray) -> None:
        self._array = array
        self._tables: dict[DType, Array] = {}
        whole = [("", array.dtype, np.array(0))]
        self.fields = [Field(array, *member) for member in [*_members(array.dtype, "", np.array(0))] or whole]

    def table(self, used: DType) -> Array:
        """For each byte of an element: the field, which of its numbers, and the byte of that.

        Of the members of a union, it is the first that has the type that is ``used``.
        """
        if used not in self._tables:
            table = self._tables[used] = np.zeros((3, self._array.dtype.itemsize), np.int64)
            table[2] = np.arange(table.shape[1])
            for number, field in sorted(enumerate(self.fields), key=lambda p: (p[1].dtype == used, -p[0])):
                items, offsets = np.indices((field.starts.size, field.dtype.itemsize))
                table[:, field.starts.reshape(-1, 1) + offsets] = np.full_like(items, number), items, offsets
        return self._tables[used]


def _members(dtype: DType, path: str, starts: Array) -> Iterator[tuple[str, DType, Array]]:
    if dtype.subdtype:
        inner, shape = dtype.subdtype
        offsets = np.arange(math.prod(shape)).reshape(shape) * inner.itemsize
        yield from _members(inner, path + "[#]" * len(shape), np.add.outer(starts, offsets))
    elif dtype.fields is not None:
        for name, (inner, offset, *_) in dtype.fields.items():
            yield from _members(inner, f"{path}.{name}", np.asarray(starts + offset))
    else:
        yield path, dtype, starts


def _part(own: DType, used: DType, offset: int) -> str:
    if own.kind == "c" and used.kind == "f" and 2 * used.itemsize == own.itemsize:
        return ".imag" if offset else ".real"
    if (own, offset) == (used, 0):
        return ""
    return f" as {used.name}" + f", from byte {offset}" * (offset > 0 or used.itemsize < own.itemsize)
