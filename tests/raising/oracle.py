"""The value of an integer or boolean term at one point, by the plainest means."""

import functools
import itertools
import operator

from kraise_lab.raising.algebra.tensors import Running, Table, Update
from kraise_lab.raising.algebra.terms import Axis, Const, Quotient, Read, Reduce, Sum, Undefined, Wrap


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS = {
    "add": operator.add,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "div": truncated,
    "rem": lambda a, b: a - b * truncated(a, b),
    "min": min,
    "max": max,
    "abs": abs,
    "eq": operator.eq,
    "lt": operator.lt,
    "not": operator.not_,
    "ge0": lambda a: a >= 0,
    "all": lambda *args: all(args),
    "any": lambda *args: any(args),
    "select": lambda condition, a, b: a if condition else b,
}


def wrapped(number, type):
    return (number - type.limits[0]) % (1 << type.bits) + type.limits[0]


def points(axes):
    return [
        dict(zip(axes, point, strict=True)) for point in itertools.product(*(range(a.extent) for a in axes))
    ]


def value(term, at):
    match term:
        case Axis():
            return at[term]
        case Const() | Undefined():
            return getattr(term, "value", 0)
        case Reduce():
            values = [value(term.body, at | point) for point in points(term.over)]
            return functools.reduce(OPERATIONS[term.monoid.name], values)
    args = [value(arg, at) for arg in term.args]
    match term:
        case Sum():
            return term.offset + sum(map(operator.mul, term.coefficients, args))
        case Quotient():
            return args[0] // term.divisor
        case Wrap():
            return wrapped(args[0], term.width)
        case Read():
            return element(term.tensor, args)
    return OPERATIONS[term.name](*args)


def element(tensor, index):
    if not all(0 <= i < extent for i, extent in zip(index, tensor.shape, strict=True)):
        return 0
    match tensor:
        case Table():
            return int(tensor.values[tuple(index)])
        case Running():
            places = [dict(zip(tensor.axes, (*index[:-1], n), strict=True)) for n in range(index[-1] + 1)]
            return functools.reduce(
                OPERATIONS[tensor.monoid.name], [value(tensor.terms[0], at) for at in places]
            )
        case Update():
            result = element(tensor.base, index)
            for at in points(tensor.axes):
                if value(tensor.guard, at) and [value(i, at) for i in tensor.index] == list(index):
                    new = value(tensor.value, at)
                    result = OPERATIONS[tensor.combine.name](result, new) if tensor.combine else new
            return result
    return 0
