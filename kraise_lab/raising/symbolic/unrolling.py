"""When a short loop is better written out, judged from one evaluation of its body."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.ir import Op, Space, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import linear
from kraise_lab.raising.algebra.tensors import Loop, State, Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import Axis, Const, Term, is_op, reads_in, walk
from kraise_lab.raising.symbolic.carrying import Carrying
from kraise_lab.raising.symbolic.memory import Memory, Touch
from kraise_lab.raising.symbolic.storage import Plane, Storage

_IRREGULAR = ("shl", "shr", "pow")
_SOLITARY = (*ops.PURE, ops.Access, ops.Assert, ops.Print, ops.If, ops.Loop)


def is_solitary(operations: Iterable[Op]) -> bool:
    """Whether they neither meet other threads nor order memory."""
    return all(isinstance(op, _SOLITARY) for op in operations)


def walk_of_registers(facts: LoopFacts, storage: Storage) -> int:
    """The trips that a walk through a short local array makes at most, as that of an insertion does.

    Written out, it has constant indices, even though its data decide where it stops.
    """
    lengths = [plane.length for plane in storage.written_in(facts.operations) if plane.space is Space.LOCAL]
    is_short = max(lengths, default=0) <= costs.MOST_CASES
    return max(lengths, default=0) if is_short and is_solitary(facts.operations) and not _inner(facts) else 0


def planes_in_registers(memory: Memory) -> list[Plane]:
    """The local arrays whose elements each have a formula of their own."""

    def is_set_one_by_one(tensor: Tensor, stores: int) -> bool:
        if not (stores and isinstance(tensor, Update)):
            return not stores
        is_own = isinstance(tensor.index[-1], Const) and tensor.value.data
        return is_own and is_set_one_by_one(tensor.base, stores - 1)

    local = [plane for plane in memory.written if plane.space is Space.LOCAL]
    return [p for p in local if is_set_one_by_one(memory[p], min(p.length, costs.FEW_REGISTERS))]


def simplifies_indices(touched: Sequence[Touch], counter: Axis, in_registers: Sequence[Plane]) -> bool:
    places = [touch.place for touch in touched if counter in touch.place.index.free]
    return any(place.plane in in_registers or _is_irregular(place.index, counter) for place in places)


def _is_irregular(index: Term, counter: Axis) -> bool:
    """Whether it depends on the trip as ``1 << k`` does, which each trip alone would make constant."""
    atoms = [atom for atom in linear(index)[1] if atom is not counter and counter in atom.free]
    computed = any(
        is_op(part, name) for part in walk(atoms, lambda t: counter in t.free) for name in _IRREGULAR
    )
    return computed or any(found.free == {counter} for found in reads_in(atoms))


def trips_would_fuse(
    facts: LoopFacts, carrying: Carrying, counter: Axis, sequential: Sequence[State]
) -> bool:
    """Nothing fuses across a loop that stays, or stages with barriers, so copies of them gain nothing."""
    trips, work = counter.extent, counter.extent * len(facts.operations)
    if work > costs.MOST_WORK_OF_ONE_LOOP or _tangles(sequential, carrying.touched, trips):
        return False
    if trips > 2 and any(isinstance(op, ops.Barrier) for loop in _inner(facts) for op in loop.body.walk()):
        return False
    results = [found.tensor for found in reads_in(variable.following for variable in carrying.variables)]
    tensors = reachable([*results, *[stores.last for stores in carrying.planes.values()]])
    return not any(isinstance(tensor, Loop) and tensor.serial > counter.serial for tensor in tensors)


def _tangles(sequential: Sequence[State], touched: Sequence[Touch], trips: int) -> bool:
    """Whether the unrolled trips would take minutes to compile, as those of a sort or a cipher do."""
    chases = any(not touch.place.index.free.isdisjoint(sequential) for touch in touched)
    stores = sum(touch.writes and touch.place.plane.space is Space.LOCAL for touch in touched)
    return chases or trips * stores > costs.MOST_UNROLLED_LOCAL_STORES


def _inner(facts: LoopFacts) -> list[ops.Loop]:
    return [op for op in facts.operations if isinstance(op, ops.Loop) and op is not facts.loop]
