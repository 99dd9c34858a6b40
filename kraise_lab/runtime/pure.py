"""A launch as a pure function of JAX arrays."""

from __future__ import annotations

import difflib
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kraise_lab import backends, gpu
from kraise_lab.backends.raised.failures import unless_failed
from kraise_lab.backends.values import leaves
from kraise_lab.check import Report
from kraise_lab.errors import BackendError, LaunchError
from kraise_lab.ir import Type
from kraise_lab.runtime import checking, scalars
from kraise_lab.runtime.arguments import (
    Item,
    Shaped,
    accept,
    describe,
    fingerprint,
    is_jax,
    is_tracer,
    on_host,
)
from kraise_lab.runtime.arrays import DeviceArray, host_zeros
from kraise_lab.runtime.binding import ENABLE_X64, Binding, Parameter
from kraise_lab.runtime.settings import Settings, natural
from kraise_lab.runtime.specialisation import Specialisation, specialisation_of
from kraise_lab.runtime.template import Template
from kraise_lab.runtime.verdicts import Context, Verdict
from kraise_lab.versions.of_jax import enable_x64


def pure_function(
    template: Template,
    settings: Settings,
    outputs: str | Sequence[str] | None,
    max_trips: int | None,
) -> Callable[..., Any]:
    wanted = _output_positions(template, outputs)
    bound = None if max_trips is None else natural("max_trips", max_trips)
    settings = settings._replace(backend=backends.under_jax(settings.backend))
    if reason := backends.choose(settings.backend).missing():
        raise BackendError(reason)
    canonical = partial(_canonical, template.language == "cuda" or bool(template.declared))

    def function(*args: Any, **keywords: Any) -> Any:
        args = template.positional(args, keywords)
        args = tuple(map(canonical, template.parameter_names, args))
        items = list(map(_described, template.parameter_names, args))
        key = (settings, *map(fingerprint, items))
        narrowed = jax.dtypes.canonicalize_dtype(np.float64) != np.float64
        specialisation = specialisation_of(template, settings, key, items, needs_ir=True, narrowed=narrowed)
        binding = specialisation.binding
        positions = binding.written if wanted is None else _arrays_at(binding, wanted)
        results = (
            {}
            if specialisation.is_empty
            else _apply(specialisation, args, items, bool(settings.check), bound)
        )
        results = _narrowed(binding, {n: results[n] for n in positions if n in results})
        # An array that is not written is copied, or the result would be the caller's own NumPy array.
        chosen = tuple(
            jnp.reshape(results[n], jnp.shape(args[n])) if n in results else jnp.array(args[n])
            for n in positions
        )
        return chosen[0] if isinstance(outputs, str) else chosen

    function.__name__ = function.__qualname__ = template.name
    function.__doc__ = template.__doc__
    # With the parameters' names, jit's static_argnames works.
    function.__signature__ = _signature(template)  # type: ignore[attr-defined]
    return function


def _signature(template: Template) -> inspect.Signature | None:
    if template.py_func:
        return inspect.signature(template.py_func)
    try:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in template.parameter_names])
    except ValueError:  # C++ allows names that Python does not, such as `in` and `lambda`.
        return None


def _output_positions(template: Template, outputs: object) -> tuple[int, ...] | None:
    if outputs is None:
        return None
    template.refresh()
    names = outputs if isinstance(outputs, tuple | list) else [outputs]
    for name in names:
        if not isinstance(name, str) or name not in template.parameter_names:
            close = difflib.get_close_matches(str(name), template.parameter_names, n=1)
            raise LaunchError(
                f"`outputs` takes names of parameters, and {name!r} is not one of "
                f"{template.name}({', '.join(template.parameter_names)})",
                hint=f"did you mean {close[0]!r}?" if close else None,
            )
    return tuple(map(template.parameter_names.index, names))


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
    if is_jax(value) or _is_traced(value):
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


def _is_traced(value: Any) -> bool:
    return any(map(is_tracer, _flat(value)))


def _described(name: str, value: Any) -> Item:
    """Only a scalar keeps its value: it may be compiled in."""
    if getattr(value, "ndim", 0):
        if not all(isinstance(extent, int) for extent in value.shape):
            raise LaunchError(
                f"argument `{name}` has a symbolic shape, and a kernel is raised for fixed ones"
            )
        return Shaped(tuple(value.shape), np.dtype(value.dtype))
    return describe(name, value) if _is_traced(value) else on_host([accept(name, value)])[0]


def _arrays_at(binding: Binding, positions: tuple[int, ...]) -> tuple[int, ...]:
    for position in positions:
        if position not in binding.arrays:
            name = binding.parameters[position].name
            raise LaunchError(f"`outputs` names `{name}`, which is a scalar: a kernel writes only arrays")
    return positions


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
        elif _is_traced(arg):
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
            filled[position] = host_zeros(item.shape, item.dtype)
        elif position in binding.arrays:
            filled[position] = np.array(args[position], order="C")  # A copy, as arguments never alias.
    geometry, whole = specialisation.job.geometry, specialisation.always_checks
    return checking.check_before_running(binding, geometry, filled, whole=whole, unknown=unknown)


def _is_known(value: Any) -> bool:
    """Data that other processes hold is as unknown as data that is being traced."""
    return not _is_traced(value) and not (is_jax(value) and value.ndim and not value.is_fully_addressable)


def _traced_scalar(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_flat(value))
    return value.astype(dtype) if jax.dtypes.canonicalize_dtype(dtype) == dtype else value
