"""16-bit floats, held as integers. Few CPUs compute with them, and LLVM would call a library that we lack."""

from __future__ import annotations

from dataclasses import replace

from kraise_lab.ir import Type
from kraise_lab.ir.formulas import Number, where

_SIGN = 1 << 31
_INFINITY = 0x7F800000
_REBIAS = 127 - 15 << 23


def widened(half: Number) -> Number:
    """As a float32."""
    bits = half.bits_as(Type.U16).to(Type.U32)
    if half.type is Type.BF16:
        return (bits << 16).bits_as(Type.F32)
    size = bits & 0x7FFF
    normal = where(size >= 0x7C00, size << 13 | _INFINITY, (size << 13) + _REBIAS)
    # Adding the bits to those of one half counts in units of the least subnormal.
    tiny = ((size + 0x3F000000).bits_as(Type.F32) - 0.5).bits_as(Type.U32)
    return (where(size < 0x400, tiny, normal) | bits << 16 & _SIGN).bits_as(Type.F32)


def rounded(x: Number, half: Type) -> Number:
    """The nearest half to any number, with ties to even."""
    bits = _to_odd_single(x).bits_as(Type.U32)
    size = bits & _SIGN - 1
    if half is Type.BF16:
        result = where(size > _INFINITY, 0x7FC0, _shortened(size, 16))
    else:
        tiny = (size.bits_as(Type.F32) + 0.5).bits_as(Type.U32) - 0x3F000000
        finite = where(size < 0x38800000, tiny, _shortened(size - _REBIAS, 13))
        result = where(size > _INFINITY, 0x7E00, where(size >= 0x47800000, 0x7C00, finite))
    return replace((result | bits >> 16 & 0x8000).to(Type.U16), type=half)


def fused_multiply_add(a: Number, b: Number, c: Number) -> Number:
    product, addend = a.to(Type.F64) * b.to(Type.F64), c.to(Type.F64)
    total = product + addend
    share = total - product
    error = (product - (total - share)) + (addend - share)
    # A sum that was rounded may look like a tie. Moving it towards the true sum settles that.
    bits = total.bits_as(Type.I64)
    moved = where((error < 0).equals(total < 0), bits + 1, bits - 1)
    is_doubtful = ((error < 0) | (error > 0)) & (bits & 1).equals(0)
    return rounded(where(is_doubtful, moved, bits).bits_as(Type.F64), a.type)


def _shortened(bits: Number, dropped: int) -> Number:
    return bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1) >> dropped


def _to_odd_single(x: Number) -> Number:
    """A float32 that rounds as the number itself does: its last kept bit stands for all that were lost."""
    if x.type is Type.F32 or x.type.size <= 2:
        return x.to(Type.F32)
    if x.type.is_integer and x.type.size == 8:
        x = where(abs(x.to(Type.F64)) > 2.0**52, _sticky(x, 11), x)
    return _sticky(x.to(Type.F64).bits_as(Type.I64), 40).bits_as(Type.F64).to(Type.F32)


def _sticky(bits: Number, lost: int) -> Number:
    return where((bits & (1 << lost) - 1).equals(0), bits, (bits >> lost | 1) << lost)
