"""An access at any addresses. Each lane is tested, and one that is out of bounds is noted and left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

from kraise_lab.backends.cpu.emit.atomics import Update
from kraise_lab.backends.cpu.emit.vectors import Function
from kraise_lab.backends.cpu.records import LOG_WORDS, WORD, Share, Status
from kraise_lab.backends.llvm.writer import Operand, i64, integers
from kraise_lab.ir import Member


class Axis(NamedTuple):
    is_tested: bool
    wraps: bool


class Limits(NamedTuple):
    """What must be tested of an access. Each has an entry in the log, in this order."""

    axes: tuple[Axis, ...]
    members: tuple[Member, ...]
    whole: bool


class _Test(NamedTuple):
    holds: Operand
    shown: Operand
    limit: Operand
    start: Operand = i64(0)
    scale: int = 1
    """The log gets ``start + scale * shown``."""


@dataclass(frozen=True)
class Scattered:
    """All that its code depends on, so that accesses which are alike can share a function."""

    element: str
    size: int
    count: int
    unit: int
    limits: Limits
    update: Update | None
    is_native: bool
    """Whether the CPU has an instruction that gathers, or scatters, such elements."""
    tries_row: bool = False
    """Whether the lanes that are in bounds are likely to be neighbours, as at the edge of an array."""
    lane_bytes: int = 0
    spacing: int = 1
    """These two are as in ``Place``."""

    def write(
        self,
        w: Function,
        base: Operand,
        size: Operand,
        exclusive: Operand,
        share: Operand,
        entry: Operand,
        thread: Operand,
        mask: Operand,
        offset: Operand,
        *rest: Operand,
    ) -> Sequence[Operand]:
        """The rest are each axis's index, extent and stride, and then the operands. Any may be a vector."""
        count = 3 * len(self.limits.axes)
        tests, terms = [], []
        for axis, index, extent, stride in zip(
            self.limits.axes, *(rest[n:count:3] for n in range(3)), strict=True
        ):
            given = index
            if axis.wraps:
                index = _on(w, "add", index, _on(w, "and", extent, w.binary("ashr", index, index.bits - 1)))
            if axis.is_tested:
                tests.append(_Test(_on(w, "icmp ult", index, extent), given, extent))
            terms.append(_on(w, "mul", index, stride))
        for member in self.limits.members:
            tests.append(
                self._within(w, *self._sum(w, i64(member.offset), terms[member.first :]), i64(member.size))
            )
        start, steps, scale = self._sum(w, offset, terms)
        if self.limits.whole:
            tests.append(self._within(w, start, steps, scale, size))
        inside = w.every([mask, *(test.holds for test in tests)])
        if tests:
            strays = w.binary("icmp ne", w.bits(inside), w.bits(mask))
            w.when(w.rarely(strays), lambda: _note_all(w, share, entry, thread, mask, tests))
        steps = w.splat(steps, mask.lanes)
        if self.lane_bytes:
            places = integers(steps.element, [lane * self.lane_bytes for lane in range(mask.lanes)])
            steps = w.binary("add", w.binary("mul", steps, scale * self.spacing), places)
            start, scale = w.binary("mul", start, self.spacing), 1
        operands = [w.splat(operand, mask.lanes) for operand in rest[count:]]
        base = w.advance(base, start)
        each = partial(self._touch, w, base, steps, f"[{scale} x i8]", inside, exclusive, operands)
        if not self.tries_row or self.size % scale:
            return each()
        distances = [lane * self.size // scale for lane in range(mask.lanes)]
        origins = w.binary("sub", steps, integers(steps.element, distances))
        origin = w.lane(origins, w.first(w.binary("or", w.bits(inside), 1 << mask.lanes - 1)))
        is_row = w.negated(w.any(w.both(inside, _on(w, "icmp ne", origins, origin))))

        def row() -> list[Operand]:
            pointer = w.advance(base, origin, f"[{scale} x i8]")
            if operands:
                w.store_some(operands[0], pointer, inside)
            return [] if operands else [w.load_some(self.element, pointer, inside)]

        return w.choose(is_row, row, each)

    def _sum(self, w: Function, offset: Operand, terms: Sequence[Operand]) -> tuple[Operand, Operand, int]:
        """The bytes that all lanes share, and what each adds, with the bytes in one of that."""
        if offset.lanes:
            return i64(0), _total(w, [offset, *(w.binary("mul", term, self.unit) for term in terms)]), 1
        shared = _total(w, [term for term in terms if not term.lanes])
        start = w.binary("add", offset, w.binary("mul", shared, self.unit))
        return start, _total(w, [term for term in terms if term.lanes]), self.unit

    def _within(self, w: Function, start: Operand, steps: Operand, scale: int, size: Operand) -> _Test:
        last = w.binary("sub", size, self.size * self.count)
        if steps.bits == 64:
            own = _on(w, "add", start, w.binary("mul", steps, scale))
            return _Test(w.both(w.binary("icmp sge", own, 0), _on(w, "icmp sle", own, last)), own, size)
        # The limits go to the lanes' own unit and width, so that the lanes need no widening.
        low = w.binary("sub", i64(0), _floor_divided(w, start, scale))
        high = _floor_divided(w, w.binary("sub", last, start), scale)
        low, high = w.overloaded("smax", low, i64(-(1 << 31))), w.overloaded("smin", high, i64((1 << 31) - 1))
        holds = [
            w.binary("icmp sle", low, high),
            _on(w, "icmp sge", steps, low),
            _on(w, "icmp sle", steps, high),
        ]
        return _Test(w.every(holds), steps, size, start, scale)

    def _touch(
        self,
        w: Function,
        base: Operand,
        steps: Operand,
        unit: str,
        mask: Operand,
        exclusive: Operand,
        operands: Sequence[Operand],
    ) -> Sequence[Operand]:
        nothing = Operand(self.element, "zeroinitializer", mask.lanes)
        bases = [w.at(base, n * self.size * self.spacing) for n in range(self.count)]
        if self.is_native and not operands and mask.lanes > 1:
            return [w.load_some(self.element, w.advance(start, steps, unit), mask) for start in bases]
        if self.is_native and not self.update and mask.lanes > 1:
            for start, operand in zip(bases, operands, strict=True):
                w.store_some(operand, w.advance(start, steps, unit), mask)
            return []
        step = w.reader(steps)
        if self.update:
            return [
                self.update.in_turn(
                    w, lambda lane: w.advance(base, step(lane), unit), operands, mask, exclusive
                )
            ]
        readers = [w.reader(operand) for operand in operands]
        found = [] if operands else [w.spilled(nothing) for _ in bases]
        with w.each_lane(mask) as lane:
            for number, start in enumerate(bases):
                pointer = w.advance(start, step(lane), unit)
                if operands:
                    w.store(readers[number](lane), pointer)
                else:
                    w.store(w.load(self.element, pointer), w.advance(found[number], lane, self.element))
        return [w.load(self.element, slot, mask.lanes) for slot in found]


def _on(w: Function, opcode: str, a: Operand, b: Operand) -> Operand:
    """A scalar takes the shape and the width of a vector."""
    model = a if a.lanes else b
    return w.binary(opcode, *(w.splat(w.resize(x, model.element, signed=True), model.lanes) for x in (a, b)))


def _total(w: Function, terms: Sequence[Operand]) -> Operand:
    return reduce(lambda a, b: _on(w, "add", a, b), terms) if terms else i64(0)


def _floor_divided(w: Function, a: Operand, b: int) -> Operand:
    if b.bit_count() == 1:
        return w.binary("ashr", a, b.bit_length() - 1)
    return w.binary("add", w.binary("sdiv", a, b), w.binary("ashr", w.binary("srem", a, b), 63))


def _note_all(
    w: Function, share: Operand, entry: Operand, thread: Operand, mask: Operand, tests: Sequence[_Test]
) -> None:
    for number, test in enumerate(tests):
        strays = w.both(mask, w.negated(test.holds))
        lane = w.first(w.binary("or", w.bits(strays), 1 << mask.lanes - 1))
        shown, limit = (w.resize(w.lane(x, lane), "i64", signed=True) for x in (test.shown, test.limit))
        index = w.binary("add", test.start, w.binary("mul", shown, test.scale))
        note(w, share, w.binary("add", entry, number), thread, strays, index, limit)


def note(
    w: Function,
    share: Operand,
    entry: Operand,
    thread: Operand,
    strays: Operand,
    index: Operand,
    limit: Operand,
) -> None:
    """Logs the first of these lanes, unless an earlier thread is there. ``thread`` numbers lane 0."""
    args = [share, entry, thread, w.resize(w.bits(strays), "i32"), index, limit]
    w.outlined("note", [w.freeze(arg) if arg.is_literal else arg for arg in args], _note, cold=True)


def _note(
    w: Function, share: Operand, entry: Operand, thread: Operand, strays: Operand, *numbers: Operand
) -> list[Operand]:
    def first() -> None:
        own = w.binary("add", thread, w.resize(w.first(strays), "i64"))
        words = w.advance(w.at(share, Share.LOG * WORD), entry, f"[{LOG_WORDS} x i64]")
        w.store(i64(Status.STRAYED.value), w.at(share, Share.STRAYED * WORD))
        w.when(
            w.binary("icmp slt", own, w.load("i64", words)), lambda: w.store(w.vector([own, *numbers]), words)
        )

    w.when(w.binary("icmp ne", strays, 0), first)
    return []
