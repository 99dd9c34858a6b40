"""Directed rounding, by exact arithmetic on fractions."""

import math
from fractions import Fraction

import numpy as np

_OPERATIONS = {
    "cast": lambda a: a,
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "fma": lambda a, b, c: a * b + c,
}


@np.errstate(all="ignore")
def rounded(name, mode, dtype, *operands):
    """It raises ValueError or an ArithmeticError where an operand or the exact result is not finite."""
    exact = list(map(Fraction, operands))
    if name == "sqrt":
        guess, target, measure = math.sqrt(*operands), exact[0], lambda x: x * abs(x)
    else:
        target, measure = _OPERATIONS[name](*exact), lambda x: x
        largest = Fraction(float(np.finfo(float).max))
        guess = float(max(min(target, largest), -largest))
    if not target:
        if mode == "rd" and name in ("add", "fma"):
            return -rounded(name, "ru", dtype, -operands[0], *operands[1:-1], -operands[-1])
        return float(guess if name == "sqrt" else _OPERATIONS[name](*operands))
    result, goal = dtype(guess), math.inf if mode == "ru" or (mode == "rz" and target < 0) else -math.inf
    reached = measure(Fraction(float(result))) if np.isfinite(result) else float(result)
    is_short = reached < target if goal > 0 else reached > target
    return float(np.nextafter(result, dtype(goal)) if is_short else result)
