"""Names an address as the source would: ``&x[12]``, or ``a[3, :]``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from kraise_lab.check.watching.values import Pointer
from kraise_lab.check.words import index_at
from kraise_lab.ir import Address, Buffer, Value, ops
from kraise_lab.ir.forms import Pointing, Stored, Viewing
from kraise_lab.simulate import Setup


class Addresses:
    def __init__(self, setup: Setup) -> None:
        self._buffers, self._shared_bytes = setup.program.buffers, setup.geometry.shared_bytes
        self._arrays = {buffer: (array.shape, array.strides) for buffer, array in setup.arrays.items()}
        self._declared: dict[Buffer, tuple[int, ...]] = {}
        """The strides that C++ gives a buffer under its own name, which need not be those of its dtype."""
        refs = {op.result: op.buffer for op in setup.survey.ops if isinstance(op, ops.Reference)}
        for op in setup.survey.ops:
            if isinstance(op, ops.Record) and isinstance(op.held, Address):
                buffer = refs.get(op.held.ref)
                if buffer and buffer.name == op.variable.text + op.path and (own := _strides(op)) is not None:
                    self._declared.setdefault(buffer, own)
        self._known: dict[tuple[Any, ...], Pointer] = {}

    def pointer(self, op: ops.Record, held: Any) -> Pointer:
        numbers = tuple(map(int, (held,) if isinstance(op.held, Value) else held))
        if (op, numbers) not in self._known:
            self._known[op, numbers] = self._pointer(op, numbers)
        return self._known[op, numbers]

    def _pointer(self, op: ops.Record, numbers: Sequence[int]) -> Pointer:
        if isinstance(op.form, Viewing):
            assert isinstance(op.held, Address)
            ref, byte, *axes = numbers
            steps = [stride * op.held.unit for stride in axes[1::2]]
            return self._view(self._buffers[ref], byte, op.form, tuple(axes[::2]), steps)
        assert isinstance(op.form, Pointing)
        size = op.form.strides[0] if op.form.strides else 1
        if op.form.owner:
            return _element(*op.form.owner, numbers[0], size)
        ref, byte = numbers
        if ref < 0:
            return Pointer(f"{byte:#x}" if byte else "nullptr")
        buffer = self._buffers[ref]
        strides = self._declared.get(buffer)
        strides = _packed(buffer.shape, buffer.dtype.itemsize) if strides is None else strides
        return _element(buffer.name, strides, byte, size)

    def _view(
        self, buffer: Buffer, byte: int, form: Viewing, shape: tuple[int, ...], steps: Sequence[int]
    ) -> Pointer:
        size = form.dtype.itemsize if buffer.nbytes is None else buffer.dtype.itemsize
        whole = tuple(self._shared_bytes // size if extent is None else extent for extent in buffer.shape)
        whole, strides = self._arrays.get(buffer) or (whole, _packed(whole, size))
        index = index_at(byte, whole, strides)
        is_exact = min(index, default=0) >= 0 and byte == sum(map(int.__mul__, index, strides))
        keys = _keys(whole, strides, index, [*zip(shape, steps, strict=True)]) if is_exact else None
        if keys and ((buffer.nbytes is None and buffer not in self._arrays) or form.dtype == buffer.dtype):
            return Pointer(f"{buffer.name}[{', '.join(keys)}]", buffer.name, index, shape)
        start = f"{buffer.name}[{', '.join(map(str, index))}]"
        start = start if is_exact and 0 not in whole else f"byte {byte} of {buffer.name}"
        kind = "records" if form.dtype.names else form.dtype.name
        return Pointer(f"{kind} of shape {shape} at {start}", buffer.name, index, shape)


def _strides(op: ops.Record) -> tuple[int, ...] | None:
    if isinstance(op.form, Stored):
        return None if op.form.parts[0].path.startswith("[") else ()
    return op.form.strides if isinstance(op.form, Pointing) else None


def _packed(shape: Sequence[int | None], size: int) -> tuple[int, ...]:
    return tuple(size * math.prod(n or 1 for n in shape[axis + 1 :]) for axis in range(len(shape)))


def _element(name: str, strides: Sequence[int], byte: int, size: int) -> Pointer:
    """It has as many subscripts as lead to an object of this size."""
    index = []
    for stride in filter(None, strides):
        index.append(byte // stride)
        byte %= stride
        if not byte and stride <= size:
            break
    text = f"&{name}{''.join(f'[{n}]' for n in index)}" + f" + {byte} byte{'s' * (byte != 1)}" * bool(byte)
    return Pointer(text, name, tuple(index))


def _keys(
    whole: Sequence[int], strides: Sequence[int], index: Sequence[int], axes: list[tuple[int, int]]
) -> list[str] | None:
    """The indices and slices of an array that give a view with these extents and steps, if any do."""
    if not whole:
        return None if axes else ["()"]
    extent, stride, start = whole[0], strides[0], index[0]
    choices = [(str(start), axes)]
    if axes and stride and axes[0][1] and not axes[0][1] % stride:
        length, step = axes[0][0], axes[0][1] // stride
        stop = start + (length - 1) * step + (1 if step > 0 else -1) if length else start
        if -1 <= stop <= extent:
            key = f"{start}:{stop if stop >= 0 else ''}" + f":{step}" * (step != 1)
            choices.insert(0, (":" if (start, stop, step) == (0, extent, 1) else key, axes[1:]))
    for key, rest in choices:
        if len(whole) == 1 and not rest:
            return [key]
        if len(whole) > 1 and (others := _keys(whole[1:], strides[1:], index[1:], rest)):
            return [key, *others]
    return None
