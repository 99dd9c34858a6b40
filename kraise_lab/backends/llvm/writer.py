"""Writes the text of an LLVM function, keeping the source line behind each of its lines."""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

from kraise_lab.ir import Lines, Scalar, Type
from kraise_lab.ir.intrinsics import to_numpy
from kraise_lab.ir.listings import Row

_NAMED_TYPES = {
    Type.BOOL: "i1",
    Type.F16: "half",
    Type.BF16: "bfloat",
    Type.F32: "float",
    Type.F64: "double",
}
_BITS = {name: type.bits for type, name in _NAMED_TYPES.items() if type.is_float}


@dataclass(frozen=True, slots=True)
class Operand:
    """A scalar, or a vector of them."""

    element: str
    text: str
    lanes: int = 0
    repeated: Operand | None = None
    """The scalar in every lane, if one is known to be."""

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def type(self) -> str:
        return shaped(self.element, self.lanes)

    @property
    def bits(self) -> int:
        """Of one element."""
        return _BITS.get(self.element) or int(self.element[1:])

    @property
    def is_literal(self) -> bool:
        return self.text[0] not in "%@"

    @property
    def known(self) -> int | None:
        """The value of an integer literal."""
        text = (self.repeated or self).text
        return int(text) if text.lstrip("-").isdigit() else None

    @property
    def suffix(self) -> str:
        """As its type is written in the name of an intrinsic."""
        element = self.element
        name = {"ptr": "p0", "bfloat": "bf16"}.get(element) or (
            element if element[0] == "i" else f"f{self.bits}"
        )
        return f"v{self.lanes}{name}" if self.lanes else name

    def like(self, number: float) -> Operand:
        """A literal of the same integer, float or double type."""
        text = str(number) if self.element[0] == "i" else repr(float(number))
        return repeated(Operand(self.element, text), self.lanes)


def shaped(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def repeated(scalar: Operand, lanes: int) -> Operand:
    """A literal in every lane."""
    if not lanes:
        return scalar
    text = "zeroinitializer" if scalar.text == "0" else f"<{', '.join([str(scalar)] * lanes)}>"
    return Operand(scalar.element, text, lanes, scalar)


def integers(element: str, numbers: Sequence[int]) -> Operand:
    """A vector literal."""
    return Operand(element, f"<{', '.join([f'{element} {number}' for number in numbers])}>", len(numbers))


TRUE = Operand("i1", "true")


def i32(number: int) -> Operand:
    return Operand("i32", str(number))


def i64(number: int) -> Operand:
    return Operand("i64", str(number))


def type_name(type: Type) -> str:
    return _NAMED_TYPES.get(type) or f"i{type.bits}"


def stored_type(type: Type) -> str:
    return "i8" if type is Type.BOOL else type_name(type)


def pointer_type(address_space: int) -> str:
    return f"ptr addrspace({address_space})" if address_space else "ptr"


def literal(value: Scalar, type: Type) -> Operand:
    if type is Type.BOOL:
        text = "true" if value else "false"
    elif not type.is_float:
        text = str(int(value))
    elif type.size == 2:
        text = f"0x{'H' if type is Type.F16 else 'R'}{int(to_numpy(value, type).view('u2')):04X}"
    elif re.fullmatch(r"-?\d+\.\d{1,6}", repr(float(value))):
        text = repr(float(value))
    else:
        text = "0x" + struct.pack(">d", value).hex().upper()
    return Operand(type_name(type), text)


def quoted(data: bytes) -> str:
    characters = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)
    return f'"{"".join(characters)}"'


@lru_cache(1024)
def identifier(name: str) -> str:
    """The nearest name that LLVM, ptxas and AMD's assembler all take unquoted."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", name.rstrip(">"))
    return plain if re.match(r"[A-Za-z]|_.", plain) else f"_{plain}_"


@dataclass
class OpenLoop:
    """A loop being written: set ``following`` to the next trip's ``params``."""

    params: list[Operand]
    leave_unless: Callable[[Operand], None]
    following: Sequence[Operand] = ()
    metadata: str = ""


