"""The tensor IR in index notation, such as ``c[i, j] = sum(k) a[i, k] * b[k, j]``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kraise_lab.analysis.contributions import lines_of, upstream, with_merged_lines
from kraise_lab.ir import Lines, Listing
from kraise_lab.ir.listings import Part, Row, united
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.record import Origin, joined
from kraise_lab.raising.algebra.tensors import (
    Atomics,
    Blank,
    Input,
    Loop,
    Result,
    Running,
    State,
    Tensor,
    Update,
    define,
    reachable,
)
from kraise_lab.raising.algebra.terms import Axis, Read, Reduce, Term, in_order, walk
from kraise_lab.raising.notation import Notation, Vocabulary, all_lines, own_lines, unmarked
from kraise_lab.raising.problem import Function
from kraise_lab.raising.symbolic.trip_counts import MOST_TRIPS

_LONGEST_EXPRESSION = 70


@dataclass(frozen=True)
class Unfinished:
    """What evaluation holds besides the outputs, before it has reached the end of the kernel."""

    tensors: Sequence[Tensor] = ()
    """Shared memory and local arrays."""
    variables: Sequence[Term] = ()
    """Those that are still to be used."""
    loops: Sequence[Loop] = ()
    """Those that it is inside, the outermost first."""
    following: Mapping[Tensor, State] = field(default_factory=dict)
    """The tensors that are the next value of a loop's variable."""


class Written(NamedTuple):
    listing: Listing
    names: Mapping[int, str]
    """What it calls each tensor, by identity, and each variable, by serial."""


def listing(function: Function) -> Listing:
    return written(function, Vocabulary()).listing


def written(function: Function, vocabulary: Vocabulary, unfinished: Unfinished | None = None) -> Written:
    with deep_recursion():
        printer = _Printer(function, vocabulary, unfinished or Unfinished())
    whole = replace(Listing.of(printer.rows), parts=printer.parts)
    program, useful = function.problem.program, function.record.useful
    return Written(whole if unfinished else with_merged_lines(whole, program, useful), printer.names)


def counter_name(depth: int) -> str:
    return f"step{depth or ''}"


