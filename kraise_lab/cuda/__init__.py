"""Stands in for ``numba.cuda``, with or without a GPU."""

from importlib import import_module as _import
from typing import Any as _Any

from kraise_lab import types
from kraise_lab.cuda import random
from kraise_lab.cuda.compiling import compile_ptx, compile_ptx_for_current_device
from kraise_lab.cuda.decorator import DeviceFunction, jit
from kraise_lab.cuda.devices import (
    close,
    cuda_error,
    current_context,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    is_bfloat16_supported,
    is_float16_supported,
    is_supported_version,
    list_devices,
    profile_start,
    profile_stop,
    profiling,
    require_context,
    runtime,
    select_device,
    synchronize,
)
from kraise_lab.cuda.memory import (
    In,
    InOut,
    Out,
    as_cuda_array,
    device_array,
    device_array_like,
    from_cuda_array_interface,
    is_cuda_array,
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
    to_device,
)
from kraise_lab.cuda.reduction import Reduce, reduce
from kraise_lab.cuda.streams import (
    default_stream,
    event,
    event_elapsed_time,
    external_stream,
    legacy_default_stream,
    per_thread_default_stream,
    stream,
)
from kraise_lab.cuda.ufuncs import guvectorize, vectorize
from kraise_lab.language import device as _device
from kraise_lab.language.device import *  # noqa: F403
from kraise_lab.runtime import omissions
from kraise_lab.types import *  # noqa: F403

__all__ = [
    "DeviceFunction",
    "In",
    "InOut",
    "Out",
    "Reduce",
    "as_cuda_array",
    "close",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "cuda_error",
    "current_context",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "event",
    "event_elapsed_time",
    "external_stream",
    "from_cuda_array_interface",
    "get_current_device",
    "gpus",
    "guvectorize",
    "is_available",
    "is_bfloat16_supported",
    "is_cuda_array",
    "is_float16_supported",
    "is_supported_version",
    "jit",
    "legacy_default_stream",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "profile_start",
    "profile_stop",
    "profiling",
    "random",
    "reduce",
    "require_context",
    "runtime",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
    "types",
    "vectorize",
]
__all__ += [*_device.__all__, *types.__all__]

_HOMES = {
    "CudaSupportError": "cudadrv.error",
    "KernelRuntimeError": "errors",
    "config": "core",
    "devicearray": "cudadrv",
}


def __getattr__(name: str) -> _Any:
    """Numba's inner modules are made when a program first asks for one."""
    if not name.startswith("_") and name != "standin":
        modules = _import(f"{__name__}.standin").cuda_modules()
        if name in _HOMES:
            return getattr(modules[f"numba.cuda.{_HOMES[name]}"], name)
        if f"numba.cuda.{name}" in modules:
            return modules[f"numba.cuda.{name}"]
    return omissions.module_attribute("cuda", name, __all__)
