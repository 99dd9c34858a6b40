"""How near each row must come to the GPU's answer, and on which operands."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ml_dtypes import finfo

from tests.edges.operands import DTYPES, THREADS

# CUDA's bounds, the larger of float's and double's. Two answers that keep to one may differ by twice it.
_ULPS = {
    1: "cbrt rcbrt expm1 log log2 log1p degrees radians rad2deg deg2rad",
    2: "rsqrt frsqrt_rn exp exp2 exp10 log10 sin cos sincos sinpi cospi sincospi asin acos atan cosh tanh "
    "erf rhypot rnorm3d rnorm4d logaddexp",
    3: "sinc hypot norm3d norm4d atan2 sinh asinh atanh",
    4: "tan acosh pow power erfcx",
    5: "erfc erfinv normcdf",
    6: "erfcinv lgamma",
    8: "normcdfinv",
    10: "tgamma gamma",
}
_BOUNDS = {name: bound for bound, names in _ULPS.items() for name in names.split()}
_UNNAMED = {"a ** b": "pow", "math.log(a, b)": "log10", "abs(a) on c": "hypot", "cmath.phase": "atan2"}


def _within(low, high):
    def holds(*operands):
        parts = [abs(part) for x in operands for part in ((x.real, x.imag) if np.iscomplexobj(x) else (x,))]
        return np.all([(low <= part) & (part <= high) for part in parts], 0)

    return holds


def _exact_quotient(a, b):
    return _within(0.25, 2049)(a, b) & (a * 4 % 1 == 0) & (b * 4 % 1 == 0)


class Allowance(NamedTuple):
    rows: str
    """A pattern for a row's text."""
    where: Callable = lambda *operands: True
    """The operands on which the GPU's answer counts."""
    error: float = 0
    """In units of the type's epsilon, times the answer or 1, whichever is larger."""
    retyped: bool = False
    any_zero: bool = False


ALLOWANCES = [
    # CUDA leaves these rough, and they are the accurate functions here.
    Allowance(r"fast_|__(sin|cos|tan|sincos|exp|exp10|log|log2|log10|pow)f", _within(0.1, 1.5), 32),
    Allowance(r"fast_powf|__powf", lambda a, b: a > 0),
    Allowance(r"__tanhf", error=2**12),
    Allowance(r"htanh_approx", error=4, any_zero=True),
    Allowance(r"fdividef", _within(1e-10, 1e10), 2),
    Allowance(r"powi|pow\(a, b\) on f\d+, i32", lambda a, b: (abs(b) < 34) | (abs(b) > 2**24), 32),
    Allowance(r"norm[34]d", lambda *operands: ~np.isnan(sum(map(abs, operands)))),
    Allowance(r"lgamma", lambda a: ~((a > -23) & (a < -2))),
    # CUDA bounds only the absolute error of these, and its recurrence overflows.
    Allowance(r"\.[jy][01n]f\(", error=2**6, any_zero=True),
    Allowance(r"\.[jy][01n]\(", error=2**15, any_zero=True),
    Allowance(r"\.[jy]n", lambda a, b: _within(0.1, 1e6)(b)),
    Allowance(r"remquo.*\[1\]", lambda a, b: np.isfinite(a) & np.isfinite(b) & (b != 0)),
    # A compiler may fuse their products, and they overflow on the way.
    Allowance(r"^cuC(abs|mul|fma|div)|^\(a[*/]", _within(0.1, 10), 100),
    # They give an int under NVRTC, and a bool under nvcc.
    Allowance(r"^(isnan|isinf|isfinite|signbit)\(", retyped=True),
    # The rest differ from Numba on purpose, as docs/numba.md says.
    Allowance(r"cmath\.(?!is|phase)|np\.angle|np\.log2\(a\)\.", _within(1e-3, 30), 32, retyped=True),
    Allowance(r"libdevice\.(\w+2u|u)|ballot_sync\(0x|cuda\.match", retyped=True),
    Allowance(r"math\.(floor|ceil|trunc)\(a\) on i|^round\(a\) on u", _within(0, 2**53), retyped=True),
    Allowance(r"(a // b|a % b|^divmod.*|operator\.(floordiv|mod).*) on f", _exact_quotient, 0, True, True),
    Allowance(r"a // .* on i64", lambda a, b: a != -(2**63)),
    Allowance(r"^round\(a,", _within(0, 1e15), any_zero=True),
    Allowance(r"^u?int\d+\(a\) on f16", lambda a: a == np.trunc(a)),
    Allowance(r"^u?int8\(a\) on f16", _within(0, 127)),
    Allowance(r"bit_count", lambda a: a >= 0),
    Allowance(r"cuda\.atomic\.(min|max)\(.* on f", lambda a, b: a == a),
    Allowance(r"cuda\.atomic\.\w*(min|max)|np\.f?(min|max)", any_zero=True),
]


