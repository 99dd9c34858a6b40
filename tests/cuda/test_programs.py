"""Host code as it is written for numba.cuda."""

import collections
import math
import re

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda, float32, float64, int32, void
from kraise_lab.cuda.associativity import Associativity


def test_a_pipeline_on_streams_with_timing(scale):
    x = np.arange(16, dtype=np.float32)
    y, called = cuda.pinned_array_like(x), []
    start, end = cuda.event(), cuda.event()
    start.record()
    for half in (slice(8), slice(8, None)):
        stream = cuda.stream()
        start.wait(stream)
        with stream.auto_synchronize():
            d = cuda.to_device(x[half], stream=stream)
            scale[1, 8, stream](d, d)
            d.copy_to_host(y[half], stream=stream)
        stream.add_callback(lambda _, status, arg: called.append((status, arg)), "done")
    end.record(cuda.default_stream())
    end.synchronize()
    cuda.synchronize()
    assert y.tolist() == (2 * x).tolist()
    assert called == [(0, "done")] * 2
    assert end.query()
    assert cuda.event_elapsed_time(start, end) > 0


def test_an_event_has_no_time_until_it_is_recorded():
    with pytest.raises(kl.LaunchError, match="record"):
        cuda.event().elapsed_time(cuda.event())


def test_there_is_always_a_device(any_machine, capsys):
    assert cuda.is_available()
    assert cuda.detect()
    with cuda.gpus[0] as device:
        assert device.name.decode("utf-8") in capsys.readouterr().out
    assert (device.WARP_SIZE, device.MAX_THREADS_PER_BLOCK) == (32, 1024)
    assert cuda.get_current_device().compute_capability >= (7, 0)
    assert cuda.gpus.lst == [cuda.get_current_device()]
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free <= total
    with pytest.raises(kl.BackendError, match="no device 1"):
        cuda.select_device(1)


def halve(y, a):
    y[0] = a / 2


@pytest.mark.parametrize(
    "signature",
    [
        "void(float32[:], int32)",
        void(float32[:], int32),
        (float32[::1], int32),
        ["(float64[:], int32)", "(f4[:], i4)"],
    ],
    ids=str,
)
def test_a_signature_fixes_the_types(signature):
    kernel, y = cuda.jit(signature)(halve), np.zeros(1, np.float32)
    kernel[1, 1](y, 5)
    assert y[0] == 2.5
    with pytest.raises(kl.LaunchError, match=r"signature says float\d\d\[:\]"):
        kernel[1, 1](np.zeros(1, np.int8), 5)
    with pytest.raises(kl.LaunchError, match="does not fit"):
        kernel[1, 1](y, 2**40)


def test_the_usual_options_and_a_typed_device_function():
    @cuda.jit(int32(float64), device=True, inline=True)
    def truncated(v):
        return math.sqrt(v)

    @cuda.jit(
        fastmath=True,
        debug=True,
        opt=False,
        lineinfo=True,
        cache=True,
        max_registers=64,
        launch_bounds=(64, 2),
    )
    def root(y):
        y[0] = truncated(y[0])

    y = np.array([10.0])
    root.specialize(y)[1, 1](y)
    assert y[0] == 3
    assert (root.options.max_registers, root.options.launch_bounds) == (64, (64, 2))


@pytest.mark.parametrize("n", [0, 1, 255, 70_001])
def test_reduce(n):
    add = cuda.reduce(lambda a, b: a + b)
    x = np.arange(n)
    assert add(x, init=5) == x.sum() + 5


NORMAL = np.random.default_rng(0).standard_normal(300).astype(np.float32)


