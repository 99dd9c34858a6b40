"""Reads an object's bytes as other types than those that were written, and handles bit-fields."""

from __future__ import annotations

from collections.abc import Sequence

from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.values import Closure, Item, Piece, Pointer
from kraise_lab.frontend.cpp.lowering.writer import Writer
from kraise_lab.ir import Type, Value


def _unsigned(type: Type) -> Type:
    return Type.integer(type.bits, signed=False)


def _as_number(pointers: Pointers, item: Item) -> Value:
    if isinstance(item, Closure):
        raise pointers.b.refuse("keeping a lambda in memory")
    return pointers.to_integer(item) if isinstance(item, Pointer) else item


def number_at(pointers: Pointers, pieces: Sequence[Piece], offset: int, type: Type) -> Value:
    """Bytes that no piece covers are padding, and read as zero."""
    b, word = pointers.b, _unsigned(type)
    parts = [piece for piece in pieces if piece.offset < offset + type.size and piece.end > offset]
    if len(parts) == 1 and (parts[0].offset, parts[0].end) == (offset, offset + type.size):
        return b.bitcast(_as_number(pointers, parts[0].item), type)
    total = b.constant(0, word)
    for start, item in parts:
        number = _as_number(pointers, item)
        number = b.bitcast(number, _unsigned(number.type))
        number = b.apply("shr", number, b.constant(8 * max(offset - start, 0), number.type))
        number = b.apply("shl", b.cast(number, word), b.constant(8 * max(start - offset, 0), word))
        total = b.apply("or", total, number)
    return b.bitcast(total, type)


def pointer_at(pointers: Pointers, pieces: Sequence[Piece], offset: int) -> Pointer:
    for start, item in pieces:
        if start == offset and isinstance(item, Pointer):
            return item
    return pointers.from_integer(number_at(pointers, pieces, offset, Type.U64))


def extract_field(b: Writer, word: Value, first: int, width: int) -> Value:
    """Shifting up and then down extends the sign of a signed field."""
    raised = b.apply("shl", word, b.constant(word.type.bits - first - width, word.type))
    return b.apply("shr", raised, b.constant(word.type.bits - width, word.type))


def insert_field(b: Writer, word: Value, field: Value, first: int, width: int) -> Value:
    mask = ((1 << width) - 1) << first
    placed = b.apply("shl", b.cast(field, word.type), b.constant(first, word.type))
    kept = b.apply("and", word, b.constant(~mask, word.type))
    return b.apply("or", kept, b.apply("and", placed, b.constant(mask, word.type)))
