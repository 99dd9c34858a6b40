"""A program as a flat list of instructions, so that a group can stop anywhere, split, and go on later."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.ir import Address, Op, Program, Region, Value, ops
from kraise_lab.ir.intrinsics import to_numpy
from kraise_lab.ir.program import per_program
from kraise_lab.simulate import accesses, arithmetic
from kraise_lab.simulate.addressing import whereabouts
from kraise_lab.simulate.control import Branch, Repetition, end_threads
from kraise_lab.simulate.faults import AssertionFault
from kraise_lab.simulate.groups import Group
from kraise_lab.simulate.shadowing import Shadowing
from kraise_lab.simulate.threads import warp_masks
from kraise_lab.simulate.values import DEFINED, UNREAD, Tainted, data_of, split, spread

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Instruction, Machine

_Copy: TypeAlias = tuple[ops.If | ops.Loop, Sequence[Value], Sequence[Value]]


@per_program
def code_of(program: Program, stepping: bool = False, plain: Program | None = None) -> Code:
    """``stepping`` code tells observers of every operation. ``plain`` is as for ``simulate.run``."""
    return Code(program, stepping, Shadowing(program, plain) if plain else None)


class Code:
    def __init__(self, program: Program, stepping: bool, shadowing: Shadowing | None) -> None:
        survey = survey_of(program)
        self.constants: dict[Hashable, Any] = {
            value: to_numpy(value.constant, value.type) for value in survey.used if value.constant is not None
        }
        self.address_operands = {
            op: [value for value in op.address.operands if value.constant is None] for op in survey.targets
        }
        self._polling_loops, self._offsets = survey.polling_loops, survey.offset_arithmetic
        self.instructions: list[Instruction] = []
        self.ops: dict[int, Op] = {}
        """Of each instruction that does one whole."""
        self._copies: dict[int, _Copy] = {}
        self._stepping, self._shadowing = stepping, shadowing
        self._buffers = {buffer: number for number, buffer in enumerate(program.buffers)}
        self._region(program.body, last=True)
        self.instructions.append(end_threads)

    @cached_property
    def followed(self) -> list[Instruction]:
        """Twins of the instructions, which can take their place at any moment, and tell of each value."""
        twins = list(self.instructions)
        for position, copy in self._copies.items():
            if copy[1]:
                twins[position] = _after_copy(copy, twins[position])
        for position, op in self.ops.items():
            if isinstance(op, (*ops.PURE, ops.ActiveMask)):
                # Told by the next one, as this one may be under way when the twins come in.
                twins[position + 1] = _after_computing(op, twins[position + 1])
        return twins

    def _region(self, region: Region, last: bool = False, keep: bool = False) -> None:
        """``last``: threads end with it. ``keep``: its values are needed after it."""
        dead = {} if keep else self._last_uses(region)
        for op in region.ops:
            if self._stepping:
                self.instructions.append(partial(_step, op))
            if isinstance(op, ops.If):
                self._branch(op, last and op is region.ops[-1])
            elif isinstance(op, ops.Loop):
                self._loop(op, last and op is region.ops[-1])
            else:
                self.ops[len(self.instructions)] = op
                self.instructions.append(self._instruction(op))
            if op in dead:
                self.instructions.append(partial(_forget, dead[op]))

    def _last_uses(self, region: Region) -> dict[Op, list[Value]]:
        """Arrays that are dropped early are reused by the allocator while they are still in the cache."""
        last_use = {value: op for op in region.ops for value in op.results}
        for op in region.ops:
            for inner in Region([op]).walk() if op.regions else (op,):
                used = [*inner.operands, *(value for arm in inner.regions for value in arm.yields)]
                last_use.update((value, op) for value in used if value in last_use)
        dead = defaultdict(list)
        for value in last_use.keys() - set(region.yields):
            dead[last_use[value]].append(value)
        return dead

    def _branch(self, op: ops.If, last: bool) -> None:
        branch = self._shadowing.branch(op) if self._shadowing else Branch(op, last)
        self.instructions.append(branch.enter)
        self._region(op.then, last)
        self._join(branch.leave_then, (op, op.results, op.then.yields))
        branch.otherwise = len(self.instructions)
        self._region(op.otherwise, last)
        self._join(branch.leave_otherwise, (op, op.results, op.otherwise.yields))
        branch.end = len(self.instructions)

    def _loop(self, op: ops.Loop, last: bool) -> None:
        polls = op in self._polling_loops
        loop = self._shadowing.loop(op, polls) if self._shadowing else Repetition(op, last, polls)
        self._join(loop.enter, (op, op.params, op.initial))
        loop.header = len(self.instructions)
        self._region(op.header, keep=True)
        self._join(loop.test, (op, op.results, op.exits))
        self._region(op.body)
        self._join(loop.repeat, (op, op.params, op.body.yields))
        loop.end = len(self.instructions)

    def _join(self, instruction: Instruction, copy: _Copy) -> None:
        self._copies[len(self.instructions)] = copy
        self.instructions.append(instruction)

    def _instruction(self, op: Op) -> Instruction:
        match op:
            case ops.Apply():
                return arithmetic.instruction(op, op in self._offsets)
            case ops.Access():
                return accesses.instruction(op)
            case ops.Barrier() | ops.GridSync():
                return lambda machine, group: machine.barriers.arrive(op, group)
            case ops.WarpOp():
                return lambda machine, group: machine.meetings.arrive(op, group)
            case ops.Undefined():
                return partial(_define, op.result, Tainted(op.result.type.dtype.type(0), np.int32(UNREAD)))
            case ops.Reference():
                return partial(_define, op.result, np.int32(self._buffers[op.buffer] if op.buffer else -1))
        return partial(_SIMPLE[type(op)], op)


def _after_copy(copy: _Copy, instruction: Instruction) -> Instruction:
    op, targets, sources = copy

    def twin(machine: Machine, group: Group) -> bool | None:
        for observer in machine.followers:
            observer.copy(op, group.threads, targets, sources)
        return instruction(machine, group)

    return twin


def _after_computing(op: Op, instruction: Instruction) -> Instruction:
    def twin(machine: Machine, group: Group) -> bool | None:
        for observer in machine.followers:
            observer.compute(op, group.threads, group.values)
        return instruction(machine, group)

    return twin


def _step(op: Op, machine: Machine, group: Group) -> None:
    for observer in machine.observers:
        observer.step(op, group.threads)


def _forget(values: Sequence[Value], machine: Machine, group: Group) -> None:
    for value in values:
        group.values.pop(value, None)


def _define(value: Value, item: Any, machine: Machine, group: Group) -> None:
    group.values[value] = item


def _renew(op: ops.Renew, machine: Machine, group: Group) -> None:
    place = machine.places[group.threads.batch][machine.program.buffers.index(op.buffer)]
    place.memory.undefined.renew(group.threads.batch.flags(group.threads.lanes))


def _read(op: ops.Read, machine: Machine, group: Group) -> None:
    item = group.values[op.value]
    if type(item) is Tainted:
        item = Tainted(item.data, machine.origins.number_unread(op, group.threads, item.origin), item.bits)
    group.values[op.result] = item


def _coordinate(op: ops.Coordinate, machine: Machine, group: Group) -> None:
    group.values[op.result] = group.threads.batch.coordinate(op.kind, op.axis, group.threads.lanes)


def _extent(op: ops.Extent, machine: Machine, group: Group) -> None:
    group.values[op.result] = np.int64(machine.extent(op))


def _stride(op: ops.Stride, machine: Machine, group: Group) -> None:
    array = machine.arrays[op.buffer]
    group.values[op.result] = np.int64(array.strides[op.axis] // array.itemsize)


def _fence(op: ops.Fence, machine: Machine, group: Group) -> None:
    for observer in machine.observers:
        observer.fence(op, group.threads)


def _record(op: ops.Record, machine: Machine, group: Group) -> None:
    held = whereabouts(group, op.held) if isinstance(op.held, Address) else op.held and group.values[op.held]
    data, origins = split(held)
    if op.axes:
        data = (*data, *(data_of(group.values[value]) for value in op.axes))
    for observer in machine.observers:
        observer.record(op, group.threads, data, np.True_ if origins is None else origins == DEFINED)


def _statement(op: ops.Statement, machine: Machine, group: Group) -> None:
    for observer in machine.observers:
        observer.statement(op, group.threads, machine.places[group.threads.batch])


def _active_mask(op: ops.ActiveMask, machine: Machine, group: Group) -> None:
    threads = group.threads
    group.values[op.result] = warp_masks(threads.batch.flags(threads.lanes)).take(threads.warps)


def _print(op: ops.Print, machine: Machine, group: Group) -> None:
    args = [machine.use(group.values[arg], op, group.threads, "print") for arg in op.args]
    machine.print(op.format, args, len(group.threads))
    machine.barriers.note_work(op, group.threads)


def _assert(op: ops.Assert, machine: Machine, group: Group) -> None:
    item = group.values[op.condition]
    holds = machine.use(item, op, group.threads, "branch")
    if type(item) is Tainted:
        holds = holds | (item.origin != 0)
    if not holds.all():
        machine.fault(AssertionFault(op, group.threads[~spread(holds, len(group.threads))]))


_SIMPLE: dict[type[Op], Any] = {
    ops.Read: _read,
    ops.Renew: _renew,
    ops.Coordinate: _coordinate,
    ops.Extent: _extent,
    ops.Stride: _stride,
    ops.Fence: _fence,
    ops.ActiveMask: _active_mask,
    ops.Print: _print,
    ops.Assert: _assert,
    ops.Record: _record,
    ops.Statement: _statement,
}
