"""`launch.origin`: who wrote an element, on which lines, and from which inputs."""

import textwrap

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import kraise_lab as kl
from kraise_lab.check.provenance import slicing, tape
from tests import samples

TREE = """
__global__ void k(float* total, const float* x) {
    __shared__ float s[64];
    int t = threadIdx.x;
    s[t] = x[blockIdx.x * 64 + t];
    for (int d = 32; d > 0; d /= 2) {
        __syncthreads();
        if (t < d) s[t] += s[t + d];
    }
    if (t == 0) atomicAdd(total, s[0]);
}"""


def launch_of(source, grid, block):
    return kl.compile(textwrap.dedent(source))[grid, block]


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def of_body(body, *, index=0, block=32, grid=1, dtype=np.float32, **options):
    """In C++, with `y`, `x` and the integers `c`, which count down from 127."""
    kind = {np.float32: "float", np.uint8: "unsigned char", np.int32: "int"}[dtype]
    head = f"__global__ void k({kind}* y, const {kind}* x, const int* c) {{ int t = threadIdx.x;"
    args = np.zeros(128, dtype), floats(128).astype(dtype), np.arange(128, dtype=np.int32)[::-1].copy()
    return launch_of(f"{head}\n{body}\n}}", grid, block).origin(*args, of="y", index=index, **options)


@pytest.mark.parametrize("blocks", [1, 3, 1100])
def test_a_sum_comes_through_shared_memory_and_atomics(blocks):
    total, x = np.ones(1, np.float32), np.ones(64 * blocks, np.float32)
    origin = launch_of(TREE, blocks, 64).origin(total, x, of="total", index=0)
    assert origin.inputs == {"total": {0}, "x": set(range(x.size))}
    assert set(origin.flows["x"].times) == {1}
    assert origin.writers == [((block, 0, 0), (0, 0, 0), 10) for block in range(blocks)]
    assert (origin.lines, origin.value, total[0]) == ((5, 8, 10), x.size + 1, 1)


def test_a_value_that_is_summed_twice_stands_out():
    source = TREE.replace("s[0]);", "s[0] + x[5]);")
    origin = launch_of(source, 1, 64).origin(floats(1), floats(64), of="total")
    assert origin.flows["x"].times.tolist() == [1] * 5 + [2] + [1] * 58
    assert "from x[0 to 63]: 64 elements, with x[5] used twice as often as the rest" in str(origin)


@pytest.mark.parametrize(
    ("term", "dtype", "times"),
    [
        ("x[0] * x[1]", np.complex64, [1, 1, 1]),
        ("x[0] ** 3", np.float32, [1, 1]),
        ("x[0] // 3 + x[1] % 5", np.int32, [1, 1, 1]),
        ("x[0] + x[0]", np.int32, [2, 1]),
        ("x[0] * x[1] + x[0]", np.complex64, [2, 1, 1]),
    ],
)
def test_an_operator_uses_an_operand_once_however_it_is_computed(term, dtype, times):
    launch = launch_of(f"def k(y, x):\n    y[0] = {term} + x[2]", 1, 1)
    assert launch.origin(np.zeros(1, dtype), np.ones(3, dtype), of="y").flows["x"].times.tolist() == times


def test_threads_are_counted_and_not_their_writes():
    origin = of_body("for (int i = 0; i < 3; i++) atomicAdd(y, x[i]);\natomicAdd(y, 1);", grid=2)
    assert "written by 64 threads of 2 blocks, on lines 2 and 3" in str(origin)


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
def test_a_halo_is_found_in_a_launch_of_many_blocks(language):
    blur = samples.workload("blur")
    settings, args = blur.problem(16384)
    origin = kl.compile(getattr(blur, language)).launch(**settings).origin(*args, of="y", index=513)
    assert origin.inputs == {"y": set(), "x": set(range(509, 518)), "w": set(range(9))}
    assert [(writer.block, writer.thread) for writer in origin.writers] == [((2, 0, 0), (1, 0, 0))]
    assert origin.value == pytest.approx(args[1][509:518] @ args[2])


