"""Findings about races: the two threads, why nothing orders them, and the kind of repair that fits."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from kraise_lab.check.collector import line_of
from kraise_lab.check.explain.ranking import Draft
from kraise_lab.check.explain.words import VERBS, Words, during, listed, with_other_lines
from kraise_lab.check.races import Past, Race
from kraise_lab.check.report import Finding, Label
from kraise_lab.check.witness import RaceWitness, Relation, Site, Thread, Touch, action_of
from kraise_lab.ir import ops
from kraise_lab.simulate import trips_of

_RELATIONS: tuple[Relation, ...] = ("same-warp", "same-block", "different-blocks")
_END_EACH_ITERATION = "call {} at the end of each iteration too, so that no thread starts the next one early"


def explain(words: Words, races: Sequence[Race]) -> list[Draft]:
    """A finding for each cause. A warning is dropped where its lines have a real race."""
    errors = [race for race in races if race.kind == "race"]
    racing_lines = {_lines(race) for race in errors}
    racing_reads = {op for race in errors for op in _ops(race) if isinstance(op, ops.Load)}
    # Writes that happen to agree are part of a real race on their lines: they show a contended element.
    kept = [
        replace(race, kind="race") if _both_store(race) and _lines(race) in racing_lines else race
        for race in races
    ]
    kept = [race for race in kept if race.kind == "race" or racing_reads.isdisjoint(_ops(race))]
    return [_draft(words, cluster, errors) for cluster in _clusters(words, kept)]


def _ops(race: Race) -> tuple[ops.Access, ops.Access]:
    return race.first.op, race.second.op


def _both_store(race: Race) -> bool:
    return all(isinstance(op, ops.Store) for op in _ops(race))


def _lines(race: Race) -> frozenset[Hashable]:
    return frozenset(line_of(op.span) for op in _ops(race))


def _clusters(words: Words, races: Sequence[Race]) -> list[list[Race]]:
    """Races that share a line have one cause, unless a barrier could cure only some of them."""
    across = {_lines(race) for race in races if race.distance == 2}
    clusters: list[tuple[set[Hashable], list[Race]]] = []
    for race in races:
        keys: set[Hashable] = {(race.kind, _lines(race) in across, line) for line in _lines(race)}
        if _overlap(words, race):
            keys.add((race.kind, frozenset((race.first.buffer, race.second.buffer))))
        touching = [cluster for cluster in clusters if cluster[0] & keys]
        clusters = [cluster for cluster in clusters if not cluster[0] & keys]
        members = [member for _, others in touching for member in others]
        clusters.append((keys.union(*(other for other, _ in touching)), [*members, race]))
    return [members for _, members in clusters]


def _draft(words: Words, cluster: Sequence[Race], errors: Sequence[Race]) -> Draft:
    blamed = tuple(dict.fromkeys(op for race in cluster for op in _ops(race)))
    witnesses = [race for race in cluster if race in errors] or cluster
    race = min(
        witnesses, key=lambda race: (-race.distance, race.time, not isinstance(race.first.op, ops.Load))
    )
    finding = with_other_lines(_finding(words, race, cluster), blamed, "this races too")
    return Draft(finding, min(race.time for race in cluster), blamed)


def _finding(words: Words, race: Race, cluster: Sequence[Race]) -> Finding:
    first, second = _touch(words, race.first, race.byte), _touch(words, race.second, race.byte)
    reason = _reason(words, race)
    if race.distance < 2:
        a, b = words.thread_name(first.site.thread.rank), words.thread_name(second.site.thread.rank)
        place = f"in {first.site.thread.name.partition(' of ')[2]}, "
    else:
        a, b, place = first.site.thread.name, second.site.thread.name, ""
    same = first.element == second.element
    also = "also " if same and first.action == second.action else ""
    message = (
        f"{place}{a} {VERBS[first.action]} {words.show(first.element)} and {b} {also}{VERBS[second.action]} "
        f"{'it' if same else f'the same bytes as {words.show(second.element)}'}, in either order"
    )
    message += {
        "same-value-race": "; both store the same value",
        "stale-read": "; the read may be stale",
    }.get(race.kind, "")
    labels = tuple(
        Label(t.site.span, f"{name} {VERBS[t.action]} {words.show(t.element)}{during(t.site.iterations)}")
        for name, t in ((a, first), (b, second))
    )
    notes = [f"nothing orders them: {reason}"]
    hint = _hint(words, race, cluster)
    if overlap := _overlap(words, race):
        notes.insert(0, overlap)
    elif unread := _unread_indices(words, race, first.site.thread, second.site.thread):
        notes.insert(0, f"the kernel never reads {listed(unread)}, so these two threads do the same work")
        hint = f"use {listed(unread)} in the index, or launch a size of 1 along what the kernel ignores"
    witness = RaceWitness(first, second, _RELATIONS[race.distance], reason)
    count = sum(member.count for member in cluster)
    return Finding(race.kind, message, hint, labels, witness, count, tuple(notes))


def _touch(words: Words, past: Past, byte: int) -> Touch:
    place = words.setup.places.get(past.buffer)
    site = Site(past.op.span.user, words.numbered_thread(past.thread), words.iterations(past.op, past.trip))
    return Touch(
        site, action_of(past.op), words.element(past.op, past.buffer, byte - (place.start if place else 0))
    )


def _overlap(words: Words, race: Race) -> str:
    first, second = race.first, race.second
    if first.buffer is not second.buffer:
        return f"the arguments `{first.buffer.name}` and `{second.buffer.name}` share memory"
    if not words.is_dynamic(first.buffer) or first.op.address.name == second.op.address.name:
        return ""
    names = " and ".join(f"`{op.address.name}`" for op in _ops(race))
    if first.op.element is not second.op.element:
        return f"{names} overlap: every dynamic shared array starts at the same address unless it is offset"
    if _both_store(race) and first.op.span.function == second.op.span.function:
        return f"{names} overlap in the block's dynamic shared memory"
    return ""


def _unread_indices(words: Words, race: Race, a: Thread, b: Thread) -> list[str]:
    """The parts of their indices in which two threads differ, if the kernel reads none of them."""
    differing = [
        (kind, axis)
        for kind, own, other in (("block", a.block, b.block), ("thread", a.thread, b.thread))
        for axis in range(3)
        if own[axis] != other[axis]
    ]
    # One fixed element, as in `total[0] += 1`, is shared on purpose.
    fixed = all(subscript.index.constant is not None for subscript in race.first.op.address.subscripts)
    if fixed or _lines(race) != {line_of(race.first.op.span)} or _flags(words, race):
        return []
    ignored = all(words.ignores(*part) for part in differing)
    return [f"{kind}Idx.{'xyz'[axis]}" for kind, axis in differing] if ignored else []


def _too_narrow(words: Words, race: Race) -> bool:
    """Whether a fence or an atomic of block scope stands where the device's is needed."""
    ordering = [op for op in words.survey.ops if ops.orders_memory(op)]
    candidates = [*_ops(race), *ordering, *(_flags(words, race) if ordering else ())]
    return race.distance == 2 and any(getattr(op, "scope", "") == "block" for op in candidates)