class _Printer(Notation):
    def __init__(self, function: Function, vocabulary: Vocabulary, unfinished: Unfinished) -> None:
        super().__init__(function, vocabulary)
        self._program = function.problem.program
        self.rows: list[Row] = []
        self.parts: dict[int, tuple[Part, ...]] = {}
        self._loops: list[Loop] = []
        self._shared: set[Term] = set()
        self._temporaries: dict[Term, str] = {}
        self._earlier: dict[Hashable, str] = {}
        """The temporaries that are still in scope, by all that they say."""
        roots = [*(function.roots if function.faults else function.roots[:-1]), *unfinished.tensors]
        firsts = {state: pair[0] for loop in unfinished.loops for state, pair in loop.carried.items()}
        roots += firsts.values()
        live = {term: self._definition(term, vocabulary) for term in unfinished.variables}
        roots += live.values()
        self._roots = set(roots)
        tensors = list(reachable(roots))
        terms = walk((term for tensor in tensors for term in tensor.terms), lambda term: term.data)
        held = (
            in_order(term for term in terms if term.serial in vocabulary.variables)
            if vocabulary.variables
            else ()
        )
        self._held: dict[Tensor, Term] = {live.get(t) or self._definition(t, vocabulary): t for t in held}
        self._readers = Counter([*(part for tensor in tensors for part in tensor.inputs()), *firsts.values()])
        for allocation, output in function.outputs.items():
            if not isinstance(output, Input):
                self._inherit_name(output, function.arrays[allocation])
        for state, first in firsts.items():
            if self._readers[first] == 1:
                self._names.setdefault(first, self._names.get(state) or self._name(first))
                self._names.setdefault(state, self._name(first))
        for tensor in tensors:
            self._name_states(tensor)
        for tensor, state in unfinished.following.items():
            self._names[tensor] = f"{self._name(state)}'"
        self._overwritten = self._save_arguments(function, tensors)
        self._block(roots)
        for loop in unfinished.loops:
            self._enter(loop, "while …:" if loop.counter.extent == MOST_TRIPS else None)
            self._block(roots)
        self._copy_outputs(function)
        if not self.rows:
            self.rows.append(("# no argument changes", ()))
        elif any("# each thread" in text for text, _ in self.rows):
            ranges = ", ".join(f"{axis.name} < {axis.extent}" for axis in vocabulary.threads)
            ranges += "".join(f"; {word} = {text}" for text, word in self._words.items())
            self.rows.insert(0, (f"# the threads: {ranges}", ()))
            self.parts = {row + 1: parts for row, parts in self.parts.items()}

    @property
    def names(self) -> dict[int, str]:
        tensors = {tensor.identity: name for tensor, name in self._names.items()}
        return tensors | {term.serial: name for term, name in self._variables.items()}

    def _definition(self, term: Term, vocabulary: Vocabulary) -> Tensor:
        axes = [axis for axis in vocabulary.threads if axis in term.free]
        return define(vocabulary.variables[term.serial], axes, term, origin=self._record.origin_of(term))

    def _inherit_name(self, tensor: Tensor, owner: Tensor) -> None:
        """A run of updates in place keeps one name, unless an earlier state is still read elsewhere."""
        while tensor not in self._names:
            self._names[tensor] = self._name(owner)
            if not isinstance(tensor, Update) or not tensor.base.serial or self._readers[tensor.base] > 1:
                break
            tensor = tensor.base

    def _save_arguments(self, function: Function, tensors: Sequence[Tensor]) -> dict[Tensor, Tensor]:
        """Copies those that are read after they are written. Gives each by its first writer."""
        saved: dict[Tensor, Tensor] = {}
        for array in function.arrays.values():
            name = self._name(array)
            writer = next((t for t in tensors if t.serial and self._names.get(t) == name), None)
            later = (t for t in tensors if writer and t.serial > writer.serial)
            if writer and (array in function.outputs.values() or any(array in t.inputs() for t in later)):
                saved[writer] = array
                self._line(f"{name}_old = {name}", None)
        return saved

    def _copy_outputs(self, function: Function) -> None:
        """Those that are another array as a whole. They may swap, and so are assigned together."""
        pairs = {function.arrays[n].name: self._name(output) for n, output in function.outputs.items()}
        copies = {target: source for target, source in pairs.items() if target != source}
        groups = [[t] for t in copies] if copies.keys().isdisjoint(copies.values()) else [[*copies]]
        for targets in groups:
            sides = (
                ", ".join(self._marked(side(t), self._copying(t)) for t in targets)
                for side in (str, copies.__getitem__)
            )
            self._line(self._marked(" = ".join(sides), united(*map(self._copying, targets))), None)

    def _copying(self, name: str) -> Lines:
        return all_lines(self._record.copies.get(name))

    def _name_states(self, tensor: Tensor) -> None:
        """What a loop carries has one name before, in and after it, and a prime for its next value."""
        if isinstance(tensor, Result) and isinstance(tensor.key, State):
            self._names.setdefault(tensor, self._name(tensor.key))
        for state, (first, following) in tensor.carried.items() if isinstance(tensor, Loop) else ():
            if first.serial and self._readers[first] == 1:
                self._names.setdefault(first, self._name(state))
            if following.serial and state in following.free:
                self._names.setdefault(following, f"{self._name(state)}'")

    def _copy(self, target: Tensor, source: str, origin: Origin | None) -> None:
        if self._name(target) != source:
            name = self._name(target)
            lines = united(self._copying(name), own_lines(origin))
            self._line(self._marked(f"{name} = {source}", lines), None)

    def _line(self, text: str, origin: Origin | None) -> None:
        indent = "  " * len(self._loops)
        parts = self._parts(indent + self._marked(text, own_lines(origin)))
        if len(parts) > 1:
            self.parts[len(self.rows)] = parts
        self.rows.append((indent + unmarked(text), united(own_lines(origin), *[p.sources for p in parts])))

    def _block(self, roots: Iterable[Tensor]) -> None:
        """The tensors that belong in the innermost loop so far."""
        outer = {item for loop in self._loops for item in loop.bound}
        own = set(self._loops[-1].bound) if self._loops else set()
        # A variable stands where it was computed, so that it keeps its place from step to step.
        places = {t: t.serial for t in reachable(roots)} | {t: term.serial for t, term in self._held.items()}
        for tensor in sorted(places, key=places.__getitem__):
            if tensor.serial and tensor.free <= outer and not (own and own.isdisjoint(tensor.free)):
                self._begin(tensor)
                self._statement(tensor)
                if array := self._overwritten.get(tensor):
                    self._names[array] += "_old"
                if tensor in self._held:
                    self._variables[self._held[tensor]] = self._name(tensor)

    def _begin(self, tensor: Tensor) -> None:
        self._axes, self._temporaries = dict(self._counters), {}
        self._user, self._unplaced = tensor.origin, 0
        self._relevant = upstream(self._program, tensor.origin.all) if tensor.origin else -1
        terms = walk(tensor.terms, lambda term: term not in self._variables)
        uses = Counter(arg for term in terms for arg in term.args)
        self._shared = {term for term, count in uses.items() if count > 1}

    def _statement(self, tensor: Tensor) -> None:
        match tensor:
            case Update():
                self._update(tensor)
            case Running():
                scan = self._scan(tensor)
                self._over(tensor, tensor.axes, f"{self._element(tensor, tensor.axes)} = {scan}")
            case Atomics():
                self._atomics(tensor)
            case Loop():
                self._loop(tensor)
            case Result(key=str(key)):
                self._copy(tensor, f"{self._name(tensor.tensors[0])}.{key}", tensor.origin)
            case Result(key=State() as state):
                self._copy(tensor, self._name(state), tensor.origin)

    def _over(self, tensor: Tensor, axes: Sequence[Axis], text: str) -> None:
        ranges = self._ranges(axes, tensor.origin)
        lines = () if ranges else united(all_lines(tensor.origin), lines_of(self._unplaced))
        copy = self._record.copies.get(self._name(tensor)) if tensor in self._roots else None
        self._line(self._marked(text, lines) + ranges, joined(tensor.origin, copy))

    def _atomics(self, atomics: Atomics) -> None:
        self._bind(atomics.axes, "ijlm")
        guard, value, compare, *index = atomics.terms
        operands = [compare, value] if atomics.kind == "cas" else [value]
        arguments = ", ".join([self._element(atomics.tensors[0], index), *map(self._text, operands)])
        call = f"in_turn atomic_{atomics.kind}({arguments}){self._where(guard)}"
        self._over(atomics, atomics.axes, f"{self._name(atomics)} = {call}")

    def _update(self, update: Update) -> None:
        base = update.base
        is_spent = self._readers[base] == 1 and base not in self._roots
        if is_spent and (isinstance(base, State) or (isinstance(base, Update) and base.free == update.free)):
            self._names.setdefault(update, self._name(base))
        text = self._store(update)
        if not isinstance(base, Blank):
            self._copy(update, self._name(base), update.origin)
        self._over(update, update.axes, text)

    def _enter(self, loop: Loop, heading: str | None = None) -> None:
        for state, (first, _) in loop.carried.items():
            self._copy(state, "undefined" if isinstance(first, Blank) else self._name(first), loop.origin)
        self._counters[loop.counter] = self._axes[loop.counter] = counter_name(len(self._counters))
        if loop.condition:
            heading = f"while {self._text(loop.condition)}:"
        heading = heading or f"for {self._axes[loop.counter]} < {loop.counter.extent}:"
        self._line(
            self._marked(heading, united(all_lines(loop.origin), lines_of(self._unplaced))), loop.origin
        )
        self._loops.append(loop)

    def _loop(self, loop: Loop) -> None:
        self._enter(loop)
        earlier = dict(self._earlier)
        following = [tensor for _, tensor in loop.carried.values()]
        self._block([*following, *(t for t in loop.inputs() if t not in loop.tensors)])
        states, values = (", ".join(map(self._name, side)) for side in (loop.states, following))
        self._line(f"{states} = {values}", loop.origin)
        del self._counters[self._loops.pop().counter]
        self._earlier = earlier

    def _text(self, term: Term, context: int = 0) -> str:
        if term in self._variables:
            return self._written(term)[0]
        if term not in self._temporaries:
            text, precedence = self._written(term)
            length = len(unmarked(text))
            is_costly = not isinstance(term, Read) and (term.data or length > _LONGEST_EXPRESSION // 2)
            if not (term in self._shared and is_costly) and not (length > _LONGEST_EXPRESSION and context):
                return text if precedence >= context else f"({text})"
            self._temporaries[term] = self._temporary(term, text)
        return self._temporaries[term]

    def _temporary(self, term: Term, text: str) -> str:
        """Statements that work out the same from the same tensors share one."""
        axes = {a: name for a, name in self._axes.items() if a in term.free and a not in self._counters}
        inside = list(
            walk([term], lambda part: part not in self._temporaries and part not in self._variables)
        )
        key = (
            unmarked(text),
            tuple((name, axis.extent) for axis, name in axes.items()),
            tuple(axis.extent for part in inside if isinstance(part, Reduce) for axis in part.over),
            frozenset(part.tensor for part in inside if isinstance(part, Read)),
            own_lines(self._origin_of(term)),
        )
        if key not in self._earlier:
            self._taken["t"] += 1
            self._earlier[key] = f"t{self._taken['t']}" + (f"[{', '.join(axes.values())}]" if axes else "")
            self._line(f"{self._earlier[key]} = {text}", self._origin_of(term) or self._user)
        return self._earlier[key]
