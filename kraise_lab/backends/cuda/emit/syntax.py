"""C++ expressions and statements, before their variables have names."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from kraise_lab.errors import Span
from kraise_lab.ir import Scalar, Type

C_TYPES = {
    Type.BOOL: "bool",
    Type.I8: "signed char",
    Type.I16: "short",
    Type.I32: "int",
    Type.I64: "long long",
    Type.U8: "unsigned char",
    Type.U16: "unsigned short",
    Type.U32: "unsigned",
    Type.U64: "unsigned long long",
    Type.F16: "__half",
    Type.BF16: "__nv_bfloat16",
    Type.F32: "float",
    Type.F64: "double",
    Type.REF: "char*",
}
HALVES = (Type.F16, Type.BF16)

PRIMARY, UNARY, CONDITIONAL = 0, 1, 12
_LEVELS = ("* / %", "+ -", "<< >>", "< <= > >=", "== !=", "&", "^", "|", "&&", "||")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 2) for symbol in symbols.split()}
_BITWISE = ("<<", ">>", "&", "^", "|")
_COMPOUND = ("+", "-", "*", "/", "%", *_BITWISE)
_SUFFIXES = {Type.I32: "", Type.U32: "u", Type.I64: "LL", Type.U64: "ULL"}


class Effect(enum.IntEnum):
    NONE = 0
    READS = 1
    ACTS = 2


@dataclass(eq=False)
class Variable:
    name: str
    """The name that it would like."""
    c_type: str
    fixed: bool = False
    """Declared by the kernel's heading, not by its statements."""


Part: TypeAlias = str | Variable


@dataclass(frozen=True)
class Expr:
    parts: tuple[Part, ...]
    type: Type
    precedence: int = PRIMARY
    effect: Effect = Effect.NONE
    literal: Scalar | None = None
    operation: tuple[str, tuple[Expr, ...]] | None = None
    """The outermost operator and its operands, for ``+=`` and for negating a comparison."""
    spans: tuple[Span, ...] = field(default=(), compare=False)
    """Of the operations that are written inside it."""

    @property
    def variables(self) -> list[Variable]:
        return [part for part in self.parts if isinstance(part, Variable)]

    @property
    def variable(self) -> Variable | None:
        only = self.parts[0]
        return only if len(self.parts) == 1 and isinstance(only, Variable) else None


def join(type: Type, *items: Part | Expr, precedence: int = PRIMARY, effect: Effect = Effect.NONE) -> Expr:
    parts: list[Part] = []
    spans: tuple[Span, ...] = ()
    for item in items:
        if isinstance(item, Expr):
            parts += item.parts
            spans += item.spans
            effect = max(effect, item.effect)
        else:
            parts.append(item)
    return Expr(tuple(parts), type, precedence, effect, spans=spans)


def grouped(expr: Expr, loosest: int) -> Expr:
    return expr if expr.precedence <= loosest else join(expr.type, "(", expr, ")")


def listed(*args: Expr) -> list[Part | Expr]:
    items: list[Part | Expr] = []
    for arg in args:
        items += [", ", arg]
    return items[1:]


def call(type: Type, function: str, *args: Expr, effect: Effect = Effect.NONE) -> Expr:
    return join(type, f"{function}(", *listed(*args), ")", effect=effect)


def unary(type: Type, symbol: str, operand: Expr) -> Expr:
    inner = grouped(operand, PRIMARY if symbol == "-" else UNARY)
    return replace(join(type, symbol, inner, precedence=UNARY), operation=(symbol, (operand,)))


def binary(type: Type, a: Expr, symbol: str, b: Expr) -> Expr:
    level = _PRECEDENCE[symbol]
    # Nobody remembers how the bitwise operators rank, so their operands always get parentheses.
    left, right = (UNARY, UNARY) if symbol in _BITWISE else (level, level - (symbol not in ("&&", "||")))
    expr = join(type, grouped(a, left), f" {symbol} ", grouped(b, right), precedence=level)
    return replace(expr, operation=(symbol, (a, b)))


def negation(condition: Expr) -> Expr:
    opposites = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
    symbol, operands = condition.operation or ("", ())
    if symbol == "!":
        return operands[0]
    if symbol in opposites and not operands[0].type.is_float:
        return binary(Type.BOOL, operands[0], opposites[symbol], operands[1])
    return unary(Type.BOOL, "!", condition)


