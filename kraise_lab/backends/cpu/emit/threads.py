"""What a gang does between barriers. Code runs only while at least one of its lanes is on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial

from kraise_lab.analysis.references import referents
from kraise_lab.backends.cpu.costs import length_of
from kraise_lab.backends.cpu.emit import warps
from kraise_lab.backends.cpu.emit.arithmetic import element_of, literal, stored_element
from kraise_lab.backends.cpu.emit.foresight import QUESTIONS, trips_ahead
from kraise_lab.backends.cpu.emit.memory import Memory
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.emit.vectors import Function
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.records import PRINT_HEADING, WORD, Control, Share, Status
from kraise_lab.backends.llvm.writer import TRUE, Operand, i32, i64
from kraise_lab.ir import Op, Region, Space, Type, Value, ops, source_lines
from kraise_lab.ir.flow import free_values
from kraise_lab.simulate.printing import MAX_PRINTED
from kraise_lab.transforms.counters import rising_counter

_CHEAPER_THAN_A_BRANCH = 16
_WORK_BETWEEN_POLLS = 1 << 16
_MOST_UNROLLED_WORK = 600
_TIGHT_WORK, _TIGHT_TRIPS_BETWEEN_POLLS = 32, 1 << 23


class Threads:
    def __init__(
        self, plan: Plan, values: Values, memory: Memory, share: Operand, given: Callable[[Op], None]
    ) -> None:
        """``given`` defines the result of an operation that asks about the launch."""
        self.prints = [op for op in plan.operations if isinstance(op, ops.Print)]
        self.assertions = [op for op in plan.operations if isinstance(op, ops.Assert)]
        self.print_words = PRINT_HEADING + max((len(op.args) for op in self.prints), default=0)
        self._plan, self._values, self._memory, self._share, self._given = plan, values, memory, share, given
        self._w = w = values.w
        self._control = w.load("ptr", w.at(share, Share.CONTROL * WORD))
        self._work = w.spilled(i64(0))
        self._foresees = self._unrolls = self._polls = True

    def run(self, op: Op, mask: Operand) -> None:
        w, values = self._w, self._values
        w.line = source_lines(op.span, self._plan.program)
        match op:
            case _ if isinstance(op, ops.PURE) and values.is_literal(op.result):
                pass
            case ops.Apply():
                values.apply(op)
            case ops.Access():
                self._memory.access(op, mask)
            case ops.If() | ops.Loop() if values.gang.width > 1 and op in self._plan.costs.lane_by_lane:
                self._apart(op, mask)
            case ops.If():
                self._branch(op, mask)
            case ops.Loop():
                values.assemble(op.results, self._loop_with_foresight(op, mask))
            case ops.Read():
                values.assemble([op.result], values.parts(op.value, op.result))
            case ops.Undefined():
                values.define(op.result, literal(0, op.result.type))
            case ops.Reference():
                values.define(
                    op.result, i32(self._plan.program.buffers.index(op.buffer) if op.buffer else -1)
                )
            case _ if isinstance(op, QUESTIONS):
                self._given(op)
            case ops.Fence() if op.scope != "block":
                w.do(f"fence {op.order}")
            case ops.ActiveMask():
                values.define(op.result, w.bits(mask))
            case ops.WarpOp() if op.results:
                values.define(op.result, warps.exchange(values, op, mask))
            case ops.Print():
                self._print(op, mask)
            case ops.Assert():
                self._assert(op, mask)

    def _apart(self, op: ops.If | ops.Loop, mask: Operand) -> None:
        """Lanes that would only find a branch closed to them are left out."""
        w, values = self._w, self._values
        if not isinstance(op, ops.If) or op.otherwise.ops or any(map(values.is_uniform, op.results)):
            values.assemble(op.results, self._one_by_one(op, mask))
            return
        lanes = w.both(mask, values.operand(op.condition))
        others = self._parts(op.otherwise.yields, op.results)

        def some() -> list[Operand]:
            with values.scope():
                found = self._one_by_one(op, lanes, is_taken=True)
            return [w.blend(lanes, *pair) for pair in zip(found, others, strict=True)]

        values.assemble(op.results, w.choose(w.any(lanes), some, others.copy))

    def _answered(self, op: Op) -> list[Value]:
        questions = [inner for inner in Region([op]).walk() if isinstance(inner, QUESTIONS)]
        for inner in questions:
            self._given(inner)
        return [inner.result for inner in questions]

    def _one_by_one(self, op: Op, mask: Operand, is_taken: bool = False) -> list[Operand]:
        w, values, own = self._w, self._values, copy(self)
        own._values = alone = values.for_lane(self._plan.alone)

        def stored(value: Value) -> Operand:
            return w.convert("zext", values.operand(value), stored_element(value.type))

        def restored(value: Value, operand: Operand) -> Operand:
            return w.convert("trunc", operand, element_of(value.type))

        # What it asks about the launch is answered for the gang, like everything else from outside.
        given = dict.fromkeys([*free_values([op]), *self._answered(op)])
        own._given = lambda inner: None
        readers = {value: w.reader(stored(value)) for value in given if not values.is_literal(value)}
        width = values.gang.width
        slots = [w.spilled(Operand(stored_element(r.type), "zeroinitializer", width)) for r in op.results]
        with w.each_lane(mask) as lane:
            for value, read in readers.items():
                alone.define(value, restored(value, read(lane)))
            own._memory = self._memory.for_lane(alone, lane)
            if is_taken and isinstance(op, ops.If):
                alone.assemble(op.results, own._arm(op, op.then, w.splat(TRUE, 1)))
            else:
                own.run(op, w.splat(TRUE, 1))
            for result, slot in zip(op.results, slots, strict=True):
                element = stored_element(result.type)
                place = slot if values.is_uniform(result) else w.advance(slot, lane, element)
                w.store(w.convert("zext", alone.first(result), element), place)
        for result, slot in zip(op.results, slots, strict=True):
            found = w.load(stored_element(result.type), slot, 0 if values.is_uniform(result) else width)
            values.define(result, restored(result, found))
        return self._parts(op.results, op.results)

    def _region(self, region: Region, mask: Operand) -> None:
        for op in region.ops:
            self.run(op, mask)

    def _parts(self, sources: Sequence[Value], targets: Sequence[Value]) -> list[Operand]:
        return [part for pair in zip(sources, targets, strict=True) for part in self._values.parts(*pair)]

    def _blanks(self, targets: Sequence[Value]) -> list[Operand]:
        return [part for value in targets for part in self._values.blanks(value)]

    def _arm(self, op: ops.If, region: Region, mask: Operand) -> list[Operand]:
        with self._values.scope():
            self._region(region, mask)
            return self._parts(region.yields, op.results)

    def _branch(self, op: ops.If, mask: Operand) -> None:
        w, values = self._w, self._values
        condition = values.operand(op.condition)
        if not condition.lanes:
            then, otherwise = (partial(self._arm, op, region, mask) for region in op.regions)
            values.assemble(op.results, w.choose(condition, then, otherwise))
            return
        found = []
        for region, truth in zip(op.regions, (condition, w.negated(condition)), strict=True):
            arm = partial(self._arm, op, region, lanes := w.both(mask, truth))
            is_cheap = self._is_cheap(region, self._compares_data(op.condition))
            found.append(
                arm() if is_cheap else w.choose(w.any(lanes), arm, partial(self._blanks, op.results))
            )
        # Only a result that the ranges settle is a scalar, and that is never looked at.
        pairs = zip(*found, strict=True)
        values.assemble(op.results, [w.select(condition, a, b) if a.lanes else a for a, b in pairs])

    def _compares_data(self, condition: Value) -> bool:
        """Whether it only compares what each lane has read, so that no index's range depends on it."""
        op = self._plan.definitions.get(condition)
        if isinstance(op, ops.Apply) and (op.intrinsic == "cast" or op.result.type is Type.BOOL):
            return all(self._compares_data(arg) for arg in op.args)
        return isinstance(op, ops.Load) and not self._values.is_uniform(condition)

    def _is_cheap(self, region: Region, may_touch_local: bool) -> bool:
        """Whether it is better run for no lane than tested for."""
        for count, op in enumerate(region.walk()):
            if count >= _CHEAPER_THAN_A_BRANCH:
                return False
            if not isinstance(op, (*ops.PURE, ops.If)) and not (may_touch_local and self._is_register(op)):
                return False
            if length_of(op) > 1:
                return False
        return True

    def _is_register(self, op: Op) -> bool:
        if not isinstance(op, ops.Load | ops.Store) or not all(
            map(self._values.is_uniform, op.address.operands)
        ):
            return False
        return all(buffer.space is Space.LOCAL for buffer in referents(self._plan.program)[op.address.ref])

    def _loop_with_foresight(self, op: ops.Loop, mask: Operand) -> list[Operand]:
        """One copy has no tests of bounds, and one that stays rolled serves wherever a bound may be broken.

        With its tests, an unrolled loop is slow to compile and spills, and a tight one is mostly tests.
        """
        w, refs = self._w, referents(self._plan.program)
        accesses = [inner for inner in Region([op]).walk() if isinstance(inner, ops.Access)]
        # A local array can live in registers only if every loop over it is written out.
        has_local = any(b.space is Space.LOCAL for inner in accesses for b in refs[inner.address.ref])
        is_unrolled = self._is_unrolled(op)
        if not self._foresees or not (not has_local if is_unrolled else self._is_tight(op)):
            return self._loop(op, mask)
        self._answered(op)
        if not (foreseen := self._memory.foreseen(op, accesses)):
            return self._loop(op, mask)
        quick, careful, conditions = copy(self), copy(self), list(foreseen.values())
        quick._memory = self._memory.trusting(foreseen)
        quick._foresees = quick._polls = careful._foresees = careful._unrolls = False
        if not is_unrolled:
            trips = trips_ahead(self._values, op)
            conditions.append(is_brief := w.binary("icmp ult", trips, _TIGHT_TRIPS_BETWEEN_POLLS))
            self._stop_if_impatient(w.select(is_brief, w.binary("mul", trips, len(op.body.ops)), i64(0)))
        is_clear = w.usually(w.every(conditions))
        return w.choose(is_clear, partial(quick._loop, op, mask), partial(careful._loop, op, mask))

    def _is_tight(self, op: ops.Loop) -> bool:
        is_small = self._plan.trips.work(op.body) < _TIGHT_WORK
        return self._values.gang.width == 1 and is_small and rising_counter(op) is not None

    def _loop(self, op: ops.Loop, mask: Operand) -> list[Operand]:
        w, values = self._w, self._values
        together = values.is_uniform(op.condition)
        with values.scope():
            initial = self._parts(op.initial, op.params)
        ragged = [] if together else [mask, *self._blanks(op.results)]
        with w.loop([*initial, *ragged]) as loop, values.scope():
            values.assemble(op.params, loop.params)
            mask, *earlier = loop.params[len(initial) :] or [mask]
            self._region(op.header, mask)
            exits, condition = self._parts(op.exits, op.results), values.operand(op.condition)
            if not together:
                pairs = zip(exits, earlier, strict=True)
                exits = [w.select(mask, new, old) if new.lanes else new for new, old in pairs]
                mask = w.both(mask, condition)
            loop.leave_unless(condition if together else w.any(mask))
            self._region(op.body, mask)
            self.poll(op)
            loop.following = [*self._parts(op.body.yields, op.params), *([] if together else [mask, *exits])]
            if self._is_unrolled(op):
                loop.metadata = w.module.unrolled()
        return exits

    def _is_unrolled(self, op: ops.Loop) -> bool:
        """One that only works on local arrays gains most, as they can then live in registers."""
        if not (self._unrolls and self._values.is_uniform(op.condition)):
            return False
        accesses = [inner for inner in Region([op]).walk() if isinstance(inner, ops.Access)]
        is_local = bool(accesses) and all(map(self._is_register, accesses))
        work = self._plan.trips.work_of(op)
        if not any(map(self._is_register, accesses)):
            work *= max(map(self._bulk, accesses), default=1)
        return work <= _MOST_UNROLLED_WORK * (4 if is_local else 1)

    def _bulk(self, op: ops.Access) -> float:
        """How many times the code and the registers of the widest plain row a strided one takes."""
        apart = abs(self._values.variation.elements_apart(op) or 0)
        return max(apart * op.element.size / 8, 1) if apart > op.count else 1

    def poll(self, op: ops.Loop) -> None:
        """On each trip of a loop that may be long, stops the block if the launch has lost patience."""
        trips = self._plan.trips
        if self._polls and trips.work_of(op) > _WORK_BETWEEN_POLLS:
            weight = min(trips.work(op.header) + trips.work(op.body) + 1, _WORK_BETWEEN_POLLS)
            weight = weight if weight < _WORK_BETWEEN_POLLS else len(op.body.ops) + 1
            self._stop_if_impatient(i64(int(weight)))

    def _stop_if_impatient(self, more_work: Operand) -> None:
        w = self._w
        w.store(work := w.binary("add", w.load("i64", self._work), more_work), self._work)
        patience = w.load("i64", w.at(self._control, Control.PATIENCE * WORD), volatile=True)
        w.return_if(w.binary("icmp sgt", work, patience), i32(Status.STOPPED.value))

    def _assert(self, op: ops.Assert, mask: Operand) -> None:
        w = self._w
        fails = w.any(w.both(mask, w.negated(self._values.operand(op.condition))))
        w.when(
            fails, lambda: w.store(i64(self.assertions.index(op)), w.at(self._share, Share.ASSERTION * WORD))
        )
        w.return_if(fails, i32(Status.FAILED.value))

    def _print(self, op: ops.Print, mask: Operand) -> None:
        w, number = self._w, self._w.freeze(i64(self.prints.index(op)))
        args = [w.resize(w.to_bits(self._values.operand(arg)), "i64") for arg in op.args]
        w.outlined(
            "print", [self._share, mask, self._memory.thread(), number, *args], self._record, cold=True
        )

    def _record(
        self, w: Function, share: Operand, mask: Operand, thread: Operand, *words: Operand
    ) -> list[Operand]:
        readers, counter = [w.reader(word) for word in words], w.at(share, Share.PRINTED * WORD)
        with w.each_lane(mask) as lane:
            # The record after the last that is kept takes all that there is no room for.
            count = w.load("i64", counter)
            record = w.advance(
                w.load("ptr", w.at(share, Share.PRINTS * WORD)), count, f"[{self.print_words} x i64]"
            )
            w.store(w.vector([thread, *(read(lane) for read in readers)]), record)
            w.store(w.overloaded("smin", w.binary("add", count, 1), i64(MAX_PRINTED)), counter)
        return []
