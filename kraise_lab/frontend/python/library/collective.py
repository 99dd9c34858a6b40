"""What the functions that ``language`` writes in the kernel language ask of the compiler."""

from __future__ import annotations

import math
from functools import partial

from kraise_lab.frontend.python import joins, numbers
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.frame import Closure
from kraise_lab.frontend.python.library import memory
from kraise_lab.frontend.python.library.registry import FUNCTIONS, VALUES, Call, function
from kraise_lab.frontend.python.library.registry import call as call_builtin
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import (
    NONE,
    ArrayView,
    Builtin,
    Conflict,
    Number,
    Static,
    Thing,
    Tuple,
    describe,
    map_values,
)
from kraise_lab.ir import DType, Region, Space, Value
from kraise_lab.language import random
from kraise_lab.language.symbols import tuple_dtype

MAX_BLOCK_THREADS = 1024

_NAMED = {"sum": "operator.add", "add": "operator.add", "+": "operator.add", "min": "min", "max": "max"}
_ALIASES = {"sum": "operator.add", "np.add": "operator.add", "np.sum": "operator.add"}
_COMMUTATIVE = {
    "operator.add",
    "operator.mul",
    "min",
    "max",
    "np.minimum",
    "np.maximum",
    "np.fmin",
    "np.fmax",
}


def _routine(primitive: object, b: Emitter) -> Static:
    return Static(primitive)


VALUES.update((f"cuda.random.{name}", partial(_routine, getattr(random, name))) for name in random.__all__)


@function("internal.range_dim")
def _range_dim(call: Call, axis: Thing) -> Number:
    return Number(call.b.coordinate("range_dim", numbers.as_constant(call.b, axis, "the axis")))


@function("internal.some_may_be_missing")
def _some_may_be_missing(call: Call) -> Number:
    """Whether threads that exist may have returned, or be skipping the primitive on their way to the end."""
    return numbers.literal(any(frame.divergent or frame.thinned for frame in call.frame.chain()))


@function("internal.operation")
def _operation(call: Call, op: Thing) -> Thing:
    if isinstance(op, Builtin) and op.name in FUNCTIONS:
        return Builtin(_ALIASES.get(op.name, op.name))
    if isinstance(op, Static) and isinstance(op.object, str) and op.object in _NAMED:
        return Builtin(_NAMED[op.object])
    if isinstance(op, Static) and (callable(op.object) or isinstance(op.object, Closure)):
        return op
    shown = repr(op.object) if isinstance(op, Static) else describe(op)
    raise error(
        f"{shown} is not a way to combine values",
        'give "sum", "min", "max" or a device function of two arguments',
    )


@function("internal.commutes")
def _commutes(call: Call, op: Thing) -> Number:
    combine = _operation(call, op)
    return numbers.literal(isinstance(combine, Builtin) and combine.name in _COMMUTATIVE)


@function("internal.accumulator")
def _accumulator(call: Call, value: Thing, combine: Thing) -> Thing:
    """The value, in a type that also holds what combining two of them gives."""
    b, f = call.b, call.frame
    _dtype(value)
    mark = b.mark()
    with b.inside(Region()):
        sample = map_values(value, lambda part: Value(part.type))
        if isinstance(combine, Builtin):
            combined = call_builtin(f, combine, [sample, sample], {})
        else:
            combined = call.inline(getattr(combine, "object", None), sample, sample)
    b.forget_since(mark)
    model = joins.unify([value, combined])
    if isinstance(model, Conflict):
        raise error(
            f"combining two of {describe(value)} gives {describe(combined)}",
            "it must give the type that it takes",
        )
    return joins.coerce(b, value, model)


def _dtype(value: Thing) -> DType:
    if isinstance(value, Tuple) and value.items:
        names = value.fields or [f"f{position}" for position in range(len(value.items))]
        return tuple_dtype(zip(names, map(_dtype, value.items), strict=True))
    return numbers.dtype_of(numbers.as_scalar(value, "the value to combine"))


@function("internal.slot_for_each_thread")
def _slots(call: Call, like: Thing) -> ArrayView:
    return memory.allocate(call, Space.SHARED, _dtype(like), (MAX_BLOCK_THREADS,))


@function("internal.identity")
def _identity(call: Call, op: Thing, given: Thing, like: Thing) -> Thing:
    combine = _operation(call, op)
    name = combine.name if isinstance(combine, Builtin) else ""
    if given == NONE and name in ("operator.add", "operator.mul"):
        given = numbers.literal(int(name == "operator.mul"))
    elif given == NONE and name in _COMMUTATIVE and isinstance(like, Number):
        low, high = (-math.inf, math.inf) if like.type.is_float else like.type.limits
        given = Number(call.b.constant(high if "min" in name else low, like.type))
    if given == NONE or isinstance(joins.unify([given, like]), Conflict):
        raise error(
            f"an exclusive scan needs {describe(like)} to give its first thread",
            "pass identity=..., the value that the operation leaves others unchanged by",
        )
    return joins.coerce(call.b, given, like)
