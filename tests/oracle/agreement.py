"""Holds the checker to the oracle.

python -m tests.oracle.agreement --count 2000 [--barriers]
"""

import argparse
import sys
from collections import Counter

import kraise_lab as kl
from kraise_lab.check import check_launch
from kraise_lab.check.needless import barriers_by_line
from kraise_lab.transforms.rewriting import without
from tests.differential import kernels
from tests.oracle import races
from tests.oracle.interpreter import judge

RACES = {"race", "same-value-race", "stale-read"}
ORDERS = [{}, {"schedule": 1, "batch_threads": 1}]
"""The verdict may depend on neither the order of threads nor the size of a batch."""


def disagreement(program, geometry, values, every_race):
    """What the two differ on, if anything; and the kinds that the oracle found.

    Where a racy read can steer a thread, later races depend on the schedule. Then only the first counts.
    """
    expected = judge(program, geometry, values, until=None if every_race else "race").findings
    for order in ORDERS:
        report = check_launch(program, geometry, values, **order)
        if not _agree(expected, report, every_race):
            return f"the oracle found {expected}, and with {order} the checker says:\n{report}", set(expected)
    return "", set(expected)


def _agree(expected, report, every_race):
    if report.scope == "partial" or not (expected or report.ok):
        return False
    # After a divergent barrier nothing is defined, and a race may hide a milder one on the same element.
    decisive = next(({kind} for kind in ("barrier-divergence", "race") if kind in expected), None)
    compared = decisive or {"barrier-divergence", "out-of-bounds", *RACES}
    if {finding.kind for finding in report.findings} & compared != expected.keys() & compared:
        return False
    pairs = [pair for kind in RACES for pair in expected.get(kind, ())]
    reported = [set(finding.lines) for finding in report.findings if finding.kind in RACES & compared]
    if every_race:
        return all(any(pair <= lines for pair in pairs) for lines in reported)
    return not reported or any(pair & lines for pair in pairs for lines in reported)


def bind(sample):
    kernel = kl.compile(sample.source, "generated", lang=sample.language)
    return kernel.launch(**sample.launch).bind(*sample.arguments()[1])


def on_sample(sample):
    bound = bind(sample)
    return disagreement(bound.program, bound.geometry, bound.values, every_race=True)


def without_each_barrier(bound):
    for line, barriers in barriers_by_line(bound.program).items():
        program = without(bound.program, barriers)
        problem, kinds = disagreement(program, bound.geometry, bound.values, every_race=False)
        yield problem and f"without the barrier on line {line}, {problem}", kinds


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--barriers", action="store_true", help="remove barriers from the differential kernels"
    )
    options = parser.parse_args()
    verdicts, wrong = Counter(), 0
    for seed in range(options.seed, options.seed + options.count):
        sample = (kernels if options.barriers else races).generate(seed)
        for problem, kinds in without_each_barrier(bind(sample)) if options.barriers else [on_sample(sample)]:
            verdicts["race" if "race" in kinds else "something else" if kinds else "nothing"] += 1
            if problem:
                wrong += 1
                print(f"seed {seed}\n{sample}\n{problem}\n", flush=True)
    print(f"{verdicts.total() - wrong:,} of {verdicts.total():,} agree. The oracle found: {dict(verdicts)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
