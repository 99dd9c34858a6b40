"""Which names a piece of code may use, once its macros are expanded."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from kraise_lab import cpp_lexer

_DEFINE = re.compile(r"#\s*define\s+(\w+)(\([^)]*\)|)(.*)", re.DOTALL)
_CONDITIONAL = re.compile(r"#\s*(?:(?P<never>if\s+0\s*$)|(?P<opens>if)|(?P<closes>endif)|el)")


def macros_in(texts: Iterable[str]) -> dict[str, list[str]]:
    """Every definition of each macro, whether or not it takes effect. Each parameter is written ``_``."""
    macros = defaultdict(list)
    for text in texts:
        for start, end in cpp_lexer.directives(text):
            if definition := _DEFINE.match(text, start, end):
                name, parameters, body = definition.groups()
                for parameter in re.findall(r"\w+", parameters):
                    body = re.sub(rf"\b{parameter}\b", "_", body)
                macros[name].append(body)
    return macros


def names_in(pieces: Iterable[str], macros: Mapping[str, list[str]]) -> set[str]:
    """The names in the code, and in the macros that it may use."""
    names: set[str] = set()
    pending = list(pieces)
    while pending:
        found = set(cpp_lexer.names(pending.pop()))
        pending += [body for name in found - names for body in macros.get(name, ())]
        names |= found
    return names


def names_used(text: str) -> set[str]:
    """By a whole source. An unused macro, and code that ``#if 0`` puts aside, use none."""
    text = cpp_lexer.blanked(text, "comment")
    kept, resume, depth_aside = [], 0, 0
    for start, end in cpp_lexer.directives(text):
        if not (found := _CONDITIONAL.match(text, start, end)):
            continue
        if not depth_aside:
            if found["never"]:
                kept.append(text[resume:start])
                depth_aside = 1
        elif found["never"] or found["opens"]:
            depth_aside += 1
        elif found["closes"] or depth_aside == 1:
            depth_aside, resume = depth_aside - 1, end
    live = "".join([*kept, "" if depth_aside else text[resume:]])
    return names_in([cpp_lexer.blanked(live, "directive")], macros_in([live]))
