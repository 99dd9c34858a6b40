"""The walk over the kernel IR. All threads go through each operation together, under a guard.

That is one legal order for any kernel without a race, unless threads wait for each other in loops or meet
at warp operations from different branches. Those kernels are interleaved first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from kraise_lab.analysis.contributions import Feeds, mask_of
from kraise_lab.analysis.references import written_buffers
from kraise_lab.analysis.widths import needing_high_bits
from kraise_lab.errors import Span
from kraise_lab.ir import Op, Region, ScalarParam, Space, Type, Value, ops, source_line, source_lines, span_of
from kraise_lab.ir.flow import may_meet_elsewhere, used_values
from kraise_lab.raising.algebra.arithmetic import apply
from kraise_lab.raising.algebra.logic import both, given, negate, select
from kraise_lab.raising.algebra.record import Origin, Record, inherit
from kraise_lab.raising.algebra.tensors import Blank, Input, Update, define, read
from kraise_lab.raising.algebra.terms import FALSE, TRUE, Axis, Read, Term, const, integer, undefined
from kraise_lab.raising.problem import Fault, Function, Problem
from kraise_lab.raising.symbolic import addresses
from kraise_lab.raising.symbolic.meetings import NeedsInterleaving
from kraise_lab.raising.symbolic.memory import Memory, Place
from kraise_lab.raising.symbolic.storage import Plane, Storage
from kraise_lab.raising.symbolic.threads import Threads
from kraise_lab.raising.symbolic.warps import ANY, Warps, barrier_vote

if TYPE_CHECKING:
    from kraise_lab.raising.journal import Journal

_NARROWER = {Type.I64: Type.I32, Type.U64: Type.U32, Type.F64: Type.F32}


class Evaluator:
    """Everything but loops, which a subclass adds."""

    def __init__(
        self, problem: Problem, carve: bool, interleaved: bool, journal: Journal | None, joined: Sequence[int]
    ) -> None:
        self.problem = problem
        self.program = problem.program
        self.interleaved = interleaved
        self.threads = Threads(problem.geometry, joined)
        self.storage = Storage(problem, self.threads, carve)
        self.memory = Memory(self.threads.axes)
        self.warps = Warps(self.threads)
        self.used = used_values(self.program)
        self.wide = needing_high_bits(self.program)
        self.values: dict[Value, Term] = {}
        self.scalars: dict[tuple[int, int], Input] = {}
        self.remarks: list[tuple[int | None, str]] = []
        self.record = Record(problem.explained, journal)
        self.journal = journal
        self._feeds = Feeds(self.program) if problem.explained else None
        self.work = 0
        """How many operations have been evaluated, which limits unrolling."""
        self.path: Term = TRUE
        """The branches taken to get here."""
        self.guard = self.threads.exists
        """The threads that are here."""
        self.enclosing: list[tuple[Op, Term]] = []
        """The branches and loops around this point, each with the condition for entering it."""
        self._aliases: dict[Term, Term] = {}
        self.faults = self._possible_faults()
        self.failed = Plane(
            define("failed", [Axis(len(self.faults))], FALSE)
            if self.faults
            else Blank("failed", Type.BOOL, [0])
        )
        self._bind_scalars()

    def _possible_faults(self) -> dict[Op, Fault]:
        faults: dict[Op, Fault] = {}
        for op in self.program.body.walk():
            if isinstance(op, ops.Assert):
                faults[op] = Fault(op.span, op.complaint)
            elif isinstance(op, ops.Loop) and (bound := self.problem.max_trips) is not None:
                faults[op] = Fault(op.span, f"this loop needs more than max_trips={bound} trips")
        return faults

    def _bind_scalars(self) -> None:
        known = {(position, field): value for position, field, value in self.problem.known}
        for position, param in enumerate(self.program.params):
            for field, (_, value) in enumerate(param.fields if isinstance(param, ScalarParam) else ()):
                if (position, field) in known:
                    self.values[value] = const(known[position, field], value.type)
                    continue
                type = (
                    _NARROWER.get(value.type, value.type) if position in self.problem.narrow else value.type
                )
                self.scalars[position, field] = scalar = Input(value.name or param.name, type, ())
                self.values[value] = apply("cast", [read(scalar, ())], type, value.type)

    def function(self, problem: Problem) -> Function:
        """What has been evaluated so far. ``problem`` is the one from before any interleaving."""
        arrays, buffers = self.storage.arrays, written_buffers(problem.program)
        written = [view.allocation for buffer, view in self.storage.views.items() if buffer in buffers]
        return Function(
            problem,
            {n: plane.initial for n, plane in arrays.items() if isinstance(plane.initial, Input)},
            self.scalars,
            {allocation: self.memory[arrays[allocation]] for allocation in written},
            list(self.faults.values()),
            self.memory[self.failed],
            self.remarks,
            self.record,
        )

    def term(self, value: Value) -> Term:
        term = self.values[value] if value.constant is None else const(value.constant, value.type)
        return self._aliases.get(term, term)

    def terms(self, values: Sequence[Value]) -> list[Term]:
        return [self.term(value) for value in values]

    def bind(self, values: Sequence[Value], terms: Sequence[Term]) -> None:
        self.values.update(zip(values, terms, strict=True))

    def line(self, span: Span) -> int | None:
        return source_line(span, self.program)

    def origin(self, op: Op) -> Origin:
        """A store also owes its guard and its ranges to the branches and loops around it."""
        if self._feeds is None:
            return Origin(self.line(op.span))
        origin = self._own_origin(op, self._feeds)
        acts = isinstance(op, ops.Store | ops.Atomic | ops.Assert)
        for outer, _ in self.enclosing if acts else ():
            origin = origin._replace(indexing=origin.indexing | self._own_origin(outer, self._feeds).all)
        return origin

    def _own_origin(self, op: Op, feeds: Feeds) -> Origin:
        lines = source_lines(op.span, self.program)
        used = [op.condition] if isinstance(op, ops.Loop) else [*op.operands]
        used += [value for region in op.regions for value in region.yields if isinstance(op, ops.If)]
        plain = [value for value in used if value in self.values and not self.values[value].data]
        return Origin(lines[0] if lines else None, mask_of(lines), feeds.of(op, plain))

    def remark(self, op: Op, text: str) -> None:
        self.remarks.append((self.line(op.span), text))

    def fail(self, op: Op, condition: Term) -> None:
        index = integer(list(self.faults).index(op))
        guard = both(self.guard, condition)
        if guard is not FALSE:
            self.memory[self.failed] = Update(
                self.memory[self.failed], self.threads.axes, [index], guard, TRUE, ANY, self.origin(op)
            )

    @contextmanager
    def entering(self, op: Op, condition: Term) -> Iterator[None]:
        outer = self.path, self.guard, dict(self._aliases)
        self.path, self.guard = both(self.path, condition), both(self.guard, condition)
        self.enclosing.append((op, condition))
        try:
            yield
        finally:
            self.path, self.guard, self._aliases = outer
            self.enclosing.pop()

    def run(self, region: Region) -> list[Term]:
        for op in region.ops:
            self.evaluate(op)
        return self.terms(region.yields)

    def evaluate(self, op: Op) -> None:
        self.work += 1
        results = self.results(op)
        if op.results:
            origin = None if self.used.isdisjoint(op.results) else self.origin(op)
            self.bind(op.results, [inherit(term, origin) for term in results])
        if self._feeds:
            self.record.reached |= mask_of(source_lines(span_of(op), self.program))
            if self.journal:
                self.journal.evaluated(op)

    def results(self, op: Op) -> Sequence[Term]:
        match op:
            case ops.Apply():
                term = apply(op.intrinsic, self.terms(op.args), op.args[0].type, op.result.type, self.guard)
                return [self.warps.folded(inherit(term, self.origin(op)))]
            case ops.Undefined():
                return [undefined(op.result.type)]
            case ops.Read():
                return [self.term(op.value)]
            case ops.Coordinate():
                return [self.threads.coordinate(op.kind, op.axis)]
            case ops.Reference():
                return [integer(self.storage.numbers[op.buffer] if op.buffer else -1)]
            case ops.Extent():
                view = self.storage.views.get(op.buffer)
                return [integer(view.shape[op.axis] if view else self.problem.geometry.shared_bytes)]
            case ops.Stride():
                view = self.storage.views[op.buffer]
                return [integer(view.strides[op.axis] // view.dtype.itemsize)]
            case ops.Access():
                return self._access(op)
            case ops.WarpOp():
                return self._warp(op)
            case ops.ActiveMask():
                return [self.warps.ballot(integer(Type.U32.limits[1]), self.guard)]
            case ops.Barrier() | ops.GridSync() | ops.Fence():
                return self._synchronise(op)
            case ops.Print():
                self.remark(op, "a print, which a pure function leaves out")
            case ops.Assert():
                self.fail(op, negate(self.term(op.condition)))
            case ops.If():
                return self._branch(op)
            case ops.Loop():
                return self.loop(op)
        return []

    def loop(self, op: ops.Loop) -> Sequence[Term]:
        raise NotImplementedError

    def header(self, op: ops.Loop, params: Sequence[Term]) -> tuple[Term, list[Term]]:
        """A loop's condition, and its results if that fails."""
        self.bind(op.params, params)
        condition, *exits = self.run(op.header)
        return given(self.guard, condition), exits

    def _branch(self, op: ops.If) -> Sequence[Term]:
        condition = given(self.guard, self.term(op.condition))
        arms: list[Sequence[Term]] = []
        for region, taken in ((op.then, condition), (op.otherwise, negate(condition))):
            with self.entering(op, taken):
                arms.append(
                    [undefined(v.type) for v in op.results] if self.guard is FALSE else self.run(region)
                )
        return [select(condition, a, b) for a, b in zip(*arms, strict=True)]

    def _access(self, op: ops.Access) -> Sequence[Term]:
        results: list[Term] = [undefined(value.type) for value in op.results]
        for chosen, place in addresses.places(op, self.storage, self.memory, self.term, self.guard):
            found = self._access_at(op, replace(place, origin=self.origin(op)))
            results = [select(chosen, new, old) for new, old in zip(found, results, strict=True)]
        return results

    def _access_at(self, op: ops.Access, place: Place) -> Sequence[Term]:
        if isinstance(op, ops.Load):
            words = op.element.size // place.plane.type.size
            return [self.memory.load(place.after(n * words), op.element, op.polls) for n in range(op.count)]
        if isinstance(op, ops.Atomic):
            value, compare = self.term(op.value), self.term(op.compare) if op.compare else None
            return [self.memory.atomic(place, op.kind, op.element, value, compare, op.result in self.used)]
        assert isinstance(op, ops.Store)
        if op.is_atomic:  # Unlike those of a plain store, its threads may disagree on the value.
            self.memory.atomic(place, "exch", op.element, self.term(op.values[0]), None, used=False)
            return []
        self.memory.store(place, self.terms(op.values), op.element)
        if place.plane.space is not Space.GLOBAL:
            self.remark(op, f"a store to {place.plane.initial.name}, forwarded to its readers")
        single = op.count == 1 and op.element is place.plane.type and len(self.storage.touched_by(op)) == 1
        if place.plane.space is Space.SHARED and single and not place.index.data:
            self._also_known_as(op.values[0], read(self.memory[place.plane], place.indices))
        return []

    def _also_known_as(self, value: Value, element: Term) -> None:
        """A register that others can read is, from here on, our own element. Then it pairs with theirs."""
        term = self.term(value)
        if (
            term.data
            and isinstance(element, Read)
            and self.threads.among(element) <= self.threads.among(term)
        ):
            self._aliases[self.values[value]] = self._aliases[term] = element

    def _warp(self, op: ops.WarpOp) -> Sequence[Term]:
        mask = self.term(op.mask)
        if not self.interleaved and not self.warps.is_converged(mask, self.path):
            splits = [outer for outer, taken in self.enclosing if not self.warps.is_converged(mask, taken)]
            if may_meet_elsewhere(self.program, op, splits or [outer for outer, _ in self.enclosing]):
                raise NeedsInterleaving(
                    self.enclosing[0][0], op, "lanes may meet here from different branches"
                )
        match op:
            case ops.Shuffle():
                self.remark(op, "a shuffle, which re-indexes the lane axis")
                value = self.term(op.value)
                if value.free.isdisjoint(self.threads.thread_axes):
                    return [value]
                published = self.warps.publish(value, op.value.name, self.origin(op))
                self._also_known_as(op.value, self.warps.own(published))
                return [self.warps.shuffle(op.kind, published, self.term(op.lane), self.term(op.width))]
            case ops.Vote():
                return [self.warps.vote(op.kind, mask, self.term(op.predicate), self.guard)]
            case ops.Match():
                return [self.warps.match(op.kind, mask, self.term(op.value), op.value.type, self.guard)]
            case ops.WarpReduce():
                return [self.warps.reduce(op.kind, mask, self.term(op.value), op.value.type, self.guard)]
        return self._synchronise(op)

    def _synchronise(self, op: Op) -> Sequence[Term]:
        self.memory.synchronise()
        self.remark(op, "a barrier or fence, whose job the order of the definitions now does")
        if isinstance(op, ops.GridSync) and not op.predicate and self.threads.among(self.path):
            raise NeedsInterleaving(
                self.enclosing[0][0], op, "blocks may reach this sync from different branches"
            )
        if isinstance(op, ops.GridSync) and op.predicate:
            return [barrier_vote("and", self.threads.axes, self.term(op.predicate), self.guard)]
        if isinstance(op, ops.Barrier) and op.predicate:
            return [barrier_vote(op.kind, self.threads.thread_axes, self.term(op.predicate), self.guard)]
        return []
