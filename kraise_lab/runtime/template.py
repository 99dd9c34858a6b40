"""A kernel apart from any launch: its source, and how that is lowered for the types of its arguments."""

from __future__ import annotations

import functools
import inspect
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self, cast

from kraise_lab.backends import Options
from kraise_lab.cache import Recent
from kraise_lab.errors import CompileError, Language, LaunchError, Source
from kraise_lab.frontend.definition import Definition
from kraise_lab.frontend.packing import Packing
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.ir import ArgumentType, ArrayType, Program, ScalarType
from kraise_lab.language import ArraySpec, Signature
from kraise_lab.runtime.defaults import Check
from kraise_lab.runtime.symbols import Symbols

if TYPE_CHECKING:
    from kraise_lab.frontend.cpp import CppDefinition, NativeSource

_SPECIALISATIONS_KEPT = 128

# The front ends keep state between calls, libclang's among it.
FRONT_END_LOCK = threading.RLock()

_templates: weakref.WeakSet[Template] = weakref.WeakSet()
_left_by_parent: list[object] = []


def _start_afresh() -> None:
    """What a parent compiled cannot run in a fork. It is kept, as even freeing it may wait for a thread."""
    FRONT_END_LOCK.release()
    for template in _templates:
        _left_by_parent.append(template.specialisations)
        template.lock, template.specialisations = threading.RLock(), Recent(_SPECIALISATIONS_KEPT)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=FRONT_END_LOCK.acquire, after_in_parent=FRONT_END_LOCK.release, after_in_child=_start_afresh
    )


