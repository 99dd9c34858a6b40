"""Terms in index notation. Marks in the text say which lines of the source each piece came from."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kraise_lab.analysis.contributions import lines_of
from kraise_lab.ir import Lines, Type
from kraise_lab.ir.intrinsics import INTRINSICS, to_numpy
from kraise_lab.ir.listings import Part, united
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.raising.algebra.linear import add, digits, form, linear, quotient, subtract, weighted
from kraise_lab.raising.algebra.patterns import guarded
from kraise_lab.raising.algebra.record import Origin, joined
from kraise_lab.raising.algebra.tensors import Running, Tensor, Update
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
WORDS = {"add": "sum"}
_ASSIGNMENTS = {"add": "+=", "and": "&=", "or": "|=", "xor": "^=", "any": "|="}
_MARK = re.compile("\x01(\\d+)\x02|\x03")

LANE_WORDS = {f"tx // {WARP_SIZE}": "warp", f"tx % {WARP_SIZE}": "lane"}


@dataclass(frozen=True)
class Vocabulary:
    """The words for a program that is still written over the threads."""

    threads: Sequence[Axis] = ()
    has_lanes: bool = False
    """Whether to speak of warps and lanes."""
    variables: Mapping[int, str] = field(default_factory=dict)
    """By serial, the terms that a variable of the source has held."""


def unmarked(text: str) -> str:
    return _MARK.sub("", text)


def own_lines(origin: Origin | None) -> Lines:
    return united([origin.line] if origin.line else (), lines_of(origin.own)) if origin else ()


def all_lines(origin: Origin | None) -> Lines:
    return united(own_lines(origin), lines_of(origin.indexing)) if origin else ()


class Notation:
    def __init__(self, function: Function, vocabulary: Vocabulary) -> None:
        self._record = function.record
        self._relevant = -1
        """The lines that may bear on the statement that is being written."""
        self._names: dict[Tensor, str] = {}
        self._taken: Counter[str] = Counter()
        self._shapes: dict[tuple[str, tuple[int, ...]], tuple[int, ...]] = {}
        """By the name and the flat shape that all versions of an argument share."""
        self._fixed = {axis: axis.name for axis in vocabulary.threads}
        self._words = LANE_WORDS if vocabulary.has_lanes else {}
        self._variables: dict[Term, str] = {}
        """The terms that go by a name."""
        self._axes: dict[Axis, str] = {}
        self._counters: dict[Axis, str] = {}
        self._marks: list[Lines] = []
        self._user: Origin | None = None
        """Of the term that is being written, whose index arithmetic has no origin of its own."""
        self._unplaced = 0
        """Lines of index arithmetic that no index in the statement stands for. They became its ranges."""
        for allocation, array in function.arrays.items():
            views = [view for view in function.problem.layout.views if view.allocation == allocation]
            if len(views) == 1 and views[0].dtype == array.type.dtype and len(views[0].shape) > 1:
                self._shapes[array.name, array.shape] = views[0].shape
            self._name(array)

    def _origin_of(self, term: Term) -> Origin | None:
        origin = self._record.origin_of(term)
        return origin and origin.among(self._relevant)

    def _name(self, tensor: Tensor) -> str:
        if tensor not in self._names:
            count = self._taken[tensor.name]
            self._taken[tensor.name] += 1
            self._names[tensor] = f"{tensor.name}_{count}" if count else tensor.name
        return self._names[tensor]

    def _marked(self, text: str, lines: Lines) -> str:
        self._marks.append(lines)
        return f"\x01{len(self._marks) - 1}\x02{text}\x03" if lines and text else text

    def _parts(self, text: str) -> tuple[Part, ...]:
        """Each character belongs to the innermost mark around it."""
        parts: list[Part] = []
        around: list[Lines] = [()]
        pieces = _MARK.split(text)
        for piece, mark in zip(pieces[::2], [*pieces[1::2], None], strict=True):
            start = parts[-1].end if parts else 0
            if parts and parts[-1].sources == around[-1]:
                parts[-1] = parts[-1]._replace(end=start + len(piece))
            elif piece:
                parts.append(Part(start, start + len(piece), around[-1]))
            around = [*around, self._marks[int(mark)]] if mark else around[:-1]
        return tuple(part for part in parts if part.sources)

    def _bind(self, axes: Sequence[Axis], letters: str) -> None:
        fresh = itertools.chain(letters, (f"{letters[0]}{n}" for n in itertools.count(2)))
        spare = (name for name in fresh if name not in self._axes.values() and name not in self._taken)
        for axis in axes:
            if axis not in self._axes:
                self._axes[axis] = self._fixed.get(axis) or next(spare)

    def _ranges(self, axes: Sequence[Axis], origin: Origin | None) -> str:
        shown = [*axes, *[axis for axis in self._axes if axis not in axes and axis not in self._counters]]
        each_thread = bool(self._fixed) and self._fixed.keys() <= set(shown)
        texts = [f"{self._axes[a]} < {a.extent}" for a in shown if not (each_thread and a in self._fixed)]
        text = ", ".join(["each thread"] * each_thread + texts)
        lines = lines_of(self._unplaced | (origin.indexing if origin else 0))
        return f"    {self._marked(f'# {text}', lines)}" if text else ""

    def _where(self, guard: Term) -> str:
        text = "" if guard is TRUE else f"where {self._text(guard)}"
        return text and f"  {self._marked(text, all_lines(self._user))}"

    def _element(self, tensor: Tensor, index: Sequence[Term]) -> str:
        if shape := self._shapes.get((tensor.name, tensor.shape)):
            index = _unflattened(index[0], shape)
        inside = self._marked(", ".join([self._text(i) for i in index]), all_lines(self._user))
        return self._name(tensor) + (f"[{inside}]" if index else "")

    def _store(self, update: Update) -> str:
        self._bind(update.axes, "ijlm")
        guard, value = self._where(update.guard), self._text(update.value)
        symbol = _ASSIGNMENTS.get(update.combine.name, f"{update.combine.name}=") if update.combine else "="
        return f"{self._element(update, update.index)} {symbol} {value}{guard}"

    def _scan(self, scan: Running) -> str:
        self._bind(scan.axes, "ijlm")
        word, value = WORDS.get(scan.monoid.name, scan.monoid.name), self._text(scan.terms[0], _PRODUCT)
        return f"running_{word}({self._axes[scan.axes[-1]]}) {value}"

    def _text(self, term: Term, context: int = _CHOICE) -> str:
        text, precedence = self._written(term)
        return text if precedence >= context else f"({text})"

    def _written(self, term: Term) -> tuple[str, int]:
        user, origin = self._user, self._origin_of(term)
        self._user = origin or user if term.data else None
        text, precedence = self._expression(term)
        self._user = user
        if not term.data:
            return text if isinstance(term, Const) else self._marked(text, all_lines(user)), precedence
        has_index = any(not (arg.data or isinstance(arg, Const)) for arg in term.args)
        if origin and not has_index and not (isinstance(term, Read) and term.args):
            self._unplaced |= origin.indexing
        return self._marked(text, own_lines(origin)), precedence

    def _expression(self, term: Term) -> tuple[str, int]:
        if term in self._variables:
            axes = ", ".join(self._axes[axis] for axis in self._fixed if axis in term.free)
            return self._variables[term] + (f"[{axes}]" if axes else ""), _ATOM
        match term:
            case Axis():
                return self._axes[term], _ATOM
            case Const():
                text = str(to_numpy(term.value, term.type) if term.type.is_float else term.value)
                return text, _UNARY if text.startswith("-") else _ATOM
            case Sum():
                return self._sum(*linear(term))
            case Quotient():
                return self._shortened(f"{self._text(term.args[0], _PRODUCT)} // {term.divisor}")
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
                if guard is not TRUE:
                    user = self._user
                    self._user = joined(self._origin_of(term.body), user)
                    axes += " " + self._marked(f"if {self._text(guard, _OR)}", all_lines(self._user))
                    self._user = user
                axes = self._marked(axes, all_lines(self._user))
                return (
                    f"{WORDS.get(term.monoid.name, term.monoid.name)}({axes}) {self._text(body, _PRODUCT)}",
                    _NOT,
                )
            case Op():
                return self._operation(term)
        return "undefined", _ATOM

    def _shortened(self, division: str) -> tuple[str, int]:
        word = self._words.get(unmarked(division))
        return (word, _ATOM) if word else (division, _PRODUCT)

    def _sum(self, offset: int, atoms: dict[Term, int]) -> tuple[str, int]:
        offset, parts = digits(offset, atoms)
        weighed = []
        for part in parts:
            if part.modulus:
                *finer, _ = part.atoms.items()
                dividend = self._text(form(part.offset, dict(finer)), _PRODUCT)
                text, precedence = self._shortened(f"{dividend} % {part.modulus}")
                text = text if abs(part.weight) == 1 or precedence == _ATOM else f"({text})"
            else:
                text = self._text(part.term, _PRODUCT if abs(part.weight) == 1 else _UNARY)
            weighed.append((part.weight, text if abs(part.weight) == 1 else f"{abs(part.weight)}*{text}"))
        # Ties go by the text, since the order of the atoms depends on which terms happened to be alive.
        weighed.sort(key=lambda pair: (pair[0] < 0, -abs(pair[0]), unmarked(pair[1]).lstrip("(")))
        texts = [(weight < 0, text) for weight, text in weighed]
        if offset or not texts:
            texts.insert(
                0 if offset > 0 and texts and texts[0][0] else len(texts), (offset < 0, str(abs(offset)))
            )
        whole = "".join(f" {'-' if negative else '+'} {text}" for negative, text in texts)
        return ("-" if texts[0][0] else "") + whole[3:], _SUM if len(texts) > 1 else _PRODUCT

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
                return self._written(total)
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