def _ulps(row, type):
    names = {name for call in re.findall(r"(\w+)\(", row.code) for name in _plain_names(call)}
    bound = max((_BOUNDS.get(name, 0) for name in names), default=0)
    bound = max([bound, *(_BOUNDS[name] for text, name in _UNNAMED.items() if text in str(row))])
    return min(bound, 1) if type.endswith("f16") else 2 * bound


def _plain_names(call):
    """`__expf`, `hexp` and `h2exp` are all `exp`."""
    name = re.sub("^arc", "a", call.lstrip("_"))
    return name, name.removesuffix("f"), re.sub("^h2?", "", name)


def _rank(values, dtype):
    """Neighbouring floats have neighbouring ranks, and both zeros have 0."""
    size = abs(values).astype(dtype).view(f"i{dtype.itemsize}").astype(np.int64)
    return np.where(values < 0, -size, size)


def _is_subnormal(values, dtype):
    parts = (values.real, values.imag) if dtype.kind == "c" else (values,)
    return np.any([(part != 0) & (abs(part) < finfo(dtype).smallest_normal) for part in parts], 0)


def _widened(values):
    return values if values.dtype.kind in "iuc" else values.astype(np.float64)


@np.errstate(all="ignore")
def disagreement(row, operands, actual, judged, flushes=False):
    """What is wrong with an answer, if anything. A route that `flushes` may take subnormals for zeros."""
    allowed = [allowance for allowance in ALLOWANCES if re.search(allowance.rows, str(row))]
    if actual.type != judged.type and not any(allowance.retyped for allowance in allowed):
        return f"{row} is a {actual.type}, not a {judged.type}"
    given = [_widened(operands[type][position]) for position, type in enumerate(row.types)]
    counted = np.ones(THREADS, bool)
    for allowance in allowed:
        counted &= allowance.where(*given)
    assert counted.sum() >= 5, f"too little is left of {row}"
    for type, values in zip(row.types, given, strict=True):
        if flushes and type[0] not in "iu" and type != "f16":
            counted &= ~_is_subnormal(values, DTYPES[type])
    if "f" in actual.type:
        right = _near(row, given, actual, judged, allowed, flushes or "atomic" in row.code)
    else:
        word = DTYPES.get(actual.type, np.int64)
        right = actual.values.astype(word) == judged.values.astype(word)
    wrong = np.flatnonzero(counted & ~right)
    examples = (
        f"{[x[n].item() for x in given]} gives {actual.values[n]}, not {judged.values[n]}" for n in wrong[:2]
    )
    return f"{row}, {len(wrong)} times: {'; '.join(examples)}" if len(wrong) else None


def _near(row, given, actual, judged, allowed, flushes):
    dtype, a, b = DTYPES[actual.type], actual.values, judged.values.astype(np.float64)
    ulps, limits = _ulps(row, actual.type), finfo(dtype)
    error = max((allowance.error for allowance in allowed), default=0) * float(limits.eps)
    distance = abs(_rank(a, dtype) - _rank(b, dtype))
    near = (distance >= 0) & (distance <= ulps) & ~np.isnan(a) & ~np.isnan(b)
    # A program may well truncate a whole result, such as log10(1000) or pow(5, 2).
    is_whole = np.all([(x == np.round(x)) & (abs(x) < 2**12) for x in (*given, b)], 0) & (abs(b) > 1)
    near &= (a == b) | ~is_whole | (dtype.itemsize == 2)
    if not any(allowance.any_zero for allowance in allowed):
        near &= (a != b) | (np.signbit(a) == np.signbit(b))
    if error:
        near |= abs(a - b) <= error * np.maximum(abs(b), 1)
    if (flushes or ulps) and actual.type != "f16":
        near |= (abs(a - b) <= float(limits.smallest_normal)) & (a != b)
    return near | (np.isnan(a) & np.isnan(b))
