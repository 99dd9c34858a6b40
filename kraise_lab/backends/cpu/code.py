"""A kernel's machine code, for the coarse facts of a launch."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kraise_lab.analysis.facts import Facts
from kraise_lab.backends.cpu.blocking import geometry_for
from kraise_lab.backends.cpu.compiler import Loaded, assembly
from kraise_lab.backends.cpu.emit.driver import ENTRY, Emitted, emit
from kraise_lab.backends.cpu.host import Host, this_host
from kraise_lab.backends.cpu.plan import Plan
from kraise_lab.backends.cpu.preparing import plan_for
from kraise_lab.backends.cpu.records import fixed_words
from kraise_lab.backends.job import Job
from kraise_lab.cache import Recent
from kraise_lab.ir import Listing, Program
from kraise_lab.ir.recursion import deep_recursion

_KEPT = 256
_ROUND_WIDTH = 16


@dataclass(frozen=True)
class Code:
    plan: Plan
    emitted: Emitted
    loaded: Loaded


_codes: Recent[tuple[Program, Facts, Host], Code] = Recent(_KEPT)


def code_for(job: Job, values: Sequence[Any]) -> Code:
    key = job.program, _facts(job, values), this_host()
    code = _codes.get(key)
    if code is None:
        plan, emitted = _emitted(job, values)
        _codes[key] = code = Code(plan, emitted, Loaded(emitted.module, plan.host, ENTRY))
    return code


def listing(job: Job, values: Sequence[Any]) -> Listing:
    plan, emitted = _emitted(replace(job, geometry=geometry_for(job)), values)
    return replace(assembly(emitted.module, plan.host), target=plan.host.name)


def _emitted(job: Job, values: Sequence[Any]) -> tuple[Plan, Emitted]:
    with deep_recursion():
        plan = plan_for(job.program, _facts(job, values), this_host())
        return plan, emit(plan, list(fixed_words(job.program, job.geometry, values)))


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
