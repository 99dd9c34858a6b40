"""The intrinsics of the kernel IR, on terms."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import INTRINSICS, fold
from kraise_lab.raising.algebra.integers import exact, wrap
from kraise_lab.raising.algebra.logic import both, either, equal, less, negate, select
from kraise_lab.raising.algebra.record import inherit, origin_of
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Const,
    Monoid,
    Op,
    Reduce,
    Term,
    Undefined,
    const,
    fitting,
    is_op,
    op,
    reduced,
    term_type,
    zero,
)

_SAFE_TO_SUBTRACT = 1 << 61
_ROUNDED_ONCE = ("add", "sub", "mul", "div", "sqrt", "neg", "abs", "min", "max")


def apply(name: str, args: Sequence[Term], operand: Type, result: Type, known: Term = TRUE) -> Term:
    """The result need only be right at the points where ``known`` holds."""
    if name == "select":
        return select(*args)
    args = [zero(arg.type) if isinstance(arg, Undefined) else arg for arg in args]
    if name == "cast":
        return convert(args[0], result, known)
    if name == "bitcast":
        return reinterpret(args[0], operand, result)
    if operand is Type.BOOL:
        return _logical(name, args)
    if operand.is_float:
        return floating(name, args)
    if INTRINSICS[name].predicate:
        return compare(name, *args)
    return wrap(exact(name, args, operand, known), result, known)


def _logical(name: str, args: Sequence[Term]) -> Term:
    if name in ("and", "or", "not"):
        return negate(args[0]) if name == "not" else both(*args) if name == "and" else either(*args)
    a, b = args
    if isinstance(a, Const) or isinstance(b, Const):
        differ = select(a, negate(b), b) if isinstance(a, Const) else select(b, negate(a), a)
    else:
        differ = op("xor", (a, b), Type.BOOL)
    return negate(differ) if name == "eq" else differ


def compare(name: str, a: Term, b: Term) -> Term:
    """On integers."""
    if name in ("ne", "ge", "le"):
        return negate(compare({"ne": "eq", "ge": "lt", "le": "gt"}[name], a, b))
    if name == "gt":
        name, a, b = "lt", b, a
    for flag, other in ((a, b), (b, a)):
        if (
            isinstance(other, Const)
            and is_op(flag, "select")
            and all(isinstance(x, Const) for x in flag.args[1:])
        ):
            cases = [compare(name, *((x, b) if flag is a else (a, x))) for x in flag.args[1:]]
            return select(flag.args[0], *cases)
    result = equal(a, b) if name == "eq" else less(a, b)
    if isinstance(result, Const) or a.bounds.join(b.bounds).magnitude < _SAFE_TO_SUBTRACT:
        return result
    return op(name, (a, b), Type.BOOL)


def floating(name: str, args: Sequence[Term]) -> Term:
    type = args[0].type
    args = [zero(type) if isinstance(arg, Undefined) else arg for arg in args]
    result = Type.BOOL if INTRINSICS[name].predicate else type
    constants = [(arg.value, type) for arg in args if isinstance(arg, Const)]
    if len(constants) == len(args):
        return const(fold(name, constants, result), result)
    a, b = args[0], args[-1]
    if name == "add" and (simpler := _simpler_sum(a, b) or _simpler_sum(b, a)):
        return simpler
    if name in ("min", "max") and (a is b or Monoid(name, type).identity in args):
        return b if isinstance(a, Const) else a
    if name == "pow" and b is const(2.0, type):
        return floating("mul", [a, a])
    return op(name, tuple(args), result)


def _simpler_sum(a: Term, b: Term) -> Term | None:
    if a is const(-0.0, a.type):
        return b
    if a is zero(a.type) and isinstance(b, Reduce) and b.monoid.name == "add":
        return inherit(reduced(b.monoid.starting(from_zero=True), b.over, b.body), origin_of(b))
    if a is zero(a.type) and is_op(b, "add") and a in b.args:
        return b
    if is_op(b, "select") and is_fused_product(b.args[1]) and b.args[2] is const(-0.0, a.type):
        return select(b.args[0], floating("add", [a, b.args[1]]), a)
    return floating("fma", [*b.args[:2], a]) if is_fused_product(b) else None


def is_fused_product(term: Term) -> bool:
    """``fma(a, b, -0.0)``: what an ``fma`` adds to a sum. Added to a value, it is an ``fma`` again."""
    return is_op(term, "fma") and term.args[2] is const(-0.0, term.type) and term.type.size >= 4


def convert(term: Term, target: Type, known: Term = TRUE) -> Term:
    """C's cast."""
    source = term.type
    if isinstance(term, Undefined):
        return zero(target)
    if source is INT and target.is_integer:
        return wrap(term, target, known)
    if source is target:
        return term
    if source is Type.BOOL:
        return select(term, *((ONE, ZERO) if target.is_integer else (const(1.0, target), zero(target))))
    if target is Type.BOOL:
        return compare("ne", term, ZERO) if source is INT else floating("ne", [term, zero(source)])
    if isinstance(term, Const):
        return const(
            fold("cast", [(term.value, fitting(term.bounds) if source is INT else source)], target), target
        )
    if is_op(term, "select") and all(isinstance(arg, Const) or is_op(arg, "cast") for arg in term.args[1:]):
        return select(term.args[0], convert(term.args[1], target), convert(term.args[2], target))
    keeps_nan = source is not Type.F64 or not target.is_integer or target.bits == 64
    widened = source.is_float and is_op(term, "cast") and _holds_exactly(source, term.args[0])
    # The integer that a NaN becomes depends on whether it was a double.
    if widened and (keeps_nan or not term.args[0].type.is_float):
        return convert(term.args[0], target)
    if source is Type.F64 and target is Type.F32 and (narrow := _in_single_precision(term)):
        return narrow
    if target.is_integer:
        return op("cast", (term,), INT, target)
    return op("cast", (term,), target)


