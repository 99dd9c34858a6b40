"""Terms as arrays. An integer is computed in the narrowest dtype that its bounds, or its use, allow."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from jax import lax

from kraise_lab.analysis.intervals import Interval, hull
from kraise_lab.ir import Type
from kraise_lab.raising.algebra.arithmetic import floating
from kraise_lab.raising.algebra.integers import is_modular
from kraise_lab.raising.algebra.linear import form, linear
from kraise_lab.raising.algebra.logic import select, within
from kraise_lab.raising.algebra.patterns import guarded, without_sign_of_zero
from kraise_lab.raising.algebra.tensors import Running, Tensor
from kraise_lab.raising.algebra.terms import (
    INT,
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
    fitting,
    reads_in,
    storage_type,
    zero,
)
from kraise_lab.raising.emit import extremes, scalars
from kraise_lab.raising.emit.derivatives import SMOOTH, masked_safely
from kraise_lab.raising.emit.disguises import hidden, rounded_bfloat16
from kraise_lab.raising.emit.exactness import Exactness, exact_reciprocal
from kraise_lab.raising.emit.fence import fence
from kraise_lab.raising.emit.functions import FUNCTIONS
from kraise_lab.raising.emit.named import Named, common_axes, convert, elementwise, literal
from kraise_lab.raising.emit.operands import varying_alike
from kraise_lab.raising.emit.reads import Reader
from kraise_lab.raising.emit.reductions import contracted, reduced
from kraise_lab.raising.emit.zeros import is_never_minus_zero
from kraise_lab.raising.passes.contractions import Contraction, as_contraction
from kraise_lab.raising.passes.strides import strided_read

_NEVER_ROUND = frozenset({"select", "bitcast", "neg", "abs", "min", "max", "copysign"})


class Context(Protocol):
    @property
    def is_traced(self) -> bool:
        """Whether the kernel is part of the user's own JAX program."""

    @property
    def is_differentiated(self) -> bool: ...

    def shows_sign_of_zero(self, term: Term) -> bool: ...

    def is_fenced(self, term: Term) -> bool: ...

    def active(self, term: Term) -> Named | None:
        """The lanes in which the term is known to be used, or None for all. Only while differentiating."""

    def array(self, tensor: Tensor) -> Any: ...

    def running(self, tensor: Running, type: Type) -> Any: ...

    def at_line_of(self, item: Term | Tensor) -> AbstractContextManager[object]: ...


