"""The block, the step and the thread that the Timeline opens on, and why."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.check.timeline import Moment
from kraise_lab.check.trace import Execution
from kraise_lab.check.witness import BarrierWitness, RaceWitness, UndefinedWitness
from kraise_lab.check.words import index_at
from kraise_lab.check.writers import Writers, writers_of
from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array, Geometry
from kraise_lab.simulate.threads import unravel
from kraise_lab.view import words
from kraise_lab.view.run import Run

if TYPE_CHECKING:
    from kraise_lab.check import Finding

_MOST_NUMBERED = 1 << 22
_PRIME = 2**31 - 1


@dataclass(frozen=True)
class Opening:
    block: int = 0
    moment: Moment | None = None
    why: str = ""


def opening_of(run: Run, execution: Execution) -> Opening:
    """An error comes before a wrong result, and that before a warning."""
    findings = run.report.findings if run.report else ()
    found = next(filter(None, (_at_finding(finding, run.geometry) for finding in findings)), None)
    comparisons = run.result.comparisons if run.result else ()
    for expectation, comparison in zip(run.expectations, comparisons, strict=False):
        if comparison.mismatches and not (found and run.has_errors):
            source = source_of(run, expectation.pick, comparison.mismatches[0].index)
            if source is None:
                name = words.clip(expectation.name, 60)
                return Opening(why=f"`{name}` is wrong, but it is no one element that a thread writes.")
            position, index = source
            element = words.indexed(run.inputs.names[position], index)
            flat = np.ravel_multi_index(index, run.inputs.values[position].shape)
            writers = writers_of(execution, position, index_in(execution, position, int(flat)))
            return _at_writer(writers, f"`{element}`", run.geometry)
    return found or Opening()


def index_in(execution: Execution, position: int, flat: int) -> tuple[int, ...]:
    """C++ sees every array as flat."""
    return tuple(map(int, np.unravel_index(flat, execution.args[position].shape)))


def _at_finding(finding: Finding, geometry: Geometry) -> Opening | None:
    witness, why = finding.witness, f"It opens on the block and the thread of the `{finding.kind}` finding."
    if isinstance(witness, BarrierWitness):
        moments = (Moment(group.span, group.ranks[0], group.iterations) for group in witness.waiting)
        return Opening(words.ravel(witness.block, geometry.grid), next(moments, None), why)
    holder = witness.second if isinstance(witness, RaceWitness) else witness
    site = getattr(holder, "site", None)
    if isinstance(holder, UndefinedWitness):
        site = holder.read if holder.element and holder.element.space != "local" else holder.use
    if site is None:
        return None
    moment = Moment(site.span, site.thread.rank, site.iterations)
    return Opening(words.ravel(site.thread.block, geometry.grid), moment, why)


def _at_writer(writers: Writers, element: str, geometry: Geometry) -> Opening:
    first, writer = f"{element}, the first wrong element", writers.last or writers.nearest
    if writers.last is None:
        why = f"No thread writes {first}."
        if not writers.is_complete:
            why = f"The search for who writes {first}, ran out of time."
        why += " It opens on the nearest write that was found." * bool(writer)
        return Opening(writer.block, writer.moment, why) if writer else Opening(why=why)
    writer = writers.last
    thread = words.coordinates(unravel(writer.moment.rank, geometry.block), geometry.block)
    verb = "atomically updates" if writer.is_atomic else "writes"
    why = f"It opens where thread {thread} {verb} {first}."
    if writers.blocks > 1 and writers.is_complete:
        why += f" This is the last of {writers.blocks:,} blocks to write it"
        why += ", and the fault may be in any of them." if writer.is_atomic else "."
    elif writers.blocks > 1 or (writer.is_atomic and not writers.is_complete):
        why += (
            f" Other blocks {'do' if writers.blocks > 1 else 'may do'} so too, and the fault may be theirs."
        )
    return Opening(writer.block, writer.moment, why)


def source_of(
    run: Run, pick: Callable[[Sequence[Any]], Any], index: tuple[int, ...]
) -> tuple[int, tuple[int, ...]] | None:
    """The argument and the index behind an item of what is compared, unless it is computed from several."""
    values = run.inputs.values
    arrays = {n: values[n] for n in run.written.values()}
    picked = _picked(pick, values)
    for position, array in arrays.items():
        if picked is array:
            return position, index[: array.ndim]
    for position, array in arrays.items():
        if isinstance(picked, np.ndarray) and np.may_share_memory(picked, array):
            byte = picked.ctypes.data - array.ctypes.data + sum(map(int.__mul__, index, picked.strides))
            return position, index_at(byte, array.shape, array.strides)
    # A copy, such as `out[0]`: the expression is tried on the elements' numbers, in two numberings.
    for position, array in arrays.items():
        if array.size <= _MOST_NUMBERED:
            numbers = np.arange(1, array.size + 1).reshape(array.shape)
            plain, scrambled = (
                _item(_picked(pick, [*values[:position], table, *values[position + 1 :]]), index)
                for table in (numbers, _scrambled(numbers))
            )
            if plain and 0 < plain <= array.size and scrambled == _scrambled(plain):
                return position, tuple(map(int, np.unravel_index(plain - 1, array.shape)))
    return None


def _scrambled(numbers: Any) -> Any:
    return (numbers * numbers + 1) % _PRIME * 1_000_003 % _PRIME


def _picked(pick: Callable[[Sequence[Any]], Any], values: Sequence[Any]) -> Any:
    try:
        with np.errstate(all="ignore"):
            return pick(values)
    except LaunchError:
        return None


def _item(picked: Any, index: tuple[int, ...]) -> int | None:
    array: Array = np.asarray(picked)
    fits = array.ndim == len(index) and all(map(int.__lt__, index, array.shape))
    return int(array[index]) if fits and array.dtype.kind in "iu" else None
