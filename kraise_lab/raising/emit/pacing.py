"""A loop that asks the host, now and then, whether to stop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.tensors import Loop


def polled(
    loop: Loop,
    goes_on: Callable[..., Any],
    step: Callable[..., Any],
    start: tuple[Any, list[Any]],
    keep_going: Callable[[Any], Any],
) -> Any:
    """A while loop in bursts of trips, between which the host may stop it."""
    burst = costs.steps_between_polls(loop)

    def run_burst(carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        _, begin, states = carry
        trip, states = lax.while_loop(
            lambda inner: goes_on(*inner) & (inner[0] - begin < np.int32(burst)),
            lambda inner: step(*inner),
            (begin, states),
        )
        return lax.cond(trip - begin == np.int32(burst), keep_going, lambda _: np.False_, trip), trip, states

    return lax.while_loop(lambda carry: carry[0], run_burst, (np.True_, *start))[2]
