"""A timeline as the pieces that the page's script asks for. extension/src/view/steps.ts has their types.

A piece is known by its key: its kind and its numbers, with spaces between.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.check.timeline import Event, Selection, State, Timeline, TracedAccess
from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.drawing import shrinking
from kraise_lab.view.drawing.picture import Key, Picture
from kraise_lab.view.drawing.svg import svg
from kraise_lab.view.pictures.cells import WARP, Grid
from kraise_lab.view.stepping import chapters, frames
from kraise_lab.view.stepping.chapters import Chapter
from kraise_lab.view.stepping.fields import Field, Fields
from kraise_lab.view.stepping.lanes import lanes_of, lanes_picture
from kraise_lab.view.stepping.titles import rounds_around, step_title
from kraise_lab.view.stepping.values import PAGE, Values, accesses, runs

Pieces: TypeAlias = dict[str, Any]

DEEDS = 256
"""The accesses in a piece of what one thread does, or of what is done to one element."""
_ROUNDS = 10
_CHAPTERS_KEPT = 3
_TABLE_ALONE = 64
"""A line or a plane of at most so many elements needs no picture beside its numbers."""
_INKS_OF_TABLES = ("read-thin", "write-edge", "absent")
_LEGEND = 560


class Steps:
    def __init__(self, timeline: Timeline, offset: int) -> None:
        self.timeline, self.offset = timeline, offset
        self.fields = Fields(timeline.arrays)
        self._chapters: dict[int, Chapter] = {}

    def layout(self) -> dict[str, Any]:
        dim = self.timeline.block_dim
        fields = [
            {"name": f.name, "pattern": f.pattern, "shape": f.shape, "shared": f.is_shared}
            | {"axes": frames.Planes.of(f.shape).axes}
            for f in self.fields.every
        ]
        absent = runs(np.flatnonzero(~self.timeline.exists))
        count = len(self.timeline.steps)
        return {
            "count": count,
            "block": dim[: words.used_axes(dim)],
            "absent": absent,
            "fields": fields,
            "deeds": DEEDS,
        }

    def pieces(self, key: str) -> Pieces:
        """The piece with this key, and any that are likely to be wanted with it."""
        kind, *numbers = key.split()
        makers: dict[str, Callable[..., Any]] = {
            "values": self._values,
            "flow": self._flow,
            "lanes": self._lanes,
            "thread": self._thread,
            "element": self._element,
        }
        return self._step(*map(int, numbers)) if kind == "step" else {key: makers[kind](*map(int, numbers))}

    def chapter(self, position: int) -> Chapter:
        number = position // chapters.LENGTH
        chapter = self._chapters.pop(number, None) or Chapter(self.timeline, self.fields, number, self.offset)
        self._chapters = dict([*self._chapters.items(), (number, chapter)][-_CHAPTERS_KEPT:])
        return chapter

    def pictures(self, position: int) -> Iterator[Picture]:
        """Of the chapter that a step is in."""
        chapter = self.chapter(position)
        if not self._overview(chapter, position):
            yield replace(chapter.whole(position), name="timeline")
        if chapter.strips:
            yield chapter.flow()[0]
        for position, step in chapter.steps.items():
            if step.exchange and (rounds := rounds_around(self.timeline, position, _ROUNDS))[0] == position:
                yield lanes_picture(
                    self.timeline, rounds, int(step.exchange.threads[0]) // WARP, self.offset
                )[0]
        yield from map(chapter.whole, chapter.positions)

    # A step

    def _step(self, position: int) -> Pieces:
        chapter, pieces = self.chapter(position), {}
        step, cards, known = chapter.steps[position], [], {}
        threads, keys = self._drawing(chapter, position, None)
        for field, card in chapter.cards.items():
            number = self.fields.numbers[field]
            values = known[field] = Values.of(field, step, chapter.touches[position][field])
            drawing, more = self._drawing(chapter, position, field)
            if len(field.shape) <= 2 and field.size <= _TABLE_ALONE and max(field.shape[:-1], default=0) <= 8:
                drawing, more = {}, [key for key in more if key.ink in _INKS_OF_TABLES]
            keys += more
            focus = next(card.regions())[6]
            if len(values.elements):
                page, focus = values.focus // PAGE, int(values.elements[values.focus])
                pieces[f"values {position} {number} {page}"] = values.page(page)
            unused = ["not touched in this step"] * (not len(values.elements) and not step.omitted)
            about = "; ".join([frames.description(field, card), *_extremes(values), *unused])
            starts = values.elements[::PAGE].tolist()
            cards.append({"field": number, "about": about, "focus": focus, "starts": starts, **drawing})
        pieces[f"step {position}"] = {
            "title": step_title(self.timeline, position, self.offset),
            "threads": threads,
            "ended": runs(np.flatnonzero(self.timeline.exists & ~step.alive)),
            "cards": cards,
            "legend": svg(Picture("legend", width=_LEGEND).finish(-6, dict.fromkeys(keys))),
            "remarks": " ".join(chapter.remarks(position)),
            "omits": bool(step.omitted),
            "events": None if step.omitted else accesses(step.events, self.fields, self.offset, known),
            **self._overview(chapter, position),
        }
        return pieces

    def _drawing(
        self, chapter: Chapter, position: int, field: Field | None
    ) -> tuple[dict[str, Any], list[Key]]:
        card = chapter.cards[field] if field else chapter.threads
        picture = Picture("card", width=round(card.width), height=round(card.height))
        keys = chapter.draw(picture, position, field, card)
        return {"svg": svg(picture), "regions": [*card.regions()]}, keys

    def _overview(self, chapter: Chapter, position: int) -> dict[str, Any]:
        """The picture of many steps that goes with this one. That of lanes needs a warp too."""
        if chapter.strips and not chapter.steps[position].exchange:
            return {"overview": f"flow {chapter.positions[0]}"}
        exchanges = {n: step.exchange for n, step in chapter.steps.items() if step.exchange}
        if not exchanges:
            return {}
        nearest = min(exchanges, key=lambda n: (abs(n - position), -n))
        return {
            "overview": f"lanes {rounds_around(self.timeline, nearest, _ROUNDS)[0]}",
            "warp": int(exchanges[nearest].threads[0]) // WARP,
            "exchanges": nearest == position,
        }

    def _flow(self, position: int) -> dict[str, Any]:
        chapter = self.chapter(position)
        fields = {n: self.fields.numbers[strip.field] for n, strip in chapter.strips.items()}
        return _rows(*chapter.flow(), lambda n: chapter.strips[n].first) | {"fields": fields}

    def _lanes(self, position: int, warp: int) -> dict[str, Any]:
        positions = rounds_around(self.timeline, position, _ROUNDS)
        exchanges = {n: exchange for n in positions if (exchange := self.timeline.steps[n].exchange)}
        rounds = {
            n: [
                [lane.number, lane.gives, lane.source, lane.gets, lane.sentence]
                for lane in lanes_of(exchange, warp)
            ]
            for n, exchange in exchanges.items()
        }
        drawn = lanes_picture(self.timeline, positions, warp, self.offset)
        return _rows(*drawn, lambda _: warp * WARP) | {"rounds": rounds}

    # Values and accesses

    def _values(self, position: int, number: int, page: int) -> dict[str, Any]:
        chapter, field = self.chapter(position), self.fields.every[number]
        return Values.of(field, chapter.steps[position], chapter.touches[position][field]).page(page)

    def _selected(self, position: int, page: int, chosen: Callable[[Event], Array]) -> dict[str, Any]:
        selection = Selection(chosen, page * DEEDS, DEEDS)
        self.timeline.select(position, selection)
        return {"events": accesses(selection.events, self.fields, self.offset, {}), "total": selection.total}

    def _thread(self, position: int, rank: int, page: int) -> dict[str, Any]:
        return self._selected(position, page, lambda event: event.threads == rank)

    def _element(self, position: int, number: int, element: int) -> dict[str, Any]:
        field = self.fields.every[number]
        outer, inner = divmod(element, field.starts.size)

        def chosen(event: Event) -> Array:
            if not isinstance(event, TracedAccess) or event.array != field.array.name:
                return np.zeros(0, bool)
            start = field.starts.flat[inner]
            within = start if event.within is None else event.within
            return np.asarray(
                (event.elements == outer) & (start <= within) & (within < start + field.dtype.itemsize)
            )

        return self._selected(position, 0, chosen)


def _extremes(values: Values) -> Iterator[str]:
    """Shades go by rank, so these are told in words."""
    if values.is_shared and values.values.dtype.kind not in "cb":
        held = shrinking.widened(values.values[values.states == State.DEFINED])
        if len(finite := held[np.isfinite(held)]) and finite.min() < finite.max():
            yield "from {} to {}".format(*words.ends(finite.min().item(), finite.max().item()))
        for name, count in (("NaN", np.isnan(held).sum()), ("infinite", np.isinf(held).sum())):
            yield from [f"{count:,} {name}"] * bool(count)


def _rows(picture: Picture, rows: dict[int, Grid], first: Callable[[int], int]) -> dict[str, Any]:
    """``first`` gives the element or the thread that a step's row starts with."""
    regions = {
        n: [*(round(x, 2) for x in g.outline), 1, g.columns, first(n), g.columns, 1] for n, g in rows.items()
    }
    return {"svg": svg(picture), "caption": picture.caption.replace("`", ""), "rows": regions}
