"""A launch as a pure function of JAX arrays."""

from __future__ import annotations

import difflib
import inspect
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from kraise_lab import analysis, gpu
from kraise_lab.backends import raised
from kraise_lab.errors import LaunchError
from kraise_lab.runtime import checking, targets
from kraise_lab.runtime.arguments import Item, Shaped, accept, describe, is_jax, is_tracer, on_host
from kraise_lab.runtime.arrays import DeviceArray, host_zeros
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.executor import fingerprint
from kraise_lab.runtime.integers import Integers
from kraise_lab.runtime.settings import Settings, natural

if TYPE_CHECKING:
    from kraise_lab.runtime.kernel import Kernel

_ENABLE_X64 = 'call jax.config.update("jax_enable_x64", True), or use `with jax.enable_x64(True):`'
_ADVICE_TO_WIDEN = re.compile(r"help: .*astype\(np\.(float64|u?int64|complex128)\).*")


def pure_function(
    kernel: Kernel,
    settings: Settings,
    check: bool,
    outputs: str | Sequence[str] | None,
    max_trips: int | None,
) -> Callable[..., Any]:
    wanted = _output_positions(kernel, outputs)
    bound = None if max_trips is None else natural("max_trips", max_trips)
    native = settings.backend == "cuda"
    if native:
        targets.require_gpu()
    else:
        settings = settings._replace(backend="xla")

    def function(*args: Any, **keywords: Any) -> Any:
        args = tuple(map(_canonical, kernel.parameter_names, kernel.positional(args, keywords)))
        call = _specialised(kernel, settings, args)
        positions = call.binding.written if wanted is None else call.arrays_at(wanted)
        if check:
            call.check(args)
        results = call.apply(args, native, bound)
        # An array that is not written is copied, or the result would be the caller's own NumPy array.
        chosen = tuple(
            jnp.reshape(results[n], jnp.shape(args[n])) if n in results else jnp.array(args[n])
            for n in positions
        )
        return chosen[0] if isinstance(outputs, str) else chosen

    function.__name__ = function.__qualname__ = kernel.name
    function.__doc__ = kernel.__doc__
    # With the parameters' names, jit's static_argnames works.
    function.__signature__ = _signature(kernel)  # type: ignore[attr-defined]
    return function


def _signature(kernel: Kernel) -> inspect.Signature | None:
    if kernel.py_func:
        return inspect.signature(kernel.py_func)
    try:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in kernel.parameter_names])
    except ValueError:  # C++ allows names that Python does not, such as `in` and `lambda`.
        return None


def _output_positions(kernel: Kernel, outputs: object) -> tuple[int, ...] | None:
    if outputs is None:
        return None
    names = outputs if isinstance(outputs, tuple | list) else [outputs]
    for name in names:
        if not isinstance(name, str) or name not in kernel.parameter_names:
            close = difflib.get_close_matches(str(name), kernel.parameter_names, n=1)
            raise LaunchError(
                f"`outputs` takes names of parameters, and {name!r} is not one of "
                f"{kernel.name}({', '.join(kernel.parameter_names)})"
                + (f"\nhelp: did you mean {close[0]!r}?" if close else "")
            )
    return tuple(map(kernel.parameter_names.index, names))


def _canonical(name: str, value: Any) -> Any:
    """Arrays take the dtypes that ``jax.jit`` would give them, so that jit changes nothing."""
    if is_jax(value) and not isinstance(value.dtype, np.dtype):
        raise LaunchError(
            f"argument `{name}` has the dtype {value.dtype}, which only JAX knows\n"
            f"help: for a random key, pass jax.random.key_data({name})"
        )
    if is_jax(value) or _is_traced(value):
        return value
    item = accept(name, value)
    if isinstance(item, gpu.DeviceView):
        item = on_host([item])[0]
    if not isinstance(item, np.ndarray | np.inexact):
        return item
    if item.dtype.kind in "OSUTMm" or item.dtype.fields is not None:
        raise LaunchError(
            f"argument `{name}` has the dtype {item.dtype}, which JAX's arrays cannot have\n"
            "help: pass an array of plain numbers"
        )
    dtype = jax.dtypes.canonicalize_dtype(item.dtype.newbyteorder("="))
    with np.errstate(over="ignore"):
        narrowed = item.astype(dtype, copy=isinstance(value, DeviceArray))
    if dtype.itemsize < item.itemsize and not _survives(item, narrowed):
        raise LaunchError(
            f"argument `{name}` holds {item.dtype} values that do not fit {dtype}, and x64 is off\n"
            f"help: {_ENABLE_X64}"
        )
    return narrowed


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


