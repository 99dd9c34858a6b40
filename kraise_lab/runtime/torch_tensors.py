"""PyTorch, which is optional, and the ways to and from its tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.runtime.arguments import Shaped, accept, native_order, on_host, shape_alone
from kraise_lab.runtime.arrays import host_zeros

try:
    import torch as torch
except ImportError as error:
    raise BackendError(
        f"as_torch needs PyTorch, which cannot be imported: {error}", hint="pip install torch"
    ) from None

_HUGE = 4 << 20


def plain(tensor: Any) -> Any:
    """With its values in its memory, in C order. Gradients pass through."""
    return tensor.resolve_conj().resolve_neg().contiguous()


def blank(name: str, value: Any, device: Any) -> Any:
    """Zeros for an argument that is only a shape and a dtype, PyTorch's or NumPy's. Otherwise None."""
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], torch.dtype):
        shaped, dtype = shape_alone(name, (value[0], np.uint8)), value[1]
    else:
        shaped, dtype = shape_alone(name, value), None
    return shaped and zeros(shaped.shape, dtype or _dtype(name, shaped), device)


def zeros(shape: Sequence[int], dtype: Any, device: Any) -> Any:
    """NumPy asks for huge pages, without which the first write to a large array takes most of a launch."""
    if device.type != "cpu" or (size := math.prod(shape) * dtype.itemsize) < _HUGE:
        return torch.zeros(shape, dtype=dtype, device=device)
    return torch.from_numpy(host_zeros((size,), np.dtype(np.uint8))).view(dtype).view(shape).detach()


def cloned(tensor: Any) -> Any:
    if tensor.is_cuda or tensor.nbytes < _HUGE:
        return tensor.detach().clone()
    return zeros(tensor.shape, tensor.dtype, tensor.device).copy_(tensor.detach())


def copied(name: str, value: Any, device: Any) -> Any:
    """Another library's array as a tensor. Anything else is left as it is."""
    if not isinstance(value, np.ndarray) and getattr(value, "ndim", 0) == 0:
        return value
    array = on_host([accept(name, value)])[0]
    dtype = _dtype(name, Shaped(array.shape, array.dtype))
    array = np.array(array, native_order(array.dtype), order="C")
    # PyTorch does not know NumPy's bfloat16.
    return torch.from_numpy(array.view(np.int16) if dtype is torch.bfloat16 else array).view(dtype).to(device)


def _dtype(name: str, shaped: Shaped) -> Any:
    if not isinstance(dtype := getattr(torch, shaped.dtype.name, None), torch.dtype):
        raise LaunchError(
            f"argument `{name}` has the dtype {shaped.dtype}, which PyTorch's tensors cannot have",
            hint="pass an array of plain numbers",
        )
    return dtype


def keep(ctx: Any, operands: Sequence[Any]) -> None:
    """For ``kept``. PyTorch then notices a tensor that is changed in place meanwhile."""
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in operands))
    ctx.others = [None if isinstance(x, torch.Tensor) else x for x in operands]


def kept(ctx: Any) -> list[Any]:
    return [
        other if tensor is None else tensor
        for tensor, other in zip(ctx.saved_tensors, ctx.others, strict=True)
    ]
