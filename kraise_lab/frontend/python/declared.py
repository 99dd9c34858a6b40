"""The signatures of a device function: which one a call takes, and the conversions that it makes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kraise_lab.frontend.python import arrays, numbers
from kraise_lab.frontend.python.captures import dispatcher_of
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import ArrayView, Complex, Maybe, Number, Thing, Tuple, describe
from kraise_lab.ir import DType
from kraise_lab.language.signatures import ArraySpec, NumberType, Signature, is_from_numba, parse_signature

_IMPOSSIBLE, _LOSSY, _SAFE, _WIDER, _EXACT = range(5)


def chosen(callee: object, args: Sequence[Thing]) -> Signature | None:
    """As in Numba, the one with the fewest conversions of the worst kind."""

    def cost(signature: Signature) -> list[int]:
        fits = [_fit(*pair) for pair in zip(args, signature.parameters, strict=False)]
        return [fits.count(kind) for kind in range(_EXACT)]

    return min(_signatures(callee), key=cost, default=None)


def _signatures(callee: object) -> Sequence[Signature]:
    if not is_from_numba(type(callee)):
        return getattr(callee, "declared", ())
    # Until compiling is closed, its overloads are only what the host happens to have called it with.
    if getattr(callee, "_can_compile", True) and not getattr(callee, "_frozen", False):
        return ()
    overloads = getattr(dispatcher_of(callee), "overloads", {})
    return [parse_signature(compiled.signature) for compiled in overloads.values()]


def _fit(thing: Thing, type: NumberType | ArraySpec) -> int:
    if isinstance(thing, Maybe):
        return _fit(thing.inner, type)
    if isinstance(thing, ArrayView):
        ndim = type.ndim if isinstance(type, ArraySpec) else 0
        return _EXACT if (thing.dtype, thing.ndim) == (type.dtype, ndim) else _IMPOSSIBLE
    if isinstance(type, ArraySpec):
        return _IMPOSSIBLE
    if isinstance(thing, Tuple) and len(thing.items) == len(items := _items(type.dtype)):
        return min(map(_fit, thing.items, items), default=_EXACT)
    if not isinstance(thing, Number | Complex) or type.dtype.names or not type.dtype.itemsize:
        return _IMPOSSIBLE
    given = numbers.dtype_of(thing)
    if given == type.dtype:
        return _EXACT
    if np.can_cast(given, type.dtype):
        return _WIDER if given.kind == type.dtype.kind else _SAFE
    return _IMPOSSIBLE if given.kind == "c" != type.dtype.kind else _LOSSY


def _items(dtype: DType) -> list[NumberType]:
    return [NumberType(str(dtype[name]), dtype[name]) for name in dtype.names or ()]


def converted(b: Emitter, thing: Thing, type: NumberType | ArraySpec, what: str) -> Thing:
    if isinstance(thing, Maybe):
        return replace(thing, inner=converted(b, thing.inner, type, what))
    if isinstance(type, NumberType) and type.dtype.itemsize and not type.dtype.names:
        return numbers.to_dtype(b, thing, type.dtype, what)
    if _fit(thing, type) == _IMPOSSIBLE:
        raise error(
            f"{what} is declared {type}, and this is {describe(thing)}",
            "change the signature, or leave it out",
        )
    if isinstance(thing, Tuple) and arrays.holds_tuples(type.dtype):
        pairs = zip(thing.items, _items(type.dtype), strict=True)
        return replace(thing, items=tuple(converted(b, *pair, what) for pair in pairs))
    return thing
