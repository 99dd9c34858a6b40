"""What a process is doing. Only Linux says whether it waits for a processor, and how large it has been."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

IS_LINUX = sys.platform == "linux"

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36


def thread_states(pid: int) -> set[str]:
    """Linux's letter for each thread: R runs or would, S sleeps, D waits for a disk, and T is stopped."""
    states = set()
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError, IndexError):
                fields = Path(f"/proc/{pid}/task/{thread}/stat").read_bytes().rpartition(b")")[2]
                states.add(fields.split()[0].decode().upper())
    return states


def spare_seconds() -> float:
    """For how long the machine's processors have had nothing to do, all together."""
    import psutil

    return float(psutil.cpu_times().idle)


def peak_bytes(process: psutil.Process) -> int:
    """The most that it has had resident, so that what passes between two looks counts too. Or else 0."""
    with contextlib.suppress(OSError):
        if peak := IS_LINUX and re.search(
            rb"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_bytes()
        ):
            return int(peak[1]) << 10
    return 0


def adopt_orphans() -> None:
    """A descendant whose parent has ended becomes this process's child, where it can still be found."""
    _prctl(_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    _prctl(_SET_PARENT_DEATH_SIGNAL, 9)


def _prctl(option: int, value: int) -> None:
    if IS_LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
