"""Raising: from a kernel written for one thread to the tensor program that all its threads compute."""

from kraise_lab.raising.algebra.record import Firing
from kraise_lab.raising.pipeline import raise_kernel, scheduled, steps_of
from kraise_lab.raising.problem import Fault, Function, Problem
from kraise_lab.raising.steps import Steps

__all__ = ["Fault", "Firing", "Function", "Problem", "Steps", "raise_kernel", "scheduled", "steps_of"]
