"""What a launch does where it does not say: ``kl.configure``."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from kraise_lab import backends
from kraise_lab.errors import LaunchError

Check: TypeAlias = bool | Literal["always", "warn"]

CHECK_WORDS: tuple[Literal["always", "warn"], ...] = ("always", "warn")


class Defaults(NamedTuple):
    check: Check = True
    backend: str = backends.AUTO
    controls: bool = True


current = Defaults()


def parse_check(given: Any) -> Check | None:
    if given is None or isinstance(given, bool | np.bool):
        return None if given is None else bool(given)
    if isinstance(given, str) and given in CHECK_WORDS:
        return given
    raise LaunchError(f"check cannot be {given!r}", hint='choose from True, False, "always" and "warn"')


def parse_backend(given: Any) -> str | None:
    if given is None or (isinstance(given, str) and (given == backends.AUTO or given in backends.TABLE)):
        return given
    raise LaunchError(
        f"there is no back end called {given!r}", hint=f"choose from {', '.join(backends.choices())}"
    )


def _parse_controls(given: Any) -> bool | None:
    if given is None or isinstance(given, bool | np.bool):
        return None if given is None else bool(given)
    raise LaunchError(f"controls cannot be {given!r}", hint="choose from True and False")


class Configured:
    """As a context manager, it puts back what ``configure`` changed."""

    def __init__(self, before: dict[str, Any]) -> None:
        self._before = before

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _change(self._before)

    def __repr__(self) -> str:
        return f"<defaults: {', '.join(f'{name}={value!r}' for name, value in current._asdict().items())}>"


def configure(
    *, check: Check | None = None, backend: str | None = None, controls: bool | None = None
) -> Configured:
    """Sets the defaults of the process, for good or until the end of a ``with`` block."""
    given = {
        "check": parse_check(check),
        "backend": parse_backend(backend),
        "controls": _parse_controls(controls),
    }
    changes = {name: value for name, value in given.items() if value is not None}
    restorer = Configured({name: getattr(current, name) for name in changes})
    _change(changes)
    return restorer


def _change(changes: dict[str, Any]) -> None:
    global current
    current = current._replace(**changes)
