"""From the tensor IR to JAX. This is the only part of the raiser that imports it."""

from kraise_lab.raising.emit.emitter import Options, emit

__all__ = ["Options", "emit"]
