"""``__device__`` and ``__constant__`` variables, which Python can set and read."""

from __future__ import annotations

from dataclasses import dataclass, field

from kraise_lab.frontend.cpp.lowering import initial_data
from kraise_lab.frontend.cpp.parsing import Parsed
from kraise_lab.frontend.cpp.tree import Variable
from kraise_lab.frontend.cpp.types import element_and_shape
from kraise_lab.ir import Array, DType


@dataclass(frozen=True)
class Symbol:
    name: str
    dtype: DType
    shape: tuple[int, ...]
    data: Array = field(compare=False, repr=False)
    """Its first contents."""


def symbol_of(parsed: Parsed, variable: Variable) -> Symbol:
    element, shape = element_and_shape(variable.type)
    data = initial_data(parsed.tree, parsed.files, variable)
    return Symbol(variable.name, element.dtype, shape, data.view(element.dtype).reshape(shape))
