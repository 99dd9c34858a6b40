"""One thread's statements, and what the source's variables hold after each."""

import textwrap

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.check.watch import UNDEFINED
from kraise_lab.check.watching import follower
from kraise_lab.check.watching.quoting import quoted
from kraise_lab.check.watching.values import leaves_of

F32 = np.float32


def compiled(source):
    """Line 1 is the source's first."""
    return kl.compile(textwrap.dedent(source).lstrip("\n"), "k")


def watched(source, *args, grid=1, threads=2, thread=1, block=0):
    return compiled(source)[grid, threads, 0, 64].watch(*args, thread=thread, block=block)


def steps(source, *args):
    """Of thread 1 of 2, without the parameter `y`."""
    watch = watched(source, *args)
    assert_agrees_across(watch)
    return [(step.line, {k: v for k, v in step.values.items() if k != "y"}) for step in watch.steps]


def assert_agrees_across(watch):
    """The block's values are found in another way than the thread's own."""
    step = watch.steps[-1]
    own = {name + path: leaf for name, value, *_ in step.variables for path, leaf in leaves_of(value)}
    for part in step.parts:
        assert watch.frames(part, [step.position])[0][watch.rank] == own[part]


def test_python_keeps_names_that_leave_no_value_behind():
    source = """
    def k(y):
        mine = cuda.threadIdx.x
        dead = mine * 7
        copy = mine
        four = 2 + 2
        del dead
    """
    assert steps(source, np.zeros(2)) == [
        (2, {"mine": 1}),
        (3, {"mine": 1, "dead": 7}),
        (4, {"mine": 1, "dead": 7, "copy": 1}),
        (5, {"mine": 1, "dead": 7, "copy": 1, "four": 4}),
        (6, {"mine": 1, "copy": 1, "four": 4}),
    ]


LOOP_AND_CALL = """
def k(y):
    for i in range(3):
        if i == cuda.threadIdx.x:
            last = 0.5
            break
        last = twice(i + 4)
    y[cuda.threadIdx.x] = 1

@cuda.jit(device=True)
def twice(n):
    result = 2 * n
    return result
"""


def test_python_follows_branches_loops_and_calls():
    assert steps(LOOP_AND_CALL, np.zeros(2)) == [
        (2, {"i": 0}),
        (3, {"i": 0}),
        (11, {"n": 4, "result": 8}),
        (12, {"n": 4, "result": 8}),
        (6, {"i": 0, "last": 8}),
        (2, {"i": 1, "last": 8}),
        (3, {"i": 1, "last": 8}),
        (4, {"i": 1, "last": 0.5}),
        (5, {"i": 1, "last": 0.5}),
        (7, {"i": 1, "last": 0.5}),
    ]


def test_a_step_says_where_it_is_and_what_it_changed():
    watch = watched(LOOP_AND_CALL, np.zeros(2))
    inside, back = watch.steps[2], watch.steps[4]
    assert (inside.function, [call.line for call in inside.calls]) == ("twice", [6])
    assert (back.function, back.calls, back.iterations[0].number) == ("k", (), 1)
    assert [step.changed for step in watch.steps[:5]] == [("i",), (), ("n", "result"), (), ("last",)]
    lines = str(watch).split("\n")
    assert lines[0] == "k, thread 1 of block 0: 10 steps" and not watch.incomplete
    assert lines[3].split() == [
        "11",
        "|",
        "twice:",
        "result",
        "=",
        "2",
        "*",
        "n",
        "n",
        "=",
        "4,",
        "result",
        "=",
        "8",
    ]


def test_python_shows_every_kind_of_value():
    source = """
    def k(y):
        t = cuda.threadIdx.x
        v = (t, 2 + 3j, "word")
        v = y[-1]
        v = y[1:, 2]
        v = y.T
        v = None if t else 4
        v = cuda.float32x2(t, 0.5)
        v = cuda.local.array((2, 2), int32)
        v[t, 0] = 5
    """
    seen = [values["v"] for _, values in steps(source, np.zeros((3, 5)))[1:]]
    assert seen[:5] == [
        (1, 2 + 3j, "word"),
        "y[2, :]",
        "y[1:3, 2]",
        "float64 of shape (5, 3) at y[0, 0]",
        None,
    ]
    assert (seen[5].x, seen[5]["y"], seen[5]) == (1, 0.5, (1, 0.5))
    assert seen[6:] == [[[UNDEFINED] * 2] * 2, [[UNDEFINED] * 2, [5, UNDEFINED]]]


