"""What depends on given values or arrays: whether a verdict holds for other inputs, or a write matters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TypeAlias

from kraise_lab.ir import Buffer, Op, Region, Value, ops
from kraise_lab.ir.flow import joins
from kraise_lab.simulate.code import Code

Node: TypeAlias = Value | Buffer | Op
"""An operation stands for whether it runs, and on which element."""


class Dependence:
    """Follows the sources through the regions that some thread entered, taking each buffer as a whole."""

    def __init__(
        self, code: Code, body: Region, entered: Collection[Region], sources: Iterable[Node]
    ) -> None:
        self._code = code
        self._entered = entered
        self._ops: list[Op] = []
        self._feeds: dict[Node, list[Node]] = defaultdict(list)
        self._region(body, None)
        self._reached = set(sources)
        pending = list(self._reached)
        while pending:
            for node in self._feeds.get(pending.pop(), ()):
                if node not in self._reached:
                    self._reached.add(node)
                    pending.append(node)

    def __contains__(self, node: Node) -> bool:
        return node in self._reached

    def steers_anything(self) -> bool:
        """Whether an address, a branch or a possible error depends on the sources."""
        return any(op in self._reached for op in self._ops)

    def chooses_values(self) -> bool:
        """Whether the sources can decide if an undefined value is kept or discarded."""
        return any(
            isinstance(op, ops.Apply)
            and op.intrinsic in ("select", "and", "or")
            and op.result in self._reached
            for op in self._ops
        )

    def _region(self, region: Region, control: Op | None) -> None:
        for op in region.ops:
            self._ops.append(op)
            for value in _steering(op, self._code):
                self._feeds[value].append(op)
            if control:
                self._feeds[control].append(op)
            outputs: list[Node] = list(op.results)
            if isinstance(op, ops.Access):
                buffers = self._code.targets[op]
                for buffer in buffers:
                    self._feeds[buffer] += op.results
                outputs += () if isinstance(op, ops.Load) else buffers
            if not isinstance(op, ops.PURE):
                self._feeds[op] += outputs
            for value in () if op.regions else self._code.operands[op]:
                self._feeds[value] += outputs
            for target, sources in joins(op):
                for source in sources:
                    self._feeds[source].append(target)
            for inner in op.regions:
                if inner in self._entered:
                    self._region(inner, op)


def _steering(op: Op, code: Code) -> Iterator[Value]:
    if isinstance(op, ops.Access):
        yield from code.address_operands[op]
    elif isinstance(op, ops.If | ops.Loop | ops.Assert):
        yield op.condition
    elif isinstance(op, ops.Shuffle):
        yield from (op.mask, op.lane, op.width)
    elif isinstance(op, ops.WarpOp):
        yield op.mask
    elif isinstance(op, ops.Apply) and op.intrinsic in ops.DIVISIONS and op.result.type.is_integer:
        yield op.args[1]
