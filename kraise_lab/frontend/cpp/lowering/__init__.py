"""From the typed syntax tree to the kernel IR."""

from kraise_lab.frontend.cpp.lowering.kernel import initial_data, lower_kernel

__all__ = ["initial_data", "lower_kernel"]
