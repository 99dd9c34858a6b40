"""Integer operations beyond linear forms, on exact values."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import fold
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import add, masked, quotient, remainder, scale, weighted
from kraise_lab.raising.algebra.logic import bounds_given, extreme, select
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.terms import (
    INT,
    TRUE,
    ZERO,
    Const,
    Op,
    Reduce,
    Sum,
    Term,
    Undefined,
    Wrap,
    in_order,
    integer,
    intern,
    is_op,
    op,
    serials,
)

BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
MODULAR = frozenset({"mul", *BITWISE})
"""The low bits of the result depend only on the low bits of the operands."""


def wrap(term: Term, width: Type, known: Term = TRUE) -> Term:
    """The value that a variable of this type would hold, at the points where ``known`` holds."""
    if term.bounds.fits(width):
        return term
    term = _unwrapped(term, width.bits, costs.UNWRAP_DEPTH)
    low, high = bounds_given(known, term)
    least, period = width.limits[0], 1 << width.bits
    if (low - least) // period == (high - least) // period:
        return add(term, -period * ((low - least) // period))
    return intern(("wrap", term.serial, width), lambda: Wrap(term, width))


def _unwrapped(term: Term, bits: int, depth: int) -> Term:
    """A term with the same low bits. Inner wraps go, so that sums of sums can merge."""
    if isinstance(term, Wrap) and term.width.bits >= bits:
        return term.args[0] if term.width.bits == bits else _unwrapped(term.args[0], bits, depth)
    if depth and isinstance(term, Sum):
        parts = [arg if _is_long(arg) else _unwrapped(arg, bits, depth - 1) for arg in term.args]
        weights = [_smallest(weight, bits) for weight in term.coefficients]
        return weighted(zip(weights, parts, strict=True), _smallest(term.offset, bits))
    if depth and is_op(term, "select"):
        condition, a, b = term.args
        return select(condition, _unwrapped(a, bits, depth - 1), _unwrapped(b, bits, depth - 1))
    if depth and isinstance(term, Reduce) and term.monoid.name == "add":
        body = _unwrapped(term.body, bits, depth - 1)
        result = intern(
            (term.monoid, serials(term.over), body.serial), lambda: Reduce(term.monoid, term.over, body)
        )
        return inherit(result, origin_of(term))
    return term


def _is_long(term: Term) -> bool:
    return isinstance(term, Wrap) and len(term.args[0].args) > costs.MOST_UNWRAPPED_OPERANDS


def _smallest(value: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def multiply(a: Term, b: Term) -> Term:
    if isinstance(a, Const) or isinstance(b, Const):
        return scale(b, a.bounds.low) if isinstance(a, Const) else scale(a, b.bounds.low)
    return op("mul", in_order((a, b)), INT)


def bitwise(name: str, a: Term, b: Term) -> Term:
    if isinstance(a, Const):
        a, b = b, a
    if isinstance(b, Const):
        mask = b.bounds.low
        if isinstance(a, Const):
            return integer(BITWISE[name](a.bounds.low, mask))
        if mask in (0, -1) or (not a.data and (mask ^ (mask << 1)).bit_count() <= costs.MOST_MASK_EDGES):
            common = masked(a, mask)
            return common if name == "and" else weighted([(1, a), (-1 if name == "or" else -2, common)], mask)
    if a is b:
        return ZERO if name == "xor" else a
    return op(name, in_order((a, b)), INT)


def divide(name: str, a: Term, b: Term, known: Term) -> Term:
    """``div`` and ``rem`` truncate; ``floordiv`` and ``mod`` round down."""
    is_quotient = name in ("div", "floordiv")
    rounds_down = name in ("floordiv", "mod")
    if isinstance(b, Const) and b.value > 0 and (rounds_down or bounds_given(known, a).low >= 0):
        return (quotient if is_quotient else remainder)(a, b.bounds.low)
    if isinstance(a, Const) and isinstance(b, Const):
        x, y = a.bounds.low, b.bounds.low or 1
        whole = x // y if rounds_down or (x < 0) == (y < 0) else -(abs(x) // abs(y))
        return integer(whole if is_quotient else x - whole * y)
    positive = a.bounds.low >= 0 and b.bounds.low >= 0
    return op({"floordiv": "div", "mod": "rem"}.get(name, name) if positive else name, (a, b), INT)


def shift(name: str, a: Term, amount: Term) -> Term:
    if isinstance(amount, Const):
        factor = 1 << min(max(amount.bounds.low, 0), 64)
        return scale(a, factor) if name == "shl" else quotient(a, factor)
    return op(name, (a, amount), INT)


def exact(name: str, args: Sequence[Term], width: Type | None, known: Term = TRUE) -> Term:
    """An intrinsic on integers, before its result wraps."""
    args = [ZERO if isinstance(arg, Undefined) else arg for arg in args]
    a, b = args[0], args[-1]
    match name:
        case "add" | "sub":
            return weighted([(1, a), (1 if name == "add" else -1, b)])
        case "neg" | "not":
            return scale(a, -1, -1 if name == "not" else 0)
        case "mul":
            return multiply(a, b)
        case "and" | "or" | "xor":
            return bitwise(name, a, b)
        case "min" | "max":
            return extreme(name, a, b)
        case "abs":
            return _absolute(a)
        case "div" | "rem" | "floordiv" | "mod":
            return divide(name, a, b, known)
        case "shl" | "shr":
            return shift(name, a, b)
        case "pow" if isinstance(b, Const) and 1 <= b.value <= costs.HIGHEST_MULTIPLIED_POWER:
            return a if b.value == 1 else multiply(a, exact(name, (a, add(b, -1)), width))
    assert width is not None
    return _by_width(name, args, width)


def _absolute(a: Term) -> Term:
    low, high = a.bounds
    if low >= 0 or high <= 0:
        return a if low >= 0 else scale(a, -1)
    return op("abs", (a,), INT)


def _by_width(name: str, args: Sequence[Term], width: Type) -> Term:
    if all(isinstance(arg, Const) for arg in args):
        return integer(int(fold(name, [(arg.bounds.low, width) for arg in args], width)))
    if name == "popc" and args[0].bounds.fits(Type.U32):
        width = Type.U32
    return op(name, tuple(args), INT, width)


def is_modular(term: Term) -> bool:
    return isinstance(term, Op) and term.name in MODULAR
