"""``exp``, ``log`` and their kin as formulas, for a back end that has no maths library.

Each serves float32 and float64, has no table and no branch, and gives C's special values. They count on
``fma`` being fused, and on nothing else being fused or reordered.
"""

from __future__ import annotations

from collections.abc import Callable

from kraise_lab.ir.elementary import (
    arcs,
    error_functions,
    exact,
    exponentials,
    gamma,
    hyperbolic,
    logarithms,
    powers,
    trigonometry,
)
from kraise_lab.ir.formulas import Number

ELEMENTARY: dict[str, Callable[..., Number]] = {
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "log": logarithms.log,
    "log2": logarithms.log2,
    "log10": logarithms.log10,
    "log1p": logarithms.log1p,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "asin": arcs.asin,
    "acos": arcs.acos,
    "atan": arcs.atan,
    "atan2": arcs.atan2,
    "sinh": hyperbolic.sinh,
    "cosh": hyperbolic.cosh,
    "tanh": hyperbolic.tanh,
    "asinh": hyperbolic.asinh,
    "acosh": hyperbolic.acosh,
    "atanh": hyperbolic.atanh,
    "cbrt": powers.cbrt,
    "hypot": powers.hypot,
    "pow": powers.power,
    "erf": error_functions.erf,
    "erfc": error_functions.erfc,
    "erfinv": error_functions.erfinv,
    "tgamma": gamma.tgamma,
    "lgamma": gamma.lgamma,
    "nextafter": exact.nextafter,
    "rem": exact.fmod,
}
