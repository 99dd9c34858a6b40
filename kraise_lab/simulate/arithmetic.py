"""Pure functions on a group's values, with the faults that they can have."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, Type, ops
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate, to_python
from kraise_lab.simulate import bitwise
from kraise_lab.simulate.faults import ArithmeticFault
from kraise_lab.simulate.groups import Group
from kraise_lab.simulate.values import DEFINED, Tainted, at, either, split, spread, taint

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Instruction, Machine

_EXACT: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
}
_RAISING_NO_FLAG = frozenset({"erfinv", "tgamma", "lgamma", "y0", "y1", "logb"})
"""At their poles. Nor does rounding to bfloat16 raise the processor's flag."""
_UNSIGNED = {4: np.uint32, 8: np.uint64}


def instruction(op: ops.Apply, makes_offset: bool) -> Instruction:
    function, result, args = _function(op), op.result, op.args
    check = None
    if op.may_divide_by_zero:
        check = _check_divisor
    elif op.no_wrap and op.intrinsic in _EXACT and result.type in (Type.I32, Type.I64):
        check = _check_overflow
    elif makes_offset:
        check = _check_wrap
    is_silent = op.intrinsic in _RAISING_NO_FLAG or result.type is Type.BF16

    def general(machine: Machine, group: Group) -> None:
        items = operands = [group.values[arg] for arg in args]
        origin = None
        if Tainted in map(type, items):
            items, origins = zip(*map(split, items), strict=True)  # type: ignore[assignment]
            origin = _origin_of_result(op, items, origins)
        value = function(*items)
        if check and machine.observers:
            check(machine, group, op, items, origin)
        if is_silent and machine.observers and not np.isfinite(value).all():
            machine.overflow(op, group)
        if origin is not None:
            value = bitwise.refined(op, operands, taint(value, origin))
        group.values[result] = value

    if check or is_silent or len(args) > 2:
        return general
    first, last = args[0], args[-1]

    def unary(machine: Machine, group: Group) -> None:
        a = group.values[first]
        if type(a) is Tainted:
            general(machine, group)
        else:
            group.values[result] = function(a)

    def binary(machine: Machine, group: Group) -> None:
        values = group.values
        a, b = values[first], values[last]
        if type(a) is Tainted or type(b) is Tainted:
            general(machine, group)
        else:
            values[result] = function(a, b)

    return unary if len(args) == 1 else binary


def _function(op: ops.Apply) -> Callable[..., Any]:
    """The intrinsic's definition, or a quicker equal."""
    name, result = op.intrinsic, op.result.type
    definition = INTRINSICS[name].numpy

    def defined(*args: Any) -> Any:
        return evaluate(name, args, result)

    if name == "cast" and result.is_integer and op.args[0].type in (Type.F32, Type.F64):
        low, high = map(float, result.limits)
        return lambda a: a.astype(result.dtype) if low <= a.min() and a.max() < high else defined(a)
    if name == "cast" and not {result, op.args[0].type} & {Type.F16, Type.BF16}:
        return lambda a: a.astype(result.dtype)
    if name == "select":
        return lambda c, a, b: np.where(c, a, b) if type(c) is np.ndarray else a if c else b
    if result.is_integer and name in ("div", "rem", "mod"):
        return lambda a, b: _divide_by_scalar(name, a, b) if _divides_quickly(name, a, b) else defined(a, b)
    if result.is_integer and name in ("min", "max"):
        return np.minimum if name == "min" else np.maximum
    if isinstance(definition, np.ufunc) and op.args[0].type not in (Type.F16, Type.BF16):
        return definition
    return defined


def _divides_quickly(name: str, a: Any, b: Any) -> bool:
    return type(a) is np.ndarray and type(b) is not np.ndarray and b > 0 and (name == "mod" or a.min() >= 0)


def _divide_by_scalar(name: str, a: Array, b: Any) -> Any:
    # NumPy vectorises floor division by a scalar, and none of the remainders.
    if name == "div":
        return a // b
    return a & (b - 1) if b & (b - 1) == 0 else a - a // b * b


def _origin_of_result(op: ops.Apply, items: Any, origins: Any) -> Any:
    if op.intrinsic == "select":
        a, b = (np.int32(DEFINED) if origin is None else origin for origin in origins[1:])
        return either(origins[0], np.where(items[0], a, b)[()])
    origin = reduce(either, origins)
    if op.intrinsic in ("and", "or") and op.result.type is Type.BOOL:
        # A defined operand can settle the result alone.
        for item, own in zip(items, origins, strict=True):
            settles = item == (op.intrinsic == "or")
            origin = np.where(settles if own is None else settles & (own == DEFINED), DEFINED, origin)[()]
    return origin


def _check_divisor(machine: Machine, group: Group, op: ops.Apply, items: Any, origin: Any) -> None:
    if not items[1].all():
        _report(machine, group, op, "division-by-zero", items, items[1] == 0, origin)
    type = op.result.type
    if op.no_wrap and (by_minus_one := items[1] == -1).any():
        _report(
            machine, group, op, "signed-overflow", items, by_minus_one & (items[0] == type.limits[0]), origin
        )


def _check_overflow(machine: Machine, group: Group, op: ops.Apply, items: Any, origin: Any) -> None:
    type = op.result.type
    magnitudes = [_magnitude(item) for item in items]
    if (math.prod if op.intrinsic == "mul" else sum)(magnitudes) <= type.limits[1]:
        return
    exact = _EXACT[op.intrinsic]
    if type is Type.I32:
        overflows = exact(*(item.astype(np.int64) for item in items)) != exact(*items)
    else:
        # A wrapped result is off by a multiple of 2**64, which is far more than float64 rounds away.
        overflows = np.abs(exact(*(item.astype(np.float64) for item in items)) - exact(*items)) > 2.0**62
    _report(machine, group, op, "signed-overflow", items, overflows, origin)


def _check_wrap(machine: Machine, group: Group, op: ops.Apply, items: Any, origin: Any) -> None:
    a, b = (int(np.maximum.reduce(item) if type(item) is np.ndarray else item) for item in items)
    if (a + b if op.intrinsic == "add" else a * b if op.intrinsic == "mul" else a << min(b, 32)) >> 32:
        machine.overflow(op, group)


def _magnitude(item: Any) -> int:
    if type(item) is not np.ndarray:
        return abs(int(item))
    largest = int(np.maximum.reduce(item.view(_UNSIGNED[item.itemsize])))
    return largest if largest >> (8 * item.itemsize - 1) == 0 else max(int(item.max()), -int(item.min()))


def _report(
    machine: Machine, group: Group, op: ops.Apply, problem: Any, items: Any, faulty: Any, origin: Any
) -> None:
    if origin is not None:
        faulty = faulty & (origin == DEFINED)
    positions = spread(faulty, len(group.threads)).nonzero()[0]
    if len(positions):
        operands = tuple(to_python(at(item, positions[0]), op.result.type) for item in items)
        machine.fault(ArithmeticFault(op, group.threads[positions], problem, operands))
