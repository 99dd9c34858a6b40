"""Types as a program writes them: ``float32``, ``float32[:, :]``, ``void(float32[:], int64)``, ``Const``."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kraise_lab.errors import CompileError
from kraise_lab.ir import DType
from kraise_lab.language.symbols import spelled_out, tuple_dtype

WEAK_FLOAT: DType = np.dtype(np.float64, metadata={"weak": True})
"""The dtype of a Python float inside a tuple argument."""

NUMBER_TYPES: dict[str, NumberType] = {}


@dataclass(frozen=True)
class ArraySpec:
    dtype: DType
    ndim: int

    def __call__(self, *parameters: Any) -> Signature:
        return Signature(self, tuple(map(_type, parameters)))

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(':' * self.ndim)}]"


@dataclass(frozen=True)
class Signature:
    result: NumberType | ArraySpec | None
    """None if it is left to be inferred."""
    parameters: tuple[NumberType | ArraySpec, ...]

    @property
    def args(self) -> tuple[NumberType | ArraySpec, ...]:
        """Numba's name for them."""
        return self.parameters

    def __repr__(self) -> str:
        return f"{self.result or ''}({', '.join(map(repr, self.parameters))})"


@dataclass(frozen=True)
class NumberType:
    """A cast when called on a number, and a dtype wherever NumPy takes one."""

    name: str = field(compare=False)
    dtype: DType

    def __call__(self, *args: Any) -> Any:
        if all(isinstance(arg, NumberType | ArraySpec) or is_from_numba(arg) for arg in args):
            return Signature(self, tuple(map(_type, args)))
        return np.asarray(*args).astype(self.dtype)[()]

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> ArraySpec:
        return ArraySpec(self.dtype, len(axes) if isinstance(axes, tuple) else 1)

    @property
    def bitwidth(self) -> int:
        return 8 * self.dtype.itemsize

    def __repr__(self) -> str:
        return self.name


def Array(dtype: Any, ndim: int, layout: str = "A", readonly: bool = False) -> ArraySpec:
    """Each launch is compiled for its own strides, so the layout says nothing."""
    return ArraySpec(_type(dtype).dtype, operator.index(ndim))


def CPointer(dtype: Any) -> ArraySpec:
    """The argument is an array, whose bounds can then be checked."""
    return Array(dtype, 1)


def Tuple(types: Iterable[Any]) -> NumberType:
    items = list(map(_type, types))
    if any(isinstance(item, ArraySpec) for item in items):
        raise CompileError("a tuple in a signature holds only numbers", hint="leave the signature out")
    fields = ((f"f{position}", item.dtype) for position, item in enumerate(items))
    return NumberType(f"({', '.join(map(repr, items))})", tuple_dtype(fields))


def UniTuple(dtype: Any, count: int) -> NumberType:
    return Tuple([dtype] * count)


COMPOUND_TYPES: dict[str, Callable[..., NumberType | ArraySpec]] = {
    make.__name__: make for make in (Array, CPointer, Tuple, UniTuple)
}


def type_of_dtype(dtype: DType) -> NumberType:
    return NUMBER_TYPES.get(dtype.name) or NumberType(str(dtype), dtype)


class Const:
    """Annotates an array parameter that the kernel may not write, and that aliases none that it does."""

    def __class_getitem__(cls, _: object) -> type[Const]:
        return cls


def is_from_numba(thing: object) -> bool:
    """Whether it is one of real Numba's classes, functions or objects."""
    module = getattr(thing, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] in ("numba", "numba_cuda", "numba_cuda_mlir")


def parse_signature(signature: Any) -> Signature:
    """Takes a Signature, its text, a tuple of parameter types, or one of real Numba's."""
    try:
        if isinstance(signature, str):
            signature = _evaluate(ast.parse(signature.strip(), mode="eval").body)
        if isinstance(signature, Signature):
            return signature
        if is_from_numba(signature) and hasattr(signature, "args"):
            result = signature.return_type
            return Signature(None if result is None else _type(result), tuple(map(_type, signature.args)))
        return Signature(None, tuple(map(_type, signature if isinstance(signature, tuple) else [signature])))
    except (SyntaxError, KeyError, TypeError, ValueError, RecursionError):
        hint = 'write it like "void(float32[:], int64)"'
        raise CompileError(f"{signature!r} is not a signature", hint=hint) from None


def _type(thing: Any) -> NumberType | ArraySpec:
    if isinstance(thing, NumberType | ArraySpec):
        return thing
    if not is_from_numba(thing):
        return NUMBER_TYPES[str(thing)]
    kinds = {kind.__name__ for kind in type(thing).__mro__}
    if kinds & {"Array", "CPointer"}:
        return Array(thing.dtype, getattr(thing, "ndim", 1))
    if "BaseTuple" in kinds:
        return Tuple(thing.types)
    if "Record" in kinds:
        return NumberType(str(thing.dtype), spelled_out(thing.dtype))
    return _type(thing.dtype) if "EnumMember" in kinds else NUMBER_TYPES[str(thing)]


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return COMPOUND_TYPES.get(name) or NUMBER_TYPES[name]
        case ast.Subscript(value=element, slice=axes):
            return Array(_evaluate(element), len(getattr(axes, "elts", [axes])))
        case ast.Call(func=function, args=args):
            made, parts = _evaluate(function), tuple(map(_evaluate, args))
            is_result = isinstance(made, NumberType | ArraySpec)
            return Signature(made, tuple(map(_type, parts))) if is_result else made(*parts)
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            return tuple(map(_evaluate, parts))
        case ast.Constant(value=value):
            return value
    raise ValueError
