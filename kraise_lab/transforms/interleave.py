"""A scheduler, written in the kernel IR itself, for a back end whose threads can only go in step.

The kernel becomes one loop. Each thread holds the number of the piece of code that it will run next, and
every trip runs every piece for the threads that are at it. So a thread that spins on a lock never stops the
holder, and threads meet at a barrier or a warp operation wherever they came from.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import partial

from kraise_lab.ir import Builder, Op, Program, Region, Type, Value, ops
from kraise_lab.ir.draft import Variable
from kraise_lab.ir.flow import meeting_kind, observes_others, used_values

_MEETINGS = (ops.Barrier, ops.GridSync, ops.WarpOp)
_ENDED, _RUNNING = -1, 0


def interleave(program: Program, start: Op | None = None) -> Program:
    """The same kernel, with everything from ``start`` on under the scheduler."""
    position = program.body.ops.index(start) if start else 0
    return _Scheduler(program).build(program.body.ops[:position], program.body.ops[position:])


@dataclass
class _Meeting:
    """The registers through which waiting threads hand over their operands and get their results."""

    number: int
    op: Op
    operands: list[Variable]
    results: list[Variable] = field(default_factory=list)


class _Scheduler:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._used = used_values(program)
        self._b = Builder(program.name, program.span)
        self._b.buffers = list(program.buffers)
        self._copies: dict[Value, Value] = {}
        self._variables: dict[Value, Variable] = {}
        self._hoisted: set[Op] = set()
        self._pieces: list[Region] = []
        self._meetings: dict[Hashable, _Meeting] = {}
        self._piece = self._b.variable(Type.I32, "piece")
        self._waiting = self._b.variable(Type.I32, "waiting")

    def build(self, before: Sequence[Op], scheduled: Sequence[Op]) -> Program:
        b = self._b
        self._copy_all(before)
        self._hoist(scheduled, {result for op in before for result in op.results})
        with b.inside(self._pieces[self._split(scheduled, self._new_piece())]):
            self._set(self._piece, _ENDED)
        self._set(self._piece, 0)
        self._set(self._waiting, _RUNNING)
        loop = b.loop()
        with b.inside(loop.header):
            loop.condition = b.apply("not", self._is(self._piece, _ENDED))
        with b.inside(loop.body):
            for number, piece in enumerate(self._pieces):
                b.branch(
                    b.apply("and", self._is(self._piece, number), self._is(self._waiting, _RUNNING))
                ).then = piece
            for meeting in self._meetings.values():
                with b.at(meeting.op.span):
                    self._release(meeting)
        return b.finish(self._program.params)

    def _hoist(self, scheduled: Sequence[Op], outside: set[Value]) -> None:
        """Indices that no piece changes are computed first, so that they stay known to the back end."""
        for param in self._program.params:
            outside.update(value for _, value in getattr(param, "fields", ()))
        for op in Region(list(scheduled)).walk():
            if isinstance(op, ops.PURE) and all(v.constant is not None or v in outside for v in op.operands):
                self._copy_all([op])
                self._hoisted.add(op)
                outside.update(op.results)

    def _set(self, variable: Variable, number: int) -> None:
        self._b.set(variable, self._b.constant(number, Type.I32))

    def _is(self, variable: Variable, number: int) -> Value:
        return self._b.apply("eq", self._b.get(variable), self._b.constant(number, Type.I32))

    @contextmanager
    def _when(self, condition: Value) -> Iterator[None]:
        with self._b.inside(self._b.branch(condition).then):
            yield

    def _new_piece(self) -> int:
        self._pieces.append(Region())
        return len(self._pieces) - 1

    def _value(self, value: Value) -> Value:
        return (
            self._b.get(self._variables[value])
            if value in self._variables
            else self._copies.get(value, value)
        )

    def _assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        for target, value in zip(targets, [self._value(source) for source in sources], strict=True):
            self._b.set(self._variables.setdefault(target, Variable(target.type, target.name)), value)

    def _emit(self, op: Op, operand: Callable[[Value], Value]) -> Op:
        new = copy(op)
        new.map_operands(operand)
        return self._b.emit(new, *(result.type for result in op.results))

    def _copy_all(self, operations: Sequence[Op]) -> None:
        b = self._b
        for op in operations:
            with b.at(op.span):
                if isinstance(op, ops.If):
                    for arm, region in zip(
                        b.branch(self._value(op.condition)).regions, op.regions, strict=True
                    ):
                        with b.inside(arm):
                            self._copy_all(region.ops)
                            self._assign(op.results, region.yields)
                elif isinstance(op, ops.Loop):
                    self._assign(op.params, op.initial)
                    loop = b.loop()
                    with b.inside(loop.header):
                        self._copy_all(op.header.ops)
                        self._assign(op.results, op.exits)
                        loop.condition = self._value(op.condition)
                    with b.inside(loop.body):
                        self._copy_all(op.body.ops)
                        self._assign(op.params, op.body.yields)
                elif op not in self._hoisted:
                    self._copies.update(zip(op.results, self._emit(op, self._value).results, strict=True))

    def _must_split(self, op: Op) -> bool:
        inner = list(Region([op]).walk())
        loops = (other for other in inner if isinstance(other, ops.Loop))
        spins = any(observes_others(other, self._used) for loop in loops for other in Region([loop]).walk())
        return spins or any(isinstance(other, _MEETINGS) for other in inner)

    def _split(self, operations: Sequence[Op], piece: int) -> int:
        """Continues a piece with these operations, and gives the piece that they end in."""
        for op in operations:
            with self._b.inside(self._pieces[piece]), self._b.at(op.span):
                if not self._must_split(op):
                    self._copy_all([op])
                elif isinstance(op, ops.If):
                    piece = self._split_branch(op)
                elif isinstance(op, ops.Loop):
                    piece = self._split_loop(op)
                else:
                    piece = self._wait(op)
        return piece

    def _jump(self, condition: Value, if_true: int, if_false: int) -> None:
        targets = [self._b.constant(piece, Type.I32) for piece in (if_true, if_false)]
        self._b.set(self._piece, self._b.apply("select", self._value(condition), *targets))

    def _split_branch(self, op: ops.If) -> int:
        starts, ends = [], []
        for region in op.regions:
            starts.append(self._new_piece())
            ends.append(self._split(region.ops, starts[-1]))
        self._jump(op.condition, *starts)
        after = self._new_piece()
        for region, end in zip(op.regions, ends, strict=True):
            with self._b.inside(self._pieces[end]):
                self._assign(op.results, region.yields)
                self._set(self._piece, after)
        return after

    def _split_loop(self, op: ops.Loop) -> int:
        header = self._new_piece()
        self._assign(op.params, op.initial)
        self._set(self._piece, header)
        test = self._split(op.header.ops, header)
        body = self._new_piece()
        end = self._split(op.body.ops, body)
        after = self._new_piece()
        with self._b.inside(self._pieces[test]):
            self._assign(op.results, op.exits)
            self._jump(op.condition, body, after)
        with self._b.inside(self._pieces[end]):
            self._assign(op.params, op.body.yields)
            self._set(self._piece, header)
        return after

    def _wait(self, op: Op) -> int:
        if meeting_kind(op) not in self._meetings:
            registers = [[Variable(value.type) for value in values] for values in (op.operands, op.results)]
            self._meetings[meeting_kind(op)] = _Meeting(len(self._meetings) + 1, op, *registers)
        meeting, after = self._meetings[meeting_kind(op)], self._new_piece()
        for register, value in zip(meeting.operands, op.operands, strict=True):
            self._b.set(register, self._value(value))
        self._set(self._waiting, meeting.number)
        self._set(self._piece, after)
        with self._b.inside(self._pieces[after]):
            self._copies.update(zip(op.results, map(self._b.get, meeting.results), strict=True))
        return after

    def _release(self, meeting: _Meeting) -> None:
        b, op = self._b, meeting.op
        here, ended = self._is(self._waiting, meeting.number), self._is(self._piece, _ENDED)
        operands = [b.get(register) for register in meeting.operands]
        if isinstance(op, ops.WarpOp):
            everyone = b.constant(Type.U32.limits[1], Type.U32)
            living = b.emit(
                ops.Vote(everyone, "ballot", b.apply("not", ended), span=op.span), Type.U32
            ).result
            with self._when(here):
                peers = b.emit(ops.Match(everyone, "any", operands[0], span=op.span), Type.U32).result
                missing = b.apply("and", b.apply("and", operands[0], living), b.apply("not", peers))
                self._pass(meeting, operands, b.apply("eq", missing, b.constant(0, Type.U32)))
        else:
            vote = ops.GridSync if isinstance(op, ops.GridSync) else partial(ops.Barrier, "and")
            arrived = b.emit(vote(b.apply("or", here, ended), span=op.span), Type.BOOL).result
            self._pass(meeting, operands, b.apply("and", here, arrived))

    def _pass(self, meeting: _Meeting, operands: Sequence[Value], ready: Value) -> None:
        with self._when(ready):
            if meeting.results:
                given = iter(operands)
                self._b.set(meeting.results[0], self._emit(meeting.op, lambda _: next(given)).result)
            self._set(self._waiting, _RUNNING)
