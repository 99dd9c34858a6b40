"""When a short loop is better written out, judged from one evaluation of its body."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from kraise_lab.analysis.loop_facts import LoopFacts
from kraise_lab.ir import Op, Space, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.linear import linear
from kraise_lab.raising.algebra.tensors import Loop, State, reachable
from kraise_lab.raising.algebra.terms import Axis, Const, Term, is_op, reads_in, size_of, walk
from kraise_lab.raising.symbolic.carrying import Carrying
from kraise_lab.raising.symbolic.memory import Touch
from kraise_lab.raising.symbolic.storage import Plane, Storage

_IRREGULAR = ("shl", "shr", "pow")
_SOLITARY = (*ops.PURE, ops.Access, ops.Assert, ops.Print, ops.If, ops.Loop)


def is_solitary(operations: Iterable[Op]) -> bool:
    """Whether they neither meet other threads nor order memory."""
    return all(isinstance(op, _SOLITARY) for op in operations)


def longest_walk(facts: LoopFacts, storage: Storage) -> int:
    """The trips that a walk through a short local array makes at most, as that of an insertion does."""
    lengths = [plane.length for plane in storage.written_in(facts.operations) if plane.space is Space.LOCAL]
    longest = max(lengths, default=0)
    return longest if longest <= costs.LONGEST_WALK and is_solitary(facts.operations) else 0


def registers_among(touched: Sequence[Touch]) -> set[Term] | None:
    """The indices into local arrays, if all are known."""
    local = [touch.place for touch in touched if touch.place.plane.space is Space.LOCAL]
    are_known = all(isinstance(place.index, Const) and not place.is_a_case for place in local)
    return {place.index for place in local} if are_known else None


def passes_along(facts: LoopFacts, carrying: Carrying, counter: Axis, sequential: Sequence[State]) -> bool:
    """Whether it goes once along a short local array, each trip using the last, as a pass of a sort does."""
    planes = [plane for plane, stores in carrying.planes.items() if stores.state in sequential]
    short = [p for p in planes if p.space is Space.LOCAL and counter.extent <= p.length <= costs.LONGEST_WALK]
    moves = any(t.place.plane in short and counter in linear(t.place.index)[1] for t in carrying.touched)
    if not (
        moves
        and is_solitary(facts.operations)
        and costs.repays_unrolling(counter.extent, size_of(short[0].owners))
    ):
        return False
    # An inner loop whose end the data decide may become a walk, but a counted one would stay in each copy.
    may_walk = counter.extent * short[0].length <= costs.MOST_STEPS_OF_WALKS
    return all(loop.condition and may_walk for loop in _loops_in(carrying, counter))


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
    inner = [op for op in facts.operations if isinstance(op, ops.Loop) and op is not facts.loop]
    if trips > 2 and any(isinstance(op, ops.Barrier) for loop in inner for op in loop.body.walk()):
        return False
    return not _loops_in(carrying, counter)


def _loops_in(carrying: Carrying, counter: Axis) -> list[Loop]:
    results = [found.tensor for found in reads_in(variable.following for variable in carrying.variables)]
    tensors = reachable([*results, *[stores.last for stores in carrying.planes.values()]])
    return [tensor for tensor in tensors if isinstance(tensor, Loop) and tensor.serial > counter.serial]


def _tangles(sequential: Sequence[State], touched: Sequence[Touch], trips: int) -> bool:
    """Whether the unrolled trips would take minutes to compile, as those of a sort or a cipher do."""
    chases = any(not touch.place.index.free.isdisjoint(sequential) for touch in touched)
    stores = sum(touch.writes and touch.place.plane.space is Space.LOCAL for touch in touched)
    return chases or trips * stores > costs.MOST_UNROLLED_LOCAL_STORES
