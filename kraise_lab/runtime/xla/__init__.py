"""Raised kernels on XLA: in place, as a pure function, or to look at."""

from kraise_lab.runtime.xla.in_place import prepare
from kraise_lab.runtime.xla.inspection import Raised, raised
from kraise_lab.runtime.xla.pure import apply

__all__ = ["Raised", "apply", "prepare", "raised"]
