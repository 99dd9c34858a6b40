"""Letting an interrupt stop a loop that runs inside XLA."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

_tickets = itertools.count()
_wanted: set[int] = set()


@contextmanager
def ticket() -> Iterator[np.uint32]:
    """Loops that hold the ticket stop once this block is left."""
    number = next(_tickets) % (1 << 32)
    _wanted.add(number)
    try:
        yield np.uint32(number)
    except jax.errors.JaxRuntimeError as error:
        # A short program runs on the calling thread, and then the interrupt lands inside our callback.
        if "KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise
    finally:
        _wanted.discard(number)


def keep_going(traced_ticket: Any) -> Callable[[Any], Any]:
    return lambda trip: jax.pure_callback(_is_wanted, jax.ShapeDtypeStruct((), np.bool), traced_ticket, trip)


def _is_wanted(number: Any, _trip: Any) -> np.bool:
    return np.bool(int(np.asarray(number)) in _wanted)
