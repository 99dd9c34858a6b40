"""Raised programs on disk, as exported StableHLO under a line of JSON."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.export
import jaxlib.version
import numpy as np

from kraise_lab import cache
from kraise_lab.errors import Span
from kraise_lab.ir import Buffer, Op, Value
from kraise_lab.raising import Problem

FORMAT_VERSION = 1


class Interface(NamedTuple):
    """How to call a raised program, and to read what it gives."""

    scalars: list[tuple[int, int]]
    """The position and the field of each scalar operand."""
    outputs: list[int]
    """The allocation of each result."""
    faults: list[str]
    """The message for each flag in the last result."""


def key_of(problem: Problem) -> str:
    versions = jax.__version__, jaxlib.version.__version__, jax.default_backend()
    return cache.key("raised", FORMAT_VERSION, *versions, "\0".join(_describe(problem, {})))


def _describe(item: Any, numbers: dict[int, int]) -> Iterator[str]:
    """Everything in the item, with values and buffers numbered as they first appear."""
    if isinstance(item, Value | Buffer):
        is_new = id(item) not in numbers
        yield f"#{numbers.setdefault(id(item), len(numbers))}"
        if not is_new:
            return
    if isinstance(item, Span):
        yield f"{item.source.name}:{item.number}:{item.column}:{item.source.line(item.line)}"
        yield from _describe(item.caller, numbers)
    elif dataclasses.is_dataclass(item):
        yield type(item).__name__ if isinstance(item, Op) else "{"
        for field in dataclasses.fields(item):
            yield from _describe(getattr(item, field.name), numbers)
    elif isinstance(item, tuple | list):
        yield f"({len(item)}"
        for part in item:
            yield from _describe(part, numbers)
    elif isinstance(item, np.ndarray):
        yield cache.key(repr(item.dtype), repr(item.shape), item.tobytes())
    else:
        yield repr(item)


def store(key: str, interface: Interface, exported: jax.export.Exported) -> None:
    cache.store(key, json.dumps(interface._asdict()).encode() + b"\n" + bytes(exported.serialize()))


def load(key: str) -> tuple[Interface, jax.export.Exported] | None:
    data = cache.load(key)
    if data is None:
        return None
    heading, _, program = data.partition(b"\n")
    return Interface(**json.loads(heading)), jax.export.deserialize(bytearray(program))
