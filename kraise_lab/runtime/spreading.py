"""Arguments that a Python kernel does not take as they are: tuples of arrays, and records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.frontend.packing import Packing
from kraise_lab.runtime.scalars import MAX_TUPLE_NESTING
from kraise_lab.runtime.template import Template
from kraise_lab.runtime.wording import unused

_COMPOUND = (tuple, np.void)


def spread(template: Template, args: tuple[Any, ...]) -> tuple[Template, tuple[Any, ...]]:
    """The kernel that takes each array by itself, and its arguments. ``args`` are from ``positional``."""
    for arg in args:
        if isinstance(arg, _COMPOUND) and template.py_func:
            # As an array with no axes, a record can be written in place.
            args = tuple(np.asarray(x) if isinstance(x, np.void) else x for x in args)
            return _by_items(template, args) if any(map(_holds_arrays, args)) else (template, args)
    return template, args


def _holds_arrays(arg: object, depth: int = 0) -> bool:
    return (
        isinstance(arg, tuple)
        and depth < MAX_TUPLE_NESTING
        and any(_has_axes(item) or _holds_arrays(item, depth + 1) for item in arg)
    )


def _has_axes(item: object) -> bool:
    return not isinstance(item, type) and bool(getattr(item, "ndim", 0))


def _by_items(template: Template, args: Sequence[Any]) -> tuple[Template, tuple[Any, ...]]:
    flat: dict[str, Any] = {}

    def form(name: str, arg: Any) -> str | Packing:
        if not _holds_arrays(arg):
            flat[name] = arg
            return name
        fields = getattr(arg, "_fields", ())
        items = (
            form(unused(f"{name}_{key}", [*flat, *template.own_names]), item)
            for key, item in zip(fields or range(len(arg)), arg, strict=True)
        )
        return Packing(tuple(items), fields)

    kernel = template.packed(Packing(tuple(map(form, template.own_names, args))))
    return kernel, kernel.positional(tuple(flat.values()))
