"""Giving a launch the sizes that its functions choose for one call's arguments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.runtime.arguments import shape_alone
from kraise_lab.runtime.of_arguments import OfArguments
from kraise_lab.runtime.settings import Wishes
from kraise_lab.runtime.template import Template


@dataclass(frozen=True)
class Outline:
    """Any array but NumPy's, so that one function serves JAX, PyTorch and a shape with no data."""

    shape: tuple[int, ...]
    dtype: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def numel(self) -> int:
        return self.size

    def __len__(self) -> int:
        return self.shape[0]


def fitted(wishes: Wishes, kernel: Template, args: Sequence[Any]) -> Wishes:
    """With no functions left. ``args`` are from ``positional``."""
    if not wishes.functions:
        return wishes
    return wishes.with_sizes([evaluated(function, kernel, args) for _, function in wishes.functions])


def evaluated(function: OfArguments, kernel: Template, args: Sequence[Any]) -> Any:
    names = kernel.own_names
    return function(names, lambda position: _outline(names[position], args[position]))


def _outline(name: str, value: Any) -> Any:
    if isinstance(value, np.integer):
        return int(value)  # Python's do not wrap.
    if isinstance(value, np.ndarray | int | float):
        return value
    value = (isinstance(value, tuple) and shape_alone(name, value)) or value
    return Outline(tuple(value.shape), value.dtype) if len(getattr(value, "shape", ())) else value
