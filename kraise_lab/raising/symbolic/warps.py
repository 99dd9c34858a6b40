"""Warp operations and barrier votes. A shuffle reads another lane, and a vote reduces over lanes."""

from __future__ import annotations

from kraise_lab.ir import Type, ops
from kraise_lab.raising import costs
from kraise_lab.raising.algebra.arithmetic import compare, convert, reinterpret
from kraise_lab.raising.algebra.domain import Domain
from kraise_lab.raising.algebra.integers import bitwise, divide, shift, wrap
from kraise_lab.raising.algebra.linear import add, subtract
from kraise_lab.raising.algebra.logic import (
    at_least_zero,
    both,
    either,
    implies,
    less,
    negate,
    select,
    within,
)
from kraise_lab.raising.algebra.record import Origin, origin_of
from kraise_lab.raising.algebra.reductions import reduce_where
from kraise_lab.raising.algebra.rewrite import reduction
from kraise_lab.raising.algebra.tensors import Blank, Tensor, Update, read
from kraise_lab.raising.algebra.terms import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Axis,
    Const,
    Monoid,
    Term,
    integer,
    storage_type,
)
from kraise_lab.raising.passes.forward import forward
from kraise_lab.raising.passes.pairs import Pairer
from kraise_lab.raising.symbolic.threads import Threads

ANY = Monoid("any", Type.BOOL)
_COUNT = Monoid("add", INT)
_LANE_BITS = integer(ops.WARP_SIZE - 1)


