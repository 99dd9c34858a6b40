"""A hand-written backward kernel, and where each of its arguments comes from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np

from kraise_lab.analysis.references import read_params
from kraise_lab.errors import LaunchError
from kraise_lab.runtime import sizing
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.functional import Launchable, position_of
from kraise_lab.runtime.of_arguments import OfArguments
from kraise_lab.runtime.template import Template
from kraise_lab.runtime.wording import kind_of

_KEYWORDS = ("backward", "cotangents", "gradients", "backward_args")
_EXAMPLE = 'backward=launch, cotangents={"y": "dy"}, gradients={"x": "dx"}'


class Source(NamedTuple):
    """Of one argument of the backward kernel."""

    kind: Literal["cotangent", "zeros", "before", "after", "either", "function", "value"]
    of: Any
    """A position among the forward kernel's parameters, or else the function or the value."""


@dataclass(frozen=True)
class Mappings:
    """From positions among the forward kernel's parameters to those among the backward kernel's."""

    forward: Template
    backward: Template
    cotangents: Mapping[int, int]
    gradients: Mapping[int, int]

    @classmethod
    def parse(cls, forward: Template, backward: Template, cotangents: object, gradients: object) -> Mappings:
        def positions(keyword: str, given: object, example: str) -> dict[int, int]:
            if not (isinstance(given, Mapping) and given):
                raise LaunchError(
                    f"`{keyword}` is {'empty' if isinstance(given, Mapping) else kind_of(given)}, "
                    f"and must map parameters of {forward.name} to those of {backward.name}",
                    hint=f"write {keyword}={example}",
                )
            found = {
                position_of(forward, a, keyword): position_of(backward, b, keyword) for a, b in given.items()
            }
            if len({*found.values()}) < len(found):
                raise LaunchError(f"`{keyword}` gives one parameter of {backward.name} two meanings")
            return found

        return cls(
            forward,
            backward,
            positions("cotangents", cotangents, '{"y": "dy"}'),
            positions("gradients", gradients, '{"x": "dx"}'),
        )

    def check_forward(self, binding: Binding) -> None:
        for keyword, positions in (("cotangents", self.cotangents), ("gradients", self.gradients)):
            for parameter in (binding.parameters[position] for position in positions):
                if not is_inexact(parameter.dtype):
                    problem = f"holds {parameter.dtype}, and so has no derivative"
                elif keyword == "cotangents" and not parameter.written:
                    problem = f"is no output of {self.forward.name}"
                else:
                    continue
                raise LaunchError(f"`{keyword}` names `{parameter.name}`, which {problem}")

    def check_backward(self, binding: Binding) -> None:
        for parameter in (binding.parameters[position] for position in self.gradients.values()):
            if not parameter.written:
                raise LaunchError(
                    f"`gradients` names `{parameter.name}`, which {self.backward.name} never writes"
                )


def is_inexact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype == ml_dtypes.bfloat16


def is_read(binding: Binding, position: int) -> bool:
    """Whether the results may depend on what an argument holds, other than by leaving it as it is."""
    return position not in binding.arrays or not binding.compiled or position in read_params(binding.program)


