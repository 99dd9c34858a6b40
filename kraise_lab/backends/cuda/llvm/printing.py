"""A ``Print`` operation as calls of the target's printf."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kraise_lab.backends.cuda.llvm.arithmetic import Arithmetic
from kraise_lab.backends.cuda.llvm.target import GLOBAL, Target
from kraise_lab.backends.cuda.llvm.writer import Operand, Writer
from kraise_lab.ir import Type, ops

_CONVERSION = re.compile(r"%%|(?P<flags>%[-+ #0-9.]*)[hlLjzt]*(?P<letter>[a-zA-Z])")
_MOST_ARGUMENTS = 32  # CUDA's printf ignores the rest.


def write_print(w: Writer, target: Target, op: ops.Print, operands: Sequence[Operand]) -> None:
    conversions = [found for found in _CONVERSION.finditer(op.format) if found["letter"]]
    format, position = "", 0
    args: list[Operand] = []
    for found, value, operand in zip(conversions, op.args, operands, strict=True):
        if len(args) == _MOST_ARGUMENTS:
            target.print(w, format, args)
            format, args = "", []
        args.append(_promote(w, target, operand, value.type, found["letter"]))
        length = "ll" if args[-1].type == "i64" and found["letter"] != "p" else ""
        format += op.format[position : found.start()] + found["flags"] + length + found["letter"]
        position = found.end()
    target.print(w, format + op.format[position:], args)


def _promote(w: Writer, target: Target, operand: Operand, type: Type, letter: str) -> Operand:
    """The argument in the type that the conversion reads."""
    if letter == "s":
        return w.select(operand, w.string("True", GLOBAL), w.string("False", GLOBAL))
    if letter in "aAeEfFgG":
        return Arithmetic(w, target).cast(operand, type, Type.F64)
    if type.is_float:
        return Arithmetic(w, target).cast(operand, type, Type.I64)
    wide = letter == "p" or (type.size == 8 and letter != "c")
    return w.resize(operand, "i64" if wide else "i32", type.is_signed and letter in "di")
