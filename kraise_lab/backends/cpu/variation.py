"""How each value differs between the threads of a block, which decides how it is held.

Memory is safe only while the code keeps to what ``Ranges`` assumes. A range holds in the lanes that are on,
so a region whose indices rest on its condition runs only if some lane is.
And a value that was never assigned is zero.
"""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kraise_lab.analysis.intervals import Interval
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.references import referents
from kraise_lab.backends.cpu.gangs import Gang
from kraise_lab.ir import Op, Program, Region, Space, Subscript, Type, Value, ops
from kraise_lab.ir.flow import joins

_FURTHEST_LOADED, _FURTHEST_STORED = 8, 6
"""In elements from lane to lane. Past these, it is as quick to gather or scatter."""
_MOST_BYTES_APART = 32
_LONGEST_LIKELY_ROW = _MOST_AT_ONCE = 4
_LONGEST_STEP = 1 << 16
_ALL_ZEROS = 64
_QUOTIENTS = ("div", "floordiv", "shr")
_REMAINDERS = ("rem", "mod")


class Level(enum.IntEnum):
    """The widest set of threads that are sure to agree on a value."""

    BLOCK = 0
    GANG = 1
    LANE = 2


class Form(NamedTuple):
    level: Level
    step: int | None = 0
    """An integer that grows by this much from lane to lane of a row is a run. Its first lanes tell it all."""
    exact: bool = True
    """If not, it is such a run only most of the time, as ``i % n`` is, and the code tests whether."""
    zeros: int = 0
    """How many low bits are clear in the first lane of each row."""

    @property
    def is_uniform(self) -> bool:
        return self.level < Level.LANE

    def join(self, other: Form) -> Form:
        if self.step is None or self.step != other.step:
            return SCATTERED
        level = max(self.level, other.level)
        return Form(level, self.step, self.exact and other.exact, min(self.zeros, other.zeros))


SCATTERED = Form(Level.LANE, None)


