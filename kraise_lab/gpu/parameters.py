"""A kernel's parameters, laid out as the driver reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kraise_lab.gpu.views import address_of
from kraise_lab.ir import DType


class Parameters:
    """Assign to ``cells[n][()]``, then launch with ``table``. The driver copies the values at once."""

    def __init__(self, dtypes: Sequence[DType]) -> None:
        self.cells = [np.zeros((), dtype) for dtype in dtypes]
        self._addresses = np.array([*map(address_of, self.cells), 0], np.uint64)
        self.table = address_of(self._addresses)

    @classmethod
    def of(cls, values: Sequence[np.generic]) -> Parameters:
        parameters = cls([value.dtype for value in values])
        for cell, value in zip(parameters.cells, values, strict=True):
            cell[()] = value
        return parameters
