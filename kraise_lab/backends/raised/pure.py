"""A raised kernel as a pure function, for ``jit``, ``vmap``, ``grad`` and sharding."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from kraise_lab import analysis
from kraise_lab.backends.raised.differentiable import jitted_function, outside_libraries
from kraise_lab.backends.raised.problems import (
    array_positions,
    function_for,
    separate_layout,
)
from kraise_lab.backends.values import known_integers
from kraise_lab.cache import Recent
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Geometry, Program, ScalarParam, Type
from kraise_lab.raising import Fault, Function, Problem

_families: Recent[tuple[Any, ...], _Family] = Recent(64)


class Attempt(NamedTuple):
    arrays: dict[int, jax.Array]
    """Those that the kernel may write, by position."""
    failed: jax.Array | None
    """A flag for each of the faults, if there are any."""
    faults: Sequence[Fault]


def apply(
    program: Program,
    geometry: Geometry,
    values: Sequence[Any],
    static: Collection[int],
    max_trips: int | None = None,
) -> dict[int, jax.Array]:
    """The arrays that the kernel may write, by position. A fault is raised when they are computed."""
    family = _family(program, geometry, values, max_trips)
    family.warn_of_traced_integers(values)
    arrays, failed, faults = family.attempt(values, static)
    if failed is None:
        return arrays
    return dict(zip(arrays, _unless_failed(list(arrays.values()), failed, faults), strict=True))


def attempt(program: Program, geometry: Geometry, values: Sequence[Any], static: Collection[int]) -> Attempt:
    """As ``apply``, for a caller who looks at the flags, as an error raised inside XLA loses its type."""
    return _family(program, geometry, values, None).attempt(values, static)


def _family(program: Program, geometry: Geometry, values: Sequence[Any], max_trips: int | None) -> _Family:
    layout = separate_layout(program, values)
    key = (program, geometry, layout, max_trips)
    family = _families.get(key)
    if family is None:
        _families[key] = family = _Family(Problem(program, geometry, layout, max_trips=max_trips))
    return family


def _is_traced(value: Any) -> bool:
    return any(
        isinstance(part, jax.core.Tracer) for part in (value if isinstance(value, tuple) else (value,))
    )


class _Family:
    """The functions for arrays of fixed shapes. They differ in which integers are compiled in."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._steering = analysis.compiled_in(problem.program).positions
        self._warned = {frozenset[int]()}
        self._jitted: Recent[Problem, tuple[Function, Callable[..., Any]]] = Recent(16)
        self._positions = array_positions(problem.program)

    def attempt(self, values: Sequence[Any], static: Collection[int]) -> Attempt:
        program, x64 = self._problem.program, jax.dtypes.canonicalize_dtype(np.float64) == np.float64
        fields = {
            n: _fields(param, values[n])
            for n, param in enumerate(program.params)
            if isinstance(param, ScalarParam)
        }
        too_wide = {
            n for n in fields if not (x64 or _is_traced(values[n]) or all(map(_fits_32_bits, fields[n])))
        }
        known = known_integers(program, values, static, too_wide)
        problem = Problem(
            program,
            self._problem.geometry,
            self._problem.layout,
            known,
            frozenset(() if x64 else fields),
            self._problem.max_trips,
        )
        found = self._jitted.get(problem)
        if found is None:
            function = function_for(problem)
            self._jitted[problem] = found = function, jitted_function(function, x64)
        function, jitted = found
        arrays = [_plain(values[position]) for position in self._positions]
        scalars = [
            _typed(fields[position][field], tensor.type)
            for (position, field), tensor in function.scalars.items()
        ]
        outputs, failed = _partitioned(jitted, function, arrays)(arrays, scalars)
        positions = (self._positions[allocation] for allocation in function.outputs)
        return Attempt(dict(zip(positions, outputs, strict=True)), failed, function.faults)

    def warn_of_traced_integers(self, values: Sequence[Any]) -> None:
        positions = frozenset(position for position in self._steering if _is_traced(values[position]))
        if positions in self._warned:
            return
        program = self._problem.program
        names = ", ".join(f"`{program.params[position].name}`" for position in sorted(positions))
        warnings.warn(
            f"{program.name}: {names} is traced, so the indices and bounds that depend on it cannot be "
            f"raised; close over it, or pass static_argnums={tuple(sorted(positions))} to jax.jit",
            stacklevel=outside_libraries(),
        )
        self._warned.add(positions)


def _fields(param: ScalarParam, value: Any) -> list[Any]:
    if not _is_traced(value):
        return param.unpack(value)
    parts = value if isinstance(value, tuple) else (value,)
    return [
        number for part in parts for number in ((part.real, part.imag) if jnp.iscomplexobj(part) else (part,))
    ]


def _fits_32_bits(number: Any) -> bool:
    if number.dtype.kind not in "iu" or number.dtype.itemsize < 8:
        return True
    return bool(number.astype(f"{number.dtype.kind}4") == number)


def _typed(number: Any, type: Type) -> Any:
    return (
        lax.convert_element_type(number, type.dtype)
        if _is_traced(number)
        else np.asarray(number).astype(type.dtype)
    )


def _plain(array: Any) -> Any:
    """JAX has no structs, and would narrow a 64-bit symbol. Both travel as bytes."""
    if isinstance(array, np.ndarray) and (
        array.dtype.names or jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype
    ):
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return array


def _partitioned(jitted: Callable[..., Any], function: Function, arrays: Sequence[Any]) -> Callable[..., Any]:
    """Under explicit mesh axes, leaves the partitioning to XLA and shards each output like its argument."""
    shardings = [jax.typeof(array).sharding for array in arrays]
    split = [sharding for sharding in shardings if any(sharding.spec)]
    if not split:
        return jitted
    replicated = split[0].update(spec=jax.P())
    placed = [shardings[n] if any(shardings[n].spec) else replicated for n in function.outputs]
    result: Callable[..., Any] = jax.sharding.auto_axes(
        jitted, out_sharding=(placed, replicated if function.faults else None)
    )
    return result


def _unless_failed(outputs: list[Any], failed: Any, faults: Sequence[Fault]) -> list[Any]:
    def complain(flags: Any) -> np.bool:
        for number in np.flatnonzero(np.asarray(flags)):
            raise LaunchError(str(faults[int(number)]))
        return np.False_

    if not isinstance(failed, jax.core.Tracer):
        complain(failed)
        return outputs
    answer = jax.ShapeDtypeStruct((), np.bool)
    broken = lax.cond(
        failed.any(),
        lambda: jax.pure_callback(complain, answer, failed, vmap_method="sequential"),
        lambda: np.False_,
    )
    # Each output depends on the callback, so no transformation can drop it, not even a gradient's.
    return [lax.select(broken, jnp.zeros_like(output), output) for output in outputs]
