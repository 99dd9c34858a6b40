"""Loads, stores and atomics, with the undefined values that they carry."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.ir import Array, Space, ops
from kraise_lab.simulate import atomics
from kraise_lab.simulate.addressing import Target, locate
from kraise_lab.simulate.groups import Group
from kraise_lab.simulate.memory import Place
from kraise_lab.simulate.observer import Access, Storing
from kraise_lab.simulate.origins import Origin
from kraise_lab.simulate.threads import Threads
from kraise_lab.simulate.values import (
    DEFINED,
    UNREAD,
    Tainted,
    bits,
    either,
    merge,
    split,
    spread,
    taint,
    take,
    undefined_bits,
)

if TYPE_CHECKING:
    from kraise_lab.simulate.machine import Instruction, Machine


def instruction(op: ops.Access) -> Instruction:
    perform: Any = _load if isinstance(op, ops.Load) else _store if isinstance(op, ops.Store) else _atomic
    results, writes = op.results, not isinstance(op, ops.Load)

    def access(machine: Machine, group: Group) -> bool:
        if machine.meetings.skips:
            machine.meetings.note_access(group.threads)
        targets = locate(machine, group, op)
        if writes and machine.barriers.avoidable and _is_shared(targets):
            machine.barriers.note_work(op, group.threads)
        if len(targets) == 1 and targets[0].positions is None:
            group.values.update(zip(results, perform(machine, op, targets[0]), strict=True))
        else:
            parts = [(target.positions, perform(machine, op, target)) for target in targets]
            for number, result in enumerate(results):
                found = [(positions, items[number]) for positions, items in parts if positions is not None]
                if any(observer.spoils_failed_reads for observer in machine.observers):
                    found = _with_failures(found, len(group.threads))
                group.values[result] = merge(found, len(group.threads), result.type.dtype, complete=False)
        return machine.random is not None and _is_shared(targets) and machine.scheduler.preempt(group)

    return access


def _with_failures(found: list[tuple[Array, Any]], threads: int) -> list[tuple[Array, Any]]:
    failed = np.ones(threads, np.bool)
    for positions, _ in found:
        failed[positions] = False
    return [*found, (failed, Tainted(0, np.int32(UNREAD)))] if failed.any() else found


def _is_shared(targets: list[Target]) -> bool:
    """Whether another thread could tell when the access happens."""
    return any(t.place.memory.written and t.place.memory.space is not Space.LOCAL for t in targets)


def _tell(machine: Machine, op: ops.Access, place: Place, threads: Threads, index: Any, *rest: Any) -> None:
    if observers := machine.watchers[place.buffer]:
        access = Access(
            op, threads, place.buffer, place.memory, place.start, spread(index, len(threads)), *rest
        )
        for observer in observers:
            observer.access(access)


def _load(machine: Machine, op: ops.Load, target: Target) -> list[Any]:
    place, group, _, first = target
    _tell(machine, op, place, group.threads, first)
    elements = place.memory.typed(op.element)
    loaded = []
    for number in range(op.count):
        index = first + number if number else first
        value = elements.take(index)
        if place.memory.undefined.origins is not None:
            found = _read_undefined(machine, op, place, group.threads, spread(index, len(group.threads)))
            value = value if found is None else Tainted(value, *found)
        loaded.append(value)
    return loaded


def _read_undefined(
    machine: Machine, op: ops.Access, place: Place, threads: Threads, index: Array
) -> tuple[Array, Array | None] | None:
    """The origins and the bits of what is undefined in these elements, if anything is."""
    memory, size = place.memory, op.element.size
    if (found := memory.undefined_at(index, size)) is None:
        return None
    origins, masks = found
    if len(unread := (origins == UNREAD).nonzero()[0]):
        offsets = index[unread] * size
        if masks is not None:
            offsets += (masks[unread].view(np.uint8).reshape(-1, size) != 0).argmax(1)
        origin = Origin(op, threads[unread], place.buffer, memory.within_copy(offsets) - place.start)
        if memory.space is Space.SHARED:
            origin.unwritten = memory.undefined_bytes(
                int(offsets[0]) // memory.copy_bytes, unwritten_only=True
            )
        origins[unread] = machine.origins.number(origin)
    return found


def _outgoing(machine: Machine, op: ops.Access, target: Target, item: Any) -> tuple[Any, Any]:
    """A value on its way to memory, and the origins that go with it. Global memory takes none."""
    if type(item) is not Tainted:
        return item, None
    if target.place.memory.space is Space.GLOBAL:
        return machine.use(item, op, target.group.threads, "global"), None
    return item.data, machine.origins.number_unread(op, target.group.threads, item.origin)


def _stored(machine: Machine, op: ops.Store, target: Target, number: int) -> tuple[Any, Any, Any]:
    """One of a store's values, with the origins and the undefined bits that the memory takes."""
    item, size = target.group.values[op.values[number]], op.element.size
    ignored = op.ignored >> 8 * size * number & (1 << 8 * size) - 1
    if type(item) is not Tainted or not ignored:
        return *_outgoing(machine, op, target, item), item.bits if type(item) is Tainted else None
    masks = undefined_bits(item)
    counts = masks | ignored != ignored
    data, origins = _outgoing(
        machine, op, target, taint(item.data, np.where(counts, item.origin, DEFINED)[()])
    )
    if target.place.memory.space is Space.GLOBAL:
        masks = masks & ignored
    # The blame for bits that were only written back belongs to the read that uses them.
    return data, np.int32(UNREAD) if origins is None else np.where(counts, origins, UNREAD), masks


