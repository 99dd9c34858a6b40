"""Strings. A kernel builds none, so each is an element of an array, or one of a few known ones."""

from __future__ import annotations

from collections.abc import Callable

from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.things import Characters, Static, Thing, Word
from kraise_lab.ir import Type, Value


def options(thing: Thing) -> tuple[str, ...]:
    """The strings that it may be. None at all, if it is no string."""
    if isinstance(thing, Word):
        return thing.options
    return (thing.object,) if isinstance(thing, Static) and isinstance(thing.object, str) else ()


def is_string(thing: Thing) -> bool:
    return isinstance(thing, Characters) or bool(options(thing))


def measure(b: Emitter, string: Thing, function: Callable[[str], Value]) -> Value:
    """A function of the string that this is at run time."""
    *others, result = map(function, options(string))
    for position, value in enumerate(others):
        assert isinstance(string, Word)
        result = b.choose(is_option(b, string, position), value, result)
    return result


def is_option(b: Emitter, word: Word, position: int) -> Value:
    return b.apply("eq", word.position, b.constant(position, Type.I32))


def test(b: Emitter, relation: Callable[[str, str], bool], left: Thing, right: Thing) -> Value:
    return measure(b, left, lambda x: measure(b, right, lambda y: b.constant(relation(x, y), Type.BOOL)))


def among(b: Emitter, string: Thing, more: tuple[str, ...]) -> Word:
    """The same string, as one of more options."""
    if isinstance(string, Word) and string.options == more:
        return string
    return Word(measure(b, string, lambda text: b.constant(more.index(text), Type.I32)), more)


def code_at(b: Emitter, string: Thing, position: int) -> Value:
    """Zero past its end."""
    if isinstance(string, Characters):
        return string.codes[position] if position < len(string.codes) else b.constant(0, Type.U32)
    return measure(b, string, lambda text: b.constant(ord(text[position : position + 1] or "\0"), Type.U32))


def width(string: Thing) -> int:
    return len(string.codes) if isinstance(string, Characters) else max(map(len, options(string)))


def length(b: Emitter, string: Thing) -> Value:
    if not isinstance(string, Characters):
        return measure(b, string, lambda text: b.integer(len(text)))
    count = b.integer(0)
    for end, code in enumerate(string.codes, 1):
        count = b.choose(b.apply("ne", code, b.constant(0, Type.U32)), b.integer(end), count)
    return count
