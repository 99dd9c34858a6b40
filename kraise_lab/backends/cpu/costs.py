"""Roughly how many cycles a gang takes, and which parts of a kernel its lanes had better run one by one."""

from __future__ import annotations

from collections.abc import Collection

from kraise_lab.analysis.trips import Trips
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.variation import Variation
from kraise_lab.ir import Op, Region, Space, Type, Value, ops
from kraise_lab.ir.elementary import ELEMENTARY
from kraise_lab.ir.intrinsics import INTRINSICS

_USUAL_TRIPS, _MOST_TRIPS = 16, 64
"""The first is for a loop whose count is not known until the launch."""
_RAGGEDNESS = 2.5
"""Where the data decide, the longest of a gang's loops over the mean."""
_LANES_ON = 0.75
_MISPREDICTION = 16
_CACHE_MISS = 3
"""What a lane pays for coming alone to a line that it shares with its neighbours."""
_LOCK = 30
_LENGTHY = 25
# Of one lane, when it runs alone and when it is part of a scattered access.
_ALONE: dict[type[Op], float] = {ops.Load: 0.75, ops.Store: 1, ops.Atomic: 2}
_SCATTERED: dict[type[Op], float] = {ops.Load: 1.5, ops.Store: 2.5, ops.Atomic: 3.5}
_SCALAR_OPERATION = 0.2
_ALONE_WEIGHT, _FAR_WEIGHT = 8, 32
"""The second is for an address that comes from memory, and so may miss every cache."""


def is_lengthy(name: str, type: Type) -> bool:
    """Whether it takes tens of instructions or more."""
    intrinsic = INTRINSICS[name]
    is_composite = type in intrinsic.composite_for and not intrinsic.predicate and not intrinsic.symbol
    return type.is_float and (name in ELEMENTARY or is_composite or name in ("floordiv", "mod"))


def length_of(op: Op) -> int:
    """In plain operations, leaving out what it holds."""
    is_long = isinstance(op, ops.Apply) and (
        op.may_divide_by_zero or is_lengthy(op.intrinsic, op.args[0].type)
    )
    return _LENGTHY if is_long else 1


class Costs:
    def __init__(
        self,
        body: Region,
        variation: Variation,
        trips: Trips,
        blockwide: Collection[Op],
        rare: Collection[Value],
        host: Host,
        locks: bool,
    ) -> None:
        self.variation, self._trips, self._blockwide = variation, trips, blockwide
        self.lane_by_lane: set[Op] = set()
        self._rare, self._lock = rare, _LOCK * locks
        self._width = variation.gang.width
        self._vector_operation = max(4 * self._width / host.vector_bytes, 1) / 2
        self.from_data: set[Value] = set()
        for op in list(body.walk()) * 2:  # A branch or a loop comes before what it holds.
            used = (*op.operands, *(value for region in op.regions for value in region.yields))
            if isinstance(op, ops.Access) or not self.from_data.isdisjoint(used):
                self.from_data.update(op.results)
            if isinstance(op, ops.Loop):
                carried = zip(op.params, op.initial, op.body.yields, strict=True)
                self.from_data.update(param for param, *others in carried if self.from_data & {*others})
        references = (op for op in body.walk() if isinstance(op, ops.Reference) and op.buffer)
        self._arguments = {op.result for op in references if op.buffer and op.buffer.space is Space.GLOBAL}
        self.per_thread = self._region(body)[0] / self._width

    def weights(self, region: Region, is_alone: bool = False) -> dict[Op, float]:
        """How many plain operations in a full vector each may take as long as, for one thread."""
        found: dict[Op, float] = {}
        for op in region.ops:
            found[op] = _ALONE_WEIGHT if is_alone else min(_ALONE_WEIGHT, ops.WARP_SIZE / self._width)
            found[op] *= length_of(op)
            if isinstance(op, ops.Access) and op.address.ref in self._arguments:
                is_far = not self.from_data.isdisjoint(op.address.operands)
                found[op] *= (
                    _FAR_WEIGHT
                    if is_far
                    else _ALONE_WEIGHT
                    if self.variation.elements_apart(op) is None
                    else 1
                )
            for inner in op.regions:
                found |= self.weights(inner, is_alone or op in self.lane_by_lane)
        return found

    def _region(self, region: Region) -> tuple[float, float]:
        """For the gang at its best, and for one lane alone."""
        costs = [self._op(op) for op in region.ops]
        return sum(together for together, _ in costs), sum(alone for _, alone in costs)

    def _op(self, op: Op) -> tuple[float, float]:
        if isinstance(op, ops.If | ops.Loop):
            return self._nest(op)
        if isinstance(op, ops.Access):
            return self._access(op)
        if isinstance(op, ops.WarpOp | ops.ActiveMask | ops.Print):
            return 4 * self._vector_operation, float("inf")
        if not isinstance(op, ops.Apply) or op.intrinsic in ("cast", "bitcast"):
            return 0, 0
        count = length_of(op)
        is_vector = self.variation.of(op.result).step is None
        return count * (
            self._vector_operation if is_vector else _SCALAR_OPERATION
        ), count * _SCALAR_OPERATION * (1 + op.result.type.is_float)

    def _access(self, op: ops.Access) -> tuple[float, float]:
        is_global, apart = op.address.ref in self._arguments, self.variation.elements_apart(op)
        lock = self._lock * (is_global and isinstance(op, ops.Atomic) and op.kind != "cas")
        alone = _ALONE[type(op)] * op.count + lock
        takes_turns = isinstance(op, ops.Atomic) and op.kind in ("cas", "exch", "inc", "dec")
        if apart is None or takes_turns or (apart and lock):
            return (_SCATTERED[type(op)] * op.count + lock) * self._width, alone
        together = alone * self.variation.gang.rows + self._vector_operation * max(abs(apart) / 4, 1)
        return together, alone + _CACHE_MISS * bool(apart and is_global)

    def _nest(self, op: ops.If | ops.Loop) -> tuple[float, float]:
        if op.condition in self._rare:
            return 1, 1
        (first, first_alone), (second, second_alone) = (self._region(region) for region in op.regions)
        together, alone = first + second + 1, first_alone + second_alone
        is_ragged = op.condition in self.from_data and not self.variation.of(op.condition).is_uniform
        if isinstance(op, ops.Loop):
            trips = self._trips.most(op)
            trips = max(trips, 1) if trips <= _MOST_TRIPS else _USUAL_TRIPS
            together *= trips * (_RAGGEDNESS if is_ragged else 1)
            alone = alone * trips + _MISPREDICTION * is_ragged
        elif is_ragged:
            alone = (alone + _MISPREDICTION / 2) / 2
        forms = [self.variation.of(result) for result in op.results]
        may_part = op not in self._blockwide and all(form.is_uniform or form.step is None for form in forms)
        one_by_one = (alone + 1 + len(forms)) * self._width * _LANES_ON
        if may_part and self._width > 1 and one_by_one < together:
            self.lane_by_lane.add(op)
            return one_by_one, alone
        return together, alone
