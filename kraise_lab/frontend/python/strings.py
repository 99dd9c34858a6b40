"""Strings. A kernel builds none, so each is one of a few that are known when it is compiled."""

from __future__ import annotations

from collections.abc import Callable

from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.things import Static, Thing, Word
from kraise_lab.ir import Type, Value


def options(thing: Thing) -> tuple[str, ...]:
    """The strings that it may be. None at all, if it is no string."""
    if isinstance(thing, Word):
        return thing.options
    return (thing.object,) if isinstance(thing, Static) and isinstance(thing.object, str) else ()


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
