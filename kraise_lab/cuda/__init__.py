"""Stands in for ``numba.cuda``, with or without a GPU."""

from kraise_lab.cuda import random
from kraise_lab.cuda.decorator import DeviceFunction, jit
from kraise_lab.cuda.devices import (
    close,
    current_context,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    is_float16_supported,
    list_devices,
    select_device,
    synchronize,
)
from kraise_lab.cuda.memory import (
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
from kraise_lab.language import device as _device
from kraise_lab.language.device import *  # noqa: F403
from kraise_lab.runtime import omissions

__all__ = [
    "DeviceFunction",
    "Reduce",
    "as_cuda_array",
    "close",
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
    "is_available",
    "is_cuda_array",
    "is_float16_supported",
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
    "random",
    "reduce",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
]
__all__ += _device.__all__


def __getattr__(name: str) -> omissions.LeftOut:
    return omissions.module_attribute("cuda", name, __all__)
