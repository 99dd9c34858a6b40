"""``as_jax``, and the ``custom_vjp`` that a backward kernel makes of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from kraise_lab.backends.raised.failures import unless_failed
from kraise_lab.runtime.backward import Backward, is_inexact, is_read
from kraise_lab.runtime.functional import Launchable, Outputs, as_function
from kraise_lab.runtime.pure import Call, Pure, is_traced

_STOP = "jax.lax.stop_gradient({})"


def jax_function(
    launch: Launchable, outputs: object, max_trips: int | None, pairing: Mapping[str, Any]
) -> Callable[..., Any]:
    pure, backward = Pure(launch, max_trips), Backward.parse(launch.kernel, pairing)
    reverse = backward and Pure(backward.launch, max_trips)

    def results(args: Sequence[Any], wanted: Outputs) -> Sequence[Any]:
        call = pure.call(args)
        positions = wanted.positions(call.binding)
        if backward and not any(map(is_traced, call.args)):
            backward.sources(call.binding, call.args)  # A mistake shows at the first call.
        elif backward and reverse:
            final = _Pair(pure, call, backward, reverse).results(call.args)
            return [final[n] if n in final else jnp.array(call.args[n]) for n in positions]
        return call.results(positions)

    return as_function(launch.kernel, outputs, results)


class _Pair:
    """One call. Only what is traced passes through JAX's rule, so that integers stay known to the raiser."""

    def __init__(self, pure: Pure, call: Call, backward: Backward, reverse: Pure) -> None:
        self._pure, self._backward, self._reverse, self._binding = pure, backward, reverse, call.binding
        self._sources = backward.sources(call.binding, call.args)
        # The rules outlive the trace, so they must hold no tracer, nor an array that the caller may change.
        self._known = [
            None if is_traced(x) else x.copy() if isinstance(x, np.ndarray) else x for x in call.args
        ]
        moving = backward.mappings.gradients
        self._types = {n: (jnp.shape(call.args[n]), getattr(call.args[n], "dtype", None)) for n in moving}

    def results(self, args: Sequence[Any]) -> dict[int, jax.Array]:
        function = jax.custom_vjp(lambda given: self._run(given))
        function.defvjp(self._forward, self._pull_back, symbolic_zeros=True)
        final: dict[int, jax.Array] = function({n: arg for n, arg in enumerate(args) if is_traced(arg)})
        return final

    def _run(self, given: Mapping[int, Any]) -> dict[int, jax.Array]:
        call, written = (
            self._pure.call([given.get(n, x) for n, x in enumerate(self._known)]),
            self._binding.written,
        )
        return dict(zip(written, call.results(written), strict=True))

    def _forward(self, primals: Mapping[int, Any]) -> tuple[dict[int, jax.Array], Any]:
        given = jax.custom_derivatives.custom_vjp_primal_tree_values(primals)
        final, untouched = self._run(given), {}
        for n, primal in primals.items():
            leaves = jax.tree.leaves(primal, _is_primal)
            moves = any(leaf.perturbed and is_inexact(jnp.result_type(leaf.value)) for leaf in leaves)
            if not moves or n in self._backward.mappings.gradients:
                continue
            if is_read(self._binding, n):
                raise self._backward.no_gradient(n, _STOP)
            if n in final:  # Where the kernel does not write it, an output is what it was.
                zero, one = (self._run({**given, n: jnp.full_like(given[n], v)})[n] == v for v in (0, 1))
                untouched[n] = zero & one
        saved = {
            at: (final if kind == "after" else given)[of]
            for at, (kind, of) in enumerate(self._sources)
            if kind == "after" or (kind == "before" and of in given)
        }
        return final, (saved, untouched, dict.fromkeys(given))

    def _pull_back(self, residuals: Any, cotangents: Mapping[int, Any]) -> tuple[dict[int, Any]]:
        saved, untouched, traced = residuals
        mappings = self._backward.mappings
        live = {
            n: x for n, x in cotangents.items() if not isinstance(x, SymbolicZero) and is_inexact(x.dtype)
        }
        args = []
        for at, (kind, of) in enumerate(self._sources):
            if kind == "cotangent":
                args.append(live[of] if of in live else jnp.zeros(cotangents[of].shape, cotangents[of].dtype))
            elif kind == "zeros":
                shape, dtype = self._types[of]
                args.append(jnp.zeros(shape or 1, dtype or cotangents[min(mappings.cotangents)].dtype))
            else:
                args.append(saved[at] if at in saved else of if kind == "value" else self._known[of])
        call = self._reverse.call(self._reverse.kernel.positional(tuple(args)))
        mappings.check_backward(call.binding)
        found = dict(zip(mappings.gradients, call.results([*mappings.gradients.values()]), strict=True))
        found = {
            n: x.reshape(self._types[n][0]).astype(self._types[n][1]) for n, x in found.items() if n in traced
        }
        found |= {n: jnp.where(mask, live[n], 0) for n, mask in untouched.items() if n in live}
        # Inside a scan JAX spells out a cotangent of zeros, so only its values can tell.
        if lost := [n for n in live if n not in mappings.cotangents]:
            errors = [self._backward.no_cotangent(n, _STOP) for n in lost]
            found = unless_failed(found, jnp.stack([(live[n] != 0).any() for n in lost]), errors)
        return ({n: found.get(n) for n in traced},)


def _is_primal(leaf: object) -> bool:
    return isinstance(leaf, jax.custom_derivatives.CustomVJPPrimal)
