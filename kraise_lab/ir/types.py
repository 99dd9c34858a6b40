"""The types of IR values, and of the arguments that a kernel is compiled for."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Scalar: TypeAlias = bool | int | float


class Type(enum.Enum):
    """Complex numbers, structs, tuples and pointers are split into these by the front ends."""

    BOOL = "bool"
    I8 = "int8"
    I16 = "int16"
    I32 = "int32"
    I64 = "int64"
    U8 = "uint8"
    U16 = "uint16"
    U32 = "uint32"
    U64 = "uint64"
    F16 = "float16"
    BF16 = "bfloat16"
    F32 = "float32"
    F64 = "float64"
    REF = "ref"
    """Says which buffer a pointer or an array refers to. The offset into it is a separate value."""

    @cached_property
    def dtype(self) -> DType:
        """A ref is held as an int32: its buffer's position in ``Program.buffers``, or -1 for null."""
        special: dict[str, Any] = {"bfloat16": ml_dtypes.bfloat16, "ref": np.int32}
        dtype: DType = np.dtype(special.get(self.value, self.value))
        return dtype

    @cached_property
    def size(self) -> int:
        return self.dtype.itemsize

    @cached_property
    def bits(self) -> int:
        return 8 * self.size

    @cached_property
    def is_float(self) -> bool:
        return "float" in self.value

    @cached_property
    def is_integer(self) -> bool:
        return "int" in self.value

    @cached_property
    def is_signed(self) -> bool:
        return self.value.startswith("int")

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer or bool type."""
        if self is Type.BOOL:
            return 0, 1
        info = np.iinfo(self.dtype)
        return int(info.min), int(info.max)

    @staticmethod
    def of(dtype: Any) -> Type:
        """Raises ValueError for a dtype that is not one scalar."""
        return Type(np.dtype(dtype).name)

    @staticmethod
    def integer(bits: int, signed: bool) -> Type:
        return Type(f"{'' if signed else 'u'}int{bits}")

    def __str__(self) -> str:
        return self.name.lower()


INTEGERS = frozenset(type for type in Type if type.is_integer)
FLOATS = frozenset(type for type in Type if type.is_float)
WIDE_FLOATS = frozenset({Type.F32, Type.F64})
NUMBERS = INTEGERS | FLOATS


@dataclass(frozen=True)
class ArrayType:
    dtype: DType
    ndim: int


@dataclass(frozen=True)
class ScalarType:
    dtype: DType
    """A complex or structured dtype stands for several scalars."""
    weak: bool = False
    """A Python float or complex, which takes the type of the typed float that it meets."""


ArgumentType: TypeAlias = ArrayType | ScalarType