def test_python_follows_records_swaps_closures_and_one_line_loops():
    source = """
    def k(y, a, b):
        r = y[cuda.threadIdx.x]
        for i in range(2):
            if i == 0: continue
            a, b = b, a
        def bump(by):
            r.n += by + i
        bump(2)
    """
    seen = steps(source, np.array([(1, 0.5), (2, 1.5)], [("n", "i4"), ("f", "f4")]), np.ones(2), np.ones(2))
    assert [line for line, _ in seen] == [2, 3, 4, 4, 3, 4, 5, 6, 7, 8]
    assert seen[0][1]["r"] == (2, 1.5) and seen[-1][1]["r"].n == 5
    assert (seen[-2][1]["by"], seen[-2][1]["i"], seen[-1][1]["a"]) == (2, 1, "b[:]")


def test_cpp_keeps_scopes_and_shadowing():
    source = """
    __global__ void k(float* y) {
        int mine = threadIdx.x, dead = mine * 7, unset;
        for (int i = 0; i < 1; ++i) {
            float mine;
            mine = 2 + 0.5f;
        }
        dead++;
    }"""
    outer = {"mine": 1, "dead": 7}
    assert steps(source, np.zeros(2, F32)) == [
        (2, outer),
        (3, {**outer, "i": 0}),
        (3, {**outer, "i": 0}),
        (4, {"dead": 7, "i": 0}),
        (5, {**outer, "i": 0, "mine": 2.5}),
        (3, {**outer, "i": 1}),
        (3, {**outer, "i": 1}),
        (7, {**outer, "dead": 8}),
    ]


def test_cpp_follows_members_pointers_and_references():
    source = """
    __device__ void bump(float& f, const float& by, float* p) { f += by; p[1] = 7; }
    __global__ void k(float4* y) {
        __shared__ float tile[2][4];
        float2 p = {1, 2};
        float r[2];
        bump(p.y, threadIdx.x * 2.0f, r);
        float4* own = y + threadIdx.x;
        float *cell = &tile[1][threadIdx.x], *none = nullptr;
        int table[3];
        table[threadIdx.x] = 1;
        float& w = own->w;
        own->w = 6;
        auto [first, second] = p;
    }"""
    seen = steps(source, np.zeros(8, F32))
    assert seen[3] == (1, {"f": 4, "by": 2, "p": "&r[0]"})
    assert seen[-1][1] == {
        **{"tile": "&tile[0]", "p": (1, 4), "r": [UNDEFINED, 7], "own": "&y[1]", "cell": "&tile[1][1]"},
        **{"none": "nullptr", "table": [UNDEFINED, 1, UNDEFINED], "w": 6, "first": 1, "second": 4},
    }


def test_cpp_follows_methods_lambdas_bit_fields_and_shared_variables():
    source = """
    struct Q { int a : 3; unsigned count : 5; __device__ void up() { count++; } };
    __global__ void k(float* y) {
        __shared__ int last;
        Q q = {1, 9}, many[2];
        q.a = many[threadIdx.x].a = -2;
        q.up();
        if (threadIdx.x == 0) last = 3;
        __syncthreads();
        int t = 1, sum = 0;
        auto add = [t, &sum](int n) { sum += n + t; };
        t = 50;
        add(2);
    }"""
    seen = steps(source, np.zeros(2, F32))
    assert seen[0][1] == {"last": UNDEFINED} and seen[3] == (1, {"this": (-2, 10)})
    final = seen[-1][1]
    assert (final["q"].count, final["many"][1], final["last"]) == (10, (-2, UNDEFINED), 3)
    assert [(values["t"], values["sum"]) for _, values in seen[-2:]] == [(1, 3), (50, 3)]


def test_a_local_array_in_a_loop_starts_afresh():
    source = """
    __global__ void k(float* y) {
        for (int i = 0; i < 2; ++i) {
            int own[2];
            own[i] = 4;
        }
    }"""
    seen = [values["own"] for line, values in steps(source, np.zeros(2, F32)) if line in (3, 4)]
    assert seen == [[UNDEFINED] * 2, [4, UNDEFINED], [UNDEFINED] * 2, [UNDEFINED, 4]]


