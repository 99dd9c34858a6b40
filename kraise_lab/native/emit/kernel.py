"""Puts a kernel's text together."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from functools import reduce

from kraise_lab.analysis.ranges import Ranges
from kraise_lab.ir import Listing, Program, Type, ops
from kraise_lab.native.emit.coalescing import coalesce
from kraise_lab.native.emit.facts import Facts
from kraise_lab.native.emit.heading import Heading, Slot
from kraise_lab.native.emit.helpers import helpers_for, identifiers
from kraise_lab.native.emit.names import identifier
from kraise_lab.native.emit.statements import built_in, statements
from kraise_lab.native.emit.syntax import Part, Quoted, Statement, binary, call, cast, join, walk
from kraise_lab.native.emit.text import Text

_WIDTH = 100


@dataclass(frozen=True)
class Emitted:
    listing: Listing
    name_expression: str
    slots: tuple[Slot, ...]


def cuda_listing(program: Program, facts: Facts | None = None) -> Listing:
    return emit(program, facts).listing


def emit(
    program: Program,
    facts: Facts | None = None,
    launch_bounds: tuple[int, ...] | None = None,
    bound_block: bool = True,
) -> Emitted:
    """With ``bound_block``, a block of known size is declared as the launch bounds."""
    facts = facts or Facts()
    heading = Heading(program, facts, Ranges(program, facts.bounds(program)))
    body = statements(heading)
    coalesce(body)
    if any(isinstance(op, ops.GridSync) for op in program.body.walk()):
        enter, leave = (
            Statement(call(Type.BOOL, f"grid_{word}"), program.span) for word in ("enter", "leave")
        )
        body = [enter, *body, leave]
    if facts.ragged_axes:
        body.insert(0, _range_guard(heading))

    parameters = sorted(heading.parameters.items(), key=lambda item: _order(item[0]))
    arguments = {param.buffer for param in program.array_params}
    declarations = [(heading.declaration(b), b.span) for b in program.buffers if b not in arguments]
    parts: list[Part] = [
        part for statement in walk(body) for part in (*statement.expr.parts, *_target(statement))
    ]
    parts += [variable for _, variable in parameters]
    parts += [part for declaration, _ in declarations for part in declaration]
    code = (part if isinstance(part, str) else part.c_type for part in parts if not isinstance(part, Quoted))
    # What follows a dot is a member, so x and y stay free for the user.
    used = identifiers(" ".join(code).replace(".", ".0"))

    text = Text(program, body, used)
    name = identifier(program.name, used)
    bounds = launch_bounds or (bound_block and facts.block and (math.prod(facts.block),))
    attribute = f"__launch_bounds__({', '.join(map(str, bounds))}) " if bounds else ""
    listed = ", ".join(
        f"{variable.c_type} {text.name(variable)}".replace(" ", "\0") for _, variable in parameters
    )
    opening = textwrap.wrap(
        f"__global__ void {attribute}{name}({listed}) {{",
        _WIDTH,
        subsequent_indent=" " * 8,
        break_long_words=False,
    )
    for line in opening:
        text.line(0, line.replace("\0", " "), program.span)
    if facts.block and "blockDim" in used:
        text.line(1, "const uint3 blockDim = {{{}, {}, {}}};  // known when compiling".format(*facts.block))
    for declaration, span in declarations:
        text.line(1, text.spell(declaration), span)
    text.block(body, 1, ends_kernel=True)

    # In a namespace, a kernel may share its name with a function of CUDA's.
    before = "\n\n".join([*helpers_for(used), "namespace kernels {"]).split("\n")
    lines = (*((line, None) for line in before), *text.lines, ("}", None), ("}", None))
    return Emitted(Listing(lines), f"kernels::{name}", tuple(slot for slot, _ in parameters))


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
