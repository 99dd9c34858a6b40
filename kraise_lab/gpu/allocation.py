"""GPU memory of our own."""

from __future__ import annotations

import gc
import math
import sys
import weakref
from typing import Any, Literal

import numpy as np

from kraise_lab.errors import BackendError
from kraise_lab.gpu import driver, vendor
from kraise_lab.gpu.views import DeviceView, contiguous_strides
from kraise_lab.ir import DType

_GIB = 1 << 30


class Allocation:
    """It is freed as soon as nothing refers to it: we keep no pool so large that it could starve JAX."""

    def __init__(self, nbytes: int) -> None:
        gpu = driver.current()
        try:
            self.pointer = _allocate(gpu, max(nbytes, 1))
            self._finalizer: Any = weakref.finalize(self, gpu.free, self.pointer)
        except vendor.OutOfMemory:
            loan = _borrow_from_jax(gpu, nbytes)
            self.pointer = loan.unsafe_buffer_pointer()
            self._finalizer = weakref.finalize(self, _return_to_jax, gpu, loan)
        self._finalizer.atexit = False

    def abandon(self) -> None:
        """For memory under a kernel that may never end, where freeing would wait for it."""
        self._finalizer.detach()


def _allocate(gpu: vendor.Driver, nbytes: int) -> int:
    try:
        return gpu.allocate(nbytes)
    except vendor.OutOfMemory:
        gc.collect()
        return gpu.allocate(nbytes)


def _borrow_from_jax(gpu: vendor.Driver, nbytes: int) -> Any:
    """JAX reserves three quarters of the GPU when it starts, most of which is usually idle."""
    free, total = gpu.memory_info()
    jax = sys.modules.get("jax")
    if jax and nbytes < total:
        try:
            (device,) = (
                d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == gpu.device.ordinal
            )
            pool = device.memory_stats()
            if pool["bytes_limit"] - pool["bytes_in_use"] > nbytes:
                with jax.ensure_compile_time_eval():
                    return jax.numpy.empty(nbytes, np.uint8, device=device).block_until_ready()
        except (RuntimeError, ValueError, KeyError, TypeError):
            pass
    raise vendor.OutOfMemory(
        f"the GPU has no room for {nbytes / _GIB:.2f} GiB: {free / _GIB:.2f} of {total / _GIB:.2f} GiB are "
        "free. No restart is needed.",
        hint="delete device arrays that are no longer needed, and empty the "
        "pools of other libraries, as torch.cuda.empty_cache() does",
    )


def _return_to_jax(gpu: vendor.Driver, loan: Any) -> None:
    try:
        gpu.synchronize(None)
    except BackendError:
        return
    loan.delete()


def empty(shape: tuple[int, ...], dtype: DType, order: Literal["C", "F"] = "C") -> DeviceView:
    strides = (
        contiguous_strides(shape, dtype) if order == "C" else contiguous_strides(shape[::-1], dtype)[::-1]
    )
    allocation = Allocation(math.prod(shape) * dtype.itemsize)
    return DeviceView(allocation.pointer, shape, strides, dtype, allocation)
