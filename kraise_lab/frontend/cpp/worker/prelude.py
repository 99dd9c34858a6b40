"""Precompiles the prelude, which is most of the work of parsing a short source."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence

from .libclang import TranslationUnit, clang

_AS_A_HEADER = 0x12


class Prelude:
    """It is kept as an open file with no name, so nothing is left behind. Only Linux can reopen one."""

    def __init__(self) -> None:
        self._last: Sequence[str] = ()
        self._precompiled: dict[tuple[str, ...], list[str]] = {}

    def options(self, path: str, others: Sequence[str]) -> list[str]:
        """Those that include it. It is precompiled for the second source, as that would slow a lone one."""
        key, plain = tuple(others), ["-include", path]
        # A folder of the user's may shadow one of its headers, and may change.
        if sys.platform != "linux" or any(option.startswith("-I") for option in others):
            return plain
        if key == self._last and key not in self._precompiled:
            self._precompiled[key] = _precompile([*others, *plain]) or plain
        self._last = key
        return self._precompiled.get(key, plain)


def _precompile(options: Sequence[str]) -> list[str] | None:
    """None if there is nowhere to save it."""
    import tempfile

    unit = TranslationUnit("(prelude).cu", options, {"(prelude).cu": ""}, _AS_A_HEADER)
    with contextlib.closing(unit), contextlib.suppress(OSError), tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "prelude")
        clang.saveTranslationUnit(unit.handle, os.fsencode(path), 0)
        return ["-Xclang", "-fno-validate-pch", "-include-pch", f"/proc/self/fd/{os.open(path, os.O_RDONLY)}"]
    return None
