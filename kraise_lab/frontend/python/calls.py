"""Sends each call to the library, a cast or the inliner."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType

import numpy as np

from kraise_lab.frontend.python import library, numbers
from kraise_lab.frontend.python.captures import python_function, to_thing
from kraise_lab.frontend.python.frame import Closure, Frame
from kraise_lab.frontend.python.refusals import Unsupported, error
from kraise_lab.frontend.python.things import ArrayView, Builtin, Static, Thing, Tuple, describe


def check_callable(callee: Thing, name: str) -> None:
    """Before the arguments are looked at, whose own faults would hide this one."""
    if isinstance(callee, Builtin):
        if callee.name not in library.FUNCTIONS:
            raise library.refusal(callee.name)
    elif not isinstance(callee, Static) or not (
        callable(callee.object) or isinstance(callee.object, Closure | np.dtype)
    ):
        hint = f"index it with square brackets: {name}[i]" if isinstance(callee, ArrayView | Tuple) else None
        raise error(
            f"`{name}` is {describe(callee)}, which cannot be called", hint or "remove the parentheses"
        )
    elif not (
        isinstance(callee.object, Closure | np.dtype | enum.EnumType) or _is_named_tuple(callee.object)
    ):
        if refusal := library.refuse_foreign(callee.object, name):
            raise refusal
        if not isinstance(python_function(callee.object), FunctionType | MethodType):
            raise Unsupported(
                f"a kernel cannot call `{name}`, which is not a Python function",
                "keep related values in a tuple, a named tuple or a record array",
            )


def _is_named_tuple(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, tuple) and hasattr(thing, "_fields")


def builtin(f: Frame, name: str, *args: Thing) -> Thing:
    return call(f, Builtin(name), args, {})


def call(f: Frame, callee: Thing, args: Sequence[Thing], keywords: Mapping[str, Thing]) -> Thing:
    if isinstance(callee, Builtin):
        return library.call(f, callee, args, keywords)
    assert isinstance(callee, Static)
    if isinstance(callee.object, np.dtype):
        return _cast(f, callee.object, args, keywords)
    if isinstance(callee.object, type) and issubclass(callee.object, enum.Enum):
        return _member(f, callee.object, args, keywords)
    if _is_named_tuple(callee.object):
        return _named_tuple(callee.object, args, keywords)
    return f.unit.inline(f, callee.object, args, keywords)


def _cast(
    f: Frame, dtype: np.dtype[np.generic], args: Sequence[Thing], keywords: Mapping[str, Thing]
) -> Thing:
    if dtype.kind == "c" and len(args) == 2:
        args = [builtin(f, "complex", *args)]
    if len(args) > 1 or keywords or dtype.names or not dtype.itemsize:
        raise error("a cast takes one number, as in float32(x), and gives a number")
    return numbers.to_dtype(f.b, (*args, numbers.literal(0))[0], dtype, f"the argument of {dtype}()")


def _member(f: Frame, kind: type[enum.Enum], args: Sequence[Thing], keywords: Mapping[str, Thing]) -> Thing:
    """A member of an enum is its value."""
    name = kind.__name__
    if len(args) != 1 or keywords:
        raise error(f"{name} takes one value", f"write {name}(value)")
    if not issubclass(kind, enum.Flag):
        members = to_thing(f.b, tuple(kind.__members__.values()), name)
        is_member = numbers.truth(f.b, builtin(f, "operator.contains", members, args[0]))
        f.b.require(is_member, f"{name} has no member with this value")
    return args[0]


def _named_tuple(kind: object, args: Sequence[Thing], keywords: Mapping[str, Thing]) -> Tuple:
    fields: tuple[str, ...] = getattr(kind, "_fields", ())
    if len(args) > len(fields) or set(keywords) != set(fields[len(args) :]):
        raise error(f"{getattr(kind, '__name__', '')} needs one value for each of {', '.join(fields)}")
    return Tuple((*args, *(keywords[name] for name in fields[len(args) :])), fields)
