"""The IR panel's walk from threads to tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Block, Fold, Paragraph, Rewritten, Stair, Stairs
from kraise_lab.view.panes import LONGEST_SAVED_LINE, step_pane
from kraise_lab.view.source import tokens_by_line

if TYPE_CHECKING:
    from kraise_lab.raising.steps import Rewrite, Step

_MOST_STEPS = 40
_MOST_LINES = 80
_MOST_REWRITES = 16


def raising_blocks(steps: Sequence[Step], offset: int, room: float | None) -> list[Block]:
    """With ``room``, as a notebook saves it."""
    most_steps, most_lines, most_rewrites = (
        None if room is None else max(1, int(usual * room))
        for usual in (_MOST_STEPS, _MOST_LINES, _MOST_REWRITES)
    )
    ends = {step.name: number for number, step in enumerate(steps)}
    kept = sorted({*ends.values(), *range(len(steps))[:most_steps]})
    stairs: list[Stair] = []
    for number in kept:
        step = steps[number]
        blocks: list[Block] = [Paragraph(step.text)] * bool(step.text)
        blocks += [step_pane(step, offset, most_lines), *_rewrites(step.rewrites, offset, most_rewrites)]
        title = f"Step {number + 1} of {len(steps)}. {step.title(offset)}"
        is_first = not stairs or steps[number - 1].name != step.name
        stairs.append(Stair(step.name, title, step.purpose * is_first, step.line, blocks))
    cut = f"This saved form leaves out {words.count(len(steps) - len(kept), 'step')}."
    return [Stairs(stairs), *[Paragraph(cut, "muted")] * (len(kept) < len(steps))]


def _rewrites(rewrites: Sequence[Rewrite], offset: int, most: int | None) -> Iterator[Block]:
    ordered = sorted(rewrites, key=lambda rewrite: rewrite.minor)
    blocks = [(rewrite.minor, _rewritten(rewrite, offset, most is not None)) for rewrite in ordered[:most]]
    yield from (block for is_minor, block in blocks if not is_minor)
    if minor := [block for is_minor, block in blocks if is_minor]:
        yield Fold(f"{words.count(len(minor), 'small rewrite')}, as of index arithmetic", minor)
    if len(blocks) < len(rewrites):
        yield Paragraph(
            f"This saved form leaves out {words.count(len(rewrites) - len(blocks), 'rule')}.", "muted"
        )


def _rewritten(rewrite: Rewrite, offset: int, is_saved: bool) -> Rewritten:
    examples = []
    for sides in rewrite.examples[: 1 if is_saved else None]:
        texts = [words.clip(text, LONGEST_SAVED_LINE) if is_saved else text for text in sides]
        before, after = tokens_by_line("\n".join(texts), "tensor")
        examples.append((before, after))
    place = [f"line {rewrite.line + offset}"] if rewrite.line else []
    where = ", ".join(place + [f"{rewrite.times:,} times"] * (rewrite.times > 1))
    return Rewritten(
        rewrite.rule[0].upper() + rewrite.rule[1:], where, rewrite.meaning, rewrite.line, examples
    )
