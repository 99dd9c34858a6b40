"""A user's function of a launch's arguments, as in ``kernel[lambda x: len(x), 256]``."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kraise_lab.errors import LaunchError

_Parameter = inspect.Parameter


class OfArguments:
    """It takes some of a kernel's arguments by name, or all of them by position."""

    def __init__(self, what: str, function: Callable[..., Any]) -> None:
        self.what, self.function = what, function
        self._plans: dict[Sequence[str], dict[str, int] | None] = {}

    def __call__(self, names: Sequence[str], value_at: Callable[[int], Any]) -> Any:
        if names not in self._plans:
            self._plans[names] = self._plan(names)
        plan = self._plans[names]
        args = [value_at(position) for position in range(len(names))] if plan is None else []
        keywords = {name: value_at(position) for name, position in (plan or {}).items()}
        try:
            return self.function(*args, **keywords)
        except Exception as error:
            traced = "Tracer" in type(error).__name__ or "Concretization" in type(error).__name__
            raise LaunchError(
                f"the function for {self.what} failed: {type(error).__name__}: {error}".partition("\n")[0],
                hint="JAX is tracing a number that it needs; name that in static_argnums"
                if traced
                else "it can count on the `shape`, `size` and `len` of an array, and on numbers",
            ) from error

    def _plan(self, names: Sequence[str]) -> dict[str, int] | None:
        """The position of each keyword, or None to pass all by position."""
        try:
            parameters = list(inspect.signature(self.function).parameters.values())
        except (TypeError, ValueError):
            return None
        kinds = {parameter.kind for parameter in parameters}
        own = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        required = [p.name for p in own if p.default is p.empty]
        if kinds.isdisjoint({_Parameter.VAR_POSITIONAL, _Parameter.POSITIONAL_ONLY}) and {*required} <= {
            *names
        }:
            taken = names if _Parameter.VAR_KEYWORD in kinds else [p.name for p in own]
            return {name: position for position, name in enumerate(names) if name in taken}
        placed = [p.name for p in own if p.kind is not p.KEYWORD_ONLY]
        fits = len(required) <= len(names) and (
            len(names) <= len(placed) or _Parameter.VAR_POSITIONAL in kinds
        )
        # A name in another's place would get the wrong argument in silence.
        if fits and all(a == b or a not in names for a, b in zip(placed, names, strict=False)):
            return None
        raise LaunchError(
            f"the function for {self.what} takes ({', '.join(p.name for p in own)}), "
            f"and the kernel takes ({', '.join(names)})",
            hint="take some of the kernel's parameters by their names, or all of them in order",
        )

    def __repr__(self) -> str:
        return "a function of the arguments"

    def __reduce__(self) -> tuple[Any, ...]:
        from kraise_lab.runtime import pickling

        return pickle.loads, (pickling.dumps(f"the function for {self.what}", _Parts(self)),)


@dataclass(frozen=True)
class _Parts:
    """For the pickler that takes a lambda by value."""

    whole: OfArguments

    def __reduce__(self) -> tuple[Any, ...]:
        return OfArguments, (self.whole.what, self.whole.function)
