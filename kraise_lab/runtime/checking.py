"""The checker, as launches use it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kraise_lab import gpu
from kraise_lab.ir import Geometry
from kraise_lab.ir.launch import WIDEST_ACCESS
from kraise_lab.runtime.allocations import Placement, Placements
from kraise_lab.runtime.arguments import Item
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.settings import seed_of

if TYPE_CHECKING:
    from kraise_lab.check import Report
    from kraise_lab.check.trace import Execution


def placement_of(arg: Any, item: Item) -> Placement | None:
    """Of an argument on the device, unless it is aligned and written. One on the host is copied to be so."""
    if isinstance(arg, DeviceArray):
        if not (arg.skew or arg.allocation.gaps):
            return None
        placement = Placement(arg.skew, arg.allocation.gaps_in(arg.memory))
    else:
        placement = Placement(item.pointer % WIDEST_ACCESS if isinstance(item, gpu.DeviceView) else 0)
    return placement if any(placement) else None


def placements_of(args: Sequence[Any], items: Sequence[Item]) -> Placements:
    return tuple((n, found) for n, found in enumerate(map(placement_of, args, items)) if found)


def recorded(
    binding: Binding, geometry: Geometry, items: Sequence[Item], args: Sequence[Any], schedule: int | None
) -> Execution:
    """Of the program with records. A block runs alone, unless it may see others or there is a schedule."""
    from kraise_lab.check.sampling import blocks_are_independent
    from kraise_lab.check.trace import Execution

    schedule = seed_of(schedule)
    program, plain = (
        binding.template.lower(binding.signature, records=True),
        None if schedule is None else binding.program,
    )
    undefined = unwritten(binding, placements_of(args, items))
    execution = Execution(
        program, geometry, binding.host_values(items), schedule, undefined=undefined, plain=plain
    )
    return execution if schedule is None and blocks_are_independent(program) else execution.as_simulated()


def check(
    binding: Binding, geometry: Geometry, items: Sequence[Item], placements: Placements = (), **options: Any
) -> Report:
    from kraise_lab.check import check_launch

    undefined = unwritten(binding, placements)
    skews = {n: placement.skew for n, placement in _placed(binding, placements) if placement.skew}
    values = binding.host_values(items)
    return check_launch(binding.program, geometry, values, undefined=undefined, skews=skews, **options)


def unwritten(binding: Binding, placements: Placements) -> dict[int, Any]:
    """By position, the bytes of each device array that nothing has written."""
    return {n: placement.gaps for n, placement in _placed(binding, placements) if placement.gaps}


def _placed(binding: Binding, placements: Placements) -> Placements:
    return tuple(pair for pair in placements if pair[0] in binding.arrays and pair[0] not in binding.staged)


def check_before_running(
    binding: Binding,
    geometry: Geometry,
    items: Sequence[Item],
    placements: Placements = (),
    whole: bool = False,
    **options: Any,
) -> Report:
    """A short check, or with ``whole`` one of every block, however long that takes."""
    budget = math.inf if whole else None
    return check(binding, geometry, items, placements, budget=budget, sample=not whole, **options)
