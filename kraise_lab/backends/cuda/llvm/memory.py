"""Buffers, addresses, loads, stores and atomics in LLVM IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from kraise_lab.analysis.references import referents
from kraise_lab.backends.cuda.llvm.arithmetic import Arithmetic
from kraise_lab.backends.cuda.llvm.target import CONSTANT, GLOBAL, SHARED, Target
from kraise_lab.backends.llvm.writer import Operand, Writer, i32, pointer_type, quoted, stored_type
from kraise_lab.hardware.gpus import MAX_CONSTANT
from kraise_lab.ir import Address, Buffer, Program, Space, Type, Value, ops


def _update_name(op: ops.Atomic) -> str:
    if op.kind in ("add", "sub", "min", "max") and op.element.is_float:
        return f"f{op.kind}"
    if op.kind in ("min", "max") and not op.element.is_signed:
        return f"u{op.kind}"
    return {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}.get(op.kind, op.kind)


def _manner(op: ops.Access) -> str:
    return "atomic " * op.is_atomic + "volatile " * op.volatile


class Memory:
    def __init__(
        self, program: Program, writer: Writer, target: Target, operand: Callable[[Value], Operand]
    ) -> None:
        self.w = writer
        self.target = target
        self.operand = operand
        self.bases: dict[Buffer, Operand] = {}
        self.referents = referents(program)
        self._buffers = program.buffers
        self._constant_room = MAX_CONSTANT
        self._widest_access: dict[Buffer, int] = defaultdict(int)
        for op in program.body.walk():
            if isinstance(op, ops.Access):
                # An atomic on fewer than four bytes updates the word around them.
                size = max(op.element.size * op.count, 4 * isinstance(op, ops.Atomic))
                for buffer in self.referents[op.address.ref]:
                    self._widest_access[buffer] = max(self._widest_access[buffer], size)

    def declare(self, buffer: Buffer) -> None:
        alignment = max(buffer.dtype.alignment, self._widest_access[buffer])
        type = f"[{buffer.nbytes or 0} x i8]"
        if buffer.space is Space.LOCAL:
            self.bases[buffer] = self.w.allocate(buffer.name, type, alignment, self.target.stack_space)
            return
        if buffer.nbytes is None:
            space, definition = SHARED, f"external {{space}} global {type}, align {max(alignment, 16)}"
        elif buffer.space is Space.SHARED:
            space, definition = SHARED, f"internal {{space}} global {type} undef, align {alignment}"
        else:
            space, kind = GLOBAL, "constant" if buffer.space is Space.CONSTANT else "global"
            if buffer.space is Space.CONSTANT and buffer.nbytes + alignment <= self._constant_room:
                space = CONSTANT
                self._constant_room -= buffer.nbytes + alignment
            empty = buffer.data is None or not buffer.nbytes
            data = (
                "zeroinitializer" if empty else "c" + quoted(np.asarray(buffer.data, buffer.dtype).tobytes())
            )
            definition = f"internal {{space}} {kind} {type} {data}, align {alignment}"
        self.bases[buffer] = self.w.variable(buffer.name, space, definition, key=buffer)

    def ref(self, buffer: Buffer | None) -> Operand:
        return i32(self._buffers.index(buffer) if buffer else -1)

    def _base(self, ref: Value) -> Operand:
        """A generic pointer only where the ref may mean buffers in different address spaces."""
        w, buffers = self.w, self.referents[ref]
        bases = [self.bases[buffer] for buffer in buffers] or [Operand(pointer_type(GLOBAL), "null")]
        if len({base.type for base in bases}) > 1:
            bases = [w.generic(base) for base in bases]
        chosen = bases[0]
        for buffer, base in zip(buffers[1:], bases[1:], strict=True):
            chosen = w.select(w.binary("icmp eq", self.operand(ref), self.ref(buffer)), base, chosen)
        return chosen

    def pointer(self, address: Address) -> Operand:
        w = self.w
        pointer = w.advance(self._base(address.ref), self.operand(address.offset))
        for subscript in address.subscripts:
            index, stride = self.operand(subscript.index), self.operand(subscript.stride)
            if subscript.extent and (index.known is None or index.known < 0):
                wrapped = w.binary("add", index, self.operand(subscript.extent))
                index = w.select(w.binary("icmp slt", index, 0), wrapped, index)
            if index.known != 0 and stride.known != 1:
                index = w.binary("mul", index, stride)
            pointer = w.advance(pointer, index, f"[{address.unit} x i8]")
        return pointer

    def from_stored(self, value: Operand, type: Type) -> Operand:
        return self.w.binary("icmp ne", value, 0) if type is Type.BOOL else value

    def _stored(self, value: Value) -> Operand:
        return self.w.convert("zext", self.operand(value), stored_type(value.type))

    def load(self, op: ops.Load) -> Sequence[Operand]:
        w, element = self.w, stored_type(op.element)
        type = element if op.count == 1 else f"<{op.count} x {element}>"
        loaded = w.value(type, f"load {_manner(op)}{type}, {self._place(op)}")
        if op.count == 1:
            return [self.from_stored(loaded, op.element)]
        parts = [w.value(element, f"extractelement {loaded}, {i32(n)}") for n in range(op.count)]
        return [self.from_stored(part, op.element) for part in parts]

    def store(self, op: ops.Store) -> None:
        w, parts = self.w, [self._stored(value) for value in op.values]
        stored = parts[0]
        if op.count > 1:
            stored = Operand(f"<{op.count} x {stored.type}>", "poison")
            for position, part in enumerate(parts):
                stored = w.value(stored.type, f"insertelement {stored}, {part}, {i32(position)}")
        w.do(f"store {_manner(op)}{stored}, {self._place(op)}")

    def _place(self, op: ops.Access) -> str:
        order = f" {self.target.syncscope(op.scope)}monotonic" * op.is_atomic
        return f"{self.pointer(op.address)}{order}, align {op.element.size * op.count}"

    def atomic(self, op: ops.Atomic) -> Operand:
        w, pointer, value = self.w, self.pointer(op.address), self._stored(op.value)
        if all(buffer.space is Space.LOCAL for buffer in self.referents[op.address.ref]):
            # No other thread can see it, and the hardware has no atomics there.
            old = w.value(value.type, f"load {value.type}, {pointer}")
            w.do(f"store {self._updated(op, old, value)}, {pointer}")
        elif op.compare:
            old = self._compare_and_swap(op, pointer, self._stored(op.compare), value)
        elif op.scope == "system" and not self.target.has_system_updates:
            with w.loop([w.value(value.type, f"load volatile {value.type}, {pointer}")], ["guess"]) as loop:
                (guess,) = loop.params
                old = self._compare_and_swap(op, pointer, guess, self._updated(op, guess, value))
                loop.leave_unless(w.binary("icmp ne", w.to_bits(old), w.to_bits(guess)))
                loop.following = [old]
        else:
            sent = w.to_bits(value) if op.kind == "exch" else value
            order = f"{self.target.syncscope(op.scope)}monotonic"
            old = w.value(sent.type, f"atomicrmw {_update_name(op)} {pointer}, {sent} {order}")
        return self.from_stored(w.convert("bitcast", old, value.type), op.element)

    def _compare_and_swap(
        self, op: ops.Atomic, pointer: Operand, expected: Operand, value: Operand
    ) -> Operand:
        w, order = self.w, f"{self.target.syncscope(op.scope)}monotonic monotonic"
        expected, bits = w.to_bits(expected), w.to_bits(value)
        pair = w.value(f"{{ {bits.type}, i1 }}", f"cmpxchg {pointer}, {expected}, {bits} {order}")
        return w.from_bits(w.value(bits.type, f"extractvalue {pair}, 0"), value.type)

    def _updated(self, op: ops.Atomic, old: Operand, value: Operand) -> Operand:
        w = self.w
        if op.compare:
            return w.select(
                w.binary("icmp eq", w.to_bits(old), w.to_bits(self._stored(op.compare))), value, old
            )
        if op.kind == "exch":
            return value
        if op.kind == "inc":
            return w.select(w.binary("icmp uge", old, value), old.like(0), w.binary("add", old, 1))
        if op.kind == "dec":
            lower = w.binary("sub", old, 1)
            return w.select(w.binary("icmp uge", lower, value), value, lower)
        return Arithmetic(w, self.target).apply(op.kind, [old, value], op.element, op.element)
