"""``cuda.jit``."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, overload

import numpy as np

from kraise_lab.backends import Options
from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.language import Signature, parse_signature
from kraise_lab.runtime import omissions
from kraise_lab.runtime.defaults import Check, parse_check
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.wording import kind_of

# Device functions are always inlined, code is always optimised, and the cache is always on.
_ALWAYS = ("inline", "forceinline", "opt", "cache", "lto", "nopython", "boundscheck")
_OPTIONS = ("device", "fastmath", "debug", "lineinfo", "max_registers", "launch_bounds", "check", *_ALWAYS)


class DeviceFunction:
    """A function that kernels call. Called from the host, it runs as plain Python."""

    def __init__(self, function: FunctionType, signatures: tuple[Signature, ...] = ()) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self.declared = signatures

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.py_func(*args, **keywords)

    def __getitem__(self, configuration: object) -> Any:
        raise LaunchError(
            f"{self.py_func.__name__} is a device function, which cannot be launched",
            hint="call it from a kernel, or remove device=True",
        )

    def __getattr__(self, name: str) -> Any:
        raise omissions.missing("device_function", name, dir(self))

    def __repr__(self) -> str:
        return f"<device function {self.py_func.__name__}>"


@overload
def jit(func_or_sig: Callable[..., None], /) -> Kernel: ...
@overload
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any: ...
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel, or a device function. It takes a function, a signature or a list of signatures."""
    chosen, check = _native_options(options), parse_check(options.get("check"))
    if isinstance(getattr(func_or_sig, "py_func", func_or_sig), FunctionType):
        return _decorate(func_or_sig, (), device, chosen, check)
    given = func_or_sig if isinstance(func_or_sig, list) else [] if func_or_sig is None else [func_or_sig]
    signatures = tuple(map(parse_signature, given))
    return lambda function: _decorate(function, signatures, device, chosen, check)


def _decorate(
    given: object, signatures: tuple[Signature, ...], device: bool, options: Options, check: Check | None
) -> Kernel | DeviceFunction:
    function = function_of(given, "cuda.jit")
    if device:
        return DeviceFunction(function, signatures)
    return Kernel(function, signatures=signatures, options=options, default_check=check)


def function_of(given: object, taker: str) -> FunctionType:
    function = getattr(given, "py_func", given)
    if not isinstance(function, FunctionType):
        raise CompileError(f"{taker} takes a function, and got {kind_of(given)}")
    return function


def from_numba(dispatcher: Any) -> Kernel | None:
    """Real Numba's kernel, with the options that we share. None if it is something else."""
    function = getattr(dispatcher, "py_func", None) or getattr(
        dispatcher, "fn", None
    )  # `fn`: its simulator's.
    options = getattr(dispatcher, "targetoptions", None) or {}
    if not isinstance(function, FunctionType) or options.get("device"):
        return None
    return Kernel(function, options=_native_options({k: v for k, v in options.items() if k in _OPTIONS}))


def _native_options(options: dict[str, Any]) -> Options:
    for name, value in options.items():
        if name in ("link", "extensions") and value:
            raise CompileError(
                f"kraise_lab leaves out cuda.jit's `{name}`",
                hint="write the function in Python, or the whole kernel in CUDA C++ with kl.load",
            )
        if name not in (*_OPTIONS, "link", "extensions"):
            close = difflib.get_close_matches(name, _OPTIONS, n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"its options are {', '.join(_OPTIONS)}"
            raise CompileError(f"cuda.jit has no option `{name}`", hint=hint)
    registers, bounds = options.get("max_registers"), options.get("launch_bounds")
    if bounds is not None:
        bounds = tuple(bounds) if isinstance(bounds, tuple | list) else (bounds,)
        if not 1 <= len(bounds) <= 3:
            raise CompileError(
                f"cuda.jit's launch_bounds has {len(bounds)} items",
                hint="write 256, or (256, 2) with blocks an SM",
            )
        bounds = tuple(_positive("launch_bounds", bound) for bound in bounds)
    return Options(
        fastmath=bool(options.get("fastmath")),
        debug=bool(options.get("debug")),
        lineinfo=bool(options.get("lineinfo")),
        max_registers=_positive("max_registers", registers) if registers else None,
        launch_bounds=bounds,
    )


def _positive(option: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise CompileError(f"cuda.jit's {option} takes positive integers, and got {value!r}")
    return int(value)
