"""The kernel IR as LLVM IR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from kraise_lab.backends.cuda.llvm.arithmetic import Arithmetic, is_built_in
from kraise_lab.backends.cuda.llvm.memory import Memory
from kraise_lab.backends.cuda.llvm.parameters import parameters
from kraise_lab.backends.cuda.llvm.printing import write_print
from kraise_lab.backends.cuda.llvm.target import GLOBAL, Target
from kraise_lab.backends.llvm.writer import (
    TRUE,
    Operand,
    Writer,
    identifier,
    literal,
    pointer_type,
    stored_type,
)
from kraise_lab.ir import Buffer, Listing, Op, Program, Region, ScalarParam, Value, ops, source_lines, span_of
from kraise_lab.ir.listings import Row
from kraise_lab.transforms import lower
from kraise_lab.transforms.prints import split_long_prints

# Names that the module declares, that libdevice defines or that an assembler keeps for itself.
_RESERVED = ("vprintf", "WARP_SZ", "inlined_at", "function_name", "__assertfail", "__nv", "__oc")


@dataclass(frozen=True)
class Module:
    name: str
    """The kernel's symbol."""
    listing: Listing


def emit(program: Program, target: Target, ndrange: bool = False) -> Module:
    return _Emitter(split_long_prints(lower(program, is_built_in)), target).module(ndrange)


def _name_of_result(op: Op) -> str:
    if isinstance(op, ops.Coordinate) and not op.result.name:
        return f"{op.kind}_{'xyz'[op.axis]}"
    return op.result.name