class TermEmitter:
    def __init__(self, context: Context, counters: dict[Axis, Any], outer: TermEmitter | None) -> None:
        """``counters`` holds the current trip of each enclosing loop."""
        self._context = context
        self._counters = counters
        self.counters: frozenset[object] = frozenset(counters)
        self._done: dict[tuple[Term, Type], Named] = dict(outer._done) if outer else {}
        self._exactness = Exactness(context.is_traced)
        self._hidden: dict[Term, Named] = {}
        self._reader = Reader(self.counters, self.value)

    def value(self, term: Term, type: Type | None = None) -> Named:
        """An integer that does not fit the type wraps."""
        own = storage_type(term)
        if term.type is INT and type and type is not own:
            if type.bits < 32 or type.bits > own.bits:
                if isinstance(term, Read):
                    return self._read(term).to(type)
                return self.value(term, own if type.bits > 32 else Type.I32).to(type)
            own = type
        if (term, own) not in self._done:
            with self._context.at_line_of(term):
                value = self._compute(term, own).to(own)
            is_fenced = self._context.is_fenced(term)
            self._done[term, own] = value._replace(array=fence(value.array)) if is_fenced else value
        return self._done[term, own]

    def settle(self, term: Term, order: Sequence[Axis]) -> None:
        """Computes it now, with its dimensions in the order of those that will read it."""
        value = self.value(term)
        if set(value.axes) <= set(order):
            axes = tuple(axis for axis in order if axis in value.axes)
            self._done[term, storage_type(term)] = Named(value.along(axes), axes, value.from_data)

    def stored(self, term: Term, type: Type) -> Named:
        """The value, for a tensor whose readers do not know how it was computed."""
        is_exposed = self._exactness.has_constant_factor(term) and all(arg.axes for arg in term.args)
        return self._hide(term) if is_exposed else self.value(term, type)

    def _read(self, term: Read) -> Named:
        key = (term, Type.REF)
        if key not in self._done:
            with self._context.at_line_of(term):
                self._done[key] = self._reader.read(self._context.array(term.tensor), term.args)
        return self._done[key]

    def _compute(self, term: Term, type: Type) -> Named:
        match term:
            case Const():
                return Named(literal(term.value, type))
            case Axis():
                return (
                    Named(self._counters[term])
                    if term in self._counters
                    else Named(lax.iota(type.dtype, term.extent), (term,))
                )
            case Read(tensor=Running() as scan) if scan.monoid.name == "add" and type.bits < scan.type.bits:
                return self._reader.read(self._context.running(scan, type), term.args)
            case Read():
                return self._read(term)
            case Sum():
                return self._sum(term, type)
            case Quotient():
                return self._quotient(term)
            case Wrap() if term.width.bits < 32 and not term.width.is_signed:
                # XLA's CPU back end up to JAX 0.11 can sign-extend a pair of conversions, but not a mask.
                value = self.value(term.args[0], type)
                return value._replace(array=lax.bitwise_and(value.array, literal(term.bounds.high, type)))
            case Wrap():
                return self.value(term.args[0], type if type.bits <= term.width.bits else term.width)
            case Reduce():
                return self._reduce(term, type)
            case Op() if type is Type.BF16 and term.name not in _NEVER_ROUND:
                return elementwise(rounded_bfloat16, self._operation(term, type))
            case Op():
                return self._operation(term, type)
        return Named(literal(0, type))

    def _sum(self, term: Sum, type: Type) -> Named:
        total = None
        for weight, arg in sorted(
            zip(term.coefficients, term.args, strict=True), key=lambda part: part[0] < 0
        ):
            part, subtract = self.value(arg, type), weight < 0 and total is not None
            if (factor := -weight if subtract else weight) != 1:
                part = part._replace(array=lax.mul(part.array, literal(factor, type)))
            total = part if total is None else elementwise(lax.sub if subtract else lax.add, total, part)
        assert total is not None
        return (
            total._replace(array=lax.add(total.array, literal(term.offset, type))) if term.offset else total
        )

    def _quotient(self, term: Quotient) -> Named:
        numerator, divisor = term.args[0], term.divisor
        type = fitting(numerator.bounds)
        value = self.value(numerator, type)
        if divisor > type.limits[1]:
            return elementwise(lambda x: lax.neg(convert(lax.lt(x, literal(0, type)), Type.I32)), value)
        if divisor.bit_count() == 1:
            name, operand = "shr", divisor.bit_length() - 1
        else:
            name, operand = "div" if numerator.bounds.low >= 0 else "floordiv", divisor
        return value._replace(array=scalars.INTEGER[name](value.array, literal(operand, type)))

    def _operation(self, term: Op, type: Type) -> Named:
        name, operand = term.name, term.args[0].type
        if name == "select":
            return self._choice(term, type)
        if name == "ge0":
            return self._at_least_zero(term.args[0])
        if name == "cast":
            return elementwise(lambda x: scalars.convert(x, term.width or type), self._operand(term, 0))
        if name == "bitcast":
            target = term.width if term.type is INT and term.width else type
            return elementwise(
                lambda x: lax.bitcast_convert_type(x, target.dtype), self.value(term.args[0], term.width)
            )
        if operand is Type.BOOL:
            values = [self.value(arg) for arg in term.args]
            if name == "not":
                return elementwise(lax.bitwise_not, *values)
            values.sort(key=lambda value: len(value.axes))
            return functools.reduce(functools.partial(elementwise, scalars.LOGICAL[name]), values)
        if operand is INT:
            work = self._working_type(term, type)
            return elementwise(scalars.INTEGER[name], *[self.value(arg, work) for arg in term.args])
        return self._floating(term)

    def _working_type(self, term: Op, wanted: Type) -> Type:
        if term.width:
            return term.width
        if is_modular(term) or term.name == "shl":
            return wanted
        exact = fitting(*[arg.bounds for arg in term.args])
        # Only the least integer, divided by -1 or made positive, outgrows the operands.
        outgrows = term.type is INT and fitting(term.bounds, Interval.of(exact)).bits > exact.bits
        return Type.I64 if outgrows and wanted.bits == 64 else exact

    def _choice(self, term: Op, type: Type) -> Named:
        condition, a, b = term.args
        if isinstance(a, Read) and b is zero(b.type) and self._is_zero_outside(a, condition):
            return self.value(a, type)
        best = without_sign_of_zero(term)
        if best and not self._context.shows_sign_of_zero(term):
            return self.value(best)
        test = self._only_if_some_zero(self.value(best), condition) if best else self.value(condition)
        values = [test, self.value(a, type), self.value(b, type)]
        return self._differentiable(term, lax.select, values)

    def _only_if_some_zero(self, value: Named, condition: Term) -> Named:
        """The condition takes a pass over the data, and matters only where the value is zero."""
        arrays = [self._context.array(found.tensor) for found in reads_in([condition])]
        axes = tuple(axis for axis in condition.axes if axis not in self.counters)
        is_needed = (value.array == 0).any()
        (never,) = varying_alike([lax.full([axis.extent for axis in axes], False)], arrays)

        def computed() -> Any:
            return TermEmitter(self._context, self._counters, self).value(condition).along(axes) | never

        return Named(lax.cond(is_needed, computed, lambda: never), axes)

    def _is_zero_outside(self, element: Read, condition: Term) -> bool:
        """A strided view is padded with zeros, so it needs no mask for the bounds of its own array."""
        shape = element.tensor.shape
        if len(shape) != 1 or strided_read(element.args, shape, self.counters) is None:
            return False
        return condition is within(element.args[0], shape[0])

    def _floating(self, term: Op) -> Named:
        for bound, total in (term.args, term.args[::-1]) if term.name in ("min", "max") else ():
            if isinstance(bound, Const) and isinstance(total, Reduce) and total.monoid.name == term.name:
                with self._context.at_line_of(total):
                    best = self._reduce(total, term.type, is_bounded=True)
                return elementwise(scalars.FLOAT[term.name], self.value(bound), best)
        if term.name in ("min", "max") and not self._context.is_differentiated:
            for plus, other in (term.args[::-1], term.args):
                if is_never_minus_zero(plus) or not self._context.shows_sign_of_zero(term):
                    ordered = (other, plus) if term.name == "min" else (plus, other)
                    return elementwise(
                        functools.partial(extremes.first_on_ties, term.name), *map(self.value, ordered)
                    )
        if term.name == "div" and (reciprocal := exact_reciprocal(term.args[1])):
            return self.value(floating("mul", [term.args[0], const(reciprocal, term.type)]))
        return self._applied(term, [self._operand(term, n) for n in range(len(term.args))])

    def _applied(self, term: Op, values: list[Named]) -> Named:
        return self._differentiable(term, FUNCTIONS[term.name], values)

    def _differentiable(self, term: Op, function: Callable[..., Any], values: list[Named]) -> Named:
        bounded = _has_bounded_slope(term)
        # JAX's own rules for doubles would run after our x64 scope has closed.
        needs_rule = term.type.is_float and term.data and (term.type is Type.F64 or not bounded)
        if not (needs_rule and self._context.is_differentiated):
            return elementwise(function, *values)
        active = (None if bounded else self._context.active(term)) or Named(np.True_)
        safe, axes = masked_safely(function, SMOOTH.get(term.name), bounded), common_axes(values)
        array = safe(*[value.along(axes) for value in (active, *values)])
        return Named(array, axes, any(value.from_data for value in values))

    def _operand(self, term: Op, position: int) -> Named:
        operand = term.args[position]
        return self._hide(operand) if self._exactness.must_hide(term, position) else self.value(operand)

    def _hide(self, term: Term) -> Named:
        if term in self._hidden:
            return self._hidden[term]
        exactness = self._exactness
        if (
            isinstance(term, Op)
            and term.name == "mul"
            and term.type.size > 2
            and exactness.has_constant_factor(term)
        ):
            # A factor is hidden once, however long the chain of products that it is in.
            factors = [
                self._hide(arg) if exactness.may_be_constant(arg) else self._operand(term, n)
                for n, arg in enumerate(term.args)
            ]
            with self._context.at_line_of(term):
                self._hidden[term] = self._applied(term, factors)
        else:
            value = self.value(term)
            self._hidden[term] = value._replace(array=hidden(value.array))
        return self._hidden[term]

    def _at_least_zero(self, term: Term) -> Named:
        """Compares the positive part with the negative. Each may fit where their difference does not."""
        offset, atoms = linear(term)
        up = {atom: weight for atom, weight in atoms.items() if weight > 0}
        down = {atom: -weight for atom, weight in atoms.items() if weight < 0}
        choices: list[tuple[Callable[..., Any], Term, Term]] = [
            (lax.ge, form(0 if up else offset, up), form(-offset if up else 0, down)),
            (lax.ge, form(offset, up), form(0, down)),
            (lax.gt, form(offset + 1, up), form(0, down)),
            (lax.ge, term, form(0, {})),
        ]
        test, a, b = min(choices, key=lambda choice: _bits_needed(choice[1], choice[2]))
        type = fitting(a.bounds, b.bounds)
        return elementwise(test, self.value(a, type), self.value(b, type))

    def _reduce(self, term: Reduce, type: Type, is_bounded: bool = False) -> Named:
        if contraction := as_contraction(term, self.counters):
            product = self._contract(term, contraction, type)
            left, right = (side.free - self.counters for side in contraction[:2])
            is_by_vector = left <= right or right <= left  # XLA may turn that into a reduction.
            return self._from_zero(term, product) if is_by_vector else product
        name, body = term.monoid.name, term.body
        guard, element = guarded(term.monoid, body)
        if name == "add" and guard is not TRUE:
            body = select(guard, element, zero(body.type))
        total = reduced(term, self.value(body, None if name in ("min", "max") else type), is_bounded)
        if type.is_float and name != "add" and self._context.shows_sign_of_zero(term):
            has_winner = self._only_if_some_zero(total, extremes.has_winning_zero(term))
            return elementwise(functools.partial(extremes.with_winning_zero, name), total, has_winner)
        return self._from_zero(term, total)

    def _from_zero(self, term: Reduce, total: Named) -> Named:
        """XLA may leave out the zero that a reduction starts from, or negate a whole sum."""
        if not (term.monoid.from_zero and self._context.shows_sign_of_zero(term)):
            return total
        return elementwise(scalars.FLOAT["add"], total, self._hide(zero(term.type)))

    def _contract(self, term: Reduce, contraction: Contraction, type: Type) -> Named:
        sides = [self.value(side, type) for side in contraction[:2]]
        guards = [None if g is TRUE or not type.is_float else self.value(g) for g in contraction.guards]
        active = self._context.active(term) if self._context.is_differentiated and type.is_float else None
        result = contracted(term.over, sides, guards, active)
        for factor in contraction.factors:
            result = elementwise(lax.mul, self.value(factor, type), result)
        return result


def _has_bounded_slope(term: Op) -> bool:
    is_scaling = term.name == "mul" and any(
        isinstance(a, Const) and math.isfinite(a.value) for a in term.args
    )
    return is_scaling or term.name == "select" or term.name in scalars.BOUNDED_SLOPE


def _bits_needed(a: Term, b: Term) -> int:
    low, high = hull(a.bounds, b.bounds)
    return max(max(high, -low - 1).bit_length() + (low < 0), 32)
