import json

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda, gpu
from kraise_lab.runtime import checking, integers, verdicts
from tests.runtime.kernels import SCALE_CPP, count, fill, scale


@pytest.fixture
def checks(monkeypatch):
    """The geometry of each check that a launch makes before it runs."""
    seen, real = [], checking.check_before_running

    def spy(binding, geometry, *rest, **options):
        seen.append(geometry)
        return real(binding, geometry, *rest, **options)

    monkeypatch.setattr(checking, "check_before_running", spy)
    return seen


def floats(n=8):
    return np.zeros(n, np.float32), np.arange(n, dtype=np.float32)


@pytest.mark.parametrize(
    "launch",
    [
        lambda: scale[2, 4],
        lambda: scale[(2,), [4, 1], 0, 0],
        lambda: scale[np.int32(2), np.array([4])],
        lambda: scale.forall(8),
        lambda: scale.forall(8, tpb=3),
        lambda: scale.launch(ndrange=8),
        lambda: scale.launch(ndrange=8, block=3, backend="xla"),
        lambda: scale.launch(grid=2, block=4, backend="xla", check=False),
    ],
)
def test_every_spelling_of_a_launch_writes_in_place(launch):
    y, x = floats()
    assert launch()(y, x, 3.0) is None
    assert y.tolist() == (3 * x).tolist()


def test_defaults_and_keywords():
    y, x = floats()
    scale[2, 4](x=x, y=y)
    assert y.tolist() == (2 * x).tolist()


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: scale[8 / 4, 4], r"float 2\.0.*\n.*//"),
        (lambda: scale[2], r"scale\[grid, block\]"),
        (lambda: scale[0, 4], "grid"),
        (lambda: scale[1, 2048], "1024"),
        (lambda: scale[(1, 1, 1, 1), 4], "4 dimensions"),
        (lambda: scale["2", 4], "a str"),
        (lambda: scale[10**5000, 4], "bits"),
        (lambda: scale[2, 4].replace(blocks=1), "no setting called `blocks`"),
        (lambda: scale[2, 4].code(*floats()), "the stage comes first"),
        (lambda: scale[True, 4], "bool"),
        (lambda: scale[1, 4, np.int64(1024)], "not a stream"),
        (lambda: scale[1, 4, 2**64], "must be a stream"),
        (lambda: scale[1, 4].precompile(kl.float32[:], kl.float32[:]), "no shape"),
        (lambda: scale[1, 4, 1024], r"not a stream\n.*0, 1024\]"),
        (lambda: scale[1, 4, 0, 10**6](*floats()), "shared memory"),
        (lambda: scale.launch(grid=2), "a grid and a block"),
        (lambda: scale.launch(grid=2, ndrange=8), "not both"),
        (lambda: scale.launch(ndrange=-1), "negative"),
        (lambda: scale.launch(2, 4, backend="metal"), "auto, cpu, xla, cuda"),
        (lambda: scale(*floats()), "needs a grid and a block"),
        (lambda: scale[2, 4](floats()[0]), "`x` is missing"),
        (lambda: scale[2, 4](*floats(), 1.0, 2.0), "takes 3 arguments, and got 4"),
        (lambda: scale[2, 4](*floats(), b=1), "`b` is not one of its parameters"),
        (lambda: scale[2, 4].code("sass", *floats()), "ir, tensor"),
        (lambda: scale[2, 4].check(*floats(), budget="long"), "seconds"),
        (lambda: scale[2, 4].replay(*floats(), schedule=-1), "seed"),
    ],
)
def test_an_illegal_launch_names_its_fault(attempt, words):
    with pytest.raises(kl.LaunchError, match=words):
        attempt()


def test_an_empty_range_runs_nothing(each_backend):
    total = np.zeros(1, np.int32)
    count.launch(ndrange=0)(total)
    count.forall(0)(total)
    assert total[0] == 0
    assert count.launch(ndrange=0).check(total).ok


def test_errors_stop_the_launch_every_time_and_leave_the_arguments():
    total = np.full(1, 7, np.int32)
    for _ in range(2):
        with pytest.raises(kl.KernelError, match=r"error\[race\]") as caught:
            count[1, 2](total)
    assert [finding.kind for finding in caught.value.report.errors] == ["race"]
    assert json.loads(caught.value.report.to_json())["ok"] is False
    assert total[0] == 7


def test_an_unchecked_run_does_not_excuse_a_checked_one(each_backend):
    y = np.zeros(4, np.int32)
    fill.launch(1, 8, check=False)(y, 8)
    with pytest.raises(kl.KernelError):
        fill.launch(1, 8)(y, 8)


def test_an_unchecked_access_out_of_bounds_touches_no_neighbour(each_backend):
    memory = np.full(8, -1, np.int32)
    fill.launch(1, 8, check=False)(memory[:4], 8)
    assert memory[4:].tolist() == [-1] * 4


def test_a_launch_is_checked_only_when_something_is_new(checks):
    kernel = kl.compile(scale.py_func)
    y, x = floats()
    for a in (1.0, 2.0):
        kernel[2, 4](y, x.copy(), a)
    assert len(checks) == 1
    for changed in ((y, y), (y, x[::-1]), (y, x[:4]), (y, x.astype(np.int16))):
        before = len(checks)
        kernel[2, 4](*changed)
        kernel[2, 4](*changed)
        assert len(checks) == before + 1
    kernel[1, 8](y, x)
    assert checks[-1].block == (8, 1, 1)


