"""The raised form of a kernel, run in place on arrays that are in GPU memory."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import jax
import ml_dtypes
import numpy as np

from kraise_lab.analysis.references import written_params
from kraise_lab.backends import raised
from kraise_lab.backends.job import Job, Runner
from kraise_lab.backends.xla.in_place import failure, fault_in
from kraise_lab.cache import Recent
from kraise_lab.errors import BackendError
from kraise_lab.gpu import driver, streams
from kraise_lab.gpu.allocation import empty
from kraise_lab.gpu.copying import copy
from kraise_lab.gpu.views import LEGACY_STREAM, DeviceView, contiguous_strides, overlapping
from kraise_lab.ir import DType, Geometry, Program, ops
from kraise_lab.versions.of_jax import enable_x64

_XLA_ALIGNMENT = 256
_IMPORTS_KEPT = 16
_MAX_IN_FLIGHT = 2

_in_flight: deque[tuple[streams.Event, object]] = deque()
_in_flight_lock = threading.Lock()


def jax_device() -> Any:
    """JAX's name for our GPU, or None if JAX was installed without CUDA."""
    if not driver.missing():
        ordinal = driver.current().device.ordinal
        with contextlib.suppress(RuntimeError):
            return next((d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == ordinal), None)
    return None


def prepare(job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner | None:
    """None if the arrays must go through the host."""
    if not _is_a_pure_function(job.program, values):
        return None
    return _OnDevice(job.program, job.geometry, values, static).run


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


class _OnDevice:
    """XLA reads the arrays where they lie. It writes buffers of its own, which are copied back."""

    def __init__(
        self, program: Program, geometry: Geometry, values: Sequence[Any], static: frozenset[int]
    ) -> None:
        self._name = program.name
        self._operands = [position for position in range(len(values)) if position not in static]
        self._imports: Recent[tuple[int, int], Any] = Recent(_IMPORTS_KEPT)
        self._token = jax.device_put(np.zeros(1, np.int32), jax_device())
        self._waits = any(isinstance(op, ops.Assert) for op in program.body.walk()) or any(
            isinstance(value, np.ndarray) for value in values
        )
        self._faults: list[str] = []
        known, dtypes = {n: values[n] for n in static}, [value.dtype for value in values]

        def kernel(_gate: Any, *operands: Any) -> tuple[dict[int, Any], Any]:
            given = known | {n: x.view(dtypes[n]) for n, x in zip(self._operands, operands, strict=True)}
            attempt = raised.attempt(program, geometry, [given[n] for n in range(len(dtypes))], static)
            self._faults = list(attempt.faults)
            return attempt.arrays, attempt.failed

        here = self._token.sharding
        types = [
            jax.ShapeDtypeStruct(values[n].shape, _carrier(dtypes[n]), sharding=here) for n in self._operands
        ]
        with enable_x64(True):
            self._compiled = jax.jit(kernel, keep_unused=True).lower(self._token, *types).compile()

    def run(self, values: Sequence[Any], stream: int) -> None:
        views = [value for value in values if isinstance(value, DeviceView)]
        others = streams.acquire(views, stream)
        given = [_readable(values[position], stream) for position in self._operands]
        waits = self._waits or any(view.borrowed for view in views)
        try:
            with enable_x64(True):
                gate = jax.dlpack.from_dlpack(_Gate(self._token, stream))
                results, failed = self._compiled(gate, *map(self._operand, self._operands, given))
            if waits:
                jax.block_until_ready(results)
            if fault := fault_in(failed, self._faults):
                raise fault
            for position, result in results.items():
                _write_back(values[position], result, stream)
        except jax.errors.JaxRuntimeError as error:
            raise failure(self._name, error) from None
        streams.release(others, stream)
        if waits:
            driver.current().synchronize(stream)
        else:
            _hold(results, stream)

    def _operand(self, position: int, value: Any) -> Any:
        if not isinstance(value, DeviceView):
            return value.view(_carrier(value.dtype))
        # An import holds no memory and no values, so it is good for whatever lies at that address.
        imported = self._imports.get((position, value.pointer))
        if imported is None:
            bare = replace(value, dtype=_carrier(value.dtype), readonly=False).__cuda_array_interface__
            imported = jax.numpy.asarray(SimpleNamespace(__cuda_array_interface__=bare | {"stream": None}))
            if imported.unsafe_buffer_pointer() != value.pointer:
                raise BackendError("this version of JAX copies arrays that are already on the GPU")
            self._imports[position, value.pointer] = imported
        return imported


@dataclass(frozen=True)
class _Gate:
    """An argument that is ready when the stream's work so far ends: XLA waits, so the host need not."""

    token: Any
    stream: int

    def __dlpack_device__(self) -> Any:
        return self.token.__dlpack_device__()

    def __dlpack__(self, stream: int | None = None, **options: Any) -> Any:
        if stream is None:
            driver.current().synchronize(self.stream)
        else:
            streams.order(self.stream, stream)
        return self.token.__dlpack__(stream=stream, **options)


def _write_back(target: Any, result: Any, stream: int) -> None:
    if isinstance(target, np.ndarray):
        target[...] = result
    elif target.size:
        result.__dlpack__(stream=stream or LEGACY_STREAM)  # It makes the stream wait for XLA.
        strides = contiguous_strides(target.shape, target.dtype)
        copy(target, DeviceView(result.unsafe_buffer_pointer(), target.shape, strides, target.dtype), stream)


def _hold(results: object, stream: int) -> None:
    """Keeps XLA's buffers until they have been copied, and the host from running far ahead of the GPU."""
    copied = streams.Event(timing=False)
    copied.record(stream)
    with _in_flight_lock:
        _in_flight.append((copied, results))
        while _in_flight and (len(_in_flight) > _MAX_IN_FLIGHT or _in_flight[0][0].query()):
            _in_flight[0][0].synchronize()
            _in_flight.popleft()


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
