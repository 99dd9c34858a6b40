"""The one device that kernels run on: the GPU if there is one, and otherwise a simulated GPU."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from kraise_lab import backends, gpu
from kraise_lab.errors import BackendError
from kraise_lab.gpu import driver, nvrtc
from kraise_lab.hardware import gpus as limits
from kraise_lab.ir.launch import MAX_BLOCK, MAX_GRID
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.runtime import omissions

_SIMULATED_MEMORY = 80 << 30
# What the driver gives for a real device, and lessons print. Clocks are in kHz, and are an H100 SXM's.
_SIMULATED_ATTRIBUTES = {
    "uuid": f"GPU-{uuid.UUID(int=0)}",
    "CLOCK_RATE": 1_980_000,
    "MEMORY_CLOCK_RATE": 2_619_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 5120,
    "L2_CACHE_SIZE": 50 << 20,
    "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 2,
    **dict.fromkeys(("CAN_MAP_HOST_MEMORY", "UNIFIED_ADDRESSING", "MANAGED_MEMORY"), 1),
    "ASYNC_ENGINE_COUNT": 3,
    **dict.fromkeys(("CONCURRENT_KERNELS", "GPU_OVERLAP"), 1),
    **dict.fromkeys(("PCI_BUS_ID", "PCI_DEVICE_ID", "PCI_DOMAIN_ID"), 0),
    **dict.fromkeys(("INTEGRATED", "KERNEL_EXEC_TIMEOUT", "COMPUTE_MODE", "TCC_DRIVER"), 0),
}


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Device:
    """With Numba's names for the driver's attributes. A simulated device has those of the default GPU."""

    id = 0

    def __init__(self) -> None:
        found = gpu.model()
        model = found or limits.DEFAULT_GPU
        self.simulated = found is None
        self.name = _Name(f"Simulated {model.name}" if self.simulated else model.name)
        self.compute_capability = model.capability
        self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR = model.capability
        self.WARP_SIZE = WARP_SIZE
        self.MAX_THREADS_PER_BLOCK = limits.MAX_THREADS_PER_BLOCK
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = MAX_BLOCK
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = MAX_GRID
        self.MULTIPROCESSOR_COUNT = model.multiprocessors
        self.MAX_THREADS_PER_MULTI_PROCESSOR = self.MAX_THREADS_PER_MULTIPROCESSOR = model.threads_per_sm
        self.MAX_BLOCKS_PER_MULTIPROCESSOR = model.blocks_per_sm
        self.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = model.shared_per_sm
        self.MAX_SHARED_MEMORY_PER_BLOCK = limits.MAX_STATIC_SHARED
        self.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = model.shared_per_block
        self.MAX_REGISTERS_PER_BLOCK = self.MAX_REGISTERS_PER_MULTIPROCESSOR = model.registers_per_sm
        self.TOTAL_CONSTANT_MEMORY = limits.MAX_CONSTANT
        self.COOPERATIVE_LAUNCH = 1
        self.supports_float16 = self.supports_bfloat16 = True
        if self.simulated:
            vars(self).update(_SIMULATED_ATTRIBUTES)

    def reset(self) -> None:
        """Waits for the device. Memory is freed when its last array goes."""
        synchronize()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return self.id

    def __getattr__(self, name: str) -> Any:
        found = driver.current().property_of_device(name) if gpu.available() else None
        if found is None:
            raise omissions.missing("device", name, vars(self))
        return found

    def __repr__(self) -> str:
        return f"<CUDA device {self.id} {self.name!r}>"


class _Name(str):
    """Older versions of Numba give bytes, so programs call ``decode`` on it."""

    def decode(self, *_: str) -> str:
        return str(self)


class Context:
    @property
    def device(self) -> Device:
        return Device()

    def synchronize(self) -> None:
        synchronize()

    reset = synchronize

    def push(self) -> None:
        """The one context is always current."""

    pop = push

    @property
    def deallocations(self) -> list[object]:
        """Programs clear it to free memory. Here none is ever waiting."""
        return []

    @property
    def memory_manager(self) -> Self:
        return self

    def get_memory_info(self) -> MemoryInfo:
        if gpu.available():
            return MemoryInfo(*gpu.memory_info())
        return MemoryInfo(_SIMULATED_MEMORY, _SIMULATED_MEMORY)

    def __getattr__(self, name: str) -> Any:
        raise omissions.missing("context", name, ("device", "synchronize", "reset", "get_memory_info"))


class _DeviceList:
    """``cuda.gpus``. Making it must not start the driver, as importing makes it."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Device]:
        yield Device()

    def __getitem__(self, number: int) -> Device:
        return select_device(number)

    @property
    def current(self) -> Device:
        return Device()

    @property
    def lst(self) -> list[Device]:
        return list(self)

    def __repr__(self) -> str:
        return repr(self.lst)


class _Runtime:
    """``cuda.runtime``."""

    def get_version(self) -> tuple[int, int]:
        """That of NVRTC, which is all that we use of the toolkit."""
        return nvrtc.version()

    def __getattr__(self, name: str) -> Any:
        raise omissions.missing("runtime", name, dir(self))


gpus = _DeviceList()
runtime = _Runtime()


def is_available() -> bool:
    """Always true, as kernels run anywhere. ``get_current_device().simulated`` says if there is no GPU."""
    return True


def is_float16_supported() -> bool:
    return True


is_bfloat16_supported = is_supported_version = is_float16_supported


def cuda_error() -> None:
    """There is none, as kernels run anywhere."""


def require_context(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def get_current_device() -> Device:
    return Device()


def list_devices() -> _DeviceList:
    return gpus


def select_device(device_id: int) -> Device:
    if device_id != 0:
        raise BackendError(
            f"there is no device {device_id!r}: kraise_lab uses one device, whose number is 0",
            hint="choose among GPUs by setting CUDA_VISIBLE_DEVICES before Python starts",
        )
    return Device()


def current_context(devnum: int | None = None) -> Context:
    select_device(devnum or 0)
    return Context()


def detect() -> bool:
    device = Device()
    print("Found 1 CUDA device")
    print(
        f"id {device.id}: {device.name}, compute capability {'.'.join(map(str, device.compute_capability))}"
    )
    if device.simulated:
        print(f"Kernels run on {backends.choose(backends.AUTO).place()}: {gpu.missing()}")
    return True


def synchronize() -> None:
    if gpu.available():
        gpu.synchronize()


def close() -> None:
    """Waits for the device, which stays usable: other libraries in the process share its context."""
    synchronize()


def defer_cleanup() -> contextlib.nullcontext[None]:
    """Freeing memory never waits for the device here, so there is nothing to put off."""
    return contextlib.nullcontext()


def profile_start() -> None:
    """Tells an attached profiler, such as Nsight, to collect."""
    if gpu.available():
        driver.current().profile(True)


def profile_stop() -> None:
    if gpu.available():
        driver.current().profile(False)


@contextlib.contextmanager
def profiling() -> Iterator[None]:
    profile_start()
    try:
        yield
    finally:
        profile_stop()
