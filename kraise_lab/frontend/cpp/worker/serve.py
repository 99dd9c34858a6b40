"""Answers requests, one line of JSON each, until its input is closed."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from typing import Any

from . import survey
from .export import Exporter
from .libclang import Cursor, K, TranslationUnit, children, clang

TOO_SLOW, TOO_BIG = 91, 92
"""Exit statuses."""


class _Parsed:
    def __init__(self, request: dict[str, Any], appendix: str) -> None:
        main, texts = request["main"], request["texts"]
        self.key = (request["token"], appendix)
        self.unit = TranslationUnit(main, request["options"], {**texts, main: texts[main] + appendix})
        self.survey = survey.Survey(self.unit, request["prelude"])


class _Server:
    """Keeps the last translation unit, since a survey is nearly always followed by an export."""

    def __init__(self) -> None:
        self.last: _Parsed | None = None

    def parse(self, request: dict[str, Any], appendix: str) -> _Parsed:
        if self.last and self.last.key != (request["token"], appendix):
            self.last.unit.close()
            self.last = None
        self.last = self.last or _Parsed(request, appendix)
        return self.last

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        kernel = request["kernel"]
        appendix = f"\n\nauto* __kraise_probe = &{kernel};\n" if isinstance(kernel, str) else ""
        answer = self.export(self.parse(request, appendix), kernel)
        # The default constructor of an instantiated class shows only where it is called by name.
        unseen = [t["name"] for t in answer["types"] if t.get("constructs") and "constructor" not in t]
        if unseen and kernel is not None:
            for n, name in enumerate(unseen):
                appendix += f"\n\n__attribute__((device)) void __kraise_probe{n}() {{ {name} object; }}\n"
            parsed = self.parse(request, appendix)
            answer = {**self.export(parsed, kernel), "errors": answer["errors"]}
        return answer

    def export(self, parsed: _Parsed, kernel: int | str | None) -> dict[str, Any]:
        """Of a kernel by its number or a template's name, else of the device variables."""
        found, exporter = parsed.survey, Exporter(parsed.unit)
        tables, root = exporter.tables, None
        if kernel is None:
            for symbol in found.symbols:
                tables.variable(symbol)
        elif isinstance(kernel, int):
            root = tables.function(found.kernels[kernel])
        for probe in found.probes:
            if probe.kind == K.FUNCTION:
                exporter.code(children(probe)[-1])
            elif instance := _addressed_function(probe):
                root = tables.function(instance)
        tables.finish()
        return {
            "files": parsed.unit.files,
            "errors": survey.errors(parsed.unit),
            "declarations": found.declarations,
            "kernels": [found.kernel(cursor) for cursor in found.kernels],
            "root": root,
            "nodes": exporter.nodes,
            "types": tables.types,
            "variables": list(tables.variables.items()),
            "functions": list(tables.functions.items()),
            "reached": list(set(tables.reached.values())),
        }


def _addressed_function(probe: Cursor) -> Cursor | None:
    cursor = clang.Cursor_getVarDeclInitializer(probe)
    while cursor.kind in (K.UNEXPOSED, K.UNARY, K.PAREN) and children(cursor):
        cursor = children(cursor)[0]
    function: Cursor = clang.getCursorReferenced(cursor)
    return function if function.kind == K.FUNCTION else None


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # The peak that Linux reports starts at the parent's size.
    with open("/proc/self/statm") as statistics:
        return int(statistics.read().split()[1]) * resource.getpagesize()


def _watch(done: threading.Event, seconds: float, memory: int) -> None:
    deadline = time.monotonic() + seconds
    while not done.wait(0.05):
        if time.monotonic() > deadline:
            os._exit(TOO_SLOW)
        if _peak_bytes() > memory:
            os._exit(TOO_BIG)


def main(library: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A source that includes standard input must not read the requests.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    sys.setrecursionlimit(20_000)
    clang.load(library)
    server = _Server()
    for line in requests:
        request, done = json.loads(line), threading.Event()
        threading.Thread(target=_watch, args=(done, *request["limits"]), daemon=True).start()
        try:
            answer = server.answer(request)
        except RecursionError:
            answer = {"failure": "the source nests too deeply"}
        except RuntimeError as error:
            answer = {"failure": str(error)}
        done.set()
        answers.write(json.dumps(answer, separators=(",", ":")).encode() + b"\n")
        answers.flush()
