"""Picks from helpers.cuh the definitions that a kernel needs."""

from __future__ import annotations

import re
from functools import cache
from importlib import resources


def identifiers(code: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", re.sub(r"//.*", "", code)))


@cache
def _definitions() -> list[tuple[set[str], str]]:
    text = resources.files(__package__).joinpath("helpers.cuh").read_text(encoding="utf-8")
    found = []
    for definition in text.strip().split("\n\n")[1:]:
        heading, code = definition.split("\n", 1)
        names, _, remark = heading.partition(":")
        found.append((identifiers(names.removeprefix("//")), definition if remark else code))
    return found


def helpers_for(used: set[str]) -> list[str]:
    used, chosen = set(used), []
    for names, code in reversed(_definitions()):
        if names & used:
            used |= identifiers(code)
            chosen.append(code)
    return chosen[::-1]
