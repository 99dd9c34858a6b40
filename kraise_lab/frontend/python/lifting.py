"""Finds the device arrays that a kernel names from outside. Each becomes one more parameter.

So they are checked, and alias the arguments, like any other array. They must be known before the kernel is
lowered, which is why this reads bytecode, whose scopes are exact, and follows branches that may be dead.
"""

from __future__ import annotations

import dis
from collections.abc import Collection, Iterator, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from kraise_lab.frontend.python.captures import (
    MISSING,
    Captures,
    is_device_array,
    is_library,
    is_modest,
    python_function,
)
from kraise_lab.frontend.python.library import refuse_foreign
from kraise_lab.ir import ArrayType

_VARIABLES = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")


def lifted_arrays(captures: Captures, kernel: FunctionType, taken: Collection[str]) -> dict[str, object]:
    """By the name of the parameter that each becomes, which is none of those ``taken``."""
    lifted: dict[str, object] = {}
    seen: dict[int, object] = {}
    pending: list[tuple[str, object]] = [("", kernel)]
    for name, found in pending:
        if id(found) in seen:
            continue
        seen[id(found)] = found
        if is_device_array(found):
            while name in taken or name in lifted:
                name += "_"
            lifted[name] = found
        elif isinstance(found, tuple | list) and is_modest(found):
            pending += ((f"{name}_{n}", item) for n, item in enumerate(found) if not np.isscalar(item))
        elif _is_inlined(found):
            pending += _named_by(captures, found, is_kernel=found is kernel)
    return lifted


def type_of(array: Any) -> ArrayType:
    dtype = array.dtype if isinstance(array.dtype, np.dtype) else array.__cuda_array_interface__["typestr"]
    return ArrayType(np.dtype(dtype), len(array.shape))


def _is_inlined(found: object) -> bool:
    if is_library(found):
        return False
    return isinstance(_function_of(found), FunctionType) and not refuse_foreign(found, "")


def _function_of(callee: object) -> Any:
    return callee.__func__ if isinstance(callee, MethodType) else python_function(callee)


def _has_captured_attributes(found: object) -> bool:
    is_value = np.isscalar(found) or isinstance(found, tuple | list | range | np.ndarray | Mapping)
    return not (found is MISSING or is_value or is_device_array(found) or is_library(found))


def _named_by(captures: Captures, callee: Any, is_kernel: bool) -> Iterator[tuple[str, object]]:
    function, is_method = _function_of(callee), isinstance(callee, MethodType)
    own = function.__code__
    parameters = own.co_varnames[: own.co_argcount]
    bound = dict(zip(parameters[:1], [callee.__self__], strict=False)) if is_method else {}
    if not is_kernel:  # A kernel's defaults are arguments already.
        yield from zip(reversed(parameters), reversed(function.__defaults__ or ()), strict=False)
    for code in _with_nested(own):
        name, found = "", MISSING
        for step in dis.get_instructions(code):
            if step.opname == "EXTENDED_ARG":
                continue
            if step.opname in _ATTRIBUTES and _has_captured_attributes(found):
                name, found = step.argval, captures.attribute(found, step.argval)
                continue
            if isinstance(found, Mapping) and step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
                name, found = f"{name}_{step.argval}", captures.entry(found, step.argval)
                continue
            if found is not MISSING:
                yield name, found
            found = MISSING
            if any(kind in step.opname for kind in _VARIABLES):
                # Newer Pythons load two locals in one step.
                name = step.argval[-1] if isinstance(step.argval, tuple) else step.argval
                is_outer = step.opname == "LOAD_GLOBAL" or name in own.co_freevars
                found = captures.name(function, name) if is_outer else bound.get(name, MISSING)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _with_nested(inner)
