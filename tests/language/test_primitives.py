import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.ir import ops
from tests.frontend.python.harness import error_kinds, lower, refusal, run

HELPERS = """
def compose(f, g):
    return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009
"""
LAUNCHES = [
    {"ndrange": (size, 1), "block": (block, 1)}
    for size, block in [(2, 1), (14, 7), (64, 32), (100, 48), (97, 96), (1030, 1024)]
] + [{"ndrange": (13, 9), "block": (5, 8)}, {"ndrange": (20, 6), "block": (16, 4)}]


def _run(call, x, launch):
    text = f"{HELPERS}def k(out, x):\n    i, j = cuda.grid(2)\n    v = x[j, i]\n    out[j, i] = {call}\n"
    return run(text, np.zeros_like(x), x, **launch)


def _data(launch, dtype):
    return np.random.default_rng(0).integers(-50, 50, launch["ndrange"][::-1]).astype(dtype)


def _expected(function, x, launch, lanes=1024):
    """`function` maps the values of a group's living threads, in order, to their results."""
    (width, height), (j, i) = launch["block"], np.indices(x.shape)
    group = (j // height * 10_000 + i // width) * 100 + (j % height * width + i % width) // lanes
    expected = np.zeros_like(x)
    for number in np.unique(group):
        expected[group == number] = function(x[group == number])
    return expected


def _horner(values):
    """What composing the maps t -> 3t + v in order adds, after each."""
    results = [values[0] % 1009]
    for v in values[1:]:
        results.append((results[-1] * 3 + v) % 1009)
    return results


@pytest.mark.parametrize("launch", LAUNCHES, ids=str)
@pytest.mark.parametrize(("name", "lanes"), [("block_reduce", 1024), ("warp_reduce", 32)])
def test_reductions(name, lanes, launch):
    x = _data(launch, np.float32)
    both = _run(f"kl.{name}(v) + 1000 * kl.{name}(v, 'min')", x, launch)
    np.testing.assert_array_equal(both, _expected(lambda v: v.sum() + 1000 * v.min(), x, launch, lanes))
    x = _data(launch, np.int64)
    ordered = _run(f"kl.{name}((3, v % 1009), compose)[1]", x, launch)
    np.testing.assert_array_equal(ordered, _expected(lambda v: _horner(v)[-1], x, launch, lanes))


@pytest.mark.parametrize("launch", LAUNCHES, ids=str)
def test_scans(launch):
    x = _data(launch, np.int32)
    for call, function in [
        ("kl.block_scan(v)", np.cumsum),
        ("kl.block_scan(v, max, exclusive=True)", lambda v: np.maximum.accumulate([-(2**31), *v[:-1]])),
        ("kl.block_scan((3, v % 1009), compose, True, (1, 0))[1]", lambda v: [0, *_horner(v)[:-1]]),
    ]:
        np.testing.assert_array_equal(_run(call, x, launch), _expected(function, x, launch))


@pytest.mark.parametrize(
    "guarded",
    [
        "if not keep[t]: return\n    {}",
        "if keep[t]: {}",
        "for _ in range(keep[t]): {}",
        "for trip in range(2):\n        {}\n        if not keep[t]: return",
    ],
)
def test_threads_that_have_ended_are_left_out(guarded):
    calls = (
        "out[t] = kl.block_reduce(t), kl.block_scan(t, exclusive=True), kl.warp_reduce((3, t), compose)[1]"
    )
    text = f"{HELPERS}def k(out, keep):\n    t = cuda.grid(1)\n    {guarded.format(calls)}\n"
    keep = np.random.default_rng(0).integers(0, 2, 100)
    keep[32:64] = 0
    kept = np.flatnonzero(keep)
    by_warp = [_horner(kept[kept // 32 == t // 32])[-1] for t in kept]
    expected = np.stack([0 * kept + kept.sum(), kept.cumsum() - kept, by_warp], axis=1)
    np.testing.assert_array_equal(run(text, np.zeros((100, 3), int), keep, block=100)[kept], expected)


def test_uniform_guards_keep_the_plain_tree():
    text = """
def k(out, x):
    if cuda.blockIdx.y > len(out):
        return
    for row in range(cuda.blockIdx.x, len(x), cuda.gridDim.x):
        t = cuda.threadIdx.x
        out[row, t] = kl.block_reduce(x[row, t] if t < x.shape[1] else 0)
"""
    program = lower(text, np.zeros((1, 1)), np.zeros((1, 1)))
    assert not any(isinstance(op, ops.Vote) for op in program.body.walk())


def test_small_integers_and_bools_do_not_overflow():
    text = """
def k(out, x):
    v = x[cuda.grid(1)]
    a, b = kl.block_reduce(v), kl.warp_reduce(v > 0)
    out[cuda.grid(1)] = a + b
"""
    assert (run(text, np.zeros(64, int), np.full(64, 200, np.uint8), block=64) == 12_800 + 32).all()


def test_calls_in_a_loop_do_not_race():
    text = """
def k(out):
    v = float32(cuda.threadIdx.x)
    for _ in range(2):
        v = kl.block_scan(kl.block_reduce(v, lambda a, b: max(a, b)), exclusive=True)
    out[cuda.threadIdx.x] = v
"""
    assert run(text, np.zeros(5), block=5).tolist() == [0, 16, 32, 48, 64]


@pytest.mark.parametrize("call", ["block_reduce", "block_scan"])
def test_a_thread_that_skips_the_call_is_reported(call):
    text = f"""
def k(out):
    t = cuda.threadIdx.x
    if t > 0:
        out[t] = kl.{call}(1)
    cuda.syncthreads()
"""
    assert error_kinds(text, np.zeros(8), block=8) & {"barrier-divergence", "warp-mask"}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("kl.block_reduce(1, 'mean')", "'mean' is not a way to combine values"),
        ("kl.block_reduce(out)", "must be a number"),
        ("kl.block_scan(1, lambda a, b: a, exclusive=True)", "identity="),
        ("kl.warp_reduce(1, lambda a, b: (a, b))", "must give the type that it takes"),
    ],
)
def test_misuse_is_put_down_to_the_users_line(call, words):
    error = refusal(f"def k(out):\n    out[0] = {call}\n", np.zeros(1))
    assert (error.line, error.span.text) == (2, call)
    assert words in str(error)


def test_a_call_on_the_host_says_where_it_belongs():
    with pytest.raises(kl.KraiseError, match="only inside a kernel"):
        kl.block_reduce(1.0)
