"""Speaking of tensors in the user's words. The raiser and our libraries name some of their own."""

from __future__ import annotations

import re

from kraise_lab.ir import Program
from kraise_lab.ir.program import per_program
from kraise_lab.raising.algebra.tensors import Input, Table, Tensor, reachable

_OF_THE_RAISER = frozenset({"scan", "sent", "old"})
"""A variable of the kernel may happen to have one of these names too."""


@per_program
def users_names(program: Program) -> frozenset[str]:
    sources = {program.source, *(op.span.user.source for op in program.body.walk())}
    written = {word for source in sources for word in re.findall(r"\w+", source.text)}
    values = {v.name for op in program.body.walk() for v in (*op.results, *getattr(op, "params", ()))}
    declared = {item.name for item in (*program.buffers, *program.params)}
    return frozenset(written & (declared | (values - _OF_THE_RAISER)))


def called(tensor: Tensor, program: Program) -> str:
    """Its name, or the arrays that it is computed from."""
    known = users_names(program)
    if tensor.name in known:
        return tensor.name
    given = [
        t.name for t in reachable([tensor]) if isinstance(t, Input | Table) and t.shape and t.name in known
    ]
    return f"values computed from {', '.join(dict.fromkeys(given))}" if given else "intermediate values"
