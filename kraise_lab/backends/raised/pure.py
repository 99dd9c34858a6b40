"""A raised kernel as a pure function, for ``jit``, ``vmap``, ``grad`` and sharding."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax

from kraise_lab import analysis
from kraise_lab.backends.raised.arguments import (
    array_argument,
    fields_of,
    fits_32_bits,
    is_traced,
    scalar_argument,
)
from kraise_lab.backends.raised.differentiable import jitted_function
from kraise_lab.backends.raised.failures import unless_failed
from kraise_lab.backends.raised.problems import (
    array_positions,
    separate_layout,
)
from kraise_lab.backends.raised.reuse import Reusable
from kraise_lab.backends.raised.stored import Interface
from kraise_lab.backends.values import known_integers
from kraise_lab.cache import Recent
from kraise_lab.errors import LaunchError, warn
from kraise_lab.ir import Geometry, Program, ScalarParam
from kraise_lab.raising import Problem

_families: Recent[tuple[Any, ...], Family] = Recent(64)


class Attempt(NamedTuple):
    arrays: dict[int, jax.Array]
    """Those that the kernel may write, by position."""
    failed: jax.Array | None
    """A flag for each of the faults, if there are any."""
    faults: Sequence[str]


def apply(
    program: Program,
    geometry: Geometry,
    values: Sequence[Any],
    static: Collection[int],
    max_trips: int | None = None,
) -> dict[int, jax.Array]:
    """The arrays that the kernel may write, by position. A fault is raised when they are computed."""
    family = family_of(program, geometry, values, max_trips)
    family.warn_of_traced_integers(values)
    arrays, failed, faults = family.attempt(values, static)
    if failed is None:
        return arrays
    return unless_failed(arrays, failed, [LaunchError(fault) for fault in faults])


def attempt(program: Program, geometry: Geometry, values: Sequence[Any], static: Collection[int]) -> Attempt:
    """As ``apply``, for a caller who looks at the flags, as an error raised inside XLA loses its type."""
    return family_of(program, geometry, values, None).attempt(values, static)


def family_of(program: Program, geometry: Geometry, values: Sequence[Any], max_trips: int | None) -> Family:
    layout = separate_layout(program, values)
    key = (program, geometry, layout, max_trips)
    family = _families.get(key)
    if family is None:
        _families[key] = family = Family(Problem(program, geometry, layout, max_trips=max_trips))
    return family


class Family:
    """The functions for arrays of fixed shapes. They differ in which integers are compiled in."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._steering = analysis.compiled_in(problem.program).positions
        self._warned = {frozenset[int]()}
        self._jitted: Recent[Problem, tuple[Interface, Callable[..., Any]]] = Recent(16)
        self._positions = array_positions(problem.program)

    def attempt(self, values: Sequence[Any], static: Collection[int]) -> Attempt:
        program = self._problem.program
        params = {n: param for n, param in enumerate(program.params) if isinstance(param, ScalarParam)}
        fields = {n: fields_of(param, values[n]) for n, param in params.items()}
        narrow = frozenset(
            n
            for n, param in params.items()
            if all(fits_32_bits(program, f, x) for (_, f), x in zip(param.fields, fields[n], strict=True))
        )
        problem = replace(self._problem, known=known_integers(program, values, static), narrow=narrow)
        found = self._jitted.get(problem)
        if found is None:
            raised = Reusable(problem)
            self._jitted[problem] = found = raised.interface, jitted_function(raised)
        interface, jitted = found
        arrays = [array_argument(values[position]) for position in self._positions]
        scalars = [scalar_argument(fields[n][field], type) for n, field, type in interface.scalars]
        outputs, failed = _partitioned(jitted, interface, arrays)(arrays, scalars)
        positions = (self._positions[allocation] for allocation in interface.outputs)
        return Attempt(dict(zip(positions, outputs, strict=True)), failed, interface.faults)

    def warn_of_traced_integers(self, values: Sequence[Any]) -> None:
        positions = frozenset(position for position in self._steering if is_traced(values[position]))
        if positions in self._warned:
            return
        program = self._problem.program
        names = ", ".join(f"`{program.params[position].name}`" for position in sorted(positions))
        warn(
            UserWarning(
                f"{program.name}: {names} is traced, so the indices and bounds that depend on it cannot be "
                f"raised; close over it, or pass static_argnums={tuple(sorted(positions))} to jax.jit"
            )
        )
        self._warned.add(positions)


def _partitioned(
    jitted: Callable[..., Any], interface: Interface, arrays: Sequence[Any]
) -> Callable[..., Any]:
    """Under explicit mesh axes, leaves the partitioning to XLA and shards each output like its argument."""
    shardings = [jax.typeof(array).sharding for array in arrays]
    split = [sharding for sharding in shardings if any(sharding.spec)]
    if not split:
        return jitted
    replicated = split[0].update(spec=jax.P())
    placed = [shardings[n] if any(shardings[n].spec) else replicated for n in interface.outputs]
    result: Callable[..., Any] = jax.sharding.auto_axes(
        jitted, out_sharding=(placed, replicated if interface.faults else None)
    )
    return result
