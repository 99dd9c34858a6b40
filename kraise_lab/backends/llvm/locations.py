"""Carries source lines through LLVM to the assembly, as debug locations."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from kraise_lab.ir import Lines, Listing
from kraise_lab.ir.listings import Row

_DEBUG_INFO = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: DebugDirectivesOnly)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "kernel", directory: "")
!3 = !DISubroutineType(types: !{})
"""
_FUNCTION = (
    'distinct !DISubprogram(name: "kernel", file: !2, type: !3, spFlags: DISPFlagDefinition, unit: !0)'
)
_FIRST_FUNCTION = 4
FIRST_FREE_METADATA = 1_000_000
"""A module numbers its own metadata from here."""

_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")
_DEBUG_ONLY = re.compile(r"\s*(\.file\s|\.cfi_|(\$L__|\.L)tmp\d+:|\.section\s+\.debug_macinfo)")
_END_OF_FUNCTION = re.compile(r"}|\.Lfunc_end")


def located(module: Listing, assemble: Callable[[str], str]) -> Listing:
    """The module's assembly, in which each instruction knows its source lines."""
    # A location's line is a position in this list, since one instruction may belong to several lines.
    places = list(dict.fromkeys([(), *module.sources]))
    lines: list[Row] = []
    line: Lines = ()
    for row in assemble(_with_locations(module, places)).splitlines():
        if location := _LOCATION.match(row):
            line = places[int(location[1])]
        elif _END_OF_FUNCTION.match(row):
            line = ()
            lines.append((row, ()))
        elif not _DEBUG_ONLY.match(row):
            lines.append((row, line if re.match(r"\s*[a-z@{]", row) else ()))
    return Listing.of(lines)


def _with_locations(module: Listing, places: Sequence[Lines]) -> str:
    numbers = {place: number for number, place in enumerate(places)}
    rows, scope = [], _FIRST_FUNCTION - 1
    for text, place in module.rows:
        if text.startswith("define "):
            scope += 1
            text = text.removesuffix("{") + f"!dbg !{scope} {{"
        elif text.startswith("  "):
            text += f", !dbg !DILocation(line: {numbers[place]}, scope: !{scope})"
        rows.append(text)
    rows += [f"!{number} = {_FUNCTION}" for number in range(_FIRST_FUNCTION, scope + 1)]
    return "\n".join(rows) + _DEBUG_INFO
