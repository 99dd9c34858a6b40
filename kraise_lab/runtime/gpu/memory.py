"""Allocating GPU memory, and copying arrays to, from and within it."""

from __future__ import annotations

import functools
import gc
import math
import sys
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kraise_lab.errors import BackendError
from kraise_lab.ir import Array, DType, Geometry, layout_of
from kraise_lab.native import driver, nvrtc
from kraise_lab.runtime.gpu import streams
from kraise_lab.runtime.gpu.parameters import Parameters
from kraise_lab.runtime.gpu.views import DeviceView, address_of, contiguous_strides, stand_in

_GIB = 1 << 30
_MAX_AXES = 65  # NumPy's limit, and one for the words of an element.
_COPY_THREADS, _COPY_BLOCKS = 256, 1 << 16
_COPY_KERNEL = f"""
struct Axes {{ long long extent[{_MAX_AXES}], to[{_MAX_AXES}], from[{_MAX_AXES}]; }};
template <class Word>
__global__ void copy(char* to, const char* from, long long words, int rank, Axes axes) {{
    for (long long n = blockIdx.x * blockDim.x + threadIdx.x; n < words; n += gridDim.x * blockDim.x) {{
        long long rest = n, to_offset = 0, from_offset = 0;
        for (int axis = rank - 1; axis >= 0; rest /= axes.extent[axis--]) {{
            to_offset += rest % axes.extent[axis] * axes.to[axis];
            from_offset += rest % axes.extent[axis] * axes.from[axis];
        }}
        *(Word*)(to + to_offset) = *(const Word*)(from + from_offset);
    }}
}}
"""
_WORDS = {1: "char", 2: "short", 4: "int", 8: "long long"}


class Allocation:
    """Goes back to the driver as soon as nothing refers to it: we keep no pool that could starve JAX."""

    def __init__(self, nbytes: int) -> None:
        gpu = driver.current()
        try:
            self.pointer = _allocate(gpu, max(nbytes, 1))
            self._finalizer: Any = weakref.finalize(self, gpu.free, self.pointer)
        except driver.OutOfMemory:
            loan = _borrow_from_jax(gpu, nbytes)
            self.pointer = loan.unsafe_buffer_pointer()
            self._finalizer = weakref.finalize(self, _return_to_jax, gpu, loan)
        self._finalizer.atexit = False

    def abandon(self) -> None:
        """For memory under a kernel that may never end, where freeing would wait for it."""
        self._finalizer.detach()


def _allocate(gpu: driver.Driver, nbytes: int) -> int:
    try:
        return gpu.allocate(nbytes)
    except driver.OutOfMemory:
        gc.collect()
        return gpu.allocate(nbytes)


def _borrow_from_jax(gpu: driver.Driver, nbytes: int) -> Any:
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
    raise driver.OutOfMemory(
        f"the GPU has no room for {nbytes / _GIB:.2f} GiB: {free / _GIB:.2f} of {total / _GIB:.2f} GiB are "
        "free. No restart is needed.\nhelp: delete device arrays that are no longer needed, and empty the "
        "pools of other libraries, as torch.cuda.empty_cache() does"
    )


def _return_to_jax(gpu: driver.Driver, loan: Any) -> None:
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


def to_host(view: DeviceView, stream: int = 0) -> Array:
    array = np.empty(view.shape, view.dtype, "F" if np.isfortran(view.stand_in()) else "C")
    copy(array, view, stream)
    return array


def copy(target: Array | DeviceView, source: Array | DeviceView, stream: int = 0) -> None:
    """They have one shape and dtype. A copy to or from the host has ended when this returns."""
    if not target.size:
        return
    if isinstance(target, np.ndarray) and isinstance(source, np.ndarray):
        target[...] = source
        return
    views = [array for array in (target, source) if isinstance(array, DeviceView)]
    others = streams.acquire(views, stream)
    if len(views) == 2 and np.may_share_memory(stand_in(target), stand_in(source)):
        _copy_through(empty(target.shape, target.dtype), target, source, stream)
    elif _is_one_run(stand_in(target), stand_in(source)):
        _copy_bytes(address_of(target), address_of(source), target.nbytes, stream, wait=len(views) < 2)
    elif len(views) == 2:
        _copy_strided(*views, stream)
    else:
        (view,) = views
        flags = view.stand_in().flags
        if flags.c_contiguous or flags.f_contiguous:
            between = np.empty(view.shape, view.dtype, "C" if flags.c_contiguous else "F")
            _copy_through(between, target, source, stream)
        else:
            _copy_through(empty(view.shape, view.dtype), target, source, stream)
    streams.release(others, stream)
    if any(view.borrowed for view in views):
        driver.current().synchronize(stream)


