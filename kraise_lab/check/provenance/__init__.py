"""Where a final value came from: a simulation is taped, and the tape is read backwards."""

from kraise_lab.check.provenance.origin import Flow, Origin, Writer
from kraise_lab.check.provenance.search import origin_of

__all__ = ["Flow", "Origin", "Writer", "origin_of"]
