"""Running a raised kernel on NumPy arrays, and writing the results back."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import jax
import numpy as np

from kraise_lab.analysis.references import written_params
from kraise_lab.backends.raised import stored
from kraise_lab.backends.raised.problems import (
    array_positions,
    function_for,
    problem_for,
    separate_layout,
)
from kraise_lab.backends.raised.tracing import specification, traceable
from kraise_lab.backends.simulated import simulated
from kraise_lab.backends.xla import interrupts
from kraise_lab.errors import BackendError
from kraise_lab.ir import Geometry, Program, ScalarParam, ops
from kraise_lab.raising import Function, Problem, scheduled
from kraise_lab.raising.algebra.tensors import Loop, reachable
from kraise_lab.raising.algebra.terms import Reduce, size_of, walk
from kraise_lab.raising.costs import may_run_long
from kraise_lab.raising.emit import Options
from kraise_lab.versions.of_jax import enable_x64

_BRIEF_SECONDS = 0.05
"""A run that took longer is next made from another thread, so that this one can be interrupted."""
_LARGE_REDUCTION = 1 << 26


def prepare(
    program: Program,
    geometry: Geometry,
    values: Sequence[Any],
    static: Collection[int],
    general: bool = False,
) -> Callable[[Sequence[Any]], str | None]:
    """Compiles for values like these. The result runs in place, and gives what the kernel printed."""
    if any(isinstance(op, ops.Print) for op in program.body.walk()) and not general:
        # Printing needs the threads one by one, which is what raising removes.
        return lambda values: simulated(program, geometry, values, "prints")
    return _Executable(problem_for(program, geometry, values, static, general), values).run


def failure(name: str, error: jax.errors.JaxRuntimeError) -> BackendError:
    return BackendError(f"XLA could not run {name}: {str(error).splitlines()[0]}")


def fault_in(failed: Any, faults: Sequence[str]) -> BackendError | None:
    """For the first of a raised program's flags that is set."""
    if failed is None or not (flags := np.asarray(failed)).any():
        return None
    return BackendError(faults[int(flags.argmax())], hint="launch.check(...) says in which thread")


@contextmanager
def _own_settings() -> Iterator[None]:
    """How the user has set JAX up for their own code does not change what a kernel does."""
    with (
        enable_x64(True),
        jax.disable_jit(False),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield


def _is_debugging() -> bool:
    config: Any = jax.config
    return bool(
        config.jax_debug_nans or config.jax_debug_infs or config.jax_disable_jit or config.jax_transfer_guard
    )


def _loops_for_long(function: Function) -> bool:
    """A large reduction becomes a loop only when it is scheduled."""
    terms = walk([term for tensor in reachable(function.roots) for term in tensor.terms], lambda t: t.height)
    if any(isinstance(term, Reduce) and size_of(term.body.axes) > _LARGE_REDUCTION for term in terms):
        function = scheduled(function)
    return any(isinstance(tensor, Loop) and may_run_long(tensor) for tensor in reachable(function.roots))


class _Executable:
    def __init__(self, problem: Problem, values: Sequence[Any]) -> None:
        self._program, self._layout = problem.program, problem.layout
        self._positions = array_positions(problem.program)
        self._written = written_params(problem.program)
        self._aliased = problem.layout != separate_layout(problem.program, values)
        self._polls, self._last_seconds = False, math.inf
        with _own_settings():
            self._interface, function, self._specification = self._load_or_raise(problem)
            lowered = jax.jit(function).lower(*self._specification)
        self._compiled = interrupts.interruptibly(lambda _: lowered.compile())
        arrays, scalars = self._specification[:2]
        self._is_wide = any(spec.dtype.itemsize == 8 for spec in (*arrays, *scalars))
        self._as_given = not self._aliased and all(
            (spec.shape, spec.dtype) == (view.shape, view.dtype)
            for spec, view in zip(arrays, self._layout.views, strict=True)
        )
        params = problem.program.params
        self._scalars = [
            (n, param, field)
            for n, field, _ in self._interface.scalars
            if isinstance(param := params[n], ScalarParam)
        ]

    def _load_or_raise(
        self, problem: Problem
    ) -> tuple[stored.Interface, Callable[..., Any], tuple[Any, ...]]:
        key = stored.key_of(problem)
        interface = stored.interface_for(key, lambda: function_for(problem))
        if exported := stored.load(key):
            specs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in exported.in_avals]
            return interface, exported.call, jax.tree.unflatten(exported.in_tree, specs)[0]
        function = function_for(problem)
        run, operands = traceable(function), specification(function)
        self._polls = _loops_for_long(function)
        if self._polls:
            # A call back to Python cannot be exported, so this program is not stored.
            def interruptible(arrays: Sequence[Any], scalars: Sequence[Any], ticket: Any) -> Any:
                return run(arrays, scalars, Options(keep_going=interrupts.keep_going(ticket)))

            return interface, interruptible, (*operands, jax.ShapeDtypeStruct((), np.uint32))
        exported = stored.export(key, lambda arrays, scalars: run(arrays, scalars, Options()), operands)
        return interface, exported.call, operands

    def run(self, values: Sequence[Any]) -> None:
        given = [values[position] for position in self._positions]
        arrays = given if self._as_given else self._packed(given)
        scalars = [param.unpack(values[position])[field] for position, param, field in self._scalars]
        began = time.perf_counter()
        try:
            if self._polls:
                results, failed = interrupts.interruptibly(lambda ticket: self._call(arrays, scalars, ticket))
            elif self._last_seconds > _BRIEF_SECONDS:
                results, failed = interrupts.interruptibly(lambda _: self._call(arrays, scalars))
            else:
                results, failed = self._call(arrays, scalars)
        except jax.errors.JaxRuntimeError as error:
            raise failure(self._program.name, error) from None
        self._last_seconds = time.perf_counter() - began
        if fault := fault_in(failed, self._interface.faults):
            raise fault
        if self._as_given:
            for allocation, result in zip(self._interface.outputs, results, strict=True):
                given[allocation][...] = result
        else:
            self._unpack(dict(zip(self._interface.outputs, results, strict=True)), given)

    def _call(self, *operands: Any) -> tuple[list[Any], Any]:
        with _own_settings() if self._is_wide or _is_debugging() else nullcontext():
            outputs, failed = self._compiled(*operands)
        return [np.asarray(output) for output in outputs], failed

    def _packed(self, arrays: Sequence[Any]) -> list[Any]:
        memories = (
            self._layout.copy_in(arrays)
            if self._aliased
            else [np.ascontiguousarray(a).reshape(-1) for a in arrays]
        )
        specs = self._specification[0]
        return [
            memory.view(np.uint8)[: spec.size * spec.dtype.itemsize].view(spec.dtype).reshape(spec.shape)
            for memory, spec in zip(memories, specs, strict=True)
        ]

    def _unpack(self, results: dict[int, Any], arrays: Sequence[Any]) -> None:
        for position, view, array in zip(self._positions, self._layout.views, arrays, strict=True):
            if position in self._written:
                array[...] = view.of(results[view.allocation].reshape(-1).view(np.uint8))
