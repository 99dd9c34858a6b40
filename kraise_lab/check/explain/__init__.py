"""From what the observers saw to findings that teach, with causes ranked above their consequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from kraise_lab.check.collector import Cause
from kraise_lab.check.coverage import Shortfall
from kraise_lab.check.explain import accesses, control, quiet, races, undefined
from kraise_lab.check.explain.ranking import Draft, ranked
from kraise_lab.check.quiet.marks import Harm
from kraise_lab.check.races import Race
from kraise_lab.check.report import Finding
from kraise_lab.check.words import Words, with_other_lines
from kraise_lab.simulate import Summary, faults

_EXPLAINERS: dict[type[faults.Fault], Callable[..., Finding]] = {
    faults.IndexFault: accesses.index,
    faults.RangeFault: accesses.outside,
    faults.MemberFault: accesses.member,
    faults.RowFault: accesses.row,
    faults.AlignmentFault: accesses.misaligned,
    faults.UndefinedFault: undefined.undefined,
    faults.BarrierFault: control.barrier,
    faults.MaskFault: control.mask,
    faults.EndlessFault: control.endless,
    faults.ArithmeticFault: control.arithmetic,
    faults.AssertionFault: control.assertion,
}


def explain(
    run: Summary,
    causes: Sequence[Cause],
    found: Sequence[Race],
    shortfalls: Sequence[Shortfall] = (),
    wrapped: Sequence[Harm] = (),
    spoilt: Sequence[Harm] = (),
) -> tuple[Finding, ...]:
    words = Words(run.setup)
    drafts = races.explain(words, found)
    diverged = any(cause.kind == "barrier-divergence" for cause in causes)
    for cause in causes:
        if cause.kind == "exit-before-barrier" and diverged:
            # Threads that are out of step are bound to end at different barriers.
            continue
        finding = replace(_EXPLAINERS[type(cause.fault)](words, cause, cause.fault), count=cause.count)
        if not isinstance(cause.fault, faults.BarrierFault):
            finding = with_other_lines(finding, cause.blamed, "and here")
        drafts.append(Draft(finding, cause.time, tuple(cause.blamed)))
    drafts += [Draft(accesses.unwritten(words, shortfall), 0, (shortfall.op,)) for shortfall in shortfalls]
    for explainer, harms in ((quiet.index_overflow, wrapped), (quiet.non_finite, spoilt)):
        drafts += [Draft(explainer(words, harm), 0, (harm.birth.op,)) for harm in harms]
    return ranked(run, drafts)
