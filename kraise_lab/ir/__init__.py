"""The kernel IR: typed SSA with structured control flow, for one thread."""

from kraise_lab.ir import ops
from kraise_lab.ir.builder import Builder
from kraise_lab.ir.launch import Dim3, Geometry, Layout, View, layout_of
from kraise_lab.ir.listings import Lines, Listing, source_line, source_lines, span_of
from kraise_lab.ir.printer import listing
from kraise_lab.ir.program import (
    Address,
    ArrayParam,
    Buffer,
    Caution,
    Member,
    Op,
    Param,
    Program,
    Region,
    ScalarParam,
    Space,
    Subscript,
    Value,
)
from kraise_lab.ir.types import ArgumentType, Array, ArrayType, DType, Scalar, ScalarType, Type
from kraise_lab.ir.verifier import verify

__all__ = [
    "Address",
    "ArgumentType",
    "Array",
    "ArrayParam",
    "ArrayType",
    "Buffer",
    "Builder",
    "Caution",
    "DType",
    "Dim3",
    "Geometry",
    "Layout",
    "Lines",
    "Listing",
    "Member",
    "Op",
    "Param",
    "Program",
    "Region",
    "Scalar",
    "ScalarParam",
    "ScalarType",
    "Space",
    "Subscript",
    "Type",
    "Value",
    "View",
    "layout_of",
    "listing",
    "ops",
    "source_line",
    "source_lines",
    "span_of",
    "verify",
]
