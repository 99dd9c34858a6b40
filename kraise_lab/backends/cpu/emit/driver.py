"""The function that a worker calls. It takes blocks until there are none left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kraise_lab.backends.cpu.emit.blocks import RESUME, Block
from kraise_lab.backends.cpu.emit.frames import PADDING
from kraise_lab.backends.cpu.emit.launch import ARGUMENTS, BLOCK, BLOCK_INDEX, FIXED, FRAME, SHARE
from kraise_lab.backends.cpu.emit.vectors import Module
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.records import (
    LINE,
    WORD,
    Control,
    Fixed,
    Share,
    Site,
    Slot,
    Status,
    passed_buffers,
)
from kraise_lab.backends.llvm.writer import Operand, i32, i64
from kraise_lab.ir import Listing, Space, ops

ENTRY = "launch"

_USUAL_MXCSR = 0x1F80


@dataclass(frozen=True)
class Emitted:
    module: Listing
    frame_bytes: int
    """Dynamic shared memory comes on top."""
    sites: Sequence[Site]
    prints: Sequence[ops.Print]
    print_words: int
    assertions: Sequence[ops.Assert]


def emit(plan: Plan, fixed: Sequence[Fixed]) -> Emitted:
    module = Module()
    block = Block(plan, module, fixed)
    driver = _Driver(plan, module, block, fixed)
    threads = block.threads
    return Emitted(
        module.listing(),
        driver.frame_bytes,
        block.memory.sites,
        threads.prints,
        threads.print_words,
        threads.assertions,
    )


def _define_entry(module: Module, host: Host) -> None:
    """A thread of XLA's, and any that it starts, flushes subnormal numbers to zero. This one must not."""
    w, params = module.function(), f"{SHARE}, {FIXED}, {ARGUMENTS}"
    restore = []
    if host.triple.startswith("x86_64"):
        theirs, ours = w.spilled(i32(0)), w.spilled(i32(_USUAL_MXCSR))
        w.call("void", "llvm.x86.sse.stmxcsr", theirs)
        w.call("void", "llvm.x86.sse.ldmxcsr", ours)
        restore = [("llvm.x86.sse.ldmxcsr", theirs)]
    elif host.triple.startswith(("aarch64", "arm64")):
        restore = [("llvm.aarch64.set.fpcr", w.call("i64", "llvm.aarch64.get.fpcr"))]
        w.call("void", "llvm.aarch64.set.fpcr", i64(0))
    status = w.value("i32", f"call i32 @work({params})")
    for intrinsic, mode in restore:
        w.call("void", intrinsic, mode)
    w.do(f"ret {status}")
    module.define(f"i32 @{ENTRY}({params})", w)


