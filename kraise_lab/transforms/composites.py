"""Writes out the intrinsics that are defined by others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kraise_lab.ir import Builder, Program, Region, Scalar, Type, Value, ops
from kraise_lab.ir.formulas import Number
from kraise_lab.ir.intrinsics import INTRINSICS
from kraise_lab.transforms.rewriting import rewrite

Keeps: TypeAlias = Callable[[str, Type], bool]
"""Whether a back end has something better than the formula, for this intrinsic on this type."""


def expand_composites(program: Program, keeps: Keeps) -> Program:
    def expand(op: ops.Apply, b: Builder) -> Sequence[Value]:
        writer = _Writer(b, keeps)
        return [writer.apply(op.intrinsic, writer.numbers(op.args)).item]

    applied = (op for op in program.body.walk() if isinstance(op, ops.Apply))
    return rewrite(program, [op for op in applied if _expands(op.intrinsic, op.args[0].type, keeps)], expand)


def _expands(name: str, type: Type, keeps: Keeps) -> bool:
    intrinsic = INTRINSICS[name]
    return intrinsic.formula is not None and type in intrinsic.composite_for and not keeps(name, type)


@dataclass(frozen=True)
class _Writer:
    b: Builder
    keeps: Keeps

    def numbers(self, values: Sequence[Value]) -> list[Number]:
        return [Number(self, value, value.type) for value in values]

    def constant(self, value: Scalar, type: Type) -> Number:
        return Number(self, self.b.constant(value, type), type)

    def apply(self, name: str, args: Sequence[Number], to: Type | None = None) -> Number:
        if _expands(name, args[0].type, self.keeps):
            return INTRINSICS[name].by_formula(args)
        return self.numbers([self.b.apply(name, *_values(args), to=to)])[0]

    def repeat(
        self, state: Sequence[Number], test: Callable[..., Number], step: Callable[..., Sequence[Number]]
    ) -> Sequence[Number]:
        params = tuple(Value(number.type) for number in state)
        loop = ops.Loop(_values(state), params, Region(), Region(), span=self.b.span)
        with self.b.inside(loop.header):
            loop.header.yields = (test(*self.numbers(params)).item, *params)
        with self.b.inside(loop.body):
            loop.body.yields = _values(step(*self.numbers(params)))
        return self.numbers(self.b.emit(loop, *(param.type for param in params)).results)


def _values(numbers: Sequence[Number]) -> tuple[Value, ...]:
    return tuple(number.item for number in numbers)
