"""Facts about a program that hold for every input. Most are questions to one solver, on one graph."""

from kraise_lab.analysis.steering import Luck, Scalars, checked_again, compiled_in

__all__ = ["Luck", "Scalars", "checked_again", "compiled_in"]
