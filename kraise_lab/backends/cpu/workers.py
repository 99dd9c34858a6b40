"""The workers of one launch: their memory, and the threads that run them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import reduce
from operator import or_

import numpy as np

from kraise_lab.backends.cpu.code import Code
from kraise_lab.backends.cpu.records import LINE, LOG_WORDS, WORD, Control, Share, aligned_zeros
from kraise_lab.interrupts import held_interrupts
from kraise_lab.transforms.bounds import UNUSED

ENDLESS = UNUSED
_SECONDS_BETWEEN_LOOKS = 0.1
_MOST_THREADS = 1024


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="kraise-lab-cpu")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Workers:
    """They serve one launch at a time, and may then serve another."""

    def __init__(self, code: Code, count: int, frame_bytes: int, slots: int) -> None:
        """With ``slots``, that many blocks may be resident, and all workers share their frames."""
        self._call = code.loaded.call
        memory, control = aligned_zeros(Control.SLOTS * WORD + slots * LINE)
        self.control = memory.view(np.int64)
        self.control[Control.PATIENCE] = ENDLESS
        self._frames, frames = aligned_zeros((slots or count) * frame_bytes)
        words = -(-(Share.LOG + LOG_WORDS * len(code.emitted.sites)) * WORD // LINE) * LINE // WORD
        memory, first = aligned_zeros(count * words * WORD)
        self.shares = memory.view(np.int64).reshape(count, words)
        self.addresses = [first + number * words * WORD for number in range(count)]
        self.shares[:, Share.CONTROL] = control
        self.shares[:, Share.NUMBER] = np.arange(count)
        self.shares[:, Share.FRAMES] = frames + (0 if slots else frame_bytes) * np.arange(count)
        self.shares[:, Share.ALONE] = count == 1
        self.shares[:, Share.LOG :] = UNUSED

    def reset(self, patience: int) -> None:
        self.control[:] = 0
        self.control[Control.PATIENCE] = patience
        self.shares[:, Share.PRINTED] = self.shares[:, Share.STRAYED] = 0
        self.shares[:, Share.LOG :] = UNUSED

    def run_to_the_end(self, fixed: bytes, arguments: Sequence[bytes], then: Callable[[], None]) -> int:
        """This thread is the first worker. An interrupt waits for all of them, and for ``then``."""
        calls = [
            functools.partial(self._call, a, fixed, own)
            for a, own in zip(self.addresses, arguments, strict=True)
        ]
        futures: list[Future[int]] = []
        with held_interrupts():
            futures += [_pool().submit(call) for call in calls[1:]]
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
                futures += [
                    _pool().submit(self._call, a, fixed, own)
                    for a, own in zip(self.addresses, arguments, strict=True)
                ]
            # On Windows a wait with no timeout cannot be interrupted.
            while wait(futures, _SECONDS_BETWEEN_LOOKS).not_done:
                pass
        except BaseException:
            self.control[Control.PATIENCE] = -1
            with held_interrupts():
                wait(futures)
            raise
        return reduce(or_, [future.result() for future in futures])
