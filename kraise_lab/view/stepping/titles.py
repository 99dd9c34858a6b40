"""Steps in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from kraise_lab.check.timeline import State, Step, Timeline, TracedExchange
from kraise_lab.view import words
from kraise_lab.view.stepping.fields import Field, Fields, Touch, elements_of

_MOST_ROUNDS = 64
_MOST_STEPS = 120
_MOST_FIELDS = 4
_LONGEST_EXCERPT = 72


def step_title(timeline: Timeline, position: int, offset: int) -> str:
    step = timeline.steps[position]
    counters = ", ".join(f"{words.clip(name, 20)} = {n}" for name, n in list(step.variables.items())[-3:])
    lines = sorted(line + offset for line in (step.barrier_line, *step.other_lines) if line is not None)
    plural = "s" * (len(lines) > 1)
    line = f" on line{plural} {words.listed(lines)}" * bool(lines)
    if step.exchange:
        rounds = rounds_around(timeline, position, _MOST_ROUNDS)
        of = f" of {len(rounds)}" * (len(rounds) < _MOST_ROUNDS and step.exchange.round <= _MOST_ROUNDS)
        what = f"round {step.exchange.round:,}{of}, " * (len(rounds) > 1) + step.exchange.operation
    else:
        following = timeline.steps[position + 1 : position + 2] if step.ended_by == "exchange" else ()
        ending = next((other.exchange.operation for other in following if other.exchange), step.ended_by)
        what = f"up to the {ending}{plural}"
    name = f"Step {position + 1:,} of {len(timeline.steps):,}" + f" ({counters})" * bool(counters)
    threads = words.count(int(timeline.exists.sum()), "thread")
    if step.exchange and step.exchange.is_vote:
        return f"{name}, {what}{line}: {tally(step.exchange)}"
    return f"{name}, {what}{line}: {int(step.active.sum()):,} of {threads} active"


def tally(vote: TracedExchange) -> str:
    ayes, doubts = len(vote.voters(True)), int(vote.undefined_before.sum())
    text = f"true in {ayes:,} of {words.count(len(vote.threads), 'thread')}"
    return text + f", undefined in {doubts:,}" * bool(doubts)


def rounds_around(timeline: Timeline, position: int, most: int) -> range:
    """The exchanges that follow each other are taken ``most`` at a time. These are taken with this one."""
    exchange = timeline.steps[position].exchange
    assert exchange is not None
    first, end = position - (exchange.round - 1) % most, position + 1
    while end < min(first + most, len(timeline.steps)) and timeline.steps[end].exchange:
        end += 1
    return range(first, end)


def excerpt(field: Field, step: Step, touches: Sequence[Touch], length: int) -> str:
    """The values that a step leaves where it writes, or else where it reads: as many as fit, and the last."""
    writes = elements_of(touches, "read")
    elements = np.unique(writes if len(writes) else elements_of(touches))
    if not len(elements):
        return ""
    snapshot, some = field.snapshot(step), [*elements[:-1][: length // 3], elements[-1]]
    values, states = snapshot.values.reshape(-1), snapshot.state.reshape(-1)
    texts = [_brief(values[element]) if states[element] == State.DEFINED else "?" for element in some]
    first, last, gaps = int(elements[0]), int(elements[-1]), np.unique(np.diff(elements))
    if len(field.shape) == 1 and len(gaps) == 1:
        name = field.element([f"{first}:{last + 1}" + f":{gaps[0]}" * int(gaps[0] > 1)])
    else:
        name = field.element(np.unravel_index(first, field.shape))
        name += f" and {len(elements) - 1:,} more" * (len(elements) > 1)
    while len(texts) > 2 and len(f"{name} = {', '.join(texts)}") + 3 > length:
        del texts[-2]
    return f"{name} = {', '.join([*texts[:-1], *['…'] * (len(texts) < len(elements)), texts[-1]])}"


def _brief(value: np.generic) -> str:
    exact = words.value(value).strip("()")
    if len(exact) <= 6 or value.dtype.kind in "iuc" or exact.lstrip("-").isdigit():
        return exact
    # A digit stays after the point, so that no rounded number looks whole.
    digits = 4 if "e" in exact else max(4, exact.lstrip("-").find(".") + 1)
    return f"{float(value.item()):#.{digits}g}"


def step_lines(timeline: Timeline, fields: Fields, position: int, offset: int) -> Iterator[str]:
    """The title, and then some of the step's values."""
    step = timeline.steps[position]
    yield step_title(timeline, position, offset)
    if exchange := step.exchange:
        for verb, values, undefined in (
            ("give", exchange.before, exchange.undefined_before),
            ("get", exchange.after, exchange.undefined_after),
        ):
            texts = [
                "?" if doubt else _brief(value) for value, doubt in zip(values[:6], undefined, strict=False)
            ]
            more = ", …" * (len(values) > len(texts))
            yield f"threads {words.ranges(exchange.threads.tolist(), 2)} {verb} {', '.join(texts)}{more}"
    touched = [(f, touches) for f, touches in fields.in_step(step).items() if f.is_shared and touches]
    for field, touches in touched[:_MOST_FIELDS]:
        yield excerpt(field, step, touches, _LONGEST_EXCERPT)


def timeline_text(timeline: Timeline, offset: int) -> str:
    fields, rest = Fields(timeline.arrays), len(timeline.steps) - _MOST_STEPS
    shown = range(min(len(timeline.steps), _MOST_STEPS))
    steps = ["\n  ".join(step_lines(timeline, fields, position, offset)) for position in shown]
    more = [f"… and {words.count(rest, 'more step')}"] * (rest > 0)
    return "\n".join(
        [f"Block {words.coordinates(timeline.block, timeline.grid)}:", *steps, *more, timeline.incomplete]
    )
