"""What ``vectorize`` and ``guvectorize`` make."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from kraise_lab import gpu
from kraise_lab.analysis.references import written_params
from kraise_lab.cuda.decorator import DeviceFunction, function_of, jit
from kraise_lab.cuda.reduction import Reduce
from kraise_lab.cuda.ufuncs import operands
from kraise_lab.cuda.ufuncs.kernels import Access, Kernels, unused
from kraise_lab.cuda.ufuncs.layout import Layout, Shape
from kraise_lab.cuda.ufuncs.operands import NoMatchingSignature, Operand, dtype_of, is_array
from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.ir import ArrayType, DType
from kraise_lab.language import ArraySpec, Signature, parse_signature
from kraise_lab.runtime import omissions, scalars
from kraise_lab.runtime.arrays import DeviceArray, DeviceValueError
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.wording import kind_of


class Ufunc:
    """With a ``layout`` it is a generalised one. Real Numba's decorators build it too, as they do their own.

    ``as_in_numpy`` is for a CPU target, which converts arrays, and gives a number for numbers.
    """

    def __init__(
        self,
        function: Any,
        layout: str | None = None,
        *,
        targetoptions: Mapping[str, Any] | None = None,
        as_in_numpy: bool = False,
        **accepted: Any,
    ) -> None:
        self.py_func = function_of(function, "vectorize" if layout is None else "guvectorize")
        self.__name__, self.__doc__ = self.py_func.__name__, self.py_func.__doc__
        options = {**accepted, **(targetoptions or {})}
        self.identity, self.signature = options.pop("identity", None), layout
        options.pop("writable_args", None)
        self._like: Kernel = jit(self.py_func, **options)
        self._is_elementwise, self._as_in_numpy = layout is None, as_in_numpy
        names = self._like.own_names
        self._layout = Layout(((),) * len(names), ((),)) if layout is None else Layout.parse(layout)
        self._names = (*names, unused("out", names)) if layout is None else names
        self.nin, self.nout = len(self._layout.inputs), len(self._layout.outputs)
        if len(self._names) != self.nin + self.nout:
            raise self._misfit(f"the layout {layout!r}", "give one group of axes for each, outputs included")
        self._declared: list[Signature] = []
        self._kernels: dict[Signature | None, Kernels] = {}

    def add(self, signature: Any) -> None:
        parsed = parse_signature(signature)
        if len(parsed.parameters) != len(self._like.own_names):
            raise self._misfit(f"the signature {parsed}", "give one type for each parameter")
        returns = parsed.result is not None and bool(parsed.result.dtype.itemsize)
        if isinstance(parsed.result, ArraySpec) or (parsed.result and returns != self._is_elementwise):
            hint = "vectorize's function returns a number; guvectorize's returns void, and fills its outputs"
            raise self._misfit(f"the result of the signature {parsed}", hint)
        for n, (type, core) in enumerate(zip(parsed.parameters, self._layout.cores, strict=False)):
            # A number cannot be assigned to, so an output with no axes is an array of one element.
            ranks = [len(core)] if core else [0] if self._is_elementwise else [1] if n >= self.nin else [1, 0]
            if getattr(type, "ndim", 0) not in ranks:
                wanted = ArraySpec(type.dtype, ranks[0]) if ranks[0] else type.dtype
                raise self._misfit(f"the signature {parsed}", f"declare `{self._names[n]}` as {wanted}")
        self._declared.append(parsed)

    def disable_compile(self) -> None:
        """It is so from the first signature."""

    def build_ufunc(self) -> Self:
        return self

    @property
    def types(self) -> list[str]:
        return list(map(str, self._declared))

    def __call__(self, *args: Any, out: Any = None, stream: object = 0, **unknown: Any) -> Any:
        """The results are on the device if an argument is, and otherwise NumPy arrays."""
        inputs, outputs = self._split(args, out, unknown)
        signature = self._signature_for(inputs)
        if signature:
            pairs = zip(self._names, inputs, signature.parameters, strict=False)
            inputs = [operands.converted(name, item, type.dtype, stream) for name, item, type in pairs]
        shapes = [None if item is None else getattr(item, "shape", ()) for item in (*inputs, *outputs)]
        if self._is_elementwise and not self._as_in_numpy and not any(map(is_array, (*inputs, *outputs))):
            shapes[0] = (1,)  # As in numba.cuda, numbers alone give an array of one.
        loop, wanted = self._layout.resolve(self._names, shapes)
        kernels = self._kernels_for(signature)
        try:
            dtypes = self._output_dtypes(signature, inputs, outputs)
            needs = zip(outputs, wanted, dtypes, strict=True)
            filled = [self._new(shape, dtype) if given is None else given for given, shape, dtype in needs]
            self._launch(kernels, signature, loop, [*inputs, *filled], stream)
        except CompileError as error:
            raise kernels.explain(error) from None
        on_device = any(isinstance(item, DeviceArray) for item in (*inputs, *outputs))
        results = [
            self._delivered(made, on_device, stream) if given is None else given
            for given, made in zip(outputs, filled, strict=True)
        ]
        return tuple(results) if self.nout > 1 else results[0] if results else None

    def reduce(self, array: Any, stream: object = 0) -> Any:
        """Combines the elements of a 1-D array, as ``cuda.reduce`` does."""
        if not self._is_elementwise or self.nin != 2:
            raise LaunchError(
                f"only a vectorized function of two numbers can reduce, and {self.__name__} is not"
            )
        values = operands.operand("array", array)
        if not is_array(values) or values.ndim != 1 or not values.size:
            raise DeviceValueError(f"{self.__name__}.reduce takes a 1-D array that is not empty")
        if signature := self._signature_for([values, values]):
            values = operands.converted("array", values, signature.parameters[0].dtype, stream)
        first = values[:1].copy_to_host(stream=stream) if isinstance(values, DeviceArray) else values
        return self._reduce(values[1:], init=first[0], stream=stream)

    @cached_property
    def _reduce(self) -> Reduce:
        return Reduce(self.py_func)

    def _split(self, args: Sequence[Any], out: Any, unknown: Mapping[str, Any]) -> tuple[list[Operand], ...]:
        heading = f"{self.__name__}({', '.join(self._names[: self.nin])})"
        for name in unknown:
            raise NoMatchingSignature(
                f"{heading} has no keyword `{name}`",
                hint="give the inputs in order, and then out= and stream=",
            )
        given = [*args, *([] if out is None else out if isinstance(out, tuple) else [out])]
        if not self.nin <= len(args) <= len(given) <= len(self._names):
            raise NoMatchingSignature(
                f"{heading} takes {self.nin} input{'s' * (self.nin != 1)} and up to {self.nout} "
                f"output{'s' * (self.nout != 1)}, and got {len(given)} in all"
            )
        outputs = given[self.nin :] + [None] * (len(self._names) - len(given))
        for n, (name, item) in enumerate(zip(self._names[self.nin :], outputs, strict=True)):
            if item is not None:
                outputs[n] = None if isinstance(item, list | tuple) else operands.operand(name, item)
                if not is_array(outputs[n]):
                    raise NoMatchingSignature(f"the output `{name}` must be an array, and is {kind_of(item)}")
        return list(map(operands.operand, self._names, given[: self.nin])), outputs

    def _signature_for(self, inputs: Sequence[Operand]) -> Signature | None:
        if not self._declared:
            return None
        casts = self._as_in_numpy or not self._is_elementwise
        return operands.best_signature(self.__name__, self._names, self._declared, inputs, casts)

    def _kernels_for(self, signature: Signature | None) -> Kernels:
        if signature not in self._kernels:
            core = DeviceFunction(self.py_func, (signature,) if signature else ())
            self._kernels[signature] = Kernels(core, self._names, self._is_elementwise, self._like)
        return self._kernels[signature]

    def _output_dtypes(
        self, signature: Signature | None, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> list[DType]:
        if signature and (signature.result or not self._is_elementwise):
            types = [signature.result] if self._is_elementwise else signature.parameters[self.nin :]
            dtypes = [type.dtype for type in types if type]
        elif self._is_elementwise:
            dtypes = [self._kernels_for(signature).result_of(list(map(scalars.scalar_type, inputs)))]
        elif any(item is None for item in outputs):
            raise NoMatchingSignature(
                f"{self.__name__} has no signature to say what its outputs hold", hint="pass them too"
            )
        else:
            return list(map(dtype_of, outputs))
        casting: Any = "same_kind" if self._is_elementwise else "equiv"
        for name, given, dtype in zip(self._names[self.nin :], outputs, dtypes, strict=True):
            if given is not None and not np.can_cast(dtype, given.dtype, casting):
                raise NoMatchingSignature(
                    f"the output `{name}` holds {given.dtype}, and {self.__name__} gives {dtype}",
                    hint=f"make it with dtype=np.{dtype}",
                )
        return dtypes

    def _new(self, shape: Shape, dtype: DType) -> Operand:
        """A generalised function may read or skip parts of its output, so the checker must know it is new."""
        if self._is_elementwise and not gpu.available():
            return np.empty(shape, dtype)
        return DeviceArray.empty(shape, dtype)

    def _delivered(self, made: Operand, on_device: bool, stream: object) -> Any:
        if on_device:
            return made if isinstance(made, DeviceArray) else DeviceArray(made)
        if isinstance(made, DeviceArray):
            made = made.memory if isinstance(made.memory, np.ndarray) else made.copy_to_host(stream=stream)
        return made[()] if self._as_in_numpy else made

    def _launch(
        self, kernels: Kernels, signature: Signature | None, loop: Shape, items: list[Operand], stream: object
    ) -> None:
        if self._is_elementwise and len(loop) > 1 and all(_is_whole(item, loop) for item in items):
            items, loop = [item.ravel() if is_array(item) else item for item in items], (math.prod(loop),)
        accesses = []
        for n, core in enumerate(self._layout.cores):
            declared = signature.parameters[n] if signature and not self._is_elementwise else None
            is_row = (
                isinstance(declared, ArraySpec) if declared else not self._is_elementwise and n >= self.nin
            )
            if is_row and not is_array(items[n]):
                items[n] = np.array([items[n]])
            elif is_array(items[n]) and not items[n].ndim:
                items[n] = items[n].reshape(1)
            outer = items[n].shape[: items[n].ndim - len(core)] if is_array(items[n]) else ()
            axes = (
                None if length == 1 else axis for axis, length in enumerate(outer, len(loop) - len(outer))
            )
            accesses.append(Access(tuple(axes), "row of one" if is_row and not core else "part"))
        kernel = kernels[tuple(accesses)]
        for n in self._inputs_to_spare(kernel, items):
            items[n] = items[n].copy()
        kernel.launch(ndrange=math.prod(loop), stream=stream)(*items)

    def _inputs_to_spare(self, kernel: Kernel, items: Sequence[Operand]) -> list[int]:
        """Numba copies an array from the host, so neither the function nor an output changes it."""
        on_host = [n for n in range(self.nin) if isinstance(items[n], np.ndarray)]
        written: Sequence[int] = ()
        if on_host and self.nout and not (self._is_elementwise or self._as_in_numpy):
            types = [ArrayType(dtype_of(x), x.ndim) if is_array(x) else scalars.scalar_type(x) for x in items]
            written = written_params(kernel.lower(types))
        outputs = [item for item in items[self.nin :] if isinstance(item, np.ndarray)]
        return [n for n in on_host if n in written or any(np.may_share_memory(items[n], o) for o in outputs)]

    def _misfit(self, what: str, hint: str) -> CompileError:
        return CompileError(
            f"{what} does not fit {self.__name__}({', '.join(self._like.own_names)})", hint=hint
        )

    def __getattr__(self, name: str) -> Any:
        raise omissions.missing("ufunc", name, dir(self))

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__}{f' {self.signature}' if self.signature else ''}, built on kernels>"


def _is_whole(item: Operand, loop: Shape) -> bool:
    return not is_array(item) or (item.shape == loop and item.flags["C_CONTIGUOUS"])
