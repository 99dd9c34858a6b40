"""The ``__device__`` and ``__constant__`` variables of a CUDA C++ source."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.backends.values import leaves
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, DType
from kraise_lab.runtime import scalars

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp import Symbol


class UnknownSymbol(LaunchError, KeyError):
    """It is a KeyError too, so that ``in`` and ``get`` work."""


class Symbols(Mapping[str, Any]):
    """Reading gives a copy, and assigning copies in. Values last from launch to launch, as on a GPU."""

    def __init__(self, declared: Mapping[str, Symbol]) -> None:
        self._declared = declared
        self._memory: dict[str, Array] = {}

    def memory(self, name: str) -> Array:
        """The flat array that launches read and write."""
        symbol = self._symbol(name)
        if symbol.name not in self._memory:
            self._memory.setdefault(symbol.name, np.array(symbol.data, symbol.dtype).reshape(-1))
        return self._memory[symbol.name]

    def __getitem__(self, name: str) -> Any:
        return self.memory(name).reshape(self._symbol(name).shape).copy()[()]

    def __setitem__(self, name: str, value: Any) -> None:
        """One number fills the variable. A shorter array fills its start, as ``cudaMemcpyToSymbol`` would."""
        symbol, memory = self._symbol(name), self.memory(name)
        try:
            given = _converted(value, symbol.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise LaunchError(f"cannot set `{name}`, which holds {symbol.dtype}: {error}") from None
        if given.size > memory.size:
            raise LaunchError(
                f"`{name}` holds {math.prod(symbol.shape)} elements, and {given.size} were given"
            )
        if given.ndim > 1 and len(symbol.shape) > 1 and given.shape[1:] != symbol.shape[1:]:
            raise LaunchError(f"`{name}` has the shape {symbol.shape}, and the array given has {given.shape}")
        memory[: given.size if given.ndim else None] = given.reshape(-1)

    def copy_from(self, other: Symbols) -> None:
        """Takes the values of the variables that both declare alike."""
        for name, theirs in other._memory.items():
            ours = self.memory(name) if name in self._declared else None
            if ours is not None and (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape):
                ours[...] = theirs

    def _symbol(self, name: str) -> Symbol:
        matches = [symbol for full, symbol in self._declared.items() if full.endswith(f"::{name}")]
        if name in self._declared:
            return self._declared[name]
        if len(matches) == 1:
            return matches[0]
        known = f"the source has {', '.join(self)}" if self else "the source has none"
        raise UnknownSymbol(f"there is no __device__ or __constant__ variable called `{name}`; {known}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)

    def __repr__(self) -> str:
        return repr(dict(self))


def _converted(value: Any, dtype: DType) -> Array:
    if dtype.fields is not None:
        elements = {element for _, element in leaves(dtype)}
        if isinstance(value, np.ndarray) and value.dtype.fields is None and len(elements) == 1:
            return _converted(value, elements.pop()).reshape(-1).view(dtype)
        return np.array(value, dtype)
    given = np.asarray(value)
    if (
        given.dtype not in scalars.NUMBER_DTYPES and given.dtype.kind not in "iuf"
    ) or given.dtype.kind == "c":
        raise TypeError(f"{given.dtype} is not a real number")
    with np.errstate(all="ignore"):
        result: Array = given.astype(dtype, order="C")
    kept = result == given if dtype.kind in "biu" else np.isfinite(result) == np.isfinite(given)
    if not np.all(kept):
        raise ValueError(f"{given[~kept].flat[0]} does not fit")
    return result
