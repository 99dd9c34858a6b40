"""What a thread's variables held at any time, from the records that it passed."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from kraise_lab.check.watching import stored
from kraise_lab.check.watching.addresses import Addresses
from kraise_lab.check.watching.values import UNDEFINED, assembled
from kraise_lab.ir import ops
from kraise_lab.ir.forms import Alias, Fixed, Members, Opaque, Stored

UNASSIGNED = Opaque("not assigned")
_UNKNOWN = Opaque("not known")

Entry = tuple[int, ops.Record, Any]
"""A time, a record, and what it held. For an object in memory that is a snapshot, or None."""
Lookup = Callable[[ops.Name], dict[str, Entry]]
"""The latest entry for each path of a variable."""


class Trail:
    """The entries of one part of a variable. Three lists take half the memory of one of tuples."""

    __slots__ = ("held", "ops", "times")

    def __init__(self) -> None:
        self.times: list[int] = []
        self.ops: list[ops.Record] = []
        self.held: list[Any] = []


class History:
    def __init__(self) -> None:
        self.trails: dict[ops.Name, dict[str, Trail]] = {}

    def trail(self, op: ops.Record) -> Trail:
        return self.trails.setdefault(op.variable, {}).setdefault(op.path, Trail())

    def at(self, time: int) -> Lookup:
        def lookup(name: ops.Name) -> dict[str, Entry]:
            return {
                path: (trail.times[n - 1], trail.ops[n - 1], trail.held[n - 1])
                for path, trail in self.trails.get(name, {}).items()
                if (n := bisect_right(trail.times, time))
            }

        return lookup


def value_of(name: ops.Name, lookup: Lookup, addresses: Addresses) -> tuple[Any, int]:
    """And when it last changed. Its numbers are NumPy's."""
    entries = _current(lookup(name))
    if not entries:
        return UNASSIGNED, 0
    time, op, _ = entries[0]
    if isinstance(op.form, Members | Alias):
        if isinstance(op.form, Alias):
            entries, paths = _current(lookup(op.form.owner)), op.form.paths
        else:
            entries, paths = entries[1:], {path: path for path in op.form.paths}
        held = {entry[1].path: entry for entry in entries if not isinstance(entry[1].form, Members)}
        if [*paths] == [""] and paths[""] is not None and paths[""] not in held:
            return UNASSIGNED, time
        leaves = [
            (path, _leaf(held[own], addresses) if own in held else _UNKNOWN if own is None else UNDEFINED)
            for path, own in paths.items()
        ]
        times = [held[own][0] for own in paths.values() if own in held]
        return assembled(leaves, is_python=False), max([time, *times])
    if len(entries) == 1 and not op.path:
        return _leaf(entries[0], addresses), time
    leaves = [(entry[1].path, _leaf(entry, addresses)) for entry in entries]
    return assembled(leaves, is_python=True), max(entry[0] for entry in entries)


def _current(entries: dict[str, Entry]) -> list[Entry]:
    """In the order of their records, from that of the whole variable on."""
    if len(entries) < 2:
        return [*entries.values()]
    start = _recorded(entries[""]) if "" in entries else 0
    return sorted((entry for entry in entries.values() if _recorded(entry) >= start), key=_recorded)


def _recorded(entry: Entry) -> int:
    """An object in memory changes after its record, whose time it keeps."""
    time: int = entry[2][0] if isinstance(entry[1].form, Stored) else entry[0]
    return time


def _leaf(entry: Entry, addresses: Addresses) -> Any:
    _, op, held = entry
    if isinstance(op.form, Fixed):
        return op.form.value
    if isinstance(op.form, Stored):
        first = stored.extent_of(op.form)[0]
        leaves = [(part.path, stored.leaf_of(part, first, held[1])) for part in op.form.parts]
        return assembled(leaves, is_python=False)
    if op.held is None:
        return UNASSIGNED
    return held if op.form is None or held is UNDEFINED else addresses.pointer(op, held)
