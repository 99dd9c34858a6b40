"""The raised form of a launch, whatever runs it: as a pure function of JAX arrays, or to look at."""

from kraise_lab.backends.raised.inspection import Raised, raised
from kraise_lab.backends.raised.pure import apply, attempt

__all__ = ["Raised", "apply", "attempt", "raised"]
