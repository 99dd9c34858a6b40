"""What a block's code knows of its launch: coordinates, sizes, scalars, and where each array lies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from kraise_lab.analysis.facts import position_of
from kraise_lab.analysis.references import referents
from kraise_lab.backends.cpu.emit.arithmetic import Arithmetic, element_of
from kraise_lab.backends.cpu.emit.frames import PADDING, Frame
from kraise_lab.backends.cpu.emit.places import Place
from kraise_lab.backends.cpu.emit.values import Run, Values
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.records import LINE, WORD, Fixed, Share, passed_buffers
from kraise_lab.backends.llvm.writer import TRUE, Operand, i32, i64, integers
from kraise_lab.ir import Buffer, Op, ScalarParam, Space, Type, Value, ops

SHARE, FIXED, ARGUMENTS, FRAME = (
    Operand("ptr", f"%{name}") for name in ("share", "fixed", "arguments", "frame")
)
BLOCK = Operand("i64", "%block")
BLOCK_INDEX = [Operand("i32", f"%block.{axis}") for axis in "xyz"]

_MOST_STACK_BYTES, _MOST_IN_REGISTERS = 16 << 10, 2 << 10
"""A local array goes on the stack only so that LLVM can move it to registers."""


class Launch:
    def __init__(self, plan: Plan, values: Values, fixed: Sequence[Fixed], has_phases: bool) -> None:
        self.frame = Frame()
        self.offsets: dict[Buffer, int] = {}
        """Of the arrays in the frame. Each has a pointer of its own, so that LLVM knows them apart."""
        self.first_lane = i32(0)
        """The number of the running gang's first thread in the block."""
        self._plan, self._values, self._w, self._gang = plan, values, values.w, values.gang
        self._fixed = {key: number for number, key in enumerate(fixed)}
        self._has_phases, self._stack_room = has_phases, 0 if has_phases else _MOST_STACK_BYTES
        self._gang_bytes: dict[Buffer, int] = {}
        self._places = {buffer: self._place(buffer) for buffer in plan.program.buffers}
        self.scalars = self._scalars()

    def fixed(self, key: Fixed) -> Operand:
        return self._w.load("i64", self._w.at(FIXED, self._fixed[key] * WORD))

    def _flag(self, field: Share) -> Operand:
        return self._w.binary("icmp ne", self._w.load("i64", self._w.at(SHARE, field * WORD)), 0)

    def _scalars(self) -> dict[Value, Operand]:
        w, found, start = self._w, {}, len(passed_buffers(self._plan.program)) * WORD
        for param in self._plan.program.params:
            if isinstance(param, ScalarParam):
                for offset, value in param.fields:
                    is_bool = value.type is Type.BOOL
                    loaded = w.load(
                        "i8" if is_bool else element_of(value.type), w.at(ARGUMENTS, start + offset)
                    )
                    found[value] = w.binary("icmp ne", loaded, 0) if is_bool else loaded
                start += param.dtype.itemsize
        return found

    # Arrays

    def pointer(self, buffer: Buffer) -> Operand:
        return Operand("ptr", f"%array.{self._plan.program.buffers.index(buffer)}")

    def _place(self, buffer: Buffer) -> Place:
        w, plan, base = self._w, self._plan, self.pointer(buffer)
        extents = [self._extent(buffer, axis) for axis in range(len(buffer.shape))]
        size = reduce(lambda a, b: w.binary("mul", a, b), extents, i64(buffer.dtype.itemsize))
        if buffer.space is Space.LOCAL:
            return self._local(buffer)
        if buffer.space is Space.SHARED:
            if buffer.nbytes is not None:
                self.offsets[buffer] = self.frame.reserve(buffer.nbytes, PADDING)
            return Place(buffer, base, size)
        position = position_of(plan.program, buffer)
        exclusive = self._flag(Share.OWNS_COPIES if buffer in plan.totals else Share.ALONE)
        return Place(buffer, base, size, exclusive, position is None or plan.facts.array(position).small)

    def _local(self, buffer: Buffer) -> Place:
        """The lanes' copies of each element lie side by side, if the elements are all of one size."""
        w, width, size, refs = self._w, self._gang.width, buffer.nbytes or 0, referents(self._plan.program)
        accesses = (op for op in self._plan.operations if isinstance(op, ops.Access))
        sizes = {op.element.size for op in accesses if buffer in refs[op.address.ref]}
        lane_bytes, spacing = (sizes.pop(), width) if len(sizes) == 1 else (max(size, 1), 1)
        total = -(-size * width // LINE) * LINE
        if total <= min(self._stack_room, _MOST_IN_REGISTERS):
            self._stack_room -= total
            base = w.allocate(buffer.name, f"[{total} x i8]", LINE)
            # LLVM would take an index that is read from unwritten memory as whatever suits it.
            w.call("void", "llvm.memset.p0.i64", base, Operand("i8", "0"), i64(total), Operand("i1", "false"))
        else:
            self._gang_bytes[buffer] = total * self._has_phases
            self.offsets[buffer] = self.frame.reserve(total * (self._gang.count if self._has_phases else 1))
            base = self.pointer(buffer)
        return Place(buffer, base, i64(size), lane_bytes=lane_bytes, spacing=spacing)

    def places(self, gang: Operand) -> dict[Buffer, Place]:
        places = dict(self._places)
        for buffer, size in self._gang_bytes.items():
            own = self._w.advance(places[buffer].base, gang, f"[{size} x i8]")
            places[buffer] = replace(places[buffer], base=own)
        return places

    def _extent(self, buffer: Buffer, axis: int) -> Operand:
        if (known := buffer.shape[axis]) is not None:
            return i64(known)
        return self.fixed("shared_bytes" if buffer.space is Space.SHARED else ("extent", buffer, axis))

    # Coordinates

    def define(self, op: Op) -> None:
        w, values = self._w, self._values
        if isinstance(op, ops.Extent):
            values.define(op.result, self._extent(op.buffer, op.axis))
        elif isinstance(op, ops.Stride):
            values.define(op.result, self.fixed(("stride", op.buffer, op.axis)))
        elif isinstance(op, ops.Coordinate) and op.kind == "thread":
            values.held[op.result] = self._thread(op.result, op.axis)
        elif isinstance(op, ops.Coordinate) and op.kind == "block":
            values.define(op.result, BLOCK_INDEX[op.axis])
        elif isinstance(op, ops.Coordinate):
            values.define(op.result, w.resize(self.fixed((op.kind, op.axis)), element_of(op.result.type)))

    def _thread(self, value: Value, axis: int) -> Operand | Run:
        form, gang = self._values.variation.of(value), self._gang
        if form.step is None:
            return self._along(axis, self._numbers())
        firsts = [
            self._along(axis, self._w.binary("add", self.first_lane, n * gang.length))
            for n in range(gang.rows)
        ]
        return firsts[0] if form.is_uniform else Run(firsts)

    def _numbers(self) -> Operand:
        width = self._gang.width
        return self._w.binary("or", self._w.splat(self.first_lane, width), integers("i32", range(width)))

    def _side(self, axis: int) -> Operand:
        block = self._plan.facts.block
        return i32(block[axis]) if block else self._w.resize(self.fixed(("block_dim", axis)), "i32")

    def _along(self, axis: int, numbers: Operand) -> Operand:
        w, gang = self._w, self._gang
        if not gang.by_rank:
            return w.binary(
                "and", w.binary("lshr", numbers, gang.period(axis).bit_length() - 1), gang.side(axis) - 1
            )
        maker = Arithmetic(w, gang.width)
        rank, x, y = (maker.number(operand, Type.I32) for operand in (numbers, self._side(0), self._side(1)))
        return maker.operand(rank % x if axis == 0 else rank / x % y if axis == 1 else rank / (x * y))

    def existing(self) -> tuple[Operand, Operand]:
        """Whether the running gang has threads of the launch at all, and if so in which lanes."""
        w, gang, facts = self._w, self._gang, self._plan.facts
        conditions, mask = [], w.splat(TRUE, gang.width)
        for axis in range(3):
            limit = self._side(axis)
            if axis in facts.ragged_axes:
                before = w.binary("mul", *(w.resize(x, "i64") for x in (BLOCK_INDEX[axis], limit)))
                left = w.binary("sub", self.fixed(("range_dim", axis)), before)
                limit = w.resize(w.overloaded("smin", left, w.resize(limit, "i64")), "i32")
            elif not gang.by_rank and gang.side(axis) in (1, limit.known):
                continue
            if not gang.by_rank and gang.period(axis) * (limit.known or 1) % gang.width == 0:
                conditions.append(w.binary("icmp slt", self._along(axis, self.first_lane), limit))
            else:
                inside = w.binary("icmp slt", self._along(axis, self._numbers()), w.splat(limit, gang.width))
                mask = w.both(mask, inside)
        return w.every([*conditions, w.any(mask)]), mask

    def thread(self) -> Operand:
        w = self._w
        return w.binary("add", w.binary("mul", BLOCK, self._gang.threads), w.resize(self.first_lane, "i64"))
