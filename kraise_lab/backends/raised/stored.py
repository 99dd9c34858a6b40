"""Raised programs on disk: how to call each as JSON, and each form of it as exported StableHLO."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.export
import jaxlib.version
import numpy as np

from kraise_lab import cache
from kraise_lab.errors import Span
from kraise_lab.ir import Buffer, Op, Type, Value
from kraise_lab.raising import Function, Problem

FORMAT_VERSION = 2


class Interface(NamedTuple):
    """How to call a raised program, and to read what it gives."""

    scalars: list[tuple[int, int, Type]]
    """The position, the field and the type of each scalar operand."""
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


def interface_for(key: str, raised: Callable[[], Function]) -> Interface:
    def described() -> bytes:
        function = raised()
        scalars = [(*place, tensor.type.name) for place, tensor in function.scalars.items()]
        return json.dumps([scalars, [*function.outputs], [*map(str, function.faults)]]).encode()

    scalars, outputs, faults = json.loads(cache.fetch(cache.key("interface", key), described))
    return Interface([(position, field, Type[name]) for position, field, name in scalars], outputs, faults)


def export(key: str, function: Callable[..., Any], types: Sequence[Any]) -> jax.export.Exported:
    data = jax.export.export(jax.jit(function))(*types).serialize()
    cache.store(key, bytes(data))
    # JAX keeps each program that is called. The original would keep a megabyte of MLIR alive with it.
    return jax.export.deserialize(data)


def load(key: str) -> jax.export.Exported | None:
    data = cache.load(key)
    return None if data is None else jax.export.deserialize(bytearray(data))
