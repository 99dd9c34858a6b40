"""Where a line of source ends up when it leaves no code of its own. A set of lines is a mask of bits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache
from typing import TypeVar

from kraise_lab.analysis.references import referents
from kraise_lab.ir import Buffer, Lines, Listing, Op, Program, Space, Value, ops, source_lines, span_of
from kraise_lab.ir.flow import joins
from kraise_lab.ir.listings import SHARED, mentions, united
from kraise_lab.ir.program import per_program

Node = TypeVar("Node", bound=Hashable)


def mask_of(lines: Iterable[int]) -> int:
    return sum(1 << line for line in set(lines))


def lines_of(mask: int) -> Lines:
    found = []
    while mask:
        found.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return tuple(found)


def _spread(masks: dict[Node, int], onward: Mapping[Node, Iterable[Node]]) -> None:
    """Each node gains the lines of all that lead to it."""
    changed = True
    while changed:
        changed = False
        for node, targets in onward.items():
            for target in targets if masks.get(node) else ():
                if masks[node] & ~masks.get(target, 0):
                    masks[target] = masks.get(target, 0) | masks[node]
                    changed = True


def _definitions(program: Program) -> Iterator[tuple[Op, Value, tuple[Value, ...]]]:
    """Each value, with the operation that defines it and the values that it is made from."""
    for op in program.body.walk():
        tests = (op.condition,) if isinstance(op, ops.If) else ()
        yield from ((op, value, (*sources, *tests)) for value, sources in joins(op))
        yield from ((op, value, op.operands) for value in op.results if not op.regions)


class Feeds:
    """Which lines work out each value that reads no memory: an index, a guard or a counter."""

    def __init__(self, program: Program) -> None:
        self._program = program
        definitions = list(_definitions(program))
        self._shared = {value: op for op, value, _ in definitions if isinstance(op, SHARED)}
        onward: dict[Value, list[Value]] = defaultdict(list)
        for _, value, sources in definitions:
            for source in sources:
                onward[source].append(value)
        data = {value: 1 for op, value, _ in definitions if not (op.regions or isinstance(op, ops.PURE))}
        _spread(data, onward)
        self._masks: dict[Value, int] = {}
        plain = [(op, v, sources) for op, v, sources in definitions if not (v in data or v in self._shared)]
        for op, value, sources in plain:
            self._masks[value] = mask_of(source_lines(op.span, program)) | self.of(op, sources)
        _spread(self._masks, {v: [to for to in tos if to not in data] for v, tos in onward.items()})

    def of(self, user: Op, values: Iterable[Value]) -> int:
        mask = 0
        for value in values:
            if (op := self._shared.get(value)) is None:
                mask |= self._masks.get(value, 0)
            elif _is_asked_for(op, user):
                mask |= mask_of(source_lines(span_of(op), self._program))
        return mask


def _is_asked_for(shared: Op, user: Op) -> bool:
    """Whether an operation uses a shared one by its name, and did not just compute the same."""
    texts = [
        [place.source.line(place.line) for place in span.chain()] for span in (span_of(shared), user.span)
    ]
    return all(any(mentions(text, shared.result.name) for text in side) for side in texts)


def absorbing(
    program: Program, shown: Iterable[Lines], useful: int | None = None
) -> Callable[[Lines], Lines]:
    """Gives each of the ``shown`` sets the lines that have nothing of their own, and were merged into it.

    If the ``useful`` lines are known, only they count: a branch that no thread takes is merged into nothing,
    and a store to an argument, which would otherwise be taken for dead, into the other uses of its array.
    """
    counted = -1 if useful is None else useful
    sets = {lines: frozenset(lines) for lines in shown}
    by_line: dict[int, list[Lines]] = defaultdict(list)
    for lines in sets:
        for line in lines:
            by_line[line].append(lines)

    @cache
    def holders(place: Lines) -> list[Lines]:
        return [place] if place in sets else [s for s in by_line[place[0]] if sets[s].issuperset(place)]

    absent = {
        place: [user for user in users if counted >> user[0] & 1]
        for place, users in (_users if useful is None else _users_of_arguments_too)(program).items()
        if counted >> place[0] & 1 and not holders(place)
    }
    masks = {place: mask_of(place) for place in absent}
    _spread(masks, absent)
    gained: dict[Lines, int] = defaultdict(int)
    for place, mask in masks.items():
        for lines in holders(place):
            gained[lines] |= mask
    return lambda lines: united(lines, lines_of(gained[lines])) if lines in gained else lines


def with_merged_lines(listing: Listing, program: Program, useful: int | None = None) -> Listing:
    shown = [part.sources for parts in listing.parts.values() for part in parts]
    shown += [lines for row, lines in enumerate(listing.sources) if row not in listing.parts]
    return listing.with_sources(absorbing(program, shown, useful))


@per_program
def _places(program: Program) -> dict[Op, Lines]:
    return {op: source_lines(span_of(op), program) for op in program.body.walk()}


@per_program
def _users(program: Program) -> dict[Lines, set[Lines]]:
    users = _direct_users(program)
    for writers, readers in _through_memory(program, of_arguments=False):
        for writer in writers:
            users[writer] |= readers
    return users


@per_program
def _users_of_arguments_too(program: Program) -> dict[Lines, set[Lines]]:
    users = dict(_users(program))
    for writers, readers in _through_memory(program, of_arguments=True):
        users |= {writer: users[writer] | readers | writers for writer in writers}
    return users


def _direct_users(program: Program) -> dict[Lines, set[Lines]]:
    """For each place in the source, those that use what it computes or that it decides to run."""
    places = _places(program)
    definers = {value: op for op, value, _ in _definitions(program)}
    users: dict[Lines, set[Lines]] = {place: set() for place in places.values() if place}
    for op, place in places.items():
        used = [*op.operands, *[value for region in op.regions for value in region.yields]]
        for source in [definers[value] for value in used if value in definers] if place else ():
            if places[source] and (not isinstance(source, SHARED) or _is_asked_for(source, op)):
                users[places[source]].add(place)
        if place:
            users[place].update(places[inner] for arm in op.regions for inner in arm.ops if places[inner])
    return users


def in_vain(program: Program, read: int) -> int:
    """The lines that work only for stores that nothing reads. ``read`` has the lines of the other stores."""
    acts = {op: place for op, place in _places(program).items() if place and _acts(op)}
    unread = {op for op, place in acts.items() if isinstance(op, ops.Store) and mask_of(place) & ~read}
    if not unread:
        return 0
    users = _direct_users(program)
    above = {place: mask_of(place) for place in users}
    _spread(above, users)
    wasted = needed = 0
    for op, place in acts.items():
        if op in unread:
            wasted |= above[place]
        else:
            needed |= above[place]
    return wasted & ~needed


def _acts(op: Op) -> bool:
    return isinstance(op, ops.Atomic) or not (op.results or op.regions)


def _through_memory(program: Program, of_arguments: bool) -> Iterator[tuple[set[Lines], set[Lines]]]:
    """The writers and the readers of each argument, or else of each of the kernel's own arrays."""
    writers: dict[Buffer, set[Lines]] = defaultdict(set)
    readers: dict[Buffer, set[Lines]] = defaultdict(set)
    buffers = referents(program)
    for op, place in _places(program).items():
        for buffer in buffers[op.address.ref] if isinstance(op, ops.Access) and place else ():
            if (buffer.space is Space.GLOBAL) == of_arguments:
                (writers if isinstance(op, ops.Store) else readers)[buffer].add(place)
    return ((writers[buffer], readers[buffer]) for buffer in writers)


@per_program
def _upstream(program: Program) -> dict[int, list[tuple[int, int]]]:
    """By nearest line, each place's own lines and all those that it may depend on, through memory too."""
    onward: dict[Lines | Buffer, set[Lines | Buffer]] = defaultdict(set)
    for place, users in _users(program).items():
        onward[place] |= users
    buffers = referents(program)
    for op in program.body.walk():
        place = source_lines(op.span, program)
        for buffer in buffers[op.address.ref] if isinstance(op, ops.Access) else ():
            onward[place] |= set() if isinstance(op, ops.Load) else {buffer}
            onward[buffer].add(place)
    masks: dict[Lines | Buffer, int] = {place: mask_of(place) for place in _users(program)}
    _spread(masks, onward)
    found = defaultdict(list)
    for place in _users(program):
        found[place[0]].append((mask_of(place), masks[place]))
    return found


def upstream(program: Program, lines: int) -> int:
    """These lines, and all that may bear on them."""
    mask, places = lines, _upstream(program)
    for line in lines_of(lines):
        for own, above in places.get(line, ()):
            mask |= 0 if own & ~lines else above
    return mask
