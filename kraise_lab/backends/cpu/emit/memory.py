"""Loads, stores and atomics.

Where a gang's addresses lie in rows, a few scalar tests clear them all, and one instruction moves each row.
Whatever those tests refuse goes to ``scattered``, out of line.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from kraise_lab.analysis.intervals import Interval, hull
from kraise_lab.analysis.references import referents
from kraise_lab.backends.cpu.emit.arithmetic import stored_element
from kraise_lab.backends.cpu.emit.atomics import Update
from kraise_lab.backends.cpu.emit.foresight import Foresight
from kraise_lab.backends.cpu.emit.places import Place
from kraise_lab.backends.cpu.emit.rows import Rows
from kraise_lab.backends.cpu.emit.scattered import Axis, Limits, Scattered, note
from kraise_lab.backends.cpu.emit.values import Values
from kraise_lab.backends.cpu.emit.vectors import is_true
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.records import Site
from kraise_lab.backends.llvm.writer import TRUE, Operand, i32, i64
from kraise_lab.ir import Buffer, Space, Subscript, Type, Value, ops
from kraise_lab.ir.flow import used_values

_MOST_SCATTERED_IN_LINE = 24


class Memory:
    def __init__(self, plan: Plan, values: Values, share: Operand) -> None:
        self.places: dict[Buffer, Place] = {}
        self.sites: list[Site] = []
        self.thread: Callable[[], Operand] = lambda: i64(0)
        """Writes the number of the gang's first thread in the launch."""
        self._plan, self._values, self._w, self._share = plan, values, values.w, share
        self._referents, self._used = referents(plan.program), used_values(plan.program)
        self._has_null = any(isinstance(op, ops.Reference) and not op.buffer for op in plan.operations)
        accesses = [op for op in plan.operations if isinstance(op, ops.Access)]
        self._shifting = {op for op in accesses if self._is_shifting(op)}
        scattered = sum(op in self._shifting or plan.variation.elements_apart(op) is None for op in accesses)
        self._inlines = scattered <= _MOST_SCATTERED_IN_LINE
        self._trusted: Collection[ops.Access] = ()

    def _is_shifting(self, op: ops.Access) -> bool:
        """In a block's own memory, an index that is not always a run is often none, as in a butterfly.

        A cast does not count, as it all but never wraps.
        """
        variation, seen = self._plan.variation, set[Value]()
        is_shared = all(buffer.space is Space.SHARED for buffer in self._referents[op.address.ref])
        pending = op.address.operands if is_shared and variation.elements_apart(op) is not None else []
        while pending:
            source = self._plan.definitions.get(value := pending.pop())
            if value not in seen and isinstance(source, ops.Apply) and not variation.of(value).exact:
                if source.intrinsic != "cast" and not variation.keeps_runs(source):
                    return True
                seen.add(value)
                pending += source.args
        return False

    def for_lane(self, values: Values, lane: Operand) -> Memory:
        """As one lane of the running gang sees it, when that runs alone."""
        w, own = self._w, copy(self)
        own._values, own._inlines = values, True
        own.thread = lambda: w.binary("add", self.thread(), w.resize(lane, "i64"))
        own.places = {
            buffer: replace(place, base=w.advance(place.base, lane, f"[{place.lane_bytes} x i8]"))
            for buffer, place in self.places.items()
            if place.lane_bytes
        }
        own.places = self.places | own.places
        return own

    def foreseen(self, loop: ops.Loop, accesses: Sequence[ops.Access]) -> dict[ops.Access, Operand]:
        """For those in the loop whose bounds can be tested before it, whether they will hold."""
        found = {}
        for op in accesses:
            buffer, *others = self._referents[op.address.ref] or (None,)
            if others or self._has_null or not buffer or buffer.space not in (Space.GLOBAL, Space.CONSTANT):
                continue
            limits = self._limits(op, buffer)
            is_tested = limits.whole or any(axis.is_tested for axis in limits.axes)
            if is_tested and self._values.variation.elements_apart(op) is not None:
                foresight = Foresight(self._plan, self._values, loop, op)
                if holds := foresight.stays_inside(self.places[buffer].size):
                    found[op] = holds
        return found

    def trusting(self, accesses: Collection[ops.Access]) -> Memory:
        own = copy(self)
        own._trusted = accesses
        return own

    def access(self, op: ops.Access, mask: Operand) -> None:
        w, values = self._w, self._values
        given = op.values if isinstance(op, ops.Store) else (op.value,) if isinstance(op, ops.Atomic) else ()
        given += (op.compare,) if isinstance(op, ops.Atomic) and op.compare else ()
        operands = [w.convert("zext", values.operand(value), stored_element(op.element)) for value in given]
        buffers = self._referents[op.address.ref]
        if len(buffers) == 1 and not self._has_null:
            found = self._at(op, self.places[buffers[0]], mask, operands)
        else:
            found = self._through_ref(op, buffers, mask, operands)
        for result, operand in zip(op.results, found, strict=True):
            values.define(result, w.binary("icmp ne", operand, 0) if result.type is Type.BOOL else operand)

    def _nothing(self, op: ops.Access) -> list[Operand]:
        width, is_uniform = self._values.gang.width, self._values.is_uniform
        return [
            Operand(stored_element(op.element), "zeroinitializer", 0 if is_uniform(r) else width)
            for r in op.results
        ]

    def _shaped(self, op: ops.Access, found: Sequence[Operand]) -> list[Operand]:
        pairs = zip(found, self._nothing(op), strict=True)
        return [
            self._w.splat(own, like.lanes) if like.lanes else self._w.lane(own, i32(0)) for own, like in pairs
        ]

    def _through_ref(
        self, op: ops.Access, buffers: Sequence[Buffer], mask: Operand, operands: Sequence[Operand]
    ) -> Sequence[Operand]:
        w, found, ref = self._w, self._nothing(op), self._values.operand(op.address.ref)

        def access(place: Place, chosen: Operand, before: Sequence[Operand]) -> Sequence[Operand]:
            with self._values.scope():
                new = self._at(op, place, chosen if ref.lanes else mask, operands)
            return [w.select(chosen, *pair) for pair in zip(new, before, strict=True)] if ref.lanes else new

        for buffer in buffers:
            chosen = w.binary("icmp eq", ref, self._plan.program.buffers.index(buffer))
            chosen = w.both(chosen, mask) if ref.lanes else chosen
            found = w.choose(w.any(chosen), partial(access, self.places[buffer], chosen, found), found.copy)
        if self._has_null:
            null, entry = w.both(mask, w.binary("icmp slt", ref, 0)), self._log([Site(op, None)])
            w.when(
                w.rarely(w.any(null)),
                lambda: note(w, self._share, entry, self.thread(), null, i64(0), i64(0)),
            )
        return found

    def _log(self, sites: Sequence[Site]) -> Operand:
        entry = i64(len(self.sites))
        self.sites += [site._replace(op=self._plan.sources.get(site.op, site.op)) for site in sites]
        return entry

    def _at(
        self, op: ops.Access, place: Place, mask: Operand, operands: Sequence[Operand]
    ) -> Sequence[Operand]:
        w, limits = self._w, self._limits(op, place.buffer)
        update = None
        if isinstance(op, ops.Atomic):
            update = Update(
                op.kind, Type.U8 if op.element is Type.BOOL else op.element, op.result in self._used
            )
        rows = Rows(self._values, self._plan.host, op, place, limits, update, mask)
        if not rows.serve():
            return self._scattered(op, place, limits, update, mask, operands, cold=False)
        clear = rows.suits() if op in self._trusted else w.both(rows.suits(), rows.is_inside())
        is_rare = op not in self._shifting or self._values.gang.width == 1

        def by_rows() -> Sequence[Operand]:
            return self._shaped(op, rows.touch(operands))

        def by_lanes() -> Sequence[Operand]:
            with self._values.scope():
                return self._scattered(op, place, limits, update, mask, operands, cold=is_rare)

        if is_true(clear):
            return by_rows()
        return w.choose(w.usually(clear) if is_rare else clear, by_rows, by_lanes)

    def _scattered(
        self,
        op: ops.Access,
        place: Place,
        limits: Limits,
        update: Update | None,
        mask: Operand,
        operands: Sequence[Operand],
        cold: bool,
    ) -> Sequence[Operand]:
        w, values, address, size = self._w, self._values, op.address, op.element.size
        sites = [Site(op, place.buffer, axis) for axis, (is_tested, _) in enumerate(limits.axes) if is_tested]
        sites += [Site(op, None, member=member) for member in limits.members]
        entry, thread = self._log([*sites, *[Site(op, place.buffer)] * limits.whole]), self.thread()
        narrow = self._is_narrow(op, place, limits)
        parts = [values.operand(address.offset)]
        for s in address.subscripts:
            own = (s.index, s.extent or s.stride, s.stride)
            parts += [values.operand(value, narrow and not values.is_uniform(value)) for value in own]
        if isinstance(op, ops.Load) and values.is_uniform(op.results[0]):
            thread = w.binary("add", thread, w.resize(w.first(w.bits(mask)), "i64"))
            mask = w.splat(TRUE, 1)
        is_native = self._plan.host.scatters(size) if operands else self._plan.host.gathers(size)
        way = Scattered(stored_element(op.element), size, op.count, address.unit, limits, update, is_native)
        is_row = values.gang.rows == 1 and values.variation.elements_apart(op) == op.count == 1
        tries_row = is_row and (cold or op in self._shifting) and not update and self._plan.host.masks(size)
        way = replace(way, tries_row=tries_row, lane_bytes=place.lane_bytes, spacing=place.spacing)
        args = [place.base, place.size, place.exclusive, self._share, entry, thread, mask, *parts, *operands]
        if cold or not self._inlines:
            # Literals would be compiled in, and so keep accesses from sharing the function.
            args = [w.freeze(arg) if arg.is_literal and arg.bits > 1 else arg for arg in args]
            return self._shaped(op, w.outlined(way, args, way.write, cold))
        return self._shaped(op, way.write(w, *args))

    def _limits(self, op: ops.Access, buffer: Buffer) -> Limits:
        """Less what the ranges prove."""
        axes = tuple(self._axis(op, subscript) for subscript in op.address.subscripts)
        is_dynamic = buffer.space is Space.SHARED and not buffer.nbytes
        whole = self._plan.program.source.language != "python" or is_dynamic
        if whole and buffer.nbytes:
            steps, offset = (
                self._steps(op, op.address.subscripts),
                self._plan.ranges.at(op, op.address.offset),
            )
            reach = Interval(
                *(start + op.address.unit * step for start, step in zip(offset, steps, strict=True))
            )
            whole = not reach.within(Interval(0, buffer.nbytes - op.element.size * op.count))
        return Limits(axes, op.address.members, whole)

    def _axis(self, op: ops.Access, subscript: Subscript) -> Axis:
        if subscript.extent is None:
            return Axis(False, False)
        index, extent = (self._plan.ranges.at(op, value) for value in (subscript.index, subscript.extent))
        return Axis(not index.within(Interval(0, extent.low - 1)), index.low < 0)

    def _steps(self, op: ops.Access, subscripts: Sequence[Subscript]) -> Interval:
        total = Interval.at(0)
        for subscript in subscripts:
            index, stride = (self._plan.ranges.at(op, value) for value in (subscript.index, subscript.stride))
            term = hull(*(Interval.at(a * b) for a in index for b in stride))
            total = Interval(total.low + term.low, total.high + term.high)
        return total

    def _is_narrow(self, op: ops.Access, place: Place, limits: Limits) -> bool:
        """Whether the lanes' part of the address can be worked out in 32 bits."""
        values, fits, address = self._values, self._plan.variation.fits, op.address
        own = [s for s in address.subscripts if not values.is_uniform(s.index)]
        others = (value for s in address.subscripts for value in (s.extent, s.stride) if value)
        if not all(map(values.is_uniform, (address.offset, *others))) or limits.members:
            return False
        if not all(fits(s.index, Type.I32) and fits(s.extent or s.index, Type.I32) for s in own):
            return False
        if all(s.extent for s in own) and not limits.whole:
            return place.is_small and address.unit >= place.buffer.dtype.itemsize
        return self._steps(op, own).fits(Type.I32) and not any(s.extent for s in own)
