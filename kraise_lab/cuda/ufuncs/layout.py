"""Which axes of its arrays a ufunc's function sees, and how the others are broadcast."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kraise_lab.errors import CompileError
from kraise_lab.runtime.arrays import DeviceValueError

Shape: TypeAlias = tuple[int, ...]
Core: TypeAlias = tuple[str, ...]

_CORE = r"\(((?:\w+,)*\w*)\)"
_CORES = rf"(?:{_CORE},)*(?:{_CORE})?"


@dataclass(frozen=True)
class Layout:
    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...]

    @staticmethod
    def parse(text: str) -> Layout:
        left, _, right = "".join(text.split()).partition("->")
        if not (left and re.fullmatch(_CORES, left) and re.fullmatch(_CORES, right)):
            raise CompileError(f"{text!r} is not a layout", hint='write it like "(m,n),(n)->(m)"')
        inputs, outputs = (
            tuple(tuple(re.findall(r"\w+", core)) for core in re.findall(_CORE, side))
            for side in (left, right)
        )
        for axis in {axis for core in outputs for axis in core}.difference(*inputs):
            raise CompileError(
                f"in the layout {text!r}, no input says how long `{axis}` is",
                hint=f"add an input with the axis `{axis}`, even if only its length is used",
            )
        return Layout(inputs, outputs)

    @property
    def cores(self) -> tuple[Core, ...]:
        return *self.inputs, *self.outputs

    def resolve(
        self, names: Sequence[str], shapes: Sequence[Shape | None], pins: bool
    ) -> tuple[Shape, list[Shape]]:
        """The shape to give threads to, and that of each output. One that was not given has None.

        With ``pins``, as in numba.cuda's generalised ufuncs, a later input of one element adds no axis.
        """
        lengths: dict[str, tuple[int, str]] = {}
        outer: dict[str, Shape] = {}
        for name, core, shape in zip(names, self.cores, shapes, strict=True):
            if shape is None:
                continue
            if (split := len(shape) - len(core)) < 0:
                raise DeviceValueError(
                    f"`{name}` has the shape {shape}, and needs at least the axes ({', '.join(core)})"
                )
            outer[name] = shape[:split]
            for axis, length in zip(core, shape[split:], strict=True):
                known, teller = lengths.setdefault(axis, (length, name))
                if known != length:
                    raise DeviceValueError(
                        f"the axis `{axis}` is {known} long in `{teller}`, and {length} in `{name}`"
                    )
        loop, first = _broadcast(outer), len(self.inputs)
        if pins and loop == (1,) and not any(outer.get(name) for name in (names[0], *names[first:])):
            loop = ()
        wanted = [(*loop, *(lengths[axis][0] for axis in core)) for core in self.outputs]
        for name, shape, needed in zip(names[first:], shapes[first:], wanted, strict=True):
            if shape not in (None, needed):
                raise DeviceValueError(
                    f"the output `{name}` has the shape {shape}, and the result has {needed}"
                )
        return loop, wanted


def _broadcast(shapes: dict[str, Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"`{name}` {shape}" for name, shape in shapes.items())
        raise DeviceValueError(
            f"these shapes cannot be broadcast together: {listed}",
            hint="counted from the last, each axis must have one length, or be 1",
        ) from None
