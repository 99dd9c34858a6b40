"""A kernel's parameters, laid out as the driver reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kraise_lab.ir import DType
from kraise_lab.runtime.gpu.views import address_of


class Parameters:
    """Assign to ``cells[n][()]``, and give ``table`` to a launch, which copies the values before it returns."""

    def __init__(self, dtypes: Sequence[DType]) -> None:
        self.cells = [np.zeros((), dtype) for dtype in dtypes]
        self._addresses = np.array([*map(address_of, self.cells), 0], np.uint64)
        self.table = address_of(self._addresses)
