"""A back end's own kernel as a pure function of JAX arrays. Its derivatives are those of the raised form."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from kraise_lab.backends.job import Job, Runner
from kraise_lab.backends.values import known_integers, leaves
from kraise_lab.cache import Recent
from kraise_lab.gpu import foreign
from kraise_lab.gpu.allocation import empty
from kraise_lab.gpu.copying import copy, to_host
from kraise_lab.gpu.views import DeviceView, address_of, contiguous_strides
from kraise_lab.ir import ScalarParam
from kraise_lab.versions.of_jax import varying_axes

_DLPACK_CPU = 1
_runners: Recent[Hashable, Runner] = Recent(64)


class Compiler(Protocol):
    """What a callback needs of a ``Backend``."""

    compiles_integers: bool

    def takes_device_arrays(self) -> bool: ...
    def runner(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner: ...


def apply(
    compiler: Compiler,
    job: Job,
    values: Sequence[Any],
    static: frozenset[int],
    raised: Callable[[Sequence[Any]], dict[int, jax.Array]],
) -> dict[int, jax.Array]:
    """The new contents of each array that the kernel may write, by position."""
    call = _Call(compiler, job, values, static if compiler.compiles_integers else frozenset())

    def differentiable(*operands: Any) -> list[jax.Array]:
        placed = call.placed(operands)
        results = raised(placed)
        return [results.get(position, placed[position]) for position in call.outputs]

    @jax.custom_jvp
    def function(*operands: Any) -> list[jax.Array]:
        return call.run(operands)

    @function.defjvp
    def derivative(operands: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        return function(*operands), jax.jvp(differentiable, operands, tangents)[1]

    return dict(zip(call.outputs, function(*(values[position] for position in call.inputs)), strict=True))


class _Call:
    """Arrays and traced scalars are JAX's operands. Known scalars and symbols stay on the host."""

    def __init__(self, compiler: Compiler, job: Job, values: Sequence[Any], static: frozenset[int]) -> None:
        self._compiler, self._job, self._static = compiler, job, static
        self._params = job.program.params
        self.inputs = [n for n, value in enumerate(values) if not isinstance(value, np.ndarray | np.generic)]
        self.outputs = [position for position in job.written(values) if position in self.inputs]
        self._known: list[Any] = [
            None if n in self.inputs else value.copy() for n, value in enumerate(values)
        ]

    def placed(self, operands: Sequence[Any]) -> list[Any]:
        given = dict(zip(self.inputs, operands, strict=True))
        return [given[n] if n in given else value.copy() for n, value in enumerate(self._known)]

    def run(self, operands: Sequence[Any]) -> list[jax.Array]:
        values = self.placed(operands)
        # Compiling now means that a refusal is raised as itself, and not from inside XLA.
        self._runner(
            [self._placeholder(n, value) if n in self.inputs else value for n, value in enumerate(values)]
        )
        outputs = {position: jnp.copy(values[position]) for position in self.outputs}
        arrays = jax.tree.leaves((operands, outputs))
        if any(isinstance(array, jax.core.Tracer) for array in arrays) or not all(map(_is_whole, arrays)):
            return self._run_inside_xla(operands)
        return self._run_now(values, outputs)

    def _placeholder(self, position: int, value: Any) -> Any:
        param = self._params[position]
        if isinstance(param, ScalarParam):
            return np.zeros((), param.dtype)[()]
        if not self._compiler.takes_device_arrays():
            return np.zeros(value.shape, value.dtype)
        return DeviceView(0, value.shape, contiguous_strides(value.shape, value.dtype), value.dtype)

    def _runner(self, values: Sequence[Any]) -> Runner:
        known = known_integers(self._job.program, values, self._static)
        key = (self._compiler, self._job, known, *((type(value), value.shape) for value in values))
        runner = _runners.get(key)
        if runner is None:
            _runners[key] = runner = self._compiler.runner(self._job, values, self._static)
        return runner

    def _launch(self, values: list[Any], stream: int) -> None:
        for position in self.inputs:
            param = self._params[position]
            if isinstance(param, ScalarParam):
                values[position] = _scalar(param, jax.tree.leaves(values[position]), stream)
        if printed := self._runner(values)(values, stream):
            sys.stdout.write(printed)

    def _run_now(self, values: list[Any], outputs: dict[int, jax.Array]) -> list[jax.Array]:
        """With nothing traced, a call need not compile an XLA program of its own."""
        for position in self.inputs:
            if position in outputs:  # Nobody else has seen this copy, so it may be written.
                values[position] = foreign.view_of(outputs[position]) or np.array(outputs[position])
            else:
                values[position] = jax.tree.map(
                    lambda a: foreign.view_of(a) or np.asarray(a), values[position]
                )
        self._launch(values, 0)
        return [
            output if isinstance(values[n], DeviceView) else jnp.asarray(values[n])
            for n, output in outputs.items()
        ]

    def _run_inside_xla(self, operands: Sequence[Any]) -> list[jax.Array]:
        flat, structure = jax.tree.flatten(jax.tree.map(jnp.asarray, list(operands)))
        dtypes = [array.dtype for array in flat]
        numbers = self.placed(jax.tree.unflatten(structure, range(len(flat))))
        written = [numbers[position] for position in self.outputs]

        def callback(context: Any, results: Sequence[Any], *buffers: Any) -> None:
            arrays = list(map(_array, buffers, dtypes))
            stream = context.stream if isinstance(arrays[0], DeviceView) else 0
            outputs = {n: _array(result, dtypes[n]) for n, result in zip(written, results, strict=True)}
            self._launch(self.placed(jax.tree.unflatten(structure, _apart(arrays, outputs, stream))), stream)

        bits = list(map(_as_bits, flat))
        results = buffer_callback(
            callback,
            [bits[number] for number in written],
            has_side_effect=self._job.prints,
            vmap_method="sequential",
            input_output_aliases={number: index for index, number in enumerate(written)},
        )(*bits)
        results = _varying_as(results, flat)
        return [result.view(dtypes[number]) for number, result in zip(written, results, strict=True)]


