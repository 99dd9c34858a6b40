"""Answers requests: a survey of a source, or the export of one of its kernels."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import survey
from .export import Exporter
from .libclang import Cursor, K, TranslationUnit, children, clang, evaluate, heading, spelling
from .prelude import Prelude

_LAUNCH_BOUNDS = re.compile(r"__attribute__\(\(launch_bounds\((.*?)\)\)\)(?= __attribute__| \w+ |$)")


class _Parsed:
    def __init__(self, request: dict[str, Any], appendix: str, prelude: Prelude) -> None:
        main, texts = request["main"], request["texts"]
        options = [*request["options"], *prelude.options(request["prelude"], request["options"])]
        options += [word for path in request["includes"] for word in ("-include", path)]
        self.key = (request["token"], appendix)
        self.unit = TranslationUnit(main, options, {**texts, main: texts[main] + appendix})
        self.survey = survey.Survey(self.unit, request["headers"])


class _Server:
    """Keeps the last translation unit, since a survey is nearly always followed by an export."""

    def __init__(self) -> None:
        self.last: _Parsed | None = None
        self.prelude = Prelude()

    def parse(self, request: dict[str, Any], appendix: str) -> _Parsed:
        if self.last and self.last.key != (request["token"], appendix):
            self.last.unit.close()
            self.last = None
        self.last = self.last or _Parsed(request, appendix, self.prelude)
        return self.last

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return self.answer(request)
        except RecursionError:
            return {"failure": "the source nests too deeply"}
        except RuntimeError as error:
            return {"failure": str(error)}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        kernel = request["kernel"]
        appendix = f"\n\nauto* __kraise_probe = {kernel};\n" if isinstance(kernel, str) else ""
        answer, questions = self.export(self.parse(request, appendix), kernel)
        if questions:
            second, _ = self.export(self.parse(request, appendix + questions), kernel)
            return {**second, "errors": answer["errors"]}
        return answer

    def export(self, parsed: _Parsed, kernel: int | str | None) -> tuple[dict[str, Any], str]:
        """Of a kernel by its number or its address in C++, else of the device variables.

        Also gives code to append, which would make clang show what it has not.
        """
        found, exporter = parsed.survey, Exporter(parsed.unit)
        tables, max_threads = exporter.tables, None
        function = found.kernels[kernel] if isinstance(kernel, int) else None
        for symbol in found.symbols if kernel is None else ():
            tables.variable(symbol)
        for probe in found.probes:
            if probe.kind == K.FUNCTION:
                exporter.code(children(probe)[-1])
            elif spelling(probe) == "__kraise_probe_threads":
                max_threads = evaluate(probe)
            else:
                function = _addressed_function(probe)
        root = tables.function(function) if function else None
        tables.finish()
        answer = {
            "files": parsed.unit.files,
            "inclusions": parsed.unit.inclusions,
            "errors": survey.errors(parsed.unit),
            "declarations": found.declarations,
            "kernels": [found.kernel(cursor) for cursor in found.kernels],
            "root": root,
            "max_threads": max_threads,
            "nodes": exporter.nodes,
            "types": tables.types,
            "variables": list(tables.variables.items()),
            "functions": list(tables.functions.items()),
            "reached": list(set(tables.reached.values())),
        }
        return answer, "".join(_questions(function, tables.types)) if function else ""


def _questions(kernel: Cursor, types: list[dict[str, Any]]) -> Iterator[str]:
    # A default constructor that is a template shows only where it is called by name.
    for number, type in enumerate(types):
        if type.get("constructs") and "constructor" not in type:
            yield f"\n\n__attribute__((device)) void __kraise_probe{number}() {{ {type['name']} object; }}\n"
    # The argument of an attribute shows only as text.
    if bounds := _LAUNCH_BOUNDS.search(heading(kernel)):
        scope = survey.qualified_name(kernel).rpartition("::")[0]
        using = f"using namespace {scope};" if scope else ""
        yield f"\n\n{using} constexpr long __kraise_probe_threads = {bounds[1]};\n"


def _addressed_function(probe: Cursor) -> Cursor | None:
    cursor = clang.Cursor_getVarDeclInitializer(probe)
    while cursor.kind in (K.UNEXPOSED, K.UNARY, K.PAREN, K.STATIC_CAST) and children(cursor):
        cursor = children(cursor)[-1]
    function: Cursor = clang.getCursorReferenced(cursor)
    return function if function.kind == K.FUNCTION else None


def start(library: str) -> Callable[[dict[str, Any]], dict[str, Any]]:
    sys.setrecursionlimit(20_000)
    clang.load(library)
    return _Server().reply
