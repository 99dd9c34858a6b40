"""What the panels and their costly parts are called, in flags and on the page."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from kraise_lab import backends

PANELS = {
    "checks": "Checks",
    "result": "Result",
    "timeline": "Timeline",
    "debug": "Debug",
    "code": "IR",
    "launch": "Launch",
}


LIVE = math.inf
"""The room of a live view. That of a saved one is at most 1."""
COARSEST = 1 / 4
"""Down to this room the Result panel only has coarser pictures. Below it, arrays and prints are cut."""


@dataclass(frozen=True)
class Part:
    panel: str
    label: str
    """On the button that asks for it."""
    varies_with: tuple[Literal["run", "gpu", "block", "thread", "element"], ...] = ()
    """Besides the sizes: the back end or the schedule, the card, the timeline's block, or the focus."""
    is_basic: bool = False
    """Whether it is computed when its panel is opened."""


_PARTS = {
    "full-check": Part("checks", "Check every block"),
    "repairs": Part("checks", "Find a repair"),
    "schedules": Part("checks", "Try other schedules"),
    "barriers": Part("checks", "Find needless barriers"),
    "time": Part("result", "Time it", ("run",)),
    "origin": Part("result", "Where did this come from?", ("run", "element")),
    "debug": Part("debug", "Step through a thread", ("run", "thread"), is_basic=True),
    "timeline": Part("timeline", "Trace this block", ("run", "block"), is_basic=True),
    "launch": Part("launch", "Compute occupancy", ("gpu",), is_basic=True),
    "estimate": Part("launch", "Estimate GPU time", ("gpu",)),
    "profile": Part("launch", "Profile memory"),
}


def code_tabs() -> dict[str, str]:
    """The label of each stage of code. The tensor IR stands between the steps to it and its graph."""
    labels: dict[str, str] = {}
    for name, stage in backends.stages().items():
        own = {name: stage.label}
        labels |= {"raising": "Raising", **own, "graph": "Graph"} if name == "tensor" else own
    return labels


def parts() -> dict[str, Part]:
    for_one_gpu = {name for name, stage in backends.stages().items() if stage.suits}
    return _PARTS | {
        name: Part("code", f"Show {label}", ("gpu",) if name in for_one_gpu else (), name in ("ir", "tensor"))
        for name, label in code_tabs().items()
    }
