"""The native back end as the runtime sees it. Importing it loads neither CUDA nor JAX."""

from kraise_lab.native import driver
from kraise_lab.native.driver import Device, missing
from kraise_lab.runtime.gpu.allocation import empty
from kraise_lab.runtime.gpu.compiling import Options, listing, precompile, ptx
from kraise_lab.runtime.gpu.copying import copy, to_host
from kraise_lab.runtime.gpu.foreign import view_of
from kraise_lab.runtime.gpu.launching import prepare
from kraise_lab.runtime.gpu.raised import prepare_raised
from kraise_lab.runtime.gpu.streams import Event, Stream, stream_handle
from kraise_lab.runtime.gpu.twins import mirror
from kraise_lab.runtime.gpu.views import DeviceView

__all__ = [
    "Device",
    "DeviceView",
    "Event",
    "Options",
    "Stream",
    "available",
    "copy",
    "device",
    "empty",
    "listing",
    "memory_info",
    "mirror",
    "missing",
    "precompile",
    "prepare",
    "prepare_raised",
    "ptx",
    "stream_handle",
    "synchronize",
    "to_host",
    "view_of",
]


def available() -> bool:
    return missing() is None


def device() -> Device:
    return driver.current().device


def memory_info() -> tuple[int, int]:
    """Free and total bytes."""
    return driver.current().memory_info()


def synchronize() -> None:
    driver.current().synchronize(None)
