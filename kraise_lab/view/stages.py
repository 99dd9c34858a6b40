"""The stages of code that the IR panel shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kraise_lab.ir import Listing
from kraise_lab.runtime.launch import Launch
from kraise_lab.view.source import Numbering


@dataclass(frozen=True)
class Tensor:
    """What the view shows of a ``Raised``, which is lazy and so could fail while a panel is being drawn."""

    tensor: Listing
    notes: dict[int, str]
    rules: Sequence[tuple[str, int | None, int]]


def compute_stage(
    stage: str, launch: Launch, args: Sequence[Any], gpu: str | None, numbering: Numbering
) -> Any:
    match stage:
        case "tensor":
            raised = launch.raised(*args)
            return Tensor(raised.tensor, dict(raised.notes), raised.rules)
        case "graph":
            from kraise_lab.view.pictures.graph import graph_picture

            return graph_picture(launch.raised(*args).graph())
        case _:
            return launch.listing(stage, *args)
