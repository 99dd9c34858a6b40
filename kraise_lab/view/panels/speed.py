"""The Launch panel's estimate of GPU time and its profile, each beside that of the launch in ``--like``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from kraise_lab.view import words
from kraise_lab.view.document import Block, Cell, Figure, Heading, Paragraph, Row, Table
from kraise_lab.view.panels.asking import missing, share
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check.estimating import Estimate
    from kraise_lab.check.profile import LineProfile, Profile

_MOST_LINES = 60


def speed_blocks(study: Study, room: float) -> list[Block]:
    offset = study.numbering.offset
    estimate = missing(study, "estimate", "Says how long a GPU would take, and what would limit it.")
    if not estimate:
        others, failures = _other(study, "estimate")
        estimate = [*_estimate(study.parts["estimate"], others, offset), *failures]
    profile = missing(study, "profile", "Counts sectors, bank conflicts, contention and divergence.")
    if not profile:
        others, failures = _other(study, "profile")
        profile = [*_profile(study.parts["profile"], offset, share(_MOST_LINES, room)), *failures]
        profile += [_comparison(*study.parts["profile"].beside(other)) for other in others]
    return estimate + profile


def _other(study: Study, part: str) -> tuple[list[Any], list[Block]]:
    other = study.of_like(part)
    if isinstance(other, str):
        return [], [Paragraph(words.clip(other, 600), "warning", f"The other launch has no {part}:")]
    return [other] * (other is not None), []


def _comparison(header: Sequence[str], *rows: Sequence[str], caption: str = "") -> Table:
    def cells(texts: Sequence[str]) -> list[Cell]:
        return [Cell(texts[0]), *(Cell(words.clip(text, 32), form="number") for text in texts[1:])]

    return Table(cells(header), [Row(cells(row)) for row in rows], caption)


def _estimate(estimate: Estimate, others: Sequence[Estimate], offset: int) -> Iterator[Block]:
    from kraise_lab.check.estimating import MEANINGS
    from kraise_lab.view.pictures.roofline import limits_picture, roofline_picture

    both = estimate.beside(*others)
    yield Heading(f"Estimated time on the {estimate.gpu}")
    yield Paragraph(
        f"It would be limited by {estimate.limiter}: {MEANINGS[estimate.limiter]}.",
        lead=f"{'' if estimate.incomplete else 'About '}{estimate.time}.",
    )
    if others:
        yield Paragraph(f"{both.summary}.")
    yield from (Paragraph(words.sentence(caution), "warning") for caution in both.cautions(offset)[:6])
    yield Figure(limits_picture(both.estimates, both.names))
    yield Figure(roofline_picture(both.estimates, both.names))
    caption = "This is an estimate from counts, and no GPU ran it. Most are right to within a factor of two."
    sampled = words.sentence(str(estimate.sampling))
    yield _comparison(["", *both.names], *both.rows, caption=f"{caption} {sampled}".strip())


def _profile(profile: Profile, offset: int, most: int) -> Iterator[Block]:
    yield Heading("Memory and lanes, line by line")
    lines = [
        line
        for line in profile.lines
        if line.requests or line.shared_requests or line.active_lanes < 32 or line.total.divergent_branches
    ]
    if profile.incomplete:
        yield Paragraph(words.sentence(profile.incomplete), "warning", "These counts are not whole.")
    yield from (Paragraph(words.sentence(text), "warning") for text in profile.sampling.cautions(offset)[:6])
    lines, rest = lines[:most], len(lines[most:])
    if not lines:
        counted = "In the blocks that were counted, no" if profile.blocks_profiled < profile.blocks else "No"
        yield Paragraph(f"{counted} line touches global or shared memory, and every lane is active.")
        return
    total = profile.total
    extras = {
        "collisions": "A collision is an atomic that waits for another lane of its warp."
        * bool(total.collisions),
        "divergent": "A divergent branch is one at which a warp splits." * bool(total.divergent_branches),
    }
    extras = {title: meaning for title, meaning in extras.items() if meaning}
    numbers = ("sectors", "ideal", "bank conflicts", "active lanes", *extras)
    counted = f"Counted over {profile.blocks:,} of {words.count(profile.blocks, 'block')}."
    scope = f"For the whole launch, {profile.sampling}." if str(profile.sampling) else counted
    yield Table(
        [Cell("line", form="index"), Cell(""), *(Cell(name, form="number") for name in numbers)],
        [_row(line, offset, list(extras)) for line in lines],
        " ".join(
            [
                f"{scope} A sector is 32 bytes of global memory.",
                "A bank conflict is one more pass over shared memory than a warp's request needs.",
                *extras.values(),
            ]
        ),
    )
    if rest:
        yield Paragraph(f"`launch.profile(...)` lists {words.count(rest, 'more line')}.", "muted")
    yield Paragraph(f"{total}.", lead="In all:")
    for line in lines:
        if line.advice:
            yield Paragraph(words.clip(words.sentence(line.advice), 600), lead=f"Line {line.line + offset}:")


def _row(line: LineProfile, offset: int, extras: Sequence[str]) -> Row:
    total = line.total
    waste = total.sectors / max(total.ideal_sectors, 1)
    sectors = f"({waste:.3g}\N{MULTIPLICATION SIGN}) " * (waste >= 1.5) + f"{total.sectors:,}"
    conflicts = f"({line.worst_conflict}-way) " * bool(total.bank_conflicts) + f"{total.bank_conflicts:,}"
    more = {"collisions": total.collisions, "divergent": total.divergent_branches}
    return Row(
        [
            Cell(str(line.line + offset), form="index"),
            Cell(words.clip(line.text.strip(), 44), form="text"),
            Cell(sectors * bool(line.requests), "error" if waste >= 1.5 else "", "number"),
            Cell(f"{total.ideal_sectors:,}" * bool(line.requests), form="number"),
            Cell(conflicts * bool(line.shared_requests), "error" if total.bank_conflicts else "", "number"),
            Cell(
                f"{words.short_of(line.active_lanes, 32, int(line.active_lanes % 1 > 0))} / 32", form="number"
            ),
            *(Cell(f"{more[title]:,}" * bool(more[title]), form="number") for title in extras),
        ]
    )
