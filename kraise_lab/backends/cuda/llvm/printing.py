"""A ``Print`` operation as calls of the target's printf."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.backends.cuda.llvm.arithmetic import Arithmetic
from kraise_lab.backends.cuda.llvm.target import GLOBAL, Target
from kraise_lab.backends.llvm.writer import Operand, Writer
from kraise_lab.ir import Type, ops
from kraise_lab.ir.formats import Conversion, pieces_of


def write_print(w: Writer, target: Target, op: ops.Print, operands: Sequence[Operand]) -> None:
    remaining, format, args = zip(operands, op.args, strict=True), "", []
    for piece in pieces_of(op.format):
        if isinstance(piece, Conversion):
            operand, value = next(remaining)
            args.append(_promote(w, target, operand, value.type, piece))
            piece = piece._replace(length="ll" if args[-1].type == "i64" and piece.letter != "p" else "")
        format += str(piece)
    target.print(w, format, args)


def _promote(w: Writer, target: Target, operand: Operand, type: Type, conversion: Conversion) -> Operand:
    """The argument in the type that the conversion reads."""
    letter = conversion.letter
    if letter == "s":
        return w.select(operand, w.string("True", GLOBAL), w.string("False", GLOBAL))
    if conversion.takes_float:
        return Arithmetic(w, target).cast(operand, type, Type.F64)
    if type.is_float:
        return Arithmetic(w, target).cast(operand, type, Type.I64)
    wide = letter == "p" or (type.size == 8 and letter != "c")
    return w.resize(operand, "i64" if wide else "i32", type.is_signed and letter in "di")
