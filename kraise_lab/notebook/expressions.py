"""Evaluating the Python on a magic's line, so that a mistake in it is named and has no traceback."""

from __future__ import annotations

import ast
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from kraise_lab.errors import KraiseError, LaunchError
from kraise_lab.notebook.flags import refuse_unknown_flag


def _dim3(x: int = 1, y: int = 1, z: int = 1) -> tuple[int, int, int]:
    return x, y, z


_ALWAYS_THERE = {"np": np, "math": math, "dim3": _dim3}


def parse(text: str, what: str, template: str = "{}") -> ast.expr:
    """``template`` is the Python around the text, for a text that is no expression by itself."""
    try:
        return ast.parse(template.format(text.strip()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        refuse_unknown_flag(text)
        reason = error.msg if isinstance(error, SyntaxError) else "it cannot be read"
        raise LaunchError(f"{what}, `{text[:80]}`, is not a Python expression: {reason}") from None


def evaluate(text: str, what: str, namespace: Mapping[str, Any], template: str = "{}") -> Any:
    tree = ast.Expression(parse(text, what, template))
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            code = compile(tree, "<launch>", "eval")
        return eval(code, {**_ALWAYS_THERE, **namespace})
    except KraiseError:
        raise
    except (Exception, SystemExit) as error:
        refuse_unknown_flag(text)
        advice = "the launch line is Python, so that name must be defined before it"
        raise LaunchError(
            f"cannot evaluate {what}, `{text[:80]}`: {type(error).__name__}: {error}",
            hint=advice if isinstance(error, NameError) else None,
        ) from None


def names_in(tree: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def free_names(tree: ast.expr) -> set[str]:
    """Without those that a comprehension or a lambda of its own binds."""
    nodes = list(ast.walk(tree))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    sources = {name for node in nodes if isinstance(node, ast.comprehension) for name in names_in(node.iter)}
    return names_in(tree) - (stored - sources) - {node.arg for node in nodes if isinstance(node, ast.arg)}
