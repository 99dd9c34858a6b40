"""The workers of one launch: their memory, and the threads that run them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial, reduce
from operator import or_

import numpy as np

from kraise_lab.backends.cpu.code import Code
from kraise_lab.backends.cpu.pool import POOL
from kraise_lab.backends.cpu.records import LINE, LOG_WORDS, WORD, Control, Share, aligned_zeros
from kraise_lab.interrupts import held_interrupts
from kraise_lab.ir import Array
from kraise_lab.simulate.printing import MAX_PRINTED
from kraise_lab.transforms.bounds import UNUSED

ENDLESS = UNUSED
_SECONDS_BETWEEN_LOOKS = 0.1
_CHUNKS_FOR_A_CORE = 32


class Workers:
    """They serve one launch at a time, and may then serve another."""

    def __init__(self, code: Code, count: int, blocks: int, frame_bytes: int, slots: int) -> None:
        """With ``slots``, that many blocks may be resident, and all workers share their frames."""
        self.count, self._call = count, code.loaded.call
        self._print_words = code.emitted.print_words if code.emitted.prints else 0
        self.prints: list[Array] = []
        memory, control = aligned_zeros(Control.SLOTS * WORD + slots * LINE)
        self.control = memory.view(np.int64)
        self._frames, frames = aligned_zeros((slots or count) * frame_bytes)
        words = -(-(Share.LOG + LOG_WORDS * len(code.emitted.sites)) * WORD // LINE) * LINE // WORD
        memory, first = aligned_zeros(count * words * WORD)
        self.shares = memory.view(np.int64).reshape(count, words)
        self.addresses = [first + number * words * WORD for number in range(count)]
        self.shares[:, Share.CONTROL] = control
        self.shares[:, Share.NUMBER] = np.arange(count)
        self.shares[:, Share.FRAMES] = frames + (0 if slots else frame_bytes) * np.arange(count)
        self.shares[:, Share.CHUNK] = max(blocks // (count * _CHUNKS_FOR_A_CORE), 1) if count > 1 else blocks
        self.shares[:, [Share.ALONE, Share.TURNS, Share.OWNS_COPIES]] = count == 1
        self.end()

    def begin(self, patience: int, own_copies: bool) -> None:
        self.control[Control.PATIENCE] = patience
        if self.count > 1:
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

    def _calls(self, fixed: bytes, arguments: Sequence[bytes]) -> list[Callable[[], int]]:
        pairs = zip(self.addresses, arguments, strict=True)
        return [partial(self._call, address, fixed, own) for address, own in pairs]

    def run_alone(self, fixed: bytes, arguments: bytes) -> int:
        return self._call(self.addresses[0], fixed, arguments)

    def run_to_the_end(self, fixed: bytes, arguments: Sequence[bytes], then: Callable[[], None]) -> int:
        """This thread is the first worker. An interrupt waits for all of them, and for ``then``."""
        if self.count == 1:
            return self.run_alone(fixed, arguments[0])
        calls = self._calls(fixed, arguments)
        with held_interrupts():
            futures = [POOL.submit(call) for call in calls[1:]]
            statuses = [calls[0]()]
            for call, future in zip(calls[1:], futures, strict=True):
                statuses.append(call() if future.cancel() else future.result())
            then()
        return reduce(or_, statuses)

    def run_until_interrupted(self, fixed: bytes, arguments: Sequence[bytes]) -> int:
        """This thread only waits, so that it can hear an interrupt and stop them."""
        futures: list[Future[int]] = []
        try:
            with held_interrupts():
                futures += map(POOL.submit, self._calls(fixed, arguments))
            # On Windows a wait with no timeout cannot be interrupted.
            while wait(futures, _SECONDS_BETWEEN_LOOKS).not_done:
                pass
        except BaseException:
            self.control[Control.PATIENCE] = -1
            with held_interrupts():
                wait(futures)
            raise
        return reduce(or_, [future.result() for future in futures])