def _specialised(kernel: Kernel, settings: Settings, args: Sequence[Any]) -> _Call:
    items = list(map(_described, kernel.parameter_names, args))
    key = (_Call, settings, *map(fingerprint, items))
    kernel.refresh()
    with kernel.lock:
        call: _Call = kernel.specialisations.get(key) or _Call(kernel, settings, items)
        kernel.specialisations[key] = call
    return call


class _Call:
    """The function on arguments of fixed types and shapes."""

    def __init__(self, kernel: Kernel, settings: Settings, items: Sequence[Item]) -> None:
        self.settings = settings
        try:
            self.binding = Binding(kernel, items)
        except LaunchError as error:
            if jax.dtypes.canonicalize_dtype(np.float64) == np.float64:
                raise
            # A wider array would only be narrowed again.
            advice = f"help: JAX narrows 64-bit arrays while x64 is off; {_ENABLE_X64}"
            raise LaunchError(_ADVICE_TO_WIDEN.sub(advice, str(error))) from None
        self.geometry = targets.geometry_of(settings, self.binding)
        self._integers = Integers(analysis.static_integers(self.binding.program))

    def arrays_at(self, positions: tuple[int, ...]) -> tuple[int, ...]:
        for position in positions:
            if position not in self.binding.arrays:
                name = self.binding.parameters[position].name
                raise LaunchError(f"`outputs` names `{name}`, which is a scalar: a kernel writes only arrays")
        return positions

    def check(self, args: Sequence[Any]) -> None:
        if self.settings.is_empty:
            return
        unknown = frozenset(position for position, arg in enumerate(args) if not _is_known(arg))
        values = self.binding.values(self._items(args))
        with self.binding.kernel.lock:
            self._integers.observe(values)
            self._integers.check_if_new(values, [unknown], lambda: self._check(args, unknown))

    def _check(self, args: Sequence[Any], unknown: frozenset[int]) -> None:
        items = self._items(args)
        for position, item in enumerate(items):
            if position in unknown:
                items[position] = host_zeros(item.shape, item.dtype)
            elif position in self.binding.arrays:
                items[position] = np.array(args[position], order="C")  # A copy, as arguments never alias.
        checking.check_before_running(self.binding, self.geometry, items, unknown=unknown)

    def apply(self, args: Sequence[Any], native: bool, max_trips: int | None) -> dict[int, jax.Array]:
        if self.settings.is_empty:
            return {}
        binding = self.binding
        values = binding.values(self._items(args))
        for position, (arg, parameter) in enumerate(zip(args, binding.parameters, strict=True)):
            if parameter.is_array:
                is_pointer = binding.kernel.language == "cuda"
                values[position] = jnp.reshape(arg, math.prod(arg.shape)) if is_pointer else jnp.asarray(arg)
            elif _is_traced(arg):
                values[position] = _traced_scalar(arg, parameter.dtype)
        if native:
            from kraise_lab.backends.cuda import in_jax

            options = binding.kernel.options
            return in_jax.apply(binding.program, self.geometry, values, binding.native, options, max_trips)
        return raised.apply(binding.program, self.geometry, values, max_trips)

    def _items(self, args: Sequence[Any]) -> list[Item]:
        return list(map(_described, self.binding.kernel.parameter_names, args))


def _is_known(value: Any) -> bool:
    """Data that other processes hold is as unknown as data that is being traced."""
    return not _is_traced(value) and not (is_jax(value) and value.ndim and not value.is_fully_addressable)


def _traced_scalar(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_flat(value))
    return value.astype(dtype) if jax.dtypes.canonicalize_dtype(dtype) == dtype else value
