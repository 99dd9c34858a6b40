"""What an exercise is: a function from a size and a random generator to a launch and its right result."""

from __future__ import annotations

import contextlib
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.check.report import WARNING_KINDS
from kraise_lab.course.budget import Budget
from kraise_lab.errors import KraiseError, LaunchError
from kraise_lab.runtime.defaults import Defaults
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.settings import Wishes, parse_wishes, settled

Size: TypeAlias = int | tuple[int, ...]
CaseMaker: TypeAlias = Callable[[Any, np.random.Generator], "Case"]


class ExerciseError(KraiseError):
    """There is no such exercise, or its definition is at fault. It is never the answer's fault."""


@dataclass(frozen=True)
class Attempt:
    """What a judge sees of an answer that has passed everything else at one size."""

    launch: Launch
    args: tuple[Any, ...]
    results: tuple[Mapping[str, Any], ...]
    """For each of several orders of the threads, the final value of each of the case's arguments."""
    order_may_matter: bool = True
    """False if the check has shown that every order of the threads gives the same bits."""


@dataclass(frozen=True)
class Case:
    """One launch. A kernel takes those of ``args`` that it names, so one case serves both languages."""

    args: Mapping[str, Any]
    _: KW_ONLY
    expect: Mapping[str, Any] = field(default_factory=dict)
    grid: Any = None
    block: Any = None
    ndrange: Any = None
    shared_bytes: int = 8192
    """An answer cannot choose its launch, so there is room for one that uses dynamic shared memory."""
    scratch: tuple[str, ...] = ()
    """Arrays that may be written, and are not compared. Any other outside ``expect`` must stay as it is."""
    budget: Budget = field(default_factory=Budget)
    judge: Callable[[Attempt], str | None] | None = None
    """Gives what is wrong, or None."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scratch", _texts(self.scratch))
        for name, value in self.args.items():
            if value is None or isinstance(value, list | str | Mapping | range):
                kind = type(value).__name__
                raise ExerciseError(f"`{name}` is a {kind}, and an argument is a NumPy array or a number")
        if not isinstance(self.budget, Budget):
            raise ExerciseError("`budget` must be a Budget")
        for name in [*self.expect, *self.scratch]:
            if not isinstance(self.args.get(name), np.ndarray):
                raise ExerciseError(f"`{name}` is to be written, but is not an array in the case's args")
        if not self.expect and self.judge is None:
            raise ExerciseError("a case needs `expect` or `judge`, or an empty kernel would pass")
        try:
            settled(self.wishes, Defaults())
        except LaunchError as error:
            raise ExerciseError(f"the case's launch is illegal: {error}") from None

    @property
    def wishes(self) -> Wishes:
        return parse_wishes(self.grid, self.block, self.ndrange, self.shared_bytes, "auto", check=True)


@dataclass(frozen=True)
class Exercise:
    name: str
    task: str
    sizes: tuple[Size, ...]
    """Smallest first."""
    make_case: CaseMaker = field(repr=False)
    hints: tuple[str, ...] = ()
    failing_warnings: tuple[str, ...] = ()
    banned: tuple[str, ...] = ()
    file: str | None = None
    home: Path | None = None
    """Of an instructor's exercise: the file that it was loaded from, and the folder that its code runs in."""

    def case(self, size: Size, seed: int = 0) -> Case:
        """The same size and seed always give the same case."""
        generator = np.random.default_rng([seed, *_extents(size)])
        try:
            with working_in(self.home):
                case = self.make_case(size, generator)
        except Exception as error:
            raise self.at_fault(size, error) from error
        if not isinstance(case, Case):
            raise ExerciseError(f"the exercise {self.name} must return a Case")
        return case

    def at_fault(self, size: Size, cause: Exception) -> ExerciseError:
        kind = "" if isinstance(cause, KraiseError) else f"{type(cause).__name__}: "
        return ExerciseError(f"the exercise {self.name} is itself at fault, at size {size}: {kind}{cause}")


@contextlib.contextmanager
def working_in(home: Path | None) -> Iterator[None]:
    """An exercise may read and import the files beside it, and an answer may not."""
    if home is None:
        yield
        return
    entries = [] if str(home) in sys.path else [str(home)]
    sys.path += entries
    try:
        with contextlib.chdir(home):
            yield
    finally:
        sys.path[:] = [entry for entry in sys.path if entry not in entries]


def exercise(
    *,
    sizes: Iterable[Size],
    hints: Sequence[str] = (),
    failing_warnings: Sequence[str] = (),
    banned: Sequence[str] = (),
) -> Callable[[CaseMaker], Exercise]:
    """Makes an exercise of a function ``(size, rng) -> Case``, whose docstring is the task.

    Every error of the checker fails an answer, and so do the kinds in ``failing_warnings``.
    ``banned`` has names that an answer may not use, or patterns such as ``atomic*``.
    """
    ordered = tuple(sorted(sizes, key=lambda size: math.prod(_extents(size))))
    if not ordered:
        raise ExerciseError("an exercise needs at least one size")
    for kind in _texts(failing_warnings):
        if kind not in WARNING_KINDS:
            raise ExerciseError(
                f"{kind!r} is no kind of warning", hint=f"they are {', '.join(WARNING_KINDS)}"
            )

    def define(make_case: CaseMaker) -> Exercise:
        task = " ".join((inspect.getdoc(make_case) or "").split())
        rules = _texts(hints), _texts(failing_warnings), _texts(banned)
        return Exercise(make_case.__name__, task, ordered, make_case, *rules)

    return define


def _texts(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _extents(size: Size) -> list[int]:
    try:
        extents = [operator.index(extent) for extent in (size if isinstance(size, tuple) else (size,))]
        if min(extents) >= 0:
            return extents
    except (TypeError, ValueError):
        pass
    raise ExerciseError(f"a size is a whole number or a tuple of them, and this is {size!r}")
