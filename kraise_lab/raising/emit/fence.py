"""A primitive that XLA does not fuse across. ``passes/fences.py`` says where it goes.

Up to JAX 0.11 the CPU back end fuses across ``optimization_barrier``, but never across a branch.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from kraise_lab.raising.algebra.terms import Axis, size_of
from kraise_lab.versions.of_jax import enable_x64

_fence = Primitive("fence")


def fence(array: Any, axes: Sequence[Axis] = ()) -> Any:
    """The identity. A flat array with an element for each point of ``axes`` is computed along them.

    A loop over the flat array would divide to find each point, and so could not use vectors.
    """
    if len(axes) > array.ndim and size_of(axes) == array.size:
        return lax.reshape(_fence.bind(lax.reshape(array, [axis.extent for axis in axes])), array.shape)
    return _fence.bind(array)


def _on_a_cpu(array: Any) -> Any:
    """Both arms hand the array on, so neither copies it. The barrier keeps them from being merged."""
    with enable_x64(True):
        return lax.cond(lax.optimization_barrier(np.False_), lax.optimization_barrier, lambda x: x, array)


_fence.def_impl(lambda array: array)
_fence.def_abstract_eval(lambda array: array)
ad.deflinear(_fence, lambda cotangent: [_fence.bind(cotangent)])
batching.defvectorized(_fence)
mlir.register_lowering(_fence, mlir.lower_fun(lax.optimization_barrier, multiple_results=False))
mlir.register_lowering(_fence, mlir.lower_fun(_on_a_cpu, multiple_results=False), "cpu")
