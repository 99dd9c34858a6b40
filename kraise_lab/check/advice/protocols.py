"""Advice on a race that a flag, a ticket or a lock was meant to prevent: which link is missing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kraise_lab.check.races import Past, Race
from kraise_lab.check.remedies import Advice, Insert, Move
from kraise_lab.check.witness import action_of
from kraise_lab.check.words import Words
from kraise_lab.ir import Array, Op, ops

_NARROW = "they are in different blocks, and a fence or an atomic of block scope counts only within one"
_UNFENCED = "a flag or a lock orders other memory only with a fence on each side"
_UNACQUIRED = "the second thread has seen the first one's signal, but has passed no fence since"
_COMMON = (
    "this pattern is common, in NVIDIA's own reduction samples too, and mostly works, as an element that a "
    "block has never read is not in its cache; but the memory model lets the compiler or the cache give an "
    "older value, so nothing guarantees it"
)
_NOUNS = {"read": "read", "write": "write", "atomic": "update"}


class _Side:
    """One of the racing accesses, and what its thread and its block do around it."""

    def __init__(self, words: Words, past: Past) -> None:
        block, self.rank = words.locate(past.thread)
        self.op, self.block = past.op, words.reader.block(block, past.trip)
        self.noun = f"the {_NOUNS[action_of(past.op)]} of `{past.op.address.name or past.buffer.name}`"
        self._words = words

    def doers(self, op: Op) -> Array:
        return self.block.may_reach(op)

    def does(self, op: Op) -> bool:
        return bool(self.doers(op)[self.rank])

    def onward(self, step: int) -> list[Op]:
        """What its block does after the access (1) or before it (-1), nearest first, and round its loop."""
        survey, loops = self._words.survey, self._words.reader.loops(self.op)
        here = survey.position[self.op]
        near, far = survey.ops[here + 1 :], survey.ops[:here]
        near, far = (near, far) if step > 0 else (far[::-1], near[::-1])
        inside = {op for region in loops[0].regions for op in region.walk()} if loops else set()
        path = [op for op in (*near, *far) if op in inside] + [op for op in near if op not in inside]
        return [op for op in path if _synchronises(op) and self.doers(op).any()]


class _Link(NamedTuple):
    """From an access to the signal after it, or back to the wait before it."""

    side: _Side
    flag: ops.Access
    between: list[Op]

    @property
    def lacks_barrier(self) -> bool:
        """Whether some thread that makes the access leaves the flag to another, and never meets it."""
        doers = self.side.doers(self.flag)
        others = self.side.doers(self.side.op) & ~doers
        if any(isinstance(op, ops.WarpSync) for op in self.between):
            warps = np.arange(len(doers)) // ops.WARP_SIZE
            others &= ~np.isin(warps, warps[doers])
        return bool(others.any()) and not any(isinstance(op, ops.Barrier) for op in self.between)

    def orderings(self, releasing: bool) -> list[ops.MemoryOp]:
        doers = self.side.doers(self.flag)
        fences = (op for op in self.between if isinstance(op, ops.Fence))
        passed = (op for op in fences if self.side.does(op) or (self.side.doers(op) & doers).any())
        return [op for op in (self.flag, *passed) if (op.releases if releasing else op.acquires)]


def _synchronises(op: Op) -> bool:
    if isinstance(op, ops.Access):
        return op.is_atomic or op.volatile
    return isinstance(op, ops.Fence | ops.Barrier | ops.WarpSync)


def waits(words: Words, race: Race) -> list[ops.Access]:
    """The reads through which the racing threads might be learning of each other."""
    survey, found = words.survey, []
    for op in sorted(survey.heeded - {race.first.op, race.second.op}, key=survey.position.__getitem__):
        awaited, buffers = survey.purposes[op] == "awaited", survey.targets[op]
        if race.distance == 2 and not any(buffer in words.setup.places for buffer in buffers):
            continue
        if awaited or (race.distance == 2 and race.first.buffer not in buffers):
            found.append(op)
    return found


def advise(words: Words, race: Race) -> Advice | None:
    if not (polls := waits(words, race)):
        return None
    racing = (race.first.op, race.second.op)
    signals = [
        op
        for poll in polls
        for op in words.survey.neighbours(poll)
        if _synchronises(op) and not isinstance(op, ops.Load) and op not in racing
        if words.survey.purposes.get(op) != "awaited"
    ]
    if not signals and any(
        isinstance(op, ops.Store) for poll in polls for op in words.survey.neighbours(poll)
    ):
        return Advice("", reason="the lock or the flag is set by a plain store, which orders nothing")
    sides = _Side(words, race.first), _Side(words, race.second)
    if outside := _outside_the_lock(words, race, sides, polls, signals):
        return outside
    for sender, receiver in (sides, sides[::-1]):
        sent, received = _link(sender, 1, signals), _link(receiver, -1, polls)
        if sent and received:
            return _missing_links(words, race, sent, received)
    for writer, reader in (sides, sides[::-1]):
        early, received = _link(writer, -1, signals), _link(reader, -1, polls)
        if early and received and not _link(writer, -1, polls):
            return Advice(
                f"the signal is given before {writer.noun}: move that ahead of the signal and of its fence",
                _moves(writer.op, [early.flag, *early.side.onward(-1)], before=True),
                "the signal covers only what came before it",
            )
    return None


def _link(side: _Side, step: int, flags: Sequence[ops.Access]) -> _Link | None:
    path = side.onward(step)
    for position, op in enumerate(path):
        if isinstance(op, ops.Access) and op in flags:
            return _Link(side, op, path[:position])
    return None


def _moves(op: Op, places: Sequence[Op], before: bool) -> tuple[tuple[Move], ...]:
    return tuple((Move(op.span.user, place.span.user, before),) for place in dict.fromkeys(places))


def _outside_the_lock(
    words: Words,
    race: Race,
    sides: Sequence[_Side],
    polls: Sequence[ops.Access],
    signals: Sequence[ops.Access],
) -> Advice | None:
    survey = words.survey
    sections: list[list[Op]] = []
    held = False
    for op in survey.ops:
        takes = (
            isinstance(op, ops.Atomic) and op.kind in ("cas", "exch") and survey.purposes.get(op) == "awaited"
        )
        if takes and op in polls and not held:
            sections.append([])
        held |= takes and op in polls
        if held:
            sections[-1].append(op)
        held &= op not in signals
    guarded = set(survey.touching(race.first.buffer))
    sections = [section for section in sections[: len(sections) - held] if not guarded.isdisjoint(section)]
    locked = [op for section in sections for op in section if op in guarded]
    outside = [side for side in sides if side.op not in locked]
    # A lock under which an array is only read guards nothing of it.
    if not outside or (len(outside) == len(sides) and all(isinstance(op, ops.Load) for op in locked)):
        return None
    side = outside[0]
    section, is_late = sections[0], survey.position[side.op] > survey.position[sections[0][0]]
    inside = [op for op in section if op in guarded]
    return Advice(
        f"{side.noun} is outside the lock that guards its other accesses: move it to where the lock is held, "
        "between the two fences",
        _moves(side.op, [inside[-1] if is_late else inside[0]], before=not is_late),
        f"{side.noun} is made without holding the lock",
    )


def _missing_links(words: Words, race: Race, sent: _Link, received: _Link) -> Advice:
    later = received.side.op
    releases, acquires = sent.orderings(releasing=True), received.orderings(releasing=False)
    needs_acquire = isinstance(later, ops.Store) or not (later.volatile or later.is_atomic)
    chain: list[Sequence[ops.MemoryOp]] = [
        [sent.flag],
        [received.flag],
        releases,
        acquires if needs_acquire else [],
    ]
    if race.distance == 2 and any(
        options and all(op.scope == "block" for op in options) for options in chain
    ):
        return Advice(wider_scope(words), reason=_NARROW)
    barrier, ordered = words.spell("barrier"), words.has_orders
    signal, wait = sent.flag.span.user, received.flag.span.user
    missing: list[tuple[str, str, Insert]] = []
    if sent.lacks_barrier:
        hint = f"call {barrier} between {sent.side.noun} and the signal, where every thread passes"
        reason = "another thread signals for the block, and no barrier makes it wait for this one"
        missing.append((hint, reason, Insert("barrier", signal, before=True)))
    if not releases:
        hint = (
            f"call {words.spell('fence')} after {sent.side.noun} and before the atomic that "
            "signals or unlocks"
        )
        if ordered:
            hint = "use `cuda::memory_order_release` on the store that signals or unlocks"
        missing.append((hint, _UNFENCED, Insert("fence", signal, before=True)))
    if needs_acquire and not acquires:
        hint = (
            f"call {words.spell('fence')} after seeing the signal or taking the lock, and before "
            f"{received.side.noun}"
        )
        if ordered:
            hint = "use `cuda::memory_order_acquire` on the load that sees the signal"
        missing.append((hint, _UNACQUIRED if releases else _UNFENCED, Insert("fence", wait, before=False)))
    if received.lacks_barrier:
        hint = (
            f"call {barrier} between the wait for the signal and {received.side.noun}, where every "
            "thread passes"
        )
        reason = "another thread waits for the signal, and no barrier makes this one wait with it"
        missing.append((hint, reason, Insert("barrier", wait, before=False)))
    if not missing:
        return _unrelated(sent, received)
    hints, reasons, steps = zip(*missing, strict=True)
    common = reasons == (_UNACQUIRED,) and isinstance(later, ops.Load) and race.distance == 2
    return Advice("; ".join(hints), (steps,), "; ".join(dict.fromkeys(reasons)), (_COMMON,) * common)


def _unrelated(sent: _Link, received: _Link) -> Advice:
    """Each thread does its part, but not with the other."""
    elements = [
        [link.side.block.number(s.index, link.side.rank) for s in link.flag.address.subscripts]
        for link in (sent, received)
    ]
    if elements[0] != elements[1] and None not in (*elements[0], *elements[1]):
        name = sent.flag.address.name
        return Advice(
            "choose the lock or the flag by the element that it guards, so that both threads use "
            "the same one",
            reason=f"they use different elements of `{name}`",
        )
    return Advice("", reason="the second thread goes on without having seen the first one's signal")


def wider_scope(words: Words) -> str:
    if words.has_orders:
        return "give each `atomic_ref` and fence that other blocks rely on `cuda::thread_scope_device`"
    return f"use fences and atomics of device scope: {words.spell('fence')}, {words.atomic('add')}"


def too_narrow(words: Words, race: Race) -> Advice | None:
    """The racing accesses are themselves atomics of block scope."""
    first, second = race.first.op, race.second.op
    narrow = race.distance == 2 and "block" in (first.scope, second.scope)
    return (
        Advice(wider_scope(words), reason=_NARROW)
        if narrow and all(map(_synchronises, (first, second)))
        else None
    )
