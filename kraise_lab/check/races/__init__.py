"""Finds races by asking whether two accesses are ordered, not whether they happened to collide."""

from kraise_lab.check.races.detector import Past, Race, RaceDetector

__all__ = ["Past", "Race", "RaceDetector"]
