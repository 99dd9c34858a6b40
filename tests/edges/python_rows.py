"""The intrinsics of Python kernels."""

import re
from functools import partial

from kraise_lab.frontend.python import library
from kraise_lab.frontend.python.library import halves
from tests.edges.rows import OPERANDS, Row, rows

NOT_ON_NUMBERS = r"""
    range|slice|enumerate|zip|reversed|tuple|len|ord|sum|any|all|isinstance|type|print
    |(cuda\.)?literal_unroll|literally|typeof|from_dtype|operator\.(contains|[gs]etitem)
    |np\.(any|all|(nan)?(sum|prod|mean)|var|std|(a|nan|arg)?(min|max)|dot|count_nonzero|searchsorted)
    |np\.(ravel|reshape|transpose|shape|size|ndim|ndindex|ndenumerate|dtype|[if]info)
    |(array|tuple|internal)\..*|cuda\.(shared|local|const|cg)\..*|cuda\.\w+x[1-4]
    |cuda\.(grid|gridsize|syncthreads|syncwarp|nanosleep|threadfence\w*|atomic\.compare_and_swap)
"""
"""The names of the library that compute nothing from a number, or are another's shorthand."""
NOT_ON_NUMBERS += "".join(f"|{alias}" for alias in halves.ALIASES)

_rows = partial(rows, "python")
_FLOATS, _COMPLEX = ("f32", "f64"), ("c64", "c128")
_WORDS = ("i32", "u32", "i64", "u64")
_INTEGERS = ("i8", "u8", "i16", "u16", *_WORDS)
_IN_PLACE = "add sub mul truediv floordiv mod pow"
_FULL, _HALF = "0xFFFFFFFF", "0xFFFF << (i & 16)"


def _twice(*types):
    return [f"{type} {type}" for type in types]


def _in(modules, names):
    return " ".join(f"{module}.{name}" for module in modules.split() for name in names.split())


def _with_fixed_types():
    for name, handler in library.FUNCTIONS.items():
        if name.startswith(("cuda.libdevice.", "cuda.fp16.", "cuda.bf16.")) and name not in halves.ALIASES:
            types = tuple(map(str, handler.args[1]))
            is_pair = re.search(r"\bmodf|sincos|frexp|remquo", name)
            # The time that a Bessel function takes grows with its order.
            operands = ["a & 15", "b"] if re.search(r"\.[jy]n", name) else OPERANDS[: len(types)]
            for part in ("[0]", "[1]") if is_pair else ("",):
                yield Row("python", f"{name}({', '.join(operands)}){part}", types)


def _mathematics():
    unary = (
        "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh "
        "atanh fabs floor ceil trunc isnan isinf isfinite degrees radians"
    )
    only_numpy = "arcsin arccos arctan arcsinh arccosh arctanh rint signbit round around rad2deg deg2rad"
    yield from _rows("%s(a)", f"{_in('math np', unary)} {_in('np', only_numpy)} cuda.cbrt", *_FLOATS)
    yield from _rows("math.%s(a)", "erf erfc gamma lgamma", *_FLOATS)
    yield from _rows("math.%s(a)", "sqrt log2 floor ceil trunc fabs isnan", "i32", "i64", "f16")
    binary = f"{_in('math np', 'atan2 hypot copysign pow fmod remainder nextafter')} math.log math.isclose"
    yield from _rows("%s(a, b)", f"{binary} np.arctan2 np.logaddexp", *_twice(*_FLOATS))
    yield from _rows("%s(a, b)", "math.ldexp np.ldexp math.pow", "f32 i32", "f64 i32")
    for part in "01":
        yield from _rows(f"%s(a)[{part}]", _in("math np", "modf frexp"), *_FLOATS)
        yield from _rows(f"%s(a, b or 1)[{part}]", "divmod np.divmod", *_twice("i32", "f32"))
    yield from _rows("%s(a, b, c)", "cuda.fma math.fma np.clip", "f32 f32 f32", "f64 f64 f64")
    yield from _rows("%s(a, b, c)", "cuda.selp np.where", "i32 f32 f32", "i32 u32 u32")
    yield from _rows("round(a%s)", ",2 ,-1", *_FLOATS)
    yield from _rows(
        "%s(a)", "round int float bool abs np.abs np.absolute operator.abs", *_FLOATS, "i32", "u64"
    )
    yield from _rows("np.%s(a)", "sign square negative logical_not", "f32", "i64")
    yield from _rows(
        "%s(a, b)", f"min max {_in('np', 'fmin fmax minimum maximum')}", *_twice(*_FLOATS, "i32")
    )
    yield from _rows("np.%s(a)", "sinc positive", "f64")
    yield from _rows("np.logical_%s(a, b)", "and or xor", "f32 f32")
    yield from _rows("%s(a >> 1, b >> 1)", "math.gcd np.gcd", "i64 i64")
    yield from _rows("math.%s", "factorial(a&15) isqrt(a>>1)", "u64")


