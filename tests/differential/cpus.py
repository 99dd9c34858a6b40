"""Sends small kernels down the CPU back end's paths for large launches, and for older processors."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest import mock

from kraise_lab.backends.cpu import code, costs, launching, preparing
from kraise_lab.backends.cpu.host import this_host
from kraise_lab.ir import ops


def _hosts():
    host = this_host()
    older = [("avx2", "haswell", "+avx2,+fma"), ("sse4.2", "nehalem", "+sse4.2")]
    return [host, *(replace(host, name=name, features=has) for needs, name, has in older if host.has(needs))]


@contextmanager
def unusual_choices(random):
    host = random.choice(_hosts())
    patches = [(code, "this_host", lambda: host), (launching, "_WORK_FOR_A_CORE", 1)]
    if random.random() < 0.5:
        patches.append((costs, "_LANES_ON", random.choice([0.001, 0.05, 0.2])))
    if random.random() < 0.5:
        patches.append((costs, "_SCATTERED", dict.fromkeys((ops.Load, ops.Store, ops.Atomic), 100)))
    if random.random() < 0.5:
        patches.append((preparing, "_better", lambda plan, changed: changed))
    if random.random() < 0.3:
        patches.append((launching.Launcher, "_is_short", lambda self, work: False))
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        yield
