"""The dtype names, with Numba's aliases."""

import ml_dtypes
import numpy as np

from kraise_lab.language.signatures import NUMBER_TYPES, NumberType

__all__ = [
    "b1",
    "bfloat16",
    "bool_",
    "boolean",
    "byte",
    "c8",
    "c16",
    "char",
    "complex64",
    "complex128",
    "double",
    "f2",
    "f4",
    "f8",
    "float16",
    "float32",
    "float64",
    "i1",
    "i2",
    "i4",
    "i8",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "intc",
    "intp",
    "long_",
    "longlong",
    "short",
    "size_t",
    "u1",
    "u2",
    "u4",
    "u8",
    "uchar",
    "uint",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "ulong",
    "ulonglong",
    "ushort",
    "void",
]  # fmt: skip

boolean = bool_ = b1 = NumberType("boolean", np.dtype(np.bool))
int8 = i1 = char = NumberType("int8", np.dtype(np.int8))
int16 = i2 = short = NumberType("int16", np.dtype(np.int16))
int32 = i4 = intc = NumberType("int32", np.dtype(np.int32))
int64 = i8 = intp = int_ = long_ = longlong = NumberType("int64", np.dtype(np.int64))
uint8 = u1 = byte = uchar = NumberType("uint8", np.dtype(np.uint8))
uint16 = u2 = ushort = NumberType("uint16", np.dtype(np.uint16))
uint32 = u4 = uintc = NumberType("uint32", np.dtype(np.uint32))
uint64 = u8 = uintp = uint = ulong = ulonglong = size_t = NumberType("uint64", np.dtype(np.uint64))
float16 = f2 = NumberType("float16", np.dtype(np.float16))
bfloat16 = NumberType("bfloat16", np.dtype(ml_dtypes.bfloat16))
float32 = f4 = NumberType("float32", np.dtype(np.float32))
float64 = f8 = double = NumberType("float64", np.dtype(np.float64))
complex64 = c8 = NumberType("complex64", np.dtype(np.complex64))
complex128 = c16 = NumberType("complex128", np.dtype(np.complex128))
void = NumberType("void", np.dtype(np.void))

NUMBER_TYPES.update({name: globals()[name] for name in __all__}, bool=boolean, none=void)
