"""Words one of clang's errors for the user: their line, and what to change."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from kraise_lab import cpp_lexer
from kraise_lab.errors import CompileError, Source, Span
from kraise_lab.frontend.cpp import headers
from kraise_lab.frontend.cpp.files import Files
from kraise_lab.frontend.cpp.parsing import Diagnostic, Parsed
from kraise_lab.frontend.cpp.refusals import refusal
from kraise_lab.frontend.spelling import is_same_function

_UNKNOWN_NAME = re.compile(
    r"(?:unknown type name|undeclared identifier|no template named|no (?:member|type) named) '(\w+)'"
)
_GUESS = re.compile(r"(.*?'(\w+)'.*); did you mean (?:simply )?'(?:\w*::)*(\w+)'\?")
_MATHEMATICS = ("math.h", "intrinsics.h", "narrow_float.h", "std_library.h")
_HOST_HEADER = re.compile(r"[a-z_]+|(sys/\w+|time|unistd|omp|ctype|errno|helper_(?!math)\w+|cublas\w*)\.h")

_CONSTRUCTS = {
    "a tensor-core fragment (`wmma`)": r"\bwmma\b|\bnvcuda\b|\bmma\.h",
    "CUB": r"\bcub(\s*::|/)|\bCUB_\w+|\b(Block|Warp)(Reduce|Scan|Load|Store|RadixSort)\s*<",
    "a texture": r"\btex(1D|2D|3D|Cubemap)\w*|\btexture\s*<",
    "a surface": r"\bsurf(1D|2D|3D|Cubemap)\w*|\bsurface\s*<",
    "cuRAND": r"\bcurand\w*",
    "Thrust": r"\bthrust\s*::",
    "CUTLASS": r"\b(cutlass|cute)\s*::",
    "an asynchronous copy (`__pipeline_*`)": r"\b__pipeline_\w+",
    "libcu++ (`cuda::`)": r"\bcuda\s*::(?!\s*(std|atomic_ref|memory_order\w*|thread_scope\w*)\b)",
    "a split barrier (`barrier_arrive`)": r"\bbarrier_(arrive|wait)\b",
    "an asynchronous reduction": r"\breduce_(update|store)_async\b",
    "a thread block cluster": r"\b(this_cluster|cluster_group)\b",
    "8-bit floating point": r"\b__nv_(cvt_\w*)?fp8\w*",
    "placement `new`": r"\bplacement new expression\b",
    "inline PTX (`asm`)": r"\b(__)?asm(__)?\b",
}
_OTHER_DEVICE_FUNCTIONS = re.compile(
    r"__\w+_r[zud]|__v[a-z]+[24](_\w+)?|__dp2a_\w+|__is[A-Z]\w+|__cvta_\w+|__nv_\w+|__brkpt|__prof_trigger|__hcmadd"
    r"|([jy][01n]|cyl_bessel_i[01]|remquo|r?norm|scalbln)f?"
)
_PASTED = {
    "[\u2018-\u201f\u2032\u2033]": "this is a curly quote, as slides write them: type a straight one",
    "[\u2010-\u2015\u2212]": "this is a typographic dash: type a minus sign",
    "[\u00d7\u2217]": "this only looks like multiplication: type *",
    "[\u2260\u2264\u2265]": "write <=, >= or != with two characters",
    "[\uff01-\uff5e]": "this is a full-width character: type the plain one",
    "&(lt|gt|amp|quot);": 'this line was copied as HTML: write <, >, & and " themselves',
    r"^\s*(```|%%\w|!\s*nvcc)": "this line is not C++: remove it",
}
_ADVICE = {
    "__host__ function": "mark the function __device__, so that a kernel may call it",
    "__host__ variable": "mark the variable __device__, __constant__ or constexpr, or pass it as an argument",
    "'(cout|cerr)'": "a kernel prints with printf",
    "identifier 's?rand'": "a kernel cannot call rand: pass it an array of random numbers",
    "extraneous closing brace": "the function above is closed too early: look for a stray `}` or a lost `{`",
    "variable-length array": "give it a constant size, or use `extern __shared__`",
    "call to 'atomic(Min|Max)": "CUDA has it for integers only; for a float, loop on atomicCAS",
    "'(__global|__kernel)'": "a CUDA kernel is marked __global__, with two underscores on each side",
}
_UNHELPFUL_NOTE = re.compile(r"expanded from|called by|in file included|in instantiation|\(skipping|use -f")


def describe(parsed: Parsed, error: Diagnostic) -> CompileError:
    span = _span_of(parsed.files, error)
    missing = [name for name in parsed.missing_headers if not _HOST_HEADER.fullmatch(name)]
    is_directive = bool(span and span.source.line(span.line).lstrip().startswith("#"))
    if missing and is_directive:
        hint = (
            f"{', '.join(missing)} was not found; give its folder in include_dirs, or its macros in defines"
        )
        return CompileError(error.message, span, hint)
    unknown = _UNKNOWN_NAME.search(error.message)
    if not (missing and unknown):
        if message := _without_other_function(parsed.files, error):
            return CompileError(message, span)
        advice = _pasting_hint(span) or _hint(parsed.files, error)
        return CompileError(error.message, span, advice, undefined_name=unknown[1] if unknown else None)
    for name in filter(headers.TOOLKIT.fullmatch, missing):
        construct = _construct_in(name) or f"<{name}>"
        return refusal(construct, span, detail=error.message)
    hint = (
        f"{', '.join(missing)} was not found; if the name comes from there, give its folder in include_dirs"
    )
    return CompileError(error.message, span, hint)


def _without_other_function(files: Files, error: Diagnostic) -> str | None:
    """Clang would offer ``cosf`` for ``cotf``."""
    guess = _GUESS.fullmatch(error.message)
    spans = filter(None, (files.span(note.at) for note in error.notes))
    is_mathematical = any(span.source.builtin and span.source.name in _MATHEMATICS for span in spans)
    return guess[1] if guess and is_mathematical and not is_same_function(guess[2], guess[3]) else None


def as_refusal(files: Files, error: Diagnostic) -> CompileError | None:
    """If clang's complaint is about a part of CUDA that our headers leave out."""
    span = _span_of(files, error)
    if span is None:
        return None
    code = _uncommented(span.source).line(span.line)
    if construct := _construct_in(code) or _construct_in(error.message):
        return refusal(construct, span)
    unknown, is_call = _UNKNOWN_NAME.search(error.message), code[span.end_column :].lstrip().startswith("(")
    if unknown and is_call and _OTHER_DEVICE_FUNCTIONS.fullmatch(unknown[1]):
        return refusal(f"`{unknown[1]}`", span)
    if "reference to __global__ function" in error.message:
        return refusal("launching a kernel from a kernel", span)
    return None


