"""An error's advice as it applies in a cell, where there are flags in place of keyword arguments."""

from __future__ import annotations

import re

from kraise_lab.errors import CompileError, KraiseError

_SPELLINGS = {
    r'backend="(\w+)", check=False': r"--backend \1 --no-check",
    r'backend="(\w+)"': r"--backend \1",
    r"give its folder in include_dirs": "put that file beside the notebook, or include it by its path",
}
_HELPERS_ALONE = (
    "each CUDA cell is compiled by itself, so put __device__ functions in the cell of the __global__ "
    "function that calls them; to share them, write them to a file with %%writefile helpers.cuh, and "
    '#include "helpers.cuh" in each cell'
)


def reword(error: KraiseError, body: str) -> None:
    if isinstance(error, CompileError):
        if error.span is None and "__device__" in body and "__global__" not in body:
            error.hint = _HELPERS_ALONE
    else:
        error.args = tuple(_with_flags(part) if isinstance(part, str) else part for part in error.args)
    error.hint = error.hint and _with_flags(error.hint)


def _with_flags(text: str) -> str:
    for pattern, flags in _SPELLINGS.items():
        text = re.sub(pattern, flags, text)
    return text
