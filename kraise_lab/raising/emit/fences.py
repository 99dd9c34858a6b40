"""Keeping XLA from fusing a long chain of steps, each of which reads the last at several places.

Fused, a sorting network is exponentially large. Up to JAX 0.11 the CPU back end fuses across
``optimization_barrier``, but never across a branch.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax

from kraise_lab.raising import costs
from kraise_lab.raising.algebra.tensors import Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import Term, in_order, reads_in, walk


def to_fence(roots: Sequence[Tensor]) -> set[Tensor]:
    """The tensors at which too many paths of reads, each of which XLA may compute afresh, come together."""
    paths: dict[Tensor, int] = {}
    fenced: set[Tensor] = set()
    tensors = list(reachable(roots))
    reads = reads_in(term for tensor in tensors for term in tensor.terms)
    gathers = Counter(found.tensor for found in reads if any(index.data for index in found.args))
    for tensor in tensors:
        if isinstance(tensor, Update):
            sources = [tensor.base, *[found.tensor for found in reads_in(tensor.terms)]]
            paths[tensor] = max(sum(paths.get(source, 0) for source in sources), 1)
            is_shared = gathers[tensor] > 1 and tensor.is_definition and tensor.value.data
            if (paths[tensor] > costs.MOST_PATHS or is_shared) and tensor not in roots:
                fenced.add(tensor)
                paths[tensor] = 1
    return fenced


def terms_to_fence(roots: Sequence[Tensor]) -> set[Term]:
    """The same within one expression, as in the rounds of a cipher that are written out."""
    terms = list(walk(term for tensor in reachable(roots) for term in tensor.terms))
    users = Counter(arg for term in terms for arg in set(term.args))
    paths: dict[Term, int] = {}
    fenced: set[Term] = set()
    for term in in_order(terms):
        paths[term] = max(sum(paths[arg] for arg in term.args), 1)
        if paths[term] > costs.MOST_PATHS_IN_A_TERM and users[term] > 1:
            fenced.add(term)
            paths[term] = 1
    return fenced


def fence(array: Any) -> Any:
    """The identity."""
    return lax.cond(lax.optimization_barrier(np.True_), lambda x: x, lambda x: lax.full_like(x, 0), array)
