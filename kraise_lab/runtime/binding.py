"""A kernel tied to the types of its arguments: what it compiles to, and how each argument reaches it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab import gpu
from kraise_lab.analysis.references import written_params
from kraise_lab.backends import Job
from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.frontend.mismatch import WrongDtype, conversion
from kraise_lab.gpu.views import stand_in
from kraise_lab.ir import (
    ArgumentType,
    Array,
    ArrayParam,
    ArrayType,
    DType,
    Geometry,
    Program,
    ScalarParam,
    ScalarType,
)
from kraise_lab.language import ArraySpec
from kraise_lab.language.symbols import spelled_out
from kraise_lab.runtime import scalars
from kraise_lab.runtime.arguments import ARRAYS, Item, Shaped, check_dtype, is_jax, native_order, on_host
from kraise_lab.runtime.template import Template, argument_types

ENABLE_X64 = 'call jax.config.update("jax_enable_x64", True)'

_X64_ADVICE = f"JAX narrows 64-bit arrays while x64 is off; {ENABLE_X64}"
_NARROWED_BY_JAX = ("float64", "int64", "uint64", "complex128")
_MAX_READINGS = 64
_MAX_OVERLAP_WORK: Any = 1_000_000


@dataclass(frozen=True)
class Parameter:
    name: str
    is_array: bool
    dtype: DType
    written: bool = False
    const: bool = False
    compared: bool = False


class Binding:
    """Good for any items with the types, shapes, strides and flags of those that it was made from."""

    def __init__(
        self, template: Template, items: Sequence[Item], *, needs_ir: bool = True, narrowed: bool = False
    ) -> None:
        """Without ``needs_ir``, C++ that the front end refuses is let through, for NVRTC to judge.

        ``narrowed`` says that JAX has made each 64-bit array a 32-bit one.
        """
        self.template = template
        try:
            self.signature, self._lowered = _lower(template, items, needs_ir)
        except WrongDtype as error:
            # Widening would be in vain. And users and JSON reports know only the documented classes.
            in_vain = narrowed and error.wanted.name in _NARROWED_BY_JAX
            raise LaunchError(error.message, _X64_ADVICE if in_vain else error.hint) from None
        self.compiled = self._lowered if isinstance(self._lowered, Program) else None
        self._find_native = template.native_source(self.signature)
        self.parameters = tuple(self._parameters())
        self.arrays = tuple(n for n, parameter in enumerate(self.parameters) if parameter.is_array)
        self.written = tuple(n for n in self.arrays if self.parameters[n].written)
        self.staged = tuple(n for n in self.arrays if _needs_staging(items[n]))
        """Arrays that back ends cannot address as they lie. A launch works on copies of them."""
        self._steps = tuple(
            (position, step) for position, item in enumerate(items) if (step := self._step(position, item))
        )
        self._symbols = self._symbol_arrays()

    @property
    def program(self) -> Program:
        if isinstance(self._lowered, CompileError):
            raise self._lowered
        return self._lowered

    def job(self, geometry: Geometry) -> Job:
        return Job(self._lowered, geometry, self.template.options, self._find_native)

    def note_launch(self, settings: object, items: Sequence[Item]) -> None:
        """For Numba's ways to inspect a kernel, which take no arguments. No array is kept alive."""
        own = len(self.template.own_names)
        shapes = [Shaped(x.shape, native_order(x.dtype)) if isinstance(x, ARRAYS) else x for x in items[:own]]
        self.template.launched[self.signature[:own]] = settings, shapes

    def values(self, items: Sequence[Item]) -> list[Any]:
        """One value for each of the program's parameters."""
        values = [*items, *self._symbols]
        if self.staged:
            self._stage(values)
        for position, step in self._steps:
            values[position] = step(values[position])
        return values

    def host_values(self, items: Sequence[Item]) -> list[Any]:
        return self.values(on_host(items))

    def as_given(self, items: Sequence[Item]) -> list[Any]:
        """As ``host_values``, but what C++ takes as a pointer keeps its argument's shape and elements."""
        values = self.host_values(items)
        for n in self.arrays:
            if values[n].shape != items[n].shape:
                values[n] = values[n].reshape(-1).view(native_order(items[n].dtype)).reshape(items[n].shape)
        return values

    def unstage(self, items: Sequence[Item], values: Sequence[Any]) -> None:
        for position in self.staged:
            if self.parameters[position].written:
                items[position][...] = like(values[position], items[position])

    def check_writable(self, args: Sequence[Any], items: Sequence[Item]) -> None:
        for position in self.written:
            item, name = items[position], self.parameters[position].name
            if item.readonly if isinstance(item, gpu.DeviceView) else not item.flags.writeable:
                what = "a JAX array, which cannot change" if is_jax(args[position]) else "read-only"
                raise LaunchError(
                    f"the kernel writes `{name}`, but that argument is {what}",
                    hint=f"launch.as_jax() returns its results instead; or pass a copy, np.array({name})",
                )

    def check_aliasing(self, items: Sequence[Item]) -> None:
        compared = (n for n in self.arrays if self.parameters[n].compared)
        for first, second in itertools.combinations(compared, 2):
            if _share_memory(items[first], items[second]):
                names = self.parameters[first].name, self.parameters[second].name
                raise LaunchError(
                    "`{}` and `{}` share memory, and the kernel compares their addresses, which are "
                    "taken to differ".format(*names),
                    hint=f"pass {names[1]}.copy()",
                )
        for written, other in itertools.product(self.written, self.arrays):
            names = self.parameters[written].name, self.parameters[other].name
            staged = written in self.staged or other in self.staged
            if written == other or not (staged or self.parameters[other].const):
                continue
            if not _share_memory(items[written], items[other]):
                continue
            if self.parameters[other].const:
                raise LaunchError(
                    f"`{names[1]}` is annotated Const, but shares memory with `{names[0]}`, which the kernel "
                    "writes",
                    hint=f"pass {names[1]}.copy(), or remove the annotation",
                )
            if _place(items[written]) != _place(items[other]):
                raise LaunchError(
                    f"`{names[0]}` and `{names[1]}` overlap, and one of them is unaligned or in another byte "
                    "order",
                    hint='copy their common base with astype(dtype.newbyteorder("="))',
                )

    def _parameters(self) -> Iterator[Parameter]:
        if self.compiled is None:
            assert self._find_native
            for native, given in zip(self._find_native().parameters, self.signature, strict=True):
                if given == scalars.NULL_POINTER:
                    yield Parameter(native.name, False, np.dtype(np.uint64))
                else:
                    written = native.is_pointer and not native.is_const
                    yield Parameter(native.name, native.is_pointer, native.dtype, written)
            return
        positions = written_params(self.compiled)
        for position, param in enumerate(self.compiled.params):
            if isinstance(param, ScalarParam):
                yield Parameter(param.name, False, param.dtype)
            elif not param.symbol:
                yield Parameter(
                    param.name, True, param.buffer.dtype, position in positions, param.const, param.compared
                )

    def _symbol_arrays(self) -> list[Array]:
        memory = self.template.symbols.memory
        if self.compiled is None:
            assert self._find_native
            return [memory(symbol.name) for symbol in self._find_native().symbols]
        params = (param for param in self.compiled.params if isinstance(param, ArrayParam) and param.symbol)
        return [memory(param.name).view(param.buffer.dtype) for param in params]

    def _step(self, position: int, item: Item) -> Callable[[Any], Any] | None:
        parameter = self.parameters[position]
        if parameter.is_array and self.template.language == "cuda":
            return _pointer_step(parameter.name, item)
        if parameter.is_array:
            return None if spelled_out(item.dtype) == item.dtype else _as_characters
        given = _type_of(item).dtype
        convert = scalars.converter(parameter.name, given, parameter.dtype)
        if isinstance(item, ARRAYS):
            unknown = Shaped((), parameter.dtype)
            return lambda array: unknown if isinstance(array, Shaped) else convert(on_host([array])[0][()])
        return None if isinstance(item, np.generic) and given == parameter.dtype else convert

    def _stage(self, values: list[Any]) -> None:
        made: dict[object, Array] = {}
        for position in self.staged:
            array = values[position]
            if _place(array) not in made:
                made[_place(array)] = array.astype(array.dtype.newbyteorder("="), order="C")
            values[position] = made[_place(array)]


