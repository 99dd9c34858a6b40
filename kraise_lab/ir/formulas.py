"""What an intrinsic is, and the small language in which one is defined by others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from kraise_lab.ir.program import Value
from kraise_lab.ir.types import Scalar, Type

Operand: TypeAlias = "Number | Scalar"


@dataclass(frozen=True)
class Intrinsic:
    """It has a NumPy form, a formula, or both. With both, the NumPy form is only the quicker."""

    name: str
    arity: int
    accepts: frozenset[Type]
    numpy: Callable[..., Any] | None = None
    predicate: bool = False
    """Gives a bool, not the type of its operands."""
    symbol: str = ""
    """How it is written between its operands, if it is."""
    formula: Callable[..., Number] | None = None
    composite_for: frozenset[Type] = frozenset()
    """The types that the formula serves."""

    def by_formula(self, args: Sequence[Number]) -> Number:
        """Half floats are computed in float32, as they are by every back end."""
        assert self.formula
        type = args[0].type
        if type not in (Type.F16, Type.BF16):
            return self.formula(*args)
        result = self.formula(*(arg.to(Type.F32) for arg in args))
        return result if self.predicate else result.to(type)


class Maker(Protocol):
    """Gives a formula its meaning: as NumPy's values, or as operations of the IR."""

    def constant(self, value: Scalar, type: Type) -> Number: ...

    def apply(self, name: str, args: Sequence[Number], to: Type | None = None) -> Number: ...

    def repeat(
        self, state: Sequence[Number], test: Callable[..., Number], step: Callable[..., Sequence[Number]]
    ) -> Sequence[Number]:
        """``while test(*state): state = step(*state)``."""


def _binary(name: str, swapped: bool = False) -> Callable[[Number, Operand], Number]:
    return lambda a, b: apply(name, b, a) if swapped else apply(name, a, b)


@dataclass(frozen=True, eq=False)
class Number:
    """A value in a formula. Operators are C's, and a Python number takes the type of its partner."""

    maker: Maker
    item: Any
    type: Type

    @property
    def known(self) -> Scalar | None:
        """Its value, if it is a literal of the IR."""
        return self.item.constant if isinstance(self.item, Value) else None

    def like(self, value: Operand) -> Number:
        return value if isinstance(value, Number) else self.maker.constant(value, self.type)

    def to(self, type: Type) -> Number:
        return self if type is self.type else self.maker.apply("cast", [self], type)

    def bits_as(self, type: Type) -> Number:
        return self.maker.apply("bitcast", [self], type)

    def unsigned(self) -> Number:
        return self.to(Type.integer(self.type.bits, signed=False))

    def equals(self, other: Operand) -> Number:
        return apply("eq", self, other)

    def differs(self, other: Operand) -> Number:
        return apply("ne", self, other)

    def __neg__(self) -> Number:
        return apply("neg", self)

    def __abs__(self) -> Number:
        return apply("abs", self)

    __add__, __sub__, __mul__ = _binary("add"), _binary("sub"), _binary("mul")
    __truediv__, __mod__ = _binary("div"), _binary("rem")
    __radd__, __rsub__ = _binary("add", True), _binary("sub", True)
    __rmul__, __rtruediv__ = _binary("mul", True), _binary("div", True)
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shl"), _binary("shr")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")


def apply(name: str, *args: Operand) -> Number:
    model = next(arg for arg in args if isinstance(arg, Number))
    return model.maker.apply(name, [model.like(arg) for arg in args])


def where(condition: Number, then: Operand, otherwise: Operand) -> Number:
    model = next(arm for arm in (then, otherwise) if isinstance(arm, Number))
    return model.maker.apply("select", [condition, model.like(then), model.like(otherwise)])