class Warps:
    """``guard`` always says which threads are at the operation."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._ballots: dict[Term, Term] = {}
        """For each mask that a vote made, the condition that its lanes meet."""
        self._butterflies: set[int] = set()
        """The serials of the tensors that lanes exchange by xor."""

    def folded(self, term: Term) -> Term:
        """Substitutes a step of a butterfly at once. After the last, the term has lost its lane axis."""
        if term.latest not in self._butterflies:
            return term
        paired = Pairer(term.latest - 1).visit(term)
        return term if paired is term else forward([[paired]], [], term.latest - 1)[0][0][0]

    def publish(self, value: Term, name: str, origin: Origin | None) -> Tensor:
        """Each thread's value, where the others of its warp can read it."""
        threads = self._threads
        shape = [*(axis.extent for axis in threads.block_axes), threads.warps, ops.WARP_SIZE]
        blank = Blank(name or "sent", storage_type(value), shape, value.bounds)
        return Update(
            blank, threads.axes, (*threads.block_axes, threads.warp, threads.lane), TRUE, value, origin=origin
        )

    def own(self, published: Tensor) -> Term:
        return self._at(published, self._threads.lane)

    def _at(self, published: Tensor, lane: Term) -> Term:
        return read(published, (*self._threads.block_axes, self._threads.warp, lane))

    def shuffle(self, kind: ops.ShuffleKind, published: Tensor, operand: Term, width: Term) -> Term:
        lane, operand = self._threads.lane, bitwise("and", operand, _LANE_BITS)
        if isinstance(width, Const) and width.value in ops.SHUFFLE_WIDTHS:
            place, chosen = (divide("mod", term, width, TRUE) for term in (lane, operand))
        else:
            # As on a GPU, the width is a mask of lane bits, even where it is no power of two.
            width = add(bitwise("and", add(width, -1), _LANE_BITS), 1)
            place, chosen = (bitwise("and", term, add(width, -1)) for term in (lane, operand))
        valid: Term
        if kind == "idx":
            source, valid = add(subtract(lane, place), chosen), TRUE
        elif kind == "up":
            source, valid = subtract(lane, operand), at_least_zero(subtract(place, operand))
        elif kind == "down":
            source, valid = add(lane, operand), less(add(place, operand), width)
        else:
            self._butterflies.add(published.serial)
            source = bitwise("xor", lane, operand)
            inside = isinstance(width, Const) and operand.bounds.high < width.value
            valid = TRUE if inside else less(source, add(subtract(lane, place), width))
        return select(valid, self._at(published, source), self.own(published))

    def _in_lane(self, term: Term, lane: Axis) -> Term:
        if term.data and not term.free.isdisjoint(self._threads.thread_axes):
            return self._at(self.publish(term, "", origin_of(term)), lane)
        return self._threads.at_rank(term, self._threads.in_warp(lane))

    def _present(self, mask: Term, lane: Axis) -> Term:
        """Whether the mask names a lane, and the block is large enough to have it."""
        exists = within(self._threads.in_warp(lane), self._threads.geometry.threads_per_block)
        if isinstance(mask, Const) and (bits := mask.bounds.low):
            first = (bits & -bits).bit_length() - 1
            if (bits >> first).bit_count() == (bits >> first).bit_length():
                return both(exists, within(add(lane, -first), bits.bit_count()))
        return both(exists, compare("ne", bitwise("and", shift("shr", mask, lane), ONE), ZERO))

    def _members(self, mask: Term, condition: Term) -> tuple[Axis, Term]:
        lane = Axis(ops.WARP_SIZE, "lane")
        return lane, both(self._present(mask, lane), self._in_lane(condition, lane))

    def _bits(self, lane: Axis, member: Term) -> Term:
        return reduce_where(Monoid("or", Type.U32), [lane], member, shift("shl", ONE, lane))

    def ballot(self, mask: Term, condition: Term) -> Term:
        result = self._bits(*self._members(mask, condition))
        self._ballots[result] = condition
        return result

    def vote(self, kind: ops.VoteKind, mask: Term, predicate: Term, guard: Term) -> Term:
        def some(condition: Term) -> Term:
            lane, member = self._members(mask, both(guard, condition))
            return reduction(ANY, [lane], member)

        if kind == "ballot":
            return self.ballot(mask, both(guard, predicate))
        if kind == "any":
            return some(predicate)
        every = negate(some(negate(predicate)))
        return every if kind == "all" else either(every, negate(some(predicate)))

    def match(self, kind: ops.MatchKind, mask: Term, value: Term, type: Type, guard: Term) -> Term:
        bits = reinterpret(value, type, Type.integer(type.bits, True))
        lane, member = self._members(mask, guard)
        same = compare("eq", self._in_lane(bits, lane), bits)
        if kind == "any":
            return self._bits(lane, both(member, same))
        return select(reduction(ANY, [lane], both(member, negate(same))), ZERO, self._bits(lane, member))

    def reduce(self, kind: ops.ReduceKind, mask: Term, value: Term, type: Type, guard: Term) -> Term:
        lane, member = self._members(mask, guard)
        monoid = _COUNT if kind == "add" else Monoid(kind, type)
        return wrap(reduce_where(monoid, [lane], member, self._in_lane(value, lane)), type)

    def is_converged(self, mask: Term, path: Term) -> bool:
        """Whether every lane that the mask names has taken this path too."""
        if path.free.isdisjoint(self._threads.thread_axes):
            return True
        if mask in self._ballots and implies(self._ballots[mask], path):
            return True
        warp, lane = Axis(self._threads.warps), Axis(ops.WARP_SIZE)
        by_lane = self._threads.at_rank(path, add(shift("shl", warp, integer(5)), lane))
        if lane not in by_lane.free:
            return True
        absent = negate(self._threads.at_rank(path, self._threads.in_warp(lane)))
        domain = Domain([*self._threads.axes, lane], both(path, self._present(mask, lane), absent), [])
        for _ in range(costs.MOST_CHANGES):
            if not (domain.narrow() or domain.split(domain.quotients([domain.guard]))):
                break
        return domain.guard is FALSE


def barrier_vote(kind: ops.BarrierKind, axes: tuple[Axis, ...], predicate: Term, guard: Term) -> Term:
    if kind == "count":
        return reduction(_COUNT, axes, convert(both(guard, predicate), Type.I32))
    if kind == "or":
        return reduction(ANY, axes, both(guard, predicate))
    return negate(reduction(ANY, axes, both(guard, negate(predicate))))
