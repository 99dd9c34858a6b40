"""``%load_ext kraise_lab.numba``: from then on ``numba.cuda`` is ours, for the whole process."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Mapping, MutableMapping
from contextlib import ExitStack
from types import ModuleType
from typing import TYPE_CHECKING, Any

from kraise_lab import cuda, errors
from kraise_lab.cuda import standin
from kraise_lab.cuda.ufuncs import Ufunc
from kraise_lab.errors import CompileError, KernelWarning
from kraise_lab.frontend.python import as_numba
from kraise_lab.gpu.views import stand_in
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.defaults import configure

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = ["install", "load_ipython_extension", "uninstall", "unload_ipython_extension"]

_ABSENT = object()
_TYPE = "_numba_type_"
_AN_ERROR = r"\S+: error\["

_undo: ExitStack | None = None


@safely_interrupted
def install() -> None:
    """Also sets ``check="warn"``. The rest of Numba stays real where it is installed."""
    global _undo
    if _undo is None:
        with ExitStack() as undo:
            try:
                numba = importlib.import_module("numba")
            except ImportError:
                _replace_modules(undo, "numba", standin.modules())
            else:
                _replace_modules(undo, "numba.cuda", standin.cuda_modules())
                _join(undo, numba)
            _set(undo, vars(as_numba), "cuts_range_bounds", True)
            _set(undo, vars(errors), "before_warning", _keep_errors_in_sight)
            undo.enter_context(configure(check="warn"))
            _undo = undo.pop_all()


def uninstall() -> None:
    """Puts back what ``install`` changed. Names that were imported meanwhile stay ours."""
    global _undo
    undo, _undo = _undo, None
    if undo:
        undo.close()


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Loads ``%%gpukernel`` too."""
    real = sys.modules.get("numba.cuda")
    install()
    # The line may have been added below the notebook's imports.
    shell.push({name: cuda for name, value in shell.user_ns.items() if real and value is real})
    if shell.extension_manager:
        shell.extension_manager.load_extension("kraise_lab")


def unload_ipython_extension(shell: InteractiveShell) -> None:
    uninstall()


def _keep_errors_in_sight() -> None:
    """Many notebooks silence every warning, to be rid of Numba's. A wrong answer still needs explaining."""
    deciding = []
    for action, message, category, module, _line in warnings.filters:
        if category is KernelWarning and getattr(message, "pattern", None) != _AN_ERROR:
            return
        if category is KernelWarning or (not (message or module) and issubclass(KernelWarning, category)):
            deciding.append(action)
    if deciding[:1] == ["ignore"]:
        warnings.filterwarnings("default", _AN_ERROR, KernelWarning)


class _NoOthers:
    """Keeps the import system from putting real Numba's modules, or our own files, under ours."""

    def __init__(self, package: str) -> None:
        self._prefix = f"{package}."

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.startswith(self._prefix):
            remedy = (
                "docs/numba.md lists what is here" if "cuda" in name else "install numba for the rest of it"
            )
            raise ModuleNotFoundError(f"kraise_lab has no stand-in for {name}\nhelp: {remedy}", name=name)


def _replace_modules(undo: ExitStack, package: str, ours: Mapping[str, ModuleType]) -> None:
    for name in [*sys.modules, *ours]:
        if f"{name}.".startswith(f"{package}."):
            _set(undo, sys.modules, name, ours.get(name, _ABSENT))
    sys.meta_path.insert(0, finder := _NoOthers(package))
    undo.callback(sys.meta_path.remove, finder)


def _join(undo: ExitStack, numba: Any) -> None:
    """Through Numba's own table of targets, so that a ``vectorize`` imported earlier makes ours too."""
    _set(undo, vars(numba), "cuda", cuda)
    for decorator in (numba.np.ufunc.Vectorize, numba.np.ufunc.GUVectorize):
        _set(undo, decorator.target_registry.ondemand, "cuda", _ABSENT)
        _set(undo, decorator.target_registry, "cuda", Ufunc)
    # For numba.typeof, whose answers are the keys of a kernel's overloads.
    setattr(DeviceArray, _TYPE, property(lambda array: numba.typeof(stand_in(array.memory))))
    undo.callback(delattr, DeviceArray, _TYPE)
    _set(undo, vars(as_numba), "error", _also(numba.core.errors.TypingError))


def _also(typing_error: type[Exception]) -> type[CompileError]:
    """So that a lesson's ``except TypingError`` catches a kernel that does not compile."""

    def start(self: CompileError, message: str, *args: Any, **keywords: Any) -> None:
        CompileError.__init__(self, message, *args, **keywords)
        self.args = (message,)  # Numba's class has added a terminal's colours.

    members = {"__init__": start, "__reduce__": lambda self: (CompileError, self.args, vars(self))}
    return type(
        "CompileError", (CompileError, typing_error), members | {"__module__": CompileError.__module__}
    )


def _set(undo: ExitStack, table: MutableMapping[str, Any], key: str, value: object) -> None:
    """Numba's tables refuse to overwrite one."""

    def put(new: object) -> None:
        table.pop(key, None)
        if new is not _ABSENT:
            table[key] = new

    undo.callback(put, table.get(key, _ABSENT))
    put(value)
