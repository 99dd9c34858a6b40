"""C++'s built-in operators and conversions. Clang has already made most promotions explicit."""

from __future__ import annotations

from kraise_lab.frontend.cpp.lowering.pointers import Pointers
from kraise_lab.frontend.cpp.lowering.values import NULL, Item, Pointer
from kraise_lab.frontend.cpp.types import CType, FunctionType, PointerType, RecordType, ScalarType
from kraise_lab.ir import Type, Value

_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_OPERATORS = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "rem"},
    **{"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"},
    **_COMPARISONS,
}


class Arithmetic:
    def __init__(self, pointers: Pointers) -> None:
        self.pointers, self.b = pointers, pointers.b

    def unary(self, operator: str, operand: Item) -> Item:
        if operator == "+":
            return operand
        assert isinstance(operand, Value)
        if operator == "-":
            return self.b.apply("neg", operand, no_wrap=operand.type.is_signed)
        return self.b.apply("not", operand)

    def binary(self, operator: str, left: Item, right: Item, pointee: CType | None) -> Item:
        """``pointee`` is what the pointer among the operands points at."""
        if isinstance(left, Value) and isinstance(right, Value):
            return self._numbers(_OPERATORS[operator], left, right)
        if isinstance(left, Value):
            left, right = right, left
        assert isinstance(left, Pointer) and pointee
        if isinstance(right, Value):
            steps = self.b.cast(right, Type.I64)
            return self.pointers.indexed(
                left, steps if operator == "+" else self.b.apply("neg", steps), pointee.size
            )
        assert isinstance(right, Pointer)
        if operator == "-":
            return self.pointers.difference(left, right, pointee.size)
        return self.pointers.compare(_COMPARISONS[operator], left, right)

    def updated(self, operator: str, old: Item, right: Item, type: CType) -> Item:
        """For ``old op= right``. Clang converts only the right side to the type of the operation."""
        if isinstance(type, PointerType):
            return self.binary(operator, old, right, type.target)
        assert isinstance(old, Value) and isinstance(right, Value)
        working = _promoted(old.type if operator in ("<<", ">>") else right.type)
        result = self._numbers(_OPERATORS[operator], self.b.cast(old, working), right)
        return self.b.cast(result, old.type)

    def stepped(self, operator: str, old: Item, type: CType) -> Item:
        """For ``++`` and ``--``."""
        one = self.b.constant(1, _promoted(old.type) if isinstance(old, Value) else Type.I64)
        return self.updated(operator, old, one, type)

    def convert(self, item: Item, source: CType, target: CType, reinterpret: bool = False) -> Item:
        if isinstance(target, ScalarType):
            if isinstance(item, Pointer):
                to_function = isinstance(source, PointerType) and isinstance(source.target, FunctionType)
                if target.scalar is Type.BOOL:
                    return (
                        self.pointers.compare("ne", item, NULL) if to_function else self.pointers.is_set(item)
                    )
                item = self.pointers.to_integer(item)
            assert isinstance(item, Value)
            return self.b.cast(item, target.scalar)
        if isinstance(target, PointerType):
            if isinstance(item, Value):
                return self.pointers.from_integer(item)
            if isinstance(source, PointerType) and isinstance(item, Pointer) and not reinterpret:
                return self._as_base_or_derived(item, base_distance(source.target, target.target))
        elif target.unsupported:
            raise self.b.refuse(target.unsupported)
        return item

    def _as_base_or_derived(self, pointer: Pointer, distance: int) -> Pointer:
        """Null stays null."""
        if distance and isinstance(pointer.base, Value):
            return self.pointers.select(self.pointers.is_set(pointer), pointer.moved(distance), pointer)
        return pointer if pointer.base is None else pointer.moved(distance)

    def _numbers(self, name: str, left: Value, right: Value) -> Value:
        if left.type is Type.BOOL:
            left = self.b.cast(left, Type.I32)
        overflows = name in ("add", "sub", "mul") or (name in ("div", "rem") and not right.constant)
        no_wrap = left.type.is_signed and overflows
        return self.b.apply(name, left, self.b.cast(right, left.type), no_wrap=no_wrap)


def base_distance(source: CType, target: CType) -> int:
    """How far a conversion between a class and its base moves an address."""
    if isinstance(source, RecordType) and isinstance(target, RecordType):
        return source.base_offset(target) or -(target.base_offset(source) or 0)
    return 0


def _promoted(type: Type) -> Type:
    return Type.I32 if type.size < 4 and not type.is_float else type
