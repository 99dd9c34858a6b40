"""The flags that follow a launch."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kraise_lab import backends
from kraise_lab.errors import LaunchError
from kraise_lab.hardware.gpus import GPUS, find_gpu
from kraise_lab.notebook import scanning
from kraise_lab.runtime.defaults import CHECK_WORDS
from kraise_lab.view.names import PANELS, parts


@dataclass(frozen=True)
class Flag:
    example: str = ""
    """Empty if the flag takes no value."""
    choices: Callable[[], Collection[str]] | None = None
    repeatable: bool = False
    needs_launch: bool = True


FLAGS = {
    "--backend": Flag("cpu", backends.choices, needs_launch=False),
    "--ndrange": Flag("x.size"),
    "--block": Flag("128"),
    "--expect": Flag('"y=x**2"', repeatable=True),
    "--like": Flag('"naive[4, 32](y, x)"'),
    "--sweep": Flag("n=1:200"),
    "--gpu": Flag("T4", lambda: [name.replace(" ", "") for name in GPUS], needs_launch=False),
    "--show": Flag("timeline", lambda: {**PANELS, **parts()}, repeatable=True),
    "--thread": Flag('"5 of 2"'),
    "--origin": Flag('"y[3]"'),
    "--lang": Flag("cuda", lambda: ("python", "cuda"), needs_launch=False),
    "-D": Flag("TILE=16", repeatable=True, needs_launch=False),
    "--no-run": Flag(needs_launch=False),
    "--check": Flag("warn", lambda: CHECK_WORDS, needs_launch=False),
    "--no-check": Flag(needs_launch=False),
    "--strict": Flag(needs_launch=False),
}

_KNOWN = rf"(?<!\S)(?:({'|'.join(FLAGS)})(?:=|(?!\S))|(-D)(?=[^\W\d]\w*(?:=|(?!\S))))"


def parse_flags(text: str) -> dict[str, list[str]]:
    """The values of each flag that was given. One that takes no value has an empty one."""
    found = list(scanning.find(_KNOWN, text))
    ends = [*(match.start() for match in found), len(text)]
    if stray := text[: ends[0]].strip():
        refuse_unknown_flag(stray)
        raise LaunchError(f"`{stray[:40]}` is neither part of the launch nor a flag", hint="see %%gpukernel?")
    values: dict[str, list[str]] = {}
    for match, end in zip(found, ends[1:], strict=True):
        name = match[1] or match[2]
        if name in values and not FLAGS[name].repeatable:
            raise LaunchError(f"{name} is given twice")
        values.setdefault(name, []).append(_value(name, text[match.end() : end].strip()))
    return values


def refuse_unknown_flag(text: str) -> None:
    """A mistyped flag ends up in the value before it, so this is asked whenever a value makes no sense."""
    for match in scanning.find(r"(?<!\S)--[a-zA-Z][\w-]*", text):
        # Without the dashes, which all flags have in common.
        names = {name.lstrip("-"): name for name in FLAGS}
        close = difflib.get_close_matches(match[0].lower().lstrip("-"), names, n=1)
        every = f"the flags are {', '.join(FLAGS)}; %%gpukernel? describes them"
        advice = f"did you mean {names[close[0]]}?" if close else every
        raise LaunchError(f"there is no flag {match[0]}", hint=advice) from None


def _value(name: str, text: str) -> str:
    flag, value = FLAGS[name], scanning.unquoted(text)
    if flag.choices or not flag.example:
        refuse_unknown_flag(text)
    if not flag.example and text:
        raise LaunchError(f"{name} takes no value, and is followed by `{text[:40]}`")
    if flag.example and not value:
        raise LaunchError(f"{name} needs a value, as in {name} {flag.example}")
    if name == "--gpu":
        return find_gpu(value).name
    if flag.choices and value.lower() not in flag.choices():
        raise LaunchError(f"{name} cannot be `{value[:40]}`", hint=f"choose from {', '.join(flag.choices())}")
    return value.lower() if flag.choices else value


def assignment(name: str, value: str) -> tuple[str, str]:
    """The two sides of a value such as ``y=x**2``."""
    for match in scanning.find(r"(?<![<>!=])==?", value):
        sides = value[: match.start()].strip(), value[match.end() :].strip()
        if all(sides):
            return sides
    refuse_unknown_flag(value)
    raise LaunchError(f"{name} needs a name and a value, as in {name} {FLAGS[name].example}")


def completions(before: str) -> list[str]:
    """What may stand in place of the last word of a line that is being typed."""
    *earlier, word = re.split(r"\s+", before)
    flag = FLAGS.get(earlier[-1]) if earlier else None
    if flag and flag.choices:
        return [choice for choice in flag.choices() if choice.lower().startswith(word.lower())]
    unused = (name for name, flag in FLAGS.items() if flag.repeatable or name not in earlier)
    return [name for name in unused if word.startswith("-") and name.startswith(word)]
