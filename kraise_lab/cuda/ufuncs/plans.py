"""From the types and shapes of a ufunc's arguments to the launch that serves them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kraise_lab.cache import Recent
from kraise_lab.cuda.decorator import DeviceFunction
from kraise_lab.cuda.ufuncs.kernels import Access, Kernels
from kraise_lab.cuda.ufuncs.layout import Layout, Shape
from kraise_lab.cuda.ufuncs.operands import NoMatchingSignature, Operand, best_signature, dtype_of, is_array
from kraise_lab.errors import CompileError
from kraise_lab.ir import DType
from kraise_lab.language import ArraySpec, Signature
from kraise_lab.runtime import scalars
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.wording import unused

_PLANS_KEPT = 64


class Plan(NamedTuple):
    launch: Launch
    conversions: Sequence[tuple[int, DType]]
    """By position, the inputs that need another type."""
    outputs: Sequence[tuple[Shape, DType]]
    reshapes: Sequence[tuple[int, Shape]]
    """By position, the arguments that the kernel sees in another shape."""


class Planner:
    """``like`` is the function as a kernel, which has the options. It is never launched."""

    def __init__(self, like: Kernel, layout: str | None, as_in_numpy: bool) -> None:
        own = like.own_names
        self.is_elementwise, self._like, self._as_in_numpy = layout is None, like, as_in_numpy
        self.layout = Layout(((),) * len(own), ((),)) if layout is None else Layout.parse(layout)
        self.names = (*own, unused("out", own)) if layout is None else own
        if len(self.names) != len(self.layout.cores):
            raise self._misfit(f"the layout {layout!r}", "give one group of axes for each, outputs included")
        self.signatures: list[Signature] = []
        self._nin = len(self.layout.inputs)
        self._kernels: dict[Signature | None, Kernels] = {}
        self._plans: Recent[Hashable, Plan] = Recent(_PLANS_KEPT)

    def declare(self, signature: Signature) -> None:
        result = signature.result
        if len(signature.parameters) != len(self._like.own_names):
            raise self._misfit(f"the signature {signature}", "give one type for each parameter")
        if isinstance(result, ArraySpec) or (result and bool(result.dtype.itemsize) != self.is_elementwise):
            hint = "vectorize's function returns a number; guvectorize's returns void, and fills its outputs"
            raise self._misfit(f"the result of the signature {signature}", hint)
        for n, (type, core) in enumerate(zip(signature.parameters, self.layout.cores, strict=False)):
            # A number cannot be assigned to, so an output with no axes is an array of one element.
            ranks = [len(core)] if core or self.is_elementwise else [1] if n >= self._nin else [1, 0]
            if getattr(type, "ndim", 0) not in ranks:
                wanted = ArraySpec(type.dtype, ranks[0]) if ranks[0] else type.dtype
                raise self._misfit(f"the signature {signature}", f"declare `{self.names[n]}` as {wanted}")
        self.signatures.append(signature)
        self._plans.clear()

    def signature_for(self, inputs: Sequence[Operand]) -> Signature | None:
        if not self.signatures:
            return None
        casts = self._as_in_numpy or not self.is_elementwise
        return best_signature(self._like.name, self.names, self.signatures, inputs, casts)

    def plan(self, items: Sequence[Operand]) -> Plan:
        """Of the inputs and the outputs, with None for each that is yet to be made."""
        key = tuple([_fingerprint(item, self.is_elementwise) for item in items])
        if plan := self._plans.get(key):
            return plan
        signature = self.signature_for(items[: self._nin])
        plan = self._plan(items, signature)
        # A result that is inferred may change with a global.
        if not self.is_elementwise or (signature and signature.result):
            self._plans[key] = plan
        return plan

    def _plan(self, items: Sequence[Operand], signature: Signature | None) -> Plan:
        shapes = [None if item is None else getattr(item, "shape", ()) for item in items]
        if self.is_elementwise and not self._as_in_numpy and not any(map(is_array, items)):
            shapes[0] = (1,)  # As in numba.cuda, numbers alone give an array of one.
        loop, made = self.layout.resolve(self.names, shapes, not (self.is_elementwise or self._as_in_numpy))
        if signature not in self._kernels:
            assert self._like.py_func
            core = DeviceFunction(self._like.py_func, (signature,) if signature else ())
            self._kernels[signature] = Kernels(core, self.names, self.is_elementwise, self._like)
        outputs = list(zip(made, self._output_dtypes(items, signature), strict=True))
        given = [*(item.shape if is_array(item) else None for item in items[: self._nin]), *made]
        is_flat = self.is_elementwise and all(_is_whole(item, loop) for item in items)
        loop = (math.prod(loop),) if is_flat else loop
        accesses, reshapes = [], []
        for n, (shape, core_axes) in enumerate(zip(given, self.layout.cores, strict=True)):
            is_row = not core_axes and self._takes_array(n, signature)
            seen = () if shape is None and not is_row else loop if is_flat else shape or (1,)
            if seen and seen != shape:
                reshapes.append((n, seen))
            outer = seen[: len(seen) - len(core_axes)]
            axes = enumerate(outer, len(loop) - len(outer))
            accesses.append(Access(tuple(None if length == 1 else axis for axis, length in axes), is_row))
        types = signature.parameters[: self._nin] if signature else ()
        conversions = [
            (n, t.dtype) for n, t in enumerate(types) if getattr(items[n], "dtype", None) is not t.dtype
        ]
        launch = self._kernels[signature][tuple(accesses)].launch(ndrange=math.prod(loop))
        return Plan(launch, conversions, outputs, reshapes)

    def _takes_array(self, position: int, signature: Signature | None) -> bool:
        if self.is_elementwise:
            return False
        return isinstance(signature.parameters[position], ArraySpec) if signature else position >= self._nin

    def _output_dtypes(self, items: Sequence[Operand], signature: Signature | None) -> list[DType]:
        name, inputs, outputs = self._like.name, items[: self._nin], items[self._nin :]
        if signature and not self.is_elementwise:
            dtypes = [type.dtype for type in signature.parameters[self._nin :]]
        elif signature and signature.result:
            dtypes = [signature.result.dtype]
        elif self.is_elementwise:
            dtypes = [self._kernels[signature].result_of(list(map(scalars.scalar_type, inputs)))]
        elif any(item is None for item in outputs):
            raise NoMatchingSignature(
                f"{name} has no signature to say what its outputs hold", "pass them too"
            )
        else:
            return list(map(dtype_of, outputs))
        casting: Any = "same_kind" if self.is_elementwise else "equiv"
        for output, given, dtype in zip(self.names[self._nin :], outputs, dtypes, strict=True):
            if given is not None and not np.can_cast(dtype, given.dtype, casting):
                raise NoMatchingSignature(
                    f"the output `{output}` holds {given.dtype}, and {name} gives {dtype}",
                    hint=f"make it with dtype=np.{dtype}",
                )
        return dtypes

    def _misfit(self, what: str, hint: str) -> CompileError:
        heading = f"{self._like.name}({', '.join(self._like.own_names)})"
        return CompileError(f"{what} does not fit {heading}", hint=hint)


def _fingerprint(item: Operand, may_flatten: bool) -> Hashable:
    if not is_array(item):
        return type(item).__name__
    return item.dtype, item.shape, may_flatten and item.ndim > 1 and item.flags["C_CONTIGUOUS"]


def _is_whole(item: Operand, loop: Shape) -> bool:
    return not is_array(item) or (item.shape == loop and (item.ndim < 2 or item.flags["C_CONTIGUOUS"]))
