"""Likely argument types for a kernel that has been given no arguments, from how it uses its parameters."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType

import numpy as np

from kraise_lab.errors import CompileError
from kraise_lab.frontend.python.captures import look_up
from kraise_lab.frontend.python.syntax import Code, code_of
from kraise_lab.ir import ArgumentType, ArrayType, ScalarType

_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "strides")


def guesses(function: FunctionType, code: Code) -> Iterator[list[ArgumentType]]:
    ranks = _ranks(function, code, {})
    for element in (np.float32, np.int32, np.uint32):
        yield [
            ArrayType(np.dtype(element), ranks[p.arg]) if p.arg in ranks else ScalarType(np.dtype(np.int64))
            for p in code.parameters
        ]


def _ranks(function: FunctionType, code: Code, known: dict[Code, dict[str, int]]) -> dict[str, int]:
    """The least rank that its uses demand of each name that is used as an array."""
    if code in known:
        return known[code]
    ranks = known[code] = {}
    rows: list[tuple[str, ast.expr]] = []

    def use(node: ast.expr, rank: int) -> None:
        while isinstance(node, ast.Subscript):
            rank += sum(not isinstance(key, ast.Slice) for key in _keys(node.slice))
            node = node.value
        if isinstance(node, ast.Name) and rank:
            ranks[node.id] = max(ranks.get(node.id, 0), rank)

    for node in ast.walk(code.node):
        match node:
            case ast.Subscript(
                value=ast.Attribute(value=array, attr="shape"), slice=ast.Constant(value=int() as axis)
            ):
                use(array, min(axis, 31) + 1)
            case ast.Subscript():
                use(node.value, len(_keys(node.slice)))
            case ast.Attribute() if node.attr in _ARRAY_ATTRIBUTES:
                use(node.value, 1)
            case ast.Assign(targets=[ast.Tuple(elts=sizes)], value=ast.Attribute(value=array, attr="shape")):
                use(array, len(sizes))
            case ast.Assign(targets=[ast.Name(id=name)]):
                rows.append((name, node.value))
            case ast.For() | ast.comprehension():
                use(node.iter, 1)
            case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="atomic")), args=[array, index, *_]):
                use(array, len(_keys(index)))
            case ast.Call(func=ast.Name(id="len" | "enumerate" | "zip")):
                for arg in node.args:
                    use(arg, 1)
            case ast.Call(func=ast.Name(id=name)):
                for arg, rank in zip(node.args, _helper_ranks(look_up(function, name), known), strict=False):
                    use(arg, rank)
    for name, value in reversed(rows):
        use(value, ranks.get(name, 0))
    return ranks


def _keys(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _helper_ranks(helper: object, known: dict[Code, dict[str, int]]) -> list[int]:
    function = getattr(helper, "py_func", helper)
    with suppress(CompileError, RecursionError):
        if isinstance(function, FunctionType):
            ranks = _ranks(function, code := code_of(function), known)
            return [ranks.get(parameter.arg, 0) for parameter in code.parameters]
    return []
