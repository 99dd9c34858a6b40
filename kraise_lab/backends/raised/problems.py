"""From a launch's values to the problem that the raiser solves."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from kraise_lab.analysis.references import written_params
from kraise_lab.backends.values import known_integers
from kraise_lab.cache import Recent
from kraise_lab.ir import ArrayParam, Geometry, Layout, Program, View, layout_of
from kraise_lab.raising import Function, Problem, raise_kernel
from kraise_lab.raising.passes.inverse import nested

_functions: Recent[Problem, Function] = Recent(32)


def function_for(problem: Problem) -> Function:
    """Each stage that the view shows asks for the same one."""
    function = _functions.get(problem)
    if function is None:
        _functions[problem] = function = raise_kernel(problem)
    return function


def array_positions(program: Program) -> list[int]:
    return [position for position, param in enumerate(program.params) if isinstance(param, ArrayParam)]


def separate_layout(program: Program, values: Sequence[Any]) -> Layout:
    """Each array on its own, in C order."""
    views = []
    for allocation, position in enumerate(array_positions(program)):
        shape, dtype = tuple(values[position].shape), np.dtype(values[position].dtype)
        strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        views.append(View(allocation, 0, shape, strides, dtype))
    return Layout(tuple(views), tuple(view.dtype.itemsize * math.prod(view.shape) for view in views))


def layout_for(program: Program, values: Sequence[Any]) -> Layout:
    """Arrays keep their places in memory only if a write through one can show in another, or in itself."""
    positions, written = array_positions(program), written_params(program)
    arrays = [values[position] for position in positions]
    if all(isinstance(array, np.ndarray) for array in arrays):
        for position in written:
            target = values[position]
            others = (values[other] for other in positions if other != position)
            if _overlaps_itself(target) or any(_share_memory(target, other) for other in others):
                return layout_of(arrays)
    return separate_layout(program, values)


def _overlaps_itself(array: np.ndarray[Any, Any]) -> bool:
    digits = [(abs(stride), extent) for stride, extent in zip(array.strides, array.shape, strict=True)]
    return array.size > 0 and not nested([(1, array.itemsize), *digits])


def _share_memory(a: np.ndarray[Any, Any], b: np.ndarray[Any, Any]) -> bool:
    # Only the bounds: a launch is compiled for the distance between arrays whose bounds overlap, and no more.
    return bool(np.may_share_memory(a, b))


def problem_for(
    program: Program,
    geometry: Geometry,
    values: Sequence[Any],
    static: Collection[int],
    general: bool = False,
) -> Problem:
    return Problem(
        program,
        geometry,
        layout_for(program, values),
        known_integers(program, values, static),
        general=general,
    )