class _Driver:
    def __init__(self, plan: Plan, module: Module, block: Block, fixed: Sequence[Fixed]) -> None:
        self._plan, self._fixed, self._w = plan, fixed, module.function()
        launch, buffers, w = block.launch, plan.program.buffers, self._w
        dynamic = launch.frame.reserve(0, PADDING) - PADDING
        self.frame_bytes = launch.frame.size
        self._offsets = {b: dynamic + PADDING for b in buffers if b.space is Space.SHARED} | launch.offsets
        self._passed = {
            buffer: w.load("ptr", w.at(ARGUMENTS, number * WORD))
            for number, buffer in enumerate(passed_buffers(plan.program))
        }
        # Another worker's writes are felt only by a kernel that waits for them.
        is_apart = not (plan.suspends or plan.uses(ops.Fence))
        apart = {*self._offsets, *(plan.unaliased if is_apart else ())}
        params = [f"ptr noalias {p.text}" for p in (SHARE, FIXED, ARGUMENTS, RESUME, FRAME)]
        params += map(str, [BLOCK, *BLOCK_INDEX])
        params += [
            f"ptr {'noalias ' * (b in apart)}{launch.pointer(b).text}"
            for b in (*self._passed, *self._offsets)
        ]
        module.define(f"internal i32 @block({', '.join(params)}) alwaysinline", block.w)
        self._control = w.load("ptr", w.at(SHARE, Share.CONTROL * WORD))
        self._frames = w.load("ptr", w.at(SHARE, Share.FRAMES * WORD))
        self._blocks = self._word("blocks")
        # Blocks follow each other along the axis that a gang's lanes do, as their memory then does too.
        self._order = plan.variation.gang.order
        self._grid = [self._word(("grid_dim", axis)) for axis in self._order]
        if plan.suspends:
            self._take_turns()
        else:
            self._take_chunks()
        w.do(f"ret {w.resize(self._own(Share.STRAYED), 'i32')}")
        module.define(f"internal i32 @work({SHARE}, {FIXED}, {ARGUMENTS}) noinline", w)
        _define_entry(module, plan.host)

    def _word(self, key: Fixed) -> Operand:
        return self._w.load("i64", self._w.at(FIXED, self._fixed.index(key) * WORD))

    def _own(self, field: Share) -> Operand:
        return self._w.load("i64", self._w.at(SHARE, field * WORD))

    def _common(self, field: Control) -> Operand:
        return self._w.at(self._control, field * WORD)

    def _index(self, block: Operand) -> list[Operand]:
        w, (columns, rows, _) = self._w, self._grid
        row = w.binary("udiv", block, columns)
        return [w.binary("urem", block, columns), w.binary("urem", row, rows), w.binary("udiv", row, rows)]

    def _run(self, frame: Operand, resume: Operand, block: Operand, index: Sequence[Operand]) -> Operand:
        """Returns from the launch if the block was stopped, or failed. The block is counted in our order."""
        w = self._w
        if self._order != (0, 1, 2):
            index, sides = (
                [each[self._order.index(axis)] for axis in range(3)] for each in (index, self._grid)
            )
            row = w.binary("add", w.binary("mul", index[2], sides[1]), index[1])
            block = w.binary("add", w.binary("mul", row, sides[0]), index[0])
        args = [SHARE, FIXED, ARGUMENTS, resume, frame, block, *(w.resize(number, "i32") for number in index)]
        args += [*self._passed.values(), *(w.at(frame, offset) for offset in self._offsets.values())]
        status = w.value("i32", f"call i32 @block({', '.join(map(str, args))})")
        ends = w.binary("icmp ne", w.binary("and", status, (Status.STOPPED | Status.FAILED).value), 0)
        w.when(ends, lambda: w.store(i64(-1), self._common(Control.PATIENCE), volatile=True))
        w.return_if(ends, status)
        return status

    def _poll(self) -> None:
        patience = self._w.load("i64", self._common(Control.PATIENCE), volatile=True)
        self._w.return_if(self._w.binary("icmp slt", patience, 0), i32(Status.STOPPED.value))

    def _take_chunks(self) -> None:
        w, chunk, turns = self._w, self._own(Share.CHUNK), self._own(Share.TURNS)
        with w.loop([w.binary("mul", self._own(Share.NUMBER), chunk)]) as chunks:
            (start,) = w.choose(
                w.binary("icmp ne", turns, 0),
                lambda: chunks.params,
                lambda: [w.atomically("add", self._common(Control.NEXT_BLOCK), chunk)],
            )
            chunks.leave_unless(w.binary("icmp slt", start, self._blocks))
            end = w.overloaded("smin", w.binary("add", start, chunk), self._blocks)
            with w.loop([start, *self._index(start)]) as loop:
                block, *index = loop.params
                loop.leave_unless(w.binary("icmp slt", block, end))
                self._poll()
                self._run(self._frames, Operand("ptr", "null"), block, index)
                following, carry = [w.binary("add", block, 1)], i64(1)
                for number, side in zip(index, self._grid, strict=True):
                    is_past = w.binary("icmp eq", number := w.binary("add", number, carry), side)
                    following.append(w.select(is_past, i64(0), number))
                    carry = w.resize(is_past, "i64")
                loop.following = following
            chunks.following = [w.binary("add", start, w.binary("mul", turns, chunk))]

    def _take_turns(self) -> None:
        """A block that waits keeps its slot. Any worker may resume it, or start another in an empty one."""
        w, slots, number = self._w, self._word("slots"), self._own(Share.NUMBER)
        with w.loop([number]) as loop:
            (slot,) = loop.params
            # Workers leave as the blocks run out, and the first stays to the end.
            ended = w.binary("add", w.acquired(self._common(Control.ENDED)), number)
            loop.leave_unless(w.binary("icmp slt", ended, self._blocks))
            self._poll()
            line = w.advance(self._common(Control.SLOTS), slot, f"[{LINE} x i8]")
            is_free = w.binary("icmp eq", w.atomically("xchg", w.at(line, Slot.LOCK * WORD), i64(1)), 0)
            (moves,) = w.choose(is_free, lambda: [self._visit(slot, line)], lambda: [i64(1)])
            all_begun = w.binary("icmp sge", w.acquired(self._common(Control.NEXT_BLOCK)), self._blocks)
            end = w.select(all_begun, w.acquired(self._common(Control.SLOTS_USED)), slots)
            following = w.binary("add", slot, moves)
            loop.following = [w.select(w.binary("icmp slt", following, end), following, i64(0))]

    def _visit(self, slot: Operand, line: Operand) -> Operand:
        """Gives 0 if a block has just ended there, as its frame is then best used again, and otherwise 1."""
        w = self._w
        resume, block = (w.at(line, field * WORD) for field in (Slot.RESUME, Slot.BLOCK))

        def begin() -> None:
            w.store(number := w.atomically("add", self._common(Control.NEXT_BLOCK), i64(1)), block)
            w.store(is_real := w.resize(w.binary("icmp slt", number, self._blocks), "i64"), resume)
            w.atomically("max", self._common(Control.SLOTS_USED), w.binary("add", slot, is_real))

        def go_on() -> list[Operand]:
            frame = w.advance(self._frames, w.binary("mul", slot, self._word("frame_bytes")))
            number = w.load("i64", block)
            waits = w.binary(
                "icmp ne", self._run(frame, resume, number, self._index(number)), Status.DONE.value
            )
            w.when(w.negated(waits), end)
            return [w.resize(waits, "i64")]

        def end() -> None:
            w.store(i64(0), resume)
            w.atomically("add", self._common(Control.ENDED), i64(1))

        w.when(w.binary("icmp eq", w.load("i64", resume), 0), begin)
        (moves,) = w.choose(w.binary("icmp ne", w.load("i64", resume), 0), go_on, lambda: [i64(1)])
        w.atomically("xchg", w.at(line, Slot.LOCK * WORD), i64(0))
        return moves