class Variation:
    """``blockwide`` are the branches and loops that a whole block goes through together."""

    def __init__(self, program: Program, ranges: Ranges, gang: Gang, blockwide: Collection[Op]) -> None:
        self.ranges, self.gang = ranges, gang
        self._blockwide, self._referents = blockwide, referents(program)
        self._forms: dict[Value, Form] = {}
        self._known: dict[Value, int | None] = {}
        self._own = SCATTERED if gang.width > 1 else Form(Level.GANG)
        self._region(program.body)
        self.likely_strides = self._short_rows(program)
        """An array that is only indexed ``[..., 0]`` to ``[..., 2]`` probably has rows of three."""

    def _short_rows(self, program: Program) -> dict[Value, int]:
        lengths: dict[Value, int] = {}
        for op in program.body.walk():
            if isinstance(op, ops.Access) and len(op.address.subscripts) > 1:
                row, last = op.address.subscripts[-2:]
                if last.extent and self.known(last.stride) == 1 and self.known(row.stride) is None:
                    length = self.ranges.at(op, last.index).high + 1
                    lengths[row.stride] = max(length, lengths.get(row.stride, 0))
        return {stride: length for stride, length in lengths.items() if 1 < length <= _LONGEST_LIKELY_ROW}

    def known(self, value: Value) -> int | None:
        """An integer or a bool that is the same in every launch which the code serves."""
        if value not in self._known:
            bounds = self.ranges.of(value) if value.type.is_integer or value.type is Type.BOOL else None
            self._known[value] = bounds.low if bounds and bounds.is_point else None
        return self._known[value]

    def of(self, value: Value) -> Form:
        if (number := self.known(value)) is not None:
            return Form(Level.BLOCK, zeros=(number & -number).bit_length() - 1 if number else _ALL_ZEROS)
        return self._forms.get(value, Form(Level.BLOCK))

    def fits(self, value: Value, type: Type) -> bool:
        return value.type.is_integer and self.ranges.of(value).fits(type)

    def is_aligned(self, value: Value) -> bool:
        """Whether its low bits are the lane's place in its row."""
        form = self.of(value)
        return form.step == 1 and form.exact and 1 << form.zeros >= self.gang.length

    def widens_safely(self, value: Value) -> bool:
        """Whether a run is so far from the ends of the signed type that no lane can have wrapped."""
        reach = abs(self.of(value).step or 0) * self.gang.length
        low, high = Type.integer(value.type.bits, signed=True).limits
        return self.ranges.of(value).within(Interval(low + reach, high - reach))

    def step_of(self, subscripts: Sequence[Subscript]) -> int | None:
        """How far what they add to an address moves from lane to lane."""
        total = 0
        for subscript in subscripts:
            step, stride = self.of(subscript.index).step, self.known(subscript.stride)
            stride = self.likely_strides.get(subscript.stride) if stride is None else stride
            is_flat = all(self.of(value).step == 0 for value in (subscript.stride, subscript.extent) if value)
            if step is None or not is_flat or (step and stride is None):
                return None
            total += step * (stride or 0)
        return total

    def elements_apart(self, op: ops.Access) -> int | None:
        """Between the addresses of neighbouring lanes, if they are near enough to be moved as a whole."""
        offset, steps = self.of(op.address.offset).step, self.step_of(op.address.subscripts)
        if offset is None or steps is None:
            return None
        apart, rest = divmod(offset + steps * op.address.unit, op.element.size)
        furthest = _FURTHEST_LOADED if isinstance(op, ops.Load) else _FURTHEST_STORED
        furthest = min(furthest, _MOST_BYTES_APART // op.element.size)
        return None if rest or (apart and (abs(apart) > furthest or op.count > _MOST_AT_ONCE)) else apart

    def keeps_runs(self, op: ops.Apply) -> bool:
        """Whether its result is sure to be a run when its operands are."""
        found = self._step(op, [self.of(arg).step or 0 for arg in op.args])
        return found is not None and found[1]

    def _region(self, region: Region) -> None:
        for op in region.ops:
            if isinstance(op, ops.If):
                self._branch(op)
            elif isinstance(op, ops.Loop):
                self._loop(op)
            elif op.results:
                self._forms.update(dict.fromkeys(op.results, self._result(op)))

    def _chosen(self, op: ops.If | ops.Loop, form: Form) -> Form:
        level = self.of(op.condition).level if op in self._blockwide else Level.GANG
        return form._replace(level=max(form.level, min(level, Level.GANG)))

    def _branch(self, op: ops.If) -> None:
        for region in op.regions:
            self._region(region)
        for result, (a, b) in joins(op):
            if self.of(op.condition).is_uniform:
                self._forms[result] = self._chosen(op, self.of(a).join(self.of(b)))
            else:
                self._forms[result] = SCATTERED

    def _loop(self, op: ops.Loop) -> None:
        for param, first in zip(op.params, op.initial, strict=True):
            self._forms[param] = self.of(first).join(self._forms.get(param, self.of(first)))
        before = None
        while before != (before := [self._forms[param] for param in op.params]):
            self._region(op.header)
            self._region(op.body)
            for param, following in zip(op.params, op.body.yields, strict=True):
                self._forms[param] = self._chosen(op, self._forms[param].join(self.of(following)))
        together = self.of(op.condition).is_uniform
        for result, value in zip(op.results, op.exits, strict=True):
            self._forms[result] = self._chosen(op, self.of(value)) if together else SCATTERED

    def _result(self, op: Op) -> Form:
        match op:
            case ops.Coordinate(kind="thread"):
                return self._thread(op.axis)
            case ops.Read():
                return self.of(op.value)
            case ops.Apply():
                return self._apply(op)
            case ops.Load():
                is_local = any(b.space is Space.LOCAL for b in self._referents[op.address.ref])
                return self._own if is_local else self._shared_if_uniform(op.address.operands)
            case ops.Atomic() | ops.Match():
                return self._own
            case ops.Shuffle():
                is_broadcast = op.kind == "idx" and self.known(op.width) == ops.WARP_SIZE
                return self._shared_if_uniform([op.lane]) if is_broadcast else SCATTERED
            case ops.WarpOp():
                return self._shared_if_uniform([op.mask])
            case ops.ActiveMask():
                return Form(Level.GANG)
        return Form(Level.BLOCK)

    def _shared_if_uniform(self, values: Sequence[Value]) -> Form:
        return Form(Level.GANG) if all(self.of(value).is_uniform for value in values) else SCATTERED

    def _thread(self, axis: int) -> Form:
        gang = self.gang
        if gang.by_rank:
            return SCATTERED
        if gang.period(axis) >= gang.width:
            return Form(Level.GANG)
        if not gang.has_rows:
            return SCATTERED
        is_fastest = axis == gang.order[0]
        return Form(Level.LANE, 1, zeros=gang.length.bit_length() - 1) if is_fastest else Form(Level.LANE)

    def _apply(self, op: ops.Apply) -> Form:
        forms = [self.of(arg) for arg in op.args]
        level, zeros = max(form.level for form in forms), _zeros(op, forms, self.known(op.args[-1]))
        if level < Level.LANE:
            return Form(level, zeros=zeros)
        if not op.result.type.is_integer or any(form.step is None for form in forms):
            return SCATTERED
        found = self._step(op, [form.step or 0 for form in forms])
        if found is None or abs(found[0]) > _LONGEST_STEP:
            return SCATTERED
        step, exact = found[0], found[1] and all(form.exact for form in forms)
        if op.intrinsic in (*_REMAINDERS, "xor", "or") and exact and step:
            zeros = self.gang.length.bit_length() - 1
        is_shared = exact and not step and self.gang.rows == 1
        return Form(Level.GANG if is_shared else Level.LANE, step, exact, zeros)

    def _step(self, op: ops.Apply, steps: Sequence[int]) -> tuple[int, bool] | None:
        """Of the result, and whether the operation is sure to keep a run a run."""
        name, a, b = op.intrinsic, steps[0], steps[-1]
        left, right = self.known(op.args[0]), self.known(op.args[-1])
        match name:
            case _ if not any(steps):
                return 0, True
            case "add" | "sub":
                return a + b if name == "add" else a - b, True
            case "neg" | "not":
                return -a, True
            case "mul" if left is not None or right is not None:
                return a * (right or 0) + b * (left or 0), True
            case "shl" if right is not None and 0 <= right < op.result.type.bits:
                return a << right, True
            case "select" if steps[1] == b:
                return b, True
            case "cast" | "bitcast" if op.result.type.bits <= op.args[0].type.bits:
                return a, True
            case _ if op.args[0].type.bits < 32:
                return None
            case "cast":
                return a, self.is_aligned(op.args[0]) or self.widens_safely(op.args[0])
            case "min" | "max" if not (a and b):
                return a or b, False
            case "and" | "or" | "xor" if sorted(steps) == [0, 1]:
                return self._bitwise(name, *(op.args if a else op.args[::-1]))
            case _ if name in (*_QUOTIENTS, *_REMAINDERS) and (a, b) == (1, 0):
                return self._divided(name, *op.args)
        return None

    def _bitwise(self, name: str, run: Value, mask: Value) -> tuple[int, bool] | None:
        low_bits, known = self.gang.length - 1, self.known(mask)
        if known is None:
            return (1, False) if self.is_aligned(run) and self.ranges.of(mask).magnitude >= low_bits else None
        if name == "and" and not known & low_bits:
            return 0, self.is_aligned(run)
        return (1, self.is_aligned(run)) if known & low_bits == low_bits * (name == "and") else None

    def _divided(self, name: str, run: Value, by: Value) -> tuple[int, bool] | None:
        divisors, length = self.ranges.of(by), self.gang.length
        if name == "shr":
            divisors = Interval(*(1 << min(max(end, 0), run.type.bits - 1) for end in divisors))
        if divisors.high < length:
            return None
        is_whole_rows = self.known(by) is not None and divisors.low % length == 0
        mostly_wraps = self.known(by) is not None and not is_whole_rows and divisors.high < 2 * length
        if mostly_wraps and self.gang.rows <= 2:  # Many short rows gain nothing by taking turns instead.
            return None
        rounds_down = name not in ("div", "rem") or self.ranges.of(run).low >= 0
        return int(name in _REMAINDERS), is_whole_rows and rounds_down and self.is_aligned(run)


def _zeros(op: ops.Apply, forms: Sequence[Form], right: int | None) -> int:
    if not (op.result.type.is_integer and op.args[-1].type.is_integer):
        return 0
    a, b = forms[0].zeros, forms[-1].zeros
    shifted = a + (right if right and 0 < right < op.result.type.bits else 0)
    zeros = {"add": min(a, b), "sub": min(a, b), "mul": a + b, "shl": shifted, "and": max(a, b), "cast": a}
    return min(zeros.get(op.intrinsic, 0), _ALL_ZEROS)
