"""What the view says of a sweep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kraise_lab.view import words
from kraise_lab.view.document import Paragraph
from kraise_lab.view.study import Study

if TYPE_CHECKING:
    from kraise_lab.check import Finding
    from kraise_lab.runtime.sweep import Sweep, Trial


def sweep_paragraphs(name: str, sweep: Sweep) -> Iterator[Paragraph]:
    """Nothing for a sweep that passes."""
    if sweep.untried:
        last = f"`{name} = {sweep.trials[-1].value}`"
        rest = words.count(sweep.untried, "value was", "values were")
        yield Paragraph(f"The sweep was interrupted after {last}, and {rest} not tried.", "warning")
    if not sweep.varied:
        yield Paragraph(
            f"Every value of `{name}` gave the same launch, so only one was tested. The sweep sets the "
            f"notebook's variable `{name}`, and no parameter of that name. Use it in the launch, as in "
            f"`[({name} + 31) // 32, 32](y[:{name}], x[:{name}])`, or pass it on with `-D N={name}`.",
            "warning",
        )
    if sweep.failures:
        passing = [trial.value for trial in sweep.trials if trial.ok]
        few = 0 < len(passing) < len(sweep.failures)
        only = f" Only {words.ranges(passing)} {'passes' if len(passing) == 1 else 'pass'}." * few
        yield Paragraph(f"{_some(name, sweep, sweep.failures, 'fails', 'fail')}.{only}")
    if sweep.warned:
        kinds = {
            found.kind: None for trial in sweep.warned if trial.report for found in trial.report.warnings
        }
        verbs = (f"{verb} ({', '.join(kinds)})" for verb in ("has a warning", "have warnings"))
        yield Paragraph(f"{_some(name, sweep, sweep.warned, *verbs)}.")
    if sweep.partial:
        verbs = (f"{verb} checked only in part" for verb in ("was", "were"))
        yield Paragraph(f"{_some(name, sweep, sweep.partial, *verbs)}.")
    if shown := sweep.smallest_failure:
        yield Paragraph(f"This is the launch for `{name} = {shown.value}`.", "muted")


def smallest_warnings(study: Study) -> tuple[str, Sequence[Finding]]:
    """A heading and the warnings of the smallest value that has any, unless the view has them already."""
    trial = study.sweep.smallest_warned if study.sweep and not study.sweep.failures else None
    if not (trial and trial.report) or trial.report == study.run.report:
        return "", ()
    return f"With {study.swept} = {trial.value}, the smallest that has a warning", trial.report.warnings


def _some(name: str, sweep: Sweep, trials: Sequence[Trial], one: str, many: str) -> str:
    values = [trial.value for trial in trials]
    step = sweep.trials[1].value - sweep.trials[0].value if len(sweep.trials) > 1 else 1
    return (
        f"{len(values):,} of {words.count(len(sweep.trials), 'value')} of {name} "
        f"{one if len(values) == 1 else many}: {words.ranges(values, step=step)}"
    )
