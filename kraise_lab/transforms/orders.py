"""Makes every atomic relaxed. A release becomes a fence before it, and an acquire a fence after it.

That orders more than was asked, so it suits a back end and not the checker.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kraise_lab.ir import Builder, Program, Value, ops
from kraise_lab.transforms.rewriting import rewrite


def orders_as_fences(program: Program) -> Program:
    ordered = [op for op in program.body.walk() if isinstance(op, ops.Access) and ops.orders_memory(op)]
    return rewrite(program, ordered, _fenced)


def _fenced(op: ops.Access, b: Builder) -> Sequence[Value]:
    if op.order == "seq_cst" or op.releases:
        b.emit(
            ops.Fence(order="seq_cst" if op.order == "seq_cst" else "release", scope=op.scope, span=op.span)
        )
    b.append(replace(op, order="relaxed"))
    if op.acquires:
        b.emit(ops.Fence(order="acquire", scope=op.scope, span=op.span))
    return op.results
