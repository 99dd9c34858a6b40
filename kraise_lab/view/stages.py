"""The stages of code that the IR panel shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kraise_lab import backends
from kraise_lab.ir import Listing
from kraise_lab.runtime.launch import Launch


@dataclass(frozen=True)
class Tensor:
    """What the view shows of a ``Raised``, which is lazy and so could fail while a panel is being drawn."""

    tensor: Listing
    notes: dict[int, str]


def compute_stage(stage: str, launch: Launch, args: Sequence[Any], gpu: str | None) -> Any:
    match stage:
        case "raising":
            return launch.raised(*args).steps
        case "tensor":
            raised = launch.raised(*args)
            return Tensor(raised.tensor, dict(raised.notes))
        case "graph":
            from kraise_lab.view.pictures.graph import graph_picture

            return graph_picture(launch.raised(*args).graph())
        case _:
            return launch.listing(stage, *args, arch=gpu if _suits(stage, gpu) else None)


def _suits(stage: str, gpu: str | None) -> bool:
    suits = backends.stages()[stage].suits
    return gpu is not None and suits is not None and suits(gpu)


def caption(stage: str, listing: Listing, gpu: str | None) -> str:
    """What a listing is, and which architecture it is for."""
    text = backends.stages()[stage].caption
    if not listing.target:
        return text
    if gpu in (None, listing.target) or not backends.stages()[stage].suits:
        return f"{text}, for {listing.target}"
    return f"{text}, for {listing.target}" + (
        f" ({gpu})" if _suits(stage, gpu) else f" and not for the {gpu}"
    )
