"""What the reader of a live view may choose, and the menus that offer it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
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


@dataclass(frozen=True)
class _Menu:
    name: str
    label: str
    options: Sequence[tuple[str, Any]]
    panels: Sequence[str] = ()
    """Those that show its effect. A choice opens the first, unless another of them is open."""
    resets: Mapping[str, Any] = field(default_factory=dict)
    """The choices that it would leave without effect, as a schedule is simulated on no back end."""


def describe(own: Choices, chosen: Choices, study: Study) -> dict[str, Any]:
    """For the page, which draws its controls from the same answer as the view, so that the two agree."""
    sizes = block_choices(own.block_size)
    schedules = [("none", None), *((str(seed), seed) for seed in range(SCHEDULES))]
    traced = study.chosen_block if "timeline" in study.parts else study.block
    return {
        "choices": asdict(chosen),
        "menus": [
            asdict(menu)
            for menu in (
                _Menu("block_size", "Block size", [(words.extents(size), size) for size in sizes]),
                _Menu("backend", "Back end", _plain(backends.choices()), resets={"schedule": None}),
                _Menu("gpu", "GPU", _plain([*GPUS, own.gpu]), ("launch", "code")),
                _Menu(
                    "schedule",
                    "Schedule",
                    schedules,
                    ("result", "timeline", "debug"),
                    {"backend": own.backend},
                ),
            )
        ],
        "blocks": study.run.geometry.blocks,
        "traced": traced,
    }


def _plain(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in dict.fromkeys(names)]
