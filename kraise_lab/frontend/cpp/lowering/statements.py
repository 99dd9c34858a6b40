"""Statements and declarations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.frontend.cpp.lowering.values import Pointer
from kraise_lab.frontend.cpp.tree import Node, Variable
from kraise_lab.frontend.cpp.types import ArrayType, PointerType, RecordType, is_reference
from kraise_lab.ir import Type, Value
from kraise_lab.ir.draft import Block

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp.lowering.context import Context

Label = Sequence[int] | None
"""One value, the ends of a range, or None for ``default``."""


@dataclass
class _Case:
    labels: list[Label]
    statements: list[Node] = field(default_factory=list)


class Statements:
    def __init__(self, context: Context) -> None:
        self.cx, self.b = context, context.b

    def run(self, node: Node, last: bool = False) -> None:
        """``last`` says that the function ends after it, so that a ``return`` need not jump."""
        frame, inner, scope = self.cx.frame, node.children, self.cx.frame.scope
        with self.cx.at(node.at):
            match node.kind:
                case "block":
                    self._run_all(inner, last)
                    if node.data:
                        self._step()
                case "declare":
                    self._declare(node.data, inner[0] if inner else None)
                case "share":
                    if self.b.records and not node.data.type.unsupported:
                        self.cx.calls.enters_scope(frame, node.data, self.cx.statics.place(node.data))
                case "unpack":
                    self._unpack(node)
                case "if":
                    self.b.either(
                        self._test(inner[0]),
                        lambda: self.run(inner[1], last),
                        lambda: self._run_all(inner[2:], last),
                    )
                case "loop":
                    self._loop(inner[0], inner[1], inner[2:])
                case "do":
                    self._do(*inner)
                case "each":
                    self._each(node)
                case "switch":
                    self._switch(*inner)
                case "break" | "continue":
                    self._step()
                    self.b.leave((frame.breaks if node.kind == "break" else frame.continues)[-1])
                case "return":
                    self._return(inner, last)
                case "sequence":
                    self._run_all(inner)
                case "case":
                    raise self.b.refuse("a `case` inside another statement of its `switch`")
                case _:
                    self.cx.expressions.discard(node)
                    self._step()
        if node.kind not in ("declare", "share", "unpack") and not (node.kind == "block" and node.data):
            frame.scope = scope

    def _step(self) -> None:
        self.b.step(self.cx.frame.scope)

    def _test(self, node: Node) -> Value:
        value = self.cx.expressions.number(node)
        if self.b.records:
            with self.cx.at(node.at):
                self._step()
        return value

    def _run_all(self, statements: list[Node], last: bool = False) -> None:
        for statement in statements:
            self.run(statement, last and statement is statements[-1])

    def _declare(self, variable: Variable, initial: Node | None) -> None:
        frame = self.cx.frame
        if is_reference(variable.type) and initial:
            frame.variables[variable] = self.cx.calls.refer(frame, variable, initial)
            return
        place = frame.variables[variable] = self.cx.calls.new_variable(frame, variable)
        if initial:
            self.cx.initializers.initialize(place, variable.type, initial)

    def _unpack(self, node: Node) -> None:
        declaration, *names = node.children
        self.run(declaration)
        type, variables = declaration.data.type, self.cx.frame.variables
        type = type.target if is_reference(type) else type
        if isinstance(type, ArrayType):
            offsets = [number * type.element.size for number in range(type.length)]
        elif isinstance(type, RecordType) and not any(
            f.bits or is_reference(f.type) for f in type.named.values()
        ):
            offsets = [member.offset for member in type.named.values()]
        else:
            offsets = []
        if len(offsets) != len(names):
            raise self.cx.expressions.unsupported(node)
        for name, offset in zip(names, offsets, strict=True):
            variables[name.data] = variables[declaration.data].moved(offset)
            self.cx.calls.enters_scope(self.cx.frame, name.data, variables[name.data])

    def _return(self, result: list[Node], last: bool) -> None:
        frame = self.cx.frame
        assert frame.function and frame.exit
        if result and frame.result:
            self.cx.initializers.initialize(frame.result, frame.function.result, result[0])
        elif result:
            self.cx.expressions.discard(result[0])
        self._step()
        if not last:
            self.b.leave(frame.exit)

    # Loops

    @contextmanager
    def _target(self, stack: list[Block]) -> Iterator[None]:
        with self.b.jump_target() as block:
            stack.append(block)
            yield
            stack.pop()

    def _trip(self, body: Node) -> None:
        with self._target(self.cx.frame.continues):
            self.run(body)

    def _loop(self, test: Node, body: Node, steps: list[Node]) -> None:
        with self._target(self.cx.frame.breaks), self.b.repeating():
            loop = self.b.loop()
            if test.kind != "block":
                with self.b.inside(loop.header):
                    loop.condition = self._test(test)
            with self.b.inside(loop.body):
                self._trip(body)
                self._run_all(steps)

    def _do(self, body: Node, test: Node) -> None:
        with self._target(self.cx.frame.breaks):
            if _is_false(test):
                self._trip(body)
                return
            with self.b.repeating():
                loop = self.b.loop()
                with self.b.inside(loop.header):
                    self._trip(body)
                    loop.condition = self._test(test)

    def _each(self, node: Node) -> None:
        items, declaration, body = node.children
        while not isinstance(items.type, ArrayType) and items.kind == "implicit":
            items = items.children[0]
        iterator: Variable = node.data
        array = items.type
        if isinstance(array, RecordType) and array.name.startswith("std::array<"):
            array = array.fields[0].type
        if not isinstance(array, ArrayType) or not isinstance(iterator.type, PointerType):
            raise self.b.refuse(f"a range `for` over a `{array.name}`", "loop over an index")
        first: Pointer = self.cx.expressions.place(items)
        with self._target(self.cx.frame.breaks), self.b.counting(0, array.length) as index:
            place = self.cx.frame.variables[iterator] = self.cx.temporary(iterator, iterator.type)
            self.cx.memory.write(
                place, iterator.type, self.cx.pointers.indexed(first, index, array.element.size)
            )
            self.run(declaration)
            self._step()
            self._trip(body)

    # Switch

    def _switch(self, test: Node, body: Node) -> None:
        """Each case runs if the value has its label, or that of an earlier case that falls through to it."""
        value = self._test(test)
        unlabelled, *cases = _cases(body)
        self._declare_skipped(unlabelled.statements)
        labelled = self._matches(value, [label for case in cases for label in case.labels if label])
        arriving = self.b.constant(False, Type.BOOL)
        with self._target(self.cx.frame.breaks):
            for case in cases:
                chosen = self.b.apply(
                    "or", arriving, self._matches(value, [label for label in case.labels if label])
                )
                if None in case.labels:
                    chosen = self.b.apply("or", chosen, self.b.apply("not", labelled))
                statements, ends = _without_final_break(case.statements)
                if chosen.constant is False:
                    self._declare_skipped(statements)
                self.b.either(chosen, partial(self._run_all, statements), lambda: None)
                arriving = self.b.constant(False, Type.BOOL) if ends else chosen

    def _declare_skipped(self, statements: list[Node]) -> None:
        """A later case may use a variable that this one declares."""
        for statement in statements:
            for declaration in statement.children:
                if declaration.kind == "declare" and not is_reference(declaration.data.type):
                    self._declare(declaration.data, None)

    def _matches(self, value: Value, labels: list[Sequence[int]]) -> Value:
        b, found = self.b, self.b.constant(False, Type.BOOL)
        for label in labels:
            low, high = b.constant(label[0], value.type), b.constant(label[-1], value.type)
            if len(label) == 1:
                found = b.apply("or", found, b.apply("eq", value, low))
            else:
                found = b.apply(
                    "or", found, b.apply("and", b.apply("ge", value, low), b.apply("le", value, high))
                )
        return found


def _cases(body: Node) -> list[_Case]:
    """The first has no label, and holds what comes before any."""
    cases = [_Case([])]
    for statement in body.children if body.kind == "block" else [body]:
        if statement.kind == "case":
            cases.append(_Case([]))
        while statement.kind == "case":
            cases[-1].labels.append(statement.data)
            statement = statement.children[0]
        cases[-1].statements.append(statement)
    return cases


def _without_final_break(statements: list[Node]) -> tuple[list[Node], bool]:
    """Also says whether the case ends, and does not fall through."""
    if statements and statements[-1].kind == "block":
        inner, ends = _without_final_break(statements[-1].children)
        return ([*statements[:-1], *inner], True) if ends else (statements, False)
    kind = statements[-1].kind if statements else ""
    return statements[:-1] if kind == "break" else statements, kind in ("break", "continue", "return")


def _is_false(test: Node) -> bool:
    return (
        _is_false(test.children[0]) if test.kind == "implicit" else test.kind == "constant" and not test.data
    )
