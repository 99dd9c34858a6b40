"""One of each documented kind of object, made in the documented way. ``names.toml`` refers to them."""

from functools import cache

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import course, cuda
from kraise_lab.check.expect import compare

REVERSE = """
def reverse(y, x):
    tile = cuda.shared.array(32, float32)
    t = cuda.threadIdx.x
    tile[t] = x[t]
    cuda.syncthreads()
    y[t] = tile[31 - t]
"""
RACY = REVERSE.replace("    cuda.syncthreads()\n", "")
ARGS = (np.zeros(32, np.float32), np.arange(32, dtype=np.float32))


@cache
def example(kind):
    return _MAKERS[kind]()


def _raised_by(kind, function, *args):
    with pytest.raises(kind) as caught:
        function(*args)
    return caught.value


def _attempt():
    seen = []

    @course.exercise(sizes=[32])
    def reverse(n, rng):
        """Set `y` to `x` reversed."""
        x = rng.random(n, np.float32)
        return course.Case({"y": -x, "x": x}, expect={"y": x[::-1]}, grid=1, block=n, judge=seen.append)

    course.grade(reverse, REVERSE)
    return seen[0]


_MAKERS = {
    "Kernel": lambda: kl.compile(REVERSE),
    "Launch": lambda: example("Kernel")[1, 32],
    "racy launch": lambda: kl.compile(RACY)[1, 32],
    "tuned Launch": lambda: example("Launch").tune(*ARGS),
    "Report": lambda: example("racy launch").check(*ARGS),
    "Finding": lambda: example("Report").errors[0],
    "Repair": lambda: example("racy launch").repairs(*ARGS)[0],
    "NeedlessBarriers": lambda: example("Launch").needless_barriers(*ARGS),
    "Profile": lambda: example("Launch").profile(*ARGS),
    "line of a Profile": lambda: example("Profile")[5],
    "Timeline": lambda: example("Launch").trace(*ARGS),
    "step of a Timeline": lambda: example("Timeline").steps[0],
    "access in a step": lambda: example("step of a Timeline").accesses[0],
    "shared array in a step": lambda: example("step of a Timeline").shared["tile"],
    "Raised": lambda: example("Launch").raised(*ARGS),
    "Listing": lambda: example("Launch").listing("ir", *ARGS),
    "LaunchConfig": lambda: example("Launch").config(*ARGS, gpu="T4"),
    "View": lambda: example("racy launch").inspect(*ARGS),
    "Sweep": lambda: kl.sweep(lambda n: (example("Kernel")[1, n], ARGS), [32, 33]),
    "trial of a Sweep": lambda: example("Sweep").smallest_failure,
    "Comparison": lambda: compare("y", *ARGS),
    "CompileError": lambda: _raised_by(kl.CompileError, kl.compile, "def k(:"),
    "KernelError": lambda: _raised_by(kl.KernelError, example("racy launch"), *ARGS),
    "cache counts": lambda: kl.cache.counts,
    "device array": lambda: cuda.to_device(ARGS[1]),
    "stream": cuda.stream,
    "event": cuda.event,
    "device": cuda.get_current_device,
    "Grade": lambda: course.grade(course.find("scale"), "def scale(y): pass"),
    "Attempt": _attempt,
}
