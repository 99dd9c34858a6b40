"""Decides which of clang's errors matter to a kernel, and words them.

An error leaves a plausible but wrong tree, so any error in what the kernel reaches stops it. Errors
elsewhere are mostly host code that lacks its headers, and are ignored.
"""

from __future__ import annotations

import re
from dataclasses import replace

from kraise_lab.errors import CompileError, Span
from kraise_lab.frontend.cpp import headers
from kraise_lab.frontend.cpp.files import Files
from kraise_lab.frontend.cpp.parsing import Diagnostic, Parsed
from kraise_lab.frontend.cpp.refusals import NATIVE_HINT, Refusal, refusal
from kraise_lab.frontend.cpp.scanning import macros_in, names_in
from kraise_lab.frontend.cpp.tree import Position

_MISSING_HEADER = re.compile(r"'(.*)' file not found")
_UNKNOWN_NAME = re.compile(
    r"(?:unknown type name|undeclared identifier|no template named|no (?:member|type) named) '(\w+)'"
)
_ALWAYS_FATAL = re.compile(
    r"unterminated|#include nested too deeply|#e\w+ (without|after) #|invalid preprocessing"
)
_HOST_HEADER = re.compile(r"[a-z_]+|(sys/\w+|time|unistd|omp|ctype|errno|helper_(?!math)\w+|cublas\w*)\.h")

_CONSTRUCTS = {
    "a tensor-core fragment (`wmma`)": r"\bwmma\b|\bnvcuda\b",
    "CUB": r"\bcub\s*::|\bCUB_\w+|\b(Block|Warp)(Reduce|Scan|Load|Store|RadixSort)\s*<",
    "a texture": r"\btex(1D|2D|3D|Cubemap)\w*|\btexture\s*<",
    "a surface": r"\bsurf(1D|2D|3D|Cubemap)\w*|\bsurface\s*<",
    "cuRAND": r"\bcurand\w*",
    "Thrust": r"\bthrust\s*::",
    "CUTLASS": r"\b(cutlass|cute)\s*::",
    "an asynchronous copy (`__pipeline_*`)": r"\b__pipeline_\w+",
    "libcu++ (`cuda::`)": r"\bcuda\s*::(?!\s*std\b)",
    "a thread block cluster": r"\b(this_cluster|cluster_group)\b",
    "8-bit floating point": r"\b__nv_(cvt_\w*)?fp8\w*",
    "inline PTX (`asm`)": r"\b(__)?asm(__)?\b",
}
_OTHER_DEVICE_FUNCTIONS = re.compile(
    r"__\w+_r[zud]|__v[a-z]+[24](_\w+)?|__dp2a_\w+|__is[A-Z]\w+|__cvta_\w+|__nv_\w+|__brkpt|__prof_trigger"
    r"|([jy][01n]|cyl_bessel_i[01]|erfcx|erfcinv|normcdfinv|remquo|r?norm|scalbln)f?"
)
_PASTED = {
    "“”„‘’′″": "this is a curly quote, as slides and word processors write: type a straight one",
    "–—−‐‑": "this is a typographic dash: type a minus sign",
    "×∗": "this is not an asterisk: type *",
    "≤≥≠": "write <=, >= or !=",
}


def first_problem(parsed: Parsed) -> CompileError | None:
    """A Refusal if the kernel may be valid CUDA that NVRTC would take."""
    reached = [place for place in parsed.tree.reached if not parsed.files.is_appended(place)]
    errors = [error for error in parsed.errors if _is_fatal(parsed.files, error) or _lies_in(error, reached)]
    errors = [error for error in errors if not _MISSING_HEADER.match(error.message)]
    errors = _errors_of_lost_declarations(parsed, reached, errors) + errors
    if not errors:
        return None
    for error in errors:
        if refused := _as_refusal(parsed.files, error):
            return refused
    return describe(parsed, errors[0])


def describe(parsed: Parsed, error: Diagnostic) -> CompileError:
    span = _span_of(parsed.files, error)
    missing = [found[1] for other in parsed.errors if (found := _MISSING_HEADER.match(other.message))]
    missing = [name for name in dict.fromkeys(missing) if not _HOST_HEADER.fullmatch(name)]
    if missing and _UNKNOWN_NAME.search(error.message):
        if toolkit := [name for name in missing if headers.TOOLKIT.fullmatch(name)]:
            return Refusal(error.message, span, f"<{toolkit[0]}> is not supported; {NATIVE_HINT}")
        hint = f"{', '.join(missing)} could not be found; if the name comes from there, give its folder in include_dirs"
        return CompileError(error.message, span, hint)
    return CompileError(error.message, span, _pasting_hint(span) or _hint(parsed.files, error))


def _is_fatal(files: Files, error: Diagnostic) -> bool:
    """Whether it spoils the whole source, as ``#error`` does."""
    span = files.span(error.at)
    is_directive = span is not None and re.match(
        r"\s*#\s*(error|if|elif|define)\b", span.source.line(span.line)
    )
    return (
        bool(is_directive or _ALWAYS_FATAL.match(error.message))
        or (error.message.startswith("static assertion failed")
        and not error.notes[1:]
        and _is_outermost(error))
    )


def _is_outermost(error: Diagnostic) -> bool:
    return not any("instantiation" in note.message for note in error.notes)


