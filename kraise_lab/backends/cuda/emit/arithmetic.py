"""Each intrinsic as a C++ expression, in 32 bits where the ranges allow it."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.backends.cuda.emit.syntax import (
    C_TYPES,
    HALVES,
    Expr,
    assigned,
    binary,
    call,
    cast,
    choice,
    literal,
    negation,
    unary,
)
from kraise_lab.ir import Type, ops
from kraise_lab.ir.bessel import BESSEL
from kraise_lab.ir.directed import DIRECTED
from kraise_lab.ir.intrinsics import INTRINSICS

_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_SIGN_BLIND = {"add": "+", "mul": "*", "div": "/", "floordiv": "/", "rem": "%", "mod": "%", **_BITWISE}
_WORDS = {Type.I32, Type.U32}
_DEPEND_ON_WIDTH = ("popc", "clz", "brev", "mulhi")
_IN_CUDA = frozenset({"clz", "brev", "mulhi", "isnan", "isinf", "isfinite", "round", "rsqrt", "normcdf"})
_IN_CUDA |= {intrinsic.name for intrinsic in (*BESSEL, *DIRECTED)}


def is_built_in(name: str, type: Type) -> bool:
    """The composites to keep. On integers Python's division is C's, where the ranges rule out a sign."""
    return name in _IN_CUDA or (name in ("floordiv", "mod") and type.is_integer)


def expression(op: ops.Apply, args: Sequence[Expr], ranges: Ranges) -> Expr:
    """An integer that fits may be held in an int, or in an unsigned if it is not negative either."""
    name, type, result = op.intrinsic, op.args[-1].type, op.result.type
    if name == "select":
        held = (
            Type.I32 if type.is_integer and type.size == 8 and ranges.of(op.result).fits(Type.I32) else type
        )
        return choice(args[0], cast(args[1], held), cast(args[2], held))
    if name == "cast":
        return _conversion(op, args[0], ranges)
    if name == "bitcast":
        return call(result, f"bit_cast<{C_TYPES[result]}>", cast(args[0], type))
    if type in HALVES and name == "fma":
        return call(type, "__hfma", *(cast(arg, type) for arg in args))
    if type.is_float:
        wide = Type.F32 if type in HALVES else type
        return cast(_float(name, [cast(arg, wide) for arg in args], wide), result)
    if type.is_integer:
        return _integer(op, args, ranges)
    if name == "not":
        return negation(args[0])
    symbol = {"and": "&&", "or": "||", "xor": "!="}.get(name, INTRINSICS[name].symbol)
    return binary(Type.BOOL, args[0], symbol, args[1])


def _conversion(op: ops.Apply, operand: Expr, ranges: Ranges) -> Expr:
    result = op.result.type
    if result.is_integer and result.size == 8 and ranges.is_exact(op) and ranges.of(op.result).fits(Type.I32):
        return operand if operand.type.size == 4 else cast(operand, Type.I32)
    if result is Type.BF16 and operand.type.is_integer and operand.type.size > 2:
        # Through a float it would be rounded twice.
        word = Type.integer(64, operand.type.is_signed)
        return call(result, f"__{'ll' if word.is_signed else 'ull'}2bfloat16_rn", cast(operand, word))
    if result is Type.BOOL:
        operand = cast(operand, Type.F32) if operand.type in HALVES else operand
        return binary(result, operand, "!=", literal(0, Type.I32))
    return cast(operand, result)


def _float(name: str, args: Sequence[Expr], type: Type) -> Expr:
    intrinsic = INTRINSICS[name]
    result = Type.BOOL if intrinsic.predicate else type
    if intrinsic.symbol and name != "pow":
        return binary(result, args[0], intrinsic.symbol, args[1])
    if name == "neg":
        return unary(type, "-", args[0])
    if intrinsic.predicate:
        return unary(result, "(bool)", call(result, name, *args))
    if intrinsic in DIRECTED:
        is_single = type is Type.F32
        spelled = name.replace("fma", "fma" + "f" * is_single) if "fma" in name else "df"[is_single] + name
        return call(type, f"__{spelled}", *args)
    function = {"abs": "fabs", "min": "fmin", "max": "fmax", "rem": "fmod"}.get(name, name)
    return call(type, function + "f" * (type is Type.F32), *args)


def _integer(op: ops.Apply, args: Sequence[Expr], ranges: Ranges) -> Expr:
    name, type = op.intrinsic, op.args[0].type
    bounds = [ranges.at(op, arg) for arg in op.args]
    small = all(interval.fits(Type.I32) for interval in bounds)
    args = [_narrowed_literal(arg) for arg in args] if small and type.size == 8 else args
    # Indices such as threadIdx.x are unsigned, and need no cast while nothing is negative.
    natural = small and all(interval.low >= 0 for interval in bounds) and {a.type for a in args} <= _WORDS
    if INTRINSICS[name].predicate:
        if natural:
            return binary(Type.BOOL, args[0], INTRINSICS[name].symbol, args[1])
        return _infix(Type.BOOL, INTRINSICS[name].symbol, args, Type.I32 if small else type)
    if name in _DEPEND_ON_WIDTH:
        return _bits(name, [cast(arg, type) for arg in args], type)
    exact = ranges.is_exact(op)
    if name in ("shl", "shr"):
        small &= bounds[1].high < 32
    if name in ops.DIVISIONS:
        small &= not _may_overflow_division(bounds, Type.I32)
    if small and exact and ranges.of(op.result).fits(Type.I32):
        if natural and name in _SIGN_BLIND and Type.U32 in (args[0].type, args[1].type):
            return binary(Type.U32, args[0], _SIGN_BLIND[name], args[1])
        expr = _in_type(name, args, bounds, Type.I32, True)
        return expr if type.size == 8 else cast(expr, type)
    if type.size < 4:
        # C++ would compute in an int, where a product can overflow.
        wide = Type.integer(32, type.is_signed)
        return cast(_in_type(name, args, bounds, wide, False), type)
    return _in_type(name, args, bounds, type, exact or op.no_wrap)


def _narrowed_literal(expr: Expr) -> Expr:
    return expr if expr.literal is None else cast(expr, Type.I32)


def _may_overflow_division(bounds: Sequence[Interval], type: Type) -> bool:
    return bounds[0].has(type.limits[0]) and bounds[1].has(-1)


def _in_type(name: str, args: Sequence[Expr], bounds: Sequence[Interval], type: Type, exact: bool) -> Expr:
    """Signed overflow is undefined in C++, so an operation that may wrap goes through a helper."""
    a, b = args[0], args[-1]
    typed = [cast(arg, type) for arg in args]
    may_wrap = type.is_signed and not exact
    if name in ops.DIVISIONS:
        return _division(name, args, bounds, type)
    if name in ("min", "max"):
        return call(type, name, *typed)
    if name == "not":
        return unary(type, "~", typed[0])
    if name == "abs":
        return typed[0] if bounds[0].low >= 0 else call(type, "wrapping_abs" if may_wrap else "abs", *typed)
    if name == "neg":
        return (
            call(type, "wrapping_sub", literal(0, type), *typed) if may_wrap else unary(type, "-", typed[0])
        )
    if name == "shr" or (name == "shl" and not may_wrap and bounds[0].low >= 0):
        return binary(type, cast(a, type), INTRINSICS[name].symbol, assigned(b, type))
    if name == "shl" or (may_wrap and name not in _BITWISE):
        return call(type, f"wrapping_{name}", *typed)
    return _infix(type, INTRINSICS[name].symbol, args, type)


def _infix(result: Type, symbol: str, args: Sequence[Expr], type: Type) -> Expr:
    """C++ widens the other operand when one has the type already."""
    a, b = args
    if a.type is not type and b.type is type and b.literal is None:
        return binary(result, assigned(a, type), symbol, b)
    if b.literal is not None and a.type is not type and type.size == 8:
        return binary(result, assigned(a, type), symbol, cast(b, type))
    return binary(result, cast(a, type), symbol, assigned(b, type) if type.is_signed else cast(b, type))


def _division(name: str, args: Sequence[Expr], bounds: Sequence[Interval], type: Type) -> Expr:
    dividend, divisor = bounds
    rounds_down = name in ("floordiv", "mod") and min(dividend.low, divisor.low) < 0
    if rounds_down and divisor.low == divisor.high > 0 and divisor.low.bit_count() == 1:
        symbol, number = (
            (">>", divisor.low.bit_length() - 1) if name == "floordiv" else ("&", divisor.low - 1)
        )
        return _infix(type, symbol, [cast(args[0], type), literal(number, type)], type)
    if rounds_down or _may_overflow_division(bounds, type):
        return call(type, f"integer_{name}", *(cast(arg, type) for arg in args))
    return _infix(type, "/" if name in ("div", "floordiv") else "%", args, type)


def _bits(name: str, args: Sequence[Expr], type: Type) -> Expr:
    if name == "mulhi":
        if type.size < 4:
            a, b = (cast(arg, Type.I64) for arg in args)
            return cast(
                binary(Type.I64, binary(Type.I64, a, "*", b), ">>", literal(type.bits, Type.I32)), type
            )
        return call(type, f"__{'u' * (not type.is_signed)}mul{'64' * (type.size == 8)}hi", *args)
    word = Type.U64 if type.size == 8 else Type.U32
    operand = cast(cast(args[0], Type.integer(type.bits, False)), word)
    expr = call(word if name == "brev" else Type.I32, f"__{name}{'ll' * (type.size == 8)}", operand)
    if type.size < 4 and name != "popc":
        expr = binary(expr.type, expr, ">>" if name == "brev" else "-", literal(32 - type.bits, Type.I32))
    return expr if type.size == 8 and name != "brev" else cast(expr, type)
