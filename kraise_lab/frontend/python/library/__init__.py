"""The functions that a kernel may call. Importing each module enters its names in the registry."""

from kraise_lab.frontend.python.library import (  # noqa: F401
    atomics,
    builtins,
    collective,
    elementwise,
    halves,
    libdevice,
    maths,
    memory,
    reductions,
    threads,
)
from kraise_lab.frontend.python.library.absent import refusal, refuse_foreign
from kraise_lab.frontend.python.library.registry import FUNCTIONS, call, knows, members, resolve

__all__ = ["FUNCTIONS", "call", "knows", "members", "refusal", "refuse_foreign", "resolve"]