@pytest.mark.parametrize(
    ("body", "inputs", "steering"),
    [
        ("y[t] = x[c[t]];", {127}, {0}),
        ("y[t] = c[t] > 5 ? x[t] : x[t + 1];", {0}, {0}),
        ("float a = x[1], b = x[2]; y[t] = c[3] < 5 ? a : b;", {2}, {3}),
        ("if (c[4] < 5) return; y[t] = x[7];", {7}, {4}),
        ("y[t] = x[1]; y[t] = x[2];", {2}, set()),
        ("y[t] = x[1]; y[t] += x[2];", {1, 2}, set()),
        ("y[t] = fmaxf(x[1], x[2]);", {1, 2}, set()),
        ("float v = 0; for (int i = 0; i < t + 3; i++) v = x[i]; y[t] = v;", {2}, set()),
        ("float v = 0; for (int i = 0; c[i] > 125; i++) v += x[i]; y[t] = v;", {0, 1}, {0, 1, 2}),
        (
            "auto a = x[0], b = x[1]; for (int i = -3; i < t; i++) { auto k = a; a = b; b = k; } y[t] = a;",
            {1},
            set(),
        ),
        ("float v[4]; for (int i = 0; i < 4; i++) v[i] = x[i]; y[t] = v[(t + 2) % 4];", {2}, set()),
        ("y[t] = __shfl_down_sync(~0u, x[t], 3);", {3}, set()),
        ("y[t] = __shfl_sync(~0u, x[t], c[t] % 32);", {31}, {0}),
        (
            "float v = x[t]; for (int d = 4; d; d /= 2) v += __shfl_xor_sync(~0u, v, d); y[t] = v;",
            set(range(8)),
            set(),
        ),
        (
            "if (t & 1) y[t] = __shfl_xor_sync(~0u, x[t], 1); else y[t] = __shfl_xor_sync(~0u, x[64], 1);",
            {1},
            set(),
        ),
        ("if (t < 4) y[t] = __reduce_add_sync(15, (int)x[t]);", {0, 1, 2, 3}, set()),
        ("y[t] = __popc(__ballot_sync(~0u, x[t] > 3));", set(range(32)), set()),
        ("y[t] = __syncthreads_count(x[t] > 3);", set(range(32)), set()),
        ("y[0] = x[t];", {31}, set()),
        ("atomicExch(y, x[t]);", {31}, set()),
        ("y[t + 1] = atomicAdd(y + 99, x[t]); __syncthreads(); if (!t) y[0] = y[4];", {0, 1, 2}, set()),
        ("y[t + 1] = atomicExch(y + 99, x[t]); __syncthreads(); if (!t) y[0] = y[4];", {2}, set()),
        ("if (t < 8) atomicAdd(y + c[t] % 2, x[t]);", {1, 3, 5, 7}, {1, 3, 5, 7}),
        ("float4 v = ((const float4*)x)[t]; y[t] = v.y + v.w;", {1, 3}, set()),
        ("if (!t) *(double*)y = *(const double*)(x + 6);", {6}, set()),
        ("float v = 0; for (int i = 0; i < 2 + t; i++) v = x[127 + i]; y[t] = v;", set(), set()),
    ],
)
def test_what_flows_in_and_what_only_steers(body, inputs, steering):
    origin = of_body(body)
    assert (origin.inputs["x"], origin.inputs["c"], origin.steering["c"]) == (inputs, set(), steering)


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("((unsigned*)y)[t] = ((const unsigned*)x)[t];", {1}),
        ("y[t] = ((const unsigned*)x)[2] >> 16 & 255;", {10}),
        (
            "unsigned w = *(const unsigned*)x, v = 0; for (int i = 0; i < 3; i++) v = w >> 8 * i; y[t] = v;",
            {2},
        ),
        ("y[t] = *(const unsigned*)x >> 8 * (t % 4) & 255;", {1}),
        (
            "__shared__ int4 s[8]; if (t < 8) s[t] = ((const int4*)x)[t]; __syncthreads();"
            "if (t < 8) ((int4*)y)[t] = s[7 - t];",
            {113},
        ),
        ("y[t] = *(const unsigned*)x >> 4;", {0, 1}),
        ("y[t] = *(const int*)x >> 31;", {3}),
        ("((unsigned*)y)[t] = x[5] | x[6] << 8 | x[7] << 16;", {6}),
    ],
)
def test_elements_that_share_a_word_are_told_apart(body, inputs):
    assert of_body(body, index=1, dtype=np.uint8).inputs["x"] == inputs


def test_a_swap_loop_names_only_the_swaps_that_took():
    body = """int old = *(volatile int*)y, was;
        do { was = old; old = atomicCAS(y, was, was + x[t + 1]); } while (old != was);"""
    origin = of_body(body, block=5, dtype=np.int32)
    assert (origin.value, origin.inputs["x"], origin.inputs["y"]) == (15, set(range(1, 6)), {0})
    assert sorted(writer.thread[0] for writer in origin.writers) == list(range(5))


