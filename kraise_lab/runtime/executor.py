"""Running a launch in place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.backends import Choice
from kraise_lab.runtime.allocations import Placements
from kraise_lab.runtime.arguments import BUT_OWNERSHIP, accept, fingerprint
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.checking import placement_of
from kraise_lab.runtime.scalars import INT64_MAX
from kraise_lab.runtime.settings import Settings
from kraise_lab.runtime.specialisation import Specialisation, specialisation_of
from kraise_lab.runtime.template import Template

if TYPE_CHECKING:
    from kraise_lab.check import Report

_PLAIN_SCALARS = frozenset({float, np.bool, np.float32, np.float64, np.int32, np.int64})


def run(
    template: Template,
    settings: Settings,
    args: Sequence[Any],
    stream: int,
    check: bool,
    report: Report | None = None,
) -> str | None:
    specialisation, items, placements = _specialised(template, settings, args, check)
    return specialisation.run(args, items, stream, check, placements, report)


def choice(template: Template, settings: Settings, args: Sequence[Any]) -> Choice:
    specialisation, items, _ = _specialised(template, settings, args, False)
    return specialisation.choice(specialisation.binding.values(items))


def binding_of(template: Template, settings: Settings, args: Sequence[Any]) -> Binding:
    return _specialised(template, settings, args, bool(settings.check))[0].binding


def _specialised(
    template: Template, settings: Settings, args: Sequence[Any], check: bool
) -> tuple[Specialisation, list[Any], Placements]:
    """Every launch comes through here, so the fingerprints of the common arguments are written out."""
    items = list(args)
    key: list[object] = [settings]
    placements: Placements = ()
    for position, item in enumerate(args):
        kind = type(item)
        if kind is np.ndarray:
            key.append((item.dtype, item.shape, item.strides, item.flags.num & BUT_OWNERSHIP))
        elif kind in _PLAIN_SCALARS:
            key.append(kind)
        elif kind is int and -INT64_MAX <= item <= INT64_MAX:
            items[position] = np.int64(item)
            key.append(np.int64)
        else:
            items[position] = item = accept(template.parameter_names[position], item)
            key.append(fingerprint(item))
            if placement := placement_of(args[position], item):
                placements += ((position, placement),)
    return specialisation_of(template, settings, tuple(key), items, check), items, placements
