"""One CUDA C++ kernel, as the runtime sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from kraise_lab import ir
from kraise_lab.cache import Recent
from kraise_lab.errors import CompileError, LaunchError, Source, Span
from kraise_lab.frontend.cpp import diagnostics, naming
from kraise_lab.frontend.cpp.lowering import lower_kernel
from kraise_lab.frontend.cpp.native import NativeSource, native_source
from kraise_lab.frontend.cpp.parameters import (
    Parameter,
    check_argument,
    is_accessor,
    members_of,
    parameters_of,
)
from kraise_lab.frontend.cpp.parsing import KernelHeading, Parsed, Parser
from kraise_lab.frontend.cpp.symbols import Symbol
from kraise_lab.frontend.moment import Moment

Signature = Sequence[ir.ArgumentType]

_KEPT = 64
_GUESS = ir.ArrayType(np.dtype(np.float32), 1)


class _Instance:
    """A kernel whose every type is known."""

    def __init__(self, parsed: Parsed, heading: KernelHeading, address: str, span: Span) -> None:
        self.parsed, self.address = parsed, address
        self.refusal = diagnostics.first_problem(parsed)
        if self.refusal and not self.refusal.runs_natively:
            raise self.refusal
        kernel = parsed.tree.kernel
        if kernel is None:
            raise self.refusal or diagnostics.why_no_instance(
                parsed, address.removeprefix("&"), heading.at, span
            )
        self.kernel, self.parameters = kernel, parameters_of(kernel)

    def check(self, signature: Signature) -> None:
        if len(signature) != len(self.parameters):
            raise LaunchError(
                f"{self.kernel.name} takes {len(self.parameters)} arguments, and got {len(signature)}"
            )
        for parameter, given in zip(self.parameters, signature, strict=True):
            check_argument(parameter, given)


class CppDefinition:
    """Several headings are overloads, of which a launch takes the first that fits its arguments."""

    def __init__(
        self,
        parser: Parser,
        symbols: Mapping[str, Symbol],
        name: naming.KernelName,
        headings: Sequence[KernelHeading],
        span: Span,
    ) -> None:
        self.source: Source = parser.source
        self.span = span
        self.name = headings[0].name.rpartition("::")[2]
        self._parser, self._symbols, self._name = parser, symbols, name
        self._overloaded = len(headings) > 1
        self._headings = self._usable(headings)
        self._instances: Recent[str, _Instance] = Recent(_KEPT)
        self._programs: Recent[tuple[Any, ...], ir.Program] = Recent(_KEPT)

        first = self._headings[0]
        self._fixed = None if self._deduced(first) else self._instance(first, ())
        has_accessor = any(is_accessor(type) for _, type in first.params)
        self._model = self._fixed or (self._guessed() if has_accessor else None)
        """An instance that shows how arguments spread over parameters."""
        self._parameters: Sequence[Parameter] = self._model.parameters if self._model else ()
        written = tuple(name or f"arg{number}" for number, (name, _) in enumerate(first.params))
        self.parameter_names = tuple(parameter.name for parameter in self._parameters) or written
        self.launch_bounds = self._fixed.parsed.max_threads if self._fixed and not self._overloaded else None

    def device_arrays(self) -> dict[str, object]:
        return {}

    def is_stale(self) -> bool:
        return False

    def moment(self) -> Moment:
        return Moment()

    def flatten(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Spreads each struct that holds pointers, or an accessor's array, into one argument a member."""
        variables = self._model.kernel.params if self._model else []
        if len(args) != len(variables) or all(p.type is p.variable.type for p in self._parameters):
            return args
        pairs = zip(variables, args, strict=True)
        return tuple(
            item for variable, arg in pairs for item in members_of(variable.name, variable.type, arg)
        )

    def lower(self, signature: Signature, records: bool = False) -> ir.Program:
        # A pointer takes an array of any shape, and the runtime converts numbers.
        key = (records, *((type(given), given.dtype) for given in signature))
        program = self._programs.get(key)
        if program is None:
            program = self._programs[key] = self._lower(self._fitting(signature), signature, records)
        return program

    def lower_without_arguments(self) -> ir.Program | None:
        if self._fixed:
            return self._lower(self._fixed, list(_declared_types(self._fixed)))
        try:
            guess = self._guessed()
            return self._lower(guess, list(_declared_types(guess)))
        except CompileError:
            return None

    def native(self, signature: Signature) -> NativeSource:
        instance = self._fitting(signature)
        symbols = [self._symbols[v.name] for v in instance.parsed.tree.symbols if v.name in self._symbols]
        return native_source(
            self._parser, instance.parsed, instance.address, instance.parameters, signature, symbols
        )

    def _guessed(self) -> _Instance:
        return self._instance(self._headings[0], [_GUESS] * 3 * len(self._headings[0].params))

    def _lower(self, instance: _Instance, signature: Signature, records: bool = False) -> ir.Program:
        if instance.refusal:
            raise copy(instance.refusal)
        parsed, arguments = instance.parsed, list(zip(instance.parameters, signature, strict=True))
        return lower_kernel(parsed.tree, parsed.files, self.name, self.span, arguments, records)

    def _usable(self, headings: Sequence[KernelHeading]) -> list[KernelHeading]:
        template, name = self._name.template, headings[0].name
        usable = [heading for heading in headings if heading.template or template is None]
        if not usable:
            raise CompileError(f"`{name}` is not a template", self.span, f"call it {name}")
        if self._name.types is not None:
            return usable[:1]
        if len({len(heading.params) for heading in usable}) > 1:
            example = ", ".join(type for _, type in usable[0].params)
            raise CompileError(
                f"`{name}` is overloaded", self.span, f"name it with its types, as in {name}({example})"
            )
        return usable

    def _deduced(self, heading: KernelHeading) -> list[list[int]]:
        if self._name.types is not None:
            return []
        given = len(self._name.template or ())
        deduced = naming.deducible(heading, given)
        naming.require_complete(heading, given + len(deduced), self.span)
        return deduced

    def _fitting(self, signature: Signature) -> _Instance:
        misfits = []
        for heading in self._headings:
            try:
                instance = self._instance(heading, signature)
                instance.check(signature)
            except LaunchError as misfit:
                misfits.append(misfit)
            else:
                return instance
        raise misfits[0]

    def _instance(self, heading: KernelHeading, signature: Signature) -> _Instance:
        deduced = [naming.deduce(heading, positions, signature) for positions in self._deduced(heading)]
        is_template = bool(heading.template) and (self._name.template is not None or self._name.types is None)
        template = [*(self._name.template or ()), *deduced] if is_template else None
        address = self._name.address(heading, template, self._overloaded)
        instance = self._instances.get(address)
        if instance is None:
            by_address = heading.template or self._name.types is not None
            parsed = self._parser.export(address if by_address else heading.number)
            instance = self._instances[address] = _Instance(parsed, heading, address, self.span)
        return instance


def _declared_types(instance: _Instance) -> Iterator[ir.ArgumentType]:
    for parameter in instance.parameters:
        yield ir.ArrayType(parameter.dtype, 1) if parameter.is_pointer else ir.ScalarType(parameter.dtype)
