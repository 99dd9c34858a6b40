"""Cuts a print that has more arguments than a GPU's ``printf`` takes into several."""

from __future__ import annotations

from kraise_lab.ir import Builder, Program, ops
from kraise_lab.ir.formats import Conversion, pieces_of
from kraise_lab.transforms.rewriting import rewrite

MOST_ARGUMENTS = 32


def split_long_prints(program: Program) -> Program:
    prints = (op for op in program.body.walk() if isinstance(op, ops.Print))
    return rewrite(program, [op for op in prints if len(op.args) > MOST_ARGUMENTS], _split)


def _split(op: ops.Print, b: Builder) -> tuple[()]:
    formats, conversions = [""], 0
    for piece in pieces_of(op.format):
        if isinstance(piece, Conversion):
            if conversions and conversions % MOST_ARGUMENTS == 0:
                formats.append("")
            conversions += 1
        formats[-1] += str(piece)
    for number, format in enumerate(formats):
        b.emit(ops.Print(format, op.args[number * MOST_ARGUMENTS :][:MOST_ARGUMENTS], span=op.span))
    return ()
