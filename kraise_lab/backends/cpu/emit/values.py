"""The values of a gang. Each is held as a scalar, as a vector, or as the first lanes of a run."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from kraise_lab.backends.cpu.emit.arithmetic import Arithmetic, element_of, literal
from kraise_lab.backends.cpu.emit.vectors import FALSE, Function, is_true
from kraise_lab.backends.cpu.variation import Variation
from kraise_lab.backends.llvm.writer import TRUE, Operand, integers
from kraise_lab.ir import Type, Value, ops
from kraise_lab.ir.formulas import Number, apply
from kraise_lab.ir.simplify import constant

_RING = ("add", "sub", "mul", "neg", "and", "or", "xor", "not", "select")
"""The low bits of their results depend only on the low bits of their operands."""
_ORDERED = ("eq", "ne", "lt", "le", "gt", "ge", "min", "max", "cast", *ops.DIVISIONS)
_UNSIGNED = {"floordiv": "div", "mod": "rem", "div": "div", "rem": "rem"}


@dataclass(frozen=True, eq=False)
class Run:
    firsts: Sequence[Operand]
    holds: Operand = TRUE
    otherwise: Callable[[], Operand] | None = None
    """Writes the vector that is right whether or not it holds."""


class Values:
    def __init__(self, w: Function, variation: Variation, called: Collection[ops.Apply]) -> None:
        """The ``called`` operations are not to be written out in place."""
        self.w, self.variation, self.gang = w, variation, variation.gang
        self.held: dict[Value, Operand | Run] = {}
        self._called = called
        self._vectors: ChainMap[tuple[Value, bool], Operand] = ChainMap()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that may not run, whose vectors later code cannot use."""
        outer, self._vectors = self._vectors, self._vectors.new_child()
        yield
        self._vectors = outer

    def for_lane(self, variation: Variation) -> Values:
        """Those of a lane that runs alone. None is defined yet."""
        return Values(self.w, variation, self._called)

    def is_literal(self, value: Value) -> bool:
        return self._literal(value) is not None

    def is_uniform(self, value: Value) -> bool:
        return self.variation.of(value).is_uniform

    def _item(self, value: Value) -> Operand | Run:
        number = self.variation.known(value) if value.constant is None else value.constant
        return self.held[value] if number is None else literal(number, value.type)

    def _literal(self, value: Value) -> Value | None:
        if value.constant is not None:
            return value
        known = self.variation.known(value)
        return None if known is None else constant(known, value.type)

    def first(self, value: Value, row: int = 0) -> Operand:
        """Of a value that is uniform or a run."""
        item = self._item(value)
        return item.firsts[row] if isinstance(item, Run) else item

    def holds(self, value: Value) -> Operand:
        item = self._item(value)
        return item.holds if isinstance(item, Run) else TRUE

    def operand(self, value: Value, narrow: bool = False) -> Operand:
        """A scalar if it is uniform, and otherwise a vector. ``narrow`` asks for the low 32 bits."""
        item = self._item(value)
        if not isinstance(item, Run):
            return self.w.resize(item, "i32") if narrow else item
        if (value, narrow) not in self._vectors:
            if item.otherwise and narrow:
                vector = self.w.resize(self.operand(value), "i32")
            else:
                vector = item.otherwise() if item.otherwise else self._spread(value, item.firsts, narrow)
            self._vectors[value, narrow] = vector
        return self._vectors[value, narrow]

    def vector(self, value: Value, narrow: bool = False) -> Operand:
        return self.w.splat(self.operand(value, narrow), self.gang.width)

    def _spread(self, value: Value, firsts: Sequence[Operand], narrow: bool = False) -> Operand:
        w, gang, step = self.w, self.gang, self.variation.of(value).step or 0
        firsts = [w.resize(first, "i32") if narrow else first for first in firsts]
        starts = w.spread(firsts, gang.length)
        if not step:
            return starts
        places = [lane % gang.length * step % (1 << starts.bits) for lane in range(gang.width)]
        return w.binary("add", starts, integers(starts.element, places))

    def define(self, value: Value, operand: Operand) -> None:
        """From a scalar or a vector, whichever is at hand."""
        if self.is_uniform(value):
            self.held[value] = self.w.lane(operand, Operand("i32", "0"))
        else:
            self.held[value] = self.w.splat(operand, self.gang.width)

    # What crosses a branch, a trip or a barrier

    def _is_narrow(self, value: Value) -> bool:
        return value.type.bits == 64 and self.variation.fits(value, Type.I32)

    def blanks(self, value: Value) -> list[Operand]:
        """Zeros, in place of its parts."""
        form, element = self.variation.of(value), element_of(value.type)
        scalar = Operand(element, "zeroinitializer")
        vector = Operand("i32" if self._is_narrow(value) else element, "zeroinitializer", self.gang.width)
        if form.is_uniform or form.step is None:
            return [scalar if form.is_uniform else vector]
        return [*[scalar] * self.gang.rows, *(() if form.exact else (FALSE, vector))]

    def parts(self, source: Value, like: Value) -> list[Operand]:
        """The operands that hold a value, in the form of another that it is to become."""
        form = self.variation.of(like)
        if self.variation.known(like) is not None:
            return self.blanks(like)
        if form.is_uniform:
            return [self.first(source)]
        vector = [self.vector(source, self._is_narrow(like))] if form.step is None or not form.exact else []
        if form.step is None:
            return vector
        firsts = [self.first(source, row) for row in range(self.gang.rows)]
        return firsts if form.exact else [*firsts, self.holds(source), *vector]

    def assemble(self, values: Sequence[Value], parts: Sequence[Operand]) -> None:
        remaining = iter(parts)
        for value in values:
            own, form = [next(remaining) for _ in self.blanks(value)], self.variation.of(value)
            last = own[-1]
            if last.lanes and self._is_narrow(value):
                last = self.w.resize(last, "i64", signed=True)
            if form.is_uniform or form.step is None:
                self.held[value] = last
            else:
                self.held[value] = Run(own) if form.exact else Run(own[:-2], own[-2], _giving(last))
            for narrow in (False, True):
                self._vectors.pop((value, narrow), None)

    # Pure operations

    def apply(self, op: ops.Apply) -> None:
        result, form = op.result, self.variation.of(op.result)
        if form.is_uniform:
            self.held[result] = self._on_scalars(op, [self.first(arg) for arg in op.args])
        elif form.step is None:
            self.held[result] = self._on_vectors(op)
        else:
            self.held[result] = self._on_runs(op)

    def _numbers(self, maker: Arithmetic, op: ops.Apply, operands: Sequence[Operand]) -> list[Number]:
        pairs = zip(op.args, operands, strict=True)
        return [maker.number(self._literal(arg) or operand, arg.type) for arg, operand in pairs]

    def _on_scalars(self, op: ops.Apply, operands: Sequence[Operand]) -> Operand:
        maker = Arithmetic(self.w, 0)
        args = self._numbers(maker, op, operands)
        if all(map(self.is_uniform, op.args)):
            return self._computed(maker, op, args)
        # The ranges say nothing of a first lane that is switched off.
        if op.intrinsic == "cast" and op.args[0].type.bits < op.result.type.bits and self._widens_by_sign(op):
            return self.w.resize(operands[0], element_of(op.result.type), signed=True)
        return maker.operand(maker.apply(op.intrinsic, args, op.result.type))

    def _widens_by_sign(self, op: ops.Apply) -> bool:
        return self.variation.widens_safely(op.args[0])

    def _on_vectors(self, op: ops.Apply, cold: bool = False) -> Operand:
        maker, fits, name = Arithmetic(self.w, self.gang.width), self.variation.fits, op.intrinsic
        wide = [arg for arg in op.args if arg.type.is_integer and arg.type.bits == 64]
        gives_narrow = not op.result.type.is_integer or fits(op.result, Type.I32)
        narrow = gives_narrow and (
            name in _RING or (name in _ORDERED and all(fits(a, Type.I32) for a in wide))
        )
        args = self._numbers(maker, op, [self.operand(arg, narrow and arg in wide) for arg in op.args])
        if wide and narrow:
            args = [_narrowed(maker, arg) if arg.type is wide[0].type else arg for arg in args]
        return self._computed(maker, op, args, cold)

    def _computed(
        self, maker: Arithmetic, op: ops.Apply, args: Sequence[Number], cold: bool = False
    ) -> Operand:
        name, type, ranges = op.intrinsic, op.result.type, self.variation.ranges
        if name in _UNSIGNED and type.is_integer and all(ranges.of(arg).low >= 0 for arg in op.args):
            name, args = _UNSIGNED[name], [arg.unsigned() for arg in args]
        if name in _UNSIGNED and type.is_integer and ranges.of(op.args[1]).high == 0:
            args = [args[0], apply("min", args[1], -1)]  # As the ranges take it, which leave out a zero.
        if cold or op in self._called:
            return maker.operand(maker.called(name, args, cold).to(type))
        return maker.operand(maker.apply(name, args, type if name in ("cast", "bitcast") else None).to(type))

    def _on_runs(self, op: ops.Apply) -> Run:
        w, form = self.w, self.variation.of(op.result)
        rows = [[self.first(arg, row) for arg in op.args] for row in range(self.gang.rows)]
        firsts = [self._on_scalars(op, row) for row in rows]
        if form.exact:
            return Run(firsts)
        conditions = [self.holds(arg) for arg in op.args]
        if not self.variation.keeps_runs(op):
            conditions += [self._stays_run(op, *pair) for pair in zip(rows, firsts, strict=True)]
        holds = w.every(conditions)
        if op.intrinsic not in ops.DIVISIONS or is_true(holds):
            return Run(firsts, holds, lambda: self._on_vectors(op))

        def divided() -> list[Operand]:
            with self.scope():
                return [self._on_vectors(op, cold=True)]

        (vector,) = w.choose(holds, lambda: [self._spread(op.result, firsts)], divided)
        return Run(firsts, holds, _giving(vector))

    def _stays_run(self, op: ops.Apply, row: Sequence[Operand], first: Operand) -> Operand:
        """Each operation that is asked about rises no faster than its run, so the last lane tells."""
        w, last_lane = self.w, self.gang.length - 1
        position, step = next((n, s) for n, arg in enumerate(op.args) if (s := self.variation.of(arg).step))
        start, name = row[position], op.intrinsic
        if name in ("and", "or", "xor"):
            own, other = (w.binary("and", row[n], last_lane) for n in (position, 1 - position))
            low_bits = last_lane if name == "and" and self.variation.of(op.result).step else 0
            return w.both(w.binary("icmp eq", own, 0), w.binary("icmp eq", other, low_bits))
        end, sign = w.binary("add", start, step * last_lane), "s" if op.args[position].type.is_signed else "u"
        unwrapped = w.binary(f"icmp {sign}{'lt' if step > 0 else 'gt'}", start, end)
        if name == "cast":
            return unwrapped
        if name in ops.DIVISIONS:
            rest = first if name in ("rem", "mod") else w.binary("sub", start, w.binary("mul", first, row[1]))
            is_plain = w.binary("icmp sge", w.binary("or", start, row[1]), 0)
            room = w.overloaded("usub.sat", row[1], row[1].like(last_lane))
            return w.every([unwrapped, is_plain, w.binary("icmp ult", rest, room)])
        last = self._on_scalars(op, [end if n == position else operand for n, operand in enumerate(row)])
        rise = (self.variation.of(op.result).step or 0) * last_lane
        return w.both(unwrapped, w.binary("icmp eq", w.binary("sub", last, first), rise))


def _narrowed(maker: Arithmetic, number: Number) -> Number:
    return (
        maker.number(number.item, Type.I32)
        if number.known is None
        else maker.constant(number.known, Type.I32)
    )


def _giving(vector: Operand) -> Callable[[], Operand]:
    return lambda: vector
