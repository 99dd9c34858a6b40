"""A function of JAX arrays as a function of PyTorch's tensors, differentiable to any order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from kraise_lab.runtime.arguments import accept
from kraise_lab.runtime.torch_tensors import keep, kept, plain, torch
from kraise_lab.versions.of_jax import enable_x64


class Bridged:
    """Its operands are tensors and plain numbers. It runs with x64 on, as PyTorch narrows nothing."""

    def __init__(self, function: Callable[..., Sequence[Any]]) -> None:
        self._function, self._jitted = function, jax.jit(function)
        self._pullbacks: dict[object, Bridged] = {}

    def run(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        tensors = [operand for operand in operands if isinstance(operand, torch.Tensor)]
        with enable_x64(True):
            # JAX reads the tensors where they lie, and PyTorch may free them as soon as this returns.
            arrays = jax.block_until_ready(self._jitted(*map(_to_jax, operands)))
            if not any(tensor.is_cuda for tensor in tensors) and jax.default_backend() != "cpu":
                arrays = jax.device_put(arrays, jax.devices("cpu")[0])  # PyTorch may have no GPU.
            results = [torch.from_dlpack(array) for array in arrays]
        # PyTorch adds to a gradient in place, so none may share memory with anything else.
        taken = {tensor.data_ptr() for tensor in tensors}
        for n, result in enumerate(results):
            results[n] = result.clone() if result.data_ptr() in taken else result
            taken.add(result.data_ptr())
        return tuple(results)

    def gradients(
        self, operands: Sequence[Any], wanted: Sequence[bool], cotangents: Sequence[Any]
    ) -> list[Any]:
        """For each operand, or None. A cotangent of None stands for zeros."""
        moving = tuple(n for n, is_wanted in enumerate(wanted) if is_wanted)
        given = tuple(n for n, cotangent in enumerate(cotangents) if cotangent is not None)
        if not (moving and given):
            return [None] * len(operands)
        if (moving, given) not in self._pullbacks:
            self._pullbacks[moving, given] = Bridged(_pullback(self._function, moving, given))
        pullback, all_operands = self._pullbacks[moving, given], [*operands, *(cotangents[n] for n in given)]
        found = (
            _Apply.apply(pullback, *all_operands) if torch.is_grad_enabled() else pullback.run(all_operands)
        )
        placed = {n: gradient.to(operands[n].device) for n, gradient in zip(moving, found, strict=True)}
        return [placed.get(n) for n in range(len(operands))]


def _pullback(
    function: Callable[..., Sequence[Any]], moving: Sequence[int], given: Sequence[int]
) -> Callable[..., Sequence[Any]]:
    def pullback(*arrays: Any) -> Sequence[Any]:
        operands, cotangents = arrays[: -len(given)], arrays[-len(given) :]

        def along(moved: dict[int, Any]) -> list[Any]:
            results = function(*(moved.get(n, operand) for n, operand in enumerate(operands)))
            return [results[n] for n in given]

        # PyTorch's gradient of a complex number is the conjugate of JAX's.
        (found,) = jax.vjp(along, {n: operands[n] for n in moving})[1]([jnp.conj(x) for x in cotangents])
        return [jnp.conj(found[n]) for n in moving]

    return pullback


def _to_jax(operand: Any) -> Any:
    if not isinstance(operand, torch.Tensor):
        return operand
    tensor = plain(operand.detach())
    if tensor.is_cuda and jax.default_backend() == "gpu":
        # XLA takes over only memory that is aligned as its own is.
        return jax.dlpack.from_dlpack(tensor.clone() if tensor.data_ptr() % 256 else tensor)
    return accept("a tensor", tensor.cpu())


class _Apply(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, bridged: Bridged, *operands: Any) -> tuple[Any, ...]:
        ctx.bridged = bridged
        keep(ctx, operands)
        return bridged.run(operands)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        return None, *ctx.bridged.gradients(kept(ctx), ctx.needs_input_grad[1:], cotangents)
