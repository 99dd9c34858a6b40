"""For each source line, what it became, or why it stayed general and what would help."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kraise_lab.ir import Listing, Program, ops, source_lines, span_of
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.linear import linear
from kraise_lab.raising.algebra.patterns import guarded
from kraise_lab.raising.algebra.tensors import Atomics, Loop, Running, Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import Axis, Read, Reduce, Term, is_op, reduced, size_of, walk
from kraise_lab.raising.names import called, users_names
from kraise_lab.raising.notation import own_lines
from kraise_lab.raising.passes.contractions import as_contraction
from kraise_lab.raising.passes.strides import needs_gather, placement
from kraise_lab.raising.passes.windows import window_pairs
from kraise_lab.raising.problem import Function
from kraise_lab.raising.symbolic.ragged import RAGGED

_NOUNS = {"add": "sum", "min": "minimum", "max": "maximum", "any": "logical or", "all": "logical and"}


def notes(function: Function, listing: Listing) -> dict[int, str]:
    """``listing`` is the function's own, which tells the lines that left anything."""
    program, record = function.problem.program, function.record
    shown = {line for lines in listing.sources for line in lines}
    found: dict[int | None, list[str]] = defaultdict(list)
    elementwise: set[int | None] = set()
    combining: set[tuple[int, str]] = set()
    with deep_recursion():
        for tensor in reachable(function.roots):
            for line, text in describe(tensor, function):
                found[line].append(text)
            for term in walk(tensor.terms, lambda term: term.data):
                elementwise.add(record.line_of(term))
                if isinstance(term, Reduce):
                    combining.update((line, term.monoid.name) for line in own_lines(record.origin_of(term)))
    for allocation, output in function.outputs.items():
        name = function.arrays[allocation].name
        if (copy := record.copies.get(name)) and copy.line in shown and not found[copy.line]:
            found[copy.line].append(f"a copy of a whole array to {name}")
        elif isinstance(output, Update) and not found[output.line]:
            found[output.line].append(f"a definition of {name} over {_extents(output.axes)}")
    kept = {tensor.line for tensor in reachable(function.roots) if isinstance(tensor, Loop)}
    for line, text in function.remarks:
        is_untrue = "forwarded" in text and (line in found or line not in shown)
        if not (line in kept and text.startswith("a loop")) and not is_untrue:
            found[line].append(_without_our_buffers(text, program))
    kinds: dict[int, set[type]] = defaultdict(set)
    for op in program.body.walk():
        if not isinstance(op, ops.Reference | ops.Extent | ops.Stride):
            for depth, line in enumerate(source_lines(span_of(op), program)):
                kinds[line] |= set() if depth else {type(op)}
                if isinstance(op, ops.Apply) and not depth and _accumulates(op, line, combining):
                    found[line] = found[line] or ["a part of a larger reduction"]
    for line, operations in kinds.items():
        if not record.reached >> line & 1:
            found[line] = ["nothing, since no thread of this launch gets here"]
        elif line not in shown and not found[line] and not record.read >> line & 1:
            found[line] = ["nothing, since no output of this launch depends on it"]
        found[line] = found[line] or [_by_default(operations, line in elementwise)]
    return {line: "; ".join(dict.fromkeys(found[line])) for line in sorted(n for n in found if n is not None)}


def _accumulates(op: ops.Apply, line: int, combining: set[tuple[int, str]]) -> bool:
    """It gives a variable a new value, by the operation of a reduction that its line has a share in."""
    return (line, op.intrinsic) in combining and op.result.name in {arg.name for arg in op.args} - {""}


def _without_our_buffers(remark: str, program: Program) -> str:
    for name in {buffer.name for buffer in program.buffers} - users_names(program):
        remark = remark.replace(f"a store to {name},", "a store,")
    return remark


def _by_default(operations: set[type], computes: bool) -> str:
    if not operations:
        return "a call, which is inlined"
    if ops.If in operations:
        return "a guard, which narrows an axis or selects between values"
    if computes:
        return "elementwise arithmetic"
    if ops.Load in operations or ops.Store in operations or ops.Atomic in operations:
        return "folded into the definitions that use it"
    return "arithmetic, folded into the terms that use it"


def describe(tensor: Tensor, function: Function) -> Iterator[tuple[int | None, str]]:
    record, program = function.record, function.problem.program
    counters = tensor.free.union(tensor.bound) if isinstance(tensor, Loop) else tensor.free
    for term in walk(tensor.terms, lambda term: term.data):
        if text := describe_term(term, counters, program):
            yield record.line_of(term), text
    match tensor:
        case Update() if placement(tensor) is None:
            kind = "a combining scatter" if tensor.combine else "a scatter"
            target = called(tensor, program)
            yield (
                tensor.line,
                f"stays general: {kind} into {target}, because {_why_irregular(tensor.index)}",
            )
        case Update() if tensor.value.data:
            yield tensor.line, f"a definition of {called(tensor, program)} over {_extents(tensor.axes)}"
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
        case Loop() if not _has_loop(program, tensor.line) and tensor.line == program.span.line:
            yield tensor.line, "stays general: one loop gives each thread its turn, until all have ended"
        case Loop() if tensor.reason == RAGGED:
            yield (
                tensor.line,
                f"the trips of all threads, end to end in batches, because {tensor.reason}",
            )
        case Loop():
            advice = "a range whose bounds come from shapes or static integers can become an axis"
            yield tensor.line, f"stays general: a masked while loop, because {tensor.reason} ({advice})"


def _has_loop(program: Program, line: int | None) -> bool:
    return any(isinstance(op, ops.Loop) and op.span.line == line for op in program.body.walk())


def describe_term(term: Term, counters: frozenset[object], program: Program) -> str | None:
    if isinstance(term, Reduce):
        if as_contraction(term, counters):
            return f"a matrix product (dot_general) over {size_of(term.over)} terms"
        sliding = " in a sliding window" if any(window_pairs(term, counters)) else ""
        what = f"the {_noun(term.monoid.name)} of {size_of(term.over)} elements"
        return f"a reduction: {what}{sliding}{_hint(term, counters)}"
    if isinstance(term, Read) and term.args:
        if needs_gather(term.args, term.tensor.shape, counters):
            source = called(term.tensor, program)
            return f"stays general: a gather from {source}, because {_why_irregular(term.args)}"
        return (
            None if term.tensor.serial or term.tensor.free else f"a slice of {called(term.tensor, program)}"
        )
    return None


def _hint(term: Reduce, counters: frozenset[object]) -> str:
    value = guarded(term.monoid, term.body)[1]
    for factor, rest in (value.args, value.args[::-1]) if is_op(value, "mul") else ():
        if factor.free.isdisjoint(term.over) and as_contraction(
            reduced(term.monoid, term.over, rest), counters
        ):
            return " (with its last factor applied after the loop, it would be a matrix product)"
    return ""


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
