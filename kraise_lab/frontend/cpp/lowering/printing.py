"""``printf``: the format is read while compiling, and checked against the arguments."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kraise_lab.errors import CompileError
from kraise_lab.frontend.cpp.lowering.values import Item, Pointer
from kraise_lab.frontend.cpp.tree import Node
from kraise_lab.frontend.cpp.types import is_aggregate
from kraise_lab.ir import Buffer, Type, Value, ops
from kraise_lab.ir.formats import Conversion, pieces_of

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp.lowering.context import Context

_BITS = {"hh": 8, "h": 16, "": 32}


def known_text(cx: Context, item: Item) -> str | None:
    if not isinstance(item, Pointer) or not isinstance(item.base, Buffer) or item.constant_offset is None:
        return None
    text = cx.statics.strings.get(item.base)
    if text is None:
        return None
    return text[item.constant_offset :].partition("\0")[0].encode("latin-1").decode(errors="replace")


def printf(cx: Context, arguments: Sequence[Node]) -> Value:
    """CUDA's gives the number of arguments."""
    for argument in arguments:
        if is_aggregate(argument.type):
            raise CompileError(
                f"printf is given a `{argument.type.name}`, and would print nonsense",
                cx.b.span,
                "cast it to float, or print its members one by one",
            )
    items = [cx.expressions.value(argument) for argument in arguments]
    _print_each_choice(cx, items, 0)
    return cx.b.constant(len(items) - 1, Type.I32)


def _print_each_choice(cx: Context, items: list[Item], position: int) -> None:
    """A string that is chosen at run time, as in ``ok ? "yes" : "no"``, makes one print for each choice."""
    if position == len(items):
        _print(cx, items[0], items[1:])
        return
    item = items[position]
    format = known_text(cx, items[0]) or ""
    if not (isinstance(item, Pointer) and isinstance(item.base, Value)) or "%p" in format:
        _print_each_choice(cx, items, position + 1)
        return
    found = cx.b.constant(False, Type.BOOL)
    for string in cx.pointers.chosen_among(cx.statics.strings):
        chosen = cx.pointers.compare("eq", item, Pointer(string))
        found = cx.b.apply("or", found, chosen)
        settled = [*items[:position], Pointer(string), *items[position + 1 :]]
        cx.b.either(chosen, partial(_print_each_choice, cx, settled, position + 1), lambda: None)
    if found.constant is False:
        raise cx.b.refuse("printing a string that is not a literal")
    cx.b.emit(ops.Assert(found, "printf's string is not a whole literal", span=cx.b.span))


def _print(cx: Context, format_item: Item, items: list[Item]) -> None:
    b, format = cx.b, known_text(cx, format_item)
    if format is None:
        raise b.refuse("a format that is not a string literal")
    values: list[Value] = []
    waiting = iter(items)

    def take(conversion: str) -> Item:
        item = next(waiting, None)
        if item is None:
            raise CompileError(f"printf has no argument for `{conversion}`", b.span)
        return item

    def size(written: str) -> str:
        if written != "*":
            return written
        item = take("*")
        if not isinstance(item, Value) or item.constant is None:
            raise b.refuse("a width or a precision that is not a constant")
        return str(item.constant)

    def convert(conversion: str | Conversion) -> str:
        if isinstance(conversion, str):
            return conversion
        flags, width, precision, length, letter = conversion
        heading = f"%{flags}{size(width)}" + ("" if precision is None else f".{size(precision) or 0}")
        item = take(str(conversion))
        if letter == "s":
            text = known_text(cx, item)
            if text is None:
                raise b.refuse("printing a string that is not a literal")
            return (f"{heading}s" % text).replace("%", "%%")
        if letter == "p" and isinstance(item, Pointer):
            values.append(cx.pointers.to_integer(item))
            return "0x%x"
        values.append(_printed_number(cx, item, str(conversion), length, letter))
        return heading + letter

    b.emit(ops.Print("".join(map(convert, pieces_of(format))), tuple(values), span=b.span))


def _printed_number(cx: Context, item: Item, conversion: str, length: str, letter: str) -> Value:
    b = cx.b
    if letter in ("a", "A"):
        raise b.refuse(f"printf's `{conversion}`", "write %.17g")
    if not letter or letter not in "diuxXocfFeEgG":
        raise CompileError(
            f"printf does not know the conversion `{conversion}`", b.span, "write %% for a percent sign"
        )
    wants_float = letter in "fFeEgG"
    if not isinstance(item, Value) or item.type.is_float != wants_float:
        given = (
            "a pointer" if not isinstance(item, Value) else "a float" if item.type.is_float else "an integer"
        )
        remedy = {"a pointer": "%p", "a float": "%f", "an integer": "%d"}[given]
        raise CompileError(
            f"printf is given {given} for `{conversion}`, and would print nonsense",
            b.span,
            f"write {remedy}, or cast it",
        )
    if wants_float:
        return b.before_widening(item)
    return b.cast(item, Type.integer(_BITS.get(length, 64), signed=letter in "dic"))
