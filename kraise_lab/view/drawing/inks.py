"""The colours of the view, and the inks that pictures are drawn in.

Reading is blue and writing is orange, a pair that survives the common forms of colour blindness. No meaning
rests on colour alone: inks that appear together also differ in dash, hatch, fill or shape.
"""

from __future__ import annotations

from dataclasses import dataclass

COLOURS: dict[str, tuple[str, str]] = {  # on a light page, on a dark one
    "paper": ("#ffffff", "#15181d"),
    "wash": ("#f5f7fa", "#1d2128"),
    "rule": ("#dbe0e7", "#343b46"),
    "faint": ("#98a2b1", "#6a7586"),
    "muted": ("#586374", "#9ea9b9"),
    "text": ("#1b2330", "#e4e9f0"),
    "read": ("#1565c8", "#6cb0ff"),
    "write": ("#b35400", "#ffa94d"),
    "value": ("#0f9d8a", "#1fa896"),
    "error": ("#c81e3c", "#ff7b8e"),
    "warning": ("#8f6200", "#f0c248"),
    "ok": ("#14763f", "#5ed08d"),
    "keyword": ("#7a38c2", "#c9a2ff"),
}


@dataclass(frozen=True)
class Ink:
    fill: str | None = None
    stroke: str | None = None
    width: float = 1
    tint: float = 1
    """The opacity of the fill."""
    strength: float = 1
    """The opacity of the stroke."""
    dashed: bool = False
    hatched: bool = False


VALUE_LEVELS = 8

OF_ORIGINS = {
    "error-hatched": Ink(stroke="error", width=1.3, hatched=True),
    "write-heavy": Ink("write", "write", 2.5, tint=0.25),
}
"""A saved report that has no origin need not carry these."""

INKS: dict[str, Ink] = {
    **OF_ORIGINS,
    **{colour: Ink(fill=colour) for colour in COLOURS},
    **{f"{colour}-line": Ink(stroke=colour) for colour in ("paper", "rule", "faint", "muted", "value")},
    **{f"{colour}-bold": Ink(stroke=colour, width=2) for colour in ("read", "write", "error", "value")},
    **{
        f"{colour}-box": Ink(colour, colour, 1.3, tint=0.16) for colour in ("read", "write", "error", "value")
    },
    **{f"{colour}-soft": Ink(colour, tint=0.5) for colour in ("read", "write")},
    **{f"value{level}": Ink("value", tint=0.1 + 0.075 * level) for level in range(VALUE_LEVELS)},
    "value-band": Ink("value", "value", 1.5, tint=0.45),
    "value-thin": Ink(stroke="value", width=1.5),
    "halo": Ink(stroke="paper", width=4, strength=0.85),
    "pointer": Ink("text", "paper", 1.5),
    "text-dash": Ink(stroke="text", width=1.5, dashed=True),
    "warning-dash": Ink(stroke="warning", width=2, dashed=True),
    "cell": Ink("wash", "rule"),
    "node": Ink("paper", "muted"),
    "absent": Ink(stroke="faint", hatched=True),
    "hatched": Ink(stroke="write", strength=0.4, hatched=True),
    "band": Ink(tint=0.08),
    "beam": Ink("read", tint=0.1),
    "guide": Ink(stroke="muted", dashed=True),
    "read-edge": Ink(stroke="read", width=1.1, strength=0.75),
    "read-hair": Ink(stroke="read", width=0.6, strength=0.5),
    "write-edge": Ink(stroke="write", width=1.6),
    "read-thin": Ink(stroke="read", width=1.6, dashed=True),
    "read-dash": Ink(stroke="read", width=2, dashed=True),
    "read-ghost": Ink(stroke="read", strength=0.4, dashed=True),
    "error-ghost": Ink(stroke="error", strength=0.4),
    "veil": Ink("paper", tint=0.68),
    "write-ghost": Ink(stroke="write", strength=0.4),
}


def css_variables() -> str:
    return ";".join(f"--kl-{name}:light-dark({light},{dark})" for name, (light, dark) in COLOURS.items())
