"""Writes the text of an LLVM module of one function, keeping the source line behind each of its lines."""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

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


@dataclass(frozen=True)
class Operand:
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def bits(self) -> int:
        return _BITS.get(self.type) or int(self.type[1:])

    @property
    def known(self) -> int | None:
        """The value of an integer literal."""
        return int(self.text) if self.text.lstrip("-").isdigit() else None

    def like(self, number: float) -> Operand:
        """A literal of the same integer, float or double type."""
        return Operand(self.type, str(number) if self.type[0] == "i" else repr(float(number)))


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

    def allocate(self, name: str, type: str, alignment: int, address_space: int) -> Operand:
        slot = Operand(pointer_type(address_space), f"%{self.fresh(name)}")
        space = f", addrspace({address_space})" if address_space else ""
        self.stack.append((f"  {slot.text} = alloca {type}, align {alignment}{space}", self.line))
        return slot

    # Instructions

    def do(self, instruction: str) -> None:
        self.body.append((f"  {instruction}", self.line))

    def value(self, type: str, instruction: str) -> Operand:
        result = Operand(type, f"%{self.fresh(instruction.partition(' ')[0])}")
        self.do(f"{result.text} = {instruction}")
        return result

    def rename(self, operand: Operand, name: str, since: int) -> Operand:
        """Give the source's name to the last instruction, if it was written after position ``since``."""
        if not name or len(self.body) <= since or not self.body[-1][0].startswith(f"  {operand.text} = "):
            return operand
        renamed = Operand(operand.type, f"%{self.fresh(name)}")
        text, line = self.body[-1]
        self.body[-1] = text.replace(operand.text, renamed.text, 1), line
        return renamed

    def binary(self, opcode: str, a: Operand, b: Operand | float) -> Operand:
        b = b if isinstance(b, Operand) else a.like(b)
        return self.value("i1" if "cmp" in opcode else a.type, f"{opcode} {a}, {b.text}")

    def select(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        return self.value(a.type, f"select {condition}, {a}, {b}")

    def convert(self, opcode: str, operand: Operand, type: str) -> Operand:
        return operand if operand.type == type else self.value(type, f"{opcode} {operand} to {type}")

    def resize(self, operand: Operand, type: str, signed: bool = False) -> Operand:
        narrows = int(type[1:]) < operand.bits
        return self.convert("trunc" if narrows else "sext" if signed else "zext", operand, type)

    def to_bits(self, operand: Operand) -> Operand:
        return self.convert("bitcast", operand, f"i{operand.bits}")

    def from_bits(self, bits: Operand, type: str) -> Operand:
        bits = self.resize(bits, f"i{Operand(type, '').bits}")
        return self.convert("bitcast", bits, type)

    def generic(self, pointer: Operand) -> Operand:
        return self.convert("addrspacecast", pointer, "ptr")

    def advance(self, pointer: Operand, count: Operand, element: str = "i8") -> Operand:
        if count.known == 0:
            return pointer
        result = Operand(pointer.type, f"%{self.fresh('address')}")
        self.do(f"{result.text} = getelementptr {element}, {pointer}, {count}")
        return result

    def call(self, type: str, function: str, *args: Operand) -> Operand:
        self.declarations[function] = f"declare {type} @{function}({', '.join(arg.type for arg in args)})"
        instruction = f"call {type} @{function}({', '.join(map(str, args))})"
        if type != "void":
            return self.value(type, instruction)
        self.do(instruction)
        return Operand(type, "")

    def overloaded(self, intrinsic: str, *args: Operand) -> Operand:
        """Call one of LLVM's intrinsics that is named after the type which it takes and gives."""
        type = args[0].type
        suffix = type if type[0] == "i" else "bf16" if type == "bfloat" else f"f{args[0].bits}"
        return self.call(type, f"llvm.{intrinsic}.{suffix}", *args)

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
            phi = self.value(first.type, f"phi {first.type} {sources}")
            joined.append(self.rename(phi, names[position], 0) if names else phi)
        return joined

    @contextmanager
    def loop(self, initial: Sequence[Operand], names: Sequence[str]) -> Iterator[OpenLoop]:
        """What is written before ``leave_unless`` is in scope after the loop too."""
        line, before, stem = self.line, self.block, self.fresh("loop")
        self.do(f"br label %{stem}")
        self.start(stem)
        phis_at = len(self.body)
        params = [
            Operand(first.type, f"%{self.fresh(name or 'phi')}")
            for first, name in zip(initial, names, strict=True)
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
        self.do(f"br label %{stem}")
        self.start(f"{stem}.end")
