"""The origin of an element of a run's result, with what seems to be missing from it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from kraise_lab.check.provenance.origin import Flow, Origin, elements_name, unusual_use
from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.focus import Element
from kraise_lab.view.run import Run
from kraise_lab.view.series import series_of

_FEWEST_WITH_GAPS = 7
_LARGEST_STENCIL = 1024
_FARTHEST = 4
_MOST_AXES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Traced(Origin):
    neighbour: str = ""
    """For a wrong element, the nearest that is right."""
    lacking: Mapping[str, Array] = field(default_factory=dict)
    """What would flow in too, if it had that neighbour's pattern."""
    is_right: bool = False
    """Whether it is as expected. Nothing is then missing from it, however it looks."""

    @cached_property
    def gaps(self) -> dict[str, Array]:
        return {
            name: flow.indices[:0] if self.is_right else _gaps_in(flow) for name, flow in self.flows.items()
        }

    def sentence(self, name: str) -> str:
        """What one array gives it."""
        flow, gaps, texts = self.flows[name], self.gaps[name], []
        if count := len(flow.indices):
            whole = np.sort(np.concatenate([flow.indices, gaps])) if len(gaps) else flow.indices
            text = f"From {self._named(name, whole)}" + " before the launch" * (name == self.of)
            text += f" without {self._named(name, gaps)}" if len(gaps) else ""
            texts.append(f"{text}{f': {count:,} elements' * (count > 1)}{unusual_use(name, flow, '`')}.")
        if name in self.lacking:
            texts.append(self._contrast(name))
        if len(flow.steering):
            texts.append(f"An address or a branch on the way depends on {self._named(name, flow.steering)}.")
        return " ".join(texts)

    def format(self, line_offset: int = 0) -> str:
        gaps = [f"without {self._named(name, found)}" for name, found in self.gaps.items() if len(found)]
        remarks = "\n".join([*gaps, *map(self._contrast, self.lacking)]).replace("`", "")
        return f"{super().format(line_offset)}\n{remarks}".rstrip()

    def _contrast(self, name: str) -> str:
        lacking = self._named(name, self.lacking[name])
        return f"`{self.neighbour}` is right, and its pattern would also take in {lacking} here."

    def _named(self, name: str, indices: Array) -> str:
        return f"`{words.clip(elements_name(name, indices, self.flows[name].shape), 200)}`"


def traced_back(run: Run, element: Element) -> Traced:
    own = _origin(run, *element)
    place, wrong = np.array(np.unravel_index(own.index, own.shape), int), _wrong(run, element[0])
    if wrong is None or not any(mask[tuple(place)] for mask in wrong):
        return replace(own, is_right=wrong is not None)
    has_stencil = not own.incomplete and any(_is_stencil(own, flow) for flow in own.flows.values())
    if not has_stencil or (step := _step_to_a_right_one(wrong, place, own.shape)) is None:
        return own
    other = _origin(run, element[0], int(np.ravel_multi_index(tuple(place + step), own.shape)))
    lacking = {}
    for name, flow in own.flows.items():
        if _is_stencil(own, flow) and _is_stencil(other, other.flows[name]):
            moved = np.transpose(np.unravel_index(other.flows[name].indices, own.shape)) - step
            moved = moved[((moved >= 0) & (moved < own.shape)).all(1)]
            extra = np.setdiff1d(np.ravel_multi_index(tuple(moved.T), own.shape), flow.indices)
            # Only if its own are a large part of that pattern. Anything else is no stencil.
            if len(moved) - len(extra) == len(flow.indices) and 0 < len(extra) <= 2 * len(flow.indices):
                lacking[name] = extra
    return replace(own, neighbour=words.element(other.of, other.shape, other.index), lacking=lacking)


def _origin(run: Run, position: int, flat: int) -> Traced:
    with run.inputs.lent() as args:
        found = run.launch.origin(*args, of=run.inputs.names[position], index=flat, schedule=run.schedule)
    given, facts = run.inputs.values[position].dtype, {f.name: getattr(found, f.name) for f in fields(found)}
    if given.kind in "SU":  # The simulator sees a string as its characters.
        facts["value"] = np.frombuffer(found.value.tobytes(), given.newbyteorder("="))[0]
    return Traced(**facts)


def _is_stencil(origin: Origin, flow: Flow) -> bool:
    return (
        flow.shape == origin.shape
        and 0 < len(flow.shape) <= _MOST_AXES
        and 0 < len(flow.indices) <= _LARGEST_STENCIL
    )


def _wrong(run: Run, position: int) -> list[Array] | None:
    """A mask for each field that is wrong anywhere. None unless the whole array was compared."""
    if run.result is None:
        return None
    values, pairs = run.result.values, zip(run.expectations, run.result.comparisons, strict=True)
    whole = [found for expectation, found in pairs if expectation.of_whole(values, position) is not None]
    if not whole or any(not found.ok and found.wrong_mask is None for found in whole):
        return None
    return [each.wrong for each in series_of(run, "", values, position) if each.wrong is not None]


def _step_to_a_right_one(wrong: list[Array], place: Array, shape: tuple[int, ...]) -> Array | None:
    """Of two that are as near, the inner one is likelier to have the whole pattern."""
    steps = np.array([*itertools.product(range(-_FARTHEST, _FARTHEST + 1), repeat=len(shape))])
    steps = steps[((place + steps >= 0) & (place + steps < shape)).all(1)]
    steps = steps[~np.any([mask[tuple((place + steps).T)] for mask in wrong], 0)]
    order = np.lexsort([np.abs(2 * (place + steps) + 1 - shape).sum(1), np.abs(steps).sum(1)])
    return steps[order[0]] if len(steps) else None


def _gaps_in(flow: Flow) -> Array:
    """The few elements that are missing from what would otherwise be a regular box, or whole rows."""
    if len(flow.indices) < _FEWEST_WITH_GAPS:
        return flow.indices[:0]
    axes = np.unravel_index(flow.indices, flow.shape)
    tight = [range(a.min(), a.max() + 1, int(np.gcd.reduce(a - a.min())) or 1) for a in axes]
    whole = [
        range(extent) if 8 * len(span) >= 7 * extent else span
        for span, extent in zip(tight, flow.shape, strict=True)
    ]
    for box in (whole, tight):
        if 3 * math.prod(map(len, box)) <= 4 * len(flow.indices):
            is_missing = np.ones([*map(len, box)], bool)
            is_missing[tuple((a - span.start) // span.step for a, span in zip(axes, box, strict=True))] = (
                False
            )
            found = [n * span.step + span.start for n, span in zip(is_missing.nonzero(), box, strict=True)]
            return np.asarray(np.ravel_multi_index(found, flow.shape))
    return flow.indices[:0]