def test_a_value_is_followed_from_block_to_block():
    case = samples.case("last_block_finishes_sum")
    launch, args = kl.compile(case.SOURCE, case.KERNEL, lang=case.LANG).launch(**case.LAUNCH), case.args()
    sizes = dict(zip(launch.kernel.parameter_names, map(np.size, args), strict=True))
    result = launch.kernel.parameter_names[next(iter(case.expected(*args)))]
    origin, largest = launch.origin(*args, of=result), max(sizes, key=sizes.get)
    assert len(origin.writers) == 1 and origin.inputs[largest] == set(range(sizes[largest]))


@pytest.mark.parametrize(
    "body",
    [
        "float v = 0; for (int i = 0; i < 9; i++) v += x[i]; if (block == 290) y[t] = v;",
        "if (c[block % 128] == 93 && block > 256) y[t] = x[0];",
        "__shared__ int s[32]; s[t] = block; __syncthreads(); if (s[1] == 290) y[t] = x[0];",
        "if (__shfl_sync(~0u, block, 1) == 290) y[t] = x[0];",
        "float* p = block == 290 ? y : nullptr; for (int i = 288; p && i < block; i++) p[t] += 1;",
        "if (block == 290 && !t) atomicCAS((int*)y, c[127], 5);",
    ],
)
def test_the_one_block_that_writes_it_is_found_among_many(body):
    origin = of_body(f"int block = blockIdx.x; {body}", grid=300)
    assert [writer.block for writer in origin.writers] == [(290, 0, 0)]


def test_a_later_batch_may_overwrite_what_earlier_ones_added():
    body = (
        "if (t == 0) { if (blockIdx.x == 150) y[0] = x[9]; else if (blockIdx.x < 100) atomicAdd(y, x[1]); }"
    )
    origin = of_body(body, grid=151, block=1024)
    assert (origin.inputs["x"], origin.inputs["y"], len(origin.writers)) == ({9}, set(), 1)


@pytest.mark.parametrize("schedule", range(3))
def test_under_a_schedule_it_agrees_with_the_replay(schedule):
    launch = launch_of("def k(y, x):\n    y[0] = x[cuda.grid(1)]", 3, 8)
    origin = launch.origin(floats(1), floats(24), of="y", schedule=schedule)
    assert (
        origin.inputs["x"]
        == {origin.value}
        == set(launch.replay(floats(1), floats(24), schedule=schedule)[0])
    )


def test_indices_are_those_of_the_views_that_were_given():
    source = "def k(y, a, b):\n    i, j = cuda.grid(2)\n    y[i, j] = a[i, j] + b[j, i].imag"
    whole, complexes = floats(8, 8), floats(4, 4).astype(np.complex64)
    origin = launch_of(source, 1, (4, 4)).origin(
        whole[:4, ::2], whole[7:3:-1, :4], complexes.T, of="y", index=(1, 2)
    )
    assert origin.inputs == {"y": set(), "a": {6}, "b": {9}}
    assert (origin.index, origin.value) == (6, whole[6, 2])
    assert str(origin).splitlines()[-2:] == ["from a[1, 2]", "from b[2, 1]"]


@pytest.mark.parametrize("pointer", ["const float4* x", "const float (*x)[4]"])
def test_a_pointer_keeps_the_shape_and_the_elements_of_its_argument(pointer):
    third = "x[t].z" if "float4" in pointer else "x[t][2]"
    source = f"__global__ void k(float* y, {pointer}) {{ int t = threadIdx.x; y[t] = {third}; }}"
    origin = launch_of(source, 1, 6).origin(floats(2, 3), floats(6, 4), of="y", index=(1, 2))
    assert (origin.inputs["x"], origin.value, origin.flows["x"].shape) == ({22}, 22, (6, 4))


def test_a_long_run_of_elements_counts_as_often_as_it_is_read():
    source = "def k(y, x):\n    i = cuda.grid(1)\n    cuda.atomic.add(y, 0, x[i] + x[i + 96])"
    flow = launch_of(source, 16, 256).origin(floats(1), floats(5000), of="y").flows["x"]
    assert flow.indices.tolist() == list(range(4192))
    assert flow.times.tolist() == [1] * 96 + [2] * 4000 + [1] * 96


def test_one_array_under_two_names_is_two_inputs():
    x = floats(8)
    origin = launch_of("def k(y, a, b):\n    y[0] = a[1] * b[2]", 1, 1).origin(floats(1), x, x, of="y")
    assert origin.inputs == {"y": set(), "a": {1}, "b": {2}}


