"""Records what a variable holds, for those who step through a kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from kraise_lab.frontend.python import arrays
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.syntax import Code
from kraise_lab.frontend.python.things import (
    ArrayView,
    Complex,
    Maybe,
    Number,
    Static,
    Thing,
    Tuple,
    describe,
)
from kraise_lab.ir import DType, Space, Type
from kraise_lab.ir.forms import MOST_PARTS, Fixed, Opaque, Part, Stored, Viewing
from kraise_lab.ir.ops import Name


def declare(b: Emitter, code: Code, parameters: list[str], outer: Name | None) -> dict[str, Name]:
    """The variables of a call that begins. None holds what an earlier call left."""
    variables = {}
    for text in dict.fromkeys([*parameters, *sorted(code.locals)]):
        variables[text] = outer = Name(text, outer)
        b.record(outer, "", None)
    return variables


def record(b: Emitter, variable: Name, thing: Thing | None, path: str = "") -> None:
    match thing:
        case None:
            b.record(variable, path, None)
        case Number():
            b.record(variable, path, thing.value)
        case ArrayView() if stored := _stored(thing):
            b.record(variable, path, arrays.address(thing), stored)
        case ArrayView():
            axes = [value for axis in thing.free for value in (axis.extent, axis.stride)]
            b.record(variable, path, arrays.address(thing), Viewing(thing.dtype), axes)
        case Complex():
            record(b, variable, Tuple((thing.real, thing.imag), ("real", "imag")), path)
        case Tuple() if 0 < thing.weight <= MOST_PARTS:
            b.record(variable, path, None)
            for n, item in enumerate(thing.items):
                record(b, variable, item, path + (f".{thing.fields[n]}" if thing.fields else f"[{n}]"))
        case Tuple(items=()):
            b.record(variable, path, None, Fixed(()))
        case Maybe():
            b.record(variable, path, None, Fixed(None))
            with b.inside(b.branch(thing.present).then):
                record(b, variable, thing.inner, path)
        case Static(object=None | str()):
            b.record(variable, path, None, Fixed(thing.object))
        case _:
            b.record(variable, path, None, Fixed(Opaque(describe(thing))))


def _stored(view: ArrayView) -> Stored | None:
    """Of one element, and of a small local array. Any other array is shown by its place."""
    axes = [(axis.extent.constant, axis.stride.constant) for axis in view.free]
    known = [(int(n), int(step) * view.unit) for n, step in axes if n is not None and step is not None]
    if axes and (view.space is not Space.LOCAL or len(known) < len(axes)):
        return None
    return Stored.if_small(_parts(view.dtype, known, 0, ""))


def _parts(dtype: DType, axes: Sequence[tuple[int, int]], offset: int, path: str) -> Iterator[Part]:
    """``axes`` are extents, and steps in bytes."""
    if axes:
        for n in range(axes[0][0]):
            yield from _parts(dtype, axes[1:], offset + n * axes[0][1], f"{path}[{n}]")
    elif dtype.subdtype:
        row = np.dtype((dtype.base, dtype.shape[1:]))
        yield from _parts(row, [(dtype.shape[0], row.itemsize)], offset, path)
    elif dtype.names and dtype.fields:
        for name in dtype.names:
            yield from _parts(dtype[name], (), offset + dtype.fields[name][1], f"{path}.{name}")
    elif dtype.kind == "c":
        half = Type.F32 if dtype.itemsize == 8 else Type.F64
        yield from (Part(f"{path}.real", offset, half), Part(f"{path}.imag", offset + half.size, half))
    else:
        yield Part(path, offset, Type.of(dtype))
