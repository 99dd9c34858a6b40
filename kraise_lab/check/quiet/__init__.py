"""Arithmetic that goes wrong with no fault: a NaN or an infinity is made, or an offset wraps."""

from kraise_lab.check.quiet.non_finite import NonFinite
from kraise_lab.check.quiet.wraps import Wraps

__all__ = ["NonFinite", "Wraps"]