def _complex():
    names = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
    for part in ("real", "imag"):
        yield from _rows(f"cmath.%s(a).{part}", names, *_COMPLEX)
        yield from _rows(f"%s.{part}", "(a*b) (a/(b+3j)) (a**2) np.conj(a) np.conjugate(a)", "c128 c128")
        yield from _rows(f"%s(a, b).{part}", "cmath.rect complex", "f64 f64")
    yield from _rows(
        "%s(a)", f"{_in('cmath', 'phase isnan isinf isfinite')} abs np.angle np.real np.imag", "c64"
    )
    yield from _rows(
        "%s", "cmath.polar(a)[0] cmath.isclose(a,b) a.conjugate().imag a.conj().imag", "c128 c128"
    )
    yield from _rows("np.%s(a, b)", "less less_equal greater greater_equal logical_and", "c128 c128")
    yield from _rows("np.%s(a, b).imag", "maximum minimum fmax fmin", "c128 c128")
    yield from _rows("np.log2(a).%s", "real imag", "c128")


def _operators():
    mixed = ("i32 u32", "u8 u8", "i64 i64", "u64 u64", "f32 f32", "f64 f64", "f32 i32")
    yield from _rows("a %s b", "+ - * < ==", *mixed, "f16 f16", "f16 i8", "f16 i16", "f16 f32")
    yield from _rows("a %s (b or ~b)", "// % /", *mixed[:4], "i32 i32")
    yield from _rows("a %s b", "// % / **", *_twice(*_FLOATS))
    yield from _rows("a %s (b & 63)", "<< >> **", "i32 i32", "u32 i32", "i64 i64", "u64 i64")
    yield from _rows("a %s b", "& | ^", "i32 u32", "u8 u8")
    yield from _rows("%sa", "- ~", "i8", "i32", "u32", "i64")
    both = "np.add np.subtract np.multiply np.divide np.true_divide np.floor_divide np.mod np.power pow"
    tests = _in("np", "equal not_equal less less_equal greater greater_equal")
    named = _in("operator", "add sub mul truediv floordiv mod pow eq ne lt le gt ge")
    yield from _rows("%s(a, b)", f"{both} {tests} {named}", "f32 f32")
    bitwise = _in("np", "bitwise_and bitwise_or bitwise_xor left_shift right_shift")
    bitwise += (
        f" np.bitwise_left_shift np.bitwise_right_shift {_in('operator', 'and_ or_ xor lshift rshift')}"
    )
    yield from _rows("%s(a, b & 63)", bitwise, "i64 i64")
    yield from _rows("%s(a)", f"{_in('np', 'invert bitwise_not bitwise_invert')} operator.invert", "i64")
    yield from _rows("operator.%s(a)", "neg pos not_ truth", "f32")
    yield from _rows("operator.i%s(a, (b & 31) + 1)", f"{_IN_PLACE} and or xor lshift rshift", "i64 i64")
    yield from _rows("np.%s(a, uint8(b >> 5))", "left_shift right_shift bitwise_xor", "u8 u8")
    casts = "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"
    yield from _rows("%s(a)", casts, "f16", *_FLOATS, "i32", "u64")
    yield from _rows("%s", "a.item() a.astype(int32) a.view(int32)", "f32")


def _bits_and_threads():
    yield from _rows("cuda.%s(a)", "popc clz ffs brev", *_INTEGERS)
    yield from _rows("a.%s()", "bit_count bit_length", "i32", "u64")
    for mask, lane in ((_FULL, "b"), (_FULL, "33"), (_FULL, "-1")):
        yield from _rows(f"cuda.shfl%ssync({mask}, a, {lane})", "_ _up_ _down_ _xor_", "f64 i32")
    yield from _rows(f"cuda.shfl%ssync({_FULL}, a, b, 8)", "_ _up_ _down_ _xor_", "i32 i32")
    for mask in (_FULL, _HALF):
        yield from _rows(f"cuda.%s_sync({mask}, a != 1)", "all any eq ballot", "i32")
        yield from _rows(f"cuda.match_any_sync({mask}, %s)", "a", "i32", "f32", "f64")
        yield from _rows(f"cuda.match_all_sync({mask}, i // 48 + (a == 9))[%s]", "0 1", "i32")
    yield from _rows("cuda.syncthreads_%s(int32(a != 1))", "and or count", "i32")
    yield from _rows("cuda.%s", "activemask() lanemask_lt() laneid warpsize", "i32")
    yield from _rows("cell[i] = a; cuda.ld%s(cell, i)", "ca cg cs lu cv", "f32")
    yield from _rows("cuda.st%s(cell, i, a); cell[i]", "cg cs wb wt", "f32")
    updated = "cell[i] = a; cuda.atomic.%s(cell, i, b); cell[i]"
    yield from _rows(updated, "add sub min max nanmin nanmax", *_twice(*_FLOATS, "i32", "u64"))
    yield from _rows(updated, "and_ or_ xor exch", *_twice("i32", "u64"))
    yield from _rows(updated, "inc dec", *_twice("u32", "u64"))
    yield from _rows(
        "cell[i] = a; cuda.atomic.%s(cell, i, b, c); cell[i]", "cas", "i32 i32 i32", "u64 u64 u64"
    )
    yield from _rows("cell[i] = a; cuda.atomic.%s(cell, i, b)", "add max", *_twice("u32", "f64"))


def python_rows():
    families = (_with_fixed_types, _mathematics, _complex, _operators, _bits_and_threads)
    return list(dict.fromkeys(row for family in families for row in family()))
