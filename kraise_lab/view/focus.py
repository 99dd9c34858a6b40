"""The thread and the element that a reader looks at, and those that a view starts from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab.errors import LaunchError
from kraise_lab.view.run import Run

if TYPE_CHECKING:
    from kraise_lab.check.timeline import Moment
    from kraise_lab.check.trace import Execution
    from kraise_lab.check.watch import Watch
    from kraise_lab.view.stepping.opening import Opening

Element = tuple[int, int]
"""An argument's position, and a flat index in it."""


@dataclass(frozen=True)
class Focus:
    thread: tuple[int, int] | None = None
    """Its block's linear number, and its own. None leaves it to the view."""
    step: int = 0
    """The one that the Debug panel opens on."""
    why: str = ""
    variable: str = ""
    """The one that is shown across the block."""
    element: Element | None = None

    @classmethod
    def of(cls, run: Run, thread: Any = None, block: Any = None, origin: Any = None) -> Focus:
        """From what a user wrote, which is refused now if it is not there."""
        if thread is None and origin is None:
            return cls()
        from kraise_lab.check.watch import thread_in

        chosen = None if thread is None else thread_in(run.geometry, thread, 0 if block is None else block)
        return cls(chosen, element=None if origin is None else _element(run, origin))

    @property
    def parts(self) -> list[str]:
        """Those that show what was chosen."""
        return [part for part, choice in (("debug", self.thread), ("origin", self.element)) if choice]


def _element(run: Run, given: Any) -> Element:
    from kraise_lab.check.provenance.search import flat_index

    if not (isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str)):
        raise LaunchError("`origin` is a parameter's name and an index", hint='write origin=("y", 3)')
    name, index = given
    if name not in run.written:
        raise LaunchError(
            f"{run.launch.kernel.name} writes no array called `{name}`",
            hint=f"choose from {', '.join(run.written)}" if run.written else None,
        )
    return run.written[name], flat_index(name, run.inputs.values[run.written[name]].shape, index)


def _execution(run: Run) -> Execution:
    """It stays true after the loan of the inputs, which lasts only for ``__device__`` variables."""
    with run.inputs.lent() as args:
        execution = run.launch.recorded(*args, schedule=run.schedule)
        if run.has_errors and execution.is_small:  # What a block sees may then depend on any other.
            execution = replace(execution, is_whole=True)
        return execution.detached() if len(execution.args) > len(args) else execution


def watched(run: Run, focus: Focus, moment: Moment | None = None) -> tuple[Focus, Watch]:
    """Of the focus's thread, opening at the moment."""
    from kraise_lab.check.watch import watch

    assert focus.thread
    found = watch(_execution(run), focus.thread[1], focus.thread[0], copies=False)
    return replace(focus, step=found.find(moment) if moment else min(focus.step, len(found.steps))), found


def watched_at(run: Run, focus: Focus, opening: Opening) -> tuple[Focus, Watch]:
    thread = opening.block, opening.moment.rank if opening.moment else 0
    return watched(run, replace(focus, thread=thread, step=0, why=opening.why), opening.moment)


def last_write(run: Run, thread: tuple[int, int], element: Element) -> Moment | None:
    from kraise_lab.check.writers import write_by
    from kraise_lab.view.stepping.opening import index_in

    execution = _execution(run)
    return write_by(execution, element[0], index_in(execution, *element), *thread)


def mismatched(run: Run, comparison: int, mismatch: int) -> Element | None:
    """The element behind a mismatch, unless that is computed from several."""
    from kraise_lab.view.stepping.opening import source_of

    assert run.result
    index = run.result.comparisons[comparison].mismatches[mismatch].index
    found = source_of(run, run.expectations[comparison].pick, index)
    return found and (found[0], int(np.ravel_multi_index(found[1], run.inputs.values[found[0]].shape)))


def most_telling_element(run: Run) -> Element:
    """The first mismatch, or else the first that is not finite, or else the first of all."""
    for number, comparison in enumerate(run.result.comparisons if run.result else ()):
        if comparison.mismatches and (found := mismatched(run, number, 0)):
            return found
    outputs = [n for n in run.written.values() if run.inputs.values[n].size]
    if not outputs:
        raise LaunchError("the kernel writes no array, so no element has an origin")
    for position in outputs if run.result else ():
        array = run.outputs[run.inputs.names[position]]
        if array.dtype.kind in "fc" and not (finite := np.isfinite(array)).all():
            return position, int(finite.argmin())
    return outputs[0], 0
