"""Arrays whose dimensions are axes of the tensor IR. A value has only the axes that it depends on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from kraise_lab.ir import Scalar, Type
from kraise_lab.ir.intrinsics import to_numpy
from kraise_lab.raising.algebra.terms import Axis, Dimension, size_of


class Named(NamedTuple):
    array: Any
    axes: tuple[Axis, ...] = ()
    from_data: bool = False
    """Whether its order of axes is that of an array in memory, and so worth keeping."""

    def along(self, axes: Sequence[Axis]) -> Any:
        """The array with exactly these dimensions."""
        axes = tuple(axes)
        if axes == self.axes:
            return self.array
        ordered = [axis for axis in axes if axis in self.axes]
        array = self.array
        if tuple(ordered) != self.axes:
            array = lax.transpose(array, [self.axes.index(axis) for axis in ordered])
        if len(ordered) == len(axes):
            return array
        return lax.broadcast_in_dim(
            array, [axis.extent for axis in axes], [axes.index(axis) for axis in ordered]
        )

    def including(self, axes: Sequence[Axis]) -> Named:
        wider = (*self.axes, *[axis for axis in axes if axis not in self.axes])
        return Named(self.along(wider), wider, self.from_data)

    def to(self, type: Type) -> Named:
        return self._replace(array=convert(self.array, type))


def literal(value: Scalar, type: Type) -> Any:
    return np.asarray(to_numpy(value, type))


def convert(array: Any, type: Type) -> Any:
    return array if array.dtype == type.dtype else lax.convert_element_type(array, type.dtype)


def common_axes(values: Sequence[Named]) -> tuple[Axis, ...]:
    """All their axes, in the order of the largest array. The others' extra axes go where they had them."""
    axes: list[Axis] = []
    for value in sorted(values, key=lambda value: (not value.from_data, -size_of(value.axes))):
        for place, axis in enumerate(value.axes):
            if axis not in axes:
                later = [axes.index(other) for other in value.axes[place:] if other in axes]
                axes.insert(min(later, default=len(axes) if place else _after_outer(axis, axes)), axis)
    return tuple(axes)


def _after_outer(axis: Axis, others: Sequence[Axis]) -> int:
    """Where the tensor that is being computed has it, so that no transpose is left for the end."""
    places = [
        n + 1 for n, other in enumerate(others) if isinstance(other, Dimension) and other.serial < axis.serial
    ]
    return max(places, default=0) if isinstance(axis, Dimension) else 0


def elementwise(function: Callable[..., jax.Array], *values: Named) -> Named:
    axes = common_axes(values)
    return Named(
        function(*[value.along(axes) for value in values]), axes, any(value.from_data for value in values)
    )
