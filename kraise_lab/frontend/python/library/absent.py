"""What to say about a name that kernels cannot use."""

from __future__ import annotations

import sys

from kraise_lab.frontend.python.captures import python_function
from kraise_lab.frontend.python.library.registry import members
from kraise_lab.frontend.python.refusals import (
    Unsupported,
    cannot_allocate,
    cannot_build_strings,
    did_you_mean,
)
from kraise_lab.frontend.spelling import is_same_function
from kraise_lab.language.signatures import is_from_numba

_NEW_ARRAYS = (
    "zeros ones empty full zeros_like ones_like empty_like full_like array asarray ndarray arange linspace "
    "eye identity copy append concatenate stack vstack hstack sort argsort cumsum unique tile repeat roll "
    "pad matmul outer cross diff meshgrid nonzero ascontiguousarray"
)
_ALLOCATING = {
    *("list", "dict", "set", "frozenset", "sorted", "bytearray", "bytes"),
    *("cuda.device_array", "cuda.device_array_like", "cuda.to_device", "cuda.pinned_array"),
    *(f"np.{name}" for name in _NEW_ARRAYS.split()),
}
_MATHEMATICS = ("math", "cmath", "np", "operator", "cuda.libdevice", "cuda.fp16", "cuda.bf16")
_HOST_PACKAGES = {"numpy", "scipy", "jax", "jaxlib", "torch", "cupy", "pandas", "matplotlib", "numba"}
_RANDOM = "fill an array with random numbers on the host, or use the xoroshiro128p functions of cuda.random"
_ON_THE_HOST = "compute it on the host and pass the result in, or write it as a loop in a device function"
_NOT_IN_KERNELS = "docs/python.md lists a kernel's functions; streams, events and copies belong on the host"
_FOREIGN_CODE = "write the function in Python, or the whole kernel in CUDA C++ with kl.load"
_HINTS = {
    "cuda.synchronize": "inside a kernel, the barrier for a block is cuda.syncthreads()",
    "cuda.warpSize": "write cuda.warpsize",
    "cuda.atomicAdd": "write cuda.atomic.add(array, index, value)",
    "cuda.atomic.and": "write cuda.atomic.and_",
    "cuda.atomic.mul": "the hardware has no atomic product: write a loop around cuda.atomic.cas",
    "cuda.shfl_down": "write cuda.shfl_down_sync(0xFFFFFFFF, value, delta)",
    "cuda.shared_array": "write cuda.shared.array(shape, dtype)",
    "cuda.local_array": "write cuda.local.array(shape, dtype)",
    "math.abs": "write abs(x)",
    "math.min": "write min(a, b)",
    "math.max": "write max(a, b)",
    "np.random": _RANDOM,
    "np.nditer": "loop over array.flat",
    **dict.fromkeys(("iter", "next"), "write a `for` loop, or keep an index"),
    **dict.fromkeys(("operator.is_", "operator.is_not"), "write `is` or `is not`"),
    "chr": "keep characters as numbers, and compare them with ord('A')",
    "cuda.fp8": "keep the values as float16 or bfloat16",
    "cuda.inline_ptx": "use the functions of cuda and cuda.libdevice",
    "cuda.cg": "cuda.cg.this_grid().sync() is the grid's barrier, and cuda.syncthreads() the block's",
    "map": "write a `for` loop",
    "filter": "write a `for` loop with an `if`",
    "input": "read on the host, and pass the value in",
    "open": "read the file on the host, and pass an array in",
}


def refusal(name: str) -> Unsupported:
    if name in _ALLOCATING:
        return cannot_allocate(f"`{name}`")
    if name in ("str", "repr", "format"):
        return cannot_build_strings()
    if inside := members(name):
        return Unsupported(
            f"`{name}` cannot be called", f"use one of its members, such as {name}.{inside[0]}"
        )
    owner, _, member = name.rpartition(".")
    hint = _HINTS.get(name) or _HINTS.get(owner) or _respelled(owner, member)
    if name.startswith("cuda."):
        listing = f"{owner} has {', '.join(members(owner))}" if 0 < len(members(owner)) < 20 else None
        return Unsupported(f"there is no `{name}` inside a kernel", hint or listing or _NOT_IN_KERNELS)
    return Unsupported(f"a kernel cannot use `{name}`", hint or _ON_THE_HOST)


def _respelled(owner: str, member: str) -> str | None:
    known = members(owner)
    if owner in _MATHEMATICS:
        known = [name for name in known if is_same_function(member, name)]
        return f"did you mean `{owner}.{known[0]}`?" if known else None
    return did_you_mean(member, known, f"{owner}.")


def refuse_foreign(callee: object, name: str) -> Unsupported | None:
    """For a function of a host library, which inlining would only lose the reader in."""
    if python_function(callee) is not callee:
        return None
    if isinstance(getattr(callee, "__self__", None), str):
        return cannot_build_strings()
    module = str(
        getattr(getattr(callee, "__self__", None), "__module__", None) or getattr(callee, "__module__", "")
    )
    package = module.partition(".")[0]
    if package in ("cffi", "_cffi_backend", "ctypes") or is_from_numba(type(callee)):
        return Unsupported(f"a kernel cannot call `{name}`, which is compiled elsewhere", _FOREIGN_CODE)
    if package not in _HOST_PACKAGES and package not in sys.stdlib_module_names:
        return None
    return Unsupported(
        f"a kernel cannot call `{name}`, which runs only on the host",
        _RANDOM if "random" in module else _ON_THE_HOST,
    )
