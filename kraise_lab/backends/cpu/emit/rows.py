"""An access whose lanes touch one element, or elements that lie close together, along each row of a gang."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce

from kraise_lab.backends.cpu.emit.arithmetic import element_of
from kraise_lab.backends.cpu.emit.atomics import Update
from kraise_lab.backends.cpu.emit.scattered import Limits
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.emit.vectors import Function, is_true
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.llvm.writer import TRUE, Operand, i32, i64
from kraise_lab.ir import Space, Subscript, Type, ops


class Rows:
    """Shared memory is padded and has one worker, so lanes that are off may read it and write it back."""

    def __init__(
        self,
        values: Values,
        host: Host,
        op: ops.Access,
        space: Space,
        limits: Limits,
        update: Update | None,
        mask: Operand,
    ) -> None:
        self._values, self._gang, self._op, self._space = values, values.gang, op, space
        self._w: Function = values.w
        self._limits, self._update, self._mask = limits, update, mask
        self._size, self._element = (
            op.element.size,
            "i8" if op.element is Type.BOOL else element_of(op.element),
        )
        self._apart = values.variation.elements_apart(op) or 0
        self._is_uniform = all(map(values.is_uniform, op.address.operands))
        self._rows = 1 if self._is_uniform else self._gang.rows
        self._has_gaps = abs(self._apart) > op.count
        self._is_padded = space is Space.SHARED and (self._rows == 1 or is_true(mask))
        self._can_mask = host.masks(self._size)
        self._is_masked = bool(self._apart) and self._can_mask and not self._is_padded

    def serve(self, lane_bytes: int, spacing: int) -> bool:
        op, update = self._op, self._update
        if self._values.variation.elements_apart(op) is None:
            return False
        if self._space is Space.LOCAL:
            return self._is_uniform and (lane_bytes, spacing) == (self._size, self._gang.width) and not update
        if not self._apart:
            return isinstance(op, ops.Load) or (self._rows == 1 and (not update or update.combines))
        if update:
            return abs(self._apart) == 1 and self._rows == 1
        overlaps = isinstance(op, ops.Store) and abs(self._apart) < op.count
        return not overlaps and (self._is_masked or self._is_padded or not self._has_gaps)

    # The tests

    def clear(self, size: Operand, exclusive: Operand) -> Operand:
        """Whether all that ``touch`` touches is in bounds, with no negative index."""
        w, op = self._w, self._op
        conditions = [self._values.holds(value) for value in op.address.operands]
        if self._apart and self._update:
            conditions.append(exclusive)
        if self._apart and not (self._is_masked or self._is_padded or isinstance(op, ops.Load)):
            conditions.append(w.all(self._mask))
        for row in range(self._rows):
            conditions.append(self._row_is_clear(row, size))
        return w.every(conditions)

    def _row_is_clear(self, row: int, size: Operand) -> Operand:
        w, address, limits, first = self._w, self._op.address, self._limits, self._values.first
        # The ranges speak only of lanes that are on.
        trusts = (
            self._is_masked or self._is_padded or is_true(self._mask) or (self._rows == 1 and not self._apart)
        )
        tests = []
        for subscript, axis in zip(address.subscripts, limits.axes, strict=True):
            if subscript.extent and (axis.is_tested or not trusts):
                step = self._values.variation.of(subscript.index).step or 0
                tests.append((self._index(subscript, row), step, first(subscript.extent, row), 1))
        width = self._size * self._op.count
        for member in limits.members:
            step = self._values.variation.step_of(address.subscripts[member.first :]) or 0
            byte = self._byte(i64(member.offset), address.subscripts[member.first :], row)
            tests.append((byte, step * address.unit, i64(member.size), width))
        if limits.whole or not (trusts or any(subscript.extent for subscript in address.subscripts)):
            tests.append((self._starts[row], self._apart * self._size, size, width))
        if not tests:
            return TRUE
        low, high, is_empty = self._active_lanes(row)
        conditions = []
        for start, step, limit, length in tests:
            least = (
                w.binary("add", start, w.binary("mul", low if step > 0 else high, step)) if step else start
            )
            span = w.binary("mul", w.binary("sub", high, low), abs(step))
            room = w.overloaded("usub.sat", limit, w.binary("add", span, length - 1))
            conditions.append(w.binary("icmp ult", least, room))
        return w.binary("or", w.every(conditions), is_empty) if is_empty else w.every(conditions)

    def _active_lanes(self, row: int) -> tuple[Operand, Operand, Operand | None]:
        """The first and the last lane that the tests must cover, and whether there is none."""
        w, length = self._w, self._gang.length
        if is_true(self._mask) or not self._apart or not (self._is_masked or self._is_padded):
            return i64(0), i64(length - 1), None
        bits = w.binary(
            "and", w.binary("lshr", w.resize(w.bits(self._mask), "i64"), row * length), (1 << length) - 1
        )
        is_empty = w.binary("icmp eq", bits, 0) if self._rows > 1 else None
        low, above = (w.overloaded(name, bits, Operand("i1", "false")) for name in ("cttz", "ctlz"))
        return low, w.binary("sub", i64(63), above), is_empty

    def _index(self, subscript: Subscript, row: int) -> Operand:
        index = self._values.first(subscript.index, row)
        if subscript.extent and self._values.variation.ranges.of(subscript.index).high < 0:
            return self._w.binary("add", index, self._values.first(subscript.extent, row))
        return index

    def _byte(self, offset: Operand, subscripts: Sequence[Subscript], row: int) -> Operand:
        w = self._w
        terms = [w.binary("mul", self._index(s, row), self._values.first(s.stride, row)) for s in subscripts]
        total = reduce(lambda a, b: w.binary("add", a, b), terms, i64(0))
        return w.binary("add", offset, w.binary("mul", total, self._op.address.unit))

    @cached_property
    def _starts(self) -> list[Operand]:
        address = self._op.address
        return [
            self._byte(self._values.first(address.offset, n), address.subscripts, n)
            for n in range(self._rows)
        ]

    # The access

    def touch(self, base: Operand, exclusive: Operand, operands: Sequence[Operand]) -> Sequence[Operand]:
        w, gang, op = self._w, self._gang, self._op
        if self._space is Space.LOCAL:
            return self._touch_local(w.advance(base, w.binary("mul", self._starts[0], gang.width)), operands)
        pointers = [w.advance(base, start) for start in self._starts]
        if self._apart or self._update:
            operands = [w.splat(operand, gang.width) for operand in operands]
        if self._update and not self._apart:
            return [self._update.of_one(w, pointers[0], operands, self._mask, exclusive)]
        if not self._apart:
            return self._touch_one(pointers, operands)
        found = [] if isinstance(op, ops.Store) else self._load(pointers)
        if operands:
            self._store(pointers, [self._update.updated(w, found[0], operands)] if self._update else operands)
        return found

    def _touch_local(self, pointer: Operand, operands: Sequence[Operand]) -> Sequence[Operand]:
        w, width = self._w, self._gang.width
        pointers = [w.at(pointer, n * self._size * width) for n in range(self._op.count)]
        found = [w.load(self._element, pointer, width) for pointer in pointers]
        for operand, old, place in zip(operands, found, pointers, strict=False):
            w.store(w.blend(self._mask, w.splat(operand, width), old), place)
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
        lanes = [lane // gang.length for lane in range(gang.width)]
        return [rows[0] if len(rows) == 1 else w.shuffle(w.vector(rows), lanes) for rows in found]

    @cached_property
    def _positions(self) -> list[int]:
        """Of each lane's first element, in the span that its row covers."""
        lowest = min(0, self._apart * (self._gang.length - 1))
        return [lane * self._apart - lowest for lane in range(self._gang.length)]

    @cached_property
    def _span(self) -> int:
        span = max(self._positions) + self._op.count
        return 1 << (span - 1).bit_length() if self._is_masked or self._is_padded else span

    def _spread_mask(self, row: int) -> Operand:
        """For each element of a row's span, whether a lane that is on touches it."""
        w, gang, count = self._w, self._gang, self._op.count
        mask = w.splat(TRUE, self._span) if is_true(self._mask) else None
        if mask and len({p + n for p in self._positions for n in range(count)}) == self._span:
            return mask
        spread = []
        for n in range(count):
            lanes = {position + n: row * gang.length + lane for lane, position in enumerate(self._positions)}
            spread.append(w.shuffle(self._mask, [lanes.get(p, gang.width) for p in range(self._span)]))
        return reduce(lambda a, b: w.binary("or", a, b), spread)

    def _load(self, pointers: Sequence[Operand]) -> list[Operand]:
        w, rows, nothing = self._w, [], Operand(self._element, "zeroinitializer", self._span)
        for row, pointer in enumerate(pointers):
            pointer = w.at(pointer, -self._positions[0] * self._size)
            if self._is_masked and not is_true(mask := self._spread_mask(row)):
                name = f"llvm.masked.load.{nothing.suffix}.p0"
                rows.append(w.call(self._element, name, pointer, i32(1), mask, nothing, lanes=self._span))
            else:
                rows.append(w.load(self._element, pointer, self._span))
        return [
            w.joined([w.shuffle(row, [position + n for position in self._positions]) for row in rows])
            for n in range(self._op.count)
        ]

    def _store(self, pointers: Sequence[Operand], operands: Sequence[Operand]) -> None:
        w, gang, everything = self._w, self._gang, self._w.joined(operands)
        for row, pointer in enumerate(pointers):
            pointer = w.at(pointer, -self._positions[0] * self._size)
            sources = {
                position + n: n * gang.width + row * gang.length + lane
                for lane, position in enumerate(self._positions)
                for n in range(len(operands))
            }
            new, mask = (
                w.shuffle(everything, [sources.get(p, 0) for p in range(self._span)]),
                self._spread_mask(row),
            )
            if self._is_masked and not is_true(mask):
                w.call("void", f"llvm.masked.store.{new.suffix}.p0", new, pointer, i32(1), mask)
            elif self._is_padded:
                w.store(w.blend(mask, new, w.load(self._element, pointer, self._span)), pointer)
            else:
                w.store(new, pointer)