def like(value: Array, item: Item) -> Array:
    """A parameter's value, with the shape and the strings of its argument."""
    has_strings = spelled_out(item.dtype) != item.dtype
    return (value.view(native_order(item.dtype)) if has_strings else value).reshape(item.shape)


def _lower(
    template: Template, items: Sequence[Item], needs_ir: bool
) -> tuple[tuple[ArgumentType, ...], Program | CompileError]:
    failure: CompileError | LaunchError | None = None
    for signature in itertools.islice(_readings(template, items), _MAX_READINGS):
        try:
            return signature, template.lower(signature)
        except (CompileError, LaunchError) as error:
            if not needs_ir and isinstance(error, CompileError) and template.language == "cuda":
                return signature, error
            failure = failure or error
    assert failure
    raise failure


def _type_of(item: Item) -> ArgumentType:
    if isinstance(item, ARRAYS):
        return ArrayType(native_order(item.dtype), item.ndim)
    return scalars.scalar_type(item)


def _readings(template: Template, items: Sequence[Item]) -> Iterator[tuple[ArgumentType, ...]]:
    """The signatures that the items could mean, likeliest first: a 0-d array may be meant as a number."""
    choices: list[tuple[ArgumentType, ...]] = []
    for name, item in zip(template.parameter_names, items, strict=True):
        given = _type_of(item)
        if isinstance(given, ArrayType) and template.language == "python":
            given = ArrayType(spelled_out(given.dtype), given.ndim)
        if item is not None:
            check_dtype(name, given.dtype)
        elif template.language == "python":
            raise LaunchError(
                f"argument `{name}` is None", hint="pass an array (it may be empty) or a number"
            )
        is_0d = isinstance(given, ArrayType) and given.ndim == 0
        choices.append(
            (ScalarType(given.dtype, isinstance(item, Shaped) and item.weak), given) if is_0d else (given,)
        )
    own = len(template.own_names)
    choices[own:] = [choice[-1:] for choice in choices[own:]]  # What is captured is never a number.
    if template.declared:
        choices[:own] = [(type,) for type in _declared(template, choices[:own])]
    return itertools.product(*choices)