@pytest.mark.parametrize(
    ("operator", "x"),
    [
        (lambda a, b: a + b * b, np.ones(1000, np.float32)),
        (lambda a, b: a + b * b, NORMAL * np.float32(1e-5)),
        (lambda a, b: a + abs(b), NORMAL),
        (lambda a, b: (a + b) / 2, np.full(4, 3.0)),
        (lambda a, b: a - b, np.arange(9)),
        (lambda a, b: a + (b > 0), np.arange(9, dtype=np.uint8)),
    ],
)
def test_reduce_shows_a_triple_on_which_its_operator_is_not_associative(operator, x):
    with pytest.raises(kl.LaunchError, match="associative") as caught:
        cuda.reduce(operator)(x)
    a, b, c = map(float, re.search(r"f\(f\((.+?), (.+?)\), (.+?)\) is", str(caught.value)).groups())
    assert operator(operator(a, b), c) != operator(a, operator(b, c))


@pytest.mark.parametrize(
    ("operator", "x", "init"),
    [
        (lambda a, b: a + b, np.float32([1e10, 1, -1e10, 1e-10, np.inf, np.nan]), 0),
        (lambda a, b: a + b, NORMAL.astype(np.float16), 0),
        (lambda a, b: a * b, NORMAL * 1j + 1, 1),
        (lambda a, b: np.float32(a) + np.float32(b), NORMAL, 0),
        (lambda a, b: (1 + a) * (1 + b) - 1, NORMAL * np.float32(1e-9), 0),
        (lambda a, b: math.log(math.exp(a) + math.exp(b)), NORMAL, -np.inf),
        (lambda a, b: a if a > b else b, np.float32([1, np.nan, 2, 3]), 0),
        (lambda a, b: a * b, np.arange(1, 300, 2, dtype=np.int8), 1),
    ],
)
def test_rounding_and_overflow_do_not_make_an_operator_fail(operator, x, init):
    assert Associativity(cuda.jit(operator, device=True)).counterexample(x, init) is None


def test_reduce_keeps_the_order_and_can_leave_its_result_on_the_device(any_machine):
    @cuda.reduce
    def last_positive(a, b):
        return b if b > 0 else a

    result = cuda.device_array(1, np.float32)
    assert last_positive(cuda.to_device(np.float32([1, 7, 3, -1, 9])), size=4, res=result) is None
    assert result[0] == 3


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: cuda.compile(halve), r"leaves out(.|\n)*compile_ptx"),
        (lambda: cuda.compile_ptx(halve, "(f4,)", device=True), "always inlined"),
        (lambda: cuda.cudadrv.driver.driver.get_version(), "leaves out"),
        (lambda: kl.stencil(halve), "whole arrays"),
        (lambda: cuda.event_elapsed_time(cuda.event(), 3), "two events"),
        (lambda: cuda.reduce(lambda a, b: a)(np.ones(2), res=np.ones(0)), "room"),
        (lambda: cuda.to_devise, "did you mean cuda.to_device"),
        (lambda: cuda.get_current_device().WARP_SISE, "did you mean device.WARP_SIZE"),
        (lambda: cuda.jit(halve).inspect_sass(), "nvdisasm"),
        (lambda: cuda.jit(halve, device=True).inspect_llvm(), "a kernel that calls it"),
        (lambda: cuda.jit(halve).as_jax(), r"kernel\[grid, block\]\.as_jax"),
        (lambda: cuda.jit(link=["f.cu"]), "leaves out"),
        (lambda: cuda.jit(fast_math=True), "did you mean `fastmath`"),
        (lambda: cuda.jit(max_registers=-1), "positive"),
        (lambda: cuda.jit("void(floaty[:])"), "not a signature"),
        (lambda: cuda.jit("void(float32[:])")(halve), "one type for each parameter"),
        (lambda: cuda.jit(device=True)(halve)[1, 1], "cannot be launched"),
        (lambda: cuda.reduce("sum"), "takes a function"),
        (lambda: cuda.random.create_xoroshiro128p_states(-1, 0), "negative"),
        (lambda: cuda.grid(1), "only inside a kernel"),
        (lambda: cuda.reduce(lambda a, b: a)(np.ones((2, 2))), "1-D"),
    ],
)
def test_what_is_left_out_or_misused_says_so(attempt, words):
    with pytest.raises(kl.KraiseError, match=words):
        attempt()


def test_hasattr_still_works():
    assert not hasattr(cuda, "to_devise")


