"""The pieces of a timeline that travel with its panel: as many as fit, the most needed first."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator

from kraise_lab.view.pictures.cells import WARP
from kraise_lab.view.stepping.steps import Pieces, Steps

_MOST_STEPS = 48
_EXTRAS = 1 / 4
"""The share of the room that may go on other warps and other pages of values."""


class Parcel:
    """Pieces that are packed together, within a limit on their packed size."""

    def __init__(self) -> None:
        self._pieces: Pieces = {}
        self._deflater = zlib.compressobj(9)
        self._size = 0

    def add(self, pieces: Pieces, room: int | None) -> bool:
        deflater = self._deflater.copy()
        size = (
            self._size + len(deflater.compress(_encoded(pieces)) + deflater.flush(zlib.Z_SYNC_FLUSH)) * 4 // 3
        )
        if room is not None and size > room:
            return False
        self._pieces |= pieces
        self._deflater, self._size = deflater, size
        return True

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(_encoded(self._pieces), 9)).decode()


class Saved(Parcel):
    def __init__(self, steps: Steps, first: int, thread: int | None, room: int) -> None:
        """The ``first`` step is kept whatever its size. ``room`` is in bytes."""
        super().__init__()
        self._steps, self._thread = steps, thread
        self._pages: dict[tuple[str, ...], str] = {}
        self._add(self._needed(first), None)
        start, stop, count = first, first + 1, len(steps.timeline.steps)
        while room and stop - start < min(count, _MOST_STEPS):
            is_onward = stop < count and (not start or stop - first <= first - start)
            if not self._add(self._needed(stop if is_onward else start - 1), room):
                break
            start, stop = start - (not is_onward), stop + is_onward
        self.positions = range(start, stop)
        room = min(room, self._size + int(room * _EXTRAS))
        for key in self._extras() if room else ():
            if key not in self._pieces and not self._add(steps.pieces(key), room):
                break

    def _add(self, pieces: Pieces, room: int | None) -> bool:
        pages = dict(self._pages)
        for key, piece in pieces.items():
            # A step that only reads a tile has the values of the step before it.
            if len(texts := piece.get("texts", ())) > WARP and pages.setdefault(tuple(texts), key) != key:
                piece["texts"] = pages[tuple(texts)]
        if fits := self.add(pieces, room):
            self._pages = pages
        return fits

    def _needed(self, position: int) -> Pieces:
        pieces = self._steps.pieces(f"step {position}")
        step, keys = pieces[f"step {position}"], []
        if "warp" in step:
            keys.append(
                f"{step['overview']} {step['warp'] if self._thread is None else self._thread // WARP}"
            )
        elif "overview" in step:
            keys.append(step["overview"])
        if self._thread is not None and step["events"] is None and not step["omits"]:
            keys.append(f"thread {position} {self._thread} 0")
        for key in keys:
            pieces |= {} if key in self._pieces else self._steps.pieces(key)
        return pieces

    def _extras(self) -> Iterator[str]:
        steps = {position: self._pieces[f"step {position}"] for position in self.positions}
        for position, step in steps.items():
            for card in step["cards"]:
                yield from (
                    f"values {position} {card['field']} {page}" for page in range(len(card["starts"]))
                )
        for warp in range(-(-len(self._steps.timeline.exists) // WARP)):
            yield from (f"{step['overview']} {warp}" for step in steps.values() if "warp" in step)


def _encoded(pieces: Pieces) -> bytes:
    return json.dumps(pieces, separators=(",", ":")).encode()
