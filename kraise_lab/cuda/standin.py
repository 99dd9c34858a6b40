"""Numba's modules, made of ours. Source text imports them, and so does a process after ``numba.install``."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from kraise_lab import __version__, cuda, types
from kraise_lab.cuda.devices import Context, Device
from kraise_lab.cuda.streams import Event, Stream
from kraise_lab.errors import BackendError, CompileError, KernelError, KraiseError, LaunchError
from kraise_lab.language import ArraySpec, NumberType, device, dtypes, literal_unroll
from kraise_lab.language.signatures import type_of_dtype
from kraise_lab.runtime import omissions, scalars
from kraise_lab.runtime.arguments import ARRAYS, accept
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.kernel import Kernel

_PACKAGES = ("numba", "numba_cuda", "numba_cuda_mlir")
_IN_KERNELS = ("bf16", "cg", "fp16", "libdevice")


class NumbaWarning(Warning):
    """Programs import it and its kin only to silence them."""


_KINDS = ("", "Performance", "Deprecation", "PendingDeprecation", "ExperimentalFeature", "TypeSafety")
_WARNINGS = {f"Numba{kind}Warning": NumbaWarning for kind in _KINDS}
_ERRORS = {"NumbaError": KraiseError} | dict.fromkeys(
    ("TypingError", "UnsupportedError", "LoweringError", "NumbaTypeError", "NumbaValueError"), CompileError
)


def _setting(name: str) -> int:
    """Numba's settings do nothing here, and are all off at first."""
    if not name.isupper():
        raise AttributeError(name)
    return _host_threads() if name.endswith("NUM_THREADS") else 0


def _host_threads() -> int:
    return 1


def _host_jit(function: Any = None, *_: Any, **__: Any) -> Any:
    """Kernels inline plain functions, and the host runs them as Python."""
    if not isinstance(function, FunctionType):
        return _host_jit
    nothing = f"{function.__name__} runs as plain Python here; install numba to compile it"
    vars(function).update(
        py_func=function,
        signatures=[],
        inspect_types=lambda file=None, **_: print(nothing, file=file),
        inspect_asm=dict,
        inspect_llvm=dict,
    )
    return function


def _from_dtype(dtype: Any) -> NumberType:
    return type_of_dtype(np.dtype(dtype))


def _typeof(value: Any) -> NumberType | ArraySpec:
    item = accept("value", value)
    if isinstance(item, ARRAYS):
        return ArraySpec(item.dtype, item.ndim)
    return type_of_dtype(scalars.scalar_type(item).dtype)


def _is_device_array(value: object) -> bool:
    return isinstance(value, DeviceArray)


def _members(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


def _cuda_contents() -> dict[str, dict[str, Any]]:
    """The modules under ``numba.cuda``, parents first."""
    arrays = dict.fromkeys(("DeviceNDArray", "DeviceNDArrayBase"), DeviceArray)
    failures = {"CudaSupportError": BackendError, "CudaDriverError": BackendError, "NvvmError": CompileError}
    return {
        "api": _members(cuda),
        "args": {"In": cuda.In, "InOut": cuda.InOut, "Out": cuda.Out},
        "compiler": {"compile_ptx": cuda.compile_ptx, "compile_ptx_for_current_device": cuda.compile_ptx},
        "core": {},
        "core.config": {"__getattr__": _setting},
        "core.errors": _WARNINGS | _ERRORS,
        "cudadrv": {},
        "cudadrv.devicearray": arrays | {"is_cuda_ndarray": _is_device_array},
        "cudadrv.devices": {"gpus": cuda.gpus, "get_context": cuda.current_context},
        "cudadrv.driver": {
            "CudaAPIError": LaunchError,
            **{kind.__name__: kind for kind in (Context, Device, Event, Stream)},
            **failures,
        },
        "cudadrv.error": failures,
        "cudadrv.runtime": {"runtime": cuda.runtime, "get_version": cuda.runtime.get_version},
        "dispatcher": {"CUDADispatcher": Kernel},
        "errors": {"KernelRuntimeError": KernelError},
        "kernels": {},
        "kernels.reduction": {"Reduce": cuda.Reduce},
        "random": {name: found for name, found in vars(cuda.random).items() if "xoroshiro" in name},
        "types": _members(types),
    }


def _module(name: str, members: Mapping[str, object]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(
        __all__=[member for member in members if not member.startswith("_")],
        __getattr__=functools.partial(omissions.module_attribute, name, offered=members),
        __path__=[],
        __spec__=ModuleSpec(name, None, is_package=True),
    )
    vars(module).update(members)
    return module


def _tree(contents: Mapping[str, Mapping[str, object]]) -> dict[str, ModuleType]:
    made = {name: _module(name, members) for name, members in contents.items()}
    for name, module in made.items():
        parent, _, last = name.rpartition(".")
        if parent in made:
            setattr(made[parent], last, module)
    return made


@functools.cache
def cuda_modules() -> Mapping[str, ModuleType]:
    """``numba.cuda`` and all under it, by full name."""
    made = _tree({f"numba.cuda.{name}": members for name, members in _cuda_contents().items()})
    for name in _IN_KERNELS:
        full = f"numba.cuda.{name}"
        made[full] = _module(full, {"__getattr__": functools.partial(getattr, getattr(device, name))})
    return {"numba.cuda": cuda, **made}


@functools.cache
def modules() -> Mapping[str, ModuleType]:
    """All of Numba, by the full name that a program imports."""
    numbers, errors = _members(types), _WARNINGS | _ERRORS
    config = cuda_modules()["numba.cuda.core.config"]
    top = {
        **_members(dtypes),
        **errors,
        "cuda": cuda,
        "config": config,
        "jit": _host_jit,
        "njit": _host_jit,
        "prange": range,
        "get_num_threads": _host_threads,
        "set_num_threads": lambda n: None,
        "vectorize": functools.partial(cuda.vectorize, target="cpu"),
        "guvectorize": functools.partial(cuda.guvectorize, target="cpu"),
        "literal_unroll": literal_unroll,
        "from_dtype": _from_dtype,
        "typeof": _typeof,
    }
    contents = {
        "numba": top,
        "numba.types": numbers,
        "numba.errors": errors,
        "numba.core": {"config": config},
    }
    made = _tree(contents | {"numba.core.types": numbers, "numba.core.errors": errors})
    vars(made["numba"])["__version__"] = f"kraise_lab {__version__}"
    return {
        name.replace("numba", package, 1): module
        for package in _PACKAGES
        for name, module in {**made, "numba.core.config": config, **cuda_modules()}.items()
    }
