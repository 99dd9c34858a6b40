"""The stages of code that a launch can be shown in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kraise_lab import ir
from kraise_lab.backends.job import Job


@dataclass(frozen=True)
class Stage:
    name: str
    """As ``launch.code``, ``--stage`` and ``--show`` take it."""
    label: str
    """On its tab in the view."""
    caption: str
    listing: Callable[[Job, Sequence[Any], str | None], ir.Listing]
    """Of a job, its values and any architecture that was asked for. Its back end may be missing, and a
    value may have only a shape and a dtype."""
    syntax: str = ""
    """``assembly``, ``tensor``, or a Pygments lexer's name. By default it is coloured as the kernel IR."""
    raised: bool = False
    """It keeps the meaning only of a kernel without errors."""
    suits: Callable[[str], bool] | None = None
    """Whether it can be made for this card or architecture. None if it is the same for every GPU."""


def _kernel_ir(job: Job, values: Sequence[Any], arch: str | None) -> ir.Listing:
    return ir.listing(job.program)


def _tensor_ir(job: Job, values: Sequence[Any], arch: str | None) -> ir.Listing:
    from kraise_lab.backends.raised import raised

    return raised(job.program, job.geometry, values).tensor


COMMON_STAGES = (
    Stage("ir", "Kernel IR", "What one thread does", _kernel_ir),
    Stage("tensor", "Tensor IR", "What the whole launch computes", _tensor_ir, "tensor", raised=True),
)
"""Those that belong to no one back end."""
