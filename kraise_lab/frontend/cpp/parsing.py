"""Asks the worker to parse a source, and holds its answer."""

from __future__ import annotations

import numbers
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kraise_lab.decoding import decode
from kraise_lab.errors import CompileError, Source
from kraise_lab.frontend.cpp import headers, process
from kraise_lab.frontend.cpp.files import Files
from kraise_lab.frontend.cpp.tree import Position, Tree

_OPTIONS = (
    *("-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "-nostdinc", "-std=c++17"),
    *("--cuda-gpu-arch=sm_80", f"--cuda-path={headers.FOLDER}", "--target=x86_64-unknown-linux-gnu"),
    *("-ferror-limit=0", "-fno-builtin", "-fspell-checking", "-ftemplate-depth=256"),
    # Clang refuses these, and nvcc only warns.
    *("-Wno-c++11-narrowing", "-Wno-register", "-Wno-reserved-user-defined-literal"),
)
_PRELUDE = os.path.join(headers.FOLDER, "kraise/prelude.h")
_UNKNOWN_NAME = re.compile(r"(?:unknown type name|undeclared identifier|no template named) '(\w+)'")
_MISSING = re.compile(r"'(.*)' file not found")
_ONLY_ADVICE = re.compile(
    r"expected a for, while, or do-while loop to follow '#pragma|invalid value '0'; must be pos"
)
"""Of ``#pragma unroll``, where nvcc only warns."""
_MISPLACED_ATTRIBUTE = re.compile(r"attribute list cannot appear here|'alignas' attribute cannot be applied")
_ZERO_WIDTH = re.compile("[\u200b\u2060]")
_UNREADABLE = re.compile(r"byte order mark detected in '(.*)', but encoding is not supported")
_OWN_INT64 = re.compile(r"long\s+long(\s+int)?\s+u?int64_t|using\s+u?int64_t\s*=[\w\s]*long\s+long")
_MAX_ROUNDS = 8


@dataclass(frozen=True)
class Diagnostic:
    message: str
    at: Position
    notes: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class Declaration:
    """One that the user wrote, outside any function."""

    kind: str
    name: str
    at: Position
    device: bool
    invalid: bool
    members: tuple[Declaration, ...]

    def walk(self) -> Iterator[Declaration]:
        yield self
        for member in self.members:
            yield from member.walk()


@dataclass(frozen=True)
class KernelHeading:
    number: int
    name: str
    at: Position
    template: tuple[tuple[str, bool, bool], ...]
    """Each parameter's name, whether it is a type, and whether it has a default."""
    params: tuple[tuple[str, str], ...]
    """Each parameter's name and type, as written."""


@dataclass(frozen=True)
class Parsed:
    tree: Tree
    files: Files
    errors: tuple[Diagnostic, ...]
    failed_includes: tuple[Diagnostic, ...]
    """These are not among the errors."""
    declarations: tuple[Declaration, ...]
    kernels: tuple[KernelHeading, ...]
    inclusions: tuple[tuple[int, int, int], ...]
    """The file and offset of each ``#include`` that took effect, and the file that it brought in."""
    max_threads: int | None
    """From the kernel's ``__launch_bounds__``."""

    @property
    def missing_headers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_MISSING.findall(failed.message)[0] for failed in self.failed_includes))

    def every_declaration(self) -> Iterator[Declaration]:
        return (inner for declaration in self.declarations for inner in declaration.walk())


