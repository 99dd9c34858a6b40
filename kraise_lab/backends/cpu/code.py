"""A kernel's machine code, for the coarse facts of a launch."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from kraise_lab.analysis.facts import Facts
from kraise_lab.backends.cpu.blocking import geometry_for
from kraise_lab.backends.cpu.compiler import Loaded, assembly, begin_compiling
from kraise_lab.backends.cpu.emit.driver import ENTRY, Emitted, emit
from kraise_lab.backends.cpu.host import Host, cores, this_host
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.preparing import plan_for
from kraise_lab.backends.cpu.records import fixed_words
from kraise_lab.backends.effort import Effort
from kraise_lab.backends.job import Job
from kraise_lab.cache import Recent
from kraise_lab.ir import Listing, Program
from kraise_lab.ir.recursion import deep_recursion

_KEPT = 256
_ROUND_WIDTH = 16
_WORK_OF_A_LONG_CHECK = 1 << 18
"""With less there is little to gain, and a kernel that fails its check would be compiled for nothing."""


@dataclass(frozen=True)
class Code:
    plan: Plan
    emitted: Emitted
    loaded: Loaded


_Key: TypeAlias = tuple[Program, Facts, Host]

_codes: Recent[_Key, Code] = Recent(_KEPT)
_drafts: Recent[_Key, tuple[Plan, Emitted]] = Recent(1)
"""Of the code that was last begun."""


def code_for(job: Job, values: Sequence[Any]) -> Code:
    key = _key(job, values)
    code = _codes.get(key)
    if code is None:
        plan, emitted = _drafts.get(key) or _emitted(job, values)
        _codes[key] = code = Code(plan, emitted, Loaded(emitted.module, plan.host, ENTRY))
    return code


def begin_code(job: Job, values: Sequence[Any]) -> None:
    """Has LLVM work on it while the launch is checked, if that will take a while."""
    job = replace(job, geometry=geometry_for(job))
    if cores() == 1 or _codes.get(key := _key(job, values)):
        return
    if _WORK_OF_A_LONG_CHECK <= Effort(job, job.program, {}).of(values).operations < math.inf:
        _drafts[key] = plan, emitted = _emitted(job, values)
        begin_compiling(emitted.module, plan.host)


def listing(job: Job, values: Sequence[Any]) -> Listing:
    plan, emitted = _emitted(replace(job, geometry=geometry_for(job)), values)
    return replace(assembly(emitted.module, plan.host), target=plan.host.name)


def _emitted(job: Job, values: Sequence[Any]) -> tuple[Plan, Emitted]:
    with deep_recursion():
        plan = plan_for(*_key(job, values))
        return plan, emit(plan, list(fixed_words(job.program, job.geometry, values)))


def _key(job: Job, values: Sequence[Any]) -> _Key:
    return job.program, _facts(job, values), this_host()


def _facts(job: Job, values: Sequence[Any]) -> Facts:
    """Nothing is assumed of an integer, so that none calls for new code."""
    arrays = [(n, value) for n, value in enumerate(values) if isinstance(value, np.ndarray)]
    written, overlapping = job.written(values), set()
    for (first, a), (second, b) in itertools.combinations(arrays, 2):
        if (first in written or second in written) and np.may_share_memory(a, b):
            overlapping |= {first, second}
    geometry, block, usual = job.geometry, job.geometry.block, job.geometry.usual_block
    if usual and usual != block and geometry.blocks == 1 and all(map(operator.le, block, usual)):
        # One code serves every range that is shorter than a block.
        facts = Facts.of(job.program, replace(geometry, block=usual), values, frozenset(overlapping))
        return replace(facts, integers=(), block=None)
    facts = Facts.of(job.program, geometry, values, frozenset(overlapping))
    # Other blocks tend to follow the data's shape.
    is_chosen = block[0] % _ROUND_WIDTH == 0 or (block[1] > 1 and geometry.blocks > 1)
    return replace(facts, integers=(), block=block if is_chosen else facts.block)
