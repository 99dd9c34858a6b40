"""The plain reads that only give a compare-and-swap its first guess, so that a stale value does no harm."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from kraise_lab.analysis.graph import Graph
from kraise_lab.analysis.solver import ARITHMETIC
from kraise_lab.ir import Array, Op, Value, ops
from kraise_lab.simulate import Access, Batch


class Comparands:
    def __init__(self, graph: Graph) -> None:
        self._feeds = _feeding_loads(graph)
        self.loads: set[Op] = {load for loads in self._feeds.values() for load in loads}
        self._last_read: dict[tuple[Op, Batch], Array] = {}
        self._same_element: dict[Op, bool] = {}

    def follow(self, access: Access) -> None:
        op, batch, lanes = access.op, access.threads.batch, access.threads.lanes
        if op in self.loads:
            if (op, batch) not in self._last_read:
                self._last_read[op, batch] = np.full(len(batch.exists), -1)
            self._last_read[op, batch][lanes] = access.index * op.element.size
        for load in self._feeds.get(op, ()):
            if (load, batch) in self._last_read and not self._same_element.get(load):
                read = self._last_read[load, batch].take(lanes)
                self._same_element[load] = bool((read == access.index * op.element.size).any())

    def end(self, batch: Batch) -> None:
        for load in self.loads:
            self._last_read.pop((load, batch), None)

    def strangers(self) -> set[Op]:
        """The loads that proved to be none, as their compare-and-swap always went to another element."""
        return {op for op, same in self._same_element.items() if not same}


def _feeding_loads(graph: Graph) -> dict[Op, list[ops.Load]]:
    """For each compare-and-swap, the plain loads of the same buffer that its comparand is computed from."""
    found: dict[Op, list[ops.Load]] = defaultdict(list)
    for swap, buffers in graph.targets.items():
        if isinstance(swap, ops.Atomic) and swap.compare:
            for node in graph.reach([swap.compare], ARITHMETIC, backward=True):
                load = graph.definitions.get(node) if isinstance(node, Value) else None
                if isinstance(load, ops.Load) and not load.polls and {*graph.targets[load]} & {*buffers}:
                    found[swap].append(load)
    return dict(found)
