"""Drops assignments that nothing reads, such as the length of a view whose indices never wrap."""

from __future__ import annotations

from kraise_lab.backends.cuda.emit.syntax import Effect, Statement, walk


def prune(body: list[Statement]) -> None:
    changed = True
    while changed:
        changed = False
        read = {variable for statement in walk(body) for variable in statement.expr.variables}
        for block in [body, *(inner for statement in walk(body) for inner in statement.blocks)]:
            kept = [s for s in block if not s.target or s.target in read or s.expr.effect is Effect.ACTS]
            changed |= len(kept) < len(block)
            block[:] = kept
