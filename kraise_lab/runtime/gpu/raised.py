"""The raised form of a kernel, run in place on arrays that are in GPU memory."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np

from kraise_lab.cache import Recent
from kraise_lab.errors import BackendError
from kraise_lab.ir import DType, Geometry, Program, ops
from kraise_lab.ir.flow import written_params
from kraise_lab.native import driver
from kraise_lab.runtime.gpu import streams
from kraise_lab.runtime.gpu.allocation import empty
from kraise_lab.runtime.gpu.compiling import overlapping
from kraise_lab.runtime.gpu.copying import copy
from kraise_lab.runtime.gpu.launching import Runner
from kraise_lab.runtime.gpu.twins import mirror
from kraise_lab.runtime.gpu.views import DeviceView, contiguous_strides

_XLA_ALIGNMENT = 256
_IMPORTS_KEPT = 16


def jax_device() -> Any:
    """JAX's name for our GPU, or None if JAX was installed without CUDA."""
    import jax

    if not driver.missing():
        ordinal = driver.current().device.ordinal
        with contextlib.suppress(RuntimeError):
            return next((d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == ordinal), None)
    return None


def prepare_raised(
    program: Program, geometry: Geometry, values: Sequence[Any], static: frozenset[int]
) -> Runner:
    """As ``xla.prepare``, for values of which any may be on the GPU."""
    on_device = any(isinstance(value, DeviceView) for value in values)
    if on_device and jax_device() and _is_a_pure_function(program, values):
        return _OnDevice(program, geometry, values, static).run
    return _through_the_host(program, geometry, values, static)


def _is_a_pure_function(program: Program, values: Sequence[Any]) -> bool:
    written = written_params(program)
    return not (
        any(isinstance(op, ops.Print) for op in program.body.walk())
        or any(value.dtype.fields for value in values)
        or overlapping(values, written)
        or any(_may_overlap_itself(values[position]) for position in written)
    )


def _may_overlap_itself(array: Any) -> bool:
    reach = array.dtype.itemsize
    for step, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and step < reach:
            return True
        reach += step * max(extent - 1, 0)
    return False


def _through_the_host(
    program: Program, geometry: Geometry, values: Sequence[Any], static: frozenset[int]
) -> Runner:
    from kraise_lab.runtime import xla

    run_on_host = xla.prepare(program, geometry, mirror(values), static)
    written = written_params(program)

    def run(values: Sequence[Any], stream: int) -> str | None:
        mirrored = mirror(values, stream)
        printed = run_on_host(mirrored)
        for position in written:
            if mirrored[position] is not values[position]:
                copy(values[position], mirrored[position], stream)
        return printed

    return run


class _OnDevice:
    """XLA reads the arrays where they lie. It writes buffers of its own, which are copied back."""

    def __init__(
        self, program: Program, geometry: Geometry, values: Sequence[Any], static: frozenset[int]
    ) -> None:
        import jax

        from kraise_lab.runtime import xla

        self._jax, self._name = jax, program.name
        self._operands = [position for position in range(len(values)) if position not in static]
        self._imports: Recent[tuple[int, int], Any] = Recent(_IMPORTS_KEPT)
        known, dtypes = {n: values[n] for n in static}, [value.dtype for value in values]

        def kernel(*operands: Any) -> dict[int, Any]:
            given = known | {n: x.view(dtypes[n]) for n, x in zip(self._operands, operands, strict=True)}
            return xla.apply(program, geometry, [given[position] for position in range(len(dtypes))])

        here = jax.sharding.SingleDeviceSharding(jax_device())
        types = [
            jax.ShapeDtypeStruct(values[n].shape, _carrier(dtypes[n]), sharding=here) for n in self._operands
        ]
        with jax.enable_x64(True), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They give advice on jax.jit, which is not the caller's.
            self._compiled = jax.jit(kernel).lower(*types).compile()

    def run(self, values: Sequence[Any], stream: int) -> None:
        gpu = driver.current()
        given = [_readable(values[position], stream) for position in self._operands]
        streams.acquire([value for value in values if isinstance(value, DeviceView)], stream)
        gpu.synchronize(stream)
        try:
            with self._jax.enable_x64(True):
                results = self._jax.block_until_ready(
                    self._compiled(*map(self._operand, self._operands, given))
                )
        except self._jax.errors.JaxRuntimeError as error:
            raise BackendError(f"XLA could not run {self._name}: {_cause(str(error))}") from None
        for position, result in results.items():
            target = values[position]
            if isinstance(target, np.ndarray):
                target[...] = result
            elif target.size:
                strides = contiguous_strides(target.shape, target.dtype)
                copy(
                    target,
                    DeviceView(result.unsafe_buffer_pointer(), target.shape, strides, target.dtype),
                    stream,
                )
        gpu.synchronize(stream)

    def _operand(self, position: int, value: Any) -> Any:
        if not isinstance(value, DeviceView):
            return value.view(_carrier(value.dtype))
        # An import holds no memory and no values, so it is good for whatever lies at that address.
        imported = self._imports.get((position, value.pointer))
        if imported is None:
            bare = replace(value, dtype=_carrier(value.dtype), readonly=False).__cuda_array_interface__
            imported = self._jax.numpy.asarray(
                SimpleNamespace(__cuda_array_interface__=bare | {"stream": None})
            )
            if imported.unsafe_buffer_pointer() == value.pointer:
                self._imports[position, value.pointer] = imported
        return imported


def _readable(value: Any, stream: int) -> Any:
    """The value, or a copy of it, as XLA needs its arguments: contiguous and aligned."""
    if not isinstance(value, DeviceView):
        return value
    if not value.size:
        return np.empty(value.shape, value.dtype)
    if value.pointer % _XLA_ALIGNMENT == 0 and value.strides == contiguous_strides(value.shape, value.dtype):
        return value
    packed = empty(value.shape, value.dtype)
    copy(packed, value, stream)
    return packed


def _carrier(dtype: DType) -> DType:
    """The CUDA array interface has no name for bfloat16."""
    return np.dtype(np.uint16) if dtype == ml_dtypes.bfloat16 else dtype


def _cause(message: str) -> str:
    """A failed assertion reaches us as the traceback of a callback."""
    return (
        message.rpartition("LaunchError: ")[2] if "LaunchError: " in message else message.partition("\n")[0]
    )
