"""Which bytes of its arguments a launch may write."""

from __future__ import annotations

from kraise_lab.analysis.intervals import Interval, hull
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.references import referents
from kraise_lab.ir import Buffer, Program, Type, ops

_ANYWHERE = Interval.of(Type.I64)


def written_bytes(program: Program, ranges: Ranges) -> dict[Buffer, Interval]:
    """From each buffer's first element. An access that is out of bounds is taken to touch nothing."""
    found: dict[Buffer, Interval] = {}
    for op in program.body.walk():
        if isinstance(op, ops.Store | ops.Atomic):
            own = _reach(op, ranges)
            for buffer in referents(program)[op.address.ref]:
                found[buffer] = own.join(found.get(buffer, own))
    return found


def _reach(op: ops.Access, ranges: Ranges) -> Interval:
    low, high = ranges.at(op, op.address.offset)
    for subscript in op.address.subscripts:
        index = ranges.at(op, subscript.index)
        if subscript.extent and index.low < 0:
            index = Interval(0, ranges.at(op, subscript.extent).high)
        steps = (a * b * op.address.unit for a in index for b in ranges.at(op, subscript.stride))
        least, most = hull(*map(Interval.at, steps))
        low, high = low + least, high + most
    reach = Interval(low, high + op.element.size * op.count - 1)
    return reach if reach.within(_ANYWHERE) else _ANYWHERE  # It could wrap.
