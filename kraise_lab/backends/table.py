"""The back ends. Whatever offers, tries or chooses one reads this table."""

from __future__ import annotations

from collections.abc import Iterator

from kraise_lab.backends.cpu import Cpu
from kraise_lab.backends.cuda import Cuda
from kraise_lab.backends.interface import Backend
from kraise_lab.backends.listings import COMMON_STAGES, Stage
from kraise_lab.backends.xla import Xla

_XLA = Xla()

TABLE: dict[str, Backend] = {
    backend.name: backend
    for backend in (
        Cpu().with_derivatives_of(_XLA),
        _XLA,
        Cuda(),
    )
}

AUTO = "auto"


def choices() -> tuple[str, ...]:
    """What ``backend=`` takes."""
    return AUTO, *TABLE


def present() -> Iterator[Backend]:
    """Those that can run here, the most preferred first. Each is asked in turn, which may start a driver."""
    ranked = sorted(TABLE.values(), key=lambda backend: -backend.preference)
    return (backend for backend in ranked if not backend.missing())


def choose(choice: str) -> Backend:
    """It need not be present. For one launch, ``choice.Chooser`` may know better."""
    return next(present()) if choice == AUTO else TABLE[choice]


def under_jax(choice: str) -> str:
    """A pure function is raised unless its launch names a back end, as XLA can fuse and shard only that."""
    return Xla.name if choice == AUTO else choice


def stages() -> dict[str, Stage]:
    """Every form of code that a launch can be shown in, by name."""
    own = (stage for backend in TABLE.values() for stage in backend.stages)
    return {stage.name: stage for stage in (*COMMON_STAGES, *own)}
