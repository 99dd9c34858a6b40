"""The CUDA driver. It works in a device's primary context, which CuPy, PyTorch, Numba and JAX share."""

from __future__ import annotations

import contextlib
import importlib
import uuid
import weakref
from collections.abc import Callable
from typing import Any

from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.gpu import faults, nvrtc
from kraise_lab.gpu.nvrtc import Binary, Request
from kraise_lab.gpu.vendor import Device, OutOfMemory, poll
from kraise_lab.ir import Geometry

_USE_CPU = 'backend="cpu" runs kernels without one'
_NOT_FOUND, _NOT_READY = 500, 600

_SPARES_KEPT = 4
_LARGEST_SPARE = 64 << 20


def _open() -> Any:
    try:
        api = importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise BackendError(
            'backend="cuda" needs an NVIDIA GPU and the CUDA extra, which is not installed',
            hint=nvrtc.INSTALL_HINT,
        ) from None
    try:
        (status,) = api.cuInit(0)
    except (OSError, RuntimeError):
        raise BackendError(
            'backend="cuda" needs an NVIDIA GPU, and this machine has no NVIDIA driver', hint=_USE_CPU
        ) from None
    if status:
        raise BackendError(f"the NVIDIA driver finds no GPU that it can use ({status.name})", hint=_USE_CPU)
    return api