def _flags(words: Words, race: Race) -> list[ops.Access]:
    """The reads of other buffers through which threads might be signalling."""
    survey, targets = words.survey, words.survey.targets
    others = [op for op in survey.polls if race.first.buffer not in targets[op]]
    if race.distance == 2:
        return [op for op in others if any(buffer in words.setup.places for buffer in targets[op])]
    return [op for op in others if any(op in survey.relevance(loop).reads for loop in survey.polling_loops)]


def _reason(words: Words, race: Race) -> str:
    if race.lacks_fence and not _too_narrow(words, race):
        return (
            "the reader has seen the writer's signal, but has passed no fence since, so it may read an old "
            "value"
        )
    if _unequal_atomics(race):
        return "atomics exclude each other only on the same element, and these differ in size"
    if _too_narrow(words, race):
        return "they are in different blocks, and a fence or an atomic of block scope counts only within one"
    if race.distance == 2:
        reason = "they are in different blocks, and a barrier holds only one"
    elif race.distance == 1:
        reason = _no_barrier(race)
        reason += f", and {words.spell('syncwarp')} holds only one warp" if words.has(ops.WarpSync) else ""
    else:
        reason = f"{_no_barrier(race)}, and the lanes of a warp do not run in lockstep"
        if words.has(ops.Shuffle, ops.Vote, ops.Match):
            reason += "; shuffles and votes order no memory"
        if words.has(ops.WarpSync):
            reason += (
                f"; {words.spell('syncwarp')} orders only the lanes in its mask, and only where it stands"
            )
    if _flags(words, race):
        reason += "; a flag or a lock orders other memory only with a fence on each side"
    elif any(op.volatile for op in _ops(race)):
        reason += "; `volatile` stops caching, and orders nothing"
    elif sum(op.is_atomic for op in _ops(race)) == 1:
        reason += "; an atomic is safe only against other atomics"
    return reason


def _unequal_atomics(race: Race) -> bool:
    first, second = _ops(race)
    return first.is_atomic and second.is_atomic and first.element.size != second.element.size


def _is_awaited(words: Words, race: Race) -> bool:
    """Whether a loop does nothing but wait for a plain store to change the element."""
    store, poll = sorted(_ops(race), key=lambda op: not isinstance(op, ops.Store))
    loops = (op for op in words.survey.ops if isinstance(op, ops.Loop))
    relevant = map(words.survey.relevance, loops)
    return isinstance(store, ops.Store) and any(
        state.reads == (poll,) and not state.params and set(state.writes) <= {poll} for state in relevant
    )


def _no_barrier(race: Race) -> str:
    if _carried(race):
        return "no barrier lies between the one iteration's access and the other's"
    return "no barrier lies between the two accesses"


def _carried(race: Race) -> bool:
    """Whether the accesses are in different iterations of one loop."""
    pairs = zip(trips_of(race.first.trip), trips_of(race.second.trip), strict=False)
    return any(a.loop is b.loop and a.number != b.number for a, b in pairs)


