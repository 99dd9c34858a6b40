"""From text, a file or a function to a Kernel."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from kraise_lab.cuda.decorator import from_numba
from kraise_lab.decoding import decode
from kraise_lab.errors import CompileError
from kraise_lab.language.signatures import is_from_numba
from kraise_lab.loading.modules import Module, PathLike, checked_defines, compile_module, load_source
from kraise_lab.loading.text import detect_language, language_named, read_source
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.wording import kind_of

__all__ = ["Module", "compile", "compile_module", "detect_language", "load", "load_source", "read_source"]

_FILE_NAME = re.compile(r"[^\n(){};]{1,4096}\.(py|cu|cuh|cpp)", re.IGNORECASE)


def compile(
    source: Any,
    name: str | None = None,
    lang: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: PathLike | Iterable[PathLike] | None = (),
) -> Kernel:
    """A kernel from Python or CUDA C++ text, a function, or a numba.cuda kernel.

    The top level of Python text is executed, as an import would. ``name`` chooses among several kernels.
    """
    if isinstance(source, os.PathLike):
        return load(source, name, lang, defines, include_dirs)
    if isinstance(source, bytes):
        source = decode(source)
    if not isinstance(source, str):
        return _from_object(source, lang, checked_defines(defines))
    if _FILE_NAME.fullmatch(source):
        raise CompileError("kl.compile takes source text", hint=f"for a file, write kl.load({source!r})")
    return compile_module(source, lang=lang, defines=defines, include_dirs=include_dirs).kernel(
        _checked(name)
    )


def load(
    path: PathLike,
    name: str | None = None,
    lang: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: PathLike | Iterable[PathLike] | None = (),
) -> Kernel:
    """A kernel from a ``.py`` or ``.cu`` file."""
    if not isinstance(path, str | os.PathLike):
        raise CompileError(f"kl.load takes the name of a file, and got {kind_of(path)}")
    source = read_source(Path(os.path.expanduser(path)), lang)
    return load_source(source, defines, include_dirs).kernel(_checked(name))


def _checked(name: object) -> str | None:
    if name is not None and not isinstance(name, str):
        raise CompileError(f"a kernel's name is a string, and this is {kind_of(name)}")
    return name


def _from_object(source: Any, lang: str | None, defines: dict[str, object]) -> Kernel:
    if isinstance(source, Kernel):
        return source.with_defines(defines) if defines else source
    if lang is not None and language_named(lang) != "python":
        raise CompileError("a function is Python, and CUDA C++ must be given as text")
    if isinstance(source, FunctionType):
        return Kernel(source, defines=defines)
    if is_from_numba(type(source)) and (kernel := from_numba(source)):
        return kernel.with_defines(defines) if defines else kernel
    raise CompileError(
        f"kl.compile takes source text, a function or a numba.cuda kernel, and got {_described(source)}"
    )


def _described(source: object) -> str:
    return "a device function" if hasattr(source, "py_func") else kind_of(source)
