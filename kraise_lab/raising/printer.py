"""The tensor IR in index notation, such as ``c[i, j] = sum(k) a[i, k] * b[k, j]``."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from kraise_lab.ir import Listing, Type
from kraise_lab.ir.intrinsics import INTRINSICS, to_numpy
from kraise_lab.ir.recursion import deep_recursion
from kraise_lab.raising.algebra.linear import add, digits, form, linear, quotient, subtract, weighted
from kraise_lab.raising.algebra.patterns import guarded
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
    reachable,
)
from kraise_lab.raising.algebra.terms import (
    TRUE,
    Axis,
    Const,
    Op,
    Quotient,
    Read,
    Reduce,
    Sum,
    Term,
    Wrap,
    const,
    is_op,
    walk,
)
from kraise_lab.raising.problem import Function

_CHOICE, _OR, _AND, _NOT, _COMPARISON, _BITS, _SUM, _PRODUCT, _UNARY, _ATOM = range(10)
_PRECEDENCE = {
    "+": _SUM,
    "-": _SUM,
    "*": _PRODUCT,
    "/": _PRODUCT,
    "//": _PRODUCT,
    "%": _PRODUCT,
    "**": _UNARY,
}
_WORDS = {"add": "sum"}
_ASSIGNMENTS = {"add": "+=", "and": "&=", "or": "|=", "xor": "^=", "any": "|="}
_LONGEST_EXPRESSION = 70


def listing(function: Function) -> Listing:
    with deep_recursion():
        return Listing(tuple(_Printer(function).lines))


class _Printer:
    def __init__(self, function: Function) -> None:
        self.lines: list[tuple[str, int | None]] = []
        self._names: dict[Tensor, str] = {}
        self._taken: Counter[str] = Counter()
        self._shapes: dict[Tensor, tuple[int, ...]] = {}
        self._depth = 0
        self._axes: dict[Axis, str] = {}
        self._counters: dict[Axis, str] = {}
        self._shared: set[Term] = set()
        self._temporaries: dict[Term, str] = {}
        self._line_of = function.record.line_of
        problem = function.problem
        for allocation, array in function.arrays.items():
            views = [view for view in problem.layout.views if view.allocation == allocation]
            if len(views) == 1 and views[0].dtype == array.type.dtype and len(views[0].shape) > 1:
                self._shapes[array] = views[0].shape
            self._name(array)
        roots = function.roots if function.faults else function.roots[:-1]
        self._tensors = list(reachable(roots))
        self._readers = Counter(part for tensor in self._tensors for part in tensor.inputs())
        for allocation, output in function.outputs.items():
            if not isinstance(output, Input):
                self._inherit_name(output, function.arrays[allocation])
        for tensor in self._tensors:
            self._name_states(tensor)
        self._block(roots)
        if not self.lines:
            self.lines.append(("# no argument changes", None))

    def _name(self, tensor: Tensor) -> str:
        if tensor not in self._names:
            count = self._taken[tensor.name]
            self._taken[tensor.name] += 1
            self._names[tensor] = f"{tensor.name}_{count}" if count else tensor.name
        return self._names[tensor]

    def _inherit_name(self, tensor: Tensor, owner: Tensor) -> None:
        """A run of updates in place keeps one name, unless an earlier state is still read elsewhere."""
        while tensor not in self._names:
            self._names[tensor] = self._name(owner)
            if owner in self._shapes:
                self._shapes[tensor] = self._shapes[owner]
            if not isinstance(tensor, Update) or not tensor.base.serial or self._readers[tensor.base] > 1:
                break
            tensor = tensor.base

    def _name_states(self, tensor: Tensor) -> None:
        """What a loop carries has one name before, in and after it, and a prime for its next value."""
        if isinstance(tensor, Result) and isinstance(tensor.key, State):
            self._names.setdefault(tensor, self._name(tensor.key))
        for state, (first, following) in tensor.carried.items() if isinstance(tensor, Loop) else ():
            if first.serial and self._readers[first] == 1:
                self._names.setdefault(first, self._name(state))
            if following.serial and state in following.free:
                self._names.setdefault(following, f"{self._name(state)}'")

    def _copy(self, target: Tensor, source: str, line: int | None) -> None:
        if self._name(target) != source:
            self._line(f"{self._name(target)} = {source}", line)

    def _line(self, text: str, line: int | None) -> None:
        self.lines.append(("  " * self._depth + text, line))

    def _block(self, roots: Iterable[Tensor], loop: Loop | None = None) -> None:
        inside = [t for t in reachable(roots) if t.serial and self._belongs(t, loop)]
        for tensor in inside:
            self._axes, self._temporaries = dict(self._counters), {}
            uses = Counter(arg for term in walk(tensor.terms) for arg in term.args)
            self._shared = {term for term, count in uses.items() if count > 1}
            self._statement(tensor)

    def _belongs(self, tensor: Tensor, loop: Loop | None) -> bool:
        own = set(loop.bound) if loop else set()
        outer = {
            item
            for other in self._tensors
            if isinstance(other, Loop) and other.counter in self._counters
            for item in other.bound
        }
        return tensor.free <= outer and (loop is None or not own.isdisjoint(tensor.free))

    def _statement(self, tensor: Tensor) -> None:
        match tensor:
            case Update():
                self._update(tensor)
            case Running():
                self._bind(tensor.axes, "ijlm")
                word = _WORDS.get(tensor.monoid.name, tensor.monoid.name)
                value = self._text(tensor.terms[0], _PRODUCT)
                scan = f"running_{word}({self._axes[tensor.axes[-1]]})"
                text = f"{self._element(tensor, tensor.axes)} = {scan} {value}"
                self._line(text + self._ranges(tensor.axes), tensor.line)
            case Atomics():
                self._atomics(tensor)
            case Loop():
                self._loop(tensor)
            case Result():
                source = (
                    f"{self._name(tensor.tensors[0])}.{tensor.key}"
                    if isinstance(tensor.key, str)
                    else self._name(tensor.key)
                )
                self._copy(tensor, source, tensor.line)

    def _atomics(self, atomics: Atomics) -> None:
        self._bind(atomics.axes, "ijlm")
        guard, value, compare, *index = atomics.terms
        operands = [compare, value] if atomics.kind == "cas" else [value]
        arguments = ", ".join([self._element(atomics.tensors[0], index), *map(self._text, operands)])
        call = f"in_turn atomic_{atomics.kind}({arguments}){self._where(guard)}"
        self._line(f"{self._name(atomics)} = {call}{self._ranges(atomics.axes)}", atomics.line)

    def _update(self, update: Update) -> None:
        self._bind(update.axes, "ijlm")
        guard, value = self._where(update.guard), self._text(update.value)
        if not isinstance(update.base, Blank):
            self._copy(update, self._name(update.base), update.line)
        symbol = _ASSIGNMENTS.get(update.combine.name, f"{update.combine.name}=") if update.combine else "="
        self._line(
            f"{self._element(update, update.index)} {symbol} {value}{guard}{self._ranges(update.axes)}",
            update.line,
        )

    def _loop(self, loop: Loop) -> None:
        for state, (first, _) in loop.carried.items():
            self._copy(state, "undefined" if isinstance(first, Blank) else self._name(first), loop.line)
        self._counters[loop.counter] = self._axes[loop.counter] = f"step{len(self._counters) or ''}"
        if loop.condition:
            self._line(f"while {self._text(loop.condition)}:", loop.line)
        else:
            self._line(f"for {self._axes[loop.counter]} < {loop.counter.extent}:", loop.line)
        self._depth += 1
        following = [tensor for _, tensor in loop.carried.values()]
        self._block([*following, *(t for t in loop.inputs() if t not in loop.tensors)], loop)
        self._line(
            f"{', '.join(map(self._name, loop.states))} = {', '.join(map(self._name, following))}", loop.line
        )
        self._depth -= 1
        del self._counters[loop.counter]

    def _bind(self, axes: Sequence[Axis], letters: str) -> None:
        spare = itertools.chain(letters, (f"{letters[0]}{n}" for n in itertools.count(2)))
        for axis in axes:
            if axis not in self._axes:
                self._axes[axis] = next(
                    name for name in spare if name not in self._axes.values() and name not in self._taken
                )

    def _ranges(self, axes: Sequence[Axis]) -> str:
        shown = [*axes, *[axis for axis in self._axes if axis not in axes and axis not in self._counters]]
        return f"    # {', '.join(f'{self._axes[axis]} < {axis.extent}' for axis in shown)}" if shown else ""

    def _where(self, guard: Term) -> str:
        return "" if guard is TRUE else f"  where {self._text(guard)}"

    def _element(self, tensor: Tensor, index: Sequence[Term]) -> str:
        if tensor in self._shapes:
            index = _unflattened(index[0], self._shapes[tensor])
        return self._name(tensor) + (f"[{', '.join([self._text(i) for i in index])}]" if index else "")

    def _text(self, term: Term, context: int = _CHOICE) -> str:
        if term in self._temporaries:
            return self._temporaries[term]
        text, precedence = self._expression(term)
        repeated = (
            term in self._shared
            and not isinstance(term, Read)
            and (term.data or len(text) > _LONGEST_EXPRESSION // 2)
        )
        if repeated or (len(text) > _LONGEST_EXPRESSION and context > _CHOICE):
            axes = ", ".join(
                name for a, name in self._axes.items() if a in term.free and a not in self._counters
            )
            self._taken["t"] += 1
            self._temporaries[term] = f"t{self._taken['t']}" + (f"[{axes}]" if axes else "")
            self._line(f"{self._temporaries[term]} = {text}", self._line_of(term))
            return self._temporaries[term]
        return text if precedence >= context else f"({text})"

    def _expression(self, term: Term) -> tuple[str, int]:
        match term:
            case Axis():
                return self._axes[term], _ATOM
            case Const():
                text = str(to_numpy(term.value, term.type) if term.type.is_float else term.value)
                return text, _UNARY if text.startswith("-") else _ATOM
            case Sum():
                return self._sum(*linear(term))
            case Quotient():
                return f"{self._text(term.args[0], _PRODUCT)} // {term.divisor}", _PRODUCT
            case Wrap():
                return f"{term.width}({self._text(term.args[0])})", _ATOM
            case Read():
                return self._element(term.tensor, term.args), _ATOM
            case Reduce():
                self._bind(term.over, "kpqr")
                guard, body = guarded(term.monoid, term.body)
                if body is TRUE:
                    guard, body = TRUE, guard
                axes = ", ".join(self._axes[axis] for axis in term.over)
                axes += "" if guard is TRUE else f" if {self._text(guard, _OR)}"
                return (
                    f"{_WORDS.get(term.monoid.name, term.monoid.name)}({axes}) {self._text(body, _PRODUCT)}",
                    _NOT,
                )
            case Op():
                return self._operation(term)
        return "undefined", _ATOM

    def _sum(self, offset: int, atoms: dict[Term, int]) -> tuple[str, int]:
        offset, parts = digits(offset, atoms)
        texts = []
        for part in sorted(parts, key=lambda part: (part.weight < 0, -abs(part.weight))):
            if part.modulus:
                *finer, _ = part.atoms.items()
                text = f"{self._text(form(part.offset, dict(finer)), _PRODUCT)} % {part.modulus}"
                text = text if abs(part.weight) == 1 else f"({text})"
            else:
                text = self._text(part.term, _PRODUCT if abs(part.weight) == 1 else _UNARY)
            texts.append((part.weight < 0, text if abs(part.weight) == 1 else f"{abs(part.weight)}*{text}"))
        if offset or not texts:
            texts.insert(
                0 if offset > 0 and texts and texts[0][0] else len(texts), (offset < 0, str(abs(offset)))
            )
        joined = "".join(f" {'-' if negative else '+'} {text}" for negative, text in texts)
        return ("-" if texts[0][0] else "") + joined[3:], _SUM if len(texts) > 1 else _PRODUCT

    def _operation(self, term: Op) -> tuple[str, int]:
        name, args = term.name, term.args
        if name == "ge0":
            offset, atoms = linear(args[0])
            up = {atom: weight for atom, weight in atoms.items() if weight > 0 or isinstance(atom, Quotient)}
            if any(weight > 0 and not isinstance(atom, Quotient) for atom, weight in atoms.items()):
                down = {atom: -weight for atom, weight in atoms.items() if atom not in up}
                return f"{self._sum(0, up)[0]} >= {self._sum(-offset, down)[0]}", _COMPARISON
            return (
                f"{self._sum(0, {atom: -weight for atom, weight in atoms.items()})[0]} < {offset + 1}",
                _COMPARISON,
            )
        if name in ("all", "any"):
            word, precedence = (" and ", _AND) if name == "all" else (" or ", _OR)
            return word.join([self._text(arg, precedence + 1) for arg in args]), precedence
        if name == "not" and is_op(args[0], "eq"):
            return " != ".join([self._text(arg, _BITS) for arg in args[0].args]), _COMPARISON
        if name == "not" and term.type is Type.BOOL:
            return f"not {self._text(args[0], _NOT)}", _NOT
        if name == "select":
            condition, a, b = [self._text(arg, _OR) for arg in args]
            return f"{a} if {condition} else {b}", _CHOICE
        for start, total in (args, args[::-1]) if name in ("min", "max") else ():
            if isinstance(total, Reduce) and start is _loses_to_all(name, term.type):
                return self._expression(total)
        if name == "neg":
            return f"-{self._text(args[0], _UNARY)}", _UNARY
        if symbol := INTRINSICS[name].symbol:
            precedence = _COMPARISON if INTRINSICS[name].predicate else _PRECEDENCE.get(symbol, _BITS)
            left = precedence if precedence in (_SUM, _PRODUCT) else precedence + 1
            return f"{self._text(args[0], left)} {symbol} {self._text(args[1], precedence + 1)}", precedence
        if name in ("cast", "bitcast"):
            target = term.width if term.width and term.type.is_integer else term.type
            name = f"{target}" if name == "cast" else f"bits_as_{target}"
        return f"{name}({', '.join([self._text(arg) for arg in args])})", _ATOM


def _loses_to_all(name: str, type: Type) -> Term | None:
    return const(math.inf if name == "min" else -math.inf, type) if type.is_float else None


def _unflattened(flat: Term, shape: Sequence[int]) -> list[Term]:
    """An index for each axis of the array, or the flat one where rows do not come apart."""
    index, rest = [], flat
    for extent in reversed(shape[1:]):
        offset, parts = digits(*linear(rest))
        inner = [(part.weight, part.term) for part in parts if part.weight % extent]
        column = weighted(inner, offset % extent)
        low, high = column.bounds
        if high - low > 2 * extent:
            return [flat]
        if offset % extent and low + high > 2 * extent - 1:
            column = add(column, -extent)
        index.append(column)
        rest = quotient(subtract(rest, column), extent)
    return [rest, *index[::-1]]