@pytest.mark.parametrize("blocks", [1, 300])
@pytest.mark.parametrize(
    ("statement", "names"),
    [("y[i] = 2 * x[i]", "x"), ("y[i] += x[i]", "xy"), ("cuda.atomic.add(y, i, x[i])", "xy")],
)
def test_in_place_the_first_value_comes_under_the_name_that_read_it(statement, names, blocks):
    x, launch = floats(32 * blocks), launch_of(f"def k(y, x):\n i = cuda.grid(1)\n {statement}", blocks, 32)
    origin = launch.origin(x, x, of="y", index=-1)
    assert origin.inputs == {name: {x.size - 1} if name in names else set() for name in "xy"}


@pytest.mark.parametrize("grid", [1, 300])
def test_an_element_that_nobody_writes_is_its_own_origin(grid):
    origin = of_body("if (!blockIdx.x) y[t] = x[t];", index=-1, grid=grid)
    assert (origin.writers, origin.lines, origin.inputs["y"]) == ([], (), {127})
    assert str(origin) == "y[127] is 0.0, as it was before: no thread writes it"


def test_lines_include_a_device_function_and_its_call():
    source = """
    def twice(v):
        return v + v

    def k(y, x):
        i = cuda.threadIdx.x + 1
        unused = x[0] * 3
        v = twice(x[i])
        y[0] = v
    """
    origin = kl.compile(textwrap.dedent(source), "k")[1, 1].origin(floats(1), floats(2), of="y")
    assert (origin.lines, origin.writers[0].line) == ((3, 8, 9), 9)


@pytest.mark.parametrize(
    ("of", "index", "text"),
    [
        ("n", 0, "no array called 'n'"),
        ("y", 6, "no element 6"),
        ("y", (0, 3), r"\(2, 3\)"),
        ("y", 1.5, "1.5"),
    ],
)
def test_a_bad_question_is_refused(of, index, text):
    with pytest.raises(kl.LaunchError, match=text):
        launch_of("def k(y, n):\n    y[0, 0] = n", 1, 1).origin(floats(2, 3), 1, of=of, index=index)


def test_a_simulation_that_stops_early_says_so(monkeypatch):
    assert "never ends" in of_body("y[t] = x[t]; while (c[0]) {}").incomplete
    monkeypatch.setattr(tape, "MOST_BYTES", 10_000)
    assert len(of_body("atomicAdd(y, x[t]);", grid=40).writers) == 40 * 32
    assert "passed" in of_body("for (int i = 0; i < 99; i++) y[t] += x[i];").incomplete


@seed(0)
@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.booleans()), min_size=1, max_size=12))
def test_atomics_in_turn_weigh_as_they_do_one_by_one(turns):
    index, seen, replaces = map(np.array, zip(*turns, strict=True))
    held, left = {0: 1, 1: 0, 2: 5}, []
    final = np.array([held[element] for element in index], np.complex64)
    for element, weight, replaced in reversed(turns):
        left.insert(0, held[element])
        held[element] = weight + held[element] * (not replaced)
    found, firsts, before = slicing._in_turn(index, final, seen.astype(np.complex64), replaces)
    assert found.tolist() == left and before.tolist() == [held[element] for element in index[firsts]]


@pytest.mark.parametrize("language", ["PYTHON", "CUDA"])
@pytest.mark.parametrize("name", ["block_scan", "heat", "matmul_tiled", "self_dot", "transpose"])
def test_the_inputs_are_just_those_that_could_spoil_the_element(name, language):
    workload = samples.workload(name)
    settings, args = workload.problem(workload.SIZES["test"])
    launch, index = kl.compile(getattr(workload, language)).launch(**settings), args[0].size * 5 // 9
    names = launch.kernel.parameter_names
    origin = launch.origin(*args, of=names[0], index=index)

    def after_changing(elements):
        changed = dict(zip(names, (np.copy(arg)[()] for arg in args), strict=True))
        for name, indices in elements.items():
            changed[name].flat[indices] += 1000
        return launch.simulate(*changed.values()).values[0].flat[index]

    sizes = {name: np.prod(flow.shape) for name, flow in origin.flows.items()}
    others = {name: sorted(set(range(size)) - origin.inputs[name]) for name, size in sizes.items()}
    assert after_changing(others) == origin.value
    for name, flow in origin.flows.items():
        for element in [*flow.indices[:1], *flow.indices[-1:]]:
            assert after_changing({name: [element]}) != origin.value
