"""Counts what a launch does, from a sample of its blocks and of its long loops' trips."""

from kraise_lab.check.census.counts import Census, Runs, Sampling, Use
from kraise_lab.check.census.taking import QUICK, THOROUGH, take_census

__all__ = ["QUICK", "THOROUGH", "Census", "Runs", "Sampling", "Use", "take_census"]