class NvidiaDriver:
    """Takes the GPU that the calling thread has chosen through another library, or else the first."""

    def __init__(self) -> None:
        self.api = _open()
        self.last_kernel: str | None = None
        status, handle = self.api.cuCtxGetDevice()
        self._handle = self._result("cuDeviceGet", self.api.cuDeviceGet(0)) if status else handle
        self.device = self._describe()
        runs, compiles = self.device.driver_version[0], nvrtc.version()[0]
        if compiles > runs:
            raise BackendError(
                f"the driver runs CUDA {runs}, and NVRTC is CUDA {compiles}",
                hint=f"update the driver, or {nvrtc.OLDER_HINT}",
            )
        self._architecture = nvrtc.architecture_for(self.device.compute_capability)
        self._context: int | None = None
        self._sizes: dict[int, int] = {}
        self._spares: dict[int, int] = {}
        """Allocations that were freed, by their size, oldest first."""

    def _describe(self) -> Device:
        ask = self._ask
        names = ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
        major, minor, count = map(self.property_of_device, names)
        name = ask("cuDeviceGetName", 256, self._handle).split(b"\0")[0].decode()
        version = divmod(ask("cuDriverGetVersion") // 10, 100)
        return Device(
            name, (major, minor), count, ask("cuDeviceTotalMem", self._handle), int(self._handle), version
        )

    def property_of_device(self, name: str) -> Any:
        if name == "uuid":
            return f"GPU-{uuid.UUID(bytes=bytes(self._ask('cuDeviceGetUuid', self._handle).bytes))}"
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}", None)
        return None if attribute is None else self._ask("cuDeviceGetAttribute", attribute, self._handle)

    def _ask(self, function: str, *args: Any) -> Any:
        """With no context."""
        return self._result(function, getattr(self.api, function)(*args))

    def _result(self, function: str, returned: tuple[Any, ...]) -> Any:
        if returned[0]:
            raise faults.describe(returned[0].name, function, self.last_kernel)
        return returned[1] if len(returned) == 2 else returned[1:]

    def attempt(self, function: str, *args: Any) -> Any:
        """Calls the driver in our context, from any thread. The status comes first in what it returns."""
        api = self.api
        if self._context is None:  # A context takes memory, so asking about the GPU does not make one.
            self._context = int(
                self._result("cuDevicePrimaryCtxRetain", api.cuDevicePrimaryCtxRetain(self._handle))
            )
        current = int(api.cuCtxGetCurrent()[1] or 0)
        if current == self._context:
            return getattr(api, function)(*args)
        api.cuCtxSetCurrent(self._context)
        try:
            return getattr(api, function)(*args)
        finally:
            if current:
                api.cuCtxSetCurrent(current)

    def call(self, function: str, *args: Any) -> Any:
        return self._result(function, self.attempt(function, *args))

    def release(self, function: str, *handles: Any) -> None:
        """For finalizers: after a fault every call fails, and there is nobody to tell."""
        with contextlib.suppress(BackendError):
            self.attempt(function, *handles)

    def _is_ready(self, function: str, handle: int) -> bool:
        returned = self.attempt(function, handle)
        if returned[0] != _NOT_READY:
            self._result(function, returned)
        return not returned[0]

    def compile(self, request: Request) -> Binary:
        return nvrtc.compile(request, self._architecture)

    def load(self, binary: Binary) -> NvidiaFunction:
        return NvidiaFunction(self, binary)

    def allocate(self, nbytes: int) -> int:
        if not (pointer := self._spares.pop(nbytes, 0)):
            try:
                pointer = int(self.call("cuMemAlloc", nbytes))
            except OutOfMemory:
                self._drop_spares(0)
                raise
        self._sizes[pointer] = nbytes
        return pointer

    def free(self, pointer: int) -> None:
        """The driver takes longer to allocate and free than most kernels do to run, so a few are kept."""
        if (nbytes := self._sizes.pop(pointer)) <= _LARGEST_SPARE:
            self.release("cuCtxSynchronize")
            if self._spares.setdefault(nbytes, pointer) == pointer:
                self._drop_spares(_SPARES_KEPT)
                return
        self.release("cuMemFree", pointer)

    def _drop_spares(self, kept: int) -> None:
        """With no lock, as a finalizer may run at any moment."""
        for nbytes in list(self._spares)[: -kept or None]:
            if pointer := self._spares.pop(nbytes, 0):
                self.release("cuMemFree", pointer)

    def can_reach(self, pointer: int) -> bool:
        attribute = self.api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        returned = self.attempt("cuPointerGetAttribute", attribute, pointer)
        if returned[0]:
            self.is_idle(0)  # Raises if the cause is an earlier fault.
        return not returned[0]

    def memory_info(self) -> tuple[int, int]:
        self._drop_spares(0)
        free, total = self.call("cuMemGetInfo")
        return free, total

    def copy(self, target: int, source: int, nbytes: int, stream: int) -> None:
        self.call("cuMemcpyAsync", target, source, nbytes, stream)

    def create_stream(self) -> int:
        return int(self.call("cuStreamCreate", 0))

    def destroy_stream(self, stream: int) -> None:
        self.release("cuStreamDestroy", stream)

    def is_idle(self, stream: int) -> bool:
        return self._is_ready("cuStreamQuery", stream)

    def synchronize(self, stream: int | None) -> None:
        poll(lambda: self.is_idle(stream or 0))
        # Only a blocking call makes the driver write out what kernels have printed.
        if stream is None:
            self.call("cuCtxSynchronize")
        else:
            self.call("cuStreamSynchronize", stream)

    def create_event(self, timing: bool) -> int:
        flags = 0 if timing else int(self.api.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        return int(self.call("cuEventCreate", flags))

    def destroy_event(self, event: int) -> None:
        self.release("cuEventDestroy", event)

    def record(self, event: int, stream: int) -> None:
        self.call("cuEventRecord", event, stream)

    def has_happened(self, event: int) -> bool:
        return self._is_ready("cuEventQuery", event)

    def wait(self, stream: int, event: int) -> None:
        self.call("cuStreamWaitEvent", stream, event, 0)

    def profile(self, collect: bool) -> None:
        self.call("cuProfilerStart" if collect else "cuProfilerStop")

    def milliseconds(self, start: int, end: int) -> float:
        return float(self.call("cuEventElapsedTime", start, end))


class NvidiaFunction:
    def __init__(self, driver: NvidiaDriver, binary: Binary) -> None:
        self._driver, self._binary = driver, binary
        self._module = driver.call("cuModuleLoadData", binary.image)
        weakref.finalize(self, driver.release, "cuModuleUnload", self._module).atexit = False
        self.handle = driver.call("cuModuleGetFunction", self._module, binary.entry.encode())

    def symbol(self, index: int) -> tuple[int, int] | None:
        name = self._binary.symbols[index].encode()
        if self._driver.attempt("cuModuleGetGlobal", self._module, name)[0] == _NOT_FOUND:
            return None
        pointer, nbytes = self._driver.call("cuModuleGetGlobal", self._module, name)
        return int(pointer), nbytes

    def launcher(self, name: str, geometry: Geometry, cooperative: bool) -> Callable[[int, int], None]:
        self._make_room(name, geometry)
        if cooperative:
            self._check_resident(name, geometry)
        driver, shape = self._driver, (*geometry.grid, *geometry.block, geometry.shared_bytes)
        function, extra = ("cuLaunchCooperativeKernel", ()) if cooperative else ("cuLaunchKernel", (0,))

        def launch(parameters: int, stream: int) -> None:
            driver.call(function, self.handle, *shape, stream, parameters, *extra)
            driver.last_kernel = name

        return launch

    def _attribute(self, name: str) -> Any:
        return getattr(self._driver.api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

    def _get(self, name: str) -> int:
        return int(self._driver.call("cuFuncGetAttribute", self._attribute(name), self.handle))

    def _make_room(self, name: str, geometry: Geometry) -> None:
        most = self._get("MAX_THREADS_PER_BLOCK")
        if geometry.threads_per_block > most:
            raise LaunchError(
                f"the block has {geometry.threads_per_block} threads, and the limit for `{name}` is {most}, "
                f"set by its launch bounds or its {self._get('NUM_REGS')} registers a thread",
                hint="use smaller blocks",
            )
        if geometry.shared_bytes > self._get("MAX_DYNAMIC_SHARED_SIZE_BYTES"):
            attribute = self._attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES")
            if self._driver.attempt("cuFuncSetAttribute", self.handle, attribute, geometry.shared_bytes)[0]:
                raise LaunchError(
                    f"{geometry.shared_bytes} bytes of dynamic and {self._get('SHARED_SIZE_BYTES')} of "
                    f"static shared memory pass the limit per block on {self._driver.device.name}"
                )

    def _check_resident(self, name: str, geometry: Geometry) -> None:
        arguments = (self.handle, geometry.threads_per_block, geometry.shared_bytes)
        each = self._driver.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", *arguments)
        most = each * self._driver.device.multiprocessors
        if geometry.blocks > most:
            raise LaunchError(
                f"`{name}` synchronises its grid, so all {geometry.blocks} blocks must run at once, "
                f"and the limit on {self._driver.device.name} is {most}",
                hint="launch fewer blocks, with a grid-stride loop",
            )
