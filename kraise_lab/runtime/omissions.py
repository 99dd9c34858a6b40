"""What Numba has and we leave out, each with what to use instead."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import NoReturn

from kraise_lab.errors import KraiseError

_LINKING = "write the function in Python, or the whole kernel in CUDA C++ with kl.load"
_DRIVER = "use cuda.core or CuPy beside kraise_lab; their arrays and streams are taken as they are"
_LINKABLES = ("CUSource", "PTXSource", "Cubin", "Fatbin", "Archive", "Object", "LTOIR")

_ON_A_LAUNCH = ("as_jax", "code", "config", "inspect", "precompile", "profile", "raised", "replay", "tune")

INSTEAD = {
    **dict.fromkeys(
        (f"kernel.inspect_{what}" for what in ("sass", "sass_cfg", "lto_ptx")),
        "inspect_asm() gives the PTX, from which NVIDIA's ptxas and nvdisasm make SASS",
    ),
    **dict.fromkeys(
        ("kernel.ptx", "kernel.definitions"), "Numba has dropped it too: use inspect_asm() or overloads"
    ),
    "device_array.__cuda_array_interface__": "only memory on a GPU has it; np.asarray gives a copy",
    "kernel._func": "Numba has dropped it too: get_regs_per_thread() and its kin give those figures",
    **dict.fromkeys(
        (f"device_function.inspect_{what}" for what in ("types", "llvm", "asm", "sass")),
        "it is inlined, so inspect a kernel that calls it",
    ),
    **dict.fromkeys(
        (f"ufunc.{method}" for method in ("accumulate", "at", "outer", "reduceat")),
        "numba.cuda has none either: broadcast the arguments, call reduce, or write a kernel",
    ),
    **dict.fromkeys(
        ("cuda.compile", "cuda.compile_for_current_device", "cuda.compile_all"),
        "cuda.compile_ptx(function, signature) gives the PTX of a kernel",
    ),
    **dict.fromkeys(("cuda.declare_device", "cuda.extending", "numba.extending"), _LINKING),
    **dict.fromkeys((f"cuda.{name}" for name in _LINKABLES), _LINKING),
    **dict.fromkeys(
        ("numba.cfunc", "numba.objmode", "numba.threading_layer"), "real Numba has it, for code on the host"
    ),
    "numba.stencil": "use NumPy for whole arrays, or write a kernel and launch it with forall(n)",
    **dict.fromkeys(
        ("cuda.driver", "numba.cuda.cudadrv.driver.driver", "cuda.open_ipc_array", "cuda.set_memory_manager"),
        _DRIVER,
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