def test_what_is_undefined_is_not_given_as_a_number():
    source = """
    def k(y, fresh):
        s = cuda.shared.array(2, float32)
        a = s[0] + 1
        b = y[cuda.threadIdx.x + 1]
        c = fresh[0]
        y[0] = b
    """
    watch = watched(source, np.ones(2, F32), cuda.device_array(2, F32))
    assert [watch.steps[-1].values[name] for name in "abc"] == [UNDEFINED] * 3
    assert watch.steps[2].fault.startswith("index 2 is outside `y`") and [*watch.faults] == [2, 4]
    assert watch.steps[-1].across("b").tolist() == [1, None]


def test_a_block_sees_what_others_did():
    source = """
    def k(y):
        ticket = cuda.atomic.add(y, 0, 1)
        cuda.cg.this_grid().sync()
        total = y[0]
    """
    last = watched(source, np.zeros(1, np.int32), grid=4, block=2).steps[-1]
    assert (last.values["ticket"], last.values["total"], last.across("ticket").tolist()) == (5, 8, [4, 5])


def test_across_has_the_threads_that_run_the_step_in_that_trip():
    source = """
    def k(y):
        t = cuda.threadIdx.x + 2 * cuda.threadIdx.y
        total = y[0]
        for i in range(t):
            total += t
    """
    y = np.ones(1)
    watch = watched(source, y, threads=(2, 2), thread=(1, 1))
    y[0] = 100
    sums = [step.across("total").tolist() for step in watch.steps if step.line == 5]
    assert sums == [[None, 2, 3, 4], [None, None, 5, 7], [None, None, None, 10]]
    with pytest.raises(kl.LaunchError, match="no number or pointer called 'sum'"):
        watch.steps[0].across("sum")


@pytest.mark.parametrize("declared", ["float", "const float&"])
def test_across_outlives_a_change_to_an_array_that_dwarfs_the_launch(declared):
    x = np.arange(1 << 20, dtype=F32)
    watch = watched(
        f"__global__ void k(float* x) {{ {declared} v = x[5000 * threadIdx.x + 7]; }}", x, thread=0
    )
    x[:] = 0
    assert watch.steps[0].across("v").tolist() == [7, 5007]


def test_a_thread_that_never_ends_is_cut(monkeypatch):
    stuck = watched("def k(y):\n    i = 0\n    while i < 2:\n        y[0] = 1\n", np.zeros(1))
    assert stuck.incomplete == "the thread never leaves the loop on line 3" and "stop early" in str(stuck)
    assert stuck.steps[-1].across("i").tolist() == [0, 0]
    monkeypatch.setattr(follower, "MOST_STEPS", 100)
    long = watched("def k(y):\n    for i in range(10**9):\n        y[0] = i\n", np.zeros(1))
    assert len(long.steps) == 100 and long.incomplete == "only the first 100 steps are kept"
    assert "50 more steps" in str(long) and long.steps[-1].values["i"] == 49


@pytest.mark.parametrize(
    "bad", [{"thread": 8}, {"thread": -1}, {"thread": (0, 2)}, {"thread": 1.0}, {"block": "0"}]
)
def test_a_thread_or_block_that_is_not_there_is_refused(bad):
    with pytest.raises(kl.LaunchError, match=f"there is no {next(iter(bad))}"):
        compiled("def k(y):\n    pass\n")[2, (4, 2)].watch(np.zeros(1), **bad)


def test_a_thread_past_the_range_is_refused():
    launch = compiled("def k(y):\n    pass\n").launch(ndrange=5, block=4)
    assert len(launch.watch(np.zeros(1), block=1).steps) == 1
    with pytest.raises(kl.LaunchError, match="thread 1 of block 1 is past the end"):
        launch.watch(np.zeros(1), block=1, thread=1)


def test_a_step_quotes_all_of_a_macro_and_a_comma_adds_no_step():
    source = """
    #define SWAP(a, b) do { int old = a; a = b; b = old; } while (0)
    #define SAME(a) a
    template <class F> __device__ void call(F f) { f(); }
    __global__ void k(int* y) {
        int i = 1, j = 2; SWAP(i, j);
        i++, j = SAME(i); call([&] { j += SAME(2); i = ')'; });
    }"""
    watch = watched(source, np.zeros(2, "i4"))
    texts = [quoted(step.span) for step in watch.steps]
    assert texts[1:8] == [*["SWAP(i, j)"] * 3, "i++", "j = SAME(i)", "j += SAME(2)", "i = ')'"]
    assert watch.steps.index(watch.steps[-1]) == len(texts) - 1
