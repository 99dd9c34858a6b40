"""The kernel IR as CUDA C++ that a student could read."""

from kraise_lab.backends.cuda.emit.heading import Slot
from kraise_lab.backends.cuda.emit.kernel import Emitted, emit

__all__ = ["Emitted", "Slot", "emit"]
