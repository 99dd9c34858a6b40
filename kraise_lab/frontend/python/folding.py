"""Arithmetic on integer literals alone, which Python does exactly before Numba would see it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

_MAX_BITS = 128
_MAX_DEPTH = 16
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}


def literal_value(node: ast.expr, depth: int = 0) -> int | float | None:
    """So that ``2**64 - 1`` does not wrap, and ``10**-6`` is a float."""
    if isinstance(node, ast.Constant):
        return node.value if type(node.value) is int else None
    if not isinstance(node, ast.BinOp | ast.UnaryOp) or type(node.op) not in _OPERATORS or depth > _MAX_DEPTH:
        return None
    operands: list[int] = []
    for part in (node.right, node.left) if isinstance(node, ast.BinOp) else (node.operand,):
        value = literal_value(part, depth + 1)
        if not isinstance(value, int) or value.bit_length() > _MAX_BITS:
            return None
        operands.insert(0, value)
    if isinstance(node.op, ast.Pow | ast.LShift) and operands[1] > _MAX_BITS:
        return None
    try:
        result: int | float = _OPERATORS[type(node.op)](*operands)
    except (ArithmeticError, ValueError):
        return None
    return result
