"""JAX, from 0.7.2."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
from jax import lax

enable_x64: Any = import_module("jax" if hasattr(jax, "enable_x64") else "jax.experimental").enable_x64


def _keep_types_of_numbers() -> None:
    """JAX 0.7 narrows a number that was traced under x64 when it meets it again outside, as in a derivative.

    Later versions keep its type, also on the way to several devices, where ``shard_map`` would fail or hang.
    """
    literals, dtypes, pxla = (
        import_module(f"jax._src.{name}") for name in ("literals", "dtypes", "interpreters.pxla")
    )
    place_as_given = pxla.shard_arg_handlers[literals.LiteralArray]

    def place_arrays(*arguments: Any) -> Any:
        with enable_x64(True):
            return place_as_given(*arguments)

    def place_numbers(numbers: Any, *places: Any) -> Any:
        return place_arrays([literals.LiteralArray(np.array(n, n.dtype), True) for n in numbers], *places)

    pxla.shard_arg_handlers[literals.LiteralArray] = place_arrays
    for typed in literals.literal_scalar_types:
        dtypes.canonicalize_value_handlers[typed] = lambda number: number
        pxla.shard_arg_handlers[typed] = place_numbers


if jax.__version_info__ < (0, 8):
    _keep_types_of_numbers()

HAS_FREE_CPU_BARRIERS = jax.__version_info__ < (0, 12)
"""These versions drop barriers after simplifying and before fusing."""
KEEPS_CPU_DIVISORS = (0, 12, 2) <= jax.__version_info__ < (0, 13)
"""These are known to leave a broadcast divisor alone."""
QUICK_TO_COMPILE = (
    {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
    if jax.__version_info__ < (0, 11)
    else {}
)
"""Options for a function that runs once. A later XLA may have dropped a name, and would refuse it."""


def cpu_barrier(arrays: Any) -> Any:
    """An older XLA simplifies again what it has not fused. It keeps a rounding that changes nothing."""
    hidden = lax.optimization_barrier(arrays)
    return hidden if jax.__version_info__ >= (0, 10) else jax.tree.map(_rounded_to_itself, hidden)


def _rounded_to_itself(x: Any) -> Any:
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    limits: Any = jnp.finfo(x.dtype)
    return lax.reduce_precision(x, limits.nexp, limits.nmant)


def varying_axes(array: Any) -> frozenset[str]:
    """The axes of a ``shard_map`` along which its shards differ."""
    kind: Any = jax.typeof(array)
    return frozenset(kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma)


def as_varying(array: Any, axes: tuple[str, ...]) -> Any:
    if hasattr(lax, "pcast"):
        return lax.pcast(array, axes, to="varying")
    return lax.pvary(array, axes)  # type: ignore[attr-defined]


def lowers_for_one_device(context: Any) -> bool:
    """Whether a lowering rule is at work for the default platform alone, with nothing to partition."""
    module = context.module_context
    is_default = [*module.platforms] == [jax.export.default_export_platform()]
    return is_default and getattr(module.axis_context, "num_devices", None) == 1


def cbrt(x: Any) -> Any:
    """An older XLA takes a power of a rounded third, which is far out for a large or a small float64."""
    root = lax.cbrt(x)
    if jax.__version_info__ >= (0, 10):
        return root
    better = root - (root - x / lax.optimization_barrier(root * root)) / 3
    return lax.select(lax.is_finite(better), better, root)
