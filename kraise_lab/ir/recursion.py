"""Nests of operations, and the terms made from them, can be deeper than Python usually recurses."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LIMIT = 1_000_000
_lock = threading.Lock()
_outer_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Calls from Python to Python use no C stack, so recurse through list comprehensions and not ``map``."""
    with _lock:
        _outer_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_LIMIT, _outer_limits[0]))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_outer_limits.pop())
