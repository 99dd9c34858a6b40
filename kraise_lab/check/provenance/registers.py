"""The weights of the threads' values, for each part of each, at some point of a tape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kraise_lab.check.provenance.weights import counts, settled
from kraise_lab.ir import Array, DType, Type, Value, ops
from kraise_lab.simulate import Batch

WHOLE = 0xFF
"""A *part* of a value has a bit for each of its bytes, since one word may carry several elements."""
_BYTEWISE = frozenset({"bitcast", "select", "and", "or", "xor", "not"})
MOVING_BYTES = _BYTEWISE | {"shl", "shr", "cast"}


def part_of_operand(op: ops.Apply, position: int, part: int, known: Any) -> int:
    """The bytes of an operand that a part of the result is made of. ``known`` is the second, if uniform."""
    name, type = op.intrinsic, op.args[position].type
    part, bits = part & (1 << op.result.type.size) - 1, None if known is None or position else int(known)
    if name == "and" and bits is not None and type.is_integer:
        return sum(part & 1 << byte for byte in range(type.size) if bits >> 8 * byte & 0xFF)
    if name in _BYTEWISE:
        return part
    if name in ("shl", "shr") and bits is not None and 0 <= bits < type.bits:
        near, far = bits // 8, -(-bits // 8)
        return _within(part >> near | part >> far if name == "shl" else part << near | part << far, type)
    if name == "cast" and type.is_integer and op.result.type.is_integer:
        return _within(part, type)
    return WHOLE


def _within(part: int, type: Type) -> int:
    """The bytes above a signed integer are copies of its sign."""
    return part & (1 << type.size) - 1 | (type.is_signed and part >> type.size > 0) << type.size - 1


class Registers:
    """Threads mostly stay together, so weights are kept in line with the lanes that gave them.

    They are handed on uncopied. Only when other lanes come are they spread over the batch.
    """

    def __init__(self, batch: Batch, dtype: DType) -> None:
        self._size, self._dtype = len(batch.exists), dtype
        self.wanted: dict[Value, dict[int, tuple[Array | None, Any]]] = {}

    def give(self, value: Value, part: int, lanes: Array, weights: Any) -> None:
        parts = self.wanted.get(value)
        if parts is None:
            self.wanted[value] = {part: (lanes, weights)}
        elif part not in parts:
            parts[part] = lanes, weights
        elif parts[part][0] is lanes:
            parts[part] = lanes, parts[part][1] + weights
        else:
            spread = self._spread(*parts[part])
            np.add.at(spread, lanes, weights)
            parts[part] = None, spread

    def take(self, value: Value, lanes: Array) -> Sequence[tuple[int, Any]]:
        """These lanes have just defined the value, so what they held before does not count."""
        parts = self.wanted.pop(value, None)
        if parts is None:
            return ()
        if len(parts) == 1 and (only := parts.get(WHOLE)) and only[0] is lanes:
            return ((WHOLE, only[1]),)
        taken = []
        for part, (own, weights) in parts.items():
            if own is not lanes:
                spread = self._spread(own, weights)
                if (weights := settled(spread.take(lanes))) is not None:
                    spread[lanes] = 0
                # A search of the whole batch must not outweigh the work of a few lanes.
                if weights is None or self._size > 32 * len(lanes) + 4096 or counts(spread):
                    self.wanted.setdefault(value, {})[part] = None, spread
            if weights is not None:
                taken.append((part, weights))
        return taken

    def _spread(self, lanes: Array | None, weights: Any) -> Any:
        if lanes is None:
            return weights
        spread = np.zeros(self._size, self._dtype)
        spread[lanes] = weights
        return spread
