"""The arrays that a block touches, and the way from the simulator's bytes to their elements."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.timeline import Snapshot, State, TracedArray
from kraise_lab.ir import Array, ArrayParam, Buffer, DType, Geometry, Program, Space, ops
from kraise_lab.simulate.memory import declared_bytes

_WRITTEN, _UNDEFINED, _FIRST_TYPE = 1, 2, 4
"""The flags of a byte of shared memory. Each type that it has been used as since its write has one more."""


@dataclass(frozen=True, eq=False)
class Watched:
    array: TracedArray
    buffer: Buffer
    strides: Sequence[int] | None
    flag: int = 0
    """Marks the bytes that are used as this type, unless it is the buffer's own."""

    def locate(self, offsets: Array) -> tuple[Array, Array]:
        """The element that holds each byte, and how far into the element that is."""
        return elements_at(offsets, self.array.shape, self.strides, self.array.dtype.itemsize)


def elements_at(
    offsets: Array, shape: Sequence[int], strides: Sequence[int] | None, item_size: int
) -> tuple[Array, Array]:
    """As ``Watched.locate``. There are no ``strides`` in C order."""
    if strides is None:
        return np.divmod(offsets, item_size)
    axes = [axis for axis, extent in enumerate(shape) if extent > 1 and strides[axis]]
    left = offsets - sum((shape[axis] - 1) * min(strides[axis], 0) for axis in axes)
    flat = np.zeros_like(offsets)
    for axis in sorted(axes, key=lambda axis: -abs(strides[axis])):
        index = np.minimum(left // abs(strides[axis]), shape[axis] - 1)
        left = left - index * abs(strides[axis])
        flat += (index if strides[axis] > 0 else shape[axis] - 1 - index) * math.prod(shape[axis + 1 :])
    return flat, left


class Arrays:
    """It outlives a simulation, so that another of the same block uses the same names."""

    def __init__(self, program: Program, geometry: Geometry, args: Sequence[Any]) -> None:
        self._program, self._geometry = program, geometry
        pairs = zip(program.params, args, strict=True)
        self._layouts = {
            param.buffer: (arg.shape, None if arg.flags.c_contiguous else arg.strides)
            for param, arg in pairs
            if isinstance(param, ArrayParam)
        }
        self._is_python = program.source.language == "python"
        self._typed: dict[tuple[Buffer, DType | None], Watched] = {}
        self.named: dict[str, Watched] = {}

    def size_of(self, buffer: Buffer) -> int:
        return declared_bytes(buffer, self._geometry)

    def watched(self, op: ops.Access, buffer: Buffer) -> Watched:
        key = buffer, op.element.dtype if _is_retyped(op, buffer) else None
        if key not in self._typed:
            declared = tuple(extent or 0 for extent in buffer.shape)
            (shape, strides), dtype, flag = self._layouts.get(buffer, (declared, None)), buffer.dtype, 0
            if key[1] is not None:
                shape, dtype = (self.size_of(buffer) // key[1].itemsize,), key[1]
                flag = _FIRST_TYPE << sum(w.buffer is buffer and bool(w.flag) for w in self._typed.values())
            is_pointer = any(p.buffer is buffer and not p.symbol for p in self._program.array_params)
            is_variable = shape == (1,) and not (self._is_python or is_pointer or flag)
            array = TracedArray(
                self._unused_name(buffer, key[1]), buffer.space.value, shape, dtype, is_variable
            )
            self._typed[key] = self.named[array.name] = Watched(array, buffer, strides, flag)
        return self._typed[key]

    def _unused_name(self, buffer: Buffer, dtype: DType | None) -> str:
        names = []
        if self._is_python and buffer.nbytes is None and dtype is not None:
            # The pool has no name of its own. An array's will do, unless slices of it are used too.
            uses = [
                op.address for op in survey_of(self._program).accesses[buffer] if op.element.dtype == dtype
            ]
            if all(use.offset.constant == 0 and use.name == uses[0].name for use in uses):
                names = [use.name for use in uses[:1] if use.name]
        names += [buffer.name] * (dtype is None or buffer.nbytes is None)
        names += [] if dtype is None else [f"{buffer.name} ({dtype.name})"]
        names += [f"{buffer.name} ({number + 2})" for number in range(len(self.named))]
        return next(name for name in names if name not in self.named)


def _is_retyped(op: ops.Access, buffer: Buffer) -> bool:
    """Whether shared memory is used as a pool. A wide copy through integers leaves an array what it was."""
    own, used = buffer.dtype, op.element
    if buffer.space is not Space.SHARED or buffer.nbytes is None:
        return buffer.space is Space.SHARED
    if own.names or own.kind == "c" or own == used.dtype:
        return False
    return used.is_float or (own.itemsize == 1 < used.size)


@dataclass(frozen=True, eq=False)
class Contents:
    """The bytes of a shared buffer, and the flags of each."""

    data: Array
    flags: Array

    @classmethod
    def blank(cls, size: int) -> Contents:
        return cls(np.zeros(size, np.uint8), np.zeros(size, np.uint16))

    def write(self, places: Array, data: Array, undefined: Any, flag: int) -> None:
        self.data[places] = data
        self.flags[places] = _WRITTEN + flag + _UNDEFINED * undefined

    def after(self, changes: Contents) -> Contents:
        written = (changes.flags & _WRITTEN).astype(np.bool)
        flags = np.where(written, changes.flags, self.flags | changes.flags)
        return Contents(
            np.where(written, changes.data, self.data) if written.any() else self.data,
            self.flags if (flags == self.flags).all() else flags,
        )

    def snapshot(self, watched: Watched) -> Snapshot:
        shape, dtype = watched.array.shape, watched.array.dtype
        size = math.prod(shape) * dtype.itemsize
        flags = self.flags[:size]
        states = np.where(flags & _UNDEFINED, np.uint8(State.UNDEFINED), np.uint8(State.DEFINED))
        states[flags & watched.flag != watched.flag] = State.FOREIGN
        states[flags & _WRITTEN == 0] = State.UNWRITTEN
        values = self.data[:size].copy().view(dtype).reshape(shape)
        return Snapshot(values, states.reshape(*shape, dtype.itemsize))


class SharedMemory(Mapping[str, Snapshot]):
    """Every shared array of the timeline at one moment. Steps have in common what they do not change."""

    def __init__(self, arrays: Arrays, contents: Mapping[Buffer, Contents]) -> None:
        self._arrays, self._contents = arrays, contents

    def __getitem__(self, name: str) -> Snapshot:
        watched = self._arrays.named[name]
        if watched.array.space != "shared":
            raise KeyError(name)
        found = self._contents.get(watched.buffer) or Contents.blank(self._arrays.size_of(watched.buffer))
        return found.snapshot(watched)

    def __iter__(self) -> Iterator[str]:
        return (name for name, watched in self._arrays.named.items() if watched.array.space == "shared")

    def __len__(self) -> int:
        return sum(1 for _ in self)
