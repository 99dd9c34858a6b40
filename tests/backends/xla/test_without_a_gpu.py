"""The route for arrays on the GPU, as far as JAX's CPU can stand in for one."""

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends import Job
from kraise_lab.backends.xla import on_device

GUARDED = "def k(y, n):\n    assert y[0] < 2, 'too large'\n    y[0] += n\n"


def test_a_failed_assertion_is_our_own_error_and_writes_nothing(host_gpu, monkeypatch):
    monkeypatch.setattr(on_device, "jax_device", lambda: jax.devices("cpu")[0])
    bound = kl.compile(GUARDED)[1, 1].bind(np.zeros(1, np.int64), 2)
    run = on_device.prepare(Job(bound.program, bound.geometry), bound.values, frozenset({1}))
    run(bound.values, 0)
    with pytest.raises(kl.BackendError, match=r"(?s)too large.*says in which thread"):
        run(bound.values, 0)
    assert bound.values[0].tolist() == [2]