def test_numbas_imports_need_only_their_first_word_changed():
    from kraise_lab import config, njit, prange, stencil
    from kraise_lab.cuda.cg import this_grid
    from kraise_lab.cuda.libdevice import fabsf
    from kraise_lab.types import float32

    config.CUDA_LOW_OCCUPANCY_WARNINGS = False

    @njit(parallel=True)
    def on_the_host(x):
        return sum(abs(x[i]) for i in prange(x.size))

    @cuda.jit
    def on_the_device(x):
        x[cuda.grid(1)] = fabsf(x[cuda.grid(1)])
        this_grid().sync()
        cuda.cg.this_grid().sync()
        if cuda.grid(1) == 0:
            x[0] += cuda.libdevice.fabsf(float32(x[1]))

    x = np.float32([-1, -2])
    assert on_the_device[2, 1].replay(x)[0][0] == on_the_host(x) == 3
    assert "leaves out" in repr(stencil)


def test_random_states_give_each_thread_its_own_repeatable_numbers(each_backend):
    kernel = kl.compile("""
from numba import cuda
from numba.cuda.random import xoroshiro128p_uniform_float32

@cuda.jit
def draw(y, states):
    y[cuda.grid(1)] = xoroshiro128p_uniform_float32(states, cuda.grid(1))
""")
    states = cuda.random.create_xoroshiro128p_states(8, seed=1)
    first, second, again = np.zeros((3, 8), np.float32)
    kernel[1, 8](first, states)
    kernel[1, 8](second, states)
    cuda.random.init_xoroshiro128p_states(states, seed=1)
    kernel[1, 8](again, states)
    assert len({*first, *second}) == 16
    assert again.tolist() == first.tolist()


def test_an_argument_may_be_a_tuple_of_arrays(any_machine):
    Particles = collections.namedtuple("Particles", "position velocity")

    @cuda.jit
    def move(particles, step):
        i = cuda.grid(1)
        for position, velocity in zip(particles.position, particles.velocity, strict=True):
            position[i] += step[0] * velocity[i] + step[1][0]

    x, y = cuda.to_device(np.float32([0, 1])), cuda.to_device(np.float32([2, 3]))
    speed = cuda.to_device(np.float32([10, 20]))
    move[1, 2](Particles((x, y), (speed, speed)), step=(0.5, np.float32([1])))
    assert (x.copy_to_host().tolist(), y.copy_to_host().tolist()) == ([6, 12], [8, 14])
    (stray,) = move[1, 3].check(Particles((x,), (speed,)), (0.5, speed)).errors[:1]
    assert stray.kind == "out-of-bounds" and "position[i] +=" in str(stray)


def test_every_question_about_a_launch_takes_a_tuple_of_arrays():
    source = "def rotate(p, p_0):\n    t = cuda.threadIdx.x\n    p[0][t] = p[0][(t + 1) % 2] + p[1] + p_0\n"
    kernel, x = kl.compile(source), np.float32([1, 2])
    launch, args = kernel[1, 2], ((x, 10), 100)
    repaired = kernel.with_source(launch.repairs(*args)[0].source)[1, 2]
    assert repaired.replay(*args)[0].tolist() == [112, 111]
    assert repaired.inspect(*args).outputs["p_0_"].tolist() == [112, 111]
    assert kl.sweep(lambda n: (repaired, ((x, n), 0), {"p_0_": x[::-1] + n}), range(2)).ok
    repaired(*args)
    assert x.tolist() == [112, 111] and repaired.kernel.signatures == [(kl.float32[:], kl.int64, kl.int64)]
    with pytest.raises(kl.CompileError, match="cannot return a value"):
        kl.compile("def k(p):\n    return 1")[1, 1]((x, x))


@pytest.mark.gpu
def test_a_real_device_has_the_drivers_attributes():
    device = cuda.get_current_device()
    assert device.GLOBAL_MEMORY_BUS_WIDTH >= 64 and re.fullmatch(r"GPU-[-0-9a-f]{36}", device.uuid)
    with cuda.profiling():
        cuda.synchronize()
