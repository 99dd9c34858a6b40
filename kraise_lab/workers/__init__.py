"""Work that may crash, hang or exhaust the memory, done in another process."""

from kraise_lab.workers.limits import FOR_AN_ANSWER, Limits, WorkerError
from kraise_lab.workers.worker import Worker, python_command

__all__ = ["FOR_AN_ANSWER", "Limits", "Worker", "WorkerError", "python_command"]
