"""What NVRTC reads and writes, line by line against the kernel's source."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from kraise_lab.backends.cuda.compiling import plan
from kraise_lab.backends.job import Job
from kraise_lab.gpu import nvrtc
from kraise_lab.ir import Lines, Listing, source_lines
from kraise_lab.ir.listings import Row, united

Position: TypeAlias = tuple[str, int, int]
"""A file's number, a line and a column."""

_LINE_MARK = re.compile(r'#line (\d+)(?: "(.*)")?')
_LOCATION = re.compile(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)\s+(\d+)")
_GENERATED = "kraise_lab_generated.cu"


def cpp(job: Job, values: Sequence[Any]) -> Listing:
    return plan(job, values).listing or Listing.of(_as_written(job))


def _as_written(job: Job) -> Iterator[Row]:
    """The user's device code and local headers, without our stand-ins for the standard library."""
    callers: dict[tuple[str, int], dict[int, None]] = defaultdict(dict)
    for span in {op.span for op in job.program.body.walk()} if job.compiled else ():
        for place in span.chain():
            callers[place.source.name, place.line] |= dict.fromkeys(source_lines(place, job.program))
    own = job.native.filename
    begun, file, number = False, "", 0
    for text in job.native.text.rstrip().split("\n"):
        if mark := _LINE_MARK.fullmatch(text):
            number, file = int(mark[1]), re.sub(r"\\(.)", r"\1", mark[2]) if mark[2] else file
            begun |= file == own
        elif begun:
            yield text, united([number] * (file == own and bool(text.strip())), sorted(callers[file, number]))
            number += 1


def ptx(job: Job, values: Sequence[Any], arch: str) -> Listing:
    planned = plan(replace(job, options=replace(job.options, lineinfo=True)), values)
    generated, request = planned.listing, planned.request
    own = job.native.filename if job.find_native else job.program.source.name
    if generated:
        request = replace(request, text="\n".join(_marked_by_row(generated)) + "\n")

    def sources(path: str, line: int) -> Lines:
        if generated and path.endswith(_GENERATED):
            return generated.sources[line - 1] if line else ()
        line -= job.program.source.lines_above if generated else 0
        return (line,) if line > 0 and path.endswith(re.split(r"[\\/]", own)[-1]) else ()

    return replace(Listing.of(_with_sources(nvrtc.compile(request, arch).ptx, sources)), target=arch)


def _marked_by_row(listing: Listing) -> Iterator[str]:
    """A mark names one line, and a row knows its calls too. An assertion keeps its mark, which it prints."""
    file, number = '""', 0
    for row, (text, _) in enumerate(listing.lines, 1):
        if mark := _LINE_MARK.fullmatch(text):
            number, file = int(mark[1]), f'"{mark[2]}"' if mark[2] else file
            continue
        if text.lstrip().startswith("assert("):
            yield from (f"#line {number} {file}", text, f'#line {row + 1} "{_GENERATED}"')
        else:
            yield from (f'#line {row} "{_GENERATED}"', text)
        number += 1


def _with_sources(text: str, sources: Callable[[str, int], Lines]) -> Iterator[Row]:
    """Turns the debugging directives, which also hold local paths, into the lines of each instruction."""
    files = dict(re.findall(r'^\s*\.file\s+(\d+)\s+"(.*)"', text, re.MULTILINE))
    code = re.split(r"^\s*\.(?:file|section)\b", text, maxsplit=1, flags=re.MULTILINE)[0]
    chains: dict[Position, Lines] = {}
    """A directive names only the nearest call, and the last directive at that call names the next."""
    current: Lines = ()
    for row in code.strip().split("\n"):
        if re.match(r"\s*\.loc\s", row):
            here, *calls = [(file, int(line), int(column)) for file, line, column in _LOCATION.findall(row)]
            outer = [chains.get(call) or sources(files.get(call[0], ""), call[1]) for call in calls]
            chains[here] = current = united(sources(files.get(here[0], ""), here[1]), *outer)
        else:
            current = () if row.startswith("}") else current
            yield row.expandtabs(4), current if row.strip() else ()
