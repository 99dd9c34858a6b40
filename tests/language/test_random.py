import numpy as np
import pytest

from kraise_lab.language import random
from tests.frontend.python.harness import run

DRAWS = ["uniform_float32", "uniform_float64", "normal_float32", "normal_float64"]


def _draw(kind, states, count):
    text = """
def k(out, states):
    t = cuda.grid(1)
    for n in range(out.shape[1]):
        out[t, n] = draw(states, t)
"""
    draw = getattr(random, f"xoroshiro128p_{kind}")
    return run(text, np.zeros((len(states), count)), states, block=len(states), draw=draw)


@pytest.mark.parametrize(
    ("kind", "mean", "variance"), [("uniform_float32", 0.5, 1 / 12), ("normal_float64", 0, 1)]
)
def test_moments(kind, mean, variance):
    values = _draw(kind, random.initial_states(1000, seed=1), 20)
    assert (values.mean(), values.var()) == pytest.approx((mean, variance), abs=0.03)


def test_a_subsequence_start_skips_streams():
    assert (random.initial_states(3, 7, subsequence_start=6) == random.initial_states(9, 7)[6:]).all()
    assert random.initial_states(0, 7).shape == (0,)


def test_streams_are_those_of_numba():
    theirs = pytest.importorskip("numba.cuda.random")
    states = np.zeros(5, theirs.xoroshiro128p_dtype)
    theirs.init_xoroshiro128p_states_cpu(states, 42, 3)
    ours = random.initial_states(5, 42, 3)
    assert (ours == states).all()
    for kind in DRAWS:
        copy, draw = states.copy(), getattr(theirs, f"xoroshiro128p_{kind}")
        expected = [[draw(copy, t) for _ in range(3)] for t in range(5)]
        np.testing.assert_allclose(_draw(kind, ours, 3), expected, rtol=1e-5, atol=1e-6)
