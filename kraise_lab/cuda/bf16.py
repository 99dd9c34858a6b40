"""``numba.cuda.bf16``, for programs that import from it. The front end knows which names exist."""

from typing import Any

from kraise_lab.language import device as _device


def __getattr__(name: str) -> Any:
    return getattr(_device.bf16, name)
