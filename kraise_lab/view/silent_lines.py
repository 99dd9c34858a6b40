"""Lines that leave no operation and yet matter: a constant, a macro, a copy, a function's heading, a jump.

The compiler has forgotten them, so they are followed by name, in the text.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from kraise_lab.errors import Language
from kraise_lab.ir import Lines

_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_JUMP = re.compile(r"\s*(return|break|continue)\b")
_OPENS_AN_ARM = re.compile(r"[\s}]*(else|case|default)\b")
_GOES_ON = re.compile(r"\s*[-+*/%&|^?:<>=,]+\s")
_DECLARES_MEMORY = re.compile(r"__shared__|\.array\(|^[\w\s]+\s\w+\[[^=]*;")
_LONGEST_CHAIN = 20
_MOST_USERS = 40


def acting_through(code: Sequence[str], language: Language, active: Collection[int]) -> dict[int, Lines]:
    """For each such line, the ``active`` lines that it bears on. ``code`` has no comments or strings."""
    text = _Text(code, language)
    found: dict[int, Lines] = {}

    def reached(line: int, depth: int) -> Lines:
        if line not in found and depth:
            found[line] = ()
            groups = ((n,) if n in active else reached(n, depth - 1) for n in text.next_lines(line))
            found[line] = tuple(sorted({n for group in groups for n in group}))
        return found.get(line, ())

    silent = (n for n, row in enumerate(code, 1) if n not in active or _DECLARES_MEMORY.search(row))
    return {line: lines for line in silent if (lines := reached(line, _LONGEST_CHAIN))}


class _Text:
    """Indentation stands for scope, in C++ too."""

    def __init__(self, code: Sequence[str], language: Language) -> None:
        self._code = dict(enumerate(code, 1))
        self._indents = {n: len(row) - len(row.lstrip()) for n, row in self._code.items() if row.strip()}
        outermost = (n for n, indent in self._indents.items() if not indent and self._code[n][0] != "#")
        self._headings = [*outermost, len(code) + 1]
        self._defined = {n: _defined(row, language) for n, row in self._code.items()}
        self._mentions: dict[str, list[int]] = defaultdict(list)
        for line, row in self._code.items():
            for name in dict.fromkeys(_NAME.findall(row)):
                self._mentions[name].append(line)

    def next_lines(self, line: int) -> Iterable[int]:
        row, indent = self._code[line], self._indents.get(line, 0)
        if _JUMP.match(row):
            return filter(None, [self._first_outside(range(line - 1, 0, -1), indent)])
        if _GOES_ON.match(row) and line > 1:
            return [line - 1]
        if _OPENS_AN_ARM.match(row):
            last = self._headings[-1]
            return range(line + 1, self._first_outside(range(line + 1, last), indent + 1) or last)
        return [user for name in self._defined[line] for user in self._users(name, line)]

    def _users(self, name: str, line: int) -> Iterator[int]:
        indent, mentions = self._indents[line], self._mentions[name]
        first = bisect(mentions, line)
        end = self._headings[bisect(self._headings, line)] if indent else self._headings[-1]
        for user in [n for n in mentions[first : first + _MOST_USERS] if n < end]:
            row = self._code[user]
            is_set = name in self._defined[user] and not re.search(rf"[-+*/|&^<>%]=|\b{name}\s*[\[(]", row)
            if not is_set or _NAME.findall(row).count(name) > 1:
                yield user
            elif self._indents[user] <= indent:
                return

    def _first_outside(self, lines: range, indent: int) -> int | None:
        return next((line for line in lines if self._indents.get(line, indent) < indent), None)


def _defined(text: str, language: Language) -> list[str]:
    if heading := re.match(r"\s*(?:def|class|#\s*define)\s+(\w+)", text):
        return [heading[1]]
    if language == "python":
        targets = re.match(r"\s*for\b(.*?)\bin\b", text) or re.match(r"([\w\s,()]+)(?::[^=]+)?=(?!=)", text)
        return _NAME.findall(targets[1]) if targets else []
    while (plainer := _BRACKETS.sub(" ", text)) != text:
        text = plainer
    names = []
    for statement in re.split("[;{]", text) if not text.lstrip().startswith("#") else ():
        parts = [_NAME.findall(part.partition("=")[0]) for part in statement.split(",")]
        if len(parts[0]) > 1 or (parts[0] and "=" in statement):
            names += [found[-1] for found in parts if found]
    return names