def _varying_as(results: Sequence[jax.Array], operands: Sequence[jax.Array]) -> Sequence[jax.Array]:
    """Under ``shard_map``, JAX takes a callback's results to be the same on every device."""
    if not any(map(varying_axes, operands)):
        return results
    from kraise_lab.raising.emit.operands import varying_alike

    return varying_alike(results, operands)


def _is_whole(array: Any) -> bool:
    return not isinstance(array, jax.Array) or len(array.devices()) == 1


def _as_bits(array: jax.Array) -> jax.Array:
    """XLA's buffers cannot describe bfloat16 to NumPy."""
    return array.view(np.uint16) if array.dtype == jnp.bfloat16 else array


def _array(buffer: Any, dtype: np.dtype[Any]) -> Any:
    if buffer.__dlpack_device__()[0] == _DLPACK_CPU:
        return np.asarray(buffer).view(dtype)
    shape = tuple(buffer.shape)
    return DeviceView(
        buffer.__cuda_array_interface__["data"][0], shape, contiguous_strides(shape, dtype), dtype
    )


def _apart(arrays: Sequence[Any], outputs: dict[int, Any], stream: int) -> list[Any]:
    """The outputs in their inputs' places. XLA may give one buffer to an output and to another input too."""
    taken = {address_of(output) for output in outputs.values() if output.size}
    apart = []
    for number, array in enumerate(arrays):
        own = outputs.get(number, array)
        if number not in outputs and address_of(array) in taken:
            own = empty(array.shape, array.dtype) if isinstance(array, DeviceView) else np.empty_like(array)
        if address_of(own) != address_of(array):
            copy(own, array, stream)
        apart.append(own)
    return apart


def _scalar(param: ScalarParam, parts: Sequence[Any], stream: int) -> Any:
    """A kernel takes its scalars by value, so one that XLA computed has to come to the host."""
    numbers = [to_host(part, stream) if isinstance(part, DeviceView) else part for part in parts]
    result = np.zeros((), param.dtype)
    for (offset, dtype), number in zip(leaves(param.dtype), numbers, strict=True):
        result.getfield(dtype, offset)[...] = number
    return result[()]
