import numpy as np
import pytest

import kraise_lab as kl


def kernel(body, before="", params="float* x"):
    """The body starts on the line after `before`'s last, or on line 2 if there is nothing before."""
    return f"{before}__global__ void k({params}) {{\n{body}\n}}\n"


def floats(*values):
    return np.array(values or [0] * 4, np.float32)


def run(source, *args, name=None, threads=1, **options):
    """The arguments afterwards, from the simulator, of a launch that the checker passes."""
    launch = kl.compile(source, name, lang="cuda", **options)[1, threads]
    report = launch.check(*args)
    assert report.ok, report
    return launch.replay(*args)


def compile_error(source, name=None, **options):
    with pytest.raises(kl.CompileError) as caught:
        kl.compile(source, name, lang="cuda", **options)[1, 1].check(floats())
    return caught.value


def marked_line(source):
    return next(number for number, line in enumerate(source.split("\n"), 1) if "// here" in line)
