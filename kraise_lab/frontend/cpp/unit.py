"""A parsed source, and the kernels in it."""

from __future__ import annotations

import contextlib
import difflib
import os
from collections.abc import Iterable, Mapping

from kraise_lab.errors import CompileError, Source, Span
from kraise_lab.frontend.cpp import diagnostics
from kraise_lab.frontend.cpp.definition import CppDefinition
from kraise_lab.frontend.cpp.naming import KernelName
from kraise_lab.frontend.cpp.parsing import Parser
from kraise_lab.frontend.cpp.symbols import Symbol, symbol_of

MAX_SOURCE_CHARACTERS = 4_000_000


def parse(
    source: Source,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
) -> Unit:
    """Headers are looked for beside the source's file, or in the current folder, then in ``include_dirs``."""
    if len(source.text) > MAX_SOURCE_CHARACTERS:
        raise CompileError(f"the source has more than {MAX_SOURCE_CHARACTERS:,} characters")
    return Unit(Parser(source, include_dirs, defines or {}))


class Unit:
    def __init__(self, parser: Parser) -> None:
        self.source = parser.source
        self._parser = parser
        self._survey = parser.survey()
        self.names = tuple(dict.fromkeys(heading.name for heading in self._survey.kernels))
        self.templates = frozenset(heading.name for heading in self._survey.kernels if heading.template)
        if not self.names:
            raise diagnostics.why_no_kernel(self._survey)
        self.symbols: dict[str, Symbol] = {}
        for variable in self._survey.tree.symbols:
            # A kernel that uses such a variable reports what is wrong with it.
            with contextlib.suppress(CompileError):
                self.symbols[variable.name] = symbol_of(self._survey, variable)

    def kernel(self, name: str | None = None) -> CppDefinition:
        if name is None and len(self.names) > 1:
            raise CompileError(
                f"the source has several kernels: {', '.join(self.names)}", hint="say which by its name"
            )
        wanted = KernelName(self.names[0]) if name is None else KernelName.parse(name)
        every = self._survey.kernels
        headings = [h for h in every if h.name == wanted.base] or [h for h in every if wanted.matches(h)]
        names = list(dict.fromkeys(heading.name for heading in headings))
        if len(names) > 1:
            raise CompileError(
                f"`{wanted.base}` could mean {' or '.join(names)}", hint="give its namespace too"
            )
        if not headings:
            raise self._no_such_kernel(wanted.base)
        span = self._survey.files.span(headings[0].at) or Span(self.source, 1)
        return CppDefinition(self._parser, self.symbols, wanted, headings, span)

    def _no_such_kernel(self, name: str) -> CompileError:
        if lost := diagnostics.why_not_a_kernel(self._survey, name):
            return lost
        close = difflib.get_close_matches(name, self.names, 1)
        hint = f"did you mean `{close[0]}`?" if close else f"the source has {', '.join(self.names)}"
        return CompileError(f"there is no kernel called `{name}`", hint=hint)
