"""This machine's GPU: its driver, memory and streams. Importing it loads neither CUDA nor JAX."""

from kraise_lab.gpu import driver
from kraise_lab.gpu.allocation import empty
from kraise_lab.gpu.copying import copy, to_host
from kraise_lab.gpu.driver import missing
from kraise_lab.gpu.foreign import view_of
from kraise_lab.gpu.streams import Event, Stream, stream_handle
from kraise_lab.gpu.twins import mirror
from kraise_lab.gpu.vendor import Device
from kraise_lab.gpu.views import DeviceView
from kraise_lab.hardware.gpus import Gpu, gpu_of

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
    "model",
    "stream_handle",
    "synchronize",
    "to_host",
    "view_of",
]


def available() -> bool:
    return missing() is None


def device() -> Device:
    return driver.current().device


def model() -> Gpu | None:
    """Its limits, if there is one."""
    if not available():
        return None
    found = device()
    return gpu_of(found.name, found.compute_capability, found.multiprocessors)


def memory_info() -> tuple[int, int]:
    """Free and total bytes."""
    return driver.current().memory_info()


def synchronize() -> None:
    driver.current().synchronize(None)
