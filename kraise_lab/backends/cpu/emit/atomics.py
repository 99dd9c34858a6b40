"""Atomic updates. Memory that only one worker touches is updated with no lock."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kraise_lab.backends.cpu.emit.arithmetic import Arithmetic, element_of, literal
from kraise_lab.backends.cpu.emit.vectors import Function, is_true, zero
from kraise_lab.backends.llvm.writer import Operand, i32
from kraise_lab.ir import Scalar, Type, ops
from kraise_lab.ir.formulas import apply, where

_INSTRUCTIONS = {"add": "add", "sub": "sub", "exch": "xchg"}


def identity(kind: str, type: Type) -> Scalar:
    if type.is_float:
        return -0.0 if kind == "add" else math.nan
    low, high = type.limits
    return {"min": high, "max": low, "and": -1 if low else high}.get(kind, 0)


def reduced(w: Function, kind: str, type: Type, vector: Operand, mask: Operand) -> Operand:
    """The active lanes, combined by halves."""
    vector = w.blend(mask, vector, w.splat(literal(identity(kind, type), type), vector.lanes))
    while vector.lanes > 1:
        maker = Arithmetic(w, half := vector.lanes // 2)
        parts = [maker.number(w.shuffle(vector, range(start, start + half)), type) for start in (0, half)]
        vector = maker.operand(apply(kind, *parts))
    return w.lane(vector, i32(0))


@dataclass(frozen=True)
class Update:
    """Its operands are the value, and for ``cas`` what to compare with."""

    kind: ops.AtomicKind
    type: Type
    is_used: bool

    @property
    def combines(self) -> bool:
        """Whether a gang's updates of one element can be made as one."""
        if self.is_used:
            return self.kind in ("add", "sub") and self.type.is_integer
        return self.kind not in ("inc", "dec", "exch", "cas") and self.type not in (Type.F16, Type.BF16)

    def updated(self, w: Function, held: Operand, operands: Sequence[Operand]) -> Operand:
        maker = Arithmetic(w, held.lanes)
        old, value = maker.number(held, self.type), maker.number(operands[0], self.type)
        match self.kind:
            case "cas":
                return w.select(
                    w.binary("icmp eq", w.to_bits(held), w.to_bits(operands[1])), operands[0], held
                )
            case "exch":
                return operands[0]
            case "inc":
                return maker.operand(where(old >= value, 0, old + 1))
            case "dec":
                return maker.operand(where(old.equals(0) | (old > value), value, old - 1))
        return maker.operand(apply(self.kind, old, value))

    def of_one(
        self, w: Function, pointer: Operand, operands: Sequence[Operand], mask: Operand, exclusive: Operand
    ) -> Operand:
        """For lanes that all update one element. Gives what each found."""
        if mask.lanes == 1:
            scalars = [w.lane(operand, i32(0)) for operand in operands]
            return _either(w, exclusive, lambda alone: self._once(w, pointer, scalars, alone))
        values, kind = operands[0], "add" if self.kind == "sub" else self.kind
        total = [reduced(w, kind, self.type, values, mask)]
        old = _either(w, exclusive, lambda alone: self._once(w, pointer, total, alone))
        if not self.is_used:
            return zero(values)
        sums = values = w.blend(mask, values, zero(values))
        for distance in (1 << n for n in range(values.lanes.bit_length() - 1)):
            before = [lane - distance if lane >= distance else values.lanes for lane in range(values.lanes)]
            sums = w.binary("add", sums, w.shuffle(sums, before))
        return w.binary(self.kind, w.splat(old, values.lanes), w.binary("sub", sums, values))

    def in_turn(
        self,
        w: Function,
        address: Callable[[Operand], Operand],
        operands: Sequence[Operand],
        mask: Operand,
        exclusive: Operand,
    ) -> Operand:
        readers, nothing = [w.reader(operand) for operand in operands], zero(operands[0])

        def write(alone: bool) -> Operand:
            found = w.spilled(nothing)
            with w.each_lane(mask) as lane:
                old = self._once(w, address(lane), [read(lane) for read in readers], alone)
                if self.is_used:
                    w.store(old, w.advance(found, lane, old.element))
            return w.load(nothing.element, found, nothing.lanes)

        return _either(w, exclusive, write)

    def _once(self, w: Function, pointer: Operand, operands: Sequence[Operand], alone: bool) -> Operand:
        element = element_of(self.type)
        if alone:
            old = w.load(element, pointer)
            w.store(self.updated(w, old, operands), pointer)
            return old
        skew = w.binary("and", w.convert("ptrtoint", pointer, "i64"), self.type.size - 1)
        return w.choose(
            w.binary("icmp ne", skew, 0),
            lambda: w.outlined(self, [pointer, *operands], self._misaligned, cold=True),
            lambda: [self._locked(w, pointer, operands)],
        )[0]

    def _misaligned(self, w: Function, pointer: Operand, *operands: Operand) -> list[Operand]:
        """A locked instruction could end the process here, so one lock serves all such updates."""
        lock = w.module.lock()
        with w.loop([]) as loop:
            loop.leave_unless(w.binary("icmp ne", w.atomically("xchg", lock, i32(1)), 0))
        old = self._once(w, pointer, operands, alone=True)
        w.atomically("xchg", lock, i32(0))
        return [old]

    def _locked(self, w: Function, pointer: Operand, operands: Sequence[Operand]) -> Operand:
        element, bits = operands[0].element, w.to_bits(operands[0])
        if self.kind == "exch" or (self.kind in _INSTRUCTIONS and self.type.is_integer):
            return w.from_bits(w.atomically(_INSTRUCTIONS[self.kind], pointer, bits, "monotonic"), element)
        # An update that changes nothing, such as a failed compare-and-swap, needs no lock.
        with w.loop([w.load(bits.element, pointer, volatile=True)]) as loop:
            (guess,) = loop.params
            new = w.to_bits(self.updated(w, w.from_bits(guess, element), operands))
            changes = w.binary("icmp ne", new, guess)
            (old,) = w.choose(changes, lambda: [_swapped(w, pointer, guess, new)], lambda: [guess])
            loop.leave_unless(w.binary("icmp ne", old, guess))
            loop.following = [old]
        return w.from_bits(old, element)


def _either(w: Function, exclusive: Operand, write: Callable[[bool], Operand]) -> Operand:
    if is_true(exclusive):
        return write(True)
    return w.choose(exclusive, lambda: [write(True)], lambda: [write(False)])[0]


def _swapped(w: Function, pointer: Operand, expected: Operand, new: Operand) -> Operand:
    pair = w.value(f"{{ {new.type}, i1 }}", f"cmpxchg {pointer}, {expected}, {new} monotonic monotonic")
    return w.value(new.type, f"extractvalue {pair}, 0")
