"""Kernels and launches: arguments, checks before running, back ends and caches."""