class Parser:
    def __init__(self, source: Source, include_dirs: Iterable[Any], defines: Mapping[str, object]) -> None:
        self.source = source
        self.definitions = "".join(_definition(name, value) for name, value in defines.items())
        self.forced = [
            name for name in headers.ON_DEMAND if re.search(rf"include\s*.{name[:-2]}", source.text)
        ]
        """Our headers that are read before the source, where the user's macros cannot disturb them."""
        self.wants_long_long = bool(_OWN_INT64.search(source.text))
        self._folders = [os.path.abspath(folder) for folder in include_dirs]
        folder = os.path.dirname(os.path.abspath(source.name)) if os.path.isfile(source.name) else os.getcwd()
        self._main = os.path.join(folder, "(source).cu")
        self._before = os.path.join(folder, "(defines)")
        # Lone surrogates cannot be encoded, and each must stay one character.
        self._texts = {self._main: _ZERO_WIDTH.sub(" ", source.text).encode(errors="replace").decode()}
        self._token = uuid.uuid4().hex
        """Tells the worker whether the unit that it parsed last will serve again."""

    def survey(self) -> Parsed:
        """The device variables, and a list of the kernels."""
        return self.export(None)

    def export(self, kernel: int | str | None) -> Parsed:
        """Of a kernel given by its number, or by a C++ expression for its address."""
        for _ in range(_MAX_ROUNDS):
            parsed = self._ask(kernel)
            if not (self._add_forgotten_headers(parsed) | self._keep_headers(parsed)):
                break
            self._token = uuid.uuid4().hex
        return parsed

    def _ask(self, kernel: int | str | None) -> Parsed:
        alias = "namespace cg = cooperative_groups;\n" * self.lacks_alias
        texts = {
            **{os.path.join(headers.FOLDER, name): text for name, text in headers.STAND_INS.items()},
            self._before: f"{alias}{self.definitions}#include <assert.h>\n",
            **self._texts,
        }
        first = [os.path.join(headers.FOLDER, name) for name in self.forced]
        options = [
            *_OPTIONS,
            *["-DKRAISE_INT64=long long"] * self.wants_long_long,
            *(f"-I{folder}" for folder in self._folders),
            f"-isystem{headers.FOLDER}",
        ]
        request = {"main": self._main, "texts": texts, "options": options, "headers": headers.FOLDER}
        request |= {"prelude": _PRELUDE, "includes": [*first, self._before]}
        answer = process.ask({**request, "token": self._token, "kernel": kernel})
        errors = [error for error in answer["errors"] if not _ONLY_ADVICE.match(error["message"])]
        return Parsed(
            Tree(answer),
            Files(answer["files"], self._main, self.source, texts),
            tuple(_diagnostic(error) for error in errors if not _MISSING.match(error["message"])),
            tuple(_diagnostic(error) for error in errors if _MISSING.match(error["message"])),
            tuple(map(_declaration, answer["declarations"])),
            tuple(_heading(*entry) for entry in enumerate(answer["kernels"])),
            tuple(map(tuple, answer["inclusions"])),
            answer["max_threads"],
        )

    @property
    def lacks_alias(self) -> bool:
        """Whether the source says ``cg::`` without the line that defines it."""
        text = self.source.text
        return (
            "cooperative_groups.h" in self.forced
            and "cg::" in text
            and not re.search(r"namespace\s+cg\b", text)
        )

    def _add_forgotten_headers(self, parsed: Parsed) -> bool:
        included = {Path(path).name for path in parsed.files.paths if path.startswith(headers.FOLDER)}
        unknown = {name for error in parsed.errors for name in _UNKNOWN_NAME.findall(error.message)}
        if re.search(r"namespace\s+(cg|cooperative_groups)\b", self.source.text):
            unknown.add("cg")
        if any(_MISPLACED_ATTRIBUTE.search(error.message) for error in parsed.errors):
            unknown.add("alignas")
        if unknown & {"torch", "at"}:
            texts = (parsed.files[number].source.text for number in parsed.files.users)
            unknown.update(name for text in texts for name in re.findall(r"\w*TensorAccessor", text))
        wanted = [
            header
            for header, names in headers.ON_DEMAND.items()
            if header in self.forced or header in included or any(map(names.fullmatch, unknown))
        ]
        changed, self.forced = bool(parsed.errors) and wanted != self.forced, wanted
        return changed

    def _keep_headers(self, parsed: Parsed) -> bool:
        """A template is instantiated later, perhaps after an edit. Says whether any had to be recoded."""
        files, recoded = parsed.files, False
        given = {self._before, *self._texts}
        read = {files.paths[n]: files[n].data for n in files.users if files.paths[n] not in given}
        for path in (path for error in parsed.errors for path in _UNREADABLE.findall(error.message)):
            read[path] = Path(path).read_bytes()
        for path, data in read.items():
            self._texts[path] = decode(data)
            recoded |= self._texts[path].encode() != data
        return recoded


def _definition(name: str, value: object) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", name)):
        raise CompileError(f"{name!r} cannot be the name of a macro")
    if isinstance(value, bool | np.bool) or value is None:
        text = "0" if value is not None and not value else "1"
    elif isinstance(value, float | np.floating):
        text = _float_literal(float(value), "f" if isinstance(value, np.float32 | np.float16) else "")
    elif isinstance(value, str | numbers.Integral):
        text = str(value)
    else:
        raise CompileError(
            f"the macro {name} is given a {type(value).__name__}",
            hint="give a number, or its C++ text as a string",
        )
    if re.search(r"[\r\n]|\\\s*$", text):
        raise CompileError(f"the value of the macro {name} must be one line")
    return f"#define {name} {text}\n"


def _float_literal(number: float, suffix: str) -> str:
    return f"{number}{suffix}" if np.isfinite(number) else str(number).replace("inf", "INFINITY").upper()


def _diagnostic(entry: dict[str, Any]) -> Diagnostic:
    return Diagnostic(
        entry["message"], Position(*entry["at"]), tuple(map(_diagnostic, entry.get("notes", ())))
    )


def _declaration(entry: dict[str, Any]) -> Declaration:
    members = tuple(map(_declaration, entry["members"]))
    return Declaration(
        entry["kind"], entry["name"], Position(*entry["at"]), entry["device"], entry["invalid"], members
    )


def _heading(number: int, entry: dict[str, Any]) -> KernelHeading:
    template, params = tuple(map(tuple, entry["template"])), tuple(map(tuple, entry["params"]))
    return KernelHeading(number, entry["name"], Position(*entry["at"]), template, params)
