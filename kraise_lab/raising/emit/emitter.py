"""Tensors as arrays, with a scope for the body of each loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import jax
from jax import lax

from kraise_lab.ir import Type
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.record import Record
from kraise_lab.raising.algebra.tensors import (
    Atomics,
    Loop,
    Result,
    Running,
    Table,
    Tensor,
    Update,
    reachable,
)
from kraise_lab.raising.algebra.terms import INT, TRUE, Axis, Free, Reduce, Term, walk
from kraise_lab.raising.emit import atomics, scalars
from kraise_lab.raising.emit.activity import Activity
from kraise_lab.raising.emit.derivatives import forward_only
from kraise_lab.raising.emit.disguises import hidden
from kraise_lab.raising.emit.fence import fence
from kraise_lab.raising.emit.named import Named, literal
from kraise_lab.raising.emit.operands import varying_alike
from kraise_lab.raising.emit.pacing import polled
from kraise_lab.raising.emit.terms import TermEmitter
from kraise_lab.raising.emit.updates import emit_update, flat_points
from kraise_lab.raising.emit.zeros import signless
from kraise_lab.raising.passes.fences import to_fence
from kraise_lab.raising.passes.schedule import CHUNKED
from kraise_lab.raising.problem import Function
from kraise_lab.versions.of_jax import enable_x64

PART_SCOPE = "kernel_part_"


@dataclass(frozen=True)
class Options:
    traced: bool = False
    """The kernel is part of the user's own JAX program."""
    differentiated: bool = False
    annotate: Callable[[Term | Tensor, Record], int | None] | None = None
    """Gives a number to a term or a tensor, after which the scope of its operations is named."""
    keep_going: Callable[[Any], Any] | None = None
    """Asked now and then by loops that may run long, with a number that changes. It gives a bool."""


def emit(function: Function, inputs: Mapping[Tensor, Any], options: Options) -> list[Any]:
    """An array for each of its roots."""
    # Every dtype is explicit, so a kernel that needs no 64-bit value gets none from this scope.
    with (
        deep_recursion(),
        enable_x64(True),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
    ):
        activity = Activity(function.roots) if options.differentiated else None
        roots = function.roots
        shared = _Shared(
            options,
            to_fence(roots),
            signless(roots),
            function.record,
            activity,
            [*inputs.values()],
            function.problem.program.source.lines_above,
        )
        scope = _Scope(shared, dict(inputs), {}, None)
        return [scope.array(root) for root in function.roots]


@dataclass(frozen=True)
class _Shared:
    options: Options
    fenced: set[Tensor | Term]
    signless: set[Term]
    record: Record
    activity: Activity | None
    """Only while differentiating."""
    inputs: list[Any]
    lines_above: int


def _stopped(array: Any) -> Any:
    """A loop's results are keyed by its states, which JAX could not sort."""
    if isinstance(array, dict):
        return {key: lax.stop_gradient(part) for key, part in array.items()}
    return lax.stop_gradient(array)


