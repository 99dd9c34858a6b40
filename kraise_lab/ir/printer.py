"""The kernel IR as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from kraise_lab.errors import Span
from kraise_lab.ir import ops
from kraise_lab.ir.intrinsics import INTRINSICS, to_numpy
from kraise_lab.ir.listings import Listing, Row, source_lines, span_of
from kraise_lab.ir.program import Address, ArrayParam, Buffer, Op, Param, Program, Region, Value


def listing(program: Program) -> Listing:
    return Listing.of(Printer(program).lines)


class Printer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.lines: list[Row] = []
        self.position: dict[Op, int] = {}
        self._names: dict[Value | Buffer, str] = {}
        self._taken: Counter[str] = Counter()
        self._line(0, f"kernel {program.name}({', '.join(map(self._param, program.params))}):", program.span)
        arguments = {param.buffer for param in program.array_params}
        for buffer in program.buffers:
            if buffer not in arguments:
                self._line(1, f"{buffer.space.value} {self._declaration(buffer)}", buffer.span)
        self._region(program.body, 1)

    def _line(self, depth: int, text: str, span: Span | None) -> None:
        self.lines.append(("  " * depth + text, source_lines(span, self.program)))

    def _name(self, item: Value | Buffer) -> str:
        if isinstance(item, Value) and item.constant is not None:
            return str(to_numpy(item.constant, item.type))
        if item not in self._names:
            stem = ("%" if isinstance(item, Value) else "@") + item.name
            count = self._taken[stem]
            self._taken[stem] += 1
            self._names[item] = f"{stem}{count}" if not item.name else f"{stem}.{count}" if count else stem
        return self._names[item]

    def _list(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._name, values))

    def _typed(self, value: Value) -> str:
        return f"{self._name(value)}: {value.type}"

    def _declaration(self, buffer: Buffer) -> str:
        shape = ", ".join("?" if extent is None else str(extent) for extent in buffer.shape)
        return f"{self._name(buffer)}: {buffer.dtype.name}[{shape}]"

    def _param(self, param: Param) -> str:
        if isinstance(param, ArrayParam):
            return ("const " if param.const else "") + self._declaration(param.buffer)
        return ", ".join(self._typed(value) for _, value in param.fields)

    def _region(self, region: Region, depth: int) -> None:
        for op in region.ops:
            if isinstance(op, ops.Reference):
                self._names[op.result] = self._name(op.buffer) if op.buffer else "null"
                continue
            self.position[op] = len(self.lines)
            results = ", ".join(map(self._typed, op.results))
            self._line(depth, f"{results}{' = ' if results else ''}{self._text(op)}", span_of(op))
            if isinstance(op, ops.If):
                self._arm(op.then, "yield", depth + 1, op.span)
                if op.otherwise.ops or op.results:
                    self._line(depth, "else:", op.span)
                    self._arm(op.otherwise, "yield", depth + 1, op.span)
            elif isinstance(op, ops.Loop):
                self._region(op.header, depth + 1)
                exits = f" with {self._list(op.exits)}" if op.exits else ""
                self._line(depth + 1, f"unless {self._name(op.condition)} exit{exits}", op.span)
                self._arm(op.body, "next", depth + 1, op.span)

    def _arm(self, region: Region, word: str, depth: int, span: Span) -> None:
        self._region(region, depth)
        if region.yields or not region.ops:
            self._line(depth, f"{word} {self._list(region.yields)}" if region.yields else "pass", span)

    def _address(self, address: Address) -> str:
        indices = [
            self._name(s.index) + ("" if s.extent or s.stride.constant == 1 else f" * {self._name(s.stride)}")
            for s in address.subscripts
        ]
        base = self._name(address.ref)
        if address.offset.constant != 0:
            base = f"({base} + {self._name(address.offset)} bytes)"
        return f"{base}[{', '.join(indices)}]"

    def _text(self, op: Op) -> str:
        match op:
            case ops.Apply() if INTRINSICS[op.intrinsic].symbol:
                return f" {INTRINSICS[op.intrinsic].symbol} ".join(map(self._name, op.args))
            case ops.Apply():
                return f"{op.intrinsic} {self._list(op.args)}"
            case ops.Coordinate():
                return f"{op.kind}.{'xyz'[op.axis]}"
            case ops.Extent() | ops.Stride():
                return f"{type(op).__name__.lower()} {self._name(op.buffer)}, axis {op.axis}"
            case ops.Load():
                return f"load{_qualifiers(op)} {self._address(op.address)}"
            case ops.Store():
                return f"store{_qualifiers(op)} {self._address(op.address)}, {self._list(op.values)}"
            case ops.Atomic():
                operands = self._list([op.compare, op.value] if op.compare else [op.value])
                return f"atomic.{op.kind}{_qualifiers(op)} {self._address(op.address)}, {operands}"
            case ops.Fence():
                return f"fence{_qualifiers(op)}"
            case ops.Record(held=held):
                shown = f"&{self._address(held)}" if isinstance(held, Address) else held and self._name(held)
                return f"record {op.variable.text}{op.path}" + (f" = {shown}" if shown else "")
            case ops.Renew():
                return f"renew {self._name(op.buffer)}"
            case ops.Statement():
                names = reversed(list(op.scope.visible())) if op.scope else ()
                return f"step {', '.join(name.text for name in names)}".rstrip()
            case ops.Print():
                return f"print {', '.join([repr(op.format), *map(self._name, op.args)])}"
            case ops.Assert():
                return f"assert {self._name(op.condition)}, {op.message!r}"
            case ops.If():
                return f"if {self._name(op.condition)}:"
            case ops.Loop():
                pairs = zip(op.params, op.initial, strict=True)
                return f"loop({', '.join(f'{self._typed(p)} = {self._name(first)}' for p, first in pairs)}):"
        kind = getattr(op, "kind", "sync")
        word = type(op).__name__.lower() + ("" if kind == "sync" else f".{kind}")
        return f"{word} {self._list(op.operands)}".rstrip()


def _qualifiers(op: ops.MemoryOp) -> str:
    if isinstance(op, ops.Access) and op.caching:
        return f".{op.caching}"
    if op.order is None:
        return ".volatile" * (isinstance(op, ops.Access) and op.volatile)
    usual = {ops.Atomic: "relaxed", ops.Fence: "seq_cst"}.get(type(op))
    return f".{op.order}" * (op.order != usual) + f".{op.scope}"
