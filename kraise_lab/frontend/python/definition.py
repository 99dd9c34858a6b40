"""A Python function as a kernel, compiled once for each list of argument types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FunctionType

from kraise_lab.cache import Recent
from kraise_lab.errors import CompileError, LaunchError, Source, Span
from kraise_lab.frontend.moment import Moment
from kraise_lab.frontend.packing import Packing
from kraise_lab.frontend.python import as_numba, cautions, lifting, parameters
from kraise_lab.frontend.python.captures import Captures, Uses
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.frame import Compilation, Unreachable
from kraise_lab.frontend.python.guessing import guesses
from kraise_lab.frontend.python.inlining import inline, run_function
from kraise_lab.frontend.python.module import read_defines
from kraise_lab.frontend.python.refusals import Unsupported, counted
from kraise_lab.frontend.python.syntax import code_of
from kraise_lab.frontend.python.things import Thing, Tuple
from kraise_lab.ir import ArgumentType, Param, Program

_PROGRAMS_KEPT = 64


def define(
    function: object, defines: Mapping[str, object] | None = None, packing: Packing | None = None
) -> PythonDefinition:
    """``defines`` take the place of the globals of the same names."""
    if not isinstance(function, FunctionType):
        raise CompileError(f"a kernel is a Python function, and this is a {type(function).__name__}")
    return PythonDefinition(function, read_defines(defines), packing)


def _plain(failure: CompileError) -> CompileError:
    """The same error, without our own subclass and the frames of the compiler."""
    return as_numba.error(failure.message, failure.span, failure.hint, undefined_name=failure.undefined_name)


class PythonDefinition:
    def __init__(
        self, function: FunctionType, defines: Mapping[str, object], packing: Packing | None
    ) -> None:
        self._function, self._packing = function, packing
        self._captures = Captures(defines)
        self._programs: dict[tuple[object, ...], Program] = {}
        self._lifted: dict[str, object] | None = None
        self._first_uses: Recent[tuple[ArgumentType, ...], Uses] = Recent(_PROGRAMS_KEPT)
        self._code = code_of(function)
        spec = self._code.node.args
        for extra in filter(None, (spec.vararg, spec.kwarg, *spec.kwonlyargs)):
            raise CompileError(
                f"a kernel's parameters are plain names, and `{extra.arg}` is not",
                self._code.span(extra),
                "remove the `*`, and give each argument a parameter of its own",
            )

    @property
    def name(self) -> str:
        return self._code.name

    @property
    def source(self) -> Source:
        return self._code.source

    @property
    def span(self) -> Span:
        return self._code.span(self._code.node)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return self._form.names

    @property
    def _form(self) -> Packing:
        return self._packing or Packing(tuple(parameter.arg for parameter in self._code.parameters))

    def is_stale(self) -> bool:
        return self._captures.changed()

    def moment(self) -> Moment:
        return self._captures.moment()

    def device_arrays(self) -> Mapping[str, object]:
        if self.is_stale():
            self._captures, self._lifted = Captures(self._captures.defines), None
            self._code = code_of(self._function)
            self._programs.clear()
        if self._lifted is None:
            self._lifted = lifting.lifted_arrays(self._captures, self._function, self.parameter_names)
        return self._lifted

    def lower(self, signature: Sequence[ArgumentType], records: bool = False) -> Program:
        try:
            return self._cached(signature, records)
        except CompileError as failure:
            raise _plain(failure) from None

    def _cached(self, signature: Sequence[ArgumentType], records: bool = False) -> Program:
        lifted, own = self.device_arrays(), len(self.parameter_names)
        if len(signature) not in (own, own + len(lifted)):
            raise LaunchError(f"{self.name} takes {counted(own, 'argument')}, and got {len(signature)}")
        if len(signature) == own:  # Otherwise they are given, and JAX may have narrowed them.
            signature = (*signature, *map(lifting.type_of, lifted.values()))
        key = (records, *signature, *(parameters.weak_fields(type.dtype) for type in signature))
        if key not in self._programs:
            if len(self._programs) >= _PROGRAMS_KEPT:
                del self._programs[next(iter(self._programs))]
            self._programs[key] = self._compile(signature, lifted, records)
        return self._programs[key]

    def lower_without_arguments(self) -> Program | None:
        """Raises only what no types would mend."""
        for signature in guesses(self._function, self._code):
            try:
                return self._cached(signature)
            except Unsupported as failure:
                raise _plain(failure) from None
            except CompileError:
                continue
        return None

    def _compile(
        self, signature: Sequence[ArgumentType], lifted: Mapping[str, object], records: bool
    ) -> Program:
        b, code, function = Emitter(self.name, self.span, records), self._code, self._function
        self._captures.attribute(function, "__code__")
        params: list[Param] = []

        def declared(form: str | Packing, const: bool) -> Thing:
            if isinstance(form, Packing):
                return Tuple(tuple(declared(item, const) for item in form.items), form.fields)
            param, thing = parameters.declare(b, form, signature[len(params)], const)
            params.append(param)
            return thing

        try:
            given = {
                parameter.arg: declared(form, parameters.is_const(function, parameter))
                for parameter, form in zip(code.parameters, self._form.items, strict=True)
            }
            own = tuple(signature[: len(params)])
            for (name, array), type in zip(lifted.items(), signature[len(params) :], strict=True):
                param, b.lifted[id(array)] = parameters.declare(b, name, type, const=False)
                params.append(param)
            with self._captures.noting_uses(b) as uses, suppress(Unreachable):
                run_function(Compilation(b, self._captures, inline), code, function, given)
            if b.postponed:
                raise b.postponed[0]
            program = b.finish(params)
            self._first_uses[own] = first = self._first_uses.get(own) or uses
            program.cautions = (
                *b.cautions,
                *cautions.about_masks(program),
                *cautions.about_changes(first, uses),
            )
            return program
        except CompileError as failure:
            failure.span = failure.span or b.span.user
            raise
        except RecursionError:
            hint = "split long expressions into several statements, and flatten long chains of branches"
            raise CompileError("the kernel nests too deeply to compile", b.span, hint) from None