def _store(machine: Machine, op: ops.Store, target: Target) -> tuple[()]:
    place, group, _, first = target
    memory, first = place.memory, spread(first, len(group.threads))
    outgoing = [_stored(machine, op, target, number) for number in range(op.count)]
    order = detail = None
    if machine.random is not None and memory.space is not Space.LOCAL:
        order = machine.random.permutation(len(first))
    if machine.tells_values:
        detail = Storing([None if op.ignored else split(group.values[v])[1] for v in op.values], order)
    _tell(machine, op, place, group.threads, first, [data for data, _, _ in outgoing], None, detail)
    if memory.frozen:
        return ()
    if order is not None:
        first = first[order]
        outgoing = [
            (take(data, order), take(why, order), take(masks, order)) for data, why, masks in outgoing
        ]
    elements = memory.typed(op.element)
    for number, (data, origins, masks) in enumerate(outgoing):
        index = first + number if number else first
        elements[index] = data
        memory.set_origins(index, op.element.size, origins, masks)
    memory.version += 1
    return ()


def _atomic(machine: Machine, op: ops.Atomic, target: Target) -> tuple[Any]:
    place, group, _, index = target
    memory, threads, count = place.memory, group.threads, len(group.threads)
    value, incoming = _outgoing(machine, op, target, group.values[op.value])
    compare, doubt = _outgoing(machine, op, target, group.values[op.compare]) if op.compare else (None, None)
    index, value, incoming = spread(index, count), spread(value, count), either(incoming, doubt)
    compare = None if compare is None else spread(compare, count)
    order = None if machine.random is None else machine.random.permutation(count)
    if order is not None:
        threads = threads[order]
        index, value, compare, incoming = (take(item, order) for item in (index, value, compare, incoming))

    elements, wanted = memory.typed(op.element), op.result in machine.survey.used
    old, wrote, detail = op.element.dtype.type(0), None, None
    if machine.tells_values or (machine.observers and op.element.is_float):
        unwritten = memory.undefined_at(index, op.element.size)
        doubts = either(unwritten and unwritten[0], incoming)
        detail = atomics.Update(op.kind, index, elements.take(index), value, compare, doubts)
    if memory.frozen:
        old = elements.take(index)
    elif not wanted and atomics.update(op.kind, elements, index, value):
        memory.version += 1
    else:
        old = atomics.exchange(op.kind, elements, index, value, compare)
        memory.version += bool((bits(elements.take(index)) != bits(old)).any())
        wrote = None if compare is None else bits(old) == bits(compare)
    if memory.undefined.is_followed or incoming is not None:
        old = taint(old, _atomic_origins(machine, op, place, threads, index, incoming))
    _tell(machine, op, place, threads, index, (), wrote, detail)
    return (old if order is None else take(old, order.argsort()),)


def _atomic_origins(
    machine: Machine, op: ops.Atomic, place: Place, threads: Threads, index: Array, incoming: Any
) -> Any:
    """Records what the elements now hold, and gives the origins of the values that the threads found."""
    memory, size = place.memory, op.element.size
    found, _ = _read_undefined(machine, op, place, threads, index) or (None, None)
    if op.kind == "exch":
        if found is not None:
            later = np.ones(len(index), np.bool)
            later[np.unique(index, return_index=True)[1]] = False
            found[later] = 0
        memory.set_origins(index, size, incoming)
        return found
    if memory.space is Space.GLOBAL:
        if found is not None:
            machine.use(Tainted(None, found), op, threads, "global")
            memory.set_origins(index, size, None)
        return None
    left = either(found, incoming)
    if left is not None:
        undefined = spread(left, len(index)).nonzero()[0]
        memory.set_origins(index[undefined], size, take(left, undefined))
    return found
