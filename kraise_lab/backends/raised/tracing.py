"""A raised function as a Python function of JAX arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from kraise_lab.ir import DType, Type
from kraise_lab.raising import Function, scheduled
from kraise_lab.raising.emit import Options, emit
from kraise_lab.raising.emit.named import convert
from kraise_lab.versions.of_jax import enable_x64


def traceable(function: Function) -> Callable[[Sequence[Any], Sequence[Any], Options], tuple[list[Any], Any]]:
    """It takes an array for each allocation and for each scalar, and gives the outputs and the faults.

    An output has the shape and the dtype of its array.
    """
    ready = scheduled(function)

    def run(arrays: Sequence[Any], scalars: Sequence[Any], options: Options) -> tuple[list[Any], Any]:
        with enable_x64(True):
            inputs: dict[Any, Any] = {
                tensor: _scalar(value, tensor.type)
                for tensor, value in zip(function.scalars.values(), scalars, strict=True)
            }
            inputs |= {tensor: _flattened(arrays[n], tensor.type) for n, tensor in function.arrays.items()}
            *outputs, failed = emit(ready, inputs, options)
            shaped = [
                _restored(flat, arrays[n].shape, arrays[n].dtype)
                for n, flat in zip(function.outputs, outputs, strict=True)
            ]
            return shaped, failed if function.faults else None

    run.__name__ = function.problem.program.name
    return run


def _scalar(value: Any, type: Type) -> Any:
    """From a number of any type, or from its bytes."""
    return lax.reshape(_reinterpreted(value, type.dtype), ()) if value.ndim else convert(value, type)


def _flattened(array: Any, type: Type) -> Any:
    if array.dtype.kind == "c":
        array = jnp.stack([array.real, array.imag], axis=-1)
    return _reinterpreted(lax.reshape(array, (array.size,)), type.dtype)


def _restored(flat: Any, shape: Sequence[int], dtype: DType) -> Any:
    if dtype.kind == "c":
        parts = lax.reshape(_reinterpreted(flat, np.finfo(dtype).dtype), (*shape, 2))
        return lax.complex(parts[..., 0], parts[..., 1])
    return lax.reshape(_reinterpreted(flat, dtype), shape)


def _reinterpreted(flat: Any, dtype: DType) -> Any:
    if flat.dtype == dtype:
        return flat
    if np.bool in (flat.dtype, dtype):
        return (
            _reinterpreted(flat.astype(np.uint8), dtype)
            if flat.dtype == np.bool
            else _reinterpreted(flat, np.dtype(np.uint8)) != 0
        )
    if (ratio := dtype.itemsize // flat.dtype.itemsize) > 1:
        flat = lax.reshape(flat, (flat.size // ratio, ratio))
    converted = lax.bitcast_convert_type(flat, dtype)
    return lax.reshape(converted, (math.prod(converted.shape),))


def specification(function: Function) -> tuple[list[Any], list[Any]]:
    """The shapes and dtypes of the arguments of ``traceable(function)``."""
    arrays = []
    for allocation, tensor in function.arrays.items():
        views = [view for view in function.problem.layout.views if view.allocation == allocation]
        plain = (
            len(views) == 1
            and views[0].dtype == tensor.type.dtype
            and math.prod(views[0].shape) == tensor.size
        )
        arrays.append(jax.ShapeDtypeStruct(views[0].shape if plain else tensor.shape, tensor.type.dtype))
    return arrays, [jax.ShapeDtypeStruct((), tensor.type.dtype) for tensor in function.scalars.values()]
