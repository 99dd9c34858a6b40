"""Gives SSA values one variable where they were one in the source, so that the copies between them go."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from kraise_lab.backends.cuda.emit.syntax import Branch, Expr, Repeat, Statement, Variable, walk


def coalesce(block: list[Statement]) -> None:
    assignments = [(s.target, s.expr) for s in walk(block) if s.target]
    pairs = [(target, expr.variable) for target, expr in assignments if expr.variable]
    pairs += [
        (target, read)
        for target, expr in assignments
        for read in expr.variables
        if read.name == target.name != ""
    ]
    pairs = [(a, b) for a, b in pairs if a.c_type == b.c_type and not b.fixed]
    liveness = _Liveness({variable for pair in pairs for variable in pair})
    liveness.before(block, set())

    merged: dict[Variable, Variable] = {}

    def find(variable: Variable) -> Variable:
        while variable in merged:
            variable = merged[variable]
        return variable

    conflicts = liveness.conflicts
    # Values of one name go first, and those of two names stay apart.
    for pair in sorted(pairs, key=lambda pair: pair[0].name != pair[1].name):
        a, b = map(find, pair)
        if a is not b and len({a.name, b.name} - {""}) < 2 and all(find(c) is not b for c in conflicts[a]):
            merged[a] = b
            b.name = b.name or a.name
            conflicts[b] |= conflicts[a]
    _rewrite(block, {variable: find(variable) for variable in merged})


class _Liveness:
    def __init__(self, watched: set[Variable]) -> None:
        self.watched = watched
        self.conflicts: dict[Variable, set[Variable]] = defaultdict(set)
        self._at_loops: dict[Repeat, set[Variable]] = defaultdict(set)

    def before(self, block: list[Statement], after: set[Variable]) -> set[Variable]:
        """What is live before a block. Notes which variables are assigned while others are live."""
        live = set(after)
        for statement in reversed(block):
            reads = self.watched.intersection(statement.expr.variables)
            if isinstance(statement, Branch):
                live = self.before(statement.then, live) | self.before(statement.otherwise, live) | reads
            elif isinstance(statement, Repeat):
                top, size = self._at_loops[statement], -1
                while len(top) > size:
                    size = len(top)
                    top |= self.before(statement.header, live | reads | self.before(statement.body, top))
                live = set(top)
            else:
                if statement.target in self.watched:
                    live.discard(statement.target)
                    for other in live - {statement.expr.variable}:
                        self.conflicts[statement.target].add(other)
                        self.conflicts[other].add(statement.target)
                live |= reads
        return live


def _rewrite(block: list[Statement], renamed: dict[Variable, Variable]) -> None:
    for statement in block:
        statement.expr = _renamed(statement.expr, renamed)
        if statement.target:
            statement.target = renamed.get(statement.target, statement.target)
        for inner in statement.blocks:
            _rewrite(inner, renamed)
    block[:] = [s for s in block if not s.target or s.target is not s.expr.variable]


def _renamed(expr: Expr, renamed: dict[Variable, Variable]) -> Expr:
    parts = tuple(renamed.get(part, part) if isinstance(part, Variable) else part for part in expr.parts)
    if parts == expr.parts:
        return expr
    operation = expr.operation and (expr.operation[0], tuple(_renamed(e, renamed) for e in expr.operation[1]))
    return replace(expr, parts=parts, operation=operation)
