"""The time that a launch would take on a GPU, from a census of what it does."""

from kraise_lab.check.estimating.limits import estimate
from kraise_lab.check.estimating.report import MEANINGS, Estimate, SideBySide, figure

__all__ = ["MEANINGS", "Estimate", "SideBySide", "estimate", "figure"]
