"""What Numba has and we leave out, each with what to use instead."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import NoReturn

from kraise_lab.errors import KraiseError

_PROFILER = "launch.profile(*args) counts memory traffic on any machine"
_LINKING = "write the function in Python, or the whole kernel in CUDA C++ with kl.load"
_HOST_CODE = "use NumPy or jax.numpy for whole arrays, or write a kernel and launch it with forall(n)"
_DRIVER = "use cuda.core or CuPy beside kraise_lab; their arrays and streams are taken as they are"

_ON_A_LAUNCH = ("as_jax", "code", "config", "inspect", "precompile", "profile", "raised", "replay", "tune")

INSTEAD = {
    **dict.fromkeys(
        (f"kernel.inspect_{what}" for what in ("types", "llvm", "asm", "sass")),
        'launch.code(stage, *args) gives "ir", "cuda", "llvm" or "ptx"',
    ),
    **dict.fromkeys(
        ("kernel.get_regs_per_thread", "kernel.get_shared_mem_per_block", "kernel.overloads"),
        "launch.config(*args) gives registers, shared memory and the blocks that an SM holds",
    ),
    "cuda.devicearray": "cuda.is_cuda_array(x) says whether x is a device array",
    **dict.fromkeys(
        ("cuda.compile", "cuda.compile_ptx", "cuda.compile_ptx_for_current_device", "cuda.compile_all"),
        'launch.code("ptx", *args) gives the PTX of a kernel',
    ),
    **dict.fromkeys(("cuda.profiling", "cuda.profile_start", "cuda.profile_stop"), _PROFILER),
    **dict.fromkeys(("cuda.declare_device", "cuda.CUSource", "cuda.PTXSource", "numba.extending"), _LINKING),
    **dict.fromkeys(("numba.vectorize", "numba.guvectorize", "numba.stencil"), _HOST_CODE),
    **dict.fromkeys(
        ("cuda.cudadrv", "cuda.driver", "cuda.runtime", "cuda.open_ipc_array", "cuda.set_memory_manager"),
        _DRIVER,
    ),
    **dict.fromkeys(
        ("cuda.In", "cuda.Out", "cuda.InOut"), "pass the array: only what is written is copied back"
    ),
}


class MissingName(KraiseError, AttributeError):
    """It is an AttributeError too, so that ``hasattr`` works."""


class LeftOut:
    """It can be imported, so a program fails only where it uses it, and with the remedy."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise missing(self._module, self._name, ())

    def __getattr__(self, name: str) -> NoReturn:
        error = missing(self._module, self._name, ())
        # `from numba.extending import overload` would replace the words of an AttributeError.
        raise error if name.startswith("_") else KraiseError(str(error))

    def __repr__(self) -> str:
        return f"<{self._module}.{self._name}, which kraise_lab leaves out>"


def module_attribute(module: str, name: str, offered: Iterable[str]) -> LeftOut:
    """For a module's ``__getattr__``. An error raised there is lost when the name is being imported."""
    if f"{module}.{name}" not in INSTEAD:
        raise missing(module, name, offered)
    return LeftOut(module, name)


def missing(module: str, name: str, offered: Iterable[str]) -> MissingName:
    if instead := INSTEAD.get(f"{module}.{name}"):
        return MissingName(f"kraise_lab leaves out Numba's {module}.{name}", hint=instead)
    # Libraries probe every argument for protocols, and must not pay for a search.
    close = [] if name.startswith("_") else difflib.get_close_matches(name, list(offered), n=1)
    if module == "kernel" and name in _ON_A_LAUNCH:
        hint = f"it belongs to a launch, as in kernel[grid, block].{name}(...)"
    else:
        hint = f"did you mean {module}.{close[0]}?" if close else "docs/numba.md lists what is here"
    return MissingName(f"there is no {module}.{name} in kraise_lab", hint=hint)
