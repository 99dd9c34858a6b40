"""The origin of an element of a run's result, with what seems to be missing from it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from kraise_lab.check.provenance.origin import Flow, Origin, elements_name, unusual_use
from kraise_lab.ir import Array
from kraise_lab.view import words
from kraise_lab.view.drawing import shrinking
from kraise_lab.view.focus import Element
from kraise_lab.view.run import Run
from kraise_lab.view.series import Series, series_of

_FEWEST_WITH_GAPS = 7
_LARGEST_STENCIL = 1024
_FARTHEST = 4
_MOST_AXES = 4
_NEARER = 50


@dataclass(frozen=True, eq=False, repr=False)
class Traced(Origin):
    neighbour: str = ""
    """For a wrong element, the nearest that is right."""
    lacking: Mapping[str, Array] = field(default_factory=dict)
    """What would flow in too, if it had that neighbour's pattern, which gives the expected value."""
    is_right: bool = False
    """Whether it is as expected. Nothing is then missing from it, however it looks."""

    @cached_property
    def gaps(self) -> dict[str, Array]:
        """Right kernels have them too, so they are only described."""
        return {
            name: flow.indices[:0] if self.is_right or name in self.lacking else _gaps_in(flow)
            for name, flow in self.flows.items()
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
    own, compared = _origin(run, *element), _compared(run, element[0])
    place = np.array(np.unravel_index(own.index, own.shape), int)
    wrong = [series.wrong for series in compared if series.wrong is not None]
    if not any(mask[tuple(place)] for mask in wrong):
        return replace(own, is_right=bool(compared))
    has_stencil = not own.incomplete and any(_is_stencil(own, flow) for flow in own.flows.values())
    if not has_stencil or (step := _step_to_a_right_one(wrong, place, own.shape)) is None:
        return own
    # With the inputs moved under it, the neighbour computes this element. That must give what was expected.
    flat = int(np.ravel_multi_index(tuple(place + step), own.shape))
    other = _origin(run, element[0], flat, _moved(run.inputs.values, own.shape, step))
    if other.incomplete or not _mends(other.value, compared, tuple(place)):
        return own
    lacking: dict[str, Array] = {}
    for name, flow in own.flows.items():
        if _is_stencil(own, flow) and _is_stencil(other, other.flows[name]):
            extra = _lacking(flow, other.flows[name], step)
            lacking |= {name: extra} if len(extra) else {}
    return replace(own, neighbour=words.element(own.of, own.shape, flat), lacking=lacking)


def _lacking(own: Flow, other: Flow, step: Array) -> Array:
    """Nothing, unless most of one pattern is in the other, and neither reads a fixed element."""
    places = np.transpose(np.unravel_index(other.indices, own.shape)) - step
    moved = np.ravel_multi_index(tuple(places[((places >= 0) & (places < own.shape)).all(1)].T), own.shape)
    surplus = np.setdiff1d(own.indices, moved)
    if 2 * len(surplus) > len(own.indices) or np.isin(surplus, other.indices).any():
        return surplus[:0]
    return np.setdiff1d(moved, own.indices)


def _origin(run: Run, position: int, flat: int, values: Sequence[Any] | None = None) -> Traced:
    with run.inputs.lent(values) as args:
        found = run.launch.origin(*args, of=run.inputs.names[position], index=flat, schedule=run.schedule)
    given, facts = run.inputs.values[position].dtype, {f.name: getattr(found, f.name) for f in fields(found)}
    if given.kind in "SU":  # The simulator sees a string as its characters.
        facts["value"] = np.frombuffer(found.value.tobytes(), given.newbyteorder("="))[0]
    return Traced(**facts)


def _moved(values: Sequence[Any], shape: tuple[int, ...], step: Array) -> list[Any]:
    """The arguments, with each array of this shape moved by the step. Zeros come in at the edge."""
    target, source = (
        tuple(slice(max(n, 0), extent + min(n, 0)) for n, extent in zip(way, shape, strict=True))
        for way in (step, -step)
    )
    made: dict[int, Array] = {}
    for value in values:
        if isinstance(value, np.ndarray) and value.shape == shape:
            made.setdefault(id(value), np.zeros_like(value))[target] = value[source]
    return [made.get(id(value), value) for value in values]


def _mends(value: Any, compared: Sequence[Series], place: tuple[int, ...]) -> bool:
    """Whether it is far nearer to the expected value than what the run gave."""
    parts = [part for _, each in shrinking.fields(np.array([value])) for _, part in shrinking.channels(each)]
    expected = [series.expected[place] for series in compared if series.expected is not None]
    if len(expected) != len(parts) or parts[0].dtype.kind in "SU":
        return False
    wanted, actual = np.array(expected, float), np.array([series.values[place] for series in compared], float)
    with np.errstate(all="ignore"):
        error = np.where(np.isfinite(actual), actual - wanted, wanted)
        return bool(_NEARER * np.abs(np.concatenate(parts) - wanted).max() <= np.abs(error).max())


def _is_stencil(origin: Origin, flow: Flow) -> bool:
    return (
        flow.shape == origin.shape
        and 0 < len(flow.shape) <= _MOST_AXES
        and 0 < len(flow.indices) <= _LARGEST_STENCIL
    )


def _compared(run: Run, position: int) -> list[Series]:
    """An output's fields, if all of it was compared."""
    if run.result is None:
        return []
    values, pairs = run.result.values, zip(run.expectations, run.result.comparisons, strict=True)
    whole = [found for expectation, found in pairs if expectation.of_whole(values, position) is not None]
    if not whole or any(not found.ok and found.wrong_mask is None for found in whole):
        return []
    return series_of(run, "", values, position)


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
