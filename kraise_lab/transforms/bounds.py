"""Guards accesses, for a back end that runs launches which nobody has wholly checked.

An access that is out of bounds touches nothing, and gives zero. What else it does is the ``Reaction``.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from kraise_lab.analysis.references import referents
from kraise_lab.analysis.searches import searches
from kraise_lab.ir import (
    Address,
    Array,
    ArrayParam,
    Buffer,
    Builder,
    Dim3,
    Geometry,
    Member,
    Op,
    Program,
    Region,
    Space,
    Type,
    Value,
    ops,
)
from kraise_lab.ir.flow import used_values
from kraise_lab.transforms.rewriting import rewrite

Reaction: TypeAlias = Literal["trial", "count", "none", "assert", "flag", "log"]
"""A trial has only the tests. A count only ends searches, and leaves the access itself to a back end with
guards of its own. The last two write to an array that the program takes after its parameters.

A log has the first thread and its index, and suits a back end whose branches are real. One that computes
both arms gets the other two far more cheaply.
"""

UNUSED = Type.I64.limits[1]
"""What a word of the log holds until an access strays."""
_LOG_BITS = 62
_PATIENCE = 16
"""The reads out of bounds after which a thread gives up a search, which might otherwise never end."""


class Bound(NamedTuple):
    """One of the things that must hold of an access: an axis, a struct's member, or a whole buffer."""

    access: int
    """Counted in source order, which lowering keeps."""
    axis: int | None = None
    buffer: Buffer | None = None
    member: Member | None = None
    """With none of the three, it says that the pointer is not null."""


Doubts = Mapping[Bound, int | None]
"""Bounds that may not hold, each with its extent (or size in bytes) if that is the same for all threads."""


@dataclass(frozen=True)
class Test:
    """A bound in the guarded program."""

    conditions: tuple[Value, ...]
    """It holds if all do."""
    index: Value
    limit: Value
    failing: Region


@dataclass(frozen=True)
class Stray:
    """The first thread that broke a bound. With no axis, the index and the limit are in bytes."""

    op: ops.Access
    buffer: Buffer | None
    axis: int | None
    member: Member | None
    block: int
    rank: int
    index: int
    limit: int
    clipped: bool
    """Whether the index was too far out for the log."""


def accesses_of(program: Program) -> list[ops.Access]:
    return [op for op in program.body.walk() if isinstance(op, ops.Access)]


def bounds_of(program: Program) -> Iterator[Bound]:
    refs = referents(program)
    has_null = any(isinstance(op, ops.Reference) and op.buffer is None for op in program.body.walk())
    for number, op in enumerate(accesses_of(program)):
        axes = [axis for axis, subscript in enumerate(op.address.subscripts) if subscript.extent is not None]
        yield from (Bound(number, axis) for axis in axes)
        yield from (Bound(number, member=member) for member in op.address.members)
        for buffer in refs[op.address.ref]:
            # Python's views lie inside their arrays, but the launch decides how much dynamic memory there is.
            if program.source.language != "python" or (buffer.space is Space.SHARED and not buffer.nbytes):
                yield Bound(number, None, buffer)
        if has_null:
            yield Bound(number)


