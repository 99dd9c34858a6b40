"""Where XLA's algebra would change what a kernel computes, and so must not see an operand."""

from __future__ import annotations

import math

from kraise_lab.raising.algebra.terms import Const, Op, Term, is_op


def hidden_operands(term: Op) -> list[int]:
    """The positions of the operands to put behind an optimisation barrier."""
    name, first, last = term.name, term.args[0], term.args[-1]
    if name in ("div", "floordiv") and not last.data and not _is_power_of_two(last):
        return [1]  # It would multiply by the rounded reciprocal, and 21 / 7 would not be 3.
    for names in (("add", "sub"), ("mul",) if term.type.size == 2 else ()):
        # It would combine the constants. But (x + c) - c rounds x, and two factors can overflow a half.
        if _has_constant(term, names) and any(_has_constant(arg, names) for arg in term.args):
            return [place for place, arg in enumerate(term.args) if not arg.data]
    # These would lose an overflow, which may be the very thing that a student wants to see.
    undone = name in ("log", "mul", "div") and is_op(first, "exp") and is_op(last, "exp")
    return [0] if undone or (name == "sqrt" and is_op(first, "mul") and len(set(first.args)) == 1) else []


def _has_constant(term: Term, names: tuple[str, ...]) -> bool:
    return isinstance(term, Op) and term.name in names and not all(arg.data for arg in term.args)


def _is_power_of_two(term: Term) -> bool:
    return isinstance(term, Const) and abs(math.frexp(term.value)[0]) == 0.5
