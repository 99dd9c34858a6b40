"""Facts about a program that hold for every input: uniformity, ranges, and which integers steer it."""

from kraise_lab.analysis.static_integers import static_integers

__all__ = ["static_integers"]