class Guarded:
    def __init__(
        self, original: Program, geometry: Geometry, doubts: Doubts, reaction: Reaction = "none"
    ) -> None:
        self.tests: dict[Bound, Test] = {}
        self._original, self._geometry, self.doubts, self._reaction = original, geometry, doubts, reaction
        self._accesses, self._used = accesses_of(original), used_values(original)
        self._words = {bound: 2 * number for number, bound in enumerate(doubts)}
        threads = geometry.blocks * geometry.threads_per_block
        self._index_bits = max(_LOG_BITS - threads.bit_length(), 2)
        self._notes = Buffer("out_of_bounds", Space.GLOBAL, self.empty().dtype, (None,))
        if reaction in ("flag", "log"):
            params = (*original.params, ArrayParam(self._notes.name, self._notes))
            original = replace(original, params=params, buffers=(*original.buffers, self._notes))
        by_access: dict[int, list[Bound]] = {}
        for bound in doubts:
            by_access.setdefault(bound.access, []).append(bound)
        in_order = (by_access[number] for number in sorted(by_access))
        chosen = [self._accesses[number] for number in by_access]
        loops = {} if reaction == "trial" else searches(self._original, chosen)
        self._searching = {read for reads in loops.values() for read in reads}
        self._misses = Buffer("misses", Space.LOCAL, Type.I32.dtype, (1,))

        def rule(op: Op, b: Builder) -> Sequence[Value]:
            if isinstance(op, ops.Loop):
                return self._limit(op, b)
            assert isinstance(op, ops.Access)
            return self._guard(op, b, next(in_order))

        self.program = rewrite(
            self._counting_misses(original) if loops else original, [*chosen, *loops], rule
        )

    def _counting_misses(self, program: Program) -> Program:
        b, first = Builder(program.name, program.span), Region()
        with b.inside(first):
            b.store(_element(b, self._misses), [b.constant(0, Type.I32)])
        body = Region([*first.ops, *program.body.ops])
        return replace(program, buffers=(*program.buffers, self._misses), body=body)

    def _limit(self, loop: ops.Loop, b: Builder) -> Sequence[Value]:
        with b.inside(loop.header):
            (misses,) = b.load(_element(b, self._misses), Type.I32)
            is_patient = b.apply("lt", misses, b.constant(_PATIENCE, Type.I32))
            loop.header.yields = (b.apply("and", loop.condition, is_patient), *loop.exits)
        b.append(loop)
        return loop.results

    def empty(self) -> Array:
        """The flags or the log, as a run must find them."""
        if self._reaction == "flag":
            return np.zeros(len(self.doubts), np.bool)
        return np.full(2 * len(self.doubts), UNUSED, np.int64)

    def flagged(self, flags: Array) -> list[ops.Access]:
        return [self._accesses[bound.access] for bound, flag in zip(self.doubts, flags, strict=True) if flag]

    def strays(self, log: Array) -> Iterator[Stray]:
        half = 1 << self._index_bits - 1
        for bound, word in self._words.items():
            if log[word] == UNUSED:
                continue
            thread, index = divmod(int(log[word]), 2 * half)
            limit = self.doubts[bound]
            yield Stray(
                self._accesses[bound.access],
                bound.buffer if bound.axis is None else self._buffers(bound)[0],
                bound.axis,
                bound.member,
                *divmod(thread, self._geometry.threads_per_block),
                index - half,
                int(log[word + 1]) % (2 * half) - half if limit is None else limit,
                index in (0, 2 * half - 1),
            )

    def _buffers(self, bound: Bound) -> tuple[Buffer, ...]:
        return referents(self._original)[self._accesses[bound.access].address.ref]

    def _guard(self, op: ops.Access, b: Builder, bounds: Sequence[Bound]) -> Sequence[Value]:
        alone = len(self._buffers(bounds[0])) == 1
        tests = {bound: _test(op, b, bound, alone) for bound in bounds}
        self.tests.update(tests)
        holds = {bound: _all(b, test.conditions) for bound, test in tests.items()}
        if self._reaction == "count":
            with b.inside(b.branch(_all(b, [*holds.values()])).otherwise):
                self._miss(b)
            b.append(op)
            return op.results
        zeros = tuple(b.constant(0, value.type) for value in op.results)
        # An atomic whose result went through the branch would no longer be a plain reduction.
        is_used = not self._used.isdisjoint(op.results)
        yields = (op.results, zeros) if is_used else ((), ())
        branch = ops.If(
            _all(b, [*holds.values()]), Region([op], yields[0]), Region([], yields[1]), span=op.span
        )
        with b.inside(branch.otherwise):
            if self._accesses[bounds[0].access] in self._searching:
                self._miss(b)
            for bound, test in tests.items():
                b.emit(ops.If(holds[bound], Region(), test.failing, span=op.span))
                with b.inside(test.failing):
                    self._react(b, bound, test)
        return b.emit(branch, *(value.type for value in yields[0])).results or zeros

    def _miss(self, b: Builder) -> None:
        (misses,) = b.load(place := _element(b, self._misses), Type.I32)
        b.store(place, [b.apply("add", misses, b.constant(1, Type.I32))])

    def _react(self, b: Builder, bound: Bound, test: Test) -> None:
        if self._reaction == "assert":
            b.emit(ops.Assert(b.constant(False, Type.BOOL), "an access is out of bounds", span=b.span))
        elif self._reaction == "flag":
            b.atomic("or", _element(b, self._notes, self._words[bound] // 2), b.constant(True, Type.BOOL))
        elif self._reaction == "log":
            self._note(b, bound, test)

    def _note(self, b: Builder, bound: Bound, test: Test) -> None:
        """The thread's number is in the high bits, so the least word is that of the first thread."""
        thread = _integer(b, 0)
        levels: dict[ops.CoordinateKind, Dim3] = {
            "block": self._geometry.grid,
            "thread": self._geometry.block,
        }
        for kind, extents in levels.items():
            for axis in (2, 1, 0):
                coordinate = b.cast(b.coordinate(kind, axis), Type.I64)
                thread = b.apply("add", b.apply("mul", thread, _integer(b, extents[axis])), coordinate)
        half = 1 << self._index_bits - 1
        middle = b.apply("add", b.apply("mul", thread, _integer(b, 2 * half)), _integer(b, half))
        numbers = [test.index] if self.doubts[bound] is not None else [test.index, test.limit]
        for word, number in enumerate(numbers, self._words[bound]):
            clipped = b.apply("max", b.apply("min", number, _integer(b, half - 1)), _integer(b, -half))
            b.atomic("min", _element(b, self._notes, word), b.apply("add", middle, clipped))


def _test(op: ops.Access, b: Builder, bound: Bound, alone: bool) -> Test:
    """``alone`` says that the access can touch no other buffer."""
    address, zero = op.address, _integer(b, 0)
    if bound.axis is not None:
        subscript = address.subscripts[bound.axis]
        index, extent = subscript.index, subscript.extent
        assert extent is not None
        inside = b.apply("ge", index, b.apply("neg", extent)), b.apply("lt", index, extent)
        return Test(inside, index, extent, Region())
    if member := bound.member:
        within = replace(
            address, offset=_integer(b, member.offset), subscripts=address.subscripts[member.first :]
        )
        byte, size = _byte(b, within), _integer(b, member.size)
    elif bound.buffer:
        byte, size = _byte(b, address), _size(b, bound.buffer)
    else:
        return Test((b.apply("ne", address.ref, b.reference(None)),), zero, zero, Region())
    last = b.apply("sub", size, _integer(b, op.element.size * op.count))
    inside = b.apply("ge", byte, zero), b.apply("le", byte, last)
    if alone or member:
        return Test(inside, byte, size, Region())
    elsewhere = b.apply("ne", address.ref, b.reference(bound.buffer))
    return Test((b.apply("or", elsewhere, _all(b, inside)),), byte, size, Region())


def _byte(b: Builder, address: Address) -> Value:
    byte = address.offset
    for subscript in address.subscripts:
        index = subscript.index
        if subscript.extent is not None:
            from_end = b.apply("add", index, subscript.extent)
            index = b.apply("select", b.apply("lt", index, _integer(b, 0)), from_end, index)
        step = b.apply("mul", subscript.stride, _integer(b, address.unit))
        byte = b.apply("add", byte, b.apply("mul", index, step))
    return byte


def _size(b: Builder, buffer: Buffer) -> Value:
    extents = (b.extent(buffer, axis) for axis in range(len(buffer.shape)))
    return reduce(
        lambda size, extent: b.apply("mul", size, extent), extents, _integer(b, buffer.dtype.itemsize)
    )


def _element(b: Builder, buffer: Buffer, number: int = 0) -> Address:
    return Address(b.reference(buffer), _integer(b, number * buffer.dtype.itemsize), buffer.dtype.itemsize)


def _all(b: Builder, conditions: Sequence[Value]) -> Value:
    return reduce(lambda first, second: b.apply("and", first, second), conditions)


def _integer(b: Builder, number: int) -> Value:
    return b.constant(number, Type.I64)
