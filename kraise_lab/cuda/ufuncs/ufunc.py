"""What ``vectorize`` and ``guvectorize`` make."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from kraise_lab import gpu
from kraise_lab.analysis.references import written_params
from kraise_lab.cuda.decorator import function_of, jit
from kraise_lab.cuda.reduction import Reduce
from kraise_lab.cuda.ufuncs.layout import Shape
from kraise_lab.cuda.ufuncs.operands import (
    NoMatchingSignature,
    Operand,
    converted,
    dtype_of,
    is_array,
    operand,
)
from kraise_lab.cuda.ufuncs.plans import Plan, Planner
from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.frontend.mismatch import conversion
from kraise_lab.ir import ArrayType, DType
from kraise_lab.language import parse_signature
from kraise_lab.runtime import omissions, scalars
from kraise_lab.runtime.arrays import DeviceArray, DeviceValueError, new_memory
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
        **options: Any,
    ) -> None:
        self.py_func = function_of(function, "vectorize" if layout is None else "guvectorize")
        self.__name__, self.__doc__ = self.py_func.__name__, self.py_func.__doc__
        options |= targetoptions or {}
        self._options = dict(options)
        self.identity, self.signature = options.pop("identity", None), layout
        has_writable_args = bool(options.pop("writable_args", None))
        self._like: Kernel = jit(self.py_func, **options)
        self._planner, self._as_in_numpy = Planner(self._like, layout, as_in_numpy), as_in_numpy
        self.nin, self.nout = len(self._planner.layout.inputs), len(self._planner.layout.outputs)
        self._is_in_place = has_writable_args or not self.nout

    def add(self, signature: Any) -> None:
        self._planner.declare(parse_signature(signature))

    def disable_compile(self) -> None:
        """It is so from the first signature."""

    def build_ufunc(self) -> Self:
        return self

    @property
    def types(self) -> list[str]:
        return list(map(str, self._planner.signatures))

    def __call__(self, *args: Any, out: Any = None, stream: object = 0, **unknown: Any) -> Any:
        """The results are on the device if an argument is, and otherwise NumPy arrays."""
        given = self._operands(args, out, unknown)
        try:
            filled = self._run(self._planner.plan(given), list(given), stream)
        except CompileError as error:
            raise self._explained(error) from None
        on_device = DeviceArray in map(type, given)
        results = [
            made if made is item else self._delivered(made, on_device, stream)
            for item, made in zip(given[self.nin :], filled, strict=True)
        ]
        return tuple(results) if self.nout > 1 else results[0] if results else None

    def reduce(self, array: Any, stream: object = 0) -> Any:
        """Combines the elements of a 1-D array, as ``cuda.reduce`` does."""
        if self.signature or self.nin != 2:
            raise LaunchError(
                f"only a vectorized function of two numbers can reduce, and {self.__name__} is not"
            )
        values = operand("array", array)
        if not is_array(values) or values.ndim != 1 or not values.size:
            raise DeviceValueError(f"{self.__name__}.reduce takes a 1-D array that is not empty")
        if signature := self._planner.signature_for([values, values]):
            values = converted("array", values, signature.parameters[0].dtype, stream)
        first = values[:1].copy_to_host(stream=stream) if isinstance(values, DeviceArray) else values
        return self._reduce(values[1:], init=first[0], stream=stream)

    @cached_property
    def _reduce(self) -> Reduce:
        return Reduce(self.py_func)

    def _operands(self, args: Sequence[Any], out: Any, unknown: Mapping[str, Any]) -> list[Operand]:
        """One for each input and output, with None for an output that is not given."""
        names = self._planner.names
        given = args if out is None else [*args, *(out if isinstance(out, tuple) else [out])]
        if unknown or not self.nin <= len(args) <= len(given) <= len(names):
            problem = (
                f"has no keyword `{next(iter(unknown))}`"
                if unknown
                else f"takes {self.nin} input{'s' * (self.nin != 1)}, and got {len(given)} arguments in all"
            )
            hint = "give the inputs in order, and then any outputs, or out=, and stream="
            raise NoMatchingSignature(f"{self.__name__}({', '.join(names[: self.nin])}) {problem}", hint)
        items = list(map(operand, names, given[: self.nin]))
        for name, output in zip(names[self.nin :], given[self.nin :], strict=False):
            # A list would become a copy, in which the results would be lost.
            items.append(
                None if output is None or isinstance(output, list | tuple) else operand(name, output)
            )
            if output is not None and not is_array(items[-1]):
                raise NoMatchingSignature(f"the output `{name}` must be an array, and is {kind_of(output)}")
        return items + [None] * (len(names) - len(items))

    def _run(self, plan: Plan, items: list[Operand], stream: object) -> list[Operand]:
        """Gives the outputs."""
        inputs = items[: self.nin]
        for n, dtype in plan.conversions:
            items[n] = converted(self._planner.names[n], items[n], dtype, stream)
        for n, (shape, dtype) in enumerate(plan.outputs, self.nin):
            items[n] = self._new(shape, dtype) if items[n] is None else items[n]
        outputs = items[self.nin :]
        for n, shape in plan.reshapes:
            items[n] = items[n].reshape(shape)
        if self._is_in_place and plan.conversions:
            self._refuse_lost_writes(plan, inputs, items)
        if np.ndarray in map(type, items):
            for n in self._inputs_to_copy(plan, items):
                items[n] = items[n].copy()
        (plan.launch.replace(stream=stream) if stream else plan.launch)(*items)
        return outputs

    def _new(self, shape: Shape, dtype: DType) -> DeviceArray:
        """A generalised function may read or skip parts of its output, so the checker must know it is new."""
        return DeviceArray.empty(shape, dtype) if self.signature else DeviceArray(new_memory(shape, dtype))

    def _delivered(self, made: DeviceArray, on_device: bool, stream: object) -> Any:
        if on_device:
            return made
        array = made.copy_to_host(stream=stream) if isinstance(made.memory, gpu.DeviceView) else made.memory
        return array[()] if self._as_in_numpy else array

    def _inputs_to_copy(self, plan: Plan, items: Sequence[Operand]) -> list[int]:
        """Numba copies an array from the host, so neither the function nor an output changes it."""
        keeps_inputs = self.signature and not (self._is_in_place or self._as_in_numpy)
        written = _written(plan, items) if keeps_inputs else ()
        outputs = [item for item in items[self.nin :] if type(item) is np.ndarray]
        return [
            n
            for n, item in enumerate(items[: self.nin])
            if type(item) is np.ndarray
            and (n in written or any(np.may_share_memory(item, o) for o in outputs))
        ]

    def _refuse_lost_writes(self, plan: Plan, inputs: Sequence[Operand], items: Sequence[Operand]) -> None:
        written = _written(plan, items)
        for n, dtype in plan.conversions:
            if n in written and is_array(inputs[n]) and dtype_of(inputs[n]) != dtype:
                name = self._planner.names[n]
                raise NoMatchingSignature(
                    f"{self.__name__} writes `{name}` as {dtype}, and it holds {inputs[n].dtype}",
                    hint=f"{conversion(name, f'np.{dtype}')}; or add a signature for {inputs[n].dtype}",
                )

    def _explained(self, error: CompileError) -> CompileError:
        """An error in the lines that we wrote is about what the function returns."""
        if self._as_in_numpy:
            error.add_note("note: this function runs as a kernel. Real Numba's CPU targets allow it more.")
        if self.signature or not (error.span and error.span.source.builtin):
            return error
        return type(error)(
            f"{self.__name__} must return one number, to be an element of the result: {error.message}",
            self._like.definition.span,
            "end each path with `return`; for several results, or arrays, use guvectorize",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """As for a kernel, the copy is compiled afresh."""
        from kraise_lab.runtime import pickling

        parts = self.py_func, self.signature, self._options, self._as_in_numpy, self._planner.signatures
        return _unpickled, (pickling.dumps(self.__name__, parts),)

    def __deepcopy__(self, memo: object = None) -> Self:
        return self

    __copy__ = __deepcopy__

    def __getitem__(self, configuration: object) -> NoReturn:
        raise LaunchError(
            f"{self.__name__} is a ufunc, which chooses its own grid and block",
            hint=f"call {self.__name__}(...), or write a kernel with cuda.jit",
        )

    def __getattr__(self, name: str) -> Any:
        raise omissions.missing("ufunc", name, dir(self))

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__}{f' {self.signature}' if self.signature else ''}, built on kernels>"


def _written(plan: Plan, items: Sequence[Operand]) -> Sequence[int]:
    types = [ArrayType(dtype_of(x), x.ndim) if is_array(x) else scalars.scalar_type(x) for x in items]
    return written_params(plan.launch.kernel.lower(types))


def _unpickled(data: bytes) -> Ufunc:
    function, layout, options, as_in_numpy, signatures = pickle.loads(data)
    ufunc = Ufunc(function, layout, targetoptions=options, as_in_numpy=as_in_numpy)
    for signature in signatures:
        ufunc.add(signature)
    return ufunc
