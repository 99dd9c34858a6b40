"""The source less its host code, with local headers written in place and every line where it was."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kraise_lab.frontend.cpp import headers
from kraise_lab.frontend.cpp.diagnostics import first_problem
from kraise_lab.frontend.cpp.macros import macros_in, names_in
from kraise_lab.frontend.cpp.parsing import Declaration, Parsed
from kraise_lab.frontend.cpp.tree import Position

_INCLUDE = re.compile(r"#\s*(?:include\b\s*(?:[<\"]([^>\"]*))?|pragma\s+once)")
_ODD_SPACES = re.compile("[\u00a0\u1680\u2000-\u200b\u202f\u205f\u3000\ufeff]")
_INSTANTIATION = rb"(?:extern\s+)?(?<![.>:] )\btemplate\s+\w[^;{}]*"
_ALIAS = re.compile(rb"(?:template\s*<[^;{}]*>\s*)?\busing\s+(\w+)\s*=[^;{}]*;|\btypedef\b[^;{}]*\b(\w+)\s*;")
_DEFAULT = re.compile(rb"\s*=\s*(?:default|delete)\b")
_VISIBLE = re.compile(rb"[^\r\n]")


def line_mark(line: int, name: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[\r\n]", " ", name))
    return f'#line {line} "{escaped}"\n'


def device_text(parsed: Parsed, address: str) -> str:
    # If clang managed without a header, so can NVRTC, which may not have it either.
    needless = () if first_problem(parsed) else parsed.missing_headers
    return _Assembler(parsed, _unwanted(parsed, address), needless).text(parsed.files.main_number)


def _unwanted(parsed: Parsed, address: str) -> list[Position]:
    """Keeps what the kernel reaches. Where clang's errors may hide some of that, names decide."""
    files = parsed.files
    macros = macros_in(files[number].source.text for number in files.users)
    candidates = list(_outermost(parsed.declarations))
    names, kept = names_in([address], macros), []
    while found := [declaration for declaration in candidates if _is_needed(parsed, declaration, names)]:
        kept += found
        candidates = [declaration for declaration in candidates if declaration not in found]
        names |= names_in((files.text_at(declaration.at) for declaration in found), macros)
    methods = [inner for outer in kept for inner in outer.walk() if _is_host_function(parsed, inner)]
    # One macro, or one `struct S {...} s;`, may hold several declarations.
    dropped = [d.at for d in candidates if not any(d.at.overlaps(other.at) for other in kept)]
    dropped += [
        method.at for method in methods if not any(method.at.start == outer.at.start for outer in kept)
    ]
    dropped += list(_emptied_linkages(parsed, dropped))
    dropped = [_with_default(parsed, place) for place in dropped]
    dropped += [*_unparsed(parsed, parsed.declarations, None), *_instantiations(parsed, macros)]
    for alias in _aliases(parsed, names):
        dropped = [part for place in dropped for part in place.without(alias)]
    return dropped


def _outermost(declarations: Sequence[Declaration]) -> Iterator[Declaration]:
    for declaration in declarations:
        yield from _outermost(declaration.members) if declaration.kind == "scope" else [declaration]


def _is_needed(parsed: Parsed, declaration: Declaration, names: set[str]) -> bool:
    if _is_host_function(parsed, declaration):
        return False
    if any(declaration.at.contains(place) for place in parsed.tree.reached):
        return True
    if declaration.name.partition("<")[0] in names:
        return (
            declaration.kind != "variable"
            or declaration.device
            or _says(parsed, declaration, rb"const(expr)?")
        )
    # Operators, enums, `using` and the like are used without being named.
    is_implicit = declaration.kind == "other" or not declaration.name.isidentifier()
    return is_implicit and not any(declaration.at.contains(error.at) for error in parsed.errors)


def _is_host_function(parsed: Parsed, declaration: Declaration) -> bool:
    if declaration.kind != "function" or declaration.device:
        return False
    return (
        not _says(parsed, declaration, rb"constexpr|default|delete")
        and declaration.at not in parsed.tree.reached
    )


def _says(parsed: Parsed, declaration: Declaration, words: bytes) -> bool:
    file, start, end = declaration.at
    heading = parsed.files[file].code[start:end].partition(b"{")[0] if file >= 0 else b""
    return bool(re.search(rb"\b(%b)\b" % words, heading))


def _with_default(parsed: Parsed, place: Position) -> Position:
    """Clang ends ``S::S() = default`` at the parenthesis."""
    tail = _DEFAULT.match(parsed.files[place.file].data, place.end)
    return place._replace(end=tail.end()) if tail else place


