"""What the panels and their costly parts are called, in flags and on the page."""

from __future__ import annotations

from dataclasses import dataclass

from kraise_lab import backends

PANELS = {"checks": "Checks", "result": "Result", "timeline": "Timeline", "code": "IR", "launch": "Launch"}


@dataclass(frozen=True)
class Part:
    panel: str
    label: str
    """On the button that asks for it."""


_PARTS = {
    "full-check": Part("checks", "Check every block"),
    "repairs": Part("checks", "Find a repair"),
    "schedules": Part("checks", "Try other schedules"),
    "barriers": Part("checks", "Find needless barriers"),
    "time": Part("result", "Time it"),
    "timeline": Part("timeline", "Trace this block"),
    "launch": Part("launch", "Compute occupancy"),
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
    return _PARTS | {name: Part("code", f"Show {label}") for name, label in code_tabs().items()}
