"""What ``import numba`` gives inside source text. It never enters ``sys.modules``."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from kraise_lab import __version__, cuda
from kraise_lab.language import NumberType, dtypes, literal_unroll
from kraise_lab.language.signatures import COMPOUND_TYPES, NUMBER_TYPES
from kraise_lab.runtime import omissions

_PACKAGES = ("numba", "numba_cuda", "numba_cuda_mlir")


class NumbaPerformanceWarning(Warning):
    """Programs import it only to silence it."""


def _host_jit(function: Any = None, *_: Any, **__: Any) -> Any:
    """Kernels inline plain functions, and the host runs them as Python."""
    return function if isinstance(function, FunctionType) else _host_jit


def _from_dtype(dtype: Any) -> NumberType:
    return NUMBER_TYPES.get(np.dtype(dtype).name) or NumberType(str(dtype), np.dtype(dtype))


def _module(name: str, **members: object) -> ModuleType:
    missing = functools.partial(omissions.module_attribute, name, offered=members)
    module = ModuleType(name)
    vars(module).update(members, __all__=list(members), __getattr__=missing)
    return module


@functools.cache
def modules() -> Mapping[str, ModuleType]:
    """By the full name that source text imports."""
    numbers = {name: getattr(dtypes, name) for name in dtypes.__all__}
    types = _module("numba.types", **numbers, **COMPOUND_TYPES)
    errors = _module("numba.core.errors", NumbaPerformanceWarning=NumbaPerformanceWarning)
    core = _module("numba.core", types=types, errors=errors, config=(config := SimpleNamespace()))
    numba = _module(
        "numba",
        **numbers,
        cuda=cuda,
        types=types,
        core=core,
        jit=_host_jit,
        njit=_host_jit,
        prange=range,
        literal_unroll=literal_unroll,
        from_dtype=_from_dtype,
        config=config,
        NumbaPerformanceWarning=NumbaPerformanceWarning,
    )
    vars(numba)["__version__"] = f"kraise_lab {__version__}"
    inner = {"": numba, ".cuda": cuda, ".types": types, ".cuda.types": types}
    inner |= {".core": core, ".core.types": types, ".core.errors": errors}
    return {package + suffix: module for package in _PACKAGES for suffix, module in inner.items()}
