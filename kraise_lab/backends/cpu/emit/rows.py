"""An access whose lanes touch one element, or elements that lie close together, along each row of a gang.

It tests and reads whole rows, whichever lanes are on: a load that waits for a mask is three times as slow.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial, reduce
from typing import TypeAlias

from kraise_lab.backends.cpu.emit.arithmetic import stored_element
from kraise_lab.backends.cpu.emit.atomics import Update
from kraise_lab.backends.cpu.emit.frames import PADDING
from kraise_lab.backends.cpu.emit.places import Place
from kraise_lab.backends.cpu.emit.scattered import Limits
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.emit.vectors import is_true
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.cpu.records import LINE
from kraise_lab.backends.llvm.writer import TRUE, Operand, i32, i64
from kraise_lab.ir import Space, Subscript, ops

_AHEAD = 384

_Test: TypeAlias = tuple[Operand, int, Operand, int]
"""Where the first lane starts, the step, the limit, and how far a lane reaches."""


class Rows:
    """Shared memory is padded and has one worker, so lanes that are off may read it and write it back."""

    def __init__(
        self,
        values: Values,
        host: Host,
        op: ops.Access,
        place: Place,
        limits: Limits,
        update: Update | None,
        mask: Operand,
    ) -> None:
        self._values, self._w, self._gang, self._op, self._place = values, values.w, values.gang, op, place
        self._limits, self._update, self._mask = limits, update, mask
        self._size, self._element = op.element.size, stored_element(op.element)
        self._apart = values.variation.elements_apart(op) or 0
        self._is_uniform = all(map(values.is_uniform, op.address.operands))
        self._rows = 1 if self._is_uniform else self._gang.rows
        self._is_padded = place.buffer.space is Space.SHARED
        self._writes_some = self._is_padded or host.masks(self._size)

    def serve(self) -> bool:
        op, update, width = self._op, self._update, self._gang.width
        if self._values.variation.elements_apart(op) is None:
            return False
        if self._place.buffer.space is Space.LOCAL:
            return self._is_uniform and not update and (width == 1 or self._place.spacing > 1)
        if isinstance(op, ops.Load):
            return True
        if not self._apart:
            return self._rows == 1 and (not update or update.combines or width == 1)
        if update:
            return abs(self._apart) == 1 and self._rows == 1
        return abs(self._apart) == op.count or (abs(self._apart) > op.count and self._writes_some)

    # The tests

    def suits(self) -> Operand:
        """Whether ``touch`` may be used, as far as the layout, the other workers and the mask go."""
        w, op, variation, conditions = self._w, self._op, self._values.variation, []
        for s in op.address.subscripts:
            if variation.of(s.index).step and (likely := variation.likely_strides.get(s.stride)):
                conditions += [
                    w.binary("icmp eq", self._values.first(s.stride, n), likely) for n in range(self._rows)
                ]
        if self._apart and self._update:
            conditions.append(self._place.exclusive)
        if self._apart and not (self._writes_some or isinstance(op, ops.Load)):
            conditions.append(w.all(self._mask))
        return w.every(conditions)

    def is_inside(self) -> Operand:
        """Whether the addresses are rows that lie in bounds, with no negative index."""
        w = self._w
        is_run = w.every([self._values.holds(value) for value in self._op.address.operands])
        tests = [test for row in range(self._rows) for test in self._tests(row)]
        inside = self._pass(tests)
        if self._may_overhang():
            overhangs = partial(self._overhangs, tests, self._starts)
            (inside,) = w.choose(w.usually(inside), lambda: [TRUE], overhangs)
        return w.both(is_run, inside)

    def _may_overhang(self) -> bool:
        """Whether it is worth a second test that lets lanes which are off pass the end of an axis."""
        address, limits, is_uniform = self._op.address, self._limits, self._values.is_uniform
        if is_true(self._mask) or not self._apart:
            return False
        if self._is_padded:
            return limits.whole or any(axis.is_tested for axis in limits.axes)
        if limits.whole or address.members or address.offset.constant != 0 or len(address.subscripts) < 2:
            return False
        is_array = all(s.extent and is_uniform(s.extent) and is_uniform(s.stride) for s in address.subscripts)
        return is_array and abs(self._apart) > 1

    def _overhangs(self, tests: Sequence[_Test], starts: Sequence[Operand]) -> list[Operand]:
        """Whether only lanes that are off are out of bounds, and those lie in memory that may be read."""
        w, address, first = self._w, self._op.address, self._values.first
        inside = self._pass(tests, w.ends(self._mask, self._gang.length))
        if self._is_padded:
            return [inside]
        # Even in a view, all that lies between the first element and the last may be read.
        last = i64(0)
        for s in address.subscripts:
            highest = w.binary("sub", first(s.extent or s.index), 1)
            last = w.binary("add", last, w.binary("mul", highest, first(s.stride)))
        limit = w.overloaded("smax", w.binary("add", w.binary("mul", last, address.unit), 1), i64(0))
        return [w.both(inside, self._pass([(start, self._apart * self._size, limit, 1) for start in starts]))]

    def _pass(self, tests: Sequence[_Test], lanes: tuple[Operand, Operand] | None = None) -> Operand:
        """At the places in each row from the first of ``lanes`` to the second, or else at all."""
        w, conditions = self._w, []
        low, high = lanes or (i64(0), i64(self._gang.length - 1))
        for start, step, limit, length in tests:
            reach = w.binary("add", w.binary("mul", w.binary("sub", high, low), abs(step)), length - 1)
            least = w.binary("add", start, w.binary("mul", low if step > 0 else high, step))
            conditions.append(w.binary("icmp ult", least, w.overloaded("usub.sat", limit, reach)))
        return w.every(conditions)

    def _tests(self, row: int) -> list[_Test]:
        address, limits, variation = self._op.address, self._limits, self._values.variation
        # The ranges speak only of lanes that are on.
        trusts = self._is_padded or is_true(self._mask) or (self._rows == 1 and not self._apart)
        tests, width = [], self._size * self._op.count
        if self._is_padded and self._rows > 1 and not is_true(self._mask):
            # A row with no lane on may lie anywhere.
            start, size = (
                self._w.binary("add", x, n * PADDING // 2)
                for n, x in enumerate((self._starts[row], self._place.size), 1)
            )
            tests.append((start, 0, size, 1))
        for subscript, axis in zip(address.subscripts, limits.axes, strict=True):
            if subscript.extent and (axis.is_tested or not trusts):
                step, extent = variation.of(subscript.index).step, self._values.first(subscript.extent, row)
                tests.append((self._index(subscript, row), step or 0, extent, 1))
        for member in limits.members:
            own = address.subscripts[member.first :]
            byte, step = self._byte(i64(member.offset), own, row), variation.step_of(own)
            tests.append((byte, (step or 0) * address.unit, i64(member.size), width))
        if limits.whole or not (trusts or any(subscript.extent for subscript in address.subscripts)):
            tests.append((self._starts[row], self._apart * self._size, self._place.size, width))
        return tests

    def _index(self, subscript: Subscript, row: int) -> Operand:
        index = self._values.first(subscript.index, row)
        if subscript.extent and self._values.variation.ranges.of(subscript.index).high < 0:
            return self._w.binary("add", index, self._values.first(subscript.extent, row))
        return index

    def _byte(self, offset: Operand, subscripts: Sequence[Subscript], row: int) -> Operand:
        w = self._w
        terms = [w.binary("mul", self._index(s, row), self._values.first(s.stride, row)) for s in subscripts]
        total = reduce(lambda a, b: w.binary("add", a, b), terms) if terms else i64(0)
        return w.binary("add", offset, w.binary("mul", total, self._op.address.unit))

    @cached_property
    def _starts(self) -> list[Operand]:
        address, first = self._op.address, self._values.first
        return [self._byte(first(address.offset, row), address.subscripts, row) for row in range(self._rows)]

    # The access

    def touch(self, operands: Sequence[Operand]) -> Sequence[Operand]:
        w, place = self._w, self._place
        if place.buffer.space is Space.LOCAL:
            return self._touch_local(operands)
        pointers = [w.advance(place.base, start) for start in self._starts]
        if self._apart or self._update:
            operands = [w.splat(operand, self._gang.width) for operand in operands]
        if self._update and not self._apart:
            return [self._update.of_one(w, pointers[0], operands, self._mask, place.exclusive)]
        if not self._apart:
            return self._touch_one(pointers, operands)
        pointers = [w.at(pointer, -self._positions[0] * self._size) for pointer in pointers]
        if place.buffer.space is Space.GLOBAL and self._apart > 0:
            self._prefetch(pointers)
        found = [] if isinstance(self._op, ops.Store) else self._load(pointers)
        if operands:
            self._store(pointers, [self._update.updated(w, found[0], operands)] if self._update else operands)
        return found

    def _prefetch(self, pointers: Sequence[Operand]) -> None:
        """Later gangs will want what follows. The CPU misses that, as each gang jumps between many rows."""
        for pointer in pointers:
            for offset in range(_AHEAD, _AHEAD + self._span * self._size, LINE):
                self._w.call("void", "llvm.prefetch.p0", self._w.at(pointer, offset), i32(0), i32(3), i32(1))

    def _touch_local(self, operands: Sequence[Operand]) -> Sequence[Operand]:
        w, width, spacing = self._w, self._gang.width, self._place.spacing
        start = w.advance(self._place.base, w.binary("mul", self._starts[0], spacing))
        pointers = [w.at(start, n * self._size * spacing) for n in range(self._op.count)]
        found = [w.load(self._element, pointer, width) for pointer in pointers]
        for operand, old, pointer in zip(operands, found, pointers, strict=False):
            w.store(w.blend(self._mask, w.splat(operand, width), old), pointer)
        return [] if operands else found

    def _touch_one(self, pointers: Sequence[Operand], operands: Sequence[Operand]) -> Sequence[Operand]:
        w, gang, volatile = self._w, self._gang, self._op.volatile or self._op.is_atomic
        places = [[w.at(pointer, n * self._size) for pointer in pointers] for n in range(self._op.count)]
        if operands:
            last = w.binary("sub", i32(31), w.overloaded("ctlz", w.resize(w.bits(self._mask), "i32"), TRUE))
            for operand, (place,) in zip(operands, places, strict=True):
                w.store(w.lane(operand, last), place, volatile)
            return []
        found = [[w.load(self._element, place, volatile=volatile) for place in rows] for rows in places]
        return [rows[0] if len(rows) == 1 else w.spread(rows, gang.length) for rows in found]

    @cached_property
    def _positions(self) -> list[int]:
        """Of each lane's first element, in the span that its row covers."""
        lowest = min(0, self._apart * (self._gang.length - 1))
        return [lane * self._apart - lowest for lane in range(self._gang.length)]

    @cached_property
    def _span(self) -> int:
        return max(self._positions) + self._op.count

    def _load(self, pointers: Sequence[Operand]) -> list[Operand]:
        w, length = self._w, self._gang.length
        if self._is_padded and self._span > length:
            room = 1 << (self._span - 1).bit_length()
            whole = w.joined([w.load(self._element, pointer, room) for pointer in pointers])
            places = [row * room + position for row in range(len(pointers)) for position in self._positions]
            return [w.shuffle(whole, [place + n for place in places]) for n in range(self._op.count)]
        # The last piece steps back, so as to end where the span does.
        starts = [min(start, self._span - length) for start in range(0, self._span, length)]
        rows = [
            w.joined([w.load(self._element, w.at(pointer, start * self._size), length) for start in starts])
            for pointer in pointers
        ]
        lanes = [p // length * length + p - starts[p // length] for p in range(self._span)]
        return [
            w.joined([w.shuffle(row, [lanes[position + n] for position in self._positions]) for row in rows])
            for n in range(self._op.count)
        ]

    def _store(self, pointers: Sequence[Operand], operands: Sequence[Operand]) -> None:
        w, gang, everything = self._w, self._gang, self._w.joined(operands)
        owners = {p + n: (lane, n) for lane, p in enumerate(self._positions) for n in range(len(operands))}
        is_whole = len(owners) == self._span and (is_true(self._mask) or not self._writes_some)
        places = [
            owners.get(p) for p in range(self._span if is_whole else 1 << (self._span - 1).bit_length())
        ]
        for row, pointer in enumerate(pointers):
            first = row * gang.length
            new = w.shuffle(everything, [at[1] * gang.width + first + at[0] if at else 0 for at in places])
            if is_whole:
                w.store(new, pointer)
                continue
            mask = w.shuffle(self._mask, [first + at[0] if at else gang.width for at in places])
            some = partial(self._store_some, new, pointer, mask)
            if len(owners) == new.lanes:  # Any masked store is slower, even with every lane on.
                w.choose(w.all(mask), partial(w.store, new, pointer), some)
            else:
                some()

    def _store_some(self, new: Operand, pointer: Operand, mask: Operand) -> None:
        w = self._w
        if self._is_padded:
            w.store(w.select(mask, new, w.load(self._element, pointer, new.lanes)), pointer)
        else:
            w.store_some(new, pointer, mask)
