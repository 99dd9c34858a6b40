"""The values and the accesses of a step, in the compact form that the page's script reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kraise_lab.check.timeline import Event, Refusal, State, Step
from kraise_lab.ir import Array
from kraise_lab.simulate.values import run_starts
from kraise_lab.view import words
from kraise_lab.view.stepping.fields import Field, Fields, Touch, elements_of, texts_of

PAGE = 2048
"""The elements in a piece of values."""
_MOST_TOUCHES = 70_000
_MOST_TEXTS = 4_200


@dataclass(frozen=True, eq=False)
class Values:
    """What a step leaves in a field: in all of a shared one, and in what it touches of any other."""

    elements: Array
    values: Array
    states: Array
    marks: Array
    """1 where the step reads, plus 2 where it writes."""
    is_shared: bool
    unknown: str
    """What is said of an element whose state is ``FOREIGN``."""

    @classmethod
    def of(cls, field: Field, step: Step, touches: Sequence[Touch]) -> Values:
        elements = np.arange(field.size) if field.is_shared else np.unique(elements_of(touches))
        values, (states, marks) = np.zeros(len(elements), field.dtype), np.zeros((2, len(elements)), np.uint8)
        for touch in touches:
            access = touch.access
            places = access.elements if field.is_shared else elements.searchsorted(access.elements)
            marks[places] |= {"read": 1, "write": 2, "atomic": 3}[access.kind]
            if touch.part:
                states[places] = State.FOREIGN
            elif not field.is_shared:
                values[places] = access.values if access.after is None else access.after
                states[places] = State.DEFINED + (0 if access.undefined is None else access.undefined)
        unknown = "used as another type" if field.is_shared else "touched in part"
        if not field.is_shared and field.array.name in step.lost_writes:
            states[:], unknown = State.FOREIGN, "written too often to keep"
        if field.is_shared:
            snapshot = field.snapshot(step)
            values, states = snapshot.values.reshape(-1), snapshot.state.reshape(-1)
        return cls(elements, values, states, marks, field.is_shared, unknown)

    @property
    def focus(self) -> int:
        """The position of the first element that is written, or else of the first that is read."""
        return int(np.minimum(self.marks, 2).argmax())

    def page(self, number: int) -> dict[str, Any]:
        part = slice(number * PAGE, (number + 1) * PAGE)
        states = self.states[part]
        texts = np.array(texts_of(self.values[part], states == State.UNDEFINED), object)
        texts[states == State.UNWRITTEN] = "never written"
        texts[states == State.FOREIGN] = self.unknown
        marks = (self.marks[part] + ord("0")).tobytes().decode()
        return {"elements": runs(self.elements[part]), "texts": [*texts], "marks": marks}

    def tell(self, touch: Touch) -> bool:
        """Whether an access's values are just these."""
        access = touch.access
        if touch.part or access.after is not None or access.undefined is not None:
            return False
        places = access.elements if self.is_shared else self.elements.searchsorted(access.elements)
        is_defined = bool((self.states[places] == State.DEFINED).all())
        return is_defined and self.values[places].tobytes() == access.values.tobytes()


def accesses(
    events: Sequence[Event], fields: Fields, offset: int, known: Mapping[Field, Values]
) -> list[dict[str, Any]] | None:
    """None if they are too many for one piece. Values that are ``known`` are left out."""
    if sum(len(event.threads) for event in events) > _MOST_TOUCHES:
        return None
    found, room = [], _MOST_TEXTS
    for event in events:
        for item in [event] if isinstance(event, Refusal) else fields.touches(event):
            if isinstance(item, Refusal):
                entry = _refused(item, fields)
            else:
                entry = _touched(item, fields, item.field in known and known[item.field].tell(item))
            room -= len(entry.get("texts") or entry.get("names") or ())
            if room < 0:
                return None
            found.append({"line": (event.line or 0) + offset, **entry})
    return found


def _touched(touch: Touch, fields: Fields, is_known: bool) -> dict[str, Any]:
    access = touch.access
    entry: dict[str, Any] = {
        "verb": f"atomic {access.operation}" if access.operation else f"{access.kind}s",
        "threads": runs(access.threads),
        "field": fields.numbers[touch.field],
        "elements": runs(access.elements),
    }
    if touch.part:
        entry["part"] = touch.part
    if access.after is not None:
        pairs = zip(texts_of(access.values), texts_of(access.after, access.undefined), strict=True)
        entry["texts"] = [f"{before} → {after}" for before, after in pairs]
    elif not is_known:
        entry["texts"] = texts_of(access.values, access.undefined)
    return entry


def _refused(refusal: Refusal, fields: Fields) -> dict[str, Any]:
    name, verb = words.clip(refusal.array, 40), "update" if refusal.kind == "atomic" else refusal.kind
    is_flat = any(field.array.name == refusal.array and len(field.array.shape) == 1 for field in fields.every)
    form = "[{}]" if is_flat else " at {}"
    places = [""] * len(refusal.threads) if refusal.indices is None else [*map(form.format, refusal.indices)]
    names = [f"{name}{place}: {refusal.problem}" for place in places]
    return {"verb": f"fails to {verb}", "threads": runs(refusal.threads), "names": names}


def runs(numbers: Array) -> list[int]:
    """Each number less the one before it, as pairs of a difference and how often it comes."""
    differences = np.diff(numbers, prepend=0)
    starts = run_starts(differences)
    return [*np.stack([differences[starts], np.diff(starts, append=len(numbers))], 1).ravel().tolist()]
