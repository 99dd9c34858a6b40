"""Finding things in a magic's line without looking inside its brackets and quotes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kraise_lab.errors import LaunchError

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING = re.compile(r"""("{3}|'{3}|"|')(?:\\.|(?!\1)[^\\])*\1""", re.DOTALL)
_TYPOGRAPHY = str.maketrans(
    {
        "\N{NO-BREAK SPACE}": " ",
        "\N{ZERO WIDTH NO-BREAK SPACE}": "",
        "\N{ZERO WIDTH SPACE}": "",
        "\N{LEFT DOUBLE QUOTATION MARK}": '"',
        "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
        "\N{LEFT SINGLE QUOTATION MARK}": "'",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
        "\N{EN DASH}": "--",
        "\N{EM DASH}": "--",
        "\N{MINUS SIGN}": "-",
    }
)


def as_typed(text: str) -> str:
    """The line without its comment, and without what a slide does to quotes, dashes and spaces."""
    text = text.translate(_TYPOGRAPHY)
    return text[: next((at for at in outermost(text) if text[at] == "#"), None)].strip()


def outermost(text: str) -> Iterator[int]:
    """The positions that no bracket or quote encloses. The outermost brackets themselves are among them."""
    awaited: list[str] = []
    at = 0
    while at < len(text):
        character = text[at]
        if character in "\"'":
            string = _STRING.match(text, at)
            if string is None:
                raise LaunchError(f"a quote on the launch line is never closed: {text[at : at + 40]}")
            at = string.end()
            continue
        if character in _CLOSERS.values() and (not awaited or awaited.pop() != character):
            raise LaunchError(f"a `{character}` on the launch line closes nothing: {text[: at + 1][-40:]}")
        if not awaited:
            yield at
        if character in _CLOSERS:
            awaited.append(_CLOSERS[character])
        at += 1
    if awaited:
        raise LaunchError(
            f"a `{awaited[-1]}` is missing from the launch line",
            hint="the launch and its flags go on one line",
        )


def find(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """The matches that start outside all brackets and quotes."""
    expression = re.compile(pattern)
    return (match for at in outermost(text) if (match := expression.match(text, at)))


def bracketed(text: str) -> tuple[str, str]:
    """What is inside the bracket that ``text`` starts with, and what follows it."""
    end = next(at for at in outermost(text) if at)
    return text[1:end].strip(), text[end + 1 :].strip()


def unquoted(text: str) -> str:
    string = _STRING.fullmatch(text)
    if string is None:
        return text
    quote = string[1]
    return text[len(quote) : -len(quote)].replace(f"\\{quote}", quote).strip()
