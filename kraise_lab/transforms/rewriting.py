"""The copying that every transform needs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeAlias, TypeVar

from kraise_lab.ir import Builder, Op, Program, Region, Value, ops, verify
from kraise_lab.ir.recursion import deep_recursion

OpT = TypeVar("OpT", bound=Op)
Rule: TypeAlias = Callable[[OpT, Builder], Sequence[Value]]
"""Writes what is to stand for an operation, and gives the values that stand for its results."""


def rewrite(program: Program, chosen: Collection[OpT], rule: Rule[OpT]) -> Program:
    """The program, verified, with the rule applied to each chosen operation. Itself, if none is chosen.

    The rule is given a copy, which it may change and append, and whose regions are rewritten already.
    """
    if not chosen:
        return program
    b, renamed, chosen = Builder(program.name, program.span), dict[Value, Value](), set(chosen)

    def rewritten(region: Region) -> Region:
        with b.inside(out := Region()):
            for op in region.ops:
                new = _copied(op, renamed, rewritten)
                if op not in chosen:
                    b.append(new)
                    continue
                with b.at(op.span):
                    renamed.update(zip(op.results, rule(new, b), strict=True))  # type: ignore[arg-type]
                for old in op.results:
                    if renamed[old].constant is None:
                        renamed[old].name = renamed[old].name or old.name
        out.yields = tuple(renamed.get(value, value) for value in region.yields)
        return out

    with deep_recursion():
        result = replace(program, body=rewritten(program.body))
        verify(result)
    return result


def without(program: Program, removed: Collection[Op]) -> Program:
    """The program less these operations, which have no results."""
    return rewrite(program, removed, lambda op, b: ())


def duplicate(op: OpT) -> OpT:
    """A second copy of an operation, which defines values of its own."""
    renamed: dict[Value, Value] = {}

    def fresh(values: Sequence[Value]) -> tuple[Value, ...]:
        renamed.update({value: copy(value) for value in values})
        return tuple(renamed[value] for value in values)

    def operation(old: OpT) -> OpT:
        params = fresh(old.params) if isinstance(old, ops.Loop) else ()
        new = _copied(old, renamed, region)
        new.results = fresh(old.results)
        if isinstance(new, ops.Loop):
            new.params = params
        return new

    def region(old: Region) -> Region:
        copies = [operation(inner) for inner in old.ops]  # type: ignore[arg-type]
        return Region(list(copies), tuple(renamed.get(value, value) for value in old.yields))

    return operation(op)


def _copied(op: OpT, renamed: dict[Value, Value], region: Callable[[Region], Region]) -> OpT:
    new = copy(op)
    if renamed:
        new.map_operands(lambda value: renamed.get(value, value))
    if isinstance(new, ops.If):
        new.then, new.otherwise = region(new.then), region(new.otherwise)
    elif isinstance(new, ops.Loop):
        new.header, new.body = region(new.header), region(new.body)
    return new