class Backward:
    def __init__(self, forward: Template, launch: Launchable, mappings: Mappings, given: object) -> None:
        if not isinstance(given, Mapping | None):
            raise LaunchError(f"`backward_args` is {kind_of(given)}, and must be a dict")
        self.launch, self.mappings, self._forward = launch, mappings, forward
        kernel = launch.kernel
        # One that is both starts as the cotangent, and the kernel turns it into the gradient in place.
        sources = {at: Source("zeros", of) for of, at in mappings.gradients.items()}
        sources |= {at: Source("cotangent", of) for of, at in mappings.cotangents.items()}
        for name, value in (given or {}).items():
            if (at := position_of(kernel, name, "backward_args")) in sources:
                raise LaunchError(f"`backward_args` gives `{name}`, which is a cotangent or a gradient")
            sources[at] = self._given(name, value)
        self._sources = [sources.get(at) or self._by_name(at) for at in range(len(kernel.own_names))]

    @classmethod
    def parse(cls, forward: Template, keywords: Mapping[str, Any]) -> Backward | None:
        """From the keywords of ``as_jax`` or ``as_torch``."""
        for name in keywords.keys() - _KEYWORDS:
            raise LaunchError(f"there is no option `{name}`", hint=f"a backward kernel takes {_EXAMPLE}")
        parts = [keywords.get(name) for name in _KEYWORDS]
        if all(part is None for part in parts):
            return None
        if isinstance(whole := parts[0], tuple | list) and len(whole) in (3, 4):
            if any(part is not None for part in parts[1 : len(whole)]):
                raise LaunchError("`backward` has its mappings already, and they are given again")
            parts[: len(whole)] = whole
        launch, cotangents, gradients, given = parts
        if not isinstance(launch, Launchable):
            raise LaunchError(
                f"`backward` is {kind_of(launch)}, and must be a launch, as in kernel[blocks, threads]",
                hint=f"write {_EXAMPLE}",
            )
        return cls(forward, launch, Mappings.parse(forward, launch.kernel, cotangents, gradients), given)

    def _given(self, name: str, value: Any) -> Source:
        if isinstance(value, str):
            other, _, when = value.partition(" ")
            position = position_of(
                self._forward, other if when in ("before", "after") else value, "backward_args"
            )
            return Source("before" if when == "before" else "after" if when else "either", position)
        return (
            Source("function", OfArguments(f"`{name}`", value)) if callable(value) else Source("value", value)
        )

    def _by_name(self, at: int) -> Source:
        kernel, forward = self.launch.kernel, self._forward
        name, usual = kernel.own_names[at], (kernel.py_func and kernel.py_func.__defaults__) or ()
        if name in forward.parameter_names:
            return Source("either", forward.parameter_names.index(name))
        if (from_end := len(kernel.own_names) - at) <= len(usual):
            return Source("value", usual[-from_end])
        raise LaunchError(
            f"{kernel.name} takes `{name}`, which is no cotangent, no gradient, and no parameter of "
            f"{forward.name}({', '.join(forward.parameter_names)})",
            hint=f'write backward_args={{"{name}": ...}} with the name of such a parameter, a value, '
            "(shape, dtype) for scratch, or a function of the shapes, as in lambda x: x.size",
        )

    def sources(self, binding: Binding, args: Sequence[Any]) -> list[Source]:
        """For one call of the forward kernel. None is a function or an ``either``."""
        self.mappings.check_forward(binding)
        return [self._settled(at, source, binding, args) for at, source in enumerate(self._sources)]

    def _settled(self, at: int, source: Source, binding: Binding, args: Sequence[Any]) -> Source:
        kind, of = source
        if kind == "function":
            return Source("value", sizing.evaluated(of, self._forward, args))
        if kind not in ("either", "after"):
            return source
        if of not in binding.written:
            return Source("before", of)
        if kind == "either" and of in self.mappings.gradients and is_read(binding, of):
            name, other = self.launch.kernel.own_names[at], binding.parameters[of].name
            raise LaunchError(
                f"{self._forward.name} changes `{other}` in place, so it is not clear which of its values "
                f"{self.launch.kernel.name} takes as `{name}`",
                hint=f'write backward_args={{"{name}": "{other} before"}}, or "{other} after"',
            )
        return Source("after", of)

    def no_gradient(self, position: int, remedy: str) -> LaunchError:
        name = self._forward.parameter_names[position]
        return LaunchError(
            f"the derivative by `{name}` is asked for, and {self.launch.kernel.name} gives none",
            hint=f"add `{name}` to `gradients`, or pass {remedy.format(name)}",
        )

    def no_cotangent(self, position: int, remedy: str) -> LaunchError:
        name = self._forward.parameter_names[position]
        return LaunchError(
            f"the result depends on `{name}`, and {self.launch.kernel.name} takes no cotangent for it",
            hint=f"add `{name}` to `cotangents`, or use {remedy.format(name)}",
        )
