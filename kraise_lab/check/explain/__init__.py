"""From what the observers saw to findings that teach, with causes ranked above their consequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from kraise_lab.check.collector import Cause
from kraise_lab.check.coverage import Shortfall
from kraise_lab.check.explain import accesses, control, races, undefined
from kraise_lab.check.explain.words import Words
from kraise_lab.check.races import Race
from kraise_lab.check.report import ERROR_KINDS, WARNING_KINDS, Finding
from kraise_lab.simulate import faults
from kraise_lab.simulate.machine import Machine

_EXPLAINERS: dict[type[faults.Fault], Callable[..., Finding]] = {
    faults.IndexFault: accesses.index,
    faults.RangeFault: accesses.outside,
    faults.AlignmentFault: accesses.misaligned,
    faults.UndefinedFault: undefined.undefined,
    faults.BarrierFault: control.barrier,
    faults.MaskFault: control.mask,
    faults.EndlessFault: control.endless,
    faults.ArithmeticFault: control.arithmetic,
    faults.AssertionFault: control.assertion,
}
_WRONG_VALUES = ("out-of-bounds", "misaligned-access", "barrier-divergence", "race", "uninitialized-read")
_MAY_FOLLOW = {
    "race": ("barrier-divergence", "warp-mask"),
    "uninitialized-read": ("barrier-divergence",),
    "division-by-zero": _WRONG_VALUES,
    "assertion": _WRONG_VALUES,
    "non-termination": (*_WRONG_VALUES, "warp-mask"),
}


def explain(
    machine: Machine, causes: Sequence[Cause], found: Sequence[Race], shortfalls: Sequence[Shortfall]
) -> tuple[Finding, ...]:
    words = Words(machine)
    timed = races.explain(words, found)
    for cause in causes:
        finding = _EXPLAINERS[type(cause.fault)](words, cause, cause.fault)
        finding = words.with_other_lines(finding, cause.others.values())
        timed.append(
            (cause.time, replace(finding, count=cause.count, consequence_of=_culprit(cause, causes, found)))
        )
    findings = [
        replace(finding, consequence_of=finding.consequence_of or _earlier(time, finding, timed))
        for time, finding in sorted(timed, key=lambda pair: pair[0])
    ]
    findings += [accesses.unwritten(words, shortfall) for shortfall in shortfalls]
    kinds = (*ERROR_KINDS, *WARNING_KINDS)
    return tuple(
        sorted(findings, key=lambda f: (f.severity, f.consequence_of is not None, kinds.index(f.kind)))
    )


def _culprit(cause: Cause, causes: Sequence[Cause], found: Sequence[Race]) -> str | None:
    """An element may be unwritten because its write raced with the read, or went astray."""
    fault = cause.fault
    if not isinstance(fault, faults.UndefinedFault) or fault.origin.buffer is None:
        return None
    if any(race.kind == "race" and fault.origin.op in (race.first.op, race.second.op) for race in found):
        return "race"
    astray = (c for c in causes if c.kind in ERROR_KINDS and not c.fault.op.results)
    return next((c.kind for c in astray if getattr(c.fault, "buffer", None) is fault.origin.buffer), None)


def _earlier(time: int, finding: Finding, timed: Sequence[tuple[int, Finding]]) -> str | None:
    suspects = _MAY_FOLLOW.get(finding.kind, ())
    slack = finding.kind != "race"
    return next((other.kind for when, other in timed if other.kind in suspects and when < time + slack), None)
