"""``cuda.libdevice``: the functions of ``maths`` under C's names, with fixed types."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from kraise_lab.frontend.python import numbers
from kraise_lab.frontend.python.library import device_routines, registry, routines
from kraise_lab.frontend.python.library.registry import Call, function
from kraise_lab.frontend.python.refusals import Unsupported, counted
from kraise_lab.frontend.python.things import Builtin, Number, Static, Thing, Tuple
from kraise_lab.ir import Type
from kraise_lab.ir.directed import MODES
from kraise_lab.ir.intrinsics import INTRINSICS

F32, F64, I32, I64, U32, U64 = Type.F32, Type.F64, Type.I32, Type.I64, Type.U32, Type.U64

Target = str | Callable[..., Any]
"""An IR intrinsic, another name of the library, or a routine, perhaps with its first arguments."""

_SAME_NAME = (
    "sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh "
    "acosh atanh erf erfc erfinv tgamma lgamma floor ceil trunc rint round atan2 hypot copysign nextafter "
    "pow fma remainder exp10 fdim sinpi cospi normcdf normcdfinv erfcx erfcinv logb j0 j1 y0 y1"
)
_FLOAT: dict[str, tuple[Target, int]] = {
    **{name: (name, INTRINSICS[name].arity) for name in _SAME_NAME.split()},
    "fabs": ("abs", 1),
    "fmin": ("min", 2),
    "fmax": ("max", 2),
    "fmod": ("rem", 2),
    "nearbyint": ("rint", 1),
    "modf": (routines.modf, 1),
    "sincos": (device_routines.sincos, 1),
    "sincospi": (device_routines.sincospi, 1),
    "rcbrt": (device_routines.reciprocal_cube_root, 1),
    "remquo": (device_routines.remainder_and_quotient, 2),
}
_FAST = ("sin", "cos", "tan", "sincos", "exp", "exp10", "log", "log2", "log10", "pow")
ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_INTEGER_NAMES = {"int": I32, "uint": U32, "ll": I64, "ull": U64}


def _typed(target: Target, takes: tuple[Type, ...], gives: Type | None, call: Call, *args: Thing) -> Thing:
    b = call.b
    if len(args) != len(takes):
        raise Unsupported(
            f"{call.name} takes {counted(len(takes), 'argument')}, and this gives it {len(args)}"
        )
    given = [Number(b.cast(call.number(arg).value, type)) for arg, type in zip(args, takes, strict=True)]
    if isinstance(target, partial):
        result = call.inline(target.func, *target.args, *given)
    elif not isinstance(target, str):
        result = call.inline(target, *given)
    elif target in INTRINSICS:
        is_conversion = target in ("cast", "bitcast")
        result = Number(
            b.apply(target, *(number.value for number in given), to=gives if is_conversion else None)
        )
    else:
        result = registry.call(call.frame, Builtin(target), given, {})
    if gives is None or isinstance(result, Tuple):
        return result
    return numbers.convert(b, call.number(result), numbers.Kind(gives))


def add(name: str, target: Target, takes: tuple[Type, ...], gives: Type | None = None) -> None:
    function(f"cuda.{name if '.' in name else f'libdevice.{name}'}")(partial(_typed, target, takes, gives))


def add_narrowing(name: str, source: Type, result: Type, mode: str) -> None:
    word = Type.integer(result.bits, signed=True)
    directed = partial(device_routines.narrowed, Static(result.dtype), Static(word.dtype), Static(mode))
    add(name, "cast" if mode == "rn" else directed, (source,), result)


def _add_floats(type: Type, suffix: str, word: str, tag: str) -> None:
    """C marks the type in three ways: ``sqrtf``, ``float2int_rn`` and ``fadd_rn``."""
    for name, (target, arity) in _FLOAT.items():
        add(f"{name}{suffix}", target, (type,) * arity, type)
    add(f"frexp{suffix}", "math.frexp", (type,))
    for name in ("ldexp", "scalbn"):
        add(f"{name}{suffix}", "math.ldexp", (type, I32))
    add(f"powi{suffix}", "operator.pow", (type, I32))
    add(f"llrint{suffix}", "rint", (type,), I64)
    add(f"llround{suffix}", "round", (type,), I64)
    for name in ("isnan", "isinf", "signbit"):
        add(f"{name}{suffix or 'd'}", name, (type,), I32)
    add(f"ilogb{suffix}", device_routines.whole_exponent, (type,))
    add(f"jn{suffix}", device_routines.bessel_j, (I32, type), type)
    add(f"yn{suffix}", device_routines.bessel_y, (I32, type), type)
    for mode, rounding in ROUNDINGS.items():
        ending = f"_{mode}" * (mode in MODES)
        for name in ("add", "mul"):
            add(f"{tag}{name}_{mode}", f"{name}_{mode}", (type, type))
        for name, arity in (("div", 2), ("sqrt", 1)):
            add(f"{tag}{name}_{mode}", name + ending, (type,) * arity)
        add(f"fma{suffix}_{mode}", f"fma{ending}", (type,) * 3)
        adding, dividing = (Builtin(f"cuda.libdevice.{tag}{name}_{mode}") for name in ("add", "div"))
        subtracting = partial(device_routines.difference, adding) if ending else "sub_rn"
        add(f"{tag}sub_{mode}", subtracting, (type, type))
        add(f"{tag}rcp_{mode}", partial(device_routines.inverse, dividing), (type,))
        for name, integer in _INTEGER_NAMES.items():
            add(f"{word}2{name}_{mode}", rounding, (type,), integer)
            if integer.bits >= type.bits or not ending:
                add_narrowing(f"{name}2{word}_{mode}", integer, type, mode)


def _add_integers() -> None:
    for prefix, type in (("", I32), ("u", U32), ("ll", I64), ("ull", U64)):
        for name in ("min", "max"):
            add(f"{prefix}{name}", name, (type, type))
        add(f"{'u' * (not type.is_signed)}mul{'64' * (type.bits == 64)}hi", "mulhi", (type, type))
    for suffix, type in (("", I32), ("ll", I64)):
        add(f"{suffix}abs", "abs", (type,))
        add(f"brev{suffix}", "brev", (type,))
        for name in ("popc", "clz", "ffs"):
            add(f"{name}{suffix}", f"cuda.{name}", (type,), I32)


def _add_words() -> None:
    for prefix, type in (("", I32), ("u", U32)):
        for name, extra in (("hadd", 0), ("rhadd", 1)):
            add(
                prefix + name, partial(device_routines.halved_sum, numbers.literal(extra)), (type, type), type
            )
        add(f"{prefix}mul24", device_routines.product_of_24_bits, (type, type), type)
        add(f"{prefix}sad", device_routines.distance_added, (type,) * 3, type)
    add("byte_perm", device_routines.chosen_bytes, (U32,) * 3, I32)
    for name, shift in (("hi", 32), ("lo", 0)):
        add(f"double2{name}int", partial(device_routines.word_of_double, numbers.literal(shift)), (F64,), I32)
    add("hiloint2double", device_routines.double_of_words, (I32, I32))
    add("float2half_rn", device_routines.bits_of_half, (F32,))
    add("half2float", device_routines.half_of_bits, (Type.I16,), F32)


def _add_the_rest() -> None:
    for name in _FAST:
        target, arity = _FLOAT[name]
        add(f"fast_{name}f", target, (F32,) * arity, F32)
    add("fast_fdividef", "div", (F32, F32))
    add("frsqrt_rn", "rsqrt", (F32,))
    add("saturatef", "saturate", (F32,))
    add("finitef", "isfinite", (F32,), I32)
    add("isfinited", "isfinite", (F64,), I32)
    for mode in ROUNDINGS:
        add_narrowing(f"double2float_{mode}", F64, F32, mode)
    for real, word, integer, other in ((F32, "float", I32, "int"), (F64, "double", I64, "longlong")):
        add(f"{word}_as_{other}", "bitcast", (real,), integer)
        add(f"{other}_as_{word}", "bitcast", (integer,), real)


_add_floats(F32, "f", "float", "f")
_add_floats(F64, "", "double", "d")
_add_integers()
_add_words()
_add_the_rest()