@dataclass
class Writer:
    line: Lines
    """The source lines of what is written next."""
    globals: list[Row] = field(default_factory=list)
    stack: list[Row] = field(default_factory=list)
    body: list[Row] = field(default_factory=list)
    declarations: dict[str, str] = field(default_factory=dict)
    block: str = "entry"
    _taken: Counter[str] = field(default_factory=lambda: Counter(["entry"]))
    _variables: dict[object, Operand] = field(default_factory=dict)

    def fresh(self, stem: str) -> str:
        stem = identifier(stem)
        count = self._taken[stem]
        self._taken[stem] += 1
        return f"{stem}.{count}" if count else stem

    def variable(self, name: str, address_space: int, definition: str, key: object = None) -> Operand:
        """A module-level variable, defined once for each key. ``definition`` has ``{space}`` in it."""
        key = key or (name, definition)
        if key not in self._variables:
            # The $ keeps it apart from the kernel, its parameters and the assemblers' own words.
            symbol = f"@{identifier(name)}${len(self._variables)}"
            text = definition.replace("{space}", f"addrspace({address_space})", 1)
            self.globals.append((f"{symbol} = {text}", self.line))
            self._variables[key] = Operand(pointer_type(address_space), symbol)
        return self._variables[key]

    def string(self, text: str, address_space: int) -> Operand:
        data = text.encode(errors="replace") + b"\0"
        definition = f"internal {{space}} constant [{len(data)} x i8] c{quoted(data)}"
        return self.generic(self.variable("text", address_space, definition))

    def allocate(self, name: str, type: str, alignment: int, address_space: int = 0) -> Operand:
        slot = Operand(pointer_type(address_space), f"%{self.fresh(name)}")
        space = f", addrspace({address_space})" if address_space else ""
        self.stack.append((f"  {slot.text} = alloca {type}, align {alignment}{space}", self.line))
        return slot

    # Instructions

    def do(self, instruction: str) -> None:
        self.body.append((f"  {instruction}", self.line))

    def value(self, element: str, instruction: str, lanes: int = 0) -> Operand:
        result = Operand(element, f"%{self.fresh(instruction.partition(' ')[0])}", lanes)
        self.do(f"{result.text} = {instruction}")
        return result

    def rename(self, operand: Operand, name: str, since: int) -> Operand:
        """Give the source's name to the last instruction, if it was written after position ``since``."""
        if not name or len(self.body) <= since or not self.body[-1][0].startswith(f"  {operand.text} = "):
            return operand
        renamed = replace(operand, text=f"%{self.fresh(name)}")
        text, line = self.body[-1]
        self.body[-1] = text.replace(operand.text, renamed.text, 1), line
        return renamed

    def binary(self, opcode: str, a: Operand, b: Operand | float) -> Operand:
        b = b if isinstance(b, Operand) else a.like(b)
        return self.value("i1" if "cmp" in opcode else a.element, f"{opcode} {a}, {b.text}", a.lanes)

    def select(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        return self.value(a.element, f"select {condition}, {a}, {b}", a.lanes)

    def convert(self, opcode: str, operand: Operand, element: str) -> Operand:
        if operand.element == element:
            return operand
        return self.value(element, f"{opcode} {operand} to {shaped(element, operand.lanes)}", operand.lanes)

    def resize(self, operand: Operand, element: str, signed: bool = False) -> Operand:
        narrows = int(element[1:]) < operand.bits
        return self.convert("trunc" if narrows else "sext" if signed else "zext", operand, element)

    def to_bits(self, operand: Operand) -> Operand:
        return self.convert("bitcast", operand, f"i{operand.bits}")

    def from_bits(self, bits: Operand, element: str) -> Operand:
        bits = self.resize(bits, f"i{Operand(element, '').bits}")
        return self.convert("bitcast", bits, element)

    def freeze(self, operand: Operand) -> Operand:
        return self.value(operand.element, f"freeze {operand}", operand.lanes)

    def generic(self, pointer: Operand) -> Operand:
        return self.convert("addrspacecast", pointer, "ptr")

    def advance(self, pointer: Operand, count: Operand, element: str = "i8") -> Operand:
        if count.known == 0 and not count.lanes:
            return pointer
        result = Operand(pointer.element, f"%{self.fresh('address')}", count.lanes)
        self.do(f"{result.text} = getelementptr {element}, {pointer}, {count}")
        return result

    def call(self, element: str, function: str, *args: Operand, lanes: int = 0) -> Operand:
        type = shaped(element, lanes)
        self.declarations[function] = f"declare {type} @{function}({', '.join(arg.type for arg in args)})"
        instruction = f"call {type} @{function}({', '.join(map(str, args))})"
        if type != "void":
            return self.value(element, instruction, lanes)
        self.do(instruction)
        return Operand(type, "")

    def overloaded(self, intrinsic: str, *args: Operand) -> Operand:
        """Call one of LLVM's intrinsics that is named after the type which it takes and gives."""
        first = args[0]
        return self.call(first.element, f"llvm.{intrinsic}.{first.suffix}", *args, lanes=first.lanes)

    # Control flow

    def start(self, label: str) -> None:
        self.block = label
        self.body += [("", ()), (f"{label}:", self.line)]

    def choose(
        self,
        condition: Operand,
        then: Callable[[], Sequence[Operand] | None],
        otherwise: Callable[[], Sequence[Operand] | None] | None = None,
        names: Sequence[str] = (),
    ) -> list[Operand]:
        """Branch, write each arm, and join what the arms give."""
        line, stem = self.line, self.fresh("if")
        end = f"{stem}.end"
        arms = {f"{stem}.then": then} | ({f"{stem}.else": otherwise} if otherwise else {})
        self.do(f"br {condition}, label %{stem}.then, label %{f'{stem}.else' if otherwise else end}")
        edges = []
        for label, write in arms.items():
            self.start(label)
            edges.append((write() or (), self.block))
            self.line = line
            self.do(f"br label %{end}")
        self.start(end)
        joined = []
        for position, first in enumerate(edges[0][0]):
            sources = ", ".join(f"[ {values[position].text}, %{block} ]" for values, block in edges)
            phi = self.value(first.element, f"phi {first.type} {sources}", first.lanes)
            joined.append(self.rename(phi, names[position], 0) if names else phi)
        return joined

    @contextmanager
    def loop(self, initial: Sequence[Operand], names: Sequence[str] = ()) -> Iterator[OpenLoop]:
        """What is written before ``leave_unless`` is in scope after the loop too."""
        line, before, stem = self.line, self.block, self.fresh("loop")
        self.do(f"br label %{stem}")
        self.start(stem)
        phis_at = len(self.body)
        params = [
            Operand(first.element, f"%{self.fresh(name or 'phi')}", first.lanes)
            for first, name in zip(initial, names or [""] * len(initial), strict=True)
        ]

        def leave_unless(condition: Operand) -> None:
            self.line = line
            self.do(f"br {condition}, label %{stem}.body, label %{stem}.end")
            self.start(f"{stem}.body")

        loop = OpenLoop(params, leave_unless)
        yield loop
        self.line = line
        self.body[phis_at:phis_at] = [
            (f"  {param.text} = phi {param.type} [ {a.text}, %{before} ], [ {b.text}, %{self.block} ]", line)
            for param, a, b in zip(params, initial, loop.following, strict=True)
        ]
        self.do(f"br label %{stem}{loop.metadata}")
        self.start(f"{stem}.end")
