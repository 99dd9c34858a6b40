"""Types as a program writes them: ``float32``, ``float32[:, :]``, ``void(float32[:], int64)``, ``Const``."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kraise_lab.errors import CompileError
from kraise_lab.ir import DType

WEAK_FLOAT: DType = np.dtype(np.float64, metadata={"weak": True})
"""The dtype of a Python float inside a tuple argument."""

NUMBER_TYPES: dict[str, NumberType] = {}


@dataclass(frozen=True)
class ArraySpec:
    dtype: DType
    ndim: int

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(':' * self.ndim)}]"


@dataclass(frozen=True)
class Signature:
    result: NumberType | ArraySpec | None
    """None if it is left to be inferred."""
    parameters: tuple[NumberType | ArraySpec, ...]

    def __repr__(self) -> str:
        return f"{self.result or ''}({', '.join(map(repr, self.parameters))})"


@dataclass(frozen=True)
class NumberType:
    """A cast when called on a number, and a dtype wherever NumPy takes one."""

    name: str = field(compare=False)
    dtype: DType

    def __call__(self, *args: Any) -> Any:
        if all(isinstance(arg, NumberType | ArraySpec) for arg in args):
            return Signature(self, args)
        return np.asarray(*args).astype(self.dtype)[()]

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> ArraySpec:
        return ArraySpec(self.dtype, len(axes) if isinstance(axes, tuple) else 1)

    def __repr__(self) -> str:
        return self.name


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
            return Signature(_type(signature.return_type), tuple(map(_type, signature.args)))
        return Signature(None, tuple(map(_type, signature if isinstance(signature, tuple) else [signature])))
    except (SyntaxError, KeyError, TypeError, ValueError, RecursionError):
        hint = 'write it like "void(float32[:], int64)"'
        raise CompileError(f"{signature!r} is not a signature", hint=hint) from None


def _type(thing: Any) -> NumberType | ArraySpec:
    if isinstance(thing, NumberType | ArraySpec):
        return thing
    if hasattr(thing, "ndim"):
        return ArraySpec(_type(thing.dtype).dtype, thing.ndim)
    return NUMBER_TYPES[str(thing)]


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return NUMBER_TYPES[name]
        case ast.Subscript(value=element, slice=axes):
            return ArraySpec(_type(_evaluate(element)).dtype, len(getattr(axes, "elts", [axes])))
        case ast.Call(func=result, args=parameters):
            return Signature(_type(_evaluate(result)), tuple(_type(_evaluate(p)) for p in parameters))
        case ast.Tuple(elts=parameters):
            return tuple(map(_evaluate, parameters))
    raise ValueError
