"""The workers of one launch: their memory, and the threads that run them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kraise_lab.backends.cpu import pool
from kraise_lab.backends.cpu.code import Code
from kraise_lab.backends.cpu.records import LINE, LOG_WORDS, WORD, Control, Share
from kraise_lab.gpu.views import aligned_zeros
from kraise_lab.ir import Array
from kraise_lab.simulate.printing import MAX_PRINTED
from kraise_lab.transforms.bounds import UNUSED

ENDLESS = UNUSED
_MICROSECONDS_BETWEEN_LOOKS = 50_000
"""A signal ends a wait sooner, but not on Windows, nor if another thread gets it."""
_FOR_EVER = -1
_PATIENCE = int(Control.PATIENCE)
_CHUNKS_FOR_A_CORE = 32


class Workers:
    """They serve one launch at a time, and may then serve another."""

    def __init__(self, code: Code, count: int, blocks: int, frame_bytes: int, slots: int) -> None:
        """With ``slots``, that many blocks may be resident, and all workers share their frames."""
        self.count, self._loaded, self._call = count, code.loaded, code.loaded.call
        self._print_words = code.emitted.print_words if code.emitted.prints else 0
        self.prints: list[Array] = []
        self._own_copies = False
        memory, control = aligned_zeros(Control.SLOTS * WORD + slots * LINE)
        self.control = memory.view(np.int64)
        self._frames, frames = aligned_zeros((slots or count) * frame_bytes)
        words = -(-(Share.LOG + LOG_WORDS * len(code.emitted.sites)) * WORD // LINE) * LINE // WORD
        memory, self._address = aligned_zeros(count * words * WORD)
        self.shares = memory.view(np.int64).reshape(count, words)
        self.shares[:, Share.CONTROL] = control
        self.shares[:, Share.NUMBER] = np.arange(count)
        self.shares[:, Share.FRAMES] = frames + (0 if slots else frame_bytes) * np.arange(count)
        self.shares[:, Share.CHUNK] = max(blocks // (count * _CHUNKS_FOR_A_CORE), 1) if count > 1 else blocks
        self.shares[:, [Share.ALONE, Share.TURNS, Share.OWNS_COPIES]] = count == 1
        self.end()

    def begin(self, patience: int, own_copies: bool) -> None:
        self.control[Control.PATIENCE] = patience
        if self.count > 1 and own_copies != self._own_copies:
            self._own_copies = own_copies
            # With fixed turns each copy gets the same terms in every run, so that float sums repeat.
            self.shares[:, Share.TURNS], self.shares[:, Share.OWNS_COPIES] = (
                self.count * own_copies,
                own_copies,
            )
        if self._print_words:
            self.prints = [
                np.empty((MAX_PRINTED + 1, self._print_words), np.int64) for _ in range(self.count)
            ]
            self.shares[:, Share.PRINTS] = [records.ctypes.data for records in self.prints]

    def end(self) -> None:
        """Forgets a launch. One that prints nothing and has one worker may then run with no ``begin``."""
        self.control[:] = 0
        self.control[Control.PATIENCE] = ENDLESS
        self.shares[:, Share.PRINTED : Share.LOG] = 0
        self.shares[:, Share.LOG :] = UNUSED
        self.prints = []

    def run_alone(self, fixed: bytes, arguments: bytes) -> int:
        return self._call(self._address, fixed, arguments)

    def run_to_the_end(self, fixed: bytes, arguments: Sequence[bytes]) -> int:
        """This thread is the first worker, so an interrupt waits. One set of arguments may serve them all."""
        if self.count == 1:
            return self.run_alone(fixed, arguments[0])
        crew = pool.hire(self.count - 1, self._loaded)
        try:
            return self._start(crew, 1, fixed, b"".join(arguments), len(arguments))
        finally:
            pool.dismiss(crew)

    def run_until_interrupted(self, fixed: bytes, arguments: Sequence[bytes]) -> int:
        """This thread only waits, so that it can hear an interrupt and stop them."""
        joined, join = b"".join(arguments), self._loaded.join
        crew = pool.hire(self.count, self._loaded)
        try:
            self._start(crew, 0, fixed, joined, len(arguments))
            while (status := join(crew.mailboxes, self.count, _MICROSECONDS_BETWEEN_LOOKS)) < 0:
                pass
            return status
        finally:
            # Python takes no signal until a call returns, so a second interrupt cannot leave them running.
            self.control[_PATIENCE] = -1
            try:
                join(crew.mailboxes, self.count, _FOR_EVER)
            finally:
                pool.dismiss(crew)

    def _start(self, crew: pool.Crew, first: int, fixed: bytes, arguments: bytes, sets: int) -> int:
        apart, share_bytes = len(arguments) // sets if sets > 1 else 0, self.shares.strides[0]
        return self._loaded.start(
            crew.mailboxes, first, self.count, self._address, share_bytes, fixed, arguments, apart
        )
