"""The names that a Python kernel uses. They are symbols: ``frontend.python`` gives them their meaning."""

from kraise_lab.language import device, dtypes
from kraise_lab.language.dtypes import *  # noqa: F403
from kraise_lab.language.primitives import block_reduce, block_scan, warp_reduce
from kraise_lab.language.signatures import (
    WEAK_FLOAT,
    ArraySpec,
    Const,
    NumberType,
    Signature,
    parse_signature,
)
from kraise_lab.language.symbols import literal_unroll

__all__ = [
    "WEAK_FLOAT",
    "ArraySpec",
    "Const",
    "NumberType",
    "Signature",
    "block_reduce",
    "block_scan",
    "device",
    "literal_unroll",
    "parse_signature",
    "warp_reduce",
]
__all__ += dtypes.__all__
