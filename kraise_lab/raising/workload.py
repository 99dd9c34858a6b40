"""How much of a raised program's work lies in matrix products."""

from __future__ import annotations

import math
from typing import NamedTuple

from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.tensors import Atomics, Loop, reachable
from kraise_lab.raising.algebra.terms import Reduce, Term, size_of, walk
from kraise_lab.raising.passes.contractions import as_contraction
from kraise_lab.raising.problem import Function


class Workload(NamedTuple):
    multiply_adds: int
    """In products of two matrices."""
    rest: float
    """The elements of all other terms that depend on data. It is infinite if a loop is left."""


def workload_of(function: Function) -> Workload:
    tensors = list(reachable(function.roots))
    if any(isinstance(tensor, Loop | Atomics) for tensor in tensors):
        return Workload(0, math.inf)
    terms = list(walk([term for tensor in tensors for term in tensor.terms], lambda term: term.data))
    multiply_adds, absorbed = 0, set[Term]()
    with deep_recursion():
        for term in terms:
            if isinstance(term, Reduce) and (found := as_contraction(term, frozenset())):
                size = size_of(term.body.axes)
                if max(size_of(found.left.axes), size_of(found.right.axes)) < size:
                    multiply_adds += size
                    absorbed.update(walk([term.body], lambda inner, body=term.body: inner.free == body.free))  # type: ignore[misc]
    return Workload(multiply_adds, sum(size_of(term.axes) for term in terms if term not in absorbed))