def _emptied_linkages(parsed: Parsed, dropped: list[Position]) -> Iterator[Position]:
    """``extern "C"`` without braces goes with its declaration."""
    for scope in parsed.every_declaration():
        alone = scope.members[0].at if scope.kind == "scope" and len(scope.members) == 1 else None
        if alone in dropped and alone.end == scope.at.end:
            yield scope.at


def _unparsed(
    parsed: Parsed, declarations: Sequence[Declaration], scope: Position | None
) -> Iterator[Position]:
    """The stretches between declarations that clang could make nothing of."""
    for error in parsed.errors:
        at = error.at
        if parsed.files.is_builtin(at) or (scope and not scope.contains(at)):
            continue
        neighbours = [declaration.at for declaration in declarations if declaration.at.file == at.file]
        data = parsed.files[at.file].data
        if not any(neighbour.contains(at) for neighbour in neighbours):
            first, last = (data.find(b"{", scope.start) + 1, scope.end - 1) if scope else (0, len(data))
            start = max([first, *(neighbour.end for neighbour in neighbours if neighbour.end <= at.start)])
            end = min([last, *(neighbour.start for neighbour in neighbours if neighbour.start > at.start)])
            semicolon = re.match(rb"\s*;", data[start:end])
            yield Position(at.file, start + (semicolon.end() if semicolon else 0), end)
    for declaration in declarations:
        if declaration.kind == "scope":
            yield from _unparsed(parsed, declaration.members, declaration.at)


def _aliases(parsed: Parsed, names: set[str]) -> Iterator[Position]:
    """Clang loses an alias of a type that only NVRTC knows, such as one of CUB's."""
    bodies = [
        declaration.at for declaration in _outermost(parsed.declarations) if declaration.kind != "alias"
    ]
    for number in parsed.files.users:
        for alias in _ALIAS.finditer(parsed.files[number].code):
            place = Position(number, *alias.span())
            is_local = any(body.contains(place) and body.end > place.end for body in bodies)
            if (alias[1] or alias[2]).decode() in names and not is_local:
                yield place


def _instantiations(parsed: Parsed, macros: dict[str, list[str]]) -> Iterator[Position]:
    """``template void f<int>(int);`` is no declaration to libclang, and may name what was dropped."""
    makers = [
        name
        for name, bodies in macros.items()
        if any(re.search(_INSTANTIATION, body.encode()) for body in bodies)
    ]
    uses = [_INSTANTIATION + rb";", *(rb"%b\s*\([^;\n]*\)" % name.encode() for name in makers)]
    pattern = re.compile(rb"^[ \t]*(%b)" % b"|".join(uses), re.MULTILINE)
    for number in parsed.files.users:
        yield from (Position(number, *found.span(1)) for found in pattern.finditer(parsed.files[number].code))


class _Assembler:
    def __init__(self, parsed: Parsed, unwanted: Sequence[Position], needless_headers: Sequence[str]) -> None:
        self.files, self.unwanted, self.needless_headers = parsed.files, unwanted, needless_headers
        self.inclusions: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for file, offset, included in parsed.inclusions:
            self.inclusions[file].append((offset, included))

    def text(self, number: int) -> str:
        file = self.files[number]
        code = bytearray(file.data)
        for _, start, end in (place for place in self.unwanted if place.file == number):
            code[start:end] = _VISIBLE.sub(b" ", code[start:end])
        parts, done = [line_mark(1, file.source.name)], 0
        for start, end in file.directives():
            parts += [code[done:start].decode(errors="replace"), self._directive(number, start, end)]
            done = end
        parts.append(code[done:].decode(errors="replace"))
        return _ODD_SPACES.sub(" ", re.sub(r"\r\n?", "\n", "".join(parts))) + "\n"

    def _directive(self, number: int, start: int, end: int) -> str:
        file = self.files[number]
        directive = file.text_between(start, end)
        include = _INCLUDE.match(directive)
        if not include:
            return directive
        name = include[1] or ""
        resume = line_mark(file.locate(end)[0] + 1, file.source.name).rstrip("\n")
        for offset, included in self.inclusions[number]:
            if start <= offset < end and not self.files[included].source.builtin:
                self.inclusions[number].remove((offset, included))
                return self.text(included) + resume
        if name in headers.SHARED_WITH_NVRTC:
            return headers.text_of(name) + resume
        if headers.TOOLKIT.fullmatch(name) and name not in self.needless_headers:
            return f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n{resume}"
        return "\n" * directive.count("\n")
