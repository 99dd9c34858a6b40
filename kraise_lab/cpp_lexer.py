"""What we read from C++ text without clang: its comments, literals, directives and names.

Pygments is twenty times as slow, and does not look inside a directive. Clang's worker imports this module,
so it uses only the standard library.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

_SPLICE = r"\\[ \t]*(?:\r\n?|\n)"
_BLOCK_COMMENT = r"/\*.*?(?:\*/|\Z)"
_COMMENT = rf"//(?:{_SPLICE}|[^\r\n])*+|{_BLOCK_COMMENT}"
# A quote in it separates digits.
_NUMBER = r"(?<!\w)\d(?:[eEpP][+-]|'?\w|\.)*+"
_NAME = r"[^\W\d]\w*"


def _literal(group: str) -> str:
    raw = rf"""(?<!\w)(?:u8|[uUL])?R"(?P<{group}>[^\s()\\]{{0,16}})\(.*?(?:\)(?P={group})"|\Z)"""
    return "|".join([raw, *(rf"{quote}(?:{_SPLICE}|\\.|[^{quote}\\\r\n])*+{quote}" for quote in "\"'")])


_OPAQUE = rf"(?P<comment>{_COMMENT})|(?P<literal>{_literal('mark')})|{_NUMBER}"
# Whatever is not visible ASCII may indent one, as a byte-order mark or a pasted space does.
_DIRECTIVE = (
    rf"(?<![^\r\n])(?:[^!-~\r\n]|{_BLOCK_COMMENT})*+"
    rf"(?P<directive>#(?:{_SPLICE}|{_COMMENT}|{_literal('inner')}|{_NUMBER}|[^\r\n])*+)"
)
_TOKENS = rf"{_OPAQUE}|(?P<splice>{_SPLICE})|{_NAME}|\S"


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    # Each pattern is compiled when it is first needed, as most sources need few of them.
    return re.finditer(pattern, text, re.DOTALL)


def tokens(text: str) -> Iterator[str]:
    """Without the comments. An operator comes a character at a time."""
    return (found[0] for found in _matches(_TOKENS, text) if found.lastgroup not in ("comment", "splice"))


def names(text: str) -> list[str]:
    """Identifiers and keywords in order, those in directives too."""
    return [token for token in tokens(re.sub(_SPLICE, "", text)) if token.isidentifier()]


def directives(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends: from its ``#`` to the end of its last line."""
    every = _matches(f"{_DIRECTIVE}|{_OPAQUE}", text)
    return (found.span("directive") for found in every if found["directive"])


def blanked(text: str, *kinds: Literal["comment", "literal", "directive"]) -> str:
    """With spaces in place of those, so that all else keeps its line and column."""
    pattern = f"{_DIRECTIVE}|{_OPAQUE}" if "directive" in kinds else _OPAQUE

    def replacement(found: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", found[0]) if found.lastgroup in kinds else found[0]

    return re.sub(pattern, replacement, text, flags=re.DOTALL)
