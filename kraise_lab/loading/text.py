"""Source text as people save and paste it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from kraise_lab.decoding import decode
from kraise_lab.errors import CompileError, Language, Source

MAX_SOURCE = 4_000_000
"""In characters."""

_NAMES: dict[str, Language] = {
    **dict.fromkeys(("python", "py", "numba"), "python"),
    **dict.fromkeys(("cuda", "cu", "cuh", "c++", "cpp", "cc", "cxx", "c", "h", "hpp"), "cuda"),
}
_PYTHON_LINE = re.compile(
    r"^[^\S\n]*(def\s+\w+\s*\(|@\w[\w.]*\s*($|\(|#)|import [\w.]+\s*($|,|#|as )|from [\w.]+ import )",
    re.MULTILINE,
)
_CPP_COMMENT = re.compile(r"^[^\S\n]*/\*.*?(\*/|\Z)", re.MULTILINE | re.DOTALL)
_CPP_SIGN = re.compile(
    r"__global__|__device__|^[^\S\n]*#[^\S\n]*(include|define)\b|[;{][^\S\n]*$", re.MULTILINE
)


def source_of(text: str, name: str, lang: str | None = None) -> Source:
    text = _normalised(text)
    return Source(name, text, detect_language(text) if lang is None else language_named(lang))


def read_source(path: Path, lang: str | None = None) -> Source:
    if path.suffix.lower() == ".ipynb":
        hint = "run its cells in JupyterLab, or save the kernel as a .py or .cu file"
        raise CompileError(f"{path} is a notebook, not a kernel's source", hint=hint)
    return source_of(_read(path), str(path), lang or _NAMES.get(path.suffix.lower().removeprefix(".")))


def _read(path: Path) -> str:
    most = 4 * MAX_SOURCE + 4  # Enough for any encoding to be over the limit, even if the file never ends.
    try:
        with path.open("rb") as file:
            return decode(file.read(most))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        is_text = "\n" in os.fspath(path)
        hint = "kl.load takes a file's name, and kl.compile takes its text" if is_text else None
        raise CompileError(f"cannot read {'that file' if is_text else path}: {reason}", hint=hint) from None


def _normalised(text: str) -> str:
    """Every line keeps its number."""
    if len(text) > MAX_SOURCE:
        raise CompileError(
            f"the source is over the limit of {MAX_SOURCE:,} characters",
            hint="pass large tables as array arguments",
        )
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)  # No compiler can be handed half a character.


def detect_language(text: str) -> Language:
    if _PYTHON_LINE.search(_CPP_COMMENT.sub("", text)):
        return "python"
    return "cuda" if _CPP_SIGN.search(text) else "python"


def language_named(name: object) -> Language:
    if not isinstance(name, str) or name.lower() not in _NAMES:
        raise CompileError(f"there is no language called {name!r}", hint='choose "python" or "cuda"')
    return _NAMES[name.lower()]