def _lies_in(error: Diagnostic, places: list[Position]) -> bool:
    """An error inside a template also counts where the instantiation was asked for."""
    causes = [note.at for note in error.notes if "requested here" in note.message]
    return any(_touches(place, at) for place in places for at in (error.at, *causes))


def _touches(place: Position, at: Position) -> bool:
    # A missing semicolon is reported just past the end.
    return place.file == at.file and place.start <= at.start <= place.end


def _errors_of_lost_declarations(
    parsed: Parsed, reached: list[Position], others: list[Diagnostic]
) -> list[Diagnostic]:
    """Clang drops each use of a declaration that it found invalid, and says nothing more."""
    broken = [declaration for declaration in parsed.every_declaration() if declaration.invalid]
    if not broken:
        return []
    files = parsed.files
    macros = macros_in(files[n].data for n in range(len(files.paths)) if not files[n].source.builtin)
    used = names_in((files.bytes_at(place) for place in reached if not files.is_builtin(place)), macros)
    resolved = set() if others or parsed.tree.is_incomplete else parsed.tree.declared_names
    places = [declaration.at for declaration in broken if declaration.name in used - resolved]
    return [
        error
        for error in parsed.errors
        if _lies_in(error, places) and not _MISSING_HEADER.match(error.message)
    ]


def _as_refusal(files: Files, error: Diagnostic) -> Refusal | None:
    span = _span_of(files, error)
    if span is None:
        return None
    code = span.source.line(span.line).partition("//")[0]
    for construct, pattern in _CONSTRUCTS.items():
        if re.search(pattern, code) or re.search(pattern, error.message):
            return refusal(construct, span)
    unknown = _UNKNOWN_NAME.search(error.message)
    if (
        unknown
        and _OTHER_DEVICE_FUNCTIONS.fullmatch(unknown[1])
        and code[span.end_column :].lstrip().startswith("(")
    ):
        return refusal(f"`{unknown[1]}`", span)
    if "reference to __global__ function" in error.message:
        return refusal("launching a kernel from a kernel", span)
    return None


def _span_of(files: Files, error: Diagnostic) -> Span | None:
    """The first place that the user wrote, widened to its word."""
    spans = (files.span(part.at) for part in (error, *error.notes) if not files.is_builtin(part.at))
    span = next(filter(None, spans), None)
    if span is None:
        return None
    word = re.match(r"\w+", span.source.line(span.line)[span.column :])
    return replace(span, end_column=span.column + (word.end() if word else 1))


def _pasting_hint(span: Span | None) -> str | None:
    line = span.source.line(span.line).partition("//")[0] if span else ""
    return next((hint for characters, hint in _PASTED.items() if not set(characters).isdisjoint(line)), None)


def _hint(files: Files, error: Diagnostic) -> str | None:
    if any("__host__ function" in part.message for part in (error, *error.notes)):
        return "mark the function __device__, so that a kernel may call it"
    if "__host__ variable" in error.message:
        return "mark the variable __device__, __constant__ or constexpr, or pass it as an argument"
    for note in error.notes:
        if (span := files.span(note.at)) and not span.source.builtin:
            where = "" if span.source is files.main else f" in {span.source.name}"
            return f"{note.message}: `{span.source.line(span.line).strip()[:80]}`{where}"
    return None


def why_no_kernel(parsed: Parsed) -> CompileError:
    errors = [error for error in parsed.errors if not _MISSING_HEADER.match(error.message)]
    text = parsed.files[parsed.files.main_number].data
    if errors and b"__global__" in text:
        return describe(parsed, _nearest(parsed, errors, text.index(b"__global__")))
    if errors and not parsed.declarations:
        return describe(parsed, errors[0])
    return CompileError(
        "the source defines no kernel", hint="a kernel is a function marked __global__ that returns void"
    )


def why_not_a_kernel(parsed: Parsed, name: str) -> CompileError | None:
    """For a name that the source has, though clang found no such kernel."""
    text = parsed.files[parsed.files.main_number].data
    heading = re.search(rb"__global__[^;{}]*\b%b\b" % re.escape(name.encode(errors="replace")), text)
    errors = [error for error in parsed.errors if not _MISSING_HEADER.match(error.message)]
    if heading and errors:
        return describe(parsed, _nearest(parsed, errors, heading.start()))
    for declaration in parsed.every_declaration():
        if declaration.name == name and declaration.kind == "function":
            hint = "a kernel is marked __global__, and has a body"
            return CompileError(f"`{name}` is not a kernel", parsed.files.span(declaration.at), hint)
    return None


def _nearest(parsed: Parsed, errors: list[Diagnostic], offset: int) -> Diagnostic:
    return min(
        errors, key=lambda error: (error.at.file != parsed.files.main_number, abs(error.at.start - offset))
    )


def why_no_instance(parsed: Parsed, name: str, span: Span) -> CompileError:
    """For template arguments or parameter types that fit no kernel."""
    ours = [error for error in parsed.errors if parsed.files.is_appended(error.at)]
    if not ours:
        others = [error for error in parsed.errors if not _MISSING_HEADER.match(error.message)]
        return (
            describe(parsed, _nearest(parsed, others, len(parsed.files.main.text)))
            if others
            else CompileError(f"`{name}` names no kernel", span)
        )
    reason = (ours[0].notes[0] if ours[0].notes and "__kraise_probe" in ours[0].message else ours[0]).message
    reason = "the template arguments do not fit it" if "__kraise_probe" in reason else reason
    return CompileError(f"`{name}` names no kernel: {reason}", span)
