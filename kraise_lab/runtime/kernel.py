"""A kernel in either language, and the ways to launch it."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, cast

from kraise_lab.backends import Options
from kraise_lab.cache import Recent
from kraise_lab.errors import CompileError, Language, LaunchError, Source
from kraise_lab.frontend.definition import Definition
from kraise_lab.ir import ArgumentType, Geometry, Program
from kraise_lab.language import Signature
from kraise_lab.runtime import omissions
from kraise_lab.runtime.binding import argument_types
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.settings import Settings, check_limits, parse_settings
from kraise_lab.runtime.symbols import Symbols

if TYPE_CHECKING:
    from kraise_lab.check import Report
    from kraise_lab.frontend.cpp import CppDefinition, NativeSource

_SPECIALISATIONS_KEPT = 128

# The front ends keep state between calls, libclang's among it.
FRONT_END_LOCK = threading.RLock()


class Kernel:
    """Made by ``kl.compile``, ``kl.load`` and ``cuda.jit``. ``kernel[grid, block]`` is a Launch."""

    def __init__(
        self,
        origin: Definition | FunctionType,
        *,
        defines: Mapping[str, object] | None = None,
        signatures: Sequence[Signature] = (),
        options: Options | None = None,
        symbols: Symbols | None = None,
    ) -> None:
        self.py_func = origin if isinstance(origin, FunctionType) else None
        self.defines = dict(defines or {})
        self.signatures = tuple(signatures)
        self.options = options or Options()
        self.symbols = Symbols({}) if symbols is None else symbols
        self.recompile: Callable[[str], Kernel] | None = None
        """Set by whatever compiled it from text, for ``with_source``."""
        self.lock = threading.RLock()
        self.specialisations: Recent[Hashable, Any] = Recent(_SPECIALISATIONS_KEPT)
        self._legal: Recent[Settings, bool] = Recent(_SPECIALISATIONS_KEPT)
        self._definition = None if isinstance(origin, FunctionType) else origin
        if isinstance(origin, FunctionType):
            self.__name__, self.__doc__ = origin.__name__, origin.__doc__
            self.parameter_names = tuple(inspect.signature(origin).parameters)
        else:
            self.__name__ = origin.name
            self.parameter_names = origin.parameter_names
        # A C++ struct that holds pointers has one parameter for each member, such as `A.data`.
        self._takes_structs = any("." in name for name in self.parameter_names)
        for signature in self.signatures:
            if len(signature.parameters) != len(self.parameter_names):
                raise CompileError(
                    f"the signature {signature} does not fit {self.name}({', '.join(self.parameter_names)})",
                    hint="give one type for each parameter",
                )

    @property
    def definition(self) -> Definition:
        # Not made by the decorator: importing a module of kernels should not load a compiler.
        if self._definition is None:
            from kraise_lab.frontend import python

            with FRONT_END_LOCK:
                self._definition = self._definition or python.define(self.py_func, self.defines or None)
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

    def launch(
        self,
        grid: Any = None,
        block: Any = None,
        ndrange: Any = None,
        shared_bytes: int = 0,
        backend: str = "auto",
        check: bool = True,
        stream: Any = None,
    ) -> Launch:
        """Give a grid and a block, or the number of items as ``ndrange`` with or without a block."""
        return self.configured(parse_settings(grid, block, ndrange, shared_bytes, backend), check, stream)

    def __getitem__(self, configuration: Any) -> Launch:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise LaunchError(
                f"a launch is written {self.name}[grid, block], "
                f"or {self.name}[grid, block, stream, shared_bytes]"
            )
        grid, block, stream, shared_bytes = (*configuration, 0, 0)[:4]
        return self.configured(parse_settings(grid, block, None, shared_bytes, "auto"), True, stream)

    def forall(self, ntasks: Any, tpb: Any = 0, stream: Any = 0, sharedmem: int = 0) -> Launch:
        """As in Numba: enough whole blocks for the tasks, so the kernel needs its guard."""
        settings = parse_settings(
            None, None if type(tpb) is int and not tpb else tpb, ntasks, sharedmem, "auto", whole_blocks=True
        )
        return self.configured(settings, True, stream)

    def configured(self, settings: Settings, check: bool, stream: Any) -> Launch:
        if not self._legal.get(settings):
            check_limits(settings)
            self._legal[settings] = True
        return Launch(self, settings, check, stream)

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise LaunchError(
            f"{self.name} is a kernel, and needs a grid and a block to run\n"
            f"help: write {self.name}[blocks, threads](...), or {self.name}.launch(ndrange=n)(...)"
        )

    def check(self) -> Report:
        """What can be said with no arguments."""
        from kraise_lab.check.static import check_without_arguments

        program = self.program_without_arguments()
        if program is None:
            raise LaunchError(
                f"the types of {self.name}'s arguments cannot be guessed\n"
                f"help: give it arguments, as in {self.name}[blocks, threads].check(...)"
            )
        return check_without_arguments(program)

    def program_without_arguments(self) -> Program | None:
        if self.signatures:
            return self.lower(argument_types(self.signatures[0]))
        self.refresh()
        with FRONT_END_LOCK:
            return self.definition.lower_without_arguments()

    def with_source(self, text: str) -> Kernel:
        """This kernel, as an edited copy of its source defines it."""
        if self.recompile:
            return self.recompile(text)
        from kraise_lab.runtime.editing import edited_function

        assert self.py_func
        function = edited_function(self.py_func, self.source, text)
        return Kernel(function, defines=self.defines, signatures=self.signatures, options=self.options)

    def with_defines(self, defines: Mapping[str, object]) -> Kernel:
        if not self.py_func:
            raise CompileError(
                "a macro cannot change once its source is compiled", hint="compile the text again"
            )
        return Kernel(
            self.py_func,
            defines=self.defines | dict(defines),
            signatures=self.signatures,
            options=self.options,
        )

    def refresh(self) -> None:
        """Forgets what was compiled if a constant or a helper has changed since."""
        if self.definition.is_stale():
            with self.lock:
                self.specialisations.clear()

    def lower(self, signature: Sequence[ArgumentType]) -> Program:
        # Lowering makes the definition current again, so this is the last chance to notice that it was not.
        self.refresh()
        with FRONT_END_LOCK:
            return self.definition.lower(signature)

    def native_source(self, signature: Sequence[ArgumentType]) -> NativeSource | None:
        with FRONT_END_LOCK:
            return None if self.py_func else cast("CppDefinition", self.definition).native(signature)

    def positional(self, args: tuple[Any, ...], keywords: Mapping[str, Any] | None = None) -> tuple[Any, ...]:
        """One argument for each parameter, with keywords placed and a Python kernel's defaults filled in."""
        names = self.parameter_names
        if self._takes_structs and any(isinstance(arg, tuple | list | dict) for arg in args):
            args = cast("CppDefinition", self.definition).flatten(args)
        if len(args) == len(names) and not keywords:
            return args
        self.refresh()  # A kernel with *args is refused for that, and not for its number of arguments.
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

    def check_launch_bounds(self, geometry: Geometry) -> None:
        bounds = self.options.launch_bounds
        if bounds and geometry.threads_per_block > bounds[0]:
            raise LaunchError(
                f"the block has {geometry.threads_per_block} threads, and {self.name}'s launch bounds "
                f"limit it to {bounds[0]}"
            )

    def __deepcopy__(self, memo: object) -> Kernel:
        """As for a function, so that a model that holds a kernel can be copied."""
        return self

    def specialize(self, *args: Any) -> Kernel:
        """Numba's way to skip dispatch. Here a repeated launch is looked up already."""
        return self

    if not TYPE_CHECKING:  # Or mypy would accept any attribute.

        def __getattr__(self, name: str) -> NoReturn:
            raise omissions.missing("kernel", name, dir(self))

    def __repr__(self) -> str:
        language = "Python" if self.py_func else "CUDA C++"
        return f"<{language} kernel {self.name}({', '.join(self.parameter_names)})>"
