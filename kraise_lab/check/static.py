"""What can be said of a kernel without a launch: barriers under conditions that differ between threads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from kraise_lab.analysis.uniformity import Uniformity
from kraise_lab.check.report import Finding, Label, Report
from kraise_lab.errors import Span
from kraise_lab.ir import Op, Program, Region, Space, ops

Control: TypeAlias = ops.If | ops.Loop


def check_without_arguments(program: Program) -> Report:
    findings = _divergence(program, ops.Barrier, Uniformity(program, "block", _likely_block_widths(program)))
    if any(isinstance(op, ops.GridSync) for op in program.body.walk()):
        findings += _divergence(program, ops.GridSync, Uniformity(program, "grid"))
    return Report(program.name, tuple(sorted(findings, key=lambda finding: finding.lines)), "any-input")


def _likely_block_widths(program: Program) -> set[int]:
    """A shared tile is usually as wide as the block. Dividing by 32, though, usually finds the warp."""
    shapes = (buffer.shape for buffer in program.buffers if buffer.space is Space.SHARED)
    return {extent for shape in shapes for extent in shape if extent and extent > ops.WARP_SIZE}


def _divergence(program: Program, barrier: type[Op], uniformity: Uniformity) -> list[Finding]:
    # Keyed by place, since inlining and unrolling repeat a condition that the user wrote once.
    groups: dict[tuple[int, int], list[tuple[Control, Op]]] = defaultdict(list)
    for control in _outermost_varying(program.body, uniformity):
        place = control.span.user
        for op in Region([control]).walk():
            if isinstance(op, barrier):
                groups[place.line, place.column].append((control, op))
    return [_finding(pairs[0][0], [op for _, op in pairs], uniformity) for pairs in groups.values()]


def _outermost_varying(region: Region, uniformity: Uniformity) -> Iterator[Control]:
    for op in region.ops:
        if isinstance(op, ops.If | ops.Loop) and uniformity.varies(op.condition):
            yield op
        else:
            for inner in op.regions:
                yield from _outermost_varying(inner, uniformity)


def _finding(control: Control, barriers: list[Op], uniformity: Uniformity) -> Finding:
    whole_grid = isinstance(barriers[0], ops.GridSync)
    noun, group = ("grid sync", "the grid") if whole_grid else ("barrier", "a block")
    origin = uniformity.origin(control.condition)
    cause = _cause(origin)
    if isinstance(control, ops.Loop):
        message = f"a {noun} is in a loop whose number of iterations depends on {cause}"
        remark = "threads may leave this loop at different times"
        hint = (
            f"give every thread of {group} the same number of iterations, and guard the work inside the loop"
        )
    elif all(any(op in barriers for op in arm.walk()) for arm in control.regions):
        message = f"both sides of a condition that depends on {cause} have a {noun}"
        remark = "threads may go different ways here"
        hint = (
            f"these are different {noun}s, which do not pair up: end the branch, and use one for all threads"
        )
    else:
        message = f"whether a thread reaches a {noun} depends on {cause}"
        remark = "threads may go different ways here"
        hint = f"guard only the work, and let every thread of {group} come to the {noun}"
    places: dict[tuple[int, int], Span] = {
        (op.span.user.line, op.span.user.column): op.span for op in barriers
    }
    labels = [Label(span, f"not every thread of {group} may come here") for span in places.values()]
    labels.append(Label(control.span, remark, primary=False))
    if origin and origin.span.user.line != control.span.user.line:
        labels.append(Label(origin.span, "this differs from thread to thread", primary=False))
    note = "check a launch to see whether its threads really part"
    return Finding("possible-divergence", message, hint, tuple(labels), notes=(note,))


def _cause(origin: Op | None) -> str:
    match origin:
        case ops.Coordinate():
            return f"{origin.kind}Idx.{'xyz'[origin.axis]}"
        case ops.Access(is_atomic=True):
            return "the value that an atomic returns"
        case ops.Load():
            return "the block's shared memory"
    return "the thread"