def choice(condition: Expr, a: Expr, b: Expr) -> Expr:
    """Evaluates only the operand that is chosen."""
    if a.type is Type.BOOL:
        for test, then, otherwise in ((condition, a, b), (negation(condition), b, a)):
            if otherwise.literal is False:
                return binary(Type.BOOL, test, "&&", then)
            if then.literal is True:
                return binary(Type.BOOL, test, "||", otherwise)
    test, then = (grouped(expr, CONDITIONAL - 1) for expr in (condition, a))
    return join(a.type, test, " ? ", then, " : ", b, precedence=CONDITIONAL)


def cast(expr: Expr, type: Type) -> Expr:
    if expr.type is type:
        return expr
    if type.is_integer and isinstance(expr.literal, int) and type.limits[0] <= expr.literal <= type.limits[1]:
        return literal(int(expr.literal), type)
    if expr.type in HALVES or (type in HALVES and not expr.type.is_float):
        expr = unary(Type.F32, "(float)", expr)
    return expr if expr.type is type else unary(type, f"({C_TYPES[type]})", expr)


def assigned(expr: Expr, type: Type) -> Expr:
    """The expression for a place where C++ converts it to ``type`` by itself, if no value is lost."""
    if expr.type.is_integer and type.is_integer:
        if expr.literal is not None and abs(expr.literal) < 1 << 31:
            return literal(expr.literal, Type.I32)
        if expr.type.size < type.size:
            return expr
    return cast(expr, type)


def converted(expr: Expr, type: Type) -> Expr:
    """The expression for the right side of an assignment to ``type``."""
    return expr if expr.type is Type.U32 and type is Type.I32 else assigned(expr, type)


def assignment(target: Expr, value: Expr) -> Expr:
    symbol, operands = value.operation or ("", ())
    # What the right side does to memory could change the left side, but not a plain variable.
    in_any_order = value.effect < Effect.ACTS or target.variable is not None
    if len(operands) == 2 and symbol in _COMPOUND and operands[0].parts == target.parts and in_any_order:
        return join(target.type, target, f" {symbol}= ", operands[1])
    return join(target.type, target, " = ", value)


def literal(value: Scalar, type: Type) -> Expr:
    if type is Type.BOOL:
        return Expr(("true" if value else "false",), type, literal=bool(value))
    if type is Type.REF:
        return Expr(("(char*)nullptr",), type, UNARY)
    if type in HALVES or type.size < 4:
        return unary(type, f"({C_TYPES[type]})", literal(value, Type.F32 if type.is_float else Type.I32))
    text = _float_text(value, type) if type.is_float else _integer_text(int(value), type)
    return Expr((text,), type, UNARY if text[0] in "-(" else PRIMARY, literal=value)


def _integer_text(value: int, type: Type) -> str:
    suffix = _SUFFIXES[type]
    if type.is_signed and value == type.limits[0]:
        return f"({value + 1}{suffix} - 1)"
    return f"{value:#x}{suffix}" if value > 0xFFFF and not type.is_signed else f"{value}{suffix}"


def _float_text(value: float, type: Type) -> str:
    if math.isfinite(value):
        return f"{np.float32(value)!s}f" if type is Type.F32 else repr(float(value))
    sign = "-" if math.copysign(1, value) < 0 else ""
    return f"{sign}{'(double)' * (type is Type.F64)}{'NAN' if math.isnan(value) else 'INFINITY'}"


class Quoted(str):
    """A string literal: the words in it are not identifiers."""


def quoted(text: str) -> Quoted:
    named = {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n", ord("\t"): "\\t"}
    octets = text.encode(errors="replace")
    body = "".join(named.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in octets)
    return Quoted(f'"{body}"')


@dataclass(eq=False)
class Statement:
    """Evaluates ``expr``, and assigns it to ``target`` if there is one."""

    expr: Expr
    span: Span
    target: Variable | None = None

    @property
    def blocks(self) -> tuple[list[Statement], ...]:
        return ()


@dataclass(eq=False)
class Branch(Statement):
    then: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)

    @property
    def blocks(self) -> tuple[list[Statement], ...]:
        return self.then, self.otherwise


@dataclass(eq=False)
class Repeat(Statement):
    """Runs ``header``, then ``body`` if ``expr`` holds, and again."""

    header: list[Statement] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    remark: str = ""

    @property
    def blocks(self) -> tuple[list[Statement], ...]:
        return self.header, self.body


def walk(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in statement.blocks:
            yield from walk(inner)
