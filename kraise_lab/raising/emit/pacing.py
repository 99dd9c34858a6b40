"""How often a loop tests its condition, and how often it asks the host whether to stop."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from jax import lax

from kraise_lab.raising.algebra.tensors import Loop, Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import Axis, Const, Read, Reduce, Term, size_of, walk

_WORK_BETWEEN_POLLS = 1 << 26
_WORK_OF_A_TRIP = 256
"""However small its arrays, a trip costs about as much as this many elements."""
_CHEAP_TRIPS_IN_A_STEP = 4
_MOST_CHEAP_TERMS = 48


def trips_in_a_step(loop: Loop) -> int:
    """A trip of a masked loop changes nothing for threads that have left it, so spare trips are harmless.

    Where a trip is only a little arithmetic on each thread's variables, XLA fuses several into one pass
    over memory.
    """
    if loop.condition is None:
        return 1
    changing = _recomputed(loop, [following for _, following in loop.carried.values()])
    terms = list(walk([term for tensor in changing for term in tensor.terms]))
    is_cheap = (
        len(terms) <= _MOST_CHEAP_TERMS
        and all(isinstance(tensor, Update) and tensor.index == tensor.axes for tensor in changing)
        and all(loop.counter not in term.free and _is_elementwise(term) for term in terms)
    )
    return _CHEAP_TRIPS_IN_A_STEP if is_cheap else 1


def _recomputed(loop: Loop, roots: Iterable[Tensor]) -> list[Tensor]:
    """The tensors behind these that each trip computes afresh."""
    return [t for t in reachable(roots) if t.serial and not t.free.isdisjoint(loop.bound)]


def _is_elementwise(term: Term) -> bool:
    if not isinstance(term, Read):
        return not isinstance(term, Reduce)
    if term.tensor.free:
        return all(isinstance(index, Axis | Const) for index in term.args)
    return not any(index.data for index in term.args)


def may_run_long(loop: Loop) -> bool:
    return loop.condition is not None or loop.counter.extent * _work(loop) > 16 * _WORK_BETWEEN_POLLS


def _work(loop: Loop) -> int:
    """Roughly how many elements one trip computes."""
    total = _WORK_OF_A_TRIP
    for tensor in _recomputed(loop, loop.inputs()):
        if isinstance(tensor, Loop):
            total += _work(tensor) * (64 if tensor.condition else tensor.counter.extent)
        bodies = [
            term.body for term in walk(tensor.terms, lambda term: term.height) if isinstance(term, Reduce)
        ]
        total += sum(
            size_of(a for a in term.axes if a not in tensor.free) for term in (*tensor.terms, *bodies)
        )
    return total


def polled(
    loop: Loop,
    goes_on: Callable[..., Any],
    step: Callable[..., Any],
    start: tuple[Any, list[Any]],
    keep_going: Callable[[Any], Any],
) -> Any:
    """A while loop in bursts of trips, between which the host may stop it."""
    burst = max(_WORK_BETWEEN_POLLS // (_work(loop) * trips_in_a_step(loop)), 1)

    def run_burst(carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        _, begin, states = carry
        trip, states = lax.while_loop(
            lambda inner: goes_on(*inner) & (inner[0] - begin < np.int32(burst)),
            lambda inner: step(*inner),
            (begin, states),
        )
        return lax.cond(trip - begin == np.int32(burst), keep_going, lambda _: np.False_, trip), trip, states

    return lax.while_loop(lambda carry: carry[0], run_burst, (np.True_, *start))[2]