def test_new_aliasing_is_checked():
    memory = np.arange(12, dtype=np.float32)
    scale[1, 4](memory[:4], memory[8:])
    with pytest.raises(kl.KernelError, match="race"):
        scale[1, 4](memory[:4], memory[1:5])


def test_an_integer_that_keeps_changing_stops_compiling_and_is_still_checked(monkeypatch):
    from kraise_lab.backends.xla import in_place

    compiled, real = [], in_place.prepare
    monkeypatch.setattr(in_place, "prepare", lambda *args: compiled.append(args[3]) or real(*args))
    monkeypatch.setattr(verdicts, "CHECKING_SECONDS", float("inf"))
    launch = kl.compile(fill.py_func).launch(1, 64, backend="xla")
    for n in range(41):
        y = np.zeros(40, np.int32)
        launch(y, n)
        assert y.tolist() == [*range(n), *[0] * (40 - n)]
    assert len(compiled) == integers.STATIC_VALUES + 1
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        launch(y, 41)


def test_once_checks_are_costly_only_a_new_magnitude_is_checked(monkeypatch, checks):
    monkeypatch.setattr(verdicts, "CHECKING_SECONDS", 0.0)
    launch, y = kl.compile(fill.py_func)[1, 8], np.zeros(8, np.int32)
    for step in range(64):
        launch(y, step)
    assert len(checks) == verdicts.ALWAYS_CHECKED + len([16, 32])


def test_check_and_replay_leave_the_arguments():
    y, x = floats()
    assert scale[2, 4].check(y, x).scope == "any-input"
    after, same, a = scale[2, 4].replay(y, x, 3.0, schedule=1)
    assert (after.tolist(), same.tolist(), a) == ((3 * x).tolist(), x.tolist(), 3.0)
    assert not y.any()


def test_a_replay_that_never_ends_gives_no_values():
    spin = kl.compile("def spin(flag):\n    while flag[0] == 0:\n        pass\n")
    with pytest.raises(kl.BackendError, match="did not finish"):
        spin[1, 1].replay(np.zeros(1, np.int32))


def test_what_a_kernel_prints_reaches_stdout_once(capsys, each_backend):
    @cuda.jit
    def greet():
        print("thread", cuda.threadIdx.x)

    greet[1, 2]()
    assert sorted(capsys.readouterr().out.splitlines()) == ["thread 0", "thread 1"]


@pytest.mark.skipif(gpu.available(), reason="this machine has a GPU")
def test_without_a_gpu_auto_is_the_cpu_and_cuda_says_what_is_missing():
    assert scale[2, 4].resolved_backend == "cpu"
    with pytest.raises(kl.BackendError) as caught:
        scale.launch(2, 4, backend="cuda")(*floats())
    assert str(caught.value) == gpu.missing()


@pytest.mark.parametrize(
    ("stage", "mark"),
    [
        ("ir", "kernel scale("),
        ("tensor", "y["),
        ("stablehlo", "stablehlo.multiply"),
        ("cpu", "ret"),
        ("cuda", "__global__"),
        ("llvm", "define "),
        ("ptx", ".entry"),
        ("gcn", "s_endpgm"),
    ],
)
def test_every_stage_needs_only_types(stage, mark):
    array = ((8,), np.float32)
    assert mark in scale[2, 4].code(stage, array, array, np.float32)
    assert mark in kl.compile(SCALE_CPP)[2, 4].code(stage, *floats(), 2.0, 8)


def test_config_chooses_a_block_for_a_range():
    config = scale.launch(ndrange=100_000).config(*floats(), gpu="T4")
    assert config.grid[0] == -(-100_000 // config.block[0])
    assert config.occupancy == 1


def test_tune_gives_an_equivalent_launch_and_leaves_the_arguments():
    y, x = floats()
    tuned = scale[2, 4].tune(y, x)
    assert not y.any()
    assert "raised" in str(tuned.tuning) and "compiled" in str(tuned.tuning)
    tuned(y, x)
    assert y.tolist() == (2 * x).tolist()


def test_launch_bounds_are_enforced_in_both_languages():
    python = cuda.jit(launch_bounds=32)(scale.py_func)
    cpp = kl.compile(SCALE_CPP.replace("void", "void __launch_bounds__(32)"))
    for kernel, args in ((python, floats()), (cpp, (*floats(), 2.0, 8))):
        with pytest.raises(kl.LaunchError, match="launch bounds"):
            kernel[1, 64](*args)
        assert kernel.launch(ndrange=1000).geometry(*args).block == (32, 1, 1)


def test_a_launch_shows_what_was_asked_for():
    assert repr(scale.launch(ndrange=8, check=False)) == "<Launch of scale: ndrange=(8, 1, 1), check=False>"
    assert repr(scale) == "<Python kernel scale(y, x, a)>"


def test_a_repair_edits_a_helper_of_a_closure():
    step = 1

    def bump(total):
        total[0] += step

    @cuda.jit
    def tally(total):
        bump(total)

    total = np.zeros(1, np.int32)
    repair = tally[1, 4].repairs(total)[0]
    tally.with_source(repair.source)[1, 4](total)
    assert total[0] == 4
    assert tally[1, 4].check(total).errors


def test_trying_repairs_does_not_run_the_top_level_again(capsys):
    kernel = kl.compile("print('top level')\ndef tally(total):\n    total[0] += 1\n")
    assert kernel[1, 4].repairs(np.zeros(1, np.int32))
    assert capsys.readouterr().out == "top level\n"
