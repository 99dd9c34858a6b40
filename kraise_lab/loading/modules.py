"""One file or cell, and the kernels in it."""

from __future__ import annotations

import abc
import contextlib
import difflib
import functools
import math
import os
from collections import ChainMap
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, cast

import numpy as np

import kraise_lab
from kraise_lab import cuda
from kraise_lab.backends import Options
from kraise_lab.errors import CompileError, Language, Source
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.language import Const, block_reduce, block_scan, dtypes, warp_reduce
from kraise_lab.loading.neighbours import Imports
from kraise_lab.loading.text import source_of
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.symbols import Symbols
from kraise_lab.runtime.template import FRONT_END_LOCK

PathLike: TypeAlias = str | os.PathLike[str]

# Not Numba's short aliases: `i1` or `double` would hide a misspelt variable.
WITHOUT_IMPORT: dict[str, object] = {
    **{name: getattr(dtypes, name) for name in dtypes.__all__ if getattr(dtypes, name).name == name},
    "bool_": dtypes.boolean,
    "cuda": cuda,
    "math": math,
    "np": np,
    "kl": kraise_lab,
    "Const": Const,
    "block_reduce": block_reduce,
    "block_scan": block_scan,
    "warp_reduce": warp_reduce,
}


class Module(abc.ABC):
    source: Source
    kernel_names: tuple[str, ...]

    @property
    def language(self) -> Language:
        return self.source.language

    @abc.abstractmethod
    def kernel(self, name: str | None = None) -> Kernel:
        """With no name, the only kernel."""

    @abc.abstractmethod
    def bindings(self) -> dict[str, Any]:
        """What a cell binds in the notebook: its kernels, and the functions that it defines."""

    def names(self) -> dict[str, Any]:
        """Whatever the top level of a Python source defined or imported."""
        return {}

    def constants(self) -> dict[str, Any]:
        """Its names, less functions and modules."""
        names = self.names().items()
        return {
            name: found for name, found in names if not callable(found) and not isinstance(found, ModuleType)
        }


def compile_module(
    text: str,
    *,
    filename: str = "<kernel>",
    lang: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: PathLike | Iterable[PathLike] | None = (),
    namespace: Mapping[str, Any] | None = None,
) -> Module:
    """Python source is executed. It sees ``namespace`` as it is at each launch, and never changes it."""
    return _module(source_of(text, filename, lang), defines, _folders(include_dirs), namespace)


def load_source(
    source: Source, defines: Mapping[str, object] | None, include_dirs: PathLike | Iterable[PathLike] | None
) -> Module:
    """For the source of a file, whose includes and imports may lie beside it."""
    path = Path(source.name).absolute()
    return _module(source, defines, (path.parent, *_folders(include_dirs)), {"__file__": str(path)})


@safely_interrupted
def _module(
    source: Source, defines: object, folders: tuple[Path, ...], namespace: Mapping[str, Any] | None
) -> Module:
    if source.language == "python":
        return _PythonModule(
            source, checked_defines(defines), folders, {} if namespace is None else namespace
        )
    return _CppModule(source, checked_defines(defines), folders)


def checked_defines(defines: object) -> dict[str, object]:
    if defines is None:
        return {}
    if not isinstance(defines, Mapping) or not all(
        isinstance(name, str) and name.isidentifier() for name in defines
    ):
        raise CompileError("`defines` must map names to values", hint='write defines={"TILE": 16}')
    return dict(defines)


def _folders(given: Any) -> tuple[Path, ...]:
    try:
        paths = [given] if isinstance(given, str | os.PathLike) else given or ()
        return tuple(Path(path).expanduser().absolute() for path in paths)
    except (TypeError, RuntimeError):
        raise CompileError("`include_dirs` must be a list of folders") from None


