"""Raising: from a kernel written for one thread to the tensor program that all its threads compute."""

from kraise_lab.raising.algebra.record import Firing
from kraise_lab.raising.pipeline import raise_kernel, scheduled
from kraise_lab.raising.problem import Fault, Function, Problem

__all__ = ["Fault", "Firing", "Function", "Problem", "raise_kernel", "scheduled"]
