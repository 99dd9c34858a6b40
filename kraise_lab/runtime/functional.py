"""What ``as_jax`` and ``as_torch`` share: a launch as a function that returns its outputs."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from kraise_lab.errors import LaunchError
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.settings import Settings, Wishes
from kraise_lab.runtime.template import Template


@runtime_checkable
class Launchable(Protocol):
    """A ``Launch``, which is above this module."""

    kernel: Template
    wishes: Wishes

    @property
    def settings(self) -> Settings: ...

    def __call__(self, /, *args: Any) -> None: ...

    def replace(self, **changes: Any) -> Launchable: ...

    def spread(
        self, args: Sequence[Any], keywords: Mapping[str, Any] | None = None
    ) -> tuple[Launchable, tuple[Any, ...]]: ...


def as_function(
    kernel: Template, outputs: object, results: Callable[[Sequence[Any], Outputs], Sequence[Any]]
) -> Callable[..., Any]:
    """With the kernel's name and parameters. ``results`` takes one argument for each of those."""
    wanted = Outputs(kernel, outputs)

    def function(*args: Any, **keywords: Any) -> Any:
        args = kernel.positional(args, keywords)
        wanted.refuse_bare_shapes(args)
        chosen = results(args, wanted)
        return chosen[0] if isinstance(outputs, str) else tuple(chosen)

    function.__name__ = function.__qualname__ = kernel.name
    function.__doc__ = kernel.__doc__
    # With the parameters' names, jit's static_argnames works.
    function.__signature__ = _signature(kernel)  # type: ignore[attr-defined]
    return function


def _signature(kernel: Template) -> inspect.Signature | None:
    if kernel.py_func:
        return inspect.signature(kernel.py_func)
    try:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in kernel.parameter_names])
    except ValueError:  # C++ allows names that Python does not, such as `in` and `lambda`.
        return None


class Outputs:
    """The arrays that a function returns: by default, all that the kernel may write."""

    def __init__(self, kernel: Template, given: object) -> None:
        names = given if isinstance(given, tuple | list) else [given]
        self._kernel = kernel
        self._named = None if given is None else [position_of(kernel, name, "outputs") for name in names]

    def refuse_bare_shapes(self, args: Sequence[Any]) -> None:
        """The compiler would take one for a tuple of numbers, and blame the kernel."""
        for position in self._named or ():
            if isinstance(shape := args[position], tuple) and all(isinstance(n, int) for n in shape):
                raise LaunchError(
                    f"argument `{self._kernel.parameter_names[position]}` is a shape with no dtype",
                    hint=f"give an output as (shape, dtype), as in ({tuple(shape)}, np.float32)",
                )

    def positions(self, binding: Binding) -> Sequence[int]:
        for position in self._named or ():
            if position not in binding.arrays:
                name = binding.parameters[position].name
                raise LaunchError(f"`outputs` names `{name}`, which is a scalar: a kernel writes only arrays")
        return binding.written if self._named is None else self._named


def position_of(kernel: Template, name: object, keyword: str) -> int:
    kernel.refresh()
    if not isinstance(name, str) or name not in kernel.parameter_names:
        close = difflib.get_close_matches(str(name), kernel.parameter_names, n=1)
        raise LaunchError(
            f"`{keyword}` takes names of parameters, and {name!r} is not one of "
            f"{kernel.name}({', '.join(kernel.parameter_names)})",
            hint=f"did you mean {close[0]!r}?" if close else None,
        )
    return kernel.parameter_names.index(name)


def refuse_blank_inputs(binding: Binding, positions: Iterable[int]) -> None:
    """Of the arguments that were given by shape alone, and so hold zeros."""
    for position in positions:
        if position not in binding.written:
            raise LaunchError(
                f"argument `{binding.parameters[position].name}` is only a shape, "
                f"and {binding.template.name} does not write it",
                hint="only an output may be given by its shape and dtype",
            )