class _Emitter:
    def __init__(self, program: Program, target: Target) -> None:
        self.program = program
        self.target = target
        self.w = Writer(source_lines(program.span, program))
        self.arithmetic = Arithmetic(self.w, target)
        self.memory = Memory(program, self.w, target, self.operand)
        self.values: dict[Value, Operand] = {}
        self.array_facts: dict[tuple[str, Buffer, int], Operand] = {}
        self.ndrange: list[Operand] = []

    def module(self, ndrange: bool) -> Module:
        w, program, line = self.w, self.program, self.w.line
        name = identifier(program.name)
        name = f"kernel_{name}" if name.startswith(_RESERVED) else name
        signature = ", ".join(map(str, self._bind_parameters(ndrange)))
        for buffer in program.buffers:
            if buffer not in self.memory.bases:
                w.line = source_lines(buffer.span, program) if buffer.span else line
                self.memory.declare(buffer)
        w.line = line
        if ndrange:
            inside = [
                w.binary("icmp slt", self._global_index(axis), end) for axis, end in enumerate(self.ndrange)
            ]
            w.choose(reduce(partial(w.binary, "and"), inside), lambda: self.region(program.body))
        else:
            self.region(program.body)
        w.line = ()
        w.do("ret void")
        # Convergent: LLVM must not make a barrier or a warp operation depend on more branches.
        head = f"define {self.target.calling_convention} void @{name}({signature}) convergent nounwind {{"
        sections: list[list[Row]] = [
            [(f'target triple = "{self.target.triple}"', ())],
            w.globals,
            [(head, line), ("entry:", ()), *w.stack, *w.body, ("}", ())],
            [(text, ()) for text in w.declarations.values()],
        ]
        lines = [entry for section in sections if section for entry in (*section, ("", ()))]
        return Module(name, Listing.of(lines[:-1]))

    def _bind_parameters(self, ndrange: bool) -> list[Operand]:
        described = parameters(self.program, ndrange)
        operands = [
            Operand(
                pointer_type(GLOBAL) if p.kind == "pointer" else stored_type(p.type),
                f"%{self.w.fresh(p.name)}",
            )
            for p in described
        ]
        for parameter, operand in zip(described, operands, strict=True):
            if parameter.kind == "ndrange":
                self.ndrange.append(operand)
            elif isinstance(param := self.program.params[parameter.position], ScalarParam):
                self.values[param.fields[parameter.index][1]] = self.memory.from_stored(
                    operand, parameter.type
                )
            elif parameter.kind == "pointer":
                self.memory.bases[param.buffer] = operand
            else:
                self.array_facts[parameter.kind, param.buffer, parameter.index] = operand
        return operands

    def operand(self, value: Value) -> Operand:
        if value.constant is not None:
            return literal(value.constant, value.type)
        return self.values[value]

    def operands(self, values: Sequence[Value]) -> list[Operand]:
        return [self.operand(value) for value in values]

    def region(self, region: Region) -> list[Operand]:
        w = self.w
        for op in region.ops:
            w.line, start = source_lines(span_of(op), self.program), len(w.body)
            results = self.operation(op)
            if isinstance(results, Operand):
                results = [w.rename(results, _name_of_result(op), start)]
            self.values.update(zip(op.results, results or (), strict=True))
        return self.operands(region.yields)

    def operation(self, op: Op) -> Operand | Sequence[Operand] | None:
        w, target = self.w, self.target
        match op:
            case ops.Apply():
                return self.arithmetic.apply(
                    op.intrinsic, self.operands(op.args), op.args[-1].type, op.result.type
                )
            case ops.Reference():
                return self.memory.ref(op.buffer)
            case ops.Undefined():
                # Not undef, which would let LLVM delete the code around it.
                return literal(0, op.result.type)
            case ops.Read():
                return self.operand(op.value)
            case ops.Coordinate() if op.kind == "range_dim":
                return self.ndrange[op.axis] if self.ndrange else self._times_block_dim("grid_dim", op.axis)
            case ops.Coordinate():
                return target.coordinate(w, op.kind, op.axis)
            case ops.Extent():
                extent = self.array_facts.get(("extent", op.buffer, op.axis))
                return extent or w.resize(target.dynamic_shared_bytes(w), "i64")
            case ops.Stride():
                return self.array_facts["stride", op.buffer, op.axis]
            case ops.Load():
                loaded = self.memory.load(op)
                return loaded[0] if op.count == 1 else loaded
            case ops.Atomic():
                return self.memory.atomic(op)
            case ops.Barrier() if op.predicate:
                return target.barrier_vote(w, op.kind, self.operand(op.predicate))
            case ops.WarpOp():
                return self._warp_operation(op, self.operand(op.mask))
            case ops.ActiveMask():
                return target.active_mask(w)
            case ops.If():
                otherwise = partial(self.region, op.otherwise) if op.otherwise.ops or op.results else None
                names = [result.name for result in op.results]
                return w.choose(self.operand(op.condition), partial(self.region, op.then), otherwise, names)
            case ops.Loop():
                with w.loop(self.operands(op.initial), [param.name for param in op.params]) as loop:
                    self.values.update(zip(op.params, loop.params, strict=True))
                    condition, *exits = self.region(op.header)
                    loop.leave_unless(condition)
                    loop.following = self.region(op.body)
                return exits
            case ops.Store():
                self.memory.store(op)
            case ops.Fence():
                target.fence(w, op.scope, op.order)
            case ops.Barrier():
                target.barrier(w)
            case ops.GridSync(predicate=None):
                self._grid_sync()
            case ops.Print():
                write_print(w, target, op, self.operands(op.args))
            case ops.Assert():
                failed = w.binary("xor", self.operand(op.condition), TRUE)
                w.choose(failed, partial(target.fail, w, op.message, op.span.user))
            case _:
                raise NotImplementedError(type(op).__name__)
        return None

    def _warp_operation(self, op: ops.WarpOp, mask: Operand) -> Operand | None:
        w, target = self.w, self.target
        match op:
            case ops.Shuffle():
                return target.shuffle(w, op.kind, mask, *self.operands([op.value, op.lane, op.width]))
            case ops.Vote():
                return target.vote(w, op.kind, mask, self.operand(op.predicate))
            case ops.Match():
                bits = w.to_bits(self.operand(op.value))
                return target.match(w, op.kind, mask, w.resize(bits, f"i{max(bits.bits, 32)}"))
            case ops.WarpReduce():
                return target.reduce(w, op.kind, op.value.type, mask, self.operand(op.value))
        target.warp_sync(w, mask)
        return None

    def _wide_coordinate(self, kind: ops.CoordinateKind, axis: int) -> Operand:
        return self.w.resize(self.target.coordinate(self.w, kind, axis), "i64")

    def _times_block_dim(self, kind: ops.CoordinateKind, axis: int) -> Operand:
        return self.w.binary(
            "mul", self._wide_coordinate(kind, axis), self._wide_coordinate("block_dim", axis)
        )

    def _global_index(self, axis: int) -> Operand:
        return self.w.binary(
            "add", self._times_block_dim("block", axis), self._wide_coordinate("thread", axis)
        )

    def _grid_sync(self) -> None:
        """Each block's first thread takes a ticket, and waits until the last one starts a new round."""
        w, target = self.w, self.target
        arrived, rounds = (
            w.variable(name, GLOBAL, "internal {space} global i32 0, align 4")
            for name in ("arrived", "rounds")
        )
        order = f"{target.syncscope('device')}monotonic, align 4"

        def start_next_round() -> None:
            w.value("i32", f"atomicrmw add {rounds}, i32 1 {order}")

        def wait_for_other_blocks() -> None:
            blocks = reduce(
                partial(w.binary, "mul"), [target.coordinate(w, "grid_dim", axis) for axis in range(3)]
            )
            last = w.binary("sub", blocks, 1)
            round = w.value("i32", f"load atomic i32, {rounds} {order}")
            target.fence(w, "device")
            ticket = w.value("i32", f"atomicrmw uinc_wrap {arrived}, {last} {order}")
            target.fence(w, "device")
            w.choose(w.binary("icmp eq", ticket, last), start_next_round)
            with w.loop([], []) as loop:
                loop.leave_unless(
                    w.binary("icmp eq", w.value("i32", f"load atomic i32, {rounds} {order}"), round)
                )
            target.fence(w, "device")

        target.barrier(w)
        thread = reduce(partial(w.binary, "or"), [target.coordinate(w, "thread", axis) for axis in range(3)])
        w.choose(w.binary("icmp eq", thread, 0), wait_for_other_blocks)
        target.barrier(w)
