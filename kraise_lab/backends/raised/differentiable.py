"""A raised function under ``jit``, which says so where its derivative would fail or be lost."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero

from kraise_lab.backends.raised.reuse import Reusable
from kraise_lab.errors import warn
from kraise_lab.ir import Type
from kraise_lab.raising import Function
from kraise_lab.raising.algebra.tensors import Atomics, Table, reachable
from kraise_lab.raising.algebra.terms import Read, Reduce, is_op, walk
from kraise_lab.raising.emit import Options
from kraise_lab.raising.emit.derivatives import forward_only


def jitted_function(raised: Reusable) -> Callable[..., Any]:
    name, above = raised.problem.program.name, raised.problem.program.source.lines_above

    @jax.custom_jvp
    def kernel(arrays: Sequence[Any], scalars: Sequence[Any]) -> tuple[list[Any], Any]:
        return raised(arrays, scalars)

    def rule(primals: Any, tangents: Any) -> Any:
        """Only here is the program made with the masks that its derivatives need."""
        if bits_line := _line_with_floats_as_bits(raised.function):
            lost = f"{name} handles floats through their bits (line {bits_line + above})"
            warn(UserWarning(f"{lost}, and no derivative flows through those"))
        line = _line_with_doubles(raised.function)
        reason = (
            f"{name} keeps float64 arrays (line {line and line + above}), "
            "so its reverse-mode derivative needs JAX's x64 mode\n"
            'help: call jax.config.update("jax_enable_x64", True), or compute in float32 '
            "(in Python, a float32 with a run-time integer gives float64: write float32(n))"
        )
        values, structure = jax.tree.flatten(primals)
        moving = {n: t for n, t in enumerate(jax.tree.leaves(tangents)) if not isinstance(t, SymbolicZero)}

        def along(changed: dict[int, Any]) -> tuple[list[Any], Any]:
            arrays, scalars = jax.tree.unflatten(structure, [changed.get(n, v) for n, v in enumerate(values)])
            outputs, failed = raised.run(arrays, scalars, Options(traced=True, differentiated=True))
            return [
                forward_only(output, reason, unless_x64=True) for output in outputs
            ] if line else outputs, failed

        return jax.jvp(along, [{n: values[n] for n in moving}], [moving])

    kernel.defjvp(rule, symbolic_zeros=True)

    def named(arrays: Sequence[Any], scalars: Sequence[Any]) -> Any:
        return kernel(arrays, scalars)

    named.__name__ = name
    return jax.jit(named)


def _line_with_floats_as_bits(function: Function) -> int | None:
    """Where a float is made from bits, in a kernel that also takes floats apart."""
    first = function.problem.program.span.line
    tensors = list(reachable(function.roots))
    for tensor in tensors:
        if isinstance(tensor, Atomics) and tensor.element.is_float != tensor.type.is_float:
            return tensor.line or first
    for view in function.problem.layout.views:
        if view.dtype.kind in "fc" and not function.arrays[view.allocation].type.is_float:
            return first
    terms = (term for tensor in tensors for term in walk(tensor.terms, lambda term: term.data))
    casts = {term.type.is_float: function.record.line_of(term) for term in terms if is_op(term, "bitcast")}
    return casts[True] or first if len(casts) == 2 else None


def _line_with_doubles(function: Function) -> int | None:
    """JAX transposes slices and loops after our x64 scope has closed. Arithmetic has rules of our own."""
    for tensor in reachable(function.roots):
        for term in walk(tensor.terms, lambda term: term.data):
            is_array = isinstance(term, Read) and (term.args or term.tensor.serial)
            is_extreme = isinstance(term, Reduce) and term.monoid.name != "add"
            if (
                term.type is Type.F64
                and (is_array or is_extreme)
                and not isinstance(getattr(term, "tensor", None), Table)
            ):
                return (
                    getattr(term, "tensor", tensor).line
                    or function.record.line_of(term)
                    or function.problem.program.span.line
                )
    return None
