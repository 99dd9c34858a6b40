"""The compile errors that several parts raise. One made without a span gets that of the code in hand."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

from kraise_lab.errors import CompileError


class Unsupported(CompileError):
    """A fault that no choice of argument types would mend. Users see it as a plain CompileError."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint=hint)


def error(message: str, hint: str | None = None) -> CompileError:
    return CompileError(message, hint=hint)


def cannot_allocate(what: str) -> Unsupported:
    return Unsupported(
        f"{what} needs new memory, and kernels cannot allocate",
        "declare an array of fixed size with cuda.local.array(8, float32) for one thread or "
        "cuda.shared.array for a block, or make it on the host and pass it in",
    )


def cannot_build_strings() -> Unsupported:
    return Unsupported(
        "a kernel cannot build strings", 'print an f-string, or several values: print("i is", i)'
    )


def whole_array(what: str, name: str) -> CompileError:
    return error(
        f"{what} on a whole array needs new memory, and kernels cannot allocate",
        f"a thread works on single elements, as in {name}[i]; loop over them, and keep what you need "
        "in a cuda.local.array",
    )


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str | None:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return f"did you mean `{prefix}{by_lower[close[0]]}`?" if close else None


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
