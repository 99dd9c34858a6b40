"""Stands in for ``numba.types``."""

from kraise_lab.language import dtypes as _dtypes
from kraise_lab.language.dtypes import *  # noqa: F403

__all__ = list(_dtypes.__all__)
