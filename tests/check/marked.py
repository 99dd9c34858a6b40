"""Kernels whose faulty lines carry `<- kind`, as in the cases, and the verdict that this implies."""

import re
import textwrap

import numpy as np

import kraise_lab as kl
from kraise_lab.check import check_launch

ORDERS = ({}, {"batch_threads": 1}, {"schedule": 1}, {"schedule": 2, "batch_threads": 64})
"""Ways to run a launch, none of which may change its verdict."""


def zeros(*shape, dtype=np.int32):
    return np.zeros(shape, dtype)


def bind(source, launch, *args):
    """`launch` is (grid, block), or the keywords of a launch."""
    keywords = launch if isinstance(launch, dict) else dict(zip(("grid", "block"), launch, strict=True))
    bound = kl.compile(textwrap.dedent(source)).launch(**keywords).bind(*args)
    return bound.program, bound.geometry, bound.values


def check(source, launch, *args, **options):
    return check_launch(*bind(source, launch, *args), **options)


def marks(source):
    lines = {}
    for number, line in enumerate(source.split("\n"), 1):
        for kind in re.findall(r"<- ([a-z-]+)", line):
            lines.setdefault(kind, set()).add(number)
    return lines


def assert_marked(source, launch, *args, also=(), orders=ORDERS, **options):
    """Exactly the marked kinds are found (warnings too), each at a marked line. Gives the first report."""
    bound, wanted = bind(source, launch, *args), marks(source)
    reports = [check_launch(*bound, **order, **options) for order in orders]
    for report in reports:
        assert report.scope != "partial", report
        assert set(wanted) <= {finding.kind for finding in report.findings} <= {*wanted, *also}, report
        for kind, lines in wanted.items():
            assert any(lines & set(f.lines) for f in report.findings if f.kind == kind), report
    return reports[0]


def variant(source, **parts):
    """The source with each `$name` replaced."""
    for name, text in parts.items():
        source = source.replace(f"${name}", text)
    return source


def unmarked(source):
    return re.sub(r"<- [a-z-]+", "", source)


def marked_if(faulty, source):
    return source if faulty else unmarked(source)
