"""Other libraries' GPU arrays, seen where they lie."""

from __future__ import annotations

import functools
import sys
from typing import Any

import ml_dtypes
import numpy as np

from kraise_lab.gpu import driver
from kraise_lab.gpu.views import LEGACY_STREAM, DeviceView, contiguous_strides
from kraise_lab.ir import DType
from kraise_lab.versions import of_cuda

_DLPACK_CUDA = (2, 13)  # Device memory, and managed memory.


def view_of(value: Any) -> DeviceView | None:
    """None for what is not in an NVIDIA GPU's memory. Raises ValueError if it is, but cannot be used."""
    if isinstance(value, DeviceView):
        return value
    if isinstance(value, _class("torch", "Tensor")):
        view = _from_torch(value) if value.is_cuda else None
    elif isinstance(value, _class("cupy", "ndarray")):
        view = _from_cupy(value)
    elif isinstance(value, _class("jax", "Array")):
        view = _from_jax(value)
    elif interface := getattr(value, "__cuda_array_interface__", None):
        view = from_interface(interface, value)
    elif hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_CUDA:
        view = _from_dlpack(value)
    else:
        return None
    if view and view.pointer % view.dtype.alignment:
        raise ValueError(f"its address is no multiple of {view.dtype.alignment}, as {view.dtype} needs")
    return view


def _class(module: str, name: str) -> Any:
    """Nothing can be a library's until something has imported it."""
    return getattr(sys.modules.get(module), name, ())


def _require_device(ordinal: int) -> None:
    ours = driver.current().device.ordinal
    if ordinal != ours:
        raise ValueError(f"it is on GPU {ordinal}, and this process runs its kernels on GPU {ours}")


def _stream(handle: int | None) -> int | None:
    return 0 if handle == LEGACY_STREAM else handle


@functools.cache
def _torch_dtype(dtype: object) -> DType:
    name = str(dtype).removeprefix("torch.")
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def _from_torch(tensor: Any) -> DeviceView:
    if tensor.requires_grad:
        raise ValueError("PyTorch records its gradient, and would not see the kernel; pass tensor.detach()")
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("its memory does not hold its values; pass tensor.resolve_conj().resolve_neg()")
    ordinal, dtype = tensor.get_device(), _torch_dtype(tensor.dtype)
    _require_device(ordinal)
    torch = sys.modules["torch"]
    # The public route makes an object each time, which would double the cost of a launch.
    raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    stream = raw_stream(ordinal) if raw_stream else torch.cuda.current_stream(ordinal).cuda_stream
    strides = tuple([step * dtype.itemsize for step in tensor.stride()])
    return DeviceView(tensor.data_ptr(), tuple(tensor.shape), strides, dtype, tensor, stream=_stream(stream))


def _from_cupy(array: Any) -> DeviceView:
    memory = array.data
    if memory.ptr:
        _require_device(memory.device_id)
    stream = sys.modules["cupy"].cuda.get_current_stream().ptr
    return DeviceView(memory.ptr, array.shape, array.strides, array.dtype, array, stream=_stream(stream))


def _from_jax(array: Any) -> DeviceView | None:
    """With no native back end, or over several devices, it is left to go through the host."""
    device, *others = array.devices()
    if others or device.platform != "gpu" or driver.missing():
        return None
    if device.local_hardware_id != driver.current().device.ordinal:
        return None
    pointer = array.block_until_ready().unsafe_buffer_pointer()
    strides = contiguous_strides(array.shape, array.dtype)
    return DeviceView(pointer, array.shape, strides, array.dtype, array, readonly=True, borrowed=True)


def from_interface(interface: dict[str, Any], owner: object) -> DeviceView:
    if interface.get("mask") is not None:
        raise ValueError("it has a mask, which a kernel would ignore")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V":
        dtype = np.dtype(getattr(owner, "dtype", None) or interface.get("descr") or dtype)
    shape, (pointer, readonly) = tuple(interface["shape"]), interface["data"]
    strides = tuple(interface.get("strides") or contiguous_strides(shape, dtype))
    return DeviceView(pointer or 0, shape, strides, dtype, owner, readonly, _stream(interface.get("stream")))


def _from_dlpack(value: Any) -> DeviceView:
    _require_device(value.__dlpack_device__()[1])
    shared = of_cuda.strided_view(value, LEGACY_STREAM)
    shape, dtype = tuple(shared.shape), np.dtype(shared.dtype)
    strides = tuple(step * dtype.itemsize for step in shared.strides or ()) or contiguous_strides(
        shape, dtype
    )
    return DeviceView(shared.ptr, shape, strides, dtype, shared, shared.readonly, stream=0, borrowed=True)
