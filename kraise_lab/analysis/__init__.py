"""Facts about a program that hold for every input. Most are questions to one solver, on one graph."""

from kraise_lab.analysis.steering import Steering, steering

__all__ = ["Steering", "steering"]
