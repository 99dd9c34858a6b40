"""Copies an array to, from or within the GPU, whatever its strides."""

from __future__ import annotations

import functools
import math

import numpy as np

from kraise_lab.gpu import driver, nvrtc, streams, vendor
from kraise_lab.gpu.allocation import empty
from kraise_lab.gpu.parameters import Parameters
from kraise_lab.gpu.views import DeviceView, address_of, stand_in
from kraise_lab.ir import Array, Geometry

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
        _copy_strided(views[0], views[1], stream)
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
def _copier(gpu: vendor.Driver, word: int) -> vendor.Function:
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
