"""A launch as a pure function of JAX arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from kraise_lab import backends, gpu
from kraise_lab.backends.raised.failures import unless_failed
from kraise_lab.backends.values import leaves
from kraise_lab.check import Report
from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.ir import Type
from kraise_lab.runtime import checking, defaults, scalars, sizing
from kraise_lab.runtime.arguments import (
    Item,
    Shaped,
    accept,
    describe,
    fingerprint,
    is_jax,
    is_tracer,
    on_host,
    shape_alone,
)
from kraise_lab.runtime.arrays import DeviceArray, host_zeros
from kraise_lab.runtime.binding import ENABLE_X64, Binding, Parameter
from kraise_lab.runtime.functional import Launchable, refuse_blank_inputs
from kraise_lab.runtime.settings import natural, settled
from kraise_lab.runtime.specialisation import Specialisation, specialisation_of
from kraise_lab.runtime.verdicts import Context, Verdict
from kraise_lab.versions.of_jax import enable_x64

_MOST_FILLED = 32 << 20


class Pure:
    """A launch under the defaults that held when it was made."""

    def __init__(self, launch: Launchable, max_trips: int | None) -> None:
        self.kernel = kernel = launch.kernel
        self.max_trips = None if max_trips is None else natural("max_trips", max_trips)
        self._defaults = defaults.current
        backend = backends.under_jax(settled(launch.wishes, self._defaults).backend)
        if reason := backends.choose(backend).missing():
            raise BackendError(reason)
        self._wishes = launch.wishes._replace(backend=backend)
        self._declares_types = kernel.language == "cuda" or bool(kernel.declared)

    def call(self, args: Sequence[Any]) -> Call:
        """``args`` are from ``positional``."""
        kernel, names, given, blanks = self.kernel, self.kernel.parameter_names, list(args), []
        for position, arg in enumerate(args):
            if is_jax(arg) and isinstance(arg.dtype, np.dtype):
                continue
            if blank := shape_alone(names[position], arg):
                blanks.append(position)
                arg = jnp.zeros(blank.shape, jax.dtypes.canonicalize_dtype(blank.dtype))
            given[position] = _canonical(self._declares_types, names[position], arg)
        settings = settled(sizing.fitted(self._wishes, kernel, given), self._defaults)
        items = list(map(_described, names, given))
        key = (settings, *map(fingerprint, items))
        narrowed = jax.dtypes.canonicalize_dtype(np.float64) != np.float64
        specialisation = specialisation_of(kernel, settings, key, items, needs_ir=True, narrowed=narrowed)
        refuse_blank_inputs(specialisation.binding, blanks)
        return Call(specialisation, given, items, bool(settings.check), self.max_trips)


class Call(NamedTuple):
    specialisation: Specialisation
    args: Sequence[Any]
    items: Sequence[Item]
    check: bool
    max_trips: int | None

    @property
    def binding(self) -> Binding:
        return self.specialisation.binding

    def results(self, positions: Sequence[int]) -> tuple[jax.Array, ...]:
        """The final values of these arrays."""
        results = {} if self.specialisation.is_empty else _apply(*self)
        results = _narrowed(self.binding, {n: results[n] for n in positions if n in results})
        # An array that is not written is copied, or the result would be the caller's own NumPy array.
        return tuple(
            jnp.reshape(results[n], jnp.shape(self.args[n])) if n in results else jnp.array(self.args[n])
            for n in positions
        )


def _canonical(declares_types: bool, name: str, value: Any) -> Any:
    """Arguments take the dtypes that ``jax.jit`` would give them, unless that would change the kernel's own.

    So a number waits for the type that the kernel declares, and a kernel that takes its types from its
    arguments keeps their 64-bit integers.
    """
    if is_jax(value) and not isinstance(value.dtype, np.dtype):
        raise LaunchError(
            f"argument `{name}` has the dtype {value.dtype}, which only JAX knows",
            hint=f"for a random key, pass jax.random.key_data({name})",
        )
    if is_jax(value) or is_traced(value):
        return value
    item = accept(name, value)
    if isinstance(item, gpu.DeviceView):
        item = on_host([item])[0]
    if not (isinstance(item, np.ndarray) or (isinstance(item, np.inexact) and not declares_types)):
        return item
    if item.dtype.kind in "OSUTMm" or item.dtype.fields is not None:
        raise LaunchError(
            f"argument `{name}` has the dtype {item.dtype}, which JAX's arrays cannot have",
            hint="pass an array of plain numbers",
        )
    dtype = jax.dtypes.canonicalize_dtype(item.dtype.newbyteorder("="))
    with np.errstate(over="ignore"):
        narrowed = item.astype(dtype, copy=isinstance(value, DeviceArray))
    if dtype.itemsize < item.itemsize and not _survives(item, narrowed):
        raise LaunchError(
            f"argument `{name}` holds {item.dtype} values that do not fit {dtype}, and x64 is off",
            hint=ENABLE_X64,
        )
    return (
        narrowed
        if declares_types or dtype.kind not in "iu"
        else narrowed.astype(item.dtype.newbyteorder("="), copy=False)
    )


def _survives(wide: Any, narrowed: Any) -> bool:
    if wide.dtype.kind in "iu":
        return np.array_equal(wide, narrowed)
    return np.array_equal(np.isfinite(wide), np.isfinite(narrowed))


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from _flat(part)
    else:
        yield value


def is_traced(value: Any) -> bool:
    return any(map(is_tracer, _flat(value)))


def _described(name: str, value: Any) -> Item:
    """Only a scalar keeps its value: it may be compiled in."""
    if getattr(value, "ndim", 0):
        if not all(isinstance(extent, int) for extent in value.shape):
            raise LaunchError(
                f"argument `{name}` has a symbolic shape, and a kernel is raised for fixed ones"
            )
        return Shaped(tuple(value.shape), np.dtype(value.dtype))
    return describe(name, value) if is_traced(value) else on_host([accept(name, value)])[0]


def _apply(
    specialisation: Specialisation,
    args: Sequence[Any],
    items: Sequence[Item],
    check: bool,
    max_trips: int | None,
) -> dict[int, jax.Array]:
    binding = specialisation.binding
    values = binding.values(items)
    verdict = Verdict()
    if check:
        unknown = frozenset(position for position, arg in enumerate(args) if not _is_known(arg))
        verdict = specialisation.check_if_new(
            values, Context(unknown=unknown), lambda: _check(specialisation, args, items, unknown)
        )
    static = specialisation.static(values)
    misfits: list[tuple[Any, LaunchError]] = []
    for position, (arg, parameter) in enumerate(zip(args, binding.parameters, strict=True)):
        if parameter.is_array:
            is_pointer = binding.template.language == "cuda"
            values[position] = jnp.reshape(arg, math.prod(arg.shape)) if is_pointer else jnp.asarray(arg)
        elif is_traced(arg):
            misfits += _misfits(parameter, arg)
            values[position] = _traced_scalar(arg, parameter.dtype)
    wide = [n for n in binding.arrays if n < len(args) and values[n].dtype.itemsize < items[n].dtype.itemsize]
    with enable_x64(True) if wide else nullcontext():
        for position in wide:
            values[position] = values[position].astype(items[position].dtype)
        results = specialisation.backend_for(verdict).apply(specialisation.job, values, static, max_trips)
    return _unless(misfits, results)


def _unless(failures: Sequence[tuple[Any, LaunchError]], results: dict[int, Any]) -> dict[int, jax.Array]:
    if not failures:
        return results
    flags, errors = zip(*failures, strict=True)
    return unless_failed(results, jnp.stack(flags), errors)


def _misfits(parameter: Parameter, value: Any) -> Iterator[tuple[Any, LaunchError]]:
    """For each integer that may not fit its field, whether it does not, and what to say then."""
    for number, (_, wanted) in zip(_flat(value), leaves(parameter.dtype), strict=False):
        if not is_tracer(number):
            given = scalars.plain_number(parameter.name, number) if isinstance(number, int) else number
            scalars.converter(parameter.name, np.asarray(given).dtype, wanted)(given)
        elif wanted.kind in "biu" and not np.can_cast(number.dtype, wanted):
            (low, high), (least, most) = Type.of(wanted).limits, Type.of(number.dtype).limits
            low, high = (number.dtype.type(limit) for limit in (max(low, least), min(high, most)))
            error = scalars.misfit(parameter.name, f"an integer outside {low} to {high}", wanted)
            yield (number < low) | (number > high), error


def _narrowed(binding: Binding, results: dict[int, Any]) -> dict[int, jax.Array]:
    """With x64 off, 64-bit integers leave in 32 bits, if they fit."""
    failures, narrowed = [], dict(results)
    for position, result in results.items():
        if (dtype := jax.dtypes.canonicalize_dtype(result.dtype)) != result.dtype:
            with enable_x64(True):
                narrowed[position] = result.astype(dtype)
                differs = (narrowed[position].astype(result.dtype) != result).any()
            name = binding.parameters[position].name
            problem = f"the kernel leaves {result.dtype} values in `{name}` that do not fit {dtype}"
            failures.append((differs, LaunchError(f"{problem}, and x64 is off", hint=ENABLE_X64)))
    return _unless(failures, narrowed)


def _check(
    specialisation: Specialisation, args: Sequence[Any], items: Sequence[Item], unknown: frozenset[int]
) -> Report:
    binding, filled = specialisation.binding, list(items)
    for position, item in enumerate(items):
        if position in unknown:
            filled[position] = made_up = host_zeros(item.shape, item.dtype)
            # A store under `if x > 0` must happen, for the check to see that too few threads reach it.
            if jnp.issubdtype(item.dtype, jnp.floating) and made_up.nbytes <= _MOST_FILLED:
                made_up[...] = 1
        elif position in binding.arrays:
            filled[position] = np.array(args[position], order="C")  # A copy, as arguments never alias.
    geometry, whole = specialisation.job.geometry, specialisation.always_checks
    return checking.check_before_running(binding, geometry, filled, whole=whole, unknown=unknown)


def _is_known(value: Any) -> bool:
    """Data that other processes hold is as unknown as data that is being traced."""
    return not is_traced(value) and not (is_jax(value) and value.ndim and not value.is_fully_addressable)


def _traced_scalar(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_flat(value))
    return value.astype(dtype) if jax.dtypes.canonicalize_dtype(dtype) == dtype else value