def _in_single_precision(term: Term) -> Term | None:
    """One basic operation on single-precision values rounds the same way without the detour."""

    def is_single(arg: Term) -> bool:
        if isinstance(arg, Const):
            return fold("cast", [(arg.value, Type.F64)], Type.F32) == arg.value
        return is_op(arg, "cast") and (arg.args[0].type is Type.F32 or _holds_exactly(Type.F32, arg.args[0]))

    if isinstance(term, Op) and term.name in _ROUNDED_ONCE and all(map(is_single, term.args)):
        return floating(term.name, [convert(arg, Type.F32) for arg in term.args])
    return None


def _holds_exactly(type: Type, term: Term) -> bool:
    if term.type is INT:
        return term.bounds.magnitude <= {Type.F64: 1 << 53, Type.F32: 1 << 24}.get(type, 0)
    return type.size > term.type.size


def reinterpret(term: Term, source: Type, target: Type) -> Term:
    """The same bits under another type of the same size."""
    if source is target or isinstance(term, Undefined):
        return term if source is target else zero(target)
    if Type.BOOL in (source, target) or (source.is_integer and target.is_integer):
        return convert(term, target)
    if isinstance(term, Op) and term.name == "bitcast":
        return reinterpret(
            term.args[0], term.width if term.args[0].type is INT and term.width else term.args[0].type, target
        )
    if isinstance(term, Const):
        value = fold("bitcast", [(term.value, source)], target)
        # A Python float would not keep a NaN's payload.
        if value == value and term.value == term.value:
            return const(value, target)
    width = source if source.is_integer else target if target.is_integer else None
    return op("bitcast", (term,), term_type(target), width)


def combine(monoid: Monoid, a: Term, b: Term) -> Term:
    if monoid.type is Type.BOOL:
        return both(a, b) if monoid.name == "all" else either(a, b)
    if not monoid.rounds and (monoid.is_identity(a) or monoid.is_identity(b)):
        return b if monoid.is_identity(a) else a
    return floating(monoid.name, [a, b]) if monoid.type.is_float else exact(monoid.name, [a, b], None)


def rebuild_op(term: Op, args: Sequence[Term]) -> Term:
    """The same operation on other operands."""
    name, operand = term.name, args[0].type
    match name:
        case "all" | "any":
            return both(*args) if name == "all" else either(*args)
        case "select":
            return select(*args)
        case "cast":
            return convert(args[0], term.width or term.type)
        case "bitcast":
            width = term.width or operand
            return reinterpret(
                args[0], width if operand is INT else operand, width if term.type is INT else term.type
            )
        case "ge0":
            return negate(less(args[0], ZERO))
    if operand is Type.BOOL:
        return _logical(name, [FALSE if isinstance(arg, Undefined) else arg for arg in args])
    if operand.is_float:
        return floating(name, args)
    return compare(name, *args) if term.type is Type.BOOL else exact(name, args, term.width)
