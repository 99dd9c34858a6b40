"""Puts a kernel's text together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce

from kraise_lab.analysis.facts import Facts
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.backends.cuda.emit.arithmetic import is_built_in
from kraise_lab.backends.cuda.emit.coalescing import coalesce
from kraise_lab.backends.cuda.emit.heading import Heading, Slot
from kraise_lab.backends.cuda.emit.helpers import helpers_for, identifiers
from kraise_lab.backends.cuda.emit.names import identifier
from kraise_lab.backends.cuda.emit.pruning import prune
from kraise_lab.backends.cuda.emit.statements import built_in, statements
from kraise_lab.backends.cuda.emit.syntax import (
    Part,
    Quoted,
    Statement,
    Variable,
    binary,
    call,
    cast,
    join,
    walk,
)
from kraise_lab.backends.cuda.emit.text import Text
from kraise_lab.ir import Listing, Program, Type, ops
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.transforms import lower
from kraise_lab.transforms.prints import split_long_prints
from kraise_lab.transforms.short_loops import with_short_loops

_WIDTH = 100


@dataclass(frozen=True)
class Emitted:
    listing: Listing
    name_expression: str
    slots: tuple[Slot, ...]


def emit(
    program: Program,
    facts: Facts | None = None,
    launch_bounds: tuple[int, ...] | None = None,
    bound_block: bool = True,
) -> Emitted:
    """With ``bound_block``, a block of known size is declared as the launch bounds."""
    try:
        return _emit(program, facts or Facts(), launch_bounds, bound_block)
    except RecursionError:
        # Each early return nests the rest of a kernel. Few go so deep.
        with deep_recursion():
            return _emit(program, facts or Facts(), launch_bounds, bound_block)


def _emit(
    program: Program, facts: Facts, launch_bounds: tuple[int, ...] | None, bound_block: bool
) -> Emitted:
    program = split_long_prints(lower(program, is_built_in))
    ranges = Ranges(program, facts.bounds(program))
    if (longer := with_short_loops(program, ranges)) is not program:
        program, ranges = longer, Ranges(longer, facts.bounds(longer))
    heading = Heading(program, facts, ranges)
    body = statements(heading)
    prune(body)
    coalesce(body)
    if any(isinstance(op, ops.GridSync) for op in program.body.walk()):
        enter, leave = (
            Statement(call(Type.BOOL, f"grid_{word}"), program.span) for word in ("enter", "leave")
        )
        body = [enter, *body, leave]
    if facts.ragged_axes:
        body.insert(0, _range_guard(heading))

    arguments = {param.buffer for param in program.array_params}
    declarations = [(heading.declaration(b), b.span) for b in program.buffers if b not in arguments]
    parts = [part for statement in walk(body) for part in (*statement.expr.parts, *_target(statement))]
    parts += [part for declaration, _ in declarations for part in declaration]
    parameters = _parameters(heading, set(parts))
    used = _reserved_words([*parts, *parameters.values()])

    text = Text(program, body, used)
    name = identifier(program.name, used)
    if not launch_bounds and bound_block and facts.block:
        launch_bounds = (math.prod(facts.block),)
    declared = [f"{variable.c_type} {text.name(variable)}" for variable in parameters.values()]
    for line in _opening(name, declared, launch_bounds):
        text.line(0, line, program.span)
    if facts.block and "blockDim" in used:
        text.line(1, "const uint3 blockDim = {{{}, {}, {}}};  // known when compiling".format(*facts.block))
    for declaration, span in declarations:
        text.line(1, text.spell(declaration), span)
    text.block(body, 1, ends_kernel=True)

    # In a namespace, a kernel may share its name with a function of CUDA's.
    before = "\n\n".join([*helpers_for(used), "namespace kernels {"]).split("\n")
    lines = (*((line, ()) for line in before), *text.lines, ("}", ()), ("}  // namespace", ()))
    return Emitted(Listing.of(lines), f"kernels::{name}", tuple(parameters))


def _parameters(heading: Heading, mentioned: set[Part]) -> dict[Slot, Variable]:
    """Every argument, and those of its extents and strides that the text uses."""
    return {
        slot: heading.parameters[slot]
        for slot in sorted(heading.parameters, key=_order)
        if slot.kind not in ("extent", "stride") or heading.parameters[slot] in mentioned
    }


def _reserved_words(parts: list[Part]) -> set[str]:
    code = (part if isinstance(part, str) else part.c_type for part in parts if not isinstance(part, Quoted))
    # What follows a dot is a member, so x and y stay free for the user.
    return identifiers(" ".join(code).replace(".", ".0"))


def _opening(name: str, parameters: list[str], launch_bounds: tuple[int, ...] | None) -> list[str]:
    attribute = f"__launch_bounds__({', '.join(map(str, launch_bounds))}) " if launch_bounds else ""
    lines = [f"__global__ void {attribute}{name}("]
    for position, parameter in enumerate(parameters):
        if position:
            lines[-1] += ","
        if len(lines[-1]) + len(parameter) > _WIDTH:
            lines.append(" " * 8 + parameter)
        else:
            lines[-1] += " " * bool(position) + parameter
    lines[-1] += ") {"
    return lines


def _order(slot: Slot) -> tuple[bool, int, bool, str, int]:
    return slot.kind == "range", slot.position, slot.kind != "pointer", slot.kind, slot.index


def _target(statement: Statement) -> list[Part]:
    return [statement.target] if statement.target else []


def _range_guard(heading: Heading) -> Statement:
    tests = []
    for axis in heading.facts.ragged_axes:
        limit = heading.range_dim(axis)
        block = (
            built_in("block", axis) if limit.type is Type.I32 else cast(built_in("block", axis), limit.type)
        )
        first = binary(block.type, block, "*", built_in("block_dim", axis))
        tests.append(binary(Type.BOOL, binary(block.type, first, "+", built_in("thread", axis)), ">=", limit))
    outside = reduce(lambda a, b: binary(Type.BOOL, a, "||", b), tests)
    return Statement(join(Type.BOOL, "if (", outside, ") return"), heading.program.span)