class Template:
    """All of a ``Kernel`` that a launch needs. ``Kernel`` adds the ways to make one."""

    def __init__(
        self,
        origin: Definition | FunctionType,
        *,
        defines: Mapping[str, object] | None = None,
        signatures: Sequence[Signature] = (),
        options: Options | None = None,
        symbols: Symbols | None = None,
        default_check: Check | None = None,
        packing: Packing | None = None,
    ) -> None:
        self._packing = packing
        self.py_func = origin if isinstance(origin, FunctionType) else None
        self.defines = dict(defines or {})
        self.declared = tuple(signatures)
        self.options = options or Options()
        self.symbols = Symbols({}) if symbols is None else symbols
        self.default_check = default_check
        self.from_edited_text: Callable[[str], Self] | None = None
        """Set by whatever compiled it from text, for ``with_source``."""
        self.made_by: Callable[[], Self] | None = None
        """For CUDA C++, a function that gives this kernel, and that can be pickled."""
        self.lock = threading.RLock()
        self.specialisations: Recent[Hashable, Any] = Recent(_SPECIALISATIONS_KEPT)
        """What launches have made of it. They are dropped when it goes stale."""
        self.launched: dict[tuple[ArgumentType, ...], tuple[Any, Sequence[Any]]] = {}
        """For each list of types, the settings and the arguments' shapes of the last new launch."""
        self.packings: dict[Packing, Self] = {}
        """The kernels that stand for this one when it is given tuples of arrays."""
        self.specialized = len(self.declared) == 1
        _templates.add(self)
        self._definition = None if isinstance(origin, FunctionType) else origin
        if isinstance(origin, FunctionType):
            self.__name__, self.__doc__ = origin.__name__, origin.__doc__
            self.__wrapped__, self.__qualname__ = origin, origin.__qualname__  # For `kernel??` and inspect.
            self.own_names = packing.names if packing else tuple(inspect.signature(origin).parameters)
        else:
            self.__name__ = origin.name
            self.own_names = origin.parameter_names
        self.parameter_names = self.own_names
        """Its own, and then those of the device arrays that it captured when it was last launched."""
        self._captured: tuple[object, ...] | None = None
        # A C++ struct that holds pointers has one parameter for each member, such as `A.data`.
        self._takes_structs = any("." in name for name in self.parameter_names)
        for signature in self.declared:
            if len(signature.parameters) != len(self.parameter_names):
                raise CompileError(
                    f"the signature {signature} does not fit {self.name}({', '.join(self.parameter_names)})",
                    hint="give one type for each parameter",
                )

    @property
    def definition(self) -> Definition:
        # Not made by the decorator: importing a module of kernels should not load a compiler.
        if self._definition is None:
            return self._defined()
        return self._definition

    @safely_interrupted
    def _defined(self) -> Definition:
        from kraise_lab.frontend import python

        with FRONT_END_LOCK:
            self._definition = self._definition or python.define(
                self.py_func, self.defines or None, self._packing
            )
            return self._definition

    @property
    def name(self) -> str:
        return self.__name__

    @property
    def source(self) -> Source:
        return self.definition.source

    @property
    def language(self) -> Language:
        return "python" if self.py_func else "cuda"

    def program_without_arguments(self) -> Program | None:
        if self.declared:
            return self.lower(argument_types(self.declared[0]))
        self.refresh()
        with FRONT_END_LOCK:
            return self.definition.lower_without_arguments()

    def with_source(self, text: str) -> Self:
        """This kernel, as an edited copy of its source defines it."""
        if self.from_edited_text:
            edited = self.from_edited_text(text)
            return edited.packed(self._packing) if self._packing else edited
        from kraise_lab.runtime.editing import edited_function

        assert self.py_func
        function = edited_function(self.py_func, self.source, text)
        return self._like(function, self.defines)

    def with_defines(self, defines: Mapping[str, object]) -> Self:
        if not self.py_func:
            raise CompileError(
                "a macro cannot change once its source is compiled", hint="compile the text again"
            )
        return self._like(self.py_func, self.defines | dict(defines))

    def _like(self, function: FunctionType, defines: Mapping[str, object]) -> Self:
        return type(self)(
            function,
            defines=defines,
            signatures=self.declared,
            options=self.options,
            default_check=self.default_check,
            packing=self._packing,
        )

    def packed(self, packing: Packing) -> Self:
        """This kernel, with a parameter for each leaf of arguments that have this form."""
        if packing not in self.packings:
            assert self.py_func
            made = type(self)(
                self.py_func,
                defines=self.defines,
                options=self.options,
                default_check=self.default_check,
                packing=packing,
            )
            made.from_edited_text = self.from_edited_text
            self.packings[packing] = made
        return self.packings[packing]

    def refresh(self) -> None:
        """Forgets what was compiled if a constant or a helper has changed since."""
        if self._captured is None or self.definition.is_stale():
            self._capture_afresh()

    @safely_interrupted
    def _capture_afresh(self) -> None:
        with self.lock, FRONT_END_LOCK:
            self.specialisations.clear()
            self._captured = None  # In case of an error, after which the definition is no longer stale.
            arrays = self.definition.device_arrays()
            self.parameter_names, self._captured = (*self.own_names, *arrays), tuple(arrays.values())

    def lower(self, signature: Sequence[ArgumentType], records: bool = False) -> Program:
        # Lowering makes the definition current again, so this is the last chance to notice that it was not.
        self.refresh()
        with FRONT_END_LOCK:
            return self.definition.lower(signature, records)

    def native_source(self, signature: Sequence[ArgumentType]) -> Callable[[], NativeSource] | None:
        """For CUDA C++, a function that gives the text for a native compiler."""
        if self.py_func:
            return None
        definition = cast("CppDefinition", self.definition)

        @functools.cache
        def find() -> NativeSource:
            with FRONT_END_LOCK:
                return definition.native(signature)

        return find

    def positional(self, args: tuple[Any, ...], keywords: Mapping[str, Any] | None = None) -> tuple[Any, ...]:
        """One argument for each parameter, with keywords placed, and defaults and captured arrays filled in.

        Every use of a kernel starts here. With no ``keywords``, it may be given what it gave before.
        """
        self.refresh()
        if not self._captured:
            return self._own_arguments(args, keywords)
        if keywords is None and len(args) == len(self.parameter_names):
            return args
        return (*self._own_arguments(args, keywords), *self._captured)

    def _own_arguments(self, args: tuple[Any, ...], keywords: Mapping[str, Any] | None) -> tuple[Any, ...]:
        names = self.own_names
        if self._takes_structs and (
            len(args) < len(names) or any(isinstance(arg, tuple | list | dict) for arg in args)
        ):
            args = cast("CppDefinition", self.definition).flatten(args)
        if len(args) == len(names) and not keywords:
            return args
        defaults = (self.py_func and self.py_func.__defaults__) or ()
        named = dict(zip(reversed(names), reversed(defaults), strict=False)) | dict(keywords or {})
        heading = f"{self.name}({', '.join(names)})"
        for name in keywords or ():
            if name not in names[len(args) :]:
                problem = "was given twice" if name in names else "is not one of its parameters"
                raise LaunchError(f"cannot call {heading}: `{name}` {problem}")
        missing = [f"`{name}`" for name in names[len(args) :] if name not in named]
        if missing or len(args) > len(names):
            given = len(args) + len(keywords or ())
            raise LaunchError(
                f"{heading} takes {len(names)} argument{'s' * (len(names) != 1)}, and got {given}"
                + f": {', '.join(missing)} {'is' if len(missing) == 1 else 'are'} missing" * bool(missing)
            )
        return (*args, *(named[name] for name in names[len(args) :]))


def argument_types(signature: Signature) -> tuple[ArgumentType, ...]:
    return tuple(
        ArrayType(item.dtype, item.ndim) if isinstance(item, ArraySpec) else ScalarType(item.dtype)
        for item in signature.parameters
    )
