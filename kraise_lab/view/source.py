"""Source and generated code as highlighted lines, numbered as the reader's editor numbers them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Token as Kind

from kraise_lab.errors import Source, Span
from kraise_lab.view import words
from kraise_lab.view.document import Place, Token

LONGEST_LINE = 240
_LONGEST_LEXED = 60_000
_STYLES = [
    (Kind.Comment.Preproc, "k"),
    (Kind.Comment, "c"),
    (Kind.Keyword.Type, "t"),
    (Kind.Keyword, "k"),
    (Kind.Operator.Word, "k"),
    (Kind.Name.Decorator, "k"),
    (Kind.Name.Builtin, "t"),
    (Kind.Name.Function, "f"),
    (Kind.Literal.String, "s"),
    (Kind.Literal.Number, "n"),
]
_GENERATED = re.compile(
    r"(?P<c>(?:(?<!\S);|#) .*)"
    r"|(?P<k>\b(?:kernel|shared|local|if|else|elif|loop|while|for|in|where|yield|return|barrier|sum|max|min|running_\w+|define)\b"
    r"|(?<=stablehlo\.)\w+|func\.func)"
    r"|(?P<t>\b(?:[iuf](?:1|8|16|32|64)|bf16|bool|ptr|tensor|u?int\d+|float\d*|double)\b)"
    r"|(?P<n>(?<![\w%.@$])\d+(?:\.\d*)?(?:e[-+]?\d+)?\b)"
)
_ASSEMBLY = re.compile(r"(?P<c>(?://|;) .*)|(?P<k>(?:^|(?<=\s))(?<![,=] )[a-z]\w*(?=[\w.:]*(?:\s|;|$)))")
_PATTERNS = {"": _GENERATED, "tensor": _GENERATED, "assembly": _ASSEMBLY}


@dataclass(frozen=True)
class Numbering:
    """A source counts its lines from the body of its cell, and an editor from the top."""

    own: Source
    offset: int = 0
    editable: bool = False
    """Whether ``own`` is the body of the cell that the view is under."""

    @classmethod
    def of(cls, source: Source) -> Numbering:
        return cls(source, source.lines_above)

    def offset_of(self, source: Source) -> int:
        return self.offset if source == self.own else Numbering.of(source).offset

    def number(self, span: Span) -> int:
        return span.line + self.offset_of(span.source)

    def name(self, span: Span) -> str:
        span = span.user
        return f"line {self.number(span)}" + f" of {words.clip(span.source.name, 40)}" * (
            span.source != self.own
        )

    def place(self, span: Span) -> Place | None:
        text = span.source.line(span.line)
        reachable = self.editable and span.source == self.own and len(text) <= 4 * LONGEST_LINE
        return (span.line, span.column, text) if reachable else None


@functools.lru_cache(maxsize=16)
def highlighted(text: str, language: str) -> tuple[tuple[Token, ...], ...]:
    """Lines are cut short, and tabs expanded, so that carets line up under them."""
    lines = (words.clip(line.expandtabs(4).rstrip(), LONGEST_LINE) for line in text.split("\n"))
    return tokens_by_line("\n".join(lines), language)


@functools.lru_cache(maxsize=32)
def tokens_by_line(text: str, language: str) -> tuple[tuple[Token, ...], ...]:
    lines: list[list[Token]] = [[]]
    for style, piece in _tokens(text, language):
        for number, part in enumerate(piece.split("\n")):
            lines += [[]] if number else []
            if lines[-1] and lines[-1][-1][0] == style:
                lines[-1][-1] = (style, lines[-1][-1][1] + part)
            elif part:
                lines[-1].append((style, part))
    return tuple(map(tuple, lines))


@functools.cache
def _style_of(kind: Any) -> str:
    return next((style for parent, style in _STYLES if parent in kind.split()), "")


def _tokens(text: str, language: str) -> Iterable[Token]:
    if language not in _PATTERNS:
        lexer = get_lexer_by_name(language)
        # Pygments is slow, so the rest of a huge text is coloured as our own IRs are.
        end = text.rfind("\n", 0, _LONGEST_LEXED) if len(text) > _LONGEST_LEXED else len(text)
        for _, kind, piece in lexer.get_tokens_unprocessed(text[:end] + "\n") if end >= 0 else ():
            yield _style_of(kind), piece
        text, language = (text + "\n")[end + 1 :], ""
    at = 0
    for match in _PATTERNS[language].finditer(text):
        yield from [("", text[at : match.start()]), (match.lastgroup or "", match[0])]
        at = match.end()
    yield "", text[at:]


def source_tokens(source: Source, line: int) -> Sequence[Token]:
    lines = highlighted(source.text, source.language)
    if 1 <= line < len(lines) - 1:
        return lines[line - 1]
    return highlighted(source.line(line), source.language)[0]
