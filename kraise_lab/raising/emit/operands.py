"""Making the operands of our own primitives agree, under ``vmap`` and ``shard_map``."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from kraise_lab.versions.of_jax import as_varying, varying_axes


def batched(arrays: Sequence[Any], dims: Sequence[int | None]) -> list[Any]:
    """Each with the dimension of a ``vmap`` first, whether or not it had one."""
    pairs = list(zip(arrays, dims, strict=True))
    size = next(array.shape[dim] for array, dim in pairs if dim is not None)
    return [
        lax.broadcast(array, [size]) if dim is None else jnp.moveaxis(array, dim, 0) for array, dim in pairs
    ]


def varying_alike(arrays: Sequence[Any], others: Iterable[Any] = ()) -> list[Any]:
    """The same arrays, each typed as varying over every mesh axis that any of them or of the others does."""
    union = frozenset().union(*map(varying_axes, [*arrays, *others]))
    missing = [tuple(sorted(union - varying_axes(array))) if union else () for array in arrays]
    return [as_varying(a, axes) if axes else a for a, axes in zip(arrays, missing, strict=True)]
