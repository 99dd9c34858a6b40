"""Statements as lines of text: declarations, ``for`` loops, names and ``#line`` marks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from kraise_lab.backends.cuda.emit.names import identifier
from kraise_lab.backends.cuda.emit.syntax import (
    Branch,
    Part,
    Repeat,
    Statement,
    Variable,
    assignment,
    join,
    negation,
    quoted,
    walk,
)
from kraise_lab.errors import Span
from kraise_lab.ir import Program, source_lines
from kraise_lab.ir.listings import Row, united


class Text:
    def __init__(self, program: Program, body: list[Statement], reserved: set[str]) -> None:
        self.program = program
        self.lines: list[Row] = []
        self._reserved = reserved
        self._names: dict[Variable, str] = {}
        self._visible: set[str] = set()
        self._mentions = _mentions(body)
        self._place = self._next_place = ("", 0)

    def name(self, variable: Variable) -> str:
        if variable not in self._names:
            self._names[variable] = identifier(variable.name, self._reserved, self._visible)
            self._visible.add(self._names[variable])
        return self._names[variable]

    def spell(self, parts: Iterable[Part]) -> str:
        return "".join(part if isinstance(part, str) else self.name(part) for part in parts)

    def line(self, depth: int, text: str, span: Span | None = None, *inner: Span) -> None:
        file, number = self._next_place
        place = (span.user.source.name, span.user.number) if span else self._place
        # Further statements of one source line need no mark, unless they report their line.
        if place != self._next_place and (place != self._place or text.startswith("assert(")):
            mark = f"#line {place[1]}" + (f" {quoted(place[0])}" if place[0] != file else "")
            self.lines.append((mark, ()))
            file, number = place
        self._place, self._next_place = place, (file, number + 1)
        lines = united(*[source_lines(each, self.program) for each in (span, *inner)])
        self.lines.append(("    " * depth + text, lines))

    def block(self, block: list[Statement], depth: int, ends_kernel: bool = False) -> None:
        visible = set(self._visible)
        items = _with_for_loops(block)
        for position, (start, statement) in enumerate(items):
            group = [start, statement] if start else [statement]
            inside = _mentions(group)
            if start and start.target and inside[start.target] < self._mentions[start.target]:
                self._declare([start.target], depth)
            if statement.blocks:
                own = [variable for variable in inside if not start or variable is not start.target]
                self._declare(self._shared(own, statement), depth)
            if isinstance(statement, Branch):
                self._branch(statement, depth, ends_kernel and position == len(items) - 1)
            elif isinstance(statement, Repeat):
                self._loop(start, statement, depth)
            else:
                self.line(depth, f"{self._simple(statement)};", statement.span, *statement.expr.spans)
        self._visible = visible

    def _shared(self, variables: list[Variable], statement: Statement) -> list[Variable]:
        """Those that no one block of the statement keeps to itself."""
        counts = [_mentions(inner) for inner in statement.blocks]
        if isinstance(statement, Repeat):
            counts = [counts[0] + counts[1] + Counter(statement.expr.variables)]
        return [v for v in variables if all(count[v] < self._mentions[v] for count in counts)]

    def _declare(self, variables: list[Variable], depth: int) -> None:
        for variable in variables:
            if variable not in self._names:
                self.line(depth, f"{variable.c_type} {self.name(variable)};")

    def _simple(self, statement: Statement) -> str:
        target, expr = statement.target, statement.expr
        if target and target not in self._names:
            return f"{target.c_type} {self.name(target)} = {self.spell(expr.parts)}"
        return self.spell((assignment(join(expr.type, target), expr) if target else expr).parts)

    def _branch(self, branch: Branch, depth: int, ends_kernel: bool) -> None:
        condition, then, otherwise = branch.expr, branch.then, branch.otherwise
        if ends_kernel and not then and otherwise:
            self.line(depth, f"if ({self.spell(condition.parts)}) return;", branch.span, *branch.expr.spans)
            self.block(otherwise, depth, True)
            return
        if not then:
            condition, then, otherwise = negation(condition), otherwise, then
        self.line(depth, f"if ({self.spell(condition.parts)}) {{", branch.span, *branch.expr.spans)
        self.block(then, depth + 1)
        while (inner := self._only_branch(otherwise)) is not None:
            self.line(depth, f"}} else if ({self.spell(inner.expr.parts)}) {{", inner.span, *inner.expr.spans)
            self.block(inner.then, depth + 1)
            otherwise = inner.otherwise
        if otherwise:
            self.line(depth, "} else {")
            self.block(otherwise, depth + 1)
        self.line(depth, "}")

    def _only_branch(self, block: list[Statement]) -> Branch | None:
        """The branch that is the whole of a block, if it needs no declarations before it."""
        if len(block) == 1 and isinstance(branch := block[0], Branch) and branch.then:
            shared = self._shared(list(_mentions(block)), branch)
            return branch if all(variable in self._names for variable in shared) else None
        return None

    def _loop(self, start: Statement | None, loop: Repeat, depth: int) -> None:
        visible, body = set(self._visible), loop.body
        if loop.remark:
            self.line(depth, f"// {loop.remark}", loop.span)
        if start:
            spans = [span for s in (start, loop, body[-1]) for span in (s.span, *s.expr.spans)]
            first, step = self._simple(start), self._simple(body[-1])
            self.line(depth, f"for ({first}; {self.spell(loop.expr.parts)}; {step}) {{", loop.span, *spans)
            body = body[:-1]
        elif loop.header:
            self.line(depth, "while (true) {", loop.span)
            leave = Statement(join(loop.expr.type, "if (", negation(loop.expr), ") break"), loop.span)
            body = [*loop.header, leave, *body]
        else:
            self.line(depth, f"while ({self.spell(loop.expr.parts)}) {{", loop.span, *loop.expr.spans)
        self.block(body, depth + 1)
        self.line(depth, "}")
        self._visible = visible


def _mentions(block: list[Statement]) -> Counter[Variable]:
    found = (v for s in walk(block) for v in (s.target, *s.expr.variables))
    return Counter(variable for variable in found if variable and not variable.fixed)


def _with_for_loops(block: list[Statement]) -> list[tuple[Statement | None, Statement]]:
    """Pairs each counted loop with the assignment that starts its counter."""
    items: list[tuple[Statement | None, Statement]] = []
    for statement in block:
        start = None
        if isinstance(statement, Repeat) and not statement.header and _bring_step_last(statement):
            earlier = [item for _, item in items]
            position = _movable_assignment(earlier, statement.body[-1].target)
            start = None if position is None else items.pop(position)[1]
        items.append((start, statement))
    return items


def _bring_step_last(loop: Repeat) -> bool:
    for counter in loop.expr.variables:
        position = _movable_assignment(loop.body, counter)
        if position is not None:
            step = loop.body[position]
            assigned = {statement.target for statement in walk(loop.body) if statement is not step}
            if (
                step.expr.operation
                and counter in step.expr.variables
                and assigned.isdisjoint(step.expr.variables)
            ):
                loop.body.append(loop.body.pop(position))
                return True
    return False


def _movable_assignment(block: list[Statement], variable: Variable | None) -> int | None:
    """The position of the variable's last assignment, if that could as well end the block."""
    passed: set[Variable | None] = set()
    for position in reversed(range(len(block))):
        statement = block[position]
        if statement.target is variable:
            return None if statement.expr.effect or passed & set(statement.expr.variables) else position
        if not statement.target or variable in statement.expr.variables:
            return None
        passed.add(statement.target)
    return None
