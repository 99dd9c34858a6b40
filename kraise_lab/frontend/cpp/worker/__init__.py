"""Runs libclang in a process of its own, where a crash or a hang costs only that process.

It is imported there as a top-level package, so that it starts at once: it uses only the standard library
and relative imports.
"""
