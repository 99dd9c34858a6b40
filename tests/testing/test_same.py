"""``assert_same``, and ``inspect(like=...)``."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.testing import assert_same

SOURCE = """
def square(y, x):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = x[i] * x[i]

def swapped(y, x):
    x[cuda.grid(1)] = y[cuda.grid(1)] ** 2

def staged(tmp, out, x):
    i = cuda.grid(1)
    tmp[i] = x[i]
    out[i] = tmp[i] * x[i]

def clobbers(y, x):
    i = cuda.grid(1)
    y[i] = x[i] * x[i]
    x[i] = 0

def racy(y, x):
    i = cuda.grid(1)
    y[i] = x[i] * x[i]
    y[0] = y[0] + 0 * x[i]

def idle(y, x):
    pass

def in_turn(out, x, n):
    total = x[0]
    for k in range(1, n):
        total += x[k]
    out[0] = total

def tree(out, x, n):
    part = x[cuda.threadIdx.x]
    for k in range(cuda.threadIdx.x + 32, n, 32):
        part += x[k]
    sums = cuda.shared.array(32, x.dtype)
    sums[cuda.threadIdx.x] = part
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        for k in range(1, 32):
            part += sums[k]
        out[0] = part
"""
CPP = """
__constant__ float one = 1;
__global__ void flat(int n, const float* in, float* out) {
    out[threadIdx.x] = in[threadIdx.x] * in[threadIdx.x] * one;
}"""
NAMES = ("square", "swapped", "staged", "clobbers", "racy", "idle", "in_turn", "tree")
square, swapped, staged, clobbers, racy, idle, in_turn, tree = (kl.compile(SOURCE, name) for name in NAMES)


@pytest.fixture
def x():
    return np.linspace(1, 2, 32, dtype="f4")


@pytest.fixture
def y():
    return np.zeros(32, "f4")


@pytest.fixture
def naive(y, x):
    return square[1, 32], (y, x)


def test_outputs_are_paired_whatever_their_names_order_shapes_and_types(naive, y, x):
    x[3] = np.nan
    for other in (
        (swapped[1, 32], (x, y)),
        (swapped[1, 32], (x.copy(), y.copy())),
        (staged[1, 32], (y.copy(), y, x)),
        (square[2, 16], (y.astype("f8"), x.astype("f8"))),
        (kl.compile(CPP)[1, 32], (32, x.reshape(4, 8), y.reshape(4, 8).copy())),
    ):
        assert len(assert_same(naive, other)) == len(assert_same(other, naive)) == 1
    assert not y.any()


def test_a_difference_is_named_though_both_were_given_the_same_array(naive, y, x):
    with pytest.raises(AssertionError, match=r"(?s)y\[30\] is 0.0, not 3.8.*exactly y\[30:\]"):
        assert_same((square[1, 30], (y, x)), naive)
    with pytest.raises(AssertionError, match="given different values for `x`"):
        assert_same((square[1, 32], (y, x + 1)), naive)


def test_an_answer_that_was_there_already_hides_no_missing_write(naive, y, x):
    square[1, 32](y, x)
    assert_same((square[2, 16], (y, x)), naive)
    with pytest.raises(AssertionError, match="set to zero beforehand"):
        assert_same((square[1, 30], (y, x)), naive)


def test_nor_does_one_on_either_side_or_rounded_otherwise(naive, y, x):
    answer = x * x * np.float32(1 + 2e-7)
    for pair in (
        (naive, (square[1, 30], (x * x, x))),
        ((square[1, 30], (answer, x)), (naive[0], (answer, x))),
    ):
        with pytest.raises(AssertionError, match="set to zero beforehand"):
            assert_same(*pair)


def test_agreement_on_what_neither_wrote_is_not_silent(y, x):
    with pytest.warns(kl.KernelWarning, match="unwritten-output"):
        assert_same((square[1, 30], (y, x)), (square[2, 15], (y, x)))
    with pytest.raises(kl.LaunchError, match="only a shape and a dtype"):
        assert_same((square[1, 32], ((32, "f4"), x)), (square[1, 32], (y, x)))


def test_an_array_that_only_one_writes_counts_unless_outputs_leave_it_out(naive, y, x):
    with pytest.raises(AssertionError, match="Only clobbers writes"):
        assert_same(naive, (clobbers[1, 32], (y, x)))
    assert_same(naive, (clobbers[1, 32], (y, x)), outputs="y")
    with pytest.raises(AssertionError, match="Only square writes"):
        assert_same((idle[1, 32], (y, x)), naive)


def test_a_doubtful_pairing_must_be_spelled_out(naive, y, x):
    other = staged[1, 32], (y.copy(), y.copy(), x)
    with pytest.raises(kl.LaunchError, match="not clear what to compare"):
        assert_same(other, naive)
    assert_same(other, naive, outputs=["out"])
    assert_same(naive, other, outputs={"y": "out"})
    with pytest.raises(AssertionError, match=r"has shape \(32,\), but square's `y` has shape \(1,\)"):
        assert_same(naive, (square[1, 1], (y[:1].copy(), x[:1])))


@pytest.mark.parametrize("check", [True, False, "warn"])
def test_a_kernel_with_errors_fails_on_either_side(naive, y, x, check):
    other = racy.launch(1, 32, check=check), (y, x)
    for pair in ((naive, other), (other, naive)):
        with pytest.raises(AssertionError, match=r"(?s)racy has errors.*race"):
            assert_same(*pair)


@pytest.mark.parametrize("outputs", [[], "x", "z", 3, {"y": "z"}])
def test_outputs_that_compare_nothing_are_refused(naive, outputs):
    with pytest.raises(kl.LaunchError):
        assert_same(naive, naive, outputs)


def test_so_are_kernels_that_write_nothing_and_misshapen_arguments(naive, y, x):
    for first in ((idle[1, 32], (y, x)), (square[1, 32], (y[:0], x[:0]))):
        with pytest.raises(kl.LaunchError, match="nothing to compare"):
            assert_same(first, first)
    with pytest.raises(kl.LaunchError, match=r"a launch and a list.*\(a Launch, an array, an array\)"):
        assert_same((square[1, 32], y, x), naive)


@pytest.mark.parametrize(("dtype", "centred"), [("f4", False), ("f4", True), ("f2", False)])
def test_a_sum_in_another_order_is_the_same(dtype, centred):
    x = np.random.default_rng(1).random(1500)
    args = np.zeros(1, dtype), (x - x.mean() * centred).astype(dtype), x.size
    assert assert_same((tree[1, 32], args), (in_turn[1, 1], args))[0].verdict == "rounding"
    assert_same((in_turn[1, 1], args), (tree[1, 32], args))
    with pytest.raises(AssertionError):
        assert_same((tree[1, 32], (*args[:2], x.size - (1 if dtype == "f4" else 200))), (in_turn[1, 1], args))


def test_inspect_shows_the_comparison_and_keeps_the_other_launch(naive, y, x):
    view = square[1, 30].inspect(y, x, like=naive, expect={"x": x})
    assert [item.verdict for item in view.comparisons] == ["equal", "different"]
    like = view.study.run.like
    assert like.launch is naive[0] and like.args[0] is not y and not like.args[0].any()
    assert "square leaves in" in view.html() and square[1, 32].inspect(y, x).study.run.like is None
    assert "of racy, has errors (race)" in str(square[1, 32].inspect(y, x, like=(racy[1, 32], (y, x))))
