"""Kernels that we write round a user's function, for arguments that a kernel does not take as they are."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from types import FunctionType
from typing import Any, TypeVar

from kraise_lab.errors import Source
from kraise_lab.runtime.scalars import MAX_TUPLE_NESTING
from kraise_lab.runtime.template import Template

T = TypeVar("T", bound=Template)


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def wrapper(like: T, parameters: Sequence[str], body: Sequence[str], scope: Mapping[str, object]) -> T:
    """It has the name and the options of ``like``. Findings point past its lines, at the user's."""
    from kraise_lab.frontend.python.module import execute

    assert like.py_func
    title = unused(like.py_func.__code__.co_name.strip("<>"), [*scope, "lambda"])
    text = "\n    ".join([f"def {title}({', '.join(parameters)}):", *body]) + "\n"
    function = execute(Source(f"<the kernel round {like.name}>", text, builtin=True), scope)[title]
    assert isinstance(function, FunctionType)
    return type(like)(function, defines=like.defines, options=like.options, default_check=like.default_check)


def holds_arrays(arg: object, depth: int = 0) -> bool:
    return (
        isinstance(arg, tuple)
        and depth < MAX_TUPLE_NESTING
        and any(getattr(item, "ndim", 0) or holds_arrays(item, depth + 1) for item in arg)
    )


def spread(template: T, args: Sequence[Any]) -> tuple[T, list[Any]]:
    """A kernel that takes the items of these tuples one by one, and its arguments."""
    flat: dict[str, Any] = {}
    scope: dict[str, object] = {"_kernel": template.py_func}

    def rebuilt(name: str, arg: Any) -> str:
        if not holds_arrays(arg):
            flat[name := unused(name, flat)] = arg
            return name
        fields, maker = getattr(arg, "_fields", range(len(arg))), ""
        if hasattr(arg, "_fields"):
            scope[maker := f"_tuple{len(scope)}"] = type(arg)
        items = (rebuilt(f"{name}_{field}", item) for field, item in zip(fields, arg, strict=True))
        return f"{maker}({', '.join(items)},)"

    call = f"_kernel({', '.join(map(rebuilt, template.own_names, args))})"
    if call not in template.wrappers:
        template.wrappers[call] = wrapper(template, list(flat), [call], scope)
    # Named tuples of another class, with the same fields, compile alike.
    return template.wrappers[call], list(flat.values())
