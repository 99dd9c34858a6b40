"""``cuda.fp16`` and ``cuda.bf16``."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from kraise_lab.frontend.python.library import device_routines, routines
from kraise_lab.frontend.python.library.libdevice import ROUNDINGS, Target, add, add_narrowing
from kraise_lab.frontend.python.library.registry import FUNCTIONS, VALUES
from kraise_lab.frontend.python.things import Builtin, Static
from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import INTRINSICS

BF16 = Type.BF16

_SAME_NAME = (
    "sqrt rsqrt exp exp2 exp10 log log2 log10 sin cos tanh floor ceil trunc rint neg abs add sub mul div fma "
    "eq lt le gt ge min max"
)
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}
_C_NAMES = {
    **{Type.I8: "char", Type.I16: "short", Type.I32: "int", Type.I64: "ll"},
    **{Type.U8: "uchar", Type.U16: "ushort", Type.U32: "uint", Type.U64: "ull"},
    **{Type.F32: "float", Type.F64: "double", BF16: "bfloat16"},
}


def _add_common(module: str, type: Type) -> None:
    for name in _SAME_NAME.split():
        add(f"{module}.h{name}", name, (type,) * INTRINSICS[name].arity)
    add(f"{module}.htanh_approx", "tanh", (type,))
    add(f"{module}.hne", device_routines.ordered_and_unequal, (type, type))
    add(f"{module}.hrcp", routines.reciprocal, (type,))


def _add_arithmetic() -> None:
    def after(routine: Callable[..., Any], name: str) -> Target:
        return partial(routine, Builtin(f"cuda.bf16.h{name}"))

    for name in ("add", "sub", "mul"):
        add(f"bf16.h{name}_rn", f"{name}_rn", (BF16, BF16))
    for name in ("add", "sub", "mul", "fma"):
        add(
            f"bf16.h{name}_sat",
            after(device_routines.saturated, name),
            (BF16,) * INTRINSICS[name].arity,
            BF16,
        )
    add("bf16.hfma_relu", after(device_routines.rectified, "fma"), (BF16,) * 3)
    for name, opposite in _OPPOSITES.items():
        add(f"bf16.h{name}u", after(device_routines.unless, opposite), (BF16, BF16))
    add("bf16.hmax_nan", routines.maximum, (BF16, BF16))
    add("bf16.hmin_nan", routines.minimum, (BF16, BF16))
    add("bf16.hisnan", "isnan", (BF16,))
    add("bf16.hisinf", device_routines.sign_of_infinity, (BF16,), Type.I32)


def _named_twice(source: Type, result: Type, suffix: str = "", keeps_bits: bool = False) -> str:
    """Gives NumPy's spelling of a conversion, and notes C's."""
    name = f"bf16.{source.value}_{'as' if keeps_bits else 'to'}_{result.value}{suffix}"
    ALIASES[f"cuda.bf16.{_C_NAMES[source]}{'_as_' if keeps_bits else '2'}{_C_NAMES[result]}{suffix}"] = name
    return name


def _add_conversions() -> None:
    for source, result in ((Type.F32, BF16), (Type.F64, BF16), (BF16, Type.F32)):
        add(_named_twice(source, result), "cast", (source,), result)
    for type in _C_NAMES:
        for mode in ROUNDINGS if type.size > 1 else ["rz"]:
            if type.is_integer:
                parts = Static(type.dtype), Builtin(f"np.{ROUNDINGS[mode]}")
                rounded = partial(device_routines.rounded_to_integer, *parts)
                add(_named_twice(BF16, type, f"_{mode}"), rounded, (BF16,), type)
            if type is Type.F32 or (type.is_integer and type.size > 1):
                add_narrowing(_named_twice(type, BF16, f"_{mode}"), type, BF16, mode)
    for word in (Type.I16, Type.U16):
        for source, result in ((word, BF16), (BF16, word)):
            add(_named_twice(source, result, keeps_bits=True), "bitcast", (source,), result)


ALIASES: dict[str, str] = {}

_add_common("fp16", Type.F16)
_add_common("bf16", BF16)
_add_arithmetic()
_add_conversions()
FUNCTIONS.update({alias: FUNCTIONS[f"cuda.{name}"] for alias, name in ALIASES.items()})
VALUES["cuda.bf16.bfloat16"] = lambda b: Static(BF16.dtype)
