"""The raised form of a kernel, run in place by XLA."""
