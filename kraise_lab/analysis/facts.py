"""What generated code may assume about a launch.

The facts are coarse, so that a kernel has a handful of variants however many shapes it meets.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.analysis.intervals import Interval
from kraise_lab.ir import ArrayParam, Dim3, Geometry, Program, ScalarParam, Type, Value, ops
from kraise_lab.ir.launch import MAX_BLOCK, MAX_GRID

SMALL = 1 << 30
"""The sum of two numbers below this still fits an ``int``."""

_NATURAL, _SIGNED = Interval(0, SMALL - 1), Interval(-SMALL, SMALL - 1)


@dataclass(frozen=True)
class ArrayFacts:
    small: bool = False
    """Its extents, and the distance in elements between any two of its elements, are below SMALL."""
    unit_axis: int | None = None
    """An axis along which elements are adjacent."""
    alone: bool = False
    """It overlaps no other argument that is written."""

    @staticmethod
    def of(array: Any, alone: bool) -> ArrayFacts:
        """Something with no strides stands for a contiguous array."""
        shape = tuple(array.shape)
        steps = element_strides(array)
        reach = sum(abs(step) * max(extent - 1, 0) for extent, step in zip(shape, steps, strict=True))
        adjacent = [axis for axis, step in enumerate(steps) if step == 1 or shape[axis] <= 1]
        return ArrayFacts(max(reach, 0, *shape, *map(abs, steps)) < SMALL, max(adjacent, default=None), alone)


def element_strides(array: Any) -> tuple[int, ...]:
    strides = getattr(array, "strides", None)
    if strides is None:
        return tuple(math.prod(array.shape[axis + 1 :]) for axis in range(len(array.shape)))
    return tuple(stride // np.dtype(array.dtype).itemsize for stride in strides)


def size_class(number: int) -> Interval | None:
    return _NATURAL if 0 <= number < SMALL else _SIGNED if -SMALL <= number < 0 else None


def integer_positions(program: Program) -> tuple[int, ...]:
    return tuple(
        position
        for position, param in enumerate(program.params)
        if isinstance(param, ScalarParam) and param.dtype.kind in "iu" and param.fields
    )


@dataclass(frozen=True)
class Facts:
    """The defaults hold for every launch that has no ndrange."""

    arrays: tuple[tuple[int, ArrayFacts], ...] = ()
    integers: tuple[tuple[int, Interval | None], ...] = ()
    """Like ``arrays``, by the parameter's position."""
    block: Dim3 | None = None
    """``of`` gives it only if every side is a power of two, as other sizes tend to follow the data."""
    block_limit: Dim3 = MAX_BLOCK
    small_grid: bool = False
    """Fewer than SMALL threads lie along each axis."""
    ragged_axes: tuple[int, ...] = ()
    """Those along which an ndrange may end before the grid does."""

    @staticmethod
    def of(
        program: Program, geometry: Geometry, args: Sequence[Any], overlapping: frozenset[int] = frozenset()
    ) -> Facts:
        """``overlapping`` holds the positions of the arrays that share memory with one that is written."""
        x, y, z = (1 << (side - 1).bit_length() for side in geometry.block)
        limit = (x, y, z)
        return Facts(
            tuple(
                (position, ArrayFacts.of(args[position], position not in overlapping))
                for position, param in enumerate(program.params)
                if isinstance(param, ArrayParam)
            ),
            tuple(
                (position, size_class(int(args[position])))
                for position in integer_positions(program)
                if isinstance(args[position], int | np.integer)
            ),
            limit if limit == geometry.block else None,
            limit,
            all(blocks * threads < SMALL for blocks, threads in zip(geometry.grid, limit, strict=True)),
            tuple(
                axis
                for axis, items in enumerate(geometry.ndrange or ())
                if limit[axis] > 1 or items < geometry.grid[axis]
            ),
        )

    def array(self, position: int) -> ArrayFacts:
        return dict(self.arrays).get(position, ArrayFacts())

    def bounds(self, program: Program) -> dict[Value, Interval]:
        """The facts, as the ranges of the values that come from outside the kernel's body."""
        given: dict[Value, Interval] = {}
        for position, bounds in self.integers:
            param = program.params[position]
            if bounds and isinstance(param, ScalarParam) and bounds.fits(param.fields[0][1].type):
                given[param.fields[0][1]] = bounds
        for op in program.body.walk():
            if isinstance(op, ops.Coordinate):
                given[op.result] = self._coordinate(op)
            elif isinstance(op, ops.Extent | ops.Stride):
                given[op.result] = self._dimension(op, program)
        return given

    def _coordinate(self, op: ops.Coordinate) -> Interval:
        threads = (self.block or self.block_limit)[op.axis]
        blocks = min((SMALL - 1) // threads if self.small_grid else MAX_GRID[0], MAX_GRID[op.axis])
        return {
            "thread": Interval(0, threads - 1),
            "block": Interval(0, blocks - 1),
            "block_dim": Interval(threads if self.block else 1, threads),
            "grid_dim": Interval(1, blocks),
            "range_dim": Interval(1, blocks * threads),
        }[op.kind]

    def _dimension(self, op: ops.Extent | ops.Stride, program: Program) -> Interval:
        position = position_of(program, op.buffer)
        # The one other buffer whose size the launch decides is dynamic shared memory.
        facts = ArrayFacts(small=True) if position is None else self.array(position)
        most = SMALL - 1 if facts.small else Type.I64.limits[1]
        if isinstance(op, ops.Extent):
            return Interval(0, most)
        return Interval(1, 1) if op.axis == facts.unit_axis else Interval(-most, most)


def position_of(program: Program, buffer: object) -> int | None:
    """Which argument a buffer is, if it is one."""
    params = enumerate(program.params)
    return next((n for n, param in params if isinstance(param, ArrayParam) and param.buffer is buffer), None)
