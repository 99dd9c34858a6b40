"""Finds the barriers that a launch can do without, by checking it again with each taken out."""

from __future__ import annotations

import itertools
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from kraise_lab import check
from kraise_lab.analysis.references import referents
from kraise_lab.check.report import Report, Scope
from kraise_lab.ir import Buffer, Geometry, Op, Program, Region, ops
from kraise_lab.ir.flow import used_values
from kraise_lab.transforms.rewriting import without


@dataclass(frozen=True, repr=False)
class NeedlessBarriers:
    """Lines of the kernel's source that hold a block barrier, a ``syncwarp`` or a grid sync."""

    lines: tuple[int, ...] = ()
    """These can all go together."""
    needed: tuple[int, ...] = ()
    """Once those have gone, taking out any of these makes a finding."""
    undecided: tuple[int, ...] = ()
    """These may fix the order of atomics or prints, which no check judges; or time ran out."""
    scope: Scope = "any-input"
    obstacle: str = ""
    """Why nothing could be tried, if so."""

    @property
    def summary(self) -> str:
        return self.describe()

    def describe(self, line_offset: int = 0) -> str:
        def barriers(lines: Sequence[int]) -> str:
            *others, last = (str(line + line_offset) for line in lines)
            return (
                f"the barriers on lines {', '.join(others)} and {last}"
                if others
                else f"the barrier on line {last}"
            )

        if self.obstacle:
            return f"Which barriers are needed cannot be said: {self.obstacle}."
        sentences = []
        if self.lines:
            other = "launch" if self.scope == "any-input" else "launch, or other array contents,"
            sentences.append(f"This launch does not need {barriers(self.lines)}. Another {other} may.")
        if self.needed:
            sentences.append(f"{'It' if self.lines else 'This launch'} needs {barriers(self.needed)}.")
        if self.undecided:
            sentences.append(f"It could not be decided for {barriers(self.undecided)}.")
        return " ".join(sentences) or "The kernel has no barrier to remove."

    def __repr__(self) -> str:
        return self.describe()


def needless_barriers(
    program: Program, geometry: Geometry, args: Sequence[Any], budget: float = 60
) -> NeedlessBarriers:
    """``budget`` is in seconds."""
    barriers = barriers_by_line(program)
    if not barriers:
        return NeedlessBarriers()
    deadline = time.monotonic() + budget

    def check_without(removed: Collection[Op]) -> Report:
        left = max(deadline - time.monotonic(), 0)
        return check.check_launch(without(program, removed), geometry, args, budget=left)

    baseline = check_without(())
    if not baseline.ok:
        obstacle = "the launch has errors" if baseline.errors else "the launch is too large to check in time"
        return NeedlessBarriers(undecided=tuple(barriers), scope=baseline.scope, obstacle=obstacle)
    ordering = _between_ordered_effects(program)
    needless: list[int] = []
    needed, undecided = [], []
    for line, group in barriers.items():
        report = check_without([op for other in [*needless, line] for op in barriers[other]])
        if not _findings(report) <= _findings(baseline):
            needed.append(line)
        elif report.scope == "partial" or not ordering.isdisjoint(group):
            undecided.append(line)
        else:
            needless.append(line)
    return NeedlessBarriers(tuple(needless), tuple(needed), tuple(undecided), baseline.scope)


def barriers_by_line(program: Program) -> dict[int, list[Op]]:
    """Those that the user wrote and could delete: not one that votes, nor one inside a block primitive."""
    found: dict[int, list[Op]] = defaultdict(list)
    for op in program.body.walk():
        plain = isinstance(op, ops.Barrier | ops.GridSync | ops.WarpSync) and not op.results
        if plain and op.span.user.source == program.source and not _in_primitive(op, program):
            found[op.span.user.line].append(op)
    return dict(sorted(found.items()))


def _in_primitive(op: Op, program: Program) -> bool:
    # In C++ our own sources only wrap a barrier, as `block.sync()` does.
    return op.span.source.builtin and "sync" not in op.span.user.text and program.source.language == "python"


def _findings(report: Report) -> set[tuple[str, tuple[int, ...]]]:
    return {(finding.kind, finding.lines) for finding in report.findings}


def _between_ordered_effects(program: Program) -> set[Op]:
    """What may run between two atomics that do not commute, or between two prints.

    Those never race, so a check cannot tell that a barrier between them decides the result.
    """
    order = list(program.body.walk())
    targets, used = referents(program), used_values(program)
    groups: dict[Buffer | None, list[Op]] = defaultdict(list)
    for op in order:
        if isinstance(op, ops.Print):
            groups[None].append(op)
        elif isinstance(op, ops.Access) and op.is_atomic:
            for buffer in targets[op.address.ref]:
                groups[buffer].append(op)
    sensitive: set[Op] = set()
    between: set[Op] = set()
    for group in groups.values():
        kinds = {op.kind.replace("sub", "add") if isinstance(op, ops.Atomic) else "ordered" for op in group}
        results = itertools.chain.from_iterable(op.results for op in group)
        if len(kinds) > 1 or kinds & {"exch", "cas", "ordered"} or not used.isdisjoint(results):
            sensitive.update(group)
            between.update(order[order.index(group[0]) : order.index(group[-1])])
    for loop in order:
        if isinstance(loop, ops.Loop) and not sensitive.isdisjoint(inside := list(Region([loop]).walk())):
            between.update(inside)
    return between
