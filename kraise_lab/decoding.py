"""From the bytes of a user's file to its text."""

from __future__ import annotations

import contextlib
import io
import json
import tokenize


def decode(data: bytes) -> str:
    """UTF-8, UTF-16, UTF-32, what a Python coding line names, or else Latin-1 as Windows writes it."""
    if (unicode := json.detect_encoding(data)) != "utf-8":
        return data.decode(unicode, "replace")
    with contextlib.suppress(SyntaxError, UnicodeError, LookupError):
        return data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    with contextlib.suppress(UnicodeError):  # An editor does not update a coding line.
        return data.decode()
    return data.decode("cp1252", "replace")
