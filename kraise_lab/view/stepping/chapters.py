"""Steps are drawn a chapter at a time, with one layout and one scale of shades."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from kraise_lab.check.timeline import Snapshot, Timeline
from kraise_lab.view import words
from kraise_lab.view.drawing.picture import Key, Picture
from kraise_lab.view.pictures.cells import Grid, Shades
from kraise_lab.view.stepping import frames
from kraise_lab.view.stepping.colours import draw_colours
from kraise_lab.view.stepping.fields import Field, Fields
from kraise_lab.view.stepping.flow import flow_picture
from kraise_lab.view.stepping.frames import Card
from kraise_lab.view.stepping.strips import Strip, strips_of
from kraise_lab.view.stepping.values import Values

LENGTH = 24
_MOST_CARDS = 24


class Chapter:
    def __init__(self, timeline: Timeline, fields: Fields, number: int, offset: int) -> None:
        self._timeline, self._offset = timeline, offset
        self.positions = range(len(timeline.steps))[number * LENGTH : (number + 1) * LENGTH]
        self.steps = {position: timeline.steps[position] for position in self.positions}
        self.touches = {position: fields.in_step(step) for position, step in self.steps.items()}
        self.threads = frames.thread_card(timeline)
        self._uses = {f: sum(len(touches[f]) for touches in self.touches.values()) for f in fields.every}
        used = [field for field in fields.every if field.size and (field.is_shared or self._uses[field])]
        self.cards = {field: self._card(field) for field in used[:_MOST_CARDS]}
        self.left_out = len(used) - len(self.cards)
        self._shades = {
            field: Shades(field.snapshot(step) for step in self.steps.values())
            for field in self.cards
            if field.is_shared
        }

    def _card(self, field: Field) -> Card:
        used = [touch.access.elements for step in self.touches.values() for touch in step[field]]
        return Card.of(field.shape, used, "whole" if field.is_shared else "part")

    @cached_property
    def strips(self) -> dict[int, Strip]:
        """The rows of its flow, if it has one."""
        shared = sorted((field for field in self._shades if self._uses[field]), key=lambda f: -self._uses[f])
        return strips_of(shared, {n: self.touches[n] for n, step in self.steps.items() if not step.exchange})

    def flow(self) -> tuple[Picture, dict[int, Grid]]:
        return flow_picture(self._timeline, self.strips, self.touches, self._offset)

    def draw(self, picture: Picture, position: int, field: Field | None, card: Card) -> list[Key]:
        """The card of a field, or of the threads."""
        step = self.steps[position]
        if field is None:
            return frames.draw_threads(picture, card, self._timeline, step)
        shown: tuple[Shades, Snapshot] | None = None
        if field.is_shared:
            shown = self._shades[field], field.snapshot(step)
        touches = self.touches[position][field]
        if card.colours:
            draw_colours(picture, card, Values.of(field, step, touches))
        return frames.draw_field(picture, card, touches, shown)

    def whole(self, position: int) -> Picture:
        """All of a step's cards in one picture."""
        caption = f"The threads of the block in step {position + 1}, and the memory that they touch."
        picture = Picture(f"timeline-step-{position + 1}", " ".join([caption, *self.remarks(position)]))
        titles = [f"{field.name}: {frames.description(field, card)}" for field, card in self.cards.items()]
        cards, bottom = frames.shelve(picture, [self.threads, *self.cards.values()], ["threads", *titles])
        pairs = zip([None, *self.cards], cards, strict=True)
        return picture.finish(
            bottom, dict.fromkeys(key for pair in pairs for key in self.draw(picture, position, *pair))
        )

    def remarks(self, position: int) -> Sequence[str]:
        step, remarks = self.steps[position], []
        if self.left_out:
            remarks.append(f"{words.count(self.left_out, 'more array is', 'more arrays are')} not drawn.")
        if step.omitted:
            total = len(step.events) + step.omitted
            remarks.append(f"Only {len(step.events):,} of this step's {total:,} accesses are marked.")
        return remarks
