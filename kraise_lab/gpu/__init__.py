"""This machine's GPU: its driver, memory and streams. Importing it loads neither CUDA nor JAX."""

from kraise_lab.gpu import driver
from kraise_lab.gpu.allocation import empty
from kraise_lab.gpu.copying import copy, to_host
from kraise_lab.gpu.driver import Device, missing
from kraise_lab.gpu.foreign import view_of
from kraise_lab.gpu.streams import Event, Stream, stream_handle
from kraise_lab.gpu.twins import mirror
from kraise_lab.gpu.views import DeviceView

__all__ = [
    "Device",
    "DeviceView",
    "Event",
    "Stream",
    "available",
    "copy",
    "device",
    "empty",
    "memory_info",
    "mirror",
    "missing",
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
