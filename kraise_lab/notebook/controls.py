"""The widgets under a view. They are an output of their own, and redraw the view through its display id."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import ipywidgets
from IPython.display import display

from kraise_lab import backends
from kraise_lab.errors import KraiseError
from kraise_lab.hardware.gpus import GPUS
from kraise_lab.notebook.screen import Screen
from kraise_lab.notebook.variants import Variant, block_choices
from kraise_lab.view import View, words
from kraise_lab.view.experiments import SCHEDULES
from kraise_lab.view.names import MORE_STEPS, parts
from kraise_lab.view.run import Run

_NOTHING = "…"
_NO_SCHEDULE = "none"


class Controls:
    def __init__(self, view: View, screen: Screen, *, execute: bool) -> None:
        """With ``execute`` false no variant is run, as under ``--no-run``."""
        self.original = view.study
        self.view = view.copy()
        self._screen = screen
        self._execute = execute
        self._requests = {part.label: name for name, part in parts().items()}
        study, geometry = view.study, view.study.run.geometry
        blocks = [(words.extents(block), block) for block in block_choices(geometry)]
        gpu = study.parts["launch"].gpu.name if "launch" in study.parts else study.gpu or "H100"
        schedules = [_NO_SCHEDULE, *range(SCHEDULES)]
        self.block_size = _menu("Block size", blocks, geometry.block)
        self.backend = _menu("Back end", backends.choices(), study.run.launch.backend)
        self.gpu = _menu("GPU", list(dict.fromkeys([*GPUS, gpu])), gpu)
        self.schedule = _menu("Schedule", schedules, _NO_SCHEDULE)
        self.block = ipywidgets.BoundedIntText(
            study.chosen_block, max=geometry.blocks - 1, description="Trace block", **_appearance("140px")
        )
        self.request = _menu("Compute", [_NOTHING, *self._requests, MORE_STEPS], _NOTHING, "124px")
        self.request.add_class("kl-menu").add_class(f"kl-menu-{view.key}")
        for widget in (self.block_size, self.backend, self.schedule):
            widget.observe(self._vary, "value")
        self.gpu.observe(self._choose_gpu, "value")
        self.block.observe(self._choose_block, "value")
        self.request.observe(self._compute, "value")
        self.box = ipywidgets.HBox(
            [self.block_size, self.backend, self.gpu, self.schedule, self.block, self.request]
        )
        self.box.add_class("kl-controls")

    def display(self) -> None:
        # A widget's own text is its repr, which an export would print.
        display({**self.box._repr_mimebundle_(), "text/plain": ""}, raw=True)

    def close(self) -> None:
        """ipywidgets keeps every widget, and so the copies of the inputs, until it is closed."""
        for widget in (*self.box.children, self.box):
            for part in (widget.layout, getattr(widget, "style", None), widget):
                if part is not None:
                    part.close()
            widget.unobserve_all()

    def _vary(self, change: Any) -> None:
        original, current = self.original, self.view.study
        schedule = None if self.schedule.value == _NO_SCHEDULE else self.schedule.value
        variant = Variant(self.block_size.value, self.backend.value, schedule)
        if variant == Variant.of(original.run):
            study = original.restarted(original.run)
        else:
            study = replace(
                original.restarted(self._try(variant)), sweep=None, changes=variant.describe(original.run)
            )
        study.gpu = current.gpu
        self.view.study = study
        with self.block.hold_trait_notifications():
            self.block.max = study.run.geometry.blocks - 1
        study.block = None if current.block is None else self.block.value
        if change["owner"] is self.schedule:
            self.view.show("result")
        self._screen.finish(self.view)

    def _try(self, variant: Variant) -> Run:
        original = self.original.run
        try:
            return variant.run(original, execute=self._execute)
        except (KraiseError, KeyboardInterrupt) as error:
            same_block = variant.block == original.geometry.block
            run = replace(original, result=None, report=original.report if same_block else None)
            run.why_not_run = (
                f"could not run: {words.clip(' '.join(str(error).split()), 400) or 'interrupted'}"
            )
            return run

    def _choose_gpu(self, change: Any) -> None:
        self.view.study.gpu = change["new"]
        self.view.study.parts.pop("launch", None)
        self._screen.finish(self.view.show("launch"))

    def _choose_block(self, change: Any) -> None:
        self.view.study.block, self.view.study.first_step = change["new"], 0
        self._screen.finish(self.view.show("timeline"))

    def _compute(self, change: Any) -> None:
        if change["new"] == _NOTHING:
            return
        try:
            if change["new"] == MORE_STEPS:
                self.view.next_steps()
            else:
                self.view.show(self._requests[change["new"]])
        except KeyboardInterrupt:
            pass  # Redrawing offers the part again.
        self._screen.finish(self.view)
        self.request.value = _NOTHING


def _appearance(width: str) -> dict[str, Any]:
    return {"style": {"description_width": "initial"}, "layout": {"width": width}}


def _menu(description: str, options: Any, value: Any, width: str = "max-content") -> Any:
    return ipywidgets.Dropdown(options=options, value=value, description=description, **_appearance(width))
