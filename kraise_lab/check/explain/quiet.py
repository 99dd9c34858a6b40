"""The warnings about arithmetic that goes wrong with no fault."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from kraise_lab.check.quiet.marks import Harm
from kraise_lab.check.quiet.non_finite import EXPONENTIALS
from kraise_lab.check.quiet.wraps import exactly
from kraise_lab.check.report import Finding, Label
from kraise_lab.check.witness import ValueWitness, action_of
from kraise_lab.check.words import VERBS, Words, who
from kraise_lab.ir import Op, Type, ops
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate

_FLOATS = {
    Type.F16: ("float16", "half"),
    Type.BF16: ("bfloat16", "__nv_bfloat16"),
    Type.F32: ("float32", "float"),
    Type.F64: ("float64", "double"),
}
_DOMAINS = {
    "sqrt": "a negative number has no root",
    "rsqrt": "the argument must be positive",
    **dict.fromkeys(("log", "log2", "log10"), "the argument must be positive"),
    **dict.fromkeys(("asin", "acos"), "the argument must lie between -1 and 1"),
}
_DIVISIONS = ("div", "rem", "mod", "floordiv", "remainder")


def non_finite(words: Words, harm: Harm) -> Finding:
    op, operands = harm.birth.op, harm.operands
    name, type = op.intrinsic if isinstance(op, ops.Apply) else getattr(op, "kind", ""), op.result.type
    with np.errstate(all="ignore"):
        result = float(evaluate(name, operands, type))
    outcome = "NaN" if math.isnan(result) else f"{'minus ' * (result < 0)}infinity"
    kind = f"`{_FLOATS[type][not words.python]}`"
    deed = (
        f"converts {_number(operands[0])} to {kind}"
        if name == "cast"
        else f"computes {_formula(name, operands)}"
    )
    if harm.is_intact:
        effect, label = f"That reaches {_element(words, harm)}", "it reaches global memory here"
    else:
        effect = f"{_element(words, harm)} is computed from it, and so is wrong though it is finite"
        label = "the wrong result is stored here"
    message = f"{deed}, which gives {outcome}. {effect}"
    hint = _cure(words, op, name, operands, math.isnan(result))
    return _finding("non-finite", words, harm, message, hint, (f"gives {outcome}", label))


def _cure(words: Words, op: Op, name: str, operands: Sequence[Any], is_nan: bool) -> str:
    type = op.result.type
    if name in _DIVISIONS and operands[1] == 0:
        return "test the divisor first, or add a small number to it"
    if name in _DOMAINS:
        return f"{_DOMAINS[name]}: clamp it first, if rounding or a zero in the data can take it outside"
    if is_nan or operands[0] == 0 or name in ("log1p", "atanh", "erfinv", "erfcinv", "normcdfinv", "lgamma"):
        return "the function has no finite value there: test the argument first"
    limit = f"`{_FLOATS[type][not words.python]}` holds at most {ml_dtypes.finfo(type.dtype).max:.5g}"
    if name in EXPONENTIALS:
        return f"{limit}. In a softmax, subtract the largest value before the exponential"
    if type in (Type.BF16, Type.F64) or name == "cast":
        return f"{limit}: scale the values down first" + ", or keep the wider type" * (name == "cast")
    wider = _FLOATS[Type.F32 if type is Type.F16 else Type.F64][not words.python]
    return f"{limit}: compute in `{wider}`, and convert only the final result"


def index_overflow(words: Words, harm: Harm) -> Finding:
    op, operands = harm.birth.op, [*map(int, harm.operands)]
    assert isinstance(op, ops.Apply)
    exact = exactly(op, *operands)
    message = (
        f"computes {_formula(op.intrinsic, operands)} in unsigned 32 bits, where {exact:,} wraps to "
        f"{exact % 2**32:,}. So it {VERBS[action_of(harm.access.op)]} {_element(words, harm)} instead"
    )
    wider = "`int64`" if words.python else "`size_t` or `long long`"
    hint = f"convert an operand to {wider} before this operation: widening the result comes too late"
    return _finding("index-overflow", words, harm, message, hint, ("wraps", "it serves as an offset here"))


def _formula(name: str, operands: Sequence[Any]) -> str:
    symbol = INTRINSICS[name.removesuffix("_rn")].symbol
    texts = [*map(_number, operands)]
    return f" {symbol} ".join(texts) if symbol else f"{name}({', '.join(texts)})"


def _number(number: Any) -> str:
    """With the digits of its own type, and no exponent unless it is extreme."""
    return str(number) if isinstance(number, int | np.integer | np.bool) else str(float(str(number)))


def _element(words: Words, harm: Harm) -> str:
    access = harm.access
    byte = int(access.offsets[harm.arrival]) - access.start
    return words.show(words.element(access.op, access.buffer, byte))


def _finding(kind: str, words: Words, harm: Harm, deed: str, hint: str, texts: tuple[str, str]) -> Finding:
    site = words.site(harm.birth.op, harm.birth.threads, harm.position)
    labels = [Label(site.span, texts[0])]
    if (arrival := harm.access.op.span.user) != site.span:
        labels.append(Label(arrival, texts[1], primary=False))
    operands = tuple(int(n) if n.dtype.kind in "iu" else float(n) for n in harm.operands)
    return Finding(kind, f"{who(site)} {deed}", hint, tuple(labels), ValueWitness(site, operands), harm.count)
