"""What ``--expect`` compares, and what the arguments' earlier contents explain about the outcome."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.ir import Array

if TYPE_CHECKING:
    from kraise_lab.check.expect import Comparison
    from kraise_lab.check.rounding import Reruns, Rounding


@dataclass(frozen=True)
class Expectation:
    name: str
    expected: Any
    pick: Callable[[Sequence[Any]], Any]
    """From the arguments' final values to what is compared."""
    note: str = ""
    """Which of two things a name meant, or where the expected value came from."""
    doubt: str = ""
    """What else may explain a difference."""
    obstacle: str = ""
    """Why there is no expected value, if there is none."""
    reference: Rounding | None = None
    """Of the launch that computed the expected value, if one did."""

    def compare(self, values: Sequence[Any], reruns: Reruns | None) -> Comparison:
        from kraise_lab.check.expect import Comparison, compare

        if self.obstacle:
            return Comparison(self.name, "incomparable", self.obstacle)
        rounding = reruns.of(self.pick) if reruns else None
        found = compare(self.name, self.pick(values), self.expected, rounding, self.reference)
        return self._hinted(found, found.hint if found.ok else f"{found.hint} {self.doubt}".strip())

    def judge(
        self, before: Sequence[Any], after: Sequence[Any], reruns: Reruns | None, *, unchanged: bool
    ) -> Comparison:
        """Never raises, as the launch has happened. ``unchanged``: its outputs are all as they were."""
        from kraise_lab.check.expect import Comparison

        try:
            comparison = self.compare(after, reruns)
        except LaunchError as error:
            return Comparison(self.name, "incomparable", str(error), self.note)
        # Both come of running a cell again, on the arrays that its last run left.
        if comparison.ok and unchanged:
            hint = (
                f"`{self.name}` was so before the launch, which changed nothing. "
                "Clear the output first, to see that the kernel writes it."
            )
        elif comparison.verdict == "different" and self._was_added_to(before, after):
            hint = (
                f"The kernel added the expected value to what `{self.name}` held before. "
                "Set it to zero before each launch."
            )
        else:
            return comparison
        return self._hinted(comparison, hint)

    def _hinted(self, comparison: Comparison, hint: str) -> Comparison:
        return replace(comparison, hint=f"{self.note} {hint}".strip())

    def of_whole(self, values: Sequence[Any], position: int) -> Array | None:
        """The expected value in the shape of one argument, if it is that argument's."""
        array, wanted = values[position], None
        try:
            if self.pick(values) is array:
                wanted = np.asarray(self.expected)
                fits = wanted.size == array.size
                wanted = wanted.reshape(array.shape) if fits else np.broadcast_to(wanted, array.shape)
        except (LaunchError, TypeError, ValueError, RuntimeError):
            return None
        return None if wanted is None or wanted.dtype.kind in "OSUmM" else wanted

    def _was_added_to(self, before: Sequence[Any], after: Sequence[Any]) -> bool:
        from kraise_lab.check.expect import compare

        try:
            start, end = np.asarray(self.pick(before)), np.asarray(self.pick(after))
        except LaunchError:
            return False
        if start.dtype.kind not in "iufc" or start.shape != end.shape or not start.any():
            return False
        with np.errstate(all="ignore"):
            added = end - start
        return bool(added.any()) and compare(self.name, added, self.expected).ok
