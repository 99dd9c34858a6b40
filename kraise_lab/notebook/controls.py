"""What the reader of a live view may choose, and the menus that offer it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kraise_lab import backends, gpu
from kraise_lab.hardware.gpus import GPUS, find_gpu
from kraise_lab.ir import Dim3
from kraise_lab.notebook.variants import Variant, block_choices
from kraise_lab.view import words
from kraise_lab.view.experiments import SCHEDULES
from kraise_lab.view.study import Study


@dataclass(frozen=True)
class Choices:
    block_size: Dim3
    backend: str
    schedule: int | None
    gpu: str
    block: int | None
    """Of the timeline. None leaves it to the view."""

    @classmethod
    def of(cls, study: Study) -> Choices:
        run, card = study.run, study.gpu or (gpu.model() or find_gpu(None)).name
        return cls(run.geometry.block, run.launch.backend, run.schedule, card, study.block)

    @classmethod
    def read(cls, sent: Mapping[str, Any]) -> Choices:
        x, y, z = sent["block_size"]
        return cls((x, y, z), sent["backend"], sent["schedule"], sent["gpu"], sent["block"])

    @property
    def variant(self) -> Variant:
        return Variant(self.block_size, self.backend, self.schedule)


def describe(own: Choices, chosen: Choices, study: Study) -> dict[str, Any]:
    """For the page, which draws its controls from the same answer as the view, so that the two agree."""
    sizes = block_choices(own.block_size)
    schedules = [("none", None), *((str(seed), seed) for seed in range(SCHEDULES))]
    traced = study.chosen_block if "timeline" in study.parts else study.block
    return {
        "choices": asdict(chosen),
        "menus": [
            _menu("block_size", "Block size", zip(map(words.extents, sizes), sizes, strict=True)),
            _menu("backend", "Back end", ((name, name) for name in backends.choices())),
            _menu("gpu", "GPU", ((name, name) for name in dict.fromkeys([*GPUS, own.gpu])), "launch", "code"),
            _menu("schedule", "Schedule", schedules, "result", "timeline"),
        ],
        "blocks": study.run.geometry.blocks,
        "traced": traced,
    }


def _menu(name: str, label: str, options: Iterable[tuple[str, Any]], *panels: str) -> dict[str, Any]:
    """A choice opens the first of the panels that show its effect, unless another of them is open."""
    return {"name": name, "label": label, "options": list(options), "panels": panels}