class _PythonModule(Module):
    def __init__(
        self,
        source: Source,
        defines: dict[str, object],
        folders: tuple[Path, ...],
        namespace: Mapping[str, Any],
    ) -> None:
        from kraise_lab.frontend import python

        def execute_neighbour(neighbour: Source, imports: Imports) -> Mapping[str, object]:
            return python.execute(neighbour, WITHOUT_IMPORT | {"__file__": neighbour.name}, imports)

        self.source = source
        # A notebook's own `cuda` may be Numba's, PyTorch's or NVIDIA's.
        around = ChainMap[str, Any]({"cuda": cuda}, cast("dict[str, Any]", namespace), WITHOUT_IMPORT)
        self._globals = python.execute(source, around, Imports(folders, execute_neighbour), defines)
        self._functions = {
            name: found for name, found in self._globals.items() if self._is_defined_here(found)
        }
        decorated = [name for name, found in self._functions.items() if isinstance(found, Kernel)]
        # Beside decorated kernels, a function that nothing calls is host code, unless it asks where it runs.
        undecorated = [
            name
            for name in python.kernel_names(self._globals)
            if isinstance(found := self._functions.get(name), FunctionType)
            and (not decorated or _uses_device_names(found))
        ]
        self.kernel_names = tuple(name for name in self._functions if name in decorated + undecorated)
        self._kernels: dict[str, Kernel] = {}

    def _is_defined_here(self, found: object) -> bool:
        function = found if isinstance(found, FunctionType) else _wrapped_function(found)
        return function is not None and function.__globals__ is self._globals

    def kernel(self, name: str | None = None) -> Kernel:
        name = self._only_name() if name is None else name
        if name not in self._kernels:
            found = self._globals.get(name)
            if isinstance(found, cuda.DeviceFunction):
                hint = "call it from a kernel, or remove device=True"
                raise CompileError(f"`{name}` is a device function, which cannot be launched", hint=hint)
            if not isinstance(found, Kernel | FunctionType):
                close = difflib.get_close_matches(name, list(self._functions), n=1)
                hint = f"did you mean `{close[0]}`?" if close else self._contents()
                raise CompileError(f"the source has no kernel called `{name}`", hint=hint)
            self._kernels[name] = found if isinstance(found, Kernel) else Kernel(found)
        return self._kernels[name]

    def _only_name(self) -> str:
        # A lone function is meant as the kernel, whatever is wrong with it. One kernel may have many names.
        names = self.kernel_names or [
            name for name, found in self._functions.items() if isinstance(found, FunctionType)
        ]
        if len({id(self._globals[name]) for name in names}) == 1:
            return names[0]
        if self.kernel_names:
            raise CompileError(
                "the source has several kernels, so name the one to use", hint=self._contents()
            )
        raise CompileError("the source has no kernel", hint=self._contents())

    def _contents(self) -> str:
        if self.kernel_names:
            return f"its kernels are {', '.join(self.kernel_names)}"
        return "a kernel is a function that writes its results into arrays, and returns nothing"

    def bindings(self) -> dict[str, Any]:
        return self._functions | {name: self.kernel(name) for name in self.kernel_names}

    def names(self) -> dict[str, Any]:
        return {name: found for name, found in self._globals.items() if not name.startswith("__")}


def _wrapped_function(found: object) -> FunctionType | None:
    return found.py_func if isinstance(found, Kernel | cuda.DeviceFunction) else None


def _uses_device_names(function: FunctionType) -> bool:
    return not {"threadIdx", "blockIdx", "grid", "laneid", "atomic"}.isdisjoint(function.__code__.co_names)


class _CppModule(Module):
    def __init__(self, source: Source, defines: dict[str, object], include_dirs: tuple[Path, ...]) -> None:
        from kraise_lab.frontend import cpp

        self.source = source
        self._defines = defines
        self._include_dirs = include_dirs
        with FRONT_END_LOCK:
            self._unit = cpp.parse(source, include_dirs, defines)
        self.kernel_names = self._unit.names
        self._symbols = Symbols(self._unit.symbols)
        self._kernels: dict[str | None, Kernel] = {}

    def kernel(self, name: str | None = None) -> Kernel:
        if name not in self._kernels:
            with FRONT_END_LOCK:
                definition = self._unit.kernel(name)
            bounds = definition.launch_bounds
            options = Options(launch_bounds=(bounds,) if bounds else None)
            self._kernels[name] = kernel = Kernel(definition, options=options, symbols=self._symbols)
            kernel.from_edited_text = lambda text: self._edited(text).kernel(name)
            kernel.made_by = functools.partial(self.kernel, name)
        return self._kernels[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return _CppModule, (self.source, self._defines, self._include_dirs), dict(self._symbols)

    def __setstate__(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            self._symbols[name] = value

    def _edited(self, text: str) -> _CppModule:
        edited = _CppModule(source_of(text, self.source.name, "cuda"), self._defines, self._include_dirs)
        edited._symbols.copy_from(self._symbols)
        return edited

    def bindings(self) -> dict[str, Any]:
        """Less the templates that are no kernel until they are named with their arguments."""
        bindings = {}
        for name in self.kernel_names:
            with (
                contextlib.suppress(CompileError)
                if name in self._unit.templates
                else contextlib.nullcontext()
            ):
                bindings[name.rpartition("::")[2]] = self.kernel(name)
        return bindings
