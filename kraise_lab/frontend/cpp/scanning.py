"""The little that we read from a source's text without clang: directives, and which names occur."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

_COMMENT = rb"//(?:\\\r?\n|[^\r\n])*|/\*.*?\*/"
_LITERAL = (
    rb"R\"(?P<mark>[^\s(]{0,16})\(.*?\)(?P=mark)\"|\"(?:\\.|[^\"\\\n])*\"|(?<![0-9A-Fa-f])'(?:\\.|[^'\\\n])+'"
)
_DIRECTIVE = rb"(?P<directive>(?<![^\r\n\xbf])[ \t]*\#(?:\\\r?\n|/\*.*?\*/|[^\r\n])*)"
_DIRECTIVES = re.compile(b"|".join([_DIRECTIVE, _COMMENT, _LITERAL]), re.DOTALL)
_NUMBER = rb"\d[\w.']*"
_NAME = rb"(?P<name>[A-Za-z_\x80-\xff][\w\x80-\xff]*)"
_NAMES = re.compile(b"|".join([_COMMENT, _LITERAL, _NUMBER, _NAME]), re.DOTALL)
_DEFINE = re.compile(rb"\s*#\s*define\s+(\w+)(\([^)]*\)|)(.*)", re.DOTALL)


def directives(data: bytes) -> Iterator[re.Match[bytes]]:
    return (found for found in _DIRECTIVES.finditer(data) if found["directive"])


def macros_in(files: Iterable[bytes]) -> dict[str, list[bytes]]:
    """Every definition of each macro, whether or not it takes effect. Each parameter is written ``_``."""
    macros = defaultdict(list)
    for data in files:
        for directive in directives(data):
            if definition := _DEFINE.match(directive[0]):
                name, parameters, body = definition.groups()
                for parameter in re.findall(rb"\w+", parameters):
                    body = re.sub(rb"\b%b\b" % parameter, b"_", body)
                macros[name.decode()].append(body)
    return macros


def names_in(pieces: Iterable[bytes], macros: Mapping[str, list[bytes]]) -> set[str]:
    """The names in the code, and in the macros that it may use."""
    names: set[str] = set()
    pending = list(pieces)
    while pending:
        found = {
            token["name"].decode(errors="replace")
            for token in _NAMES.finditer(pending.pop())
            if token["name"]
        }
        pending += [body for name in found - names for body in macros.get(name, ())]
        names |= found
    return names
