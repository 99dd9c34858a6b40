"""Raising: from a kernel written for one thread to the tensor program that all its threads compute."""

from kraise_lab.raising.pipeline import raise_kernel
from kraise_lab.raising.problem import Fault, Function, Problem

__all__ = ["Fault", "Function", "Problem", "raise_kernel"]
