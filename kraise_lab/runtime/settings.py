"""What a user says about a launch before giving any argument."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.hardware.gpus import check_geometry
from kraise_lab.ir import Dim3, Geometry
from kraise_lab.runtime.defaults import Check, Defaults, parse_backend, parse_check
from kraise_lab.runtime.of_arguments import OfArguments
from kraise_lab.runtime.wording import kind_of

_SETTINGS_KEPT = 1024
_SIZES = {
    "grid": "the grid",
    "block": "the block",
    "ndrange": "the ndrange",
    "shared_bytes": "the size of dynamic shared memory",
}


class Settings(NamedTuple):
    """Either a grid and a block, or a range of items and perhaps a block."""

    grid: Dim3 | None
    block: Dim3 | None
    ndrange: Dim3 | None
    shared_bytes: int
    backend: str
    whole_blocks: bool = False
    """As in Numba's ``forall``: the threads past the range exist, and the kernel guards against them."""
    check: Check = True

    @property
    def is_empty(self) -> bool:
        return self.ndrange is not None and 0 in self.ndrange


class Wishes(NamedTuple):
    """Settings as they were given: None stands for the default, which may yet change."""

    grid: Dim3 | None
    block: Dim3 | None
    ndrange: Dim3 | None
    shared_bytes: int
    backend: str | None
    whole_blocks: bool
    check: Check | None
    functions: tuple[tuple[str, OfArguments], ...] = ()
    """Of the arguments, for the sizes that are left out above."""

    def keywords(self) -> dict[str, Any]:
        """For ``parse_wishes``."""
        return dict(zip(self._fields, self[:-1], strict=False)) | dict(self.functions)

    def with_sizes(self, sizes: Sequence[Any]) -> Wishes:
        """In place of the functions, what they gave."""
        fields: list[Any] = [*self[:-1], ()]
        for (field, _), size in zip(self.functions, sizes, strict=True):
            parsed = integer(_SIZES[field], size) if field == "shared_bytes" else _dimensions(field, size)
            fields[self._fields.index(field)] = parsed
        return Wishes._make(fields)


@functools.lru_cache(_SETTINGS_KEPT)
def settled(wishes: Wishes, defaults: Defaults) -> Settings:
    check = defaults.check if wishes.check is None else wishes.check
    settings = Settings(*wishes[:4], wishes.backend or defaults.backend, wishes.whole_blocks, check)
    _check_limits(settings)
    return settings


def parse_wishes(
    grid: object,
    block: object,
    ndrange: object,
    shared_bytes: object,
    backend: object = None,
    whole_blocks: bool = False,
    check: object = None,
) -> Wishes:
    if ndrange is None and (grid is None or block is None):
        raise LaunchError(
            "a launch needs a grid and a block, or an ndrange",
            hint="write kernel[blocks, threads](...), or kernel.launch(ndrange=n)(...)",
        )
    if ndrange is not None and grid is not None:
        raise LaunchError(
            "a launch takes a grid or an ndrange, not both", hint="the ndrange decides the grid"
        )
    functions: tuple[tuple[str, OfArguments], ...] = ()
    if callable(grid) or callable(block) or callable(ndrange) or callable(shared_bytes):
        sizes = grid, block, ndrange, shared_bytes
        functions = tuple(
            (field, size if isinstance(size, OfArguments) else OfArguments(what, size))
            for (field, what), size in zip(_SIZES.items(), sizes, strict=True)
            if callable(size)
        )
        grid, block, ndrange = (None if callable(size) else size for size in sizes[:3])
        shared_bytes = 0 if callable(shared_bytes) else shared_bytes
    return Wishes(
        None if grid is None else _dimensions("grid", grid),
        None if block is None else _dimensions("block", block),
        None if ndrange is None else _dimensions("ndrange", ndrange),
        integer(_SIZES["shared_bytes"], shared_bytes),
        parse_backend(backend),
        whole_blocks,
        parse_check(check),
        functions,
    )


def _check_limits(settings: Settings) -> None:
    """Refuses what no GPU takes, whatever the kernel. An empty range is legal, and runs nothing."""
    if settings.ndrange and min(settings.ndrange) < 0:
        raise LaunchError(f"the ndrange is {min(settings.ndrange)} along one axis, and must not be negative")
    one = (1, 1, 1)
    ndrange = settings.ndrange and (None if settings.is_empty else settings.ndrange)
    check_geometry(Geometry(settings.grid or one, settings.block or one, ndrange, settings.shared_bytes))


def _dimensions(what: str, given: object) -> Dim3:
    if type(given) is int and given.bit_length() <= 64:
        return given, 1, 1
    if isinstance(given, np.ndarray):
        given = given.tolist()
    sizes = given if isinstance(given, tuple | list) else [given]
    if not 1 <= len(sizes) <= 3:
        raise LaunchError(f"the {what} has {len(sizes)} dimensions, and must have one, two or three")
    x, y, z = *(integer(f"the {what}'s size", size) for size in sizes), *[1] * (3 - len(sizes))
    return x, y, z


def integer(what: str, given: Any) -> int:
    if type(given) is int and given.bit_length() <= 64:
        return given
    if isinstance(given, float | np.floating):
        raise LaunchError(
            f"{what} is the float {given}, and must be an integer",
            hint="divide with // or round with math.ceil, as in (n + threads - 1) // threads",
        )
    try:
        number = None if isinstance(given, bool | np.bool) else operator.index(given)
    except TypeError:
        number = None
    if number is None:
        traced = "Tracer" in type(given).__name__
        hint = "JAX is tracing it; compute it from shapes, or name it in static_argnums" if traced else None
        raise LaunchError(f"{what} must be an integer, and is {kind_of(given)}", hint=hint)
    if number.bit_length() > 64:
        raise LaunchError(f"{what} is an integer of {number.bit_length()} bits, and the limit is 64")
    return number


def seed_of(schedule: Any) -> int | None:
    return None if schedule is None else natural("the schedule's seed", schedule)


def natural(what: str, given: Any) -> int:
    if (number := integer(what, given)) < 0:
        raise LaunchError(f"{what} is {number}, and must not be negative")
    return number