def _is_one_run(a: Array, b: Array) -> bool:
    return (a.flags.c_contiguous and b.flags.c_contiguous) or (a.flags.f_contiguous and b.flags.f_contiguous)


def _copy_through(
    between: Array | DeviceView, target: Array | DeviceView, source: Array | DeviceView, stream: int
) -> None:
    copy(between, source, stream)
    copy(target, between, stream)


def _copy_bytes(target: int, source: int, nbytes: int, stream: int, wait: bool) -> None:
    gpu = driver.current()
    if wait:  # The copy would wait for earlier kernels by itself, but could not be interrupted.
        gpu.synchronize(stream)
    gpu.copy(target, source, nbytes, stream)
    if wait:
        gpu.synchronize(stream)


@functools.cache
def _copier(gpu: driver.Driver, word: int) -> driver.Function:
    return gpu.load(gpu.compile(nvrtc.Request(_COPY_KERNEL, f"copy<{_WORDS[word]}>")))


def _copy_strided(target: DeviceView, source: DeviceView, stream: int) -> None:
    size = target.dtype.itemsize
    word = math.gcd(8, size, target.pointer, source.pointer, *target.strides, *source.strides)
    rank, words = target.ndim + 1, target.nbytes // word
    axes = np.zeros((3, _MAX_AXES), np.int64)
    axes[:, :rank] = (*target.shape, size // word), (*target.strides, word), (*source.strides, word)
    values = (
        np.uint64(target.pointer),
        np.uint64(source.pointer),
        np.int64(words),
        np.int32(rank),
        np.void(axes.tobytes()),
    )
    parameters = Parameters.of(values)
    geometry = Geometry((min(-(-words // _COPY_THREADS), _COPY_BLOCKS), 1, 1), (_COPY_THREADS, 1, 1))
    _copier(driver.current(), word).launcher("copy", geometry, False)(parameters.table, stream)


class Twins:
    """Copies of some arrays, all on the host or all on the GPU, that are strided and overlap as they do.

    The originals lie on one side too. Whole spans move, gaps included.
    """

    def __init__(self, originals: Sequence[Array | DeviceView], on_device: bool, stream: int = 0) -> None:
        shapes = list(map(stand_in, originals))
        layout = layout_of(shapes)
        self._spans: list[Any] = [
            empty((size,), np.dtype(np.uint8)) if on_device else np.empty(size, np.uint8)
            for size in layout.sizes
        ]
        self.arrays: list[Any] = []
        for place in layout.views:
            span = self._spans[place.allocation]
            if on_device:
                twin = replace(
                    span,
                    pointer=span.pointer + place.offset,
                    shape=place.shape,
                    strides=place.strides,
                    dtype=place.dtype,
                )
            else:
                twin = place.of(span)
            self.arrays.append(twin)
        self._originals = list(originals)
        self.refill(range(len(originals)), stream)

    def refill(self, which: Sequence[int], stream: int = 0) -> None:
        for index in which:
            original, twin = self._originals[index], self.arrays[index]
            if isinstance(original, np.ndarray) and isinstance(twin, np.ndarray):
                twin[...] = original
            elif original.size:
                copy(_span_of(twin), _span_of(original), stream)

    def abandon(self) -> None:
        for span in self._spans:
            if isinstance(span, DeviceView) and isinstance(span.owner, Allocation):
                span.owner.abandon()


def _span_of(array: Array | DeviceView) -> Array | DeviceView:
    """All the bytes from the lowest of an array's to the highest."""
    low, high = byte_bounds(stand_in(array))
    span = DeviceView(low, (high - low,), (1,), np.dtype(np.uint8))
    if isinstance(array, DeviceView):
        return replace(array, pointer=low, shape=span.shape, strides=span.strides, dtype=span.dtype)
    return span.stand_in()  # The address is the host's, so this one may be read.


def mirror(items: Sequence[Any], stream: int = 0) -> list[Any]:
    """The items, with a copy on the host in place of each array on the GPU."""
    positions = [position for position, item in enumerate(items) if isinstance(item, DeviceView)]
    mirrored = list(items)
    if positions:
        twins = Twins([items[position] for position in positions], on_device=False, stream=stream)
        for position, twin in zip(positions, twins.arrays, strict=True):
            mirrored[position] = twin
    return mirrored
