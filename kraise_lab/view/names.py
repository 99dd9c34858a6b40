"""What the panels and their costly parts are called, in flags and on the page."""

from __future__ import annotations

from dataclasses import dataclass

PANELS = {"checks": "Checks", "result": "Result", "timeline": "Timeline", "code": "IR", "launch": "Launch"}

STAGES = {
    "ir": "Kernel IR",
    "tensor": "Tensor IR",
    "graph": "Graph",
    "stablehlo": "StableHLO",
    "cuda": "CUDA C++",
    "llvm": "LLVM IR",
    "ptx": "PTX",
    "gcn": "GCN",
}


@dataclass(frozen=True)
class Part:
    panel: str
    label: str
    """On the button that asks for it."""


PARTS = {
    "full-check": Part("checks", "Check every block"),
    "repairs": Part("checks", "Find a repair"),
    "schedules": Part("checks", "Try other schedules"),
    "barriers": Part("checks", "Find needless barriers"),
    "time": Part("result", "Time it"),
    "timeline": Part("timeline", "Trace this block"),
    "launch": Part("launch", "Compute occupancy"),
    "profile": Part("launch", "Profile memory"),
    **{stage: Part("code", f"Show {name}") for stage, name in STAGES.items()},
}

MORE_STEPS = "Show other steps"
