"""What the script of a live view may fetch without drawing a panel again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

PIECES: dict[str, Callable[..., Any]] = {}
"""Each takes a study and the script's keywords, and gives what JSON can hold."""
