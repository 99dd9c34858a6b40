"""Objects that stand for something that exists only inside a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kraise_lab.errors import KraiseError
from kraise_lab.ir import DType


class Symbol:
    """A dotted name, such as ``cuda.atomic.add``. The front end knows which ones exist."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, attribute: str) -> Any:
        # Libraries probe objects for these, and a made-up answer would mislead them.
        if attribute.startswith("_") or attribute in ("py_func", "declared", "dtype"):
            raise AttributeError(attribute)
        return Symbol(f"{self.name}.{attribute}")

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise KraiseError(f"{self.name} works only inside a kernel; launch one with kernel[grid, block](...)")

    def __repr__(self) -> str:
        return self.name


literal_unroll = Symbol("literal_unroll")


class Primitive(Symbol):
    """A function of ours that is written in the kernel language."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(f"kl.{function.__name__}")
        self.py_func = self.__wrapped__ = function
        self.__doc__ = function.__doc__


class VectorType(Symbol):
    def __init__(self, element: str, lanes: int) -> None:
        super().__init__(f"cuda.{element}x{lanes}")
        self.dtype = tuple_dtype((field, np.dtype(element)) for field in "xyzw"[:lanes])


def tuple_dtype(fields: Iterable[tuple[str, DType]]) -> DType:
    """A structured dtype whose elements are read whole, as tuples. Those of any other are references."""
    dtype: DType = np.dtype(list(fields), align=True, metadata={"tuple": True})
    return dtype


CHARACTERS = "<characters>"


def spelled_out(dtype: DType) -> DType:
    """The same bytes, with each string as a struct whose one field holds its characters."""
    if dtype.kind in "SU" and dtype.itemsize:
        code = np.dtype("u1" if dtype.kind == "S" else f"{dtype.byteorder}u4")
        return np.dtype([(CHARACTERS, code, (dtype.itemsize // code.itemsize,))])
    if dtype.subdtype:
        return np.dtype((spelled_out(dtype.base), dtype.shape))
    fields: Any = dtype.fields or {}
    formats = [spelled_out(fields[name][0]) for name in dtype.names or ()]
    if all(new == dtype[position] for position, new in enumerate(formats)):
        return dtype
    offsets = [fields[name][1] for name in dtype.names or ()]
    layout: Any = {"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
    spelled: DType = np.dtype(layout)
    return spelled


_C_NAMES = {
    "int8": ["char"],
    "int16": ["short"],
    "int32": ["int"],
    "int64": ["long", "longlong"],
    "uint8": ["uchar"],
    "uint16": ["ushort"],
    "uint32": ["uint"],
    "uint64": ["ulong", "ulonglong"],
    "float32": ["float"],
    "float64": ["double"],
}

VECTOR_TYPES = {
    f"{prefix}{lanes}": VectorType(element, lanes)
    for element, aliases in _C_NAMES.items()
    for prefix in (f"{element}x", *aliases)
    for lanes in (1, 2, 3, 4)
}
