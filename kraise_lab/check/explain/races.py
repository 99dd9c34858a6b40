"""Findings about races: the two threads, and which races have one cause."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from kraise_lab.check.advice.races import accesses_of, advise, both_store, lines_of, overlap_of
from kraise_lab.check.explain.ranking import Draft
from kraise_lab.check.races import Past, Race
from kraise_lab.check.report import Finding, Label
from kraise_lab.check.witness import RaceWitness, Relation, Site, Touch, action_of
from kraise_lab.check.words import VERBS, Words, during, iterations_of, with_other_lines
from kraise_lab.ir import ops

_RELATIONS: tuple[Relation, ...] = ("same-warp", "same-block", "different-blocks")


def explain(words: Words, races: Sequence[Race]) -> list[Draft]:
    """A finding for each cause. A warning is dropped where its lines have a real race."""
    errors = [race for race in races if race.kind == "race"]
    racing_lines = {lines_of(race) for race in errors}
    racing = {op for race in errors for op in accesses_of(race)}
    # Writes that happen to agree are part of a real race on their lines: they show a contended element.
    kept = [
        replace(race, kind="race") if both_store(race) and lines_of(race) in racing_lines else race
        for race in races
    ]
    kept = [race for race in kept if race.kind == "race" or racing.isdisjoint(accesses_of(race))]
    return [_draft(words, cluster, errors) for cluster in _clusters(words, kept)]


def _clusters(words: Words, races: Sequence[Race]) -> list[list[Race]]:
    """Races that share a line have one cause, unless a barrier could cure only some of them."""
    across = {lines_of(race) for race in races if race.distance == 2}
    clusters: list[tuple[set[Hashable], list[Race]]] = []
    for race in races:
        keys: set[Hashable] = {(race.kind, lines_of(race) in across, line) for line in lines_of(race)}
        if overlap_of(words, race):
            keys.add((race.kind, frozenset((race.first.buffer, race.second.buffer))))
        touching = [cluster for cluster in clusters if cluster[0] & keys]
        clusters = [cluster for cluster in clusters if not cluster[0] & keys]
        members = [member for _, others in touching for member in others]
        clusters.append((keys.union(*(other for other, _ in touching)), [*members, race]))
    return [members for _, members in clusters]


def _draft(words: Words, cluster: Sequence[Race], errors: Sequence[Race]) -> Draft:
    blamed = tuple(dict.fromkeys(op for race in cluster for op in accesses_of(race)))
    witnesses = [race for race in cluster if race in errors] or cluster
    race = min(
        witnesses, key=lambda race: (-race.distance, race.time, not isinstance(race.first.op, ops.Load))
    )
    finding = with_other_lines(_finding(words, race, cluster), blamed, "this races too")
    return Draft(finding, min(race.time for race in cluster), blamed)


def _finding(words: Words, race: Race, cluster: Sequence[Race]) -> Finding:
    first, second = _touch(words, race.first, race.byte), _touch(words, race.second, race.byte)
    advice = advise(words, race, cluster)
    if race.distance < 2:
        a, b = words.thread_name(first.site.thread.rank), words.thread_name(second.site.thread.rank)
        place = f"in {first.site.thread.name.partition(' of ')[2]}, "
    else:
        a, b, place = first.site.thread.name, second.site.thread.name, ""
    same = first.element == second.element
    also = "also " if same and first.action == second.action else ""
    message = (
        f"{place}{a} {VERBS[first.action]} {words.show(first.element)} and {b} {also}{VERBS[second.action]} "
        f"{'it' if same else f'the same bytes as {words.show(second.element)}'}, in either order"
    )
    message += {
        "same-value-race": "; both store the same value",
        "stale-read": "; the read may be stale",
    }.get(race.kind, "")
    labels = tuple(
        Label(t.site.span, f"{name} {VERBS[t.action]} {words.show(t.element)}{during(t.site.iterations)}")
        for name, t in ((a, first), (b, second))
    )
    notes = (*advice.notes, f"nothing orders them: {advice.reason}")
    witness = RaceWitness(first, second, _RELATIONS[race.distance], advice.reason)
    count = sum(member.count for member in cluster)
    return Finding(race.kind, message, advice.hint, labels, witness, count, notes, remedies=advice.remedies)


def _touch(words: Words, past: Past, byte: int) -> Touch:
    place = words.setup.places.get(past.buffer)
    site = Site(
        past.op.span.user, words.thread(*words.locate(past.thread)), iterations_of(past.op, past.trip)
    )
    return Touch(
        site, action_of(past.op), words.element(past.op, past.buffer, byte - (place.start if place else 0))
    )
