"""A raised function that comes from the disk where it can, and is raised only if a transformation needs it.

A stored program is for one platform and one device, and can be neither batched nor differentiated.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from kraise_lab import cache
from kraise_lab.backends.raised import stored
from kraise_lab.backends.raised.problems import function_for
from kraise_lab.backends.raised.tracing import traceable
from kraise_lab.raising import Function, Problem
from kraise_lab.raising.emit import Options
from kraise_lab.versions.of_jax import enable_x64, lowers_for_one_device


class Reusable:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._key = stored.key_of(problem)
        self.interface = stored.interface_for(self._key, lambda: self.function)

    @cached_property
    def function(self) -> Function:
        return function_for(self.problem)

    @cached_property
    def run(self) -> Callable[[Sequence[Any], Sequence[Any], Options], tuple[list[Any], Any]]:
        return traceable(self.function)

    def __call__(self, arrays: Sequence[Any], scalars: Sequence[Any]) -> tuple[list[Any], Any]:
        operands = [*arrays, *scalars]
        meshes = [jax.sharding.get_abstract_mesh(), *[jax.typeof(x).sharding.mesh for x in operands]]
        is_plain = all(mesh.empty for mesh in meshes)
        outputs = _call.bind(*operands, kernel=self) if is_plain else self.afresh(*operands)
        count = len(self.interface.outputs)
        return list(outputs[:count]), outputs[count] if self.interface.faults else None

    def afresh(self, *operands: Any) -> list[Any]:
        count = len(operands) - len(self.interface.scalars)
        outputs, failed = self.run(operands[:count], operands[count:], Options(traced=True))
        return outputs if failed is None else [*outputs, failed]

    def from_disk(self, *operands: Any) -> Any:
        types = [jax.ShapeDtypeStruct(operand.shape, operand.dtype) for operand in operands]
        key = cache.key("traced", self._key, [(spec.shape, spec.dtype.name) for spec in types])
        with enable_x64(True):
            return (stored.load(key) or stored.export(key, self.afresh, types)).call(*operands)

    def __repr__(self) -> str:
        return self.problem.program.name


def _types(*operands: Any, kernel: Reusable) -> list[Any]:
    interface = kernel.interface
    flags = [jax.core.ShapedArray((len(interface.faults),), bool)] * bool(interface.faults)
    return [*[operands[allocation].update(weak_type=False) for allocation in interface.outputs], *flags]


def _lowered(context: Any, *operands: Any, kernel: Reusable) -> Any:
    function = kernel.from_disk if lowers_for_one_device(context) else kernel.afresh
    with enable_x64(True):
        return mlir.lower_fun(function, multiple_results=True)(context, *operands)


def _batched(operands: Sequence[Any], dims: Sequence[int | None], *, kernel: Reusable) -> Any:
    outputs = jax.vmap(kernel.afresh, tuple(dims))(*operands)
    return outputs, [0] * len(outputs)


_call = Primitive("raised_kernel")
_call.multiple_results = True
_call.def_impl(lambda *operands, kernel: kernel.afresh(*operands))
_call.def_abstract_eval(_types)
mlir.register_lowering(_call, _lowered)
batching.primitive_batchers[_call] = _batched