class _Scope:
    def __init__(
        self,
        shared: _Shared,
        arrays: dict[Tensor, Any],
        counters: dict[Axis, Any],
        outer: TermEmitter | None,
    ) -> None:
        self._shared = shared
        self._options = shared.options
        self._arrays = arrays
        self._counters = counters
        self._terms = TermEmitter(self, counters, outer)
        self._plain: _Scope | None = None

    @property
    def is_traced(self) -> bool:
        return self._options.traced

    @property
    def is_differentiated(self) -> bool:
        return self._options.differentiated

    def shows_sign_of_zero(self, term: Term) -> bool:
        return term not in self._shared.signless

    def is_fenced(self, term: Term) -> bool:
        return term in self._shared.fenced

    def active(self, term: Term) -> Named | None:
        assert self._shared.activity
        condition = self._shared.activity.of(term)
        return None if condition is TRUE else self._undifferentiated()._terms.value(condition)

    def _undifferentiated(self) -> _Scope:
        """Masks are computed apart, since one may test the very value that is waiting for it."""
        if self._plain is None:
            shared = replace(
                self._shared, options=replace(self._options, differentiated=False), activity=None
            )
            self._plain = _Scope(shared, {}, self._counters, None)
        known = self._plain._arrays
        known.update({tensor: _stopped(a) for tensor, a in self._arrays.items() if tensor not in known})
        return self._plain

    def at_line_of(self, item: Term | Tensor) -> AbstractContextManager[object]:
        number = self._options.annotate(item, self._shared.record) if self._options.annotate else None
        return jax.named_scope(f"{PART_SCOPE}{number}") if number else nullcontext()

    def array(self, tensor: Tensor) -> Any:
        if tensor not in self._arrays:
            with self.at_line_of(tensor):
                array = self._compute(tensor)
            if isinstance(tensor, Update) and tensor in self._shared.fenced:
                array = fence(array, tensor.axes)
            self._arrays[tensor] = array
        return self._arrays[tensor]

    def _compute(self, tensor: Tensor) -> Any:
        match tensor:
            case Table():
                return tensor.values
            case Update():
                return emit_update(tensor, self, self._terms)
            case Running():
                return self.running(tensor, tensor.type)
            case Atomics():
                return self._atomics(tensor)
            case Loop():
                return self._loop(tensor)
            case Result():
                return self.array(tensor.tensors[0])[tensor.key]
        return lax.full(tensor.shape, 0, tensor.type.dtype)

    def running(self, tensor: Running, type: Type) -> Any:
        values, last = (
            self._terms.value(tensor.terms[0], type).along(tensor.axes),
            len(tensor.axes) - 1,
        )
        if tensor.monoid.name == "add":
            totals = lax.cumsum(values, last)
            totals = fence(totals) if tensor in self._shared.fenced else totals
            return lax.add(totals, hidden(literal(0, type))) if tensor.monoid.from_zero else totals
        return lax.associative_scan(scalars.binary(tensor.monoid.name, values.dtype), values, axis=last)

    def _atomics(self, tensor: Atomics) -> dict[str, Any]:
        guard, value, compare, *index = tensor.terms
        operands = [self._terms.value(term, tensor.element) for term in (value, compare)]
        (flat, values, compares), order = flat_points(
            self._terms, tensor, index, guard, operands, tensor.axes
        )
        memory = lax.reshape(self.array(tensor.tensors[0]), (tensor.size,))
        one_element = tensor.size and all(i.free.isdisjoint(tensor.axes) for i in index)
        claims = tensor.kind == "cas" and tensor.size and compare.free.isdisjoint(tensor.axes)
        if tensor.kind == "add" and tensor.element is tensor.type and tensor.type.is_integer and one_element:
            memory, old = atomics.counter(memory, flat, values)
        elif claims and tensor.element is tensor.type and costs.is_worth_ranking(tensor.size, flat.size):
            memory, old = atomics.claims(memory, flat, values, compares)
        else:
            memory, old = atomics.in_turn(tensor.kind, memory, flat, values, compares)
        old = Named(lax.reshape(old, [axis.extent for axis in order]), order).along(tensor.axes)
        return {"memory": lax.reshape(memory, tensor.shape), "old": old}

    def _loop(self, loop: Loop) -> dict[Tensor, Any]:
        self._hoist(loop)
        for mask in self._shared.activity.needed_in(loop) if self._shared.activity else ():
            self._arrays[mask] = self._undifferentiated().array(mask)

        def carried(arrays: Sequence[Any]) -> list[Any]:
            return varying_alike([jax.numpy.asarray(array) for array in arrays], self._shared.inputs)

        first = carried([self.array(tensor) for tensor, _ in loop.carried.values()])

        together = costs.trips_in_a_step(loop)

        def inside(trip: Any, states: Sequence[Any]) -> _Scope:
            arrays = dict(self._arrays)
            arrays.update(zip(loop.states, states, strict=True))
            return _Scope(self._shared, arrays, {**self._counters, loop.counter: trip}, self._terms)

        def step(trip: Any, states: Sequence[Any]) -> tuple[Any, list[Any]]:
            for _ in range(together if loop.condition else 1):
                scope = inside(trip, states)
                states = [scope.array(tensor) for _, tensor in loop.carried.values()]
            return lax.add(trip, literal(1, Type.I32)), carried(states)

        def goes_on(trip: Any, states: Sequence[Any]) -> Any:
            if loop.condition is None:
                return lax.lt(trip, literal(loop.counter.extent, Type.I32))
            return inside(trip, states)._terms.value(loop.condition).array

        start = literal(0, Type.I32), first
        if self._options.keep_going and costs.may_run_long(loop):
            final = polled(loop, goes_on, step, start, self._options.keep_going)
        elif loop.condition is None:
            body = (
                jax.checkpoint(step, prevent_cse=False)
                if loop.reason == CHUNKED and self.is_differentiated
                else step
            )
            trips = loop.counter.extent
            final = lax.scan(lambda carry, _: (body(*carry), None), start, length=trips, unroll=together)[0][
                1
            ]
        else:
            final = lax.while_loop(lambda carry: goes_on(*carry), lambda carry: step(*carry), start)[1]
            if self.is_differentiated:
                reason = (
                    f"the loop at line {loop.line and loop.line + self._shared.lines_above} "
                    f"has no reverse-mode derivative, because {loop.reason}\n"
                    "help: give a bound on its trips, as in as_jax(max_trips=100) or as_torch(max_trips=100)"
                )
                final = [
                    forward_only(a, reason) if s.type.is_float else a
                    for s, a in zip(loop.states, final, strict=True)
                ]
        return dict(zip(loop.states, final, strict=True))

    def _hoist(self, loop: Loop) -> None:
        """Computes before the loop the tensors and the costly terms that it does not change."""
        available = {*self._arrays, *self._counters}
        for tensor in reachable(loop.inputs()):
            if tensor.free <= available:
                self.array(tensor)
                continue
            if not isinstance(tensor, Loop):
                self._settle(tensor, getattr(tensor, "axes", ()), tensor.free - available)
        tests = [term for term in walk(loop.terms, lambda term: term.height) if isinstance(term, Reduce)]
        self._settle(loop, tests[0].over if tests else (), frozenset(loop.bound))

    def _settle(self, tensor: Tensor, axes: Sequence[Axis], changing: Free) -> None:
        for term in _unchanging(tensor, axes, changing):
            self._terms.settle(term, axes)


def _unchanging(tensor: Tensor, axes: Sequence[Axis], changing: Free) -> list[Term]:
    """The largest terms that are worth computing once. An index's dtype depends on its use."""

    def is_whole(term: Term) -> bool:
        is_array = isinstance(term, Reduce) or set(term.axes) <= {*axes, *tensor.free}
        return is_array and changing.isdisjoint(term.free) and (term.type is not INT or term.data)

    above = list(walk(tensor.terms, lambda term: not is_whole(term)))
    found = dict.fromkeys([*tensor.terms, *[arg for term in above for arg in term.args]])
    return [term for term in found if is_whole(term) and not costs.is_cheap_on_each_trip(term)]
