"""Holds the checker to the oracle.

python -m tests.oracle.agreement COUNT [FIRST_SEED]      # a long run on generated kernels
"""

import sys
from collections import Counter

import kraise_lab as kl
from kraise_lab.check import check_launch
from tests.oracle import races
from tests.oracle.interpreter import judge

RACES = {"race", "same-value-race", "stale-read"}
ORDERS = [{}, {"schedule": 1, "batch_threads": 1}]
"""The verdict may depend on neither the order of threads nor the size of a batch."""


def disagreement(program, geometry, values):
    """What the two differ on, if anything; and the kinds that the oracle found."""
    expected = judge(program, geometry, values).findings
    for order in ORDERS:
        if problem := _compare(expected, check_launch(program, geometry, values, **order)):
            return f"with {order}, {problem}", set(expected)
    return "", set(expected)


def _compare(expected, report):
    found = {finding.kind for finding in report.findings}
    # After a divergent barrier nothing is defined, and a race may hide a milder one on the same element.
    decisive = next(({kind} for kind in ("barrier-divergence", "race") if kind in expected), None)
    compared = decisive or {"barrier-divergence", "out-of-bounds", *RACES}
    if report.scope == "partial" or found & compared != expected.keys() & compared:
        return f"the oracle found {expected}, and the checker says:\n{report}"
    unordered = [pair for kind in RACES for pair in expected.get(kind, ())]
    for finding in report.findings:
        if finding.kind in RACES & compared and not any(pair <= set(finding.lines) for pair in unordered):
            return f"the oracle found {expected}, which lacks:\n{finding}"
    if not expected and not report.ok:
        return f"the oracle found nothing, and the checker says:\n{report}"
    return ""


def on_sample(sample):
    bound = (
        kl.compile(sample.source, lang=sample.language).launch(**sample.launch).bind(*sample.arguments()[1])
    )
    return disagreement(bound.program, bound.geometry, bound.values)


def main(count, first=0):
    verdicts, wrong = Counter(), 0
    for seed in range(first, first + count):
        sample = races.generate(seed)
        problem, kinds = on_sample(sample)
        verdicts["race" if "race" in kinds else "a warning" if kinds else "nothing"] += 1
        if problem:
            wrong += 1
            print(f"seed {seed}\n{sample}\n{problem}\n", flush=True)
    print(f"{count - wrong:,} of {count:,} agree. The oracle found: {dict(verdicts)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
