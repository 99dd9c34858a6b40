"""The kernel's parameters and the memory that it declares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kraise_lab.analysis.facts import Facts, position_of
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.analysis.references import referents, written_buffers
from kraise_lab.backends.cuda.emit.syntax import C_TYPES, Expr, Part, Variable, call, join, literal
from kraise_lab.ir import ArrayParam, Buffer, DType, Program, ScalarParam, Space, Type, Value, ops
from kraise_lab.ir.intrinsics import to_python


@dataclass(frozen=True)
class Slot:
    """One parameter of a compiled kernel, and where in the launch its value comes from."""

    kind: Literal["pointer", "extent", "stride", "scalar", "field", "range"]
    dtype: DType
    position: int = 0
    index: int = 0
    """An axis, or a field's offset in bytes."""


def held_as(value: Value, ranges: Ranges) -> Type:
    """The type of the C++ variable for a value."""
    narrow = value.type.is_integer and value.type.size == 8 and ranges.of(value).fits(Type.I32)
    return Type.I32 if narrow else value.type


def element_of(buffer: Buffer) -> Type | None:
    """None for complex numbers and structs."""
    try:
        return Type.of(buffer.dtype)
    except ValueError:
        return None


class Heading:
    def __init__(self, program: Program, facts: Facts, ranges: Ranges) -> None:
        self.program, self.facts, self.ranges = program, facts, ranges
        self.referents = referents(program)
        self.written = written_buffers(program)
        self.parameters: dict[Slot, Variable] = {}
        self.buffers: dict[Buffer, Variable] = {}
        self.scalars: dict[Value, Expr] = {}
        for position, param in enumerate(program.params):
            if isinstance(param, ArrayParam):
                self._pointer(position, param.buffer)
            else:
                self._scalar(position, param)
        for buffer in program.buffers:
            if buffer not in self.buffers:
                self.buffers[buffer] = Variable(buffer.name, C_TYPES[element_of(buffer) or Type.U8], True)

    def _parameter(self, slot: Slot, name: str, type: Type) -> Expr:
        return join(type, self.parameters.setdefault(slot, Variable(name, C_TYPES[type], fixed=True)))

    def _pointer(self, position: int, buffer: Buffer) -> None:
        c_type = C_TYPES[element_of(buffer) or Type.U8] + "*"
        if buffer not in self.written:
            # Never on a written array: it would let the compiler move accesses across barriers.
            may_restrict = self.facts.array(position).alone and not self._is_polled(buffer)
            c_type = f"const {c_type}{' __restrict__' * may_restrict}"
        variable = self.buffers[buffer] = Variable(buffer.name, c_type, fixed=True)
        self.parameters[Slot("pointer", Type.U64.dtype, position)] = variable

    def _is_polled(self, buffer: Buffer) -> bool:
        loads = (op for op in self.program.body.walk() if isinstance(op, ops.Load) and op.polls)
        return any(buffer in self.referents[op.address.ref] for op in loads)

    def _scalar(self, position: int, param: ScalarParam) -> None:
        for offset, value in param.fields:
            type = held_as(value, self.ranges)
            if param.dtype == value.type.dtype:
                slot, name = Slot("scalar", type.dtype, position), param.name
            else:
                slot, name = Slot("field", type.dtype, position, offset), value.name or param.name
            self.scalars[value] = self._parameter(slot, name, type)

    def dimension(self, op: ops.Extent | ops.Stride) -> Expr:
        position, type = position_of(self.program, op.buffer), held_as(op.result, self.ranges)
        low, high = self.ranges.of(op.result)
        if low == high:
            return literal(low, type)
        if position is None:
            return call(type, "dynamic_shared_bytes")
        if isinstance(op, ops.Stride):
            slot, word = Slot("stride", type.dtype, position, op.axis), "stride"
        else:
            slot, word = Slot("extent", type.dtype, position, op.axis), "shape"
        return self._parameter(slot, f"{op.buffer.name}_{word}{op.axis}", type)

    def range_dim(self, axis: int) -> Expr:
        type = Type.I32 if self.facts.small_grid else Type.I64
        return self._parameter(Slot("range", type.dtype, index=axis), f"range_{'xyz'[axis]}", type)

    def is_small(self, buffer: Buffer) -> bool:
        position = position_of(self.program, buffer)
        return position is None or self.facts.array(position).small

    def is_nested(self, buffer: Buffer) -> bool:
        """Whether it is declared with a pair of brackets for each axis."""
        declared = position_of(self.program, buffer) is None and buffer.space is not Space.CONSTANT
        return declared and element_of(buffer) is not None and len(buffer.shape) > 1 and bool(buffer.nbytes)

    def declaration(self, buffer: Buffer) -> list[Part]:
        """For a buffer that is not an argument."""
        variable, element = self.buffers[buffer], element_of(buffer) or Type.U8
        if buffer.nbytes is None:
            return [f"extern __shared__ __align__(16) {variable.c_type} ", variable, "[];"]
        shape = buffer.shape if self.is_nested(buffer) else (max(buffer.nbytes // element.size, 1),)
        words = {Space.SHARED: "__shared__ ", Space.LOCAL: "", Space.CONSTANT: "static const "}
        aligned = "__align__(16) " * self._is_reinterpreted(buffer)
        parts: list[Part] = [f"{words.get(buffer.space, 'static ')}{aligned}{variable.c_type} ", variable]
        parts.append("".join(f"[{extent}]" for extent in shape))
        if buffer.data is not None and math.prod(buffer.data.shape):
            items = np.ascontiguousarray(buffer.data).reshape(-1).view(element.dtype)
            texts = ("".join(map(str, literal(to_python(item, element), element).parts)) for item in items)
            parts.append(f" = {{{', '.join(texts)}}}")
        return [*parts, ";"]

    def _is_reinterpreted(self, buffer: Buffer) -> bool:
        return any(
            buffer in self.referents[op.address.ref]
            and (op.count > 1 or op.element is not element_of(buffer))
            for op in self.program.body.walk()
            if isinstance(op, ops.Access)
        )
