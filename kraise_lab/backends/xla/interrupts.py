"""Letting an interrupt stop a loop that runs inside XLA.

Such a loop asks Python now and then whether its ticket is still wanted. It runs from another thread,
because a thread that is inside XLA handles no signals.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 0.1
_tickets = itertools.count()
_wanted: set[int] = set()
_workers = ThreadPoolExecutor(64, thread_name_prefix="kraise-lab-xla")


def interruptibly(function: Callable[[np.uint32], T]) -> T:
    """Calls it with a ticket. The loops that hold the ticket stop if the caller is interrupted."""
    ticket = next(_tickets) % (1 << 32)
    _wanted.add(ticket)
    try:
        future = _workers.submit(function, np.uint32(ticket))
        # On Windows a wait with no timeout cannot be interrupted.
        while not wait([future], _SECONDS_BETWEEN_LOOKS).done:
            pass
        return future.result()
    finally:
        _wanted.discard(ticket)


def keep_going(ticket: Any) -> Callable[[Any], Any]:
    return lambda trip: jax.pure_callback(_is_wanted, jax.ShapeDtypeStruct((), np.bool), ticket, trip)


def _is_wanted(ticket: Any, _trip: Any) -> np.bool:
    return np.bool(int(np.asarray(ticket)) in _wanted)
