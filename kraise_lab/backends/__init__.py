"""The ways to run a kernel."""

from kraise_lab.backends.cuda.compiling import Options

__all__ = ["Options"]
