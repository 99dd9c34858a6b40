"""Phrases that messages about arguments share."""

from collections.abc import Collection

import numpy as np


def kind_of(value: object) -> str:
    """Such as "an int" or "a list". The value itself may be too long to print."""
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return "an array"
    name = "class" if isinstance(value, type) else type(value).__name__
    return f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}"


def unused(name: str, taken: Collection[str]) -> str:
    """A name for a parameter that we add."""
    while name in taken:
        name += "_"
    return name
