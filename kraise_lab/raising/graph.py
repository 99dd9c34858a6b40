"""The raised program as a graph: arguments, the tensor operations worth seeing, and outputs."""

from __future__ import annotations

from collections.abc import Iterable

import graphviz

from kraise_lab.analysis.contributions import absorbing
from kraise_lab.ir import Lines
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.tensors import (
    Atomics,
    Blank,
    Loop,
    Result,
    Running,
    State,
    Tensor,
    Update,
    reachable,
)
from kraise_lab.raising.algebra.terms import Op, Read, Reduce, Term, size_of
from kraise_lab.raising.notation import WORDS, all_lines
from kraise_lab.raising.passes.contractions import as_contraction
from kraise_lab.raising.passes.strides import needs_gather, placement
from kraise_lab.raising.problem import Function
from kraise_lab.raising.shares import lines_behind

MOST_NODES = 80
"""Past this, only tensors are drawn, without the operations between them."""


def graph(function: Function) -> graphviz.Digraph:
    with deep_recursion():
        detailed = _Drawing(function, detailed=True)
        return (detailed if len(detailed) <= MOST_NODES else _Drawing(function, detailed=False)).finished()


class _Drawing:
    def __init__(self, function: Function, detailed: bool) -> None:
        self._drawn: dict[str, tuple[str, str, Term | Tensor | None]] = {}
        self._function = function
        self._graph = graphviz.Digraph(graph_attr={"rankdir": "TB"}, node_attr={"shape": "box"})
        self._detailed = detailed
        self._nodes: dict[Tensor | Term, list[str]] = {}
        for tensor in reachable(function.outputs.values()):
            self._nodes[tensor] = self._tensor(tensor)
        self._copies: dict[str, Lines] = {}
        for allocation, output in function.outputs.items():
            name = function.arrays[allocation].name
            (node,) = self._node(f"{name} (output)", None, self._nodes[output], "ellipse")
            self._copies[node] = all_lines(function.record.copies.get(name))

    def __len__(self) -> int:
        return len(self._drawn)

    def finished(self) -> graphviz.Digraph:
        """A node's comment lists its lines in the source."""
        record, program = self._function.record, self._function.problem.program
        items = {name: item for name, (_, _, item) in self._drawn.items() if item}
        shown = set(items.values())
        lines = self._copies | {
            name: lines_behind(item, record, program, shown.__contains__) for name, item in items.items()
        }
        completed = absorbing(program, lines.values(), record.useful)
        for name, (label, shape, _) in self._drawn.items():
            comment = " ".join(map(str, completed(lines.get(name, ()))))
            self._graph.node(name, graphviz.escape(label), shape=shape, comment=comment or None)
        return self._graph

    def _node(
        self, label: str, item: Term | Tensor | None, sources: Iterable[str], shape: str = "box"
    ) -> list[str]:
        name = f"n{len(self._drawn) + 1}"
        self._drawn[name] = label, shape, item
        self._graph.edges([(source, name) for source in dict.fromkeys(sources)])
        return [name]

    def _tensor(self, tensor: Tensor) -> list[str]:
        if isinstance(tensor, Blank):
            return []
        extents = f"[{', '.join(map(str, tensor.shape))}]" if tensor.shape else ""
        if not tensor.serial:
            prefix = "carried " if isinstance(tensor, State) else ""
            return self._node(f"{prefix}{tensor.name}: {tensor.type}{extents}", None, [], "ellipse")
        counters = tensor.free.union(tensor.bound) if isinstance(tensor, Loop) else tensor.free
        sources = [name for part in tensor.tensors for name in self._nodes[part]]
        sources += [name for term in tensor.terms for name in self._term(term, counters)]
        match tensor:
            case Result():
                return sources
            case Loop():
                label = "while" if tensor.condition else f"loop of {tensor.counter.extent}"
            case Running():
                label = f"running {WORDS.get(tensor.monoid.name, tensor.monoid.name)}"
            case Atomics():
                label = f"atomic {tensor.kind}, in turn"
            case Update() if placement(tensor) is None:
                label = f"scatter into {tensor.name}"
            case _:
                label = f"{tensor.name}{extents}"
        return self._node(label, tensor, sources)

    def _term(self, term: Term, counters: frozenset[object]) -> list[str]:
        if not term.data:
            return []
        if term not in self._nodes:
            contraction = as_contraction(term, counters) if isinstance(term, Reduce) else None
            operands = [*contraction[:2], *contraction.factors] if contraction else term.args
            sources = [name for arg in operands for name in self._term(arg, counters)]
            label = None
            if isinstance(term, Read):
                sources += self._nodes[term.tensor]
                label = "gather" if needs_gather(term.args, term.tensor.shape, counters) else None
            elif isinstance(term, Reduce):
                word = "dot_general" if contraction else WORDS.get(term.monoid.name, term.monoid.name)
                label = f"{word} over {size_of(term.over)}"
            elif isinstance(term, Op):
                label = term.name if term.type.is_float else None
            drawn = label and self._detailed
            self._nodes[term] = (
                self._node(label or "", term, sources) if drawn else list(dict.fromkeys(sources))
            )
        return self._nodes[term]
