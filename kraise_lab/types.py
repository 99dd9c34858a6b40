"""Stands in for ``numba.types``."""

from kraise_lab.language import dtypes as _dtypes
from kraise_lab.language.dtypes import *  # noqa: F403
from kraise_lab.language.signatures import Array, CPointer, Tuple, UniTuple

__all__ = ["Array", "CPointer", "Tuple", "UniTuple"]
__all__ += _dtypes.__all__
