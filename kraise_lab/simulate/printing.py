"""C's ``printf``, for the format of a ``Print``."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from kraise_lab.ir.formats import Conversion, pieces_of

MAX_PRINTED = 1_000_000
"""Characters that a launch may print. The rest is dropped."""
OUTPUT_STOPS = f"\n[output stops after {MAX_PRINTED:,} characters]\n"


def format_line(format: str, args: Sequence[Any]) -> str:
    """``args`` are NumPy scalars, whose types stand in for the length modifiers."""
    remaining = iter(args)
    return "".join(
        piece.replace("%%", "%") if isinstance(piece, str) else _convert(next(remaining), piece)
        for piece in pieces_of(format)
    )


def _convert(arg: Any, conversion: Conversion) -> str:
    flags, width, _, _, letter = conversion
    precision = "" if conversion.precision is None else f".{conversion.precision}"

    def padded(text: str) -> str:
        return f"%{'-' * ('-' in flags)}{width}s" % text

    if letter == "s":
        return padded(str(bool(arg)))
    if letter in "aA":
        text = re.sub(r"\.?0*p", "p", float(arg).hex())
        return padded(text.upper() if letter == "A" else text)
    if letter in "eEfFgG":
        return (
            f"%{flags if math.isfinite(arg) else flags.replace('0', '')}{width}{precision}{letter}"
            % float(arg)
        )
    number = int(arg) if math.isfinite(arg) else 0
    if letter == "c":
        return padded(chr(number % 256))
    bits = max(8 * arg.dtype.itemsize, 32)
    number %= 1 << bits
    if letter == "p":
        return padded(hex(number))
    if letter in "di" and number >> (bits - 1):
        number -= 1 << bits
    if "#" in flags and not number:
        flags = flags.replace("#", "")
    return (f"%{flags}{width}{precision}{letter}" % number).replace("0o", "0")
