"""Assertions about kernels, for pytest and unittest."""

from kraise_lab.testing.clean import assert_clean
from kraise_lab.testing.gradient import assert_gradient
from kraise_lab.testing.same import assert_same

__all__ = ["assert_clean", "assert_gradient", "assert_same"]
