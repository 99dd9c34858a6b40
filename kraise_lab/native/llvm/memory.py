"""Buffers, addresses, loads, stores and atomics in LLVM IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from kraise_lab.ir import Address, Buffer, Program, Space, Type, Value, ops
from kraise_lab.ir.flow import referents
from kraise_lab.native.llvm.arithmetic import Arithmetic
from kraise_lab.native.llvm.target import CONSTANT, GLOBAL, SHARED, Target
from kraise_lab.native.llvm.writer import Operand, Writer, i32, quoted, stored_type

_INTEGER_UPDATES = {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}


class Memory:
    """A ref is a generic pointer. An access that can only mean one buffer uses its address space instead."""

    def __init__(
        self, program: Program, writer: Writer, target: Target, operand: Callable[[Value], Operand]
    ) -> None:
        self.w = writer
        self.target = target
        self.operand = operand
        self.bases: dict[Buffer, Operand] = {}
        self.referents = referents(program)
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
            space, kind = (CONSTANT, "constant") if buffer.space is Space.CONSTANT else (GLOBAL, "global")
            empty = buffer.data is None or not buffer.nbytes
            data = (
                "zeroinitializer" if empty else "c" + quoted(np.asarray(buffer.data, buffer.dtype).tobytes())
            )
            definition = f"internal {{space}} {kind} {type} {data}, align {alignment}"
        self.bases[buffer] = self.w.variable(buffer.name, space, definition, key=buffer)

    def only_buffer(self, ref: Value) -> Buffer | None:
        buffers = self.referents[ref]
        return buffers[0] if len(buffers) == 1 else None

    def pointer(self, address: Address) -> Operand:
        w, buffer = self.w, self.only_buffer(address.ref)
        pointer = w.advance(
            self.bases[buffer] if buffer else self.operand(address.ref), self.operand(address.offset)
        )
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
        source = f"{self.pointer(op.address)}, align {op.element.size * op.count}"
        loaded = w.value(type, f"load {'volatile ' * op.volatile}{type}, {source}")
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
        place = f"{self.pointer(op.address)}, align {op.element.size * op.count}"
        w.do(f"store {'volatile ' * op.volatile}{stored}, {place}")

    def atomic(self, op: ops.Atomic) -> Operand:
        w, type, pointer, value = self.w, op.element, self.pointer(op.address), self._stored(op.value)
        if all(buffer.space is Space.LOCAL for buffer in self.referents[op.address.ref]):
            # No other thread can see it, and the hardware has no atomics there.
            old = w.value(value.type, f"load {value.type}, {pointer}")
            w.do(f"store {self._updated(op, old, value)}, {pointer}")
            return self.from_stored(old, type)
        order = f"{self.target.syncscope(op.scope)}monotonic"
        if op.compare:
            expected, bits = w.to_bits(self._stored(op.compare)), w.to_bits(value)
            pair = w.value(
                f"{{ {bits.type}, i1 }}", f"cmpxchg {pointer}, {expected}, {bits} {order} monotonic"
            )
            old = w.value(bits.type, f"extractvalue {pair}, 0")
        else:
            if op.kind in ("add", "sub", "min", "max") and type.is_float:
                update = f"f{op.kind}"
            elif op.kind in ("min", "max") and not type.is_signed:
                update = f"u{op.kind}"
            else:
                update = _INTEGER_UPDATES.get(op.kind, op.kind)
            sent = w.to_bits(value) if op.kind == "exch" else value
            old = w.value(sent.type, f"atomicrmw {update} {pointer}, {sent} {order}")
        return self.from_stored(w.convert("bitcast", old, value.type), type)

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
