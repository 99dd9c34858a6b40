"""From the types of a kernel's arguments to its IR parameters, and the things that its body sees."""

from __future__ import annotations

import ast
from types import FunctionType

import numpy as np

from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.frontend.python import arrays, numbers
from kraise_lab.frontend.python.captures import check_dtype, look_up
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.things import Complex, Number, Thing, Tuple
from kraise_lab.ir import ArgumentType, ArrayParam, ArrayType, DType, Param, ScalarParam, Space, Type, Value
from kraise_lab.language import Const


def declare(b: Emitter, name: str, type: ArgumentType, const: bool) -> tuple[Param, Thing]:
    try:
        check_dtype(type.dtype)
    except CompileError as refusal:
        raise LaunchError(f"argument `{name}`: {refusal.message}", refusal.hint) from None
    if isinstance(type, ArrayType):
        buffer = b.buffer(name, Space.GLOBAL, type.dtype, (None,) * type.ndim)
        return ArrayParam(name, buffer, const), arrays.argument(b, buffer, const)
    fields: list[tuple[int, Value]] = []

    def scalar(dtype: DType, offset: int, label: str, weak: bool) -> Thing:
        def leaf(type: Type, offset: int, label: str) -> Number:
            fields.append((offset, Value(type, label)))
            b.certain.add(fields[-1][1])
            return Number(fields[-1][1], weak or bool(dtype.metadata and dtype.metadata.get("weak")))

        if dtype.subdtype:
            element, (count, *rest) = dtype.subdtype
            row = np.dtype((element, tuple(rest)))
            return Tuple(
                tuple(scalar(row, offset + n * row.itemsize, f"{label}_{n}", False) for n in range(count))
            )
        if dtype.fields is not None:
            items = (
                scalar(field[0], offset + field[1], f"{label}_{key}", False)
                for key, field in dtype.fields.items()
            )
            return Tuple(tuple(items), tuple(dtype.fields))
        if dtype.kind == "c":
            part = numbers.part_type(dtype)
            return Complex(
                leaf(part, offset, f"{label}_real"), leaf(part, offset + part.size, f"{label}_imag")
            )
        return leaf(Type.of(dtype), offset, label)

    thing = scalar(type.dtype, 0, name, type.weak)
    return ScalarParam(name, type.dtype, tuple(fields)), thing


def weak_fields(dtype: DType) -> object:
    """Which items of a tuple are Python floats. Dtypes that differ only in this compare equal."""
    return tuple(weak_fields(dtype[name]) for name in dtype.names) if dtype.names else bool(dtype.metadata)


def is_const(function: FunctionType, parameter: ast.arg) -> bool:
    """Read from the source, as a cell's annotations are never evaluated."""
    node = parameter.annotation
    while isinstance(node, ast.Subscript):
        node = node.value
    match node:
        case ast.Name(id=name):
            return name == "Const" or look_up(function, name) is Const
        case ast.Attribute(attr=name):
            return name == "Const"
        case ast.Constant(value=str() as text):
            return text.partition("[")[0].rpartition(".")[2] == "Const"
    return False