def _hint(words: Words, race: Race, cluster: Sequence[Race]) -> str:
    if race.kind == "same-value-race":
        return (
            "this is harmless as long as the values agree; to be sure of it, let one thread write, or use "
            "an atomic"
        )
    if race.kind == "stale-read":
        return (
            "this is fine if an old value only costs another attempt; otherwise order the read after the "
            "atomics"
        )
    if _has_orders(words) and (advice := _about_orders(words, race)):
        return advice
    if _too_narrow(words, race):
        return f"use fences and atomics of device scope: {words.spell('fence')}, {words.spell('atomic add')}"
    if _unequal_atomics(race):
        return "update these bytes with atomics of one type only"
    if _is_awaited(words, race):
        return (
            f"a flag or a lock needs atomics on both sides: call {words.spell('fence')} and then set it with "
            f"{words.spell('atomic exchange')}; wait for it with an atomic, and then fence again"
        )
    if race.lacks_fence:
        return f"call {words.spell('fence')} after seeing the signal, and before this read"
    if race.first.buffer is not race.second.buffer:
        return "pass separate arrays, for instance a copy of the input"
    if _overlap(words, race):
        return "give each array its own part of the dynamic shared memory, starting where the one before ends"
    if _flags(words, race):
        return (
            f"call {words.spell('fence')} after writing the data and before the atomic that signals or "
            "unlocks, and again after seeing that signal and before reading"
        )
    hint = _restructuring(words, race, cluster)
    if _rereads_an_atomic(words, race):
        return (
            "for a number of its own, a thread must use the value that the atomic returns; for the total, "
            f"{hint}"
        )
    return hint


def _has_orders(words: Words) -> bool:
    """Whether the kernel has accesses that only ``cuda::atomic_ref`` makes."""
    atomics = (op for op in words.survey.targets if op.is_atomic)
    return any(ops.orders_memory(op) or not isinstance(op, ops.Atomic) for op in atomics)


def _about_orders(words: Words, race: Race) -> str | None:
    acquire = "`cuda::memory_order_acquire` on the load that sees the signal"
    if _too_narrow(words, race):
        return "give each `atomic_ref` and fence that other blocks rely on `cuda::thread_scope_device`"
    if race.lacks_fence:
        return f"use {acquire}"
    if _flags(words, race) and race.first.buffer is race.second.buffer:
        return f"use `cuda::memory_order_release` on the store that signals or unlocks, and {acquire}"
    return None


def _rereads_an_atomic(words: Words, race: Race) -> bool:
    """Whether a plain read follows an atomic whose result is ignored, on one fixed element."""
    update, read = sorted(_ops(race), key=words.survey.ops.index)
    return (
        isinstance(update, ops.Atomic)
        and isinstance(read, ops.Load)
        and update.result not in words.survey.used
        and all(subscript.index.constant is not None for subscript in update.address.subscripts)
    )


def _restructuring(words: Words, race: Race, cluster: Sequence[Race]) -> str:
    related = [m for m in cluster if _lines(m) & _lines(race) and m.first.buffer is race.first.buffer]
    contended = {
        line_of(member.first.op.span)
        for member in related
        if len(_lines(member)) == 1 and _both_store(member)
    }
    reads = [op for member in related for op in _ops(member) if isinstance(op, ops.Load)]
    if contended and reads and race.distance < 2 and all(map(_carried, related)):
        return _END_EACH_ITERATION.format(words.spell("barrier"))
    if contended and reads and (isinstance(race.first.op, ops.Load) or line_of(reads[0].span) in contended):
        return (
            "threads that read, change and write one element lose each other's updates: do it in one step "
            f"with an atomic such as {words.spell('atomic add')} or {words.spell('atomic max')}, or give "
            "each thread an element of its own"
        )
    if contended:
        return "give each thread an element of its own, or let a single thread do the write"
    if not reads and _both_store(race) and race.distance == 2:
        return "see that each element has one writer, or split the two writes into two launches"
    if race.distance == 2:
        if any(op.is_atomic for op in _ops(race)):
            return (
                "do the plain access in a launch of its own, before or after this one, or make it atomic too"
            )
        return (
            "write to a different array than the one that is read, or split the two steps into two launches; "
            f"within one launch, only {words.spell('grid sync')} holds every block"
        )
    in_warp = (
        all(member.distance == 0 for member in cluster) and words.geometry.threads_per_block > ops.WARP_SIZE
    )
    sync = words.spell("syncwarp" if in_warp else "barrier")
    if len(_lines(race)) == 1 and {action_of(op) for op in _ops(race)} == {"read", "atomic"}:
        return "leave out the plain read, and use the value that the atomic returns"
    if len(_lines(race)) == 1 and reads:
        return (
            f"read into a variable, call {sync} outside any branch, write, and call it again; or choose "
            "indices so that no thread writes what another reads in the same step"
        )
    if _carried(race):
        return _END_EACH_ITERATION.format(sync)
    return f"call {sync} between the two accesses, where every thread passes"
