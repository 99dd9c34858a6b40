"""For each source line, what it became, or why it stayed general and what would help."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kraise_lab.ir import ops, source_line
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.linear import linear
from kraise_lab.raising.algebra.record import Record
from kraise_lab.raising.algebra.tensors import Atomics, Loop, Running, Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import Axis, Read, Reduce, Term, size_of, walk
from kraise_lab.raising.passes.contractions import as_contraction
from kraise_lab.raising.passes.strides import needs_gather, placement
from kraise_lab.raising.passes.windows import window_pairs
from kraise_lab.raising.problem import Function

_NOUNS = {"add": "sum", "min": "minimum", "max": "maximum", "any": "logical or", "all": "logical and"}


def notes(function: Function) -> dict[int, str]:
    program = function.problem.program
    found: dict[int | None, list[str]] = defaultdict(list)
    elementwise: set[int | None] = set()
    with deep_recursion():
        for tensor in reachable(function.roots):
            for line, text in describe(tensor, function.record):
                found[line].append(text)
            elementwise.update(
                function.record.line_of(term) for term in walk(tensor.terms, lambda term: term.data)
            )
    kept = {tensor.line for tensor in reachable(function.roots) if isinstance(tensor, Loop)}
    for line, text in function.remarks:
        if not (line in kept and text.startswith("a loop")) and not (line in found and "forwarded" in text):
            found[line].append(text)
    kinds: dict[int | None, set[type]] = defaultdict(set)
    for op in program.body.walk():
        if not isinstance(op, ops.Reference | ops.Extent | ops.Stride):
            kinds[source_line(op.span, program)].add(type(op))
    for line, operations in kinds.items():
        found[line] = found[line] or [_by_default(operations, line in elementwise)]
    return {line: "; ".join(dict.fromkeys(found[line])) for line in sorted(n for n in found if n is not None)}


def _by_default(operations: set[type], computes: bool) -> str:
    if ops.If in operations:
        return "a guard, which narrows an axis or selects between values"
    if computes:
        return "elementwise arithmetic"
    if ops.Load in operations or ops.Store in operations or ops.Atomic in operations:
        return "folded into the definitions that use it"
    return "arithmetic, folded into the terms that use it"


def describe(tensor: Tensor, record: Record) -> Iterator[tuple[int | None, str]]:
    counters = tensor.free.union(tensor.bound) if isinstance(tensor, Loop) else tensor.free
    for term in walk(tensor.terms, lambda term: term.data):
        if text := describe_term(term, counters):
            yield record.line_of(term), text
    match tensor:
        case Update() if placement(tensor) is None:
            kind = "a combining scatter" if tensor.combine else "a scatter"
            yield (
                tensor.line,
                f"stays general: {kind} into {tensor.name}, because {_why_irregular(tensor.index)}",
            )
        case Update() if tensor.value.data:
            yield tensor.line, f"a definition of {tensor.name} over {_extents(tensor.axes)}"
        case Running():
            yield (
                tensor.line,
                f"a scan: the running {_noun(tensor.monoid.name)} of {tensor.shape[-1]} elements",
            )
        case Atomics():
            advice = "an atomic add, min or max whose result is unused is a reduction"
            yield (
                tensor.line,
                f"stays general: the order of these atomics matters, so they run in turn ({advice})",
            )
        case Loop() if tensor.condition is None:
            yield (
                tensor.line,
                f"stays a loop of {tensor.counter.extent} trips over all threads, because {tensor.reason}",
            )
        case Loop():
            advice = "a range whose bounds come from shapes or static integers can become an axis"
            yield tensor.line, f"stays general: a masked while loop, because {tensor.reason} ({advice})"


def describe_term(term: Term, counters: frozenset[object]) -> str | None:
    if isinstance(term, Reduce):
        if as_contraction(term, counters):
            return f"a matrix product (dot_general) over {size_of(term.over)} terms"
        sliding = " in a sliding window" if any(window_pairs(term, counters)) else ""
        return f"a reduction: the {_noun(term.monoid.name)} of {size_of(term.over)} elements{sliding}"
    if isinstance(term, Read) and term.args:
        if needs_gather(term.args, term.tensor.shape, counters):
            return f"stays general: a gather from {term.tensor.name}, because {_why_irregular(term.args)}"
        return None if term.tensor.serial or term.tensor.free else f"a slice of {term.tensor.name}"
    return None


def _why_irregular(index: tuple[Term, ...]) -> str:
    if any(i.data for i in index):
        return "the index is known only at run time (thread indices and static integers give a slice)"
    if all(isinstance(atom, Axis) for i in index for atom in linear(i)[1]):
        return "its elements overlap, or are spread thinly and move from trip to trip"
    return "the index is not a strided pattern (sums of thread indices times constants are, with // and %)"


def _noun(name: str) -> str:
    return _NOUNS.get(name, f"bitwise {name}")


def _extents(axes: tuple[Term, ...]) -> str:
    return " by ".join(str(axis.bounds.high + 1) for axis in axes) + " elements" if axes else "one element"
