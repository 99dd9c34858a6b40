"""A statement's text. One that a macro made begins or ends among the macro's arguments."""

from __future__ import annotations

import re

from kraise_lab.errors import Span

_BRACKET = re.compile(r"""(\w*)\s*\(|[){}]|"(?:\\.|[^"])*"|'(?:\\.|[^'])'""")
_KEYWORDS = frozenset({"", "for", "if", "constexpr", "switch", "while"})


def quoted(span: Span) -> str:
    """With the whole of each macro call that it reaches into."""
    line = span.source.line(span.line)
    start, end = span.column, len(line) if span.end_column is None else span.end_column
    opened: list[re.Match[str]] = []
    for token in _BRACKET.finditer(line) if span.source.language != "python" else ():
        if token[0][-1] in "({":
            opened.append(token)
        elif token[0] in ")}" and opened:
            first = opened.pop()
            has_start, has_end = (first.end() <= column <= token.start() for column in (start, end))
            if first[0] == "{" and has_start:  # In a lambda, which may be an argument.
                break
            if (has_start or has_end) and first[0] != "{" and first[1] not in _KEYWORDS:
                start, end = min(start, first.start()), max(end, token.end())
    return line[start:end].strip()
