"""Check GPU kernels, raise them to tensor programs, and run them on any machine.

Each name loads its part of the package when it is first used.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kraise_lab import types
from kraise_lab.errors import BackendError, CompileError, KernelError, KernelWarning, KraiseError, LaunchError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.language import Const, block_reduce, block_scan, literal_unroll, warp_reduce
from kraise_lab.language import dtypes as _dtypes
from kraise_lab.language.dtypes import *  # noqa: F403

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from kraise_lab import cache, cuda, testing
    from kraise_lab.backends.raised import Raised
    from kraise_lab.check import Finding, Report
    from kraise_lab.check.estimating import Estimate
    from kraise_lab.check.profile import Profile
    from kraise_lab.check.provenance import Origin
    from kraise_lab.check.watch import Watch
    from kraise_lab.cuda import jit as kernel
    from kraise_lab.hardware.occupancy import LaunchConfig
    from kraise_lab.loading import compile, load
    from kraise_lab.runtime.defaults import configure
    from kraise_lab.runtime.kernel import Kernel
    from kraise_lab.runtime.launch import Launch
    from kraise_lab.runtime.sweep import Sweep, sweep

__version__ = "0.1.0"

__all__ = [
    "BackendError",
    "CompileError",
    "Const",
    "Estimate",
    "Finding",
    "Kernel",
    "KernelError",
    "KernelWarning",
    "KraiseError",
    "Launch",
    "LaunchConfig",
    "LaunchError",
    "Origin",
    "Profile",
    "Raised",
    "Report",
    "Sweep",
    "Watch",
    "block_reduce",
    "block_scan",
    "cache",
    "compile",
    "configure",
    "cuda",
    "kernel",
    "literal_unroll",
    "load",
    "sweep",
    "testing",
    "types",
    "warp_reduce",
]
__all__ += _dtypes.__all__

_SUBMODULES = ("cache", "cuda", "numba", "testing")
_HOMES = {
    "Estimate": ("check.estimating", "Estimate"),
    "Finding": ("check", "Finding"),
    "Kernel": ("runtime.kernel", "Kernel"),
    "Launch": ("runtime.launch", "Launch"),
    "LaunchConfig": ("hardware.occupancy", "LaunchConfig"),
    "Origin": ("check.provenance", "Origin"),
    "Profile": ("check.profile", "Profile"),
    "Raised": ("backends.raised", "Raised"),
    "Report": ("check", "Report"),
    "Sweep": ("runtime.sweep", "Sweep"),
    "Watch": ("check.watch", "Watch"),
    "compile": ("loading", "compile"),
    "configure": ("runtime.defaults", "configure"),
    "kernel": ("cuda", "jit"),
    "load": ("loading", "load"),
    "sweep": ("runtime.sweep", "sweep"),
}
# So that `from numba import cuda, njit` needs only its first word changed.
_AS_IN_NUMBA = (
    "config",
    "from_dtype",
    "guvectorize",
    "jit",
    "njit",
    "prange",
    "stencil",
    "typeof",
    "vectorize",
)


@safely_interrupted
def __getattr__(name: str) -> Any:
    if name in _AS_IN_NUMBA:
        return getattr(import_module(f"{__name__}.cuda.standin").modules()["numba"], name)
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _HOMES[name]
    globals()[name] = found = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})


@safely_interrupted
def load_ipython_extension(shell: InteractiveShell) -> None:
    """For ``%load_ext kraise_lab``."""
    from kraise_lab import notebook

    notebook.load_ipython_extension(shell)
