"""cuda-core, from 0.3.2."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def strided_view(value: Any, stream: int) -> Any:
    """Of an array that has ``__dlpack__``."""
    if find_spec("cuda.core.utils"):
        return import_module("cuda.core.utils").StridedMemoryView.from_dlpack(value, stream_ptr=stream)
    return import_module("cuda.core.experimental.utils").StridedMemoryView(value, stream)
