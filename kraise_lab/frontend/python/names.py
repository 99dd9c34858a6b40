"""Reading and assigning variables."""

from __future__ import annotations

import builtins
from dataclasses import replace

from kraise_lab.errors import CompileError
from kraise_lab.frontend.python import generators, library, records
from kraise_lab.frontend.python.captures import MISSING, to_thing
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.frame import Frame, Unreachable
from kraise_lab.frontend.python.refusals import did_you_mean, error
from kraise_lab.frontend.python.things import (
    ArrayView,
    Builtin,
    Conflict,
    Number,
    Thing,
    map_values,
    values_of,
)
from kraise_lab.language.signatures import NUMBER_TYPES

_HINTS = {
    "cuda": "add `from kraise_lab import cuda`",
    "math": "add `import math`",
    "np": "add `import numpy as np`",
    "kl": "add `import kraise_lab as kl`",
    "numba": "add `import numba`",
    "true": "Python writes True",
    "false": "Python writes False",
    "printf": "Python kernels use print(...)",
    "__syncthreads": "Python kernels write cuda.syncthreads()",
    "atomicAdd": "Python kernels write cuda.atomic.add(array, index, value)",
    **{
        name: f"write cuda.{name}" for name in ("threadIdx", "blockIdx", "blockDim", "gridDim", "syncthreads")
    },
    **{name: f"write math.{name}" for name in ("sqrt", "exp", "log", "sin", "cos", "floor", "ceil")},
    **{name: f"add `from kraise_lab import {name}`" for name in NUMBER_TYPES if len(name) > 3},
}


def read(f: Frame, name: str) -> Thing:
    scope: Frame | None = f
    while scope:
        if name in scope.names:
            return _checked(f.b, name, scope.names[name])
        if name in scope.code.locals:
            raise _unassigned(f, name)
        scope = scope.enclosing
    found = f.unit.captures.name(f.function, name, overridable=not f.code.source.builtin)
    if found is MISSING:
        known = [*f.names, *f.function.__globals__, *vars(builtins)]
        hint = _HINTS.get(name) or did_you_mean(name, known)
        raise CompileError(f"`{name}` is not defined", hint=hint, undefined_name=name)
    thing = to_thing(f.b, found, name)
    return library.resolve(f.b, thing.name) if isinstance(thing, Builtin) else thing


def _checked(b: Emitter, name: str, thing: Thing) -> Thing:
    if isinstance(thing, Conflict):
        raise error(
            f"`{name}` is {thing.reason}",
            "a variable needs one type where paths meet: start it with that type, or use two names",
        )
    if not b.doubtful or b.doubtful.isdisjoint(values_of(thing)):
        return thing
    return map_values(thing, lambda value: b.read(value, name) if value in b.doubtful else value)


def _unassigned(f: Frame, name: str) -> Exception:
    outer = " (assigning it here hides the one outside)" * (name in f.function.__globals__)
    failure = CompileError(
        f"`{name}` is read before it is assigned", f.b.span, f"give it a value first{outer}"
    )
    if not any(frame.loops for frame in f.chain()):
        return failure
    # An earlier trip may have assigned it, which the next trial of the loop will show.
    f.b.postponed.append(failure)
    return Unreachable()


def bind(f: Frame, name: str, thing: Thing) -> None:
    if isinstance(thing, Number) and thing.value.constant is None and not thing.value.name:
        thing.value.name = name
    if isinstance(thing, ArrayView) and all(axis.index is None for axis in thing.axes):
        # A row keeps its array's name, as an access through it shows the row's index too.
        is_ours = (f.code.source.builtin or name == generators.ITEMS) and thing.name not in f.b.unnamed
        f.b.name_buffer(thing.name, name)
        thing = thing if is_ours else replace(thing, name=name)
    f.names[name] = thing
    _record(f, name, thing)


def unbind(f: Frame, name: str) -> None:
    f.names.pop(name, None)
    _record(f, name, None)


def _record(f: Frame, name: str, thing: Thing | None) -> None:
    if f.variables and name in f.variables:
        records.record(f.b, f.variables[name], thing)
