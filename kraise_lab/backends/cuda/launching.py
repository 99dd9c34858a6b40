"""Running a kernel through the driver. Arrays on the GPU are used in place, and the host's are copied."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.analysis.facts import element_strides, integer_positions, size_class
from kraise_lab.backends.cuda import output
from kraise_lab.backends.cuda.compiling import Plan, plan
from kraise_lab.backends.cuda.emit import Slot
from kraise_lab.backends.job import Job, Runner
from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.gpu import driver, streams, vendor
from kraise_lab.gpu.copying import copy
from kraise_lab.gpu.parameters import Parameters
from kraise_lab.gpu.twins import Twins
from kraise_lab.gpu.views import DeviceView
from kraise_lab.ir import ScalarParam, Type

_MAX_COMPLAINTS = 3


def prepare(job: Job, values: Sequence[Any]) -> Runner:
    return _Runner(job, values).run


class _Runner:
    def __init__(self, job: Job, values: Sequence[Any]) -> None:
        self._job, self._gpu = job, driver.current()
        self._on_device = [n for n, value in enumerate(values) if isinstance(value, DeviceView)]
        for position in self._on_device:
            self._check_usable(position, values[position])
        self._integers = () if job.as_written else integer_positions(job.program)
        self._variants: dict[tuple[Any, ...], _Variant] = {}
        self._symbols = self._variant(values).symbols
        self._on_host = [
            n for n, v in enumerate(values) if isinstance(v, np.ndarray) and n not in self._symbols
        ]
        self._written = job.written(values)
        self._speaks, self._cooperative = job.prints or job.may_assert, job.cooperative
        self._waits = bool(self._on_host or self._symbols or job.prints)

    def _check_usable(self, position: int, view: DeviceView) -> None:
        program = self._job.compiled
        name = program.params[position].name if program else f"#{position + 1}"
        if any(stride % view.dtype.itemsize for stride in view.strides) or not view.dtype.isnative:
            raise LaunchError(
                f"argument `{name}` has strides that are not whole elements, or another byte order",
                hint="pass a contiguous copy",
            )
        if view.size and view.pointer and not self._gpu.can_reach(view.pointer):
            raise LaunchError(f"argument `{name}` is not in memory that {self._gpu.device.name} can reach")

    def _variant(self, values: Sequence[Any]) -> _Variant:
        """Generated code relies on integer arguments being small, so large ones get code of their own."""
        key = tuple([size_class(int(values[position])) for position in self._integers])
        variant = self._variants.get(key)
        if variant is None:
            variant = self._variants[key] = _Variant(self._gpu, self._job, plan(self._job, values), values)
        return variant

    def run(self, values: Sequence[Any], stream: int) -> str | None:
        variant = self._variant(values)
        for position in self._on_device:
            view = values[position]
            if view.borrowed or (view.stream is not None and view.stream != stream):
                return self._run_in_order(variant, values, stream)
        # Launches of one kernel share the state of its grid barrier, so they may not overlap.
        if self._waits or (stream and self._cooperative):
            return self._run_and_wait(variant, values, stream)
        variant.launch(values, stream)
        return None

    def _run_in_order(self, variant: _Variant, values: Sequence[Any], stream: int) -> str | None:
        views = [values[position] for position in self._on_device]
        others = streams.acquire(views, stream)
        if self._waits or self._cooperative or any(view.borrowed for view in views):
            return self._run_and_wait(variant, values, stream)
        variant.launch(values, stream)
        streams.release(others, stream)
        return None

    def _run_and_wait(self, variant: _Variant, values: Sequence[Any], stream: int) -> str | None:
        twins = Twins([values[position] for position in self._on_host], on_device=True, stream=stream)
        placed = list(values)
        for position, twin in zip(self._on_host, twins.arrays, strict=True):
            placed[position] = twin
        for position, symbol in variant.symbols.items():
            if symbol:
                copy(symbol, values[position], stream)
                placed[position] = symbol
        try:
            printed = self._finish(variant, placed, stream)
        except KeyboardInterrupt:
            twins.abandon()
            raise
        # Only now, so that a fault or an interrupt leaves the host's arrays as they were.
        for position in self._written:
            if placed[position] is not values[position]:
                copy(values[position], placed[position], stream)
        return printed

    def _finish(self, variant: _Variant, values: Sequence[Any], stream: int) -> str | None:
        if not self._speaks:
            variant.launch(values, stream)
            self._gpu.synchronize(stream)
            return None
        try:
            with output.printed() as printed, output.complaints() as complaints:
                variant.launch(values, stream)
                self._gpu.synchronize(stream)
        except BackendError as error:
            said = [
                *printed.text.splitlines()[-_MAX_COMPLAINTS:],
                *complaints.text.splitlines()[:_MAX_COMPLAINTS],
            ]
            raise type(error)("\n".join([str(error), *(f"the GPU said: {line}" for line in said)])) from None
        sys.stderr.write(complaints.text)  # With no fault, it is another thread's.
        return printed.text


class _Variant:
    """One compiled form, with the parameters that never change filled in."""

    def __init__(self, gpu: vendor.Driver, job: Job, plan: Plan, values: Sequence[Any]) -> None:
        function = gpu.load(gpu.compile(plan.request))
        self._launch = function.launcher(job.name, job.geometry, job.cooperative)
        self._parameters = Parameters([slot.dtype for slot in plan.slots])
        native = job.as_written
        self._regroup = native.pack if native and native.structs else None
        self._lock = threading.Lock()
        self._pointers: list[tuple[Any, int]] = []
        self._scalars: list[tuple[Any, int]] = []
        self._fields: list[tuple[Any, int, np.dtype[Any], int]] = []
        for cell, slot in zip(self._parameters.cells, plan.slots, strict=True):
            self._place(cell, slot, job, values)
        self.symbols = {
            position: _symbol_view(function.symbol(index), values[position], function)
            for index, position in enumerate(plan.symbols)
        }

    def _place(self, cell: Any, slot: Slot, job: Job, values: Sequence[Any]) -> None:
        match slot.kind:
            case "pointer":
                self._pointers.append((cell, slot.position))
            case "scalar":
                self._scalars.append((cell, slot.position))
            case "field":
                self._fields.append((cell, slot.position, _field_type(job, slot).dtype, slot.index))
            case "extent":
                cell[()] = values[slot.position].shape[slot.index]
            case "stride":
                cell[()] = element_strides(values[slot.position])[slot.index]
            case "range":
                cell[()] = job.geometry.range_dim[slot.index]

    def launch(self, values: Sequence[Any], stream: int) -> None:
        with self._lock:
            for cell, position in self._pointers:
                cell[()] = values[position].pointer
            for cell, position in self._scalars:
                cell[()] = values[position]
            for cell, position, dtype, offset in self._fields:
                cell[()] = np.frombuffer(values[position].tobytes(), dtype, 1, offset)[0]
            parameters = self._parameters
            if self._regroup:  # A struct that holds pointers has a slot for each of its members.
                parameters = Parameters.of(
                    list(map(np.void, self._regroup([c.tobytes() for c in parameters.cells])))
                )
            self._launch(parameters.table, stream)


def _field_type(job: Job, slot: Slot) -> Type:
    param = job.program.params[slot.position]
    assert isinstance(param, ScalarParam)
    return dict(param.fields)[slot.index].type


def _symbol_view(found: tuple[int, int] | None, host: Any, owner: object) -> DeviceView | None:
    if found is None:
        return None
    if found[1] != host.nbytes:
        raise BackendError(
            f"a device variable has {found[1]} bytes under NVRTC, where {host.nbytes} were expected"
        )
    return DeviceView(found[0], host.shape, host.strides, host.dtype, owner)
