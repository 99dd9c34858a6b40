"""Drops the remarks about the source's variables, and all that was computed only for them."""

from __future__ import annotations

from kraise_lab.ir import Op, Program, ops, verify
from kraise_lab.ir.cleanup import clean_up
from kraise_lab.transforms.rewriting import without


def drop_records(program: Program) -> Program:
    plain = _without_remarks(program)
    if plain is not program:
        clean_up(plain.body)
        verify(plain)
    return plain


def counterparts(recorded: Program, plain: Program) -> dict[Op, Op]:
    """For each branch and loop that is not there for the records alone, the plain program's."""
    copy = _without_remarks(recorded)
    originals = dict(zip(_controls(copy), _controls(recorded), strict=True))
    if copy is not recorded:
        clean_up(copy.body)
    return {originals[ours]: theirs for ours, theirs in zip(_controls(copy), _controls(plain), strict=True)}


def _without_remarks(program: Program) -> Program:
    return without(program, [op for op in program.body.walk() if isinstance(op, ops.REMARKS)])


def _controls(program: Program) -> list[Op]:
    return [op for op in program.body.walk() if op.regions]
