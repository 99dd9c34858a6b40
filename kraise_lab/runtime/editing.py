"""A Python kernel as an edited copy of its source defines it, without running that source again."""

from __future__ import annotations
import __future__

import ast
import contextlib
import warnings
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, SimpleNamespace
from typing import Any

from kraise_lab.errors import CompileError, Source
from kraise_lab.frontend.moment import RELIVED
from kraise_lab.frontend.python.syntax import SOURCE_KEY, parse, syntax_error


def edited_function(function: FunctionType, source: Source, text: str) -> FunctionType:
    """Its helpers in the same source are edited too. The edit may change only the bodies of functions."""
    return _Edit(function, source, Source(source.name, text)).function(function)


class _Edit:
    def __init__(self, kernel: FunctionType, before: Source, after: Source) -> None:
        old, new = _functions_in(before), _functions_in(after)
        if [code.co_qualname for code in old] != [code.co_qualname for code in new]:
            raise CompileError(
                "an edit cannot add, remove or rename functions", hint="compile the text instead"
            )
        self._filename = before.name
        self._codes = {(a.co_name, a.co_firstlineno): b for a, b in zip(old, new, strict=True)}
        self._copies: dict[FunctionType, FunctionType] = {}
        self._past = RELIVED.get() or {}
        self._globals = dict(kernel.__globals__)
        for key, found in self._past.items():
            match key:
                case (FunctionType() as function, str(name)) if function.__globals__ is kernel.__globals__:
                    self._globals |= {} if name in function.__code__.co_freevars else {name: found}
        self._globals.update({name: self._value(value) for name, value in self._globals.items()})
        self._globals[SOURCE_KEY] = after

    def function(self, original: FunctionType) -> FunctionType:
        if original in self._copies:
            return self._copies[original]
        code = self._codes[original.__code__.co_name, original.__code__.co_firstlineno]
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = self._copies[original] = FunctionType(code, self._globals, None, original.__defaults__, cells)
        copy.__kwdefaults__, copy.__annotations__ = original.__kwdefaults__, original.__annotations__
        captured = dict(zip(original.__code__.co_freevars, original.__closure__ or (), strict=True))
        for name, cell in zip(code.co_freevars, cells, strict=True):
            # An empty cell stays empty, and the front end reports the name if it is used.
            with contextlib.suppress(KeyError, ValueError):
                cell.cell_contents = self._value(
                    self._past.get((original, name), captured[name].cell_contents)
                )
        return copy

    def _value(self, value: Any) -> Any:
        # Not getattr: a notebook's namespace holds objects that answer to any name.
        function = value if isinstance(value, FunctionType) else _attributes(value).get("py_func")
        if not isinstance(function, FunctionType) or function.__code__.co_filename != self._filename:
            return value
        if (function.__code__.co_name, function.__code__.co_firstlineno) not in self._codes:
            return value
        if function is value:
            return self.function(function)
        declared = _attributes(value).get("declared", ())
        return SimpleNamespace(py_func=self.function(function), declared=declared)


def _attributes(value: object) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def _functions_in(source: Source) -> list[CodeType]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | __future__.annotations.compiler_flag
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_nested(compile(parse(source), source.name, "exec", flags, dont_inherit=True)))
    except SyntaxError as failure:
        raise syntax_error(failure, source) from None


def _nested(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _nested(inner)
