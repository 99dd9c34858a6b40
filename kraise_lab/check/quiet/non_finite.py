"""The warning ``non-finite``: the operation that first made a NaN or an infinity, if that mattered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kraise_lab.check.quiet.marks import FIRST, Marks, earliest
from kraise_lab.ir import Array, Op, Space, Type, ops
from kraise_lab.simulate import Access, Setup, Threads
from kraise_lab.simulate.atomics import Update
from kraise_lab.simulate.values import DEFINED, data_of, split, spread

_TOO_LARGE = 1 << 61
"""Marks an infinity that stands for a number that was too large, and that no exponential made."""
_LASTING = 1 << 62
"""Marks a sum or a 16-bit float that was too large. What is computed from it is wrong, even if finite."""

EXPONENTIALS = frozenset({"exp", "exp2", "exp10", "expm1", "sinh", "cosh"})
_SUMS = frozenset({"add", "sub", "fma", "add_rn", "sub_rn"})
_PRODUCTS = frozenset({"mul", "mul_rn", "div", "pow"})
_SATURATING = EXPONENTIALS | {
    *("min", "max", "saturate", "copysign"),
    *("tanh", "erf", "erfc", "normcdf", "atan", "atan2"),
}
"""Given an infinity, they give what any huge number would."""


class NonFinite(Marks):
    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        super().start(setup, tick)
        self._written: list[tuple[Access, int]] = []
        """The accesses that took marks to global memory, where a later store may yet replace them."""

    def overflow(self, op: Op, threads: Threads, values: Mapping[Any, Any]) -> None:
        if op.result.type.is_float:
            self.follows, self.suspect = True, op

    def result(self, op: ops.Apply, threads: Threads, values: Mapping[Any, Any], marks: list[Any]) -> Any:
        type, operands = op.result.type, [values[arg] for arg in op.args]
        if type is Type.BOOL:
            return None
        if not type.is_float:
            # Bits are on their way to a shuffle or a store, but a converted infinity is just a number.
            own = earliest(marks)
            return (
                _lasting(own)
                if own is not None and op.intrinsic == "cast" and op.args[0].type.is_float
                else own
            )
        value = data_of(values[op.result])
        is_finite = np.isfinite(value)
        kept: list[Array | None] = []
        for position, (own, operand) in enumerate(zip(marks, operands, strict=True)):
            if own is not None:
                if op.intrinsic in _SATURATING or (op.intrinsic == "pow" and position):
                    # Past an exponential it is that one's own infinity, which saturates.
                    grows = op.intrinsic == "pow" or op.intrinsic in EXPONENTIALS
                    own = np.where(np.isinf(data_of(operand)) & (is_finite | grows), own & FIRST, own)
                kept.append(np.where(is_finite, _lasting(own), own))
        if op is self.suspect and op.intrinsic != "bitcast":
            kept.append(self._births_at(op, threads, operands, value))
        own = earliest(kept)
        if own is not None and op.intrinsic in _SUMS and not any(arg.constant for arg in op.args):
            own = _summed(own)
        return own

    def _births_at(self, op: ops.Apply, threads: Threads, operands: list[Any], value: Any) -> Array | None:
        born = ~np.isfinite(value)
        for data, origins in map(split, operands):
            born = born & np.isfinite(data) & (origins is None or origins == DEFINED)
        marks = self.bear(op, threads, born, operands)
        if marks is None or self._is_exponential(op):
            return marks
        # An infinity that comes of a zero, or of a pole at one, is exact.
        is_exact = op.intrinsic not in (*_SUMS, *_PRODUCTS, "cast", "hypot", "ldexp")
        too_large = np.isinf(value) & (not is_exact)
        if op.intrinsic in ("div", "pow"):
            too_large = too_large & (data_of(operands[op.intrinsic == "div"]) != 0)
        flags = _TOO_LARGE | _LASTING * (op.intrinsic in _SUMS or op.result.type.bits == 16)
        return np.where(too_large & (marks != 0), marks | flags, marks)

    def _is_exponential(self, op: Op | None) -> bool:
        """Or made of such and of constants alone, as ``half(1 + e * e)`` is. A sum of several is a sum."""
        if not isinstance(op, ops.Apply):
            return False
        if op.intrinsic in EXPONENTIALS or (op.intrinsic == "pow" and op.args[0].constant is not None):
            return True
        varying = {arg for arg in op.args if arg.constant is None}
        if len(varying) != 1 or op.intrinsic not in (*_SUMS, *_PRODUCTS, "cast", "neg"):
            return False
        return self._is_exponential(self.setup.survey.graph.definitions.get(varying.pop()))

    def updated(self, access: Access, given: Array | None) -> None:
        op, update = access.op, access.detail
        assert isinstance(op, ops.Atomic) and isinstance(update, Update)
        held, is_suspect, self.suspect = self.held(access), op is self.suspect, None
        if held is None and given is None and not is_suspect:
            return
        final = access.memory.typed(op.element).take(access.index)
        if op.kind in ("add", "sub") and is_suspect:
            found, left = update.states()
            born = np.isfinite(found) & np.isfinite(update.values) & ~np.isfinite(left)
            if (marks := self.bear(op, access.threads, born, [found, update.values])) is not None:
                given = earliest([given, np.where(marks, marks | _TOO_LARGE, 0)])
        elif op.kind in ("min", "max", "exch", "cas"):
            # Only what is still there counts.
            given = None if given is None else np.where(_same(final, update.values), given, 0)
            held = None if held is None else np.where(_same(final, update.held), held, 0)
        each = spread(np.int64(0), len(final)) if (own := earliest([given, held])) is None else own
        _, elements = np.unique(access.index, return_inverse=True)
        np.maximum.at(marks := np.zeros(len(final), np.int64), elements, each)
        self.write(access, _summed(marks[elements]) if op.kind in ("add", "sub") else marks[elements])

    def write(self, access: Access, marks: Array | None, number: int = 0) -> None:
        super().write(access, marks, number)
        if marks is not None and access.memory.space is Space.GLOBAL and marks.any():
            positions = marks.nonzero()[0]
            place = access.buffer, access.memory, access.start
            self._written.append(
                (Access(access.op, access.threads[positions], *place, access.index[positions]), number)
            )

    def settle(self) -> None:
        """What global memory holds now is what the launch leaves."""
        for access, number in self._written:
            marks, memory = self.held(access, number), access.memory
            assert marks is not None
            element = Access(
                access.op, access.threads, access.buffer, memory, access.start, access.index + number
            )
            is_intact = _shows(element)
            positions = np.where(is_intact, marks, _lasting(marks)).nonzero()[0]
            self.blame(marks[positions], element, positions, is_intact[positions])
            Marks.write(self, element, None)
        self._written.clear()
        super().settle()


def _lasting(marks: Array) -> Array:
    return np.where(marks >= _LASTING, marks, 0)


def _summed(marks: Array) -> Array:
    return np.where(marks & _TOO_LARGE, marks | _LASTING, marks)


def _same(a: Array, b: Array) -> Array:
    same: Array = (a == b) | ((a != a) & (b != b))
    return same


def _shows(access: Access) -> Array:
    """Whether the elements hold a NaN or an infinity. A float may have been stored as a word."""
    element, own = access.op.element, access.buffer.dtype
    stored = access.memory.typed(element).take(access.index)
    if not element.is_float and own.kind not in "iub" and not own.names and element.size % own.itemsize == 0:
        stored = stored.view(own)
    return np.asarray(~np.isfinite(stored).reshape(len(access.index), -1).all(1))
