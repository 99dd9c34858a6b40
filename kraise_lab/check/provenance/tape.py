"""Writes down how values moved in a simulation, though not the values themselves."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from kraise_lab.check.provenance.relevance import Relevance
from kraise_lab.check.provenance.slicing import Slicer
from kraise_lab.ir import Op, Value, ops
from kraise_lab.simulate import Access, Observer, Setup, Stop, Threads, Visit
from kraise_lab.simulate.faults import Fault
from kraise_lab.simulate.observer import Storing
from kraise_lab.simulate.values import data_of
from kraise_lab.simulate.warps import Exchange

Entry: TypeAlias = tuple[Callable[..., None], Any, Threads, Any]
"""A method of ``Slicer``, and its arguments."""

MOST_BYTES = 2 << 30
_LONG_RUN = 2048
"""Of consecutive elements, which are worth the test."""
_ENTRY_BYTES = 160


class Tape(Observer):
    follows = True

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.is_full = False
        self._bytes = 0
        self._lanes: Any = None

    def start(self, setup: Setup, tick: Callable[[], None]) -> None:
        self.setup = setup
        self.relevance = Relevance(setup)
        self._telling = self.relevance.telling

    def cut(self) -> list[Entry]:
        entries, self.entries, self._bytes = self.entries, [], 0
        return entries

    def _add(self, entry: Entry, size: int = 0) -> None:
        self.entries.append(entry)
        if entry[2].lanes is not self._lanes:
            self._lanes = entry[2].lanes
            size += self._lanes.nbytes
        self._bytes += size + _ENTRY_BYTES
        if self._bytes > MOST_BYTES:
            self.is_full = True
            raise Stop(f"the record of these blocks passed {MOST_BYTES >> 30} GB")

    def compute(self, op: Op, threads: Threads, values: Mapping[Any, Any]) -> None:
        if op.results[0] not in self._telling:
            return
        name, detail = getattr(op, "intrinsic", None), None
        if name == "select":
            detail = data_of(values[op.operands[0]])
        elif name in ops.MASKS and op.results[0] in self.relevance.packed:
            detail = data_of(values[op.operands[1]])
            # A mask that differs among threads is data, and may take any of 2**32 values.
            detail = None if detail.ndim and name not in ("shl", "shr") else detail
        self._add((Slicer.compute, op, threads, detail), 0 if detail is None else detail.nbytes)

    def copy(
        self, op: ops.If | ops.Loop, threads: Threads, targets: Sequence[Value], sources: Sequence[Value]
    ) -> None:
        self._add((Slicer.copy, op, threads, (targets, sources)))

    def access(self, access: Access) -> None:
        op, threads, index = access.op, access.threads, access.index
        if isinstance(access.detail, Storing) and (order := access.detail.order) is not None:
            threads, index = threads[order], index[order]
        if isinstance(op, ops.Load):
            if (
                len(index) > _LONG_RUN
                and index[-1] - index[0] == len(index) - 1
                and (index[1:] > index[:-1]).all()
            ):
                run = range(index[0], index[-1] + 1)
                self._add((Slicer.load, replace(access, index=index[:0].copy()), threads, run))
            else:
                self._add((Slicer.load, access, threads, index), index.nbytes)
        else:
            access = Access(op, threads, access.buffer, access.memory, access.start, index, (), access.wrote)
            self._add(
                (Slicer.store if isinstance(op, ops.Store) else Slicer.atomic, access, threads, None),
                index.nbytes,
            )

    def fault(self, fault: Fault) -> None:
        if isinstance(fault.op, ops.Access):
            self._add((Slicer.forget, fault.op, fault.threads, None))

    def exchange(self, parties: Sequence[Exchange]) -> None:
        bare = [replace(party, given=None, got=None) for party in parties]
        self._add((Slicer.exchange, bare, parties[0].threads, None), parties[0].threads.lanes.nbytes)

    def gather(self, visits: Sequence[Visit], votes: Sequence[Exchange]) -> None:
        if votes:
            self._add((Slicer.vote, votes, votes[0].threads, None))
