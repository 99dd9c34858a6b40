"""Finds races by asking whether two accesses are ordered, not whether they happened to collide."""

from kraise_lab.check.races.detector import RaceDetector
from kraise_lab.check.races.log import Past, Race

__all__ = ["Past", "Race", "RaceDetector"]
