"""The derivative of a raised kernel at given arguments, as a reference: in float64, with no bound to give."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kraise_lab import analysis
from kraise_lab.backends.raised.pure import family_of
from kraise_lab.errors import BackendError
from kraise_lab.ir import Array, ArrayParam, Geometry, Program
from kraise_lab.ir.program import per_program
from kraise_lab.transforms.widen import Widened, narrow_types
from kraise_lab.versions.of_jax import enable_x64

_TRIPS = [4**power for power in range(2, 12)]
"""Bounds for the loops whose length comes from data, which are tried in turn."""


@per_program
def _widened(program: Program) -> Widened:
    """The same program each time, so that it is raised and compiled once."""
    return Widened(program)


class Derivative:
    """Of the ``outputs`` by the ``inputs``, which are the positions of real floats."""

    def __init__(
        self,
        program: Program,
        geometry: Geometry,
        values: Sequence[Any],
        inputs: Collection[int],
        outputs: Collection[int],
        widen: bool,
    ) -> None:
        self._geometry, self._given, self._outputs = geometry, values, outputs
        self._arrays = {n for n, param in enumerate(program.params) if isinstance(param, ArrayParam)}
        wide = _widened(program) if widen and narrow_types(program) else None
        self._program, self._is_wide = wide.program if wide else program, wide is not None
        self._values = [wide.stretched(x) if wide and n in self._arrays else x for n, x in enumerate(values)]
        self._bounds = list(_TRIPS)
        self.point = {n: np.asarray(values[n]).astype(np.float64) for n in inputs}
        self.results, self._pull = self._linearised(self.point)

    def gradients(
        self, cotangents: Mapping[int, Array], point: Mapping[int, Array] | None = None
    ) -> dict[int, Array]:
        """At the arguments, or at other values of the inputs."""
        pull = self._pull if point is None else self._linearised(point)[1]
        with enable_x64(True):
            (found,) = pull(
                {n: x.astype(np.float64).reshape(self._given[n].shape) for n, x in cotangents.items()}
            )
        return {n: np.asarray(gradient) for n, gradient in found.items()}

    def _linearised(self, point: Mapping[int, Array]) -> tuple[dict[int, Array], Callable[..., Any]]:
        while self._bounds:
            with enable_x64(True):
                results, pull, failed = jax.vjp(self._run, dict(point), has_aux=True)
            if failed is None or not np.asarray(failed).any():
                return {n: np.asarray(result) for n, result in results.items()}, pull
            self._bounds.pop(0)
        raise BackendError(f"a loop of {self._program.name} makes too many trips to be differentiated")

    def _run(self, point: Mapping[int, Any]) -> tuple[dict[int, Any], Any]:
        values = list(self._values)
        for n in {*point, *self._outputs}:
            value = point[n] if n in point else np.asarray(self._given[n]).astype(np.float64)
            values[n] = self._as_memory(n, jnp.asarray(value))
        family = family_of(self._program, self._geometry, self._values, self._bounds[0])
        attempt = family.attempt(values, analysis.compiled_in(self._program).positions - point.keys())
        return {n: self._as_numbers(attempt.arrays.get(n, values[n])) for n in self._outputs}, attempt.failed

    def _as_memory(self, position: int, numbers: Any) -> Any:
        if not (self._is_wide and position in self._arrays):
            return numbers.astype(self._given[position].dtype)
        # Beside a narrower float, each has room for several doubles, and is the first.
        room = self._values[position].itemsize // 8
        return jnp.pad(numbers[..., None], [(0, 0)] * numbers.ndim + [(0, room - 1)])

    def _as_numbers(self, memory: Any) -> Any:
        return memory[..., 0] if self._is_wide else memory.astype(np.float64)
