"""Reads an element once where a kernel names it twice, as in ``x[i] * x[i]``."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence

from kraise_lab.analysis.going_on import GoingOn
from kraise_lab.ir import Builder, Program, Region, Value, ops, verify
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.ir.simplify import constant
from kraise_lab.transforms.rewriting import rewrite


def repeated_loads(program: Program) -> dict[ops.Load, ops.Load]:
    """Each with its first. Only within a line, so that every line that goes out of bounds is reported."""
    found = {}
    for region in (program.body, *(region for op in program.body.walk() for region in op.regions)):
        seen: dict[Hashable, ops.Load] = {}
        for op in region.ops:
            if isinstance(op, ops.Load) and not op.polls:
                if (
                    first := seen.setdefault((op.span.user.source, op.span.user.line, _key(op)), op)
                ) is not op:
                    found[op] = first
            elif not isinstance(op, ops.PURE):
                seen.clear()
    return found


def without_repeats(program: Program, repeats: Mapping[ops.Load, ops.Load]) -> Program:
    earlier = {repeat.results: first.results for repeat, first in repeats.items()}
    return rewrite(program, repeats, lambda op, b: earlier[op.results])


def with_results_reused(program: Program, unchanging: Collection[ops.Load]) -> Program:
    """Across lines, for loads from arrays that nothing writes. It takes an element from where it was read.

    The later load stays, so that its line is reported if it is out of bounds, but nothing uses what it gives.
    """
    if len({_key(load) for load in unchanging}) == len(unchanging):
        return program
    keys = {load.results: _key(load) for load in unchanging}
    earlier: dict[Value, Value] = {}

    def visit(region: Region, seen: dict[Hashable, Sequence[Value]]) -> None:
        for op in region.ops:
            op.map_operands(lambda value: earlier.get(value, value))
            if isinstance(op, ops.Load) and op.results in keys:
                earlier.update(zip(op.results, seen.setdefault(keys[op.results], op.results), strict=True))
            elif isinstance(op, ops.Loop):
                visit(op.header, inside := dict(seen))
                wanted = {keys.get(inner.results) for inner in op.body.walk()}
                for branch, load in _loads_of_the_test(op):
                    if (key := keys.get(load.results)) and key in wanted and key not in inside:
                        inside[key] = _handed_out(branch, load)
                visit(op.body, inside)
            else:
                for arm in op.regions:
                    visit(arm, dict(seen))
        region.yields = tuple(earlier.get(value, value) for value in region.yields)

    def copied(op: ops.Load, b: Builder) -> Sequence[Value]:
        b.append(op)
        return op.results

    result = rewrite(program, unchanging, copied)
    with deep_recursion():
        visit(result.body, {})
        verify(result)
    return result


def _loads_of_the_test(loop: ops.Loop) -> list[tuple[ops.If, ops.Load]]:
    """Those under a branch of its header that every thread has taken if it makes a trip."""
    truths = dict(GoingOn(loop).implied(loop.condition, True))
    taken = (op for op in loop.header.ops if isinstance(op, ops.If) and truths.get(op.condition))
    return [(branch, op) for branch in taken for op in branch.then.ops if isinstance(op, ops.Load)]


def _handed_out(branch: ops.If, load: ops.Load) -> Sequence[Value]:
    results = tuple(Value(result.type) for result in load.results)
    branch.then.yields += load.results
    branch.otherwise.yields += tuple(constant(0, result.type) for result in results)
    branch.results += results
    return results


def _key(op: ops.Load) -> Hashable:
    address = op.address
    operands = [value if value.constant is None else value.constant for value in address.operands]
    return op.element, op.count, address.unit, address.members, len(address.subscripts), *operands
