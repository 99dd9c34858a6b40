"""An argument that does not fit, with what would."""

from __future__ import annotations

from kraise_lab.errors import LaunchError
from kraise_lab.ir import DType


class WrongDtype(LaunchError):
    """An array would fit its parameter if its dtype were ``wanted``."""

    def __init__(self, message: str, hint: str, wanted: DType) -> None:
        super().__init__(message, hint)
        self.wanted = wanted
