"""Numbers, counts and coordinates as the view writes them."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from typing import Any

import numpy as np

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(items: Iterable[object]) -> str:
    *most, last = [str(item) for item in items] or [""]
    return f"{', '.join(most)} and {last}" if most else last


def used_axes(extents: Sequence[int]) -> int:
    return max((axis + 1 for axis, extent in enumerate(extents) if extent != 1), default=1)


def sides(shape: Sequence[int]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{extent:,}" for extent in shape)


def extents(dim: Sequence[int]) -> str:
    return sides(dim[: used_axes(dim)])


def coordinates(index: Sequence[int], dim: Sequence[int]) -> str:
    """A thread or a block, on the axes that the launch uses."""
    axes = used_axes(dim)
    return str(index[0]) if axes == 1 else f"({', '.join(map(str, index[:axes]))})"


def ravel(index: Sequence[int], dim: Sequence[int]) -> int:
    return index[0] + dim[0] * (index[1] + dim[1] * index[2])


def element(name: str, shape: Sequence[int], flat: int) -> str:
    index = np.unravel_index(flat, shape) if len(shape) > 1 and 0 <= flat < math.prod(shape) else (flat,)
    return indexed(name, index)


def indexed(name: str, index: Sequence[object]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def value(item: Any) -> str:
    """An element of any dtype, with as many digits as tell it from its neighbours."""
    item = np.asarray(item)
    if item.dtype.names:
        return f"({', '.join(value(item[name]) for name in item.dtype.names)})"
    if item.ndim:
        return f"[{', '.join(map(value, item))}]"
    if item.dtype.kind in "fV" and 0 < abs(number := float(item)) < 1e9 and number % 1 == 0:
        return str(int(number))  # NumPy writes the float16 10008 as 1.001e+04.
    return str(item[()]).removesuffix(".0")


def apart(numbers: Sequence[float]) -> list[str]:
    """With six digits, or as many more as tell apart sums that differ only by rounding."""
    distinct = len({number if number == number else None for number in numbers})
    forms = (
        [str(n) if isinstance(n, int) else f"{n + 0.0:.{digits}g}" for n in numbers]
        for digits in range(6, 18)
    )
    return next((texts for texts in forms if len(set(texts)) >= distinct), list(map(repr, numbers)))


def short_value(number: float, room: int = 4) -> str:
    """A number in at most ``room`` characters, right to the digits that it shows. Empty if none such fits.

    One that is rounded keeps two significant digits, or three before an exponent or a "k".
    """
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "∞" if number > 0 else "-∞"
    is_whole = isinstance(number, int | np.integer | np.bool) or (abs(number) < 1e15 and number % 1 == 0)
    exact = Decimal(int(number)) if is_whole else Decimal(float(number))
    # Seven digits, so that the float32 nearest to 0.1 counts as 0.1.
    brief = (exact if is_whole else Context(7).plus(exact)).normalize()
    fits = is_whole or (brief % 1 != 0 if abs(brief) < 1e7 else True)
    forms = _forms(brief, scaled=True) if fits else []
    for digits in range(min(room, 7), 1, -1):
        rounded = Context(digits).plus(exact)
        forms += _forms(rounded, scaled=digits > 2, plain=rounded.adjusted() < digits)
    return next((form for form in forms if len(form) <= room), "")


def _forms(number: Decimal, *, scaled: bool, plain: bool = True) -> list[str]:
    """Ways to write the same digits, the most readable first."""
    forms = [f"{number:f}", re.sub(r"^(-?)0\.", r"\1.", f"{number:f}")] * plain
    thousands = number.adjusted() // 3
    if scaled and 1 <= thousands <= 3:
        forms.append(f"{number.scaleb(-3 * thousands):f}{'kMG'[thousands - 1]}")
    return forms + [f"{number:e}".replace("e+", "e")] * scaled


def rounded(number: float, digits: int = 4) -> str:
    """For a label with room. No digit before the point is given up, and only an exact number looks round."""
    if isinstance(number, int) or 10 ** (digits - 1) <= abs(number) < 1e9:
        return f"{round(number):,}"
    brief = f"{number + 0.0:.{digits}g}"
    return brief if math.isclose(float(brief), number, rel_tol=6e-8) else f"{number:#.{digits}g}".rstrip(".")


def ends(low: float, high: float) -> tuple[str, str]:
    """The limits of a range, with digits enough to tell how far apart they are."""
    span = max(abs(low), abs(high)) / (high - low) if low < high else 1
    digits = min(17, max(4, 3 + int(math.log10(max(span, 1)))))
    return rounded(low, digits), rounded(high, digits)


def short_of(number: float, limit: float, places: int = 0) -> str:
    """A number from 0 to ``limit``, which is written as one of those only if it is that."""
    forms = (f"{number:.{more}f}" for more in range(places, 18))
    return (
        f"{number:g}"
        if number in (0, limit)
        else next((f for f in forms if 0 < float(f) < limit), repr(number))
    )


def percent(share: float) -> str:
    return f"{short_of(100 * share, 100)}%"


def duration(seconds: float) -> str:
    unit, name = next(
        pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0] or pair[0] < 1e-5
    )
    return f"{float(f'{seconds / unit:.3g}'):g} {name}"


def head(text: str, lines: int, width: int = 400) -> str:
    """The start of a text that may be very long, or very wide."""
    every = text.rstrip("\n").split("\n")
    rest = [f"… and {count(len(every) - lines, 'more line')}"] * (len(every) > lines)
    return "\n".join([*(clip(line, width) for line in every[:lines]), *rest])


def printable(text: str) -> str:
    """Control characters, which a terminal would obey, become their escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def ranges(numbers: Iterable[int], most: int = 4, step: int = 1) -> str:
    """Such as "0 to 3, 8 and 12 to 15"."""
    ordered = enumerate(sorted(set(numbers)))
    runs = [[n for _, n in run] for _, run in itertools.groupby(ordered, lambda p: p[1] - p[0] * step)]
    rest = sum(map(len, runs[most:]))
    by = f" in steps of {step}" * (step > 1)
    texts = [
        f"{run[0]} to {run[-1]}{by}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs[:most]
    ]
    return listed([*texts, *[f"{rest:,} more"] * bool(rest)])


def sentence(text: str) -> str:
    """Messages start in lower case, as a compiler's do. One that starts with a name keeps it as it is."""
    first = text.split(" ", 1)[0].rstrip(",:")
    text = text[0].upper() + text[1:] if first.isalpha() and (len(first) > 1 or first == "a") else text
    return text + "." * bool(text and text[-1] not in ".?!")
