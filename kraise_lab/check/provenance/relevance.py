"""What can be told, before a launch is taped, about the values that a slice may pass through."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable

from kraise_lab.analysis.solver import IN_REGISTERS, Edge, Way
from kraise_lab.check.provenance.registers import MOVING_BYTES
from kraise_lab.check.provenance.weights import COMPLEX, REAL
from kraise_lab.ir import Buffer, Op, Space, Value, ops
from kraise_lab.simulate import Setup
from kraise_lab.simulate.memory import Memory

_DATA: frozenset[Way] = frozenset({"copy", "operand", "exchange"})
_ANY: frozenset[Way] = IN_REGISTERS | {"choice", "control"}


class Relevance:
    def __init__(self, setup: Setup) -> None:
        self.setup, graph = setup, setup.survey.graph
        self.loaded = graph.reach([value for op in graph.targets for value in op.results], _ANY)
        """What can depend on the contents of an array."""
        written = [value for op in graph.targets for value in op.operands[len(op.address.operands) :]]
        self.telling = {*graph.reach(written, _DATA, backward=True), *self.loaded}
        """The values whose making can tell anything."""
        unions = [op.result for op in graph.ops if _is(op, "or") and self._joins_two(op)]
        narrowest = {buffer: self._narrowest(buffer) for buffer in setup.program.buffers}
        words = (
            value
            for op, buffers in graph.targets.items()
            for value in op.results
            if any(value.type.size > narrowest[buffer] for buffer in buffers)
        )
        placed = (value for union in unions for value in graph.definitions[union].operands)
        pieces = graph.reach(placed, _DATA, lambda edge: _is(edge.op, "shl", "cast"), backward=True)
        self.packed = {*graph.reach([*unions, *words], _DATA | {"memory"}, _moves_bytes), *pieces}
        """Those whose bytes may come from different elements."""
        stores = (op for op in graph.targets if isinstance(op, ops.Store) and self.packed & {*op.values})
        self._staging = {buffer.space for op in stores for buffer in graph.targets[op]} - {Space.GLOBAL}
        self.sources: dict[Op, list[tuple[int, Value]]] = {
            op: self._sources(op) for op in graph.ops if isinstance(op, ops.PURE)
        }
        """The operands of each pure operation that may tell anything, with their positions."""
        self.expansions = self._expansions()
        """Where one operator of the source became several operations that share an operand: which it is."""
        choices = (op.operands[0] for op in graph.ops if _is(op, "select"))
        compared = (op.compare for op in graph.ops if isinstance(op, ops.Atomic))
        steers = any(node in self.loaded for node in (*graph.ops, *choices, *compared))
        self.dtype = COMPLEX if steers else REAL
        self._deciders: dict[Op, list[Value]] = {}

    def _sources(self, op: Op) -> list[tuple[int, Value]]:
        operands = op.operands
        # A square uses its operand once, as people count.
        is_square = _is(op, "mul", "fma") and operands[0] is operands[1]
        return [
            (position, value)
            for position, value in enumerate(operands)
            if value.constant is None and value in self.telling and not (is_square and position == 1)
        ]

    def _expansions(self) -> dict[Op, Op]:
        groups: defaultdict[Hashable, list[Op]] = defaultdict(list)
        for op in self.sources:
            groups[op.span.user, op.span.user.unrolled].append(op)
        found = {}
        for group in groups.values():
            used = [value for op in group for value in {value for _, value in self.sources[op]}]
            if len(set(used)) < len(used):
                found.update(dict.fromkeys(group, group[0]))
        return found

    def granule(self, memory: Memory) -> int:
        """As small as its accesses, and the elements that lie in it or pass through it in words."""
        places = self.setup.places.values()
        views = [p.view for p in places if p.view and (p.memory is memory or memory.space in self._staging)]
        return math.gcd(memory.granule, *(n for view in views for n in (view.offset, view.dtype.itemsize)))

    def _joins_two(self, union: Op) -> bool:
        """Whether it may pack different elements, which a rotation does not."""
        definitions, roots = self.setup.survey.graph.definitions, set()
        for value in union.operands:
            while (op := definitions.get(value)) and _is(op, "shl", "shr", "cast"):
                value = op.operands[0]
            roots.add(value)
        return len(roots) > 1 and union.result in self.loaded

    def _narrowest(self, buffer: Buffer) -> int:
        sizes = [op.element.size for op in self.setup.survey.touching(buffer)]
        arrays = self.setup.arrays
        return min([*sizes, arrays[buffer].itemsize] if buffer in arrays else sizes, default=1)

    def deciders(self, op: Op) -> list[Value]:
        """Of an access or an exchange: its address or lane, and the conditions round it."""
        if op not in self._deciders:
            graph = self.setup.survey.graph
            found = graph.reach([op], {"steers", "control"}, lambda edge: _precedes(edge, op), backward=True)
            self._deciders[op] = [v for v in found if isinstance(v, Value) and v in self.loaded]
        return self._deciders[op]


def _is(op: Op, *intrinsics: str) -> bool:
    return isinstance(op, ops.Apply) and op.intrinsic in intrinsics


def _moves_bytes(edge: Edge) -> bool:
    return not isinstance(edge.op, ops.Apply) or edge.op.intrinsic in MOVING_BYTES


def _precedes(edge: Edge, op: Op) -> bool:
    """A loop's test comes after its header, so it is the last trip's that lets that run."""
    return not (edge.way == "steers" and isinstance(edge.op, ops.Loop) and op in edge.op.header.walk())
