"""The function that runs one block: a loop over its gangs for each phase."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial

from kraise_lab.backends.cpu.costs import is_lengthy
from kraise_lab.backends.cpu.emit import grid
from kraise_lab.backends.cpu.emit.frames import Crossings
from kraise_lab.backends.cpu.emit.launch import FRAME, SHARE, Launch
from kraise_lab.backends.cpu.emit.memory import Memory
from kraise_lab.backends.cpu.emit.threads import Threads
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.emit.vectors import Module, is_true
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.records import WORD, Fixed, Share, Status
from kraise_lab.backends.cpu.variation import Level
from kraise_lab.backends.llvm.writer import TRUE, Operand, i32, i64
from kraise_lab.ir import Op, Value, ops
from kraise_lab.ir.flow import free_values
from kraise_lab.transforms.phases import Branch, Mark, Meeting, Move, Phase, Step, phases_of, split

RESUME = Operand("ptr", "%resume")

_MOST_UNROLLED_WORK = 256
_TRIPS_IN_A_TURN = 8
_MOST_LENGTHY_IN_LINE = 8


class Block:
    def __init__(self, plan: Plan, module: Module, fixed: Sequence[Fixed]) -> None:
        self._plan, self._variation, self._gang = plan, plan.variation, plan.variation.gang
        self.w = w = module.function()
        steps = split(
            plan.program, plan.blockwide, lambda value: self._variation.of(value).level is Level.BLOCK
        )
        phases = list(phases_of(steps))
        self._crossings = Crossings(phases, self._variation)
        self._values = Values(w, self._variation, _often_repeated(plan.operations))
        self.launch = Launch(plan, self._values, fixed, bool(plan.blockwide))
        self.memory = Memory(plan, self._values, SHARE)
        self.memory.thread = self.launch.thread
        self.threads = Threads(plan, self._values, self.memory, SHARE, self.launch.define)
        self._homes: dict[Hashable, Operand | int] = {}
        self._resumptions = ["begin"]
        w.do("br label %dispatch")
        w.start("begin")
        self._steps(steps)
        if plan.syncs_grid:
            grid.leave(w, self._control(), self.launch.fixed("blocks"))
        w.do(f"ret {i32(Status.DONE.value)}")
        w.start("dispatch")
        cases = " ".join(f"i64 {number}, label %{label}" for number, label in enumerate(self._resumptions, 1))
        w.do(
            f"switch {w.load('i64', RESUME)}, label %begin [{cases}]" if plan.suspends else "br label %begin"
        )

    # Where values are kept

    def _home(self, key: Hashable, like: Operand, gang: Operand | None = None) -> Operand:
        """A place for one such operand, or for one in each gang."""
        w, size = self.w, max(like.bits * max(like.lanes, 1) // 8, 1)
        if key not in self._homes:
            if gang or self._plan.suspends:
                self._homes[key] = self.launch.frame.reserve(size * (self._gang.count if gang else 1))
            else:
                self._homes[key] = w.allocate("kept", like.type, WORD)
        home = self._homes[key]
        home = home if isinstance(home, Operand) else w.at(FRAME, home)
        return w.advance(home, gang, f"[{size} x i8]") if gang else home

    def _read(self, key: Hashable, like: Operand, gang: Operand | None = None) -> Operand:
        w, home = self.w, self._home(key, like, gang)
        if like.lanes and like.bits == 1:
            return w.mask(w.resize(w.load(f"i{max(like.lanes, 8)}", home), f"i{like.lanes}"))
        return w.load(like.element, home, like.lanes)

    def _write(self, key: Hashable, operand: Operand, gang: Operand | None = None) -> None:
        w, home = self.w, self._home(key, operand, gang)
        is_mask = operand.lanes and operand.bits == 1
        w.store(w.resize(w.bits(operand), f"i{max(operand.lanes, 8)}") if is_mask else operand, home)

    def _is_common(self, value: Value) -> bool:
        return self._variation.of(value).level is Level.BLOCK

    def _fetch(self, value: Value, gang: Operand | None = None) -> None:
        values = self._values
        if value in self.launch.scalars:
            values.held[value] = self.launch.scalars[value]
        elif value.constant is None and self._variation.known(value) is None:
            gang = None if self._is_common(value) else gang
            values.assemble(
                [value], [self._read((value, n), like, gang) for n, like in enumerate(values.blanks(value))]
            )

    def _keep(self, value: Value, parts: Sequence[Operand], gang: Operand | None = None) -> None:
        for number, part in enumerate(parts):
            self._write((value, number), part, gang)

    def _common(self, value: Value) -> Operand:
        self._fetch(value)
        return self._values.first(value)

    def _holds(self, condition: Value) -> Operand:
        return self.w.binary("icmp ne", self._common(condition), 0)

    # Steps

    def _steps(self, steps: Sequence[Step]) -> None:
        w = self.w
        for step in steps:
            if isinstance(step, Phase):
                self._phase(step)
            elif isinstance(step, Meeting):
                self._meet(step)
            elif isinstance(step, Branch):
                then, otherwise = (partial(self._steps, arm) for arm in (step.then, step.otherwise))
                w.choose(self._holds(step.condition), then, otherwise)
            else:
                if step.op is self._plan.scheduler:
                    self._write("trips", i32(0))
                with w.loop([]) as loop:
                    self._steps(step.header)
                    loop.leave_unless(self._holds(step.condition))
                    self._steps(step.body)
                    self.threads.poll(step.op)
                    if self._plan.trips.work_of(step.op) <= _MOST_UNROLLED_WORK:
                        loop.metadata = w.module.unrolled()
                    if step.op is self._plan.scheduler:
                        self._write("trips", trips := w.binary("add", self._read("trips", i32(0)), 1))
                        w.when(
                            w.binary("icmp eq", w.binary("urem", trips, _TRIPS_IN_A_TURN), 0), self._suspend
                        )

    def _suspend(self) -> None:
        w = self.w
        self._resumptions.append(label := w.fresh("resumed"))
        w.store(i64(len(self._resumptions)), RESUME)
        w.do(f"ret {i32(Status.WAITING.value)}")
        w.start(label)

    def _control(self) -> Operand:
        return self.w.load("ptr", self.w.at(SHARE, Share.CONTROL * WORD))

    def _meet(self, meeting: Meeting) -> None:
        w, op = self.w, meeting.op
        count = self._common(meeting.count) if meeting.count else i32(0)
        if isinstance(op, ops.Barrier):
            answers = {
                "count": count,
                "or": w.binary("icmp ne", count, 0),
                "and": w.binary("icmp eq", count, 0),
            }
            result = answers.get(op.kind, TRUE)
        else:
            dissents = w.binary("icmp ne", count, 0)
            self._write("sync", grid.arrive(w, self._control(), self.launch.fixed("blocks"), dissents))
            with w.loop([]) as loop:
                loop.leave_unless(grid.is_pending(w, self._control(), self._read("sync", i64(0))))
                self._suspend()
            result = grid.all_agreed(w, self._control(), self._read("sync", i64(0)))
        for value in op.results:
            self._keep(value, [result])

    def _phase(self, phase: Phase) -> None:
        values = self._values
        # What the ranges settle is common to the block even if its operands are not.
        for value in filter(self._is_common, dict.fromkeys(free_values(phase.once))):
            self._fetch(value)
        for op in phase.once:
            self._run(op, TRUE, None)
        if not phase.each:
            return
        w, marks = self.w, [op for op in phase.each if isinstance(op, Mark)]
        gangs = self._gangs_at_work(phase)
        with w.loop([i32(0)] * (1 + len(marks))) as loop, values.scope():
            gang, *counts = loop.params
            loop.leave_unless(w.binary("icmp ult", gang, gangs))
            self.launch.first_lane = w.binary("mul", gang, self._gang.width)
            nobody = Operand("i1", "zeroinitializer", self._gang.width)
            if phase.threads:
                has_any = w.any(mask := self._read(phase.threads, nobody, gang))
            else:
                has_any, mask = self.launch.existing()
            body = partial(self._gang_runs, phase, gang, mask)
            marked = body() if is_true(has_any) else w.choose(has_any, body, lambda: [nobody] * len(marks))
            for mark, lanes in zip(marks, marked, strict=True):
                self._write(mark.subset, lanes, gang)
            totals = [
                w.binary("add", count, w.count(lanes)) for count, lanes in zip(counts, marked, strict=True)
            ]
            loop.following = [w.binary("add", gang, 1), *totals]
        for mark, count in zip(marks, counts, strict=True):
            self._keep(mark.result, [count])

    def _gang_runs(self, phase: Phase, gang: Operand, mask: Operand) -> list[Operand]:
        """Gives the lanes that it marks."""
        w, inheritance, marked = self.w, self._crossings.inherited[phase], []
        self.memory.places = self.launch.places(gang)
        for value in inheritance.loaded:
            self._fetch(value, gang)
        for op in inheritance.recomputed:
            self.threads.run(op, mask)
        for op in phase.each:
            if isinstance(op, Mark):
                condition = self._values.operand(op.condition)
                marked.append(w.both(mask, condition if op.truth else w.negated(condition)))
            else:
                self._run(op, mask, gang)
        return marked

    def _run(self, op: Op, mask: Operand, gang: Operand | None) -> None:
        values = self._values
        if isinstance(op, Move):
            moved = [values.parts(*pair) for pair in zip(op.sources, op.results, strict=True)]
            for value, parts in zip(op.results, moved, strict=True):
                if op.keeps_others and self._variation.of(value).step is None:
                    parts = [self.w.blend(mask, parts[0], self._read((value, 0), parts[0], gang))]
                self._keep(value, parts, gang)
                values.assemble([value], parts)
            return
        self.threads.run(op, mask)
        for value in op.results:
            if gang is None or value in self._crossings.kept:
                self._keep(value, values.parts(value, value), gang)

    def _gangs_at_work(self, phase: Phase) -> Operand:
        """If all that a phase does is under ``if (threadIdx.x < s)``, the later gangs have nothing to do."""
        w, gang, everyone = self.w, self._gang, i32(self._gang.count)
        acting = [
            op for op in phase.each if not isinstance(op, ops.PURE) or op.result in self._crossings.kept
        ]
        if len(acting) != 1 or gang.box[1:] != (1, 1) or not isinstance(branch := acting[0], ops.If):
            return everyone
        test = self._plan.definitions.get(branch.condition)
        if branch.results or branch.otherwise.ops or not isinstance(test, ops.Apply):
            return everyone
        if test.intrinsic not in ("lt", "le", "eq") or not self._is_thread(test.args[0]):
            return everyone
        limit = test.args[1]
        if not self._is_common(limit):
            return everyone
        # A limit that is negative or huge comes out as every gang, which is only slower.
        last = w.binary("sub", w.resize(self._common(limit), "i64"), int(test.intrinsic == "lt"))
        needed = w.binary(
            "add", w.overloaded("umin", w.binary("udiv", last, gang.width), i64(gang.count - 1)), 1
        )
        return w.resize(needed, "i32")

    def _is_thread(self, value: Value) -> bool:
        op = self._plan.definitions.get(value)
        if isinstance(op, ops.Apply) and op.intrinsic == "cast" and self._plan.ranges.is_exact(op):
            return self._is_thread(op.args[0])
        return isinstance(op, ops.Coordinate) and (op.kind, op.axis) == ("thread", 0)


def _often_repeated(operations: Sequence[Op]) -> set[ops.Apply]:
    """Calling one copy of a long function costs little, and saves much time in the compiler."""
    lengthy = [
        op for op in operations if isinstance(op, ops.Apply) and is_lengthy(op.intrinsic, op.args[0].type)
    ]
    counts = Counter(op.intrinsic for op in lengthy)
    return (
        {op for op in lengthy if counts[op.intrinsic] > 1} if len(lengthy) > _MOST_LENGTHY_IN_LINE else set()
    )
