"""The values that a watch gives besides numbers, and how they are written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kraise_lab.ir.forms import Opaque

UNDEFINED = Opaque("undefined")
"""It came of unwritten memory, of an unassigned variable, of an absent lane or of a read that failed."""

_KEY = re.compile(r"\[(\d+)\]|\.([^.[]+)")


@dataclass(frozen=True)
class Pointer:
    """A C++ pointer, or a Python array. It equals its text, such as ``&x[12]`` or ``a[3, :]``."""

    text: str
    array: str = field(default="", compare=False)
    index: tuple[int, ...] = field(default=(), compare=False)
    """Of the element at which it starts."""
    shape: tuple[int, ...] | None = field(default=None, compare=False)
    """Of a Python array."""

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return self.text == (other.text if isinstance(other, Pointer) else other)

    def __hash__(self) -> int:
        return hash(self.text)


class Struct(tuple[Any, ...]):
    """A struct, a vector or a named tuple. A member is ``p.x``, ``p["x"]`` or ``p[0]``."""

    @classmethod
    def of(cls, members: Mapping[str, Any]) -> Struct:
        made = cls(members.values())
        vars(made).update(members)
        return made

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else super().__getitem__(key)

    def __repr__(self) -> str:
        return text_of(self)


def assembled(leaves: Iterable[tuple[str, Any]], is_python: bool) -> Any:
    """A value from its numbers and their paths. A later one replaces any that it is a part of."""
    root: dict[Any, Any] = {}
    for path, leaf in leaves:
        node, key = root, None
        for index, name in _KEY.findall(path):
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node, key = node[key], name or int(index)
        node[key] = leaf
    return _built(root[None], is_python)


def _built(node: Any, is_python: bool) -> Any:
    if not isinstance(node, dict):
        return node
    members = {key: _built(inner, is_python) for key, inner in node.items()}
    if all(isinstance(key, int) for key in members):
        return (tuple if is_python else list)(members[key] for key in sorted(members))
    if [*members] == ["real", "imag"] and all(isinstance(part, np.floating) for part in members.values()):
        return np.result_type(members["real"], np.complex64).type(complex(*members.values()))
    return Struct.of({str(key): member for key, member in members.items()})


def mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, Struct):
        return Struct.of({name: mapped(member, function) for name, member in vars(value).items()})
    if isinstance(value, tuple | list):
        return type(value)(mapped(item, function) for item in value)
    return function(value)


def plain(value: Any) -> Any:
    """With Python's numbers for NumPy's."""
    return mapped(value, lambda leaf: leaf.item() if isinstance(leaf, np.generic) else leaf)


def leaves_of(value: Any, path: str = "") -> Iterable[tuple[str, Any]]:
    if isinstance(value, Struct):
        return [leaf for name, member in vars(value).items() for leaf in leaves_of(member, f"{path}.{name}")]
    if isinstance(value, tuple | list):
        return [leaf for n, item in enumerate(value) for leaf in leaves_of(item, f"{path}[{n}]")]
    if isinstance(value, np.complexfloating):
        return [(f"{path}.real", value.real), (f"{path}.imag", value.imag)]
    return [(path, value)]


def text_of(value: Any, is_python: bool = True) -> str:
    """A float has as many digits as tell it from its neighbours in its own type."""

    def inner(item: Any) -> str:
        return "?" if item is UNDEFINED else text_of(item, is_python)

    if isinstance(value, Struct):
        return f"{{{', '.join(f'{name}: {inner(member)}' for name, member in vars(value).items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(inner, value))}{',' * (len(value) == 1)})"
    if isinstance(value, np.bool):
        return str(value) if is_python else str(value).lower()
    if isinstance(value, np.generic) and value.dtype.kind in "fV":
        number = float(value.item())
        # NumPy writes the float16 10008 as 1.001e+04.
        return repr(number) if abs(number) < 1e9 and number % 1 == 0 else str(value)
    return str(value) if isinstance(value, np.generic) else repr(value)