def _declared(template: Template, choices: list[tuple[ArgumentType, ...]]) -> tuple[ArgumentType, ...]:
    """Of the signatures given to ``cuda.jit``, the one that takes the arrays and converts fewest scalars."""

    def misfits(signature: tuple[ArgumentType, ...]) -> list[int]:
        return [
            position
            for position, (wanted, given) in enumerate(zip(signature, choices, strict=True))
            if wanted not in given
            and not (isinstance(wanted, ScalarType) and isinstance(given[0], ScalarType))
        ]

    def distance(signature: tuple[ArgumentType, ...]) -> tuple[int, int, int]:
        pairs = [(wanted.dtype, given[0].dtype) for wanted, given in zip(signature, choices, strict=True)]
        return len(misfits(signature)), sum(a.kind != b.kind for a, b in pairs), sum(a != b for a, b in pairs)

    best = min(map(argument_types, template.declared), key=distance)
    for position in misfits(best):
        name, wanted, given = template.parameter_names[position], best[position], choices[position][0]
        problem = (
            f"argument `{name}` is {_spelled(given)}, and the kernel's signature says {_spelled(wanted)}"
        )
        remedy = "leave the signature out, so that the kernel takes any types"
        if getattr(wanted, "ndim", None) == getattr(given, "ndim", None):
            raise WrongDtype(problem, f"{conversion(name, f'np.{wanted.dtype}')}; or {remedy}", wanted.dtype)
        is_address = isinstance(given, ScalarType) and given.dtype.kind in "iu"
        raise LaunchError(problem, "pass an array itself, even for a CPointer" if is_address else remedy)
    return best


def _spelled(type: ArgumentType) -> str:
    return str(ArraySpec(type.dtype, type.ndim) if isinstance(type, ArrayType) else type.dtype)


def _pointer_step(name: str, item: Item) -> Callable[[Any], Any] | None:
    name = name.removesuffix(".elements")  # An accessor's own member is no name of the user's.
    if not isinstance(item, Shaped) and not (flags := stand_in(item).flags).c_contiguous:
        order = "is in Fortran order" if flags.f_contiguous else "is not contiguous"
        other = f", or {name}.T if the kernel expects columns to be contiguous" * flags.f_contiguous
        raise LaunchError(
            f"argument `{name}` {order} (shape {item.shape}, strides {item.strides}), and a C++ pointer "
            "needs one C-contiguous run of elements",
            hint=f"pass np.ascontiguousarray({name}){other}",
        )
    return None if item.ndim == 1 else _flat


def _flat(array: Item) -> Item:
    if isinstance(array, Shaped):
        return Shaped((math.prod(array.shape),), array.dtype)
    return array.derive(_flat) if isinstance(array, gpu.DeviceView) else array.reshape(-1)


def _as_characters(array: Item) -> Item:
    if isinstance(array, Shaped):
        return Shaped(array.shape, spelled_out(array.dtype))
    is_remote = isinstance(array, gpu.DeviceView)
    return array.derive(_as_characters) if is_remote else array.view(spelled_out(array.dtype))


def _needs_staging(item: Item) -> bool:
    if not isinstance(item, np.ndarray):
        return False
    whole_elements = not any(stride % (item.itemsize or 1) for stride in item.strides)
    return not (item.dtype.isnative and item.flags.aligned and whole_elements)


def _place(array: Array) -> object:
    return array.__array_interface__["data"][0], array.shape, array.strides, array.dtype


def _share_memory(a: Item, b: Item) -> bool:
    if type(a) is not type(b) or isinstance(a, Shaped):
        return False
    try:
        return np.shares_memory(stand_in(a), stand_in(b), max_work=_MAX_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True
