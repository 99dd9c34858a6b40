"""The builder that both front ends write through.

A front end uses mutable variables and jumps freely, and may use a value anywhere that it is sure to have
been computed. ``finish`` turns that draft into structured SSA::

    with b.block() as leave_loop:                 # `break` is b.leave(leave_loop)
        loop = b.loop()
        with b.inside(loop.header):
            loop.condition = b.apply("lt", b.get(i), n)
        with b.inside(loop.body):
            with b.block() as next_trip:          # `continue` is b.leave(next_trip)
                ...
            b.set(i, b.apply("add", b.get(i), one))
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from kraise_lab.errors import CompileError, Span
from kraise_lab.ir import ops
from kraise_lab.ir.cleanup import clean_up
from kraise_lab.ir.draft import Block, Get, Leave, Set, Variable, While
from kraise_lab.ir.forms import Form
from kraise_lab.ir.intrinsics import result_type
from kraise_lab.ir.program import Address, Buffer, Op, Param, Program, Region, Space, Value
from kraise_lab.ir.simplify import constant, simplify
from kraise_lab.ir.structure import structure
from kraise_lab.ir.types import Array, DType, Scalar, Type
from kraise_lab.ir.verifier import verify

OpT = TypeVar("OpT", bound=Op)

MAX_OPERATIONS = 200_000


class Builder:
    def __init__(self, name: str, span: Span, records: bool = False) -> None:
        self.name = name
        self.records = records
        """Whether the front end is to record the source's variables."""
        self.span = span
        """Given to each new operation; see ``at``."""
        self.buffers: list[Buffer] = []
        self._kernel_span = span
        self._body = self._region = Region()
        self._operations = 0

    def finish(self, params: Sequence[Param]) -> Program:
        body = structure(self._body)
        _keep_renewals_in_loops(body)
        clean_up(body)
        program = Program(self.name, tuple(params), tuple(self.buffers), body, self._kernel_span)
        verify(program)
        return program

    @contextmanager
    def at(self, span: Span) -> Iterator[None]:
        outer, self.span = self.span, span
        try:
            yield
        finally:
            self.span = outer

    @contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        """Append to a region, old or new. A fresh ``Region()`` serves for a trial that is thrown away."""
        outer, self._region = self._region, region
        try:
            yield
        finally:
            self._region = outer

    def emit(self, op: OpT, *results: Type) -> OpT:
        """Append any operation, with fresh results of these types."""
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise CompileError(
                f"the kernel grows past {MAX_OPERATIONS:,} operations once its calls are "
                "inlined and unrolled",
                self.span,
                "use a loop over a range in place of repeated calls or a long constant list",
            )
        op.results = tuple(Value(type) for type in results)
        self._region.ops.append(op)
        return op

    def append(self, op: Op) -> None:
        """Append an operation that has its results already."""
        self._region.ops.append(op)

    # Values

    def constant(self, value: Scalar, type: Type) -> Value:
        return constant(value, type)

    def apply(self, intrinsic: str, *args: Value, to: Type | None = None, no_wrap: bool = False) -> Value:
        """The result has ``.constant`` set if it could be folded."""
        type = result_type(intrinsic, [arg.type for arg in args], to)
        return (
            simplify(intrinsic, args, type, no_wrap)
            or self.emit(ops.Apply(intrinsic, args, no_wrap, span=self.span), type).result
        )

    def cast(self, value: Value, type: Type) -> Value:
        return value if value.type is type else self.apply("cast", value, to=type)

    def undefined(self, type: Type) -> Value:
        return self.emit(ops.Undefined(span=self.span), type).result

    def read(self, value: Value, variable: str) -> Value:
        """Call this wherever the source reads a variable, so that an unassigned one is reported there."""
        if value.constant is not None:
            return value
        return self.emit(ops.Read(value, variable, span=self.span), value.type).result

    def coordinate(self, kind: ops.CoordinateKind, axis: int) -> Value:
        type = Type.I64 if kind == "range_dim" else Type.I32
        return self.emit(ops.Coordinate(kind, axis, span=self.span), type).result

    # Memory

    def buffer(
        self, name: str, space: Space, dtype: DType, shape: tuple[int | None, ...], data: Array | None = None
    ) -> Buffer:
        self.buffers.append(Buffer(name, space, dtype, shape, data, self.span))
        if space is Space.LOCAL:
            self.append(ops.Renew(self.buffers[-1], span=self.span))
        return self.buffers[-1]

    def reference(self, buffer: Buffer | None) -> Value:
        return self.emit(ops.Reference(buffer, span=self.span), Type.REF).result

    def extent(self, buffer: Buffer, axis: int) -> Value:
        known = buffer.shape[axis]
        if known is not None:
            return constant(known, Type.I64)
        return self.emit(ops.Extent(buffer, axis, span=self.span), Type.I64).result

    def stride(self, buffer: Buffer, axis: int) -> Value:
        return self.emit(ops.Stride(buffer, axis, span=self.span), Type.I64).result

    def load(
        self, address: Address, type: Type, count: int = 1, volatile: bool = False, packed: bool = False
    ) -> tuple[Value, ...]:
        load = ops.Load(address, volatile=volatile, packed=packed, span=self.span)
        return self.emit(load, *[type] * count).results

    def store(
        self,
        address: Address,
        values: Sequence[Value],
        volatile: bool = False,
        packed: bool = False,
        ignored: int = 0,
    ) -> None:
        self.emit(
            ops.Store(address, tuple(values), ignored, volatile=volatile, packed=packed, span=self.span)
        )

    def atomic(
        self,
        kind: ops.AtomicKind,
        address: Address,
        value: Value,
        compare: Value | None = None,
        scope: ops.Scope = "device",
        order: ops.Order = "relaxed",
    ) -> Value:
        update = ops.Atomic(address, kind, value, compare, order=order, scope=scope, span=self.span)
        return self.emit(update, value.type).result

    # Records of the source's variables. They do not count towards the limit on operations.

    def record(
        self,
        variable: ops.Name,
        path: str,
        held: Value | Address | None,
        form: Form | None = None,
        axes: Sequence[Value] = (),
    ) -> None:
        self.append(ops.Record(variable, path, held, form, tuple(axes), span=self.span))

    def step(self, scope: ops.Name | None) -> None:
        if self.records and not self.span.source.builtin:
            self.append(ops.Statement(scope, span=self.span))

    # Variables and control flow

    def variable(self, type: Type, name: str = "") -> Variable:
        return Variable(type, name)

    def get(self, variable: Variable) -> Value:
        return self.emit(Get(variable, span=self.span), variable.type).result

    def set(self, variable: Variable, value: Value) -> None:
        if value.type is not variable.type:
            raise TypeError(f"{variable.name or 'the variable'} is {variable.type}, not {value.type}")
        self.emit(Set(variable, value, span=self.span))

    def branch(self, condition: Value) -> ops.If:
        """Fill ``.then`` and ``.otherwise`` through ``inside``. Values come out through variables."""
        return self.emit(ops.If(condition, Region(), Region(), span=self.span))

    def loop(self) -> While:
        return self.emit(While(span=self.span))

    @contextmanager
    def block(self) -> Iterator[Block]:
        block = self.emit(Block(span=self.span))
        with self.inside(block.body):
            yield block

    def leave(self, block: Block) -> None:
        """Jump to the end of an enclosing block. What follows in this region is dropped."""
        self.emit(Leave(block, span=self.span))

    def placeholder(self) -> Region:
        """A spot to fill later, such as the casts on an edge into a join whose types are not yet known."""
        return self.emit(Block(span=self.span)).body


def _keep_renewals_in_loops(body: Region) -> None:
    """Any other local array is new already."""
    pending = [body]
    while pending:
        region = pending.pop()
        region.ops = [op for op in region.ops if not isinstance(op, ops.Renew)]
        pending += [arm for op in region.ops if isinstance(op, ops.If) for arm in op.regions]
