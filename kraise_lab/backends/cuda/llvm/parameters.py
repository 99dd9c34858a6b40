"""The parameters of a kernel that LLVM compiles, in the order that a launch must pass them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kraise_lab.ir import Program, ScalarParam, Type, ops


@dataclass(frozen=True)
class Parameter:
    kind: Literal["pointer", "extent", "stride", "scalar", "ndrange"]
    name: str
    type: Type
    position: int = -1
    """Which of ``program.params`` it is a part of."""
    index: int = 0
    """An axis, or which of a scalar's fields."""


def parameters(program: Program, ndrange: bool = False) -> tuple[Parameter, ...]:
    """An array is its pointer, then the extents and the strides (in elements) that the kernel reads."""
    read = {
        (type(op), op.buffer, op.axis)
        for op in program.body.walk()
        if isinstance(op, ops.Extent | ops.Stride)
    }
    found: list[Parameter] = []
    for position, param in enumerate(program.params):
        if isinstance(param, ScalarParam):
            found += [
                Parameter("scalar", value.name or param.name, value.type, position, field)
                for field, (_, value) in enumerate(param.fields)
            ]
            continue
        axes = range(len(param.buffer.shape))
        found.append(Parameter("pointer", param.name, Type.U64, position))
        found += [
            Parameter("extent", f"{param.name}_shape{axis}", Type.I64, position, axis)
            for axis in axes
            if (ops.Extent, param.buffer, axis) in read
        ]
        found += [
            Parameter("stride", f"{param.name}_stride{axis}", Type.I64, position, axis)
            for axis in axes
            if (ops.Stride, param.buffer, axis) in read
        ]
    if ndrange:
        found += [
            Parameter("ndrange", f"ndrange_{name}", Type.I64, index=axis) for axis, name in enumerate("xyz")
        ]
    return tuple(found)