@lru_cache(maxsize=4)
def _uncommented(source: Source) -> Source:
    return replace(source, text=cpp_lexer.blanked(source.text, "comment"))


def _construct_in(text: str) -> str | None:
    return next((construct for construct, pattern in _CONSTRUCTS.items() if re.search(pattern, text)), None)


def _span_of(files: Files, error: Diagnostic) -> Span | None:
    """The first place that the user wrote, widened to its word."""
    spans = (files.span(part.at) for part in (error, *error.notes) if not files.is_builtin(part.at))
    span = next(filter(None, spans), None)
    if span is None:
        return None
    word = re.match(r"\w+", span.source.line(span.line)[span.column :])
    return replace(span, end_column=span.column + (word.end() if word else 1))


def _pasting_hint(span: Span | None) -> str | None:
    line = _uncommented(span.source).line(span.line) if span else ""
    return next((hint for characters, hint in _PASTED.items() if re.search(characters, line)), None)


def _hint(files: Files, error: Diagnostic) -> str | None:
    for pattern, advice in _ADVICE.items():
        if any(re.search(pattern, part.message) for part in (error, *error.notes)):
            return advice
    for note in error.notes:
        span = files.span(note.at)
        if span is None or note.at == error.at or _UNHELPFUL_NOTE.match(note.message):
            continue
        if not span.source.builtin:
            where = "" if span.source is files.main else f" in {span.source.name}"
            return f"{note.message}: `{span.source.line(span.line).strip()[:80]}`{where}"
        if note.message.startswith("candidate function not viable"):
            return note.message
    return None
