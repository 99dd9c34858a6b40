"""Records one block of a simulation, barrier by barrier."""

from kraise_lab.check.timeline import Snapshot, Step, Timeline, TracedAccess, TracedArray

__all__ = ["Snapshot", "Step", "Timeline", "TracedAccess", "TracedArray"]
