"""A watch as pages of steps and of values across the block, for the script of the Debug panel."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from kraise_lab.check.watch import UNASSIGNED, UNDEFINED, Pointer, Step, Variable, Watch
from kraise_lab.check.watching.across import ABSENT
from kraise_lab.check.watching.quoting import quoted
from kraise_lab.errors import LaunchError, Source
from kraise_lab.view import words
from kraise_lab.view.pictures.cells import WARP
from kraise_lab.view.source import Numbering
from kraise_lab.view.stepping.saving import Parcel
from kraise_lab.view.stepping.steps import Pieces

STEPS_A_PAGE = 128
_CELLS_A_PAGE = 1 << 14
_MOST_SAVED_PAGES = 32
_MOST_SAVED_CELLS = 1 << 17
_MOST_SAVED_VARIABLES = 12
"""Each takes a simulation of its own."""
_LONGEST_VALUE = 400
_MOST_VARIABLES = 100
_MOST_FAULTS = 100
_CODES = {ABSENT: -1, UNASSIGNED: -2, UNDEFINED: -3}


class Pages:
    def __init__(self, watch: Watch, numbering: Numbering) -> None:
        self.watch, self._numbering = watch, numbering
        self.lines: dict[Source, set[int]] = {numbering.own: set()}
        """Those that the thread runs, or calls from."""
        for span in itertools.chain.from_iterable(own.chain() for own in watch.spans):
            self.lines.setdefault(span.source, set()).add(span.line)
        self._sources = {source: n for n, source in enumerate(self.lines)}
        threads, width = watch.geometry.threads_per_block, watch.geometry.block[0]
        self._frames = min(STEPS_A_PAGE, _CELLS_A_PAGE // threads)
        has_shape = width < threads <= 2 * WARP * width and width <= WARP
        self._columns = width if has_shape else min(threads, WARP if threads > 8 * WARP else WARP // 2)

    def layout(self) -> dict[str, Any]:
        watch, geometry = self.watch, self.watch.geometry
        return {
            "grid": geometry.grid[: words.used_axes(geometry.grid)],
            "block": geometry.block[: words.used_axes(geometry.block)],
            "thread": [watch.block_number, watch.rank],
            "count": len(watch.steps),
            "page": STEPS_A_PAGE,
            "frames": self._frames,
            "columns": self._columns,
            "faults": [step for step in watch.faults if step < len(watch.steps)][:_MOST_FAULTS],
        }

    def piece(self, key: str) -> Any:
        """``steps 3`` is a page of steps, and ``across acc 3`` one of a variable."""
        kind, *variable, page = key.split(" ")
        size = STEPS_A_PAGE if kind == "steps" else self._frames
        positions = range(len(self.watch.steps))[int(page) * size : (int(page) + 1) * size]
        if kind == "steps":
            return [self._step(self.watch.steps[position]) for position in positions]
        return self._across(" ".join(variable), positions)

    def _step(self, step: Step) -> list[Any]:
        """As debug.ts reads it."""
        where = [self._numbering.name(step.span)]
        if calls := step.calls:
            where.append(f"in {step.function}, called from {self._numbering.name(calls[-1])}")
        if iterations := step.iterations:
            where.append(f"iteration {', '.join(f'{iteration.number:,}' for iteration in iterations)}")
        places = [[self._sources[span.source], span.line] for span in (step.span, *calls)]
        rows = [_row(step, variable) for variable in step.variables[-_MOST_VARIABLES:]]
        fault = words.sentence(step.fault) if step.fault else ""
        return [places, " · ".join(where), words.clip(quoted(step.span), 80), fault, rows]

    def _across(self, variable: str, positions: range) -> dict[str, Any]:
        """Each distinct value once, in order, and for each step every thread's place among them."""
        frames = self.watch.frames(variable, positions)
        step, numbers = self.watch.steps[positions[0]], dict[Any, int]()
        # By type and bits, as 0.0 equals -0.0 and 0, and NaN equals nothing.
        keys = [[(type(i), i.tobytes()) if isinstance(i, np.generic) else i for i in f] for f in frames]
        distinct = {
            key: item for ks, f in zip(keys, frames, strict=True) for key, item in zip(ks, f, strict=True)
        }
        values: list[list[str]] = []
        room = 5 if self._columns <= WARP // 2 else 4
        for key, item in sorted(distinct.items(), key=lambda pair: _order(pair[1])):
            numbers[key] = len(values)
            if isinstance(item, np.generic | Pointer) or item not in _CODES:
                values.append([words.clip(step.text_of(item), 60), _brief(item, room)])
            else:
                numbers[key] = _CODES[item]
        return {"values": values, "frames": [[numbers[key] for key in frame] for frame in keys]}

    def saved(self, first: int, variable: str, room: int) -> tuple[str, range]:
        """As many pages as fit round the first step, and which steps those are. ``room`` is in bytes."""
        parcel, count = Parcel(), len(self.watch.steps)
        pages = range(-(-count // STEPS_A_PAGE))
        kept: list[int] = []
        for page in _outwards(pages, first // STEPS_A_PAGE)[: _MOST_SAVED_PAGES if room else 1]:
            if not parcel.add(self._one(f"steps {page}"), room * 2 // 3 if kept else None):
                break
            kept.append(page)
        positions = range(count)[
            min(kept, default=0) * STEPS_A_PAGE : (max(kept, default=0) + 1) * STEPS_A_PAGE
        ]
        with contextlib.suppress(LaunchError):  # The steps stand without them.
            for key in self._saved_frames(positions, first, variable) if room and count else ():
                if not parcel.add(self._one(key), room):
                    break
        return parcel.packed(), positions

    def _one(self, key: str) -> Pieces:
        return {key: self.piece(key)}

    def _saved_frames(self, positions: range, first: int, variable: str) -> Iterator[str]:
        """Those of the chosen variable. If the whole thread is short, those of the others too."""
        pages = range(positions.start // self._frames, -(-positions.stop // self._frames))
        names = [variable] * bool(variable)
        if len(self.watch.steps) <= STEPS_A_PAGE and self.watch.is_quick:
            changed = (
                part for step in self.watch.steps for v in step.variables if v.is_changed for part in v.parts
            )
            names = [
                *dict.fromkeys([*names, *sorted(dict.fromkeys(changed), key=lambda p: not p.isidentifier())])
            ]
        keys = [f"across {name} {page}" for name in names for page in _outwards(pages, first // self._frames)]
        cells = min(self._frames, len(positions)) * self.watch.geometry.threads_per_block
        yield from keys[: min(_MOST_SAVED_VARIABLES, _MOST_SAVED_CELLS // cells)]


def _outwards(pages: range, middle: int) -> list[int]:
    near = range(max(pages.start, middle - _MOST_SAVED_PAGES), min(pages.stop, middle + _MOST_SAVED_PAGES))
    return sorted(near, key=lambda page: (abs(page - middle), page < middle))


def _row(step: Step, variable: Variable) -> list[Any]:
    """Its name, value and type; what it was, if it has changed; and the parts of it, if it has several."""
    name, value, is_changed, before = variable
    text = words.clip(step.text_of(value), _LONGEST_VALUE)
    is_number = isinstance(value, np.generic)
    kind = value.dtype.name if is_number else ""
    if isinstance(value, Pointer) and value.shape and "shape" not in text:
        kind = f"shape {value.shape}"
    was = step.text_of(before()) if is_changed and (is_number or isinstance(value, Pointer)) else text
    was = "" if was in (text, str(UNASSIGNED)) else was
    parts = [part.removeprefix(name) for part in variable.parts[:64]]
    return [name, None if value is UNASSIGNED else text, kind, was if is_changed else None, parts]


def _order(item: Any) -> tuple[bool, Any]:
    if isinstance(item, np.generic):
        return (False, item.item()) if item == item else (False, np.inf)
    return True, (item.array, item.index) if isinstance(item, Pointer) else ("", ())


def _brief(item: Any, room: int) -> str:
    """For a cell."""
    if isinstance(item, Pointer):
        return text if len(text := ",".join(map(str, item.index))) <= room else "…"
    if isinstance(item, np.bool):
        return "TF"[not item]
    return (isinstance(item, np.generic) and words.short_value(item.item(), room)) or "…"
