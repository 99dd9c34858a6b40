import json
import shlex
import subprocess
import sys

import pytest

from kraise_lab import cache
from kraise_lab.cli import main

SUM = """\
__global__ void sum(float* out, const float* x) {
    out[blockIdx.x] += x[blockIdx.x * blockDim.x + threadIdx.x];
}
"""
SQUARE = """\
print("loading")
WIDTH = 4

def square(y, x):
    i = cuda.grid(1)
    y[i] = x[i] * x[i]

def ramp(n):
    return np.arange(n, dtype=np.float32)
"""
ARRAYS = '(np.zeros(4, "f4"), np.ones(128, "f4"))'


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.cu").write_text(SUM)
    (tmp_path / "square.py").write_text(SQUARE)
    (tmp_path / "broken.cu").write_text("__global__ void k(int* y) {\n  y[0] = [red]\x1b[2J;\n}\n")

    def run(command):
        status = main(shlex.split(command))
        return status, *capsys.readouterr()

    return run


def test_a_clean_launch_exits_0(run):
    status, out, _ = run(f"check sum.cu --launch 'sum<<<4, 1>>>{ARRAYS}'")
    assert (status, "no errors" in out) == (0, True)


def test_a_race_exits_1_with_its_place_and_repair(run):
    status, out, _ = run(f"check sum.cu --launch 'sum[4, 32]{ARRAYS}' --repairs")
    assert status == 1
    assert all(words in out for words in ("error[race]", "sum.cu:2", "+    atomicAdd("))


def test_json_is_all_that_reaches_stdout(run):
    status, out, err = run("check square.py --json --launch 'square[2, WIDTH](ramp(7), ramp(8))'")
    (finding,) = json.loads(out)["errors"]
    assert (status, finding["kind"], finding["lines"], err) == (1, "out-of-bounds", [6], "loading\n")


@pytest.mark.parametrize(
    "flags",
    [
        "--launch 'square(ramp(N), ramp(N)) --ndrange N -D N=5 --expect y=x*x'",
        "--launch 'square(ramp(N), ramp(N))' --ndrange N -D N=5 --expect 'y = x*x'",
    ],
)
def test_flags_may_be_inside_the_launch_or_outside(run, flags):
    assert run(f"check square.py {flags}")[0] == 0
    assert run(f"check square.py {flags.replace('x*x', 'x+x')}")[0] == 1


def test_a_sweep_shows_its_smallest_failure(run):
    command = "check square.py --launch 'square[(n + 3) // 4, 4](ramp(n), ramp(n))' --sweep n=4:8"
    status, out, _ = run(command)
    assert (status, out.startswith("With n = 5:")) == (1, True)
    assert json.loads(run(f"{command} --json")[1])["sweep"]["failing"] == [5, 6, 7]
    assert run(f"{command}:4")[0] == 0


def test_a_partial_check_exits_2(run):
    launch = "square(ramp(4_000_000), ramp(4_000_000)) --ndrange 4_000_000"
    status, out, _ = run(f"check square.py --launch '{launch}' --budget 0 --json")
    assert (status, json.loads(out)["scope"]) == (2, "partial")


def test_a_check_without_a_launch_is_no_pass(run):
    status, out, _ = run("check sum.cu")
    assert (status, "--launch" in out) == (2, True)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("absent.cu --launch 'k[1, 1]()'", "cannot read absent.cu"),
        ("broken.cu --launch 'k[1, 1](np.zeros(1, \"i4\"))'", "[red]?[2J"),
        ("sum.cu --launch 'total[1, 1]()'", "total"),
        ("sum.cu --launch 'sum<<<4, 32>>()'", ">>>"),
        ("sum.cu --launch 'sum[1, 1](out, x)'", "NameError"),
        ("sum.cu --launch 'sum[1, 1](exit())'", "exit"),
        (f"sum.cu --launch 'sum[1, 4096]{ARRAYS}'", "1024"),
    ],
)
def test_what_cannot_be_checked_exits_2(run, command, words):
    status, out, err = run(f"check {command} --json")
    assert (status, json.loads(out)["ok"]) == (2, False)
    assert words in err
    assert "Traceback" not in err


def test_emit_prints_only_the_stage(run):
    status, out, _ = run("emit square.py --launch 'square[1, 4](ramp(4), ramp(4))' --stage ptx --arch sm_80")
    assert (status, ".target sm_80" in out, "loading" in out) == (0, True, False)


def test_emit_warns_that_a_racy_kernel_has_no_raised_form(run):
    status, out, err = run(f"emit sum.cu --launch 'sum<<<4, 32>>>{ARRAYS}'")
    assert status == 0 and "errors (race)" in err and "warning" not in out
    for launch in (f"sum<<<4, 1>>>{ARRAYS}", 'sum<<<4, 32>>>((4, "f4"), (128, "f4"))'):
        status, _, err = run(f"emit sum.cu --launch '{launch}'")
        assert (status, err) == (0, "")


def test_doctor_tries_every_part(run):
    status, out, _ = run("doctor")
    assert status == 0, out
    assert all(part in out for part in ("libclang", "jaxlib", "llvmlite", "NVIDIA GPU", 'backend="auto"'))


def test_the_demo_tells_its_story(run):
    status, out, _ = run("demo")
    assert status == 0
    story = ("error[race]", "+        cuda.syncthreads()", "sum(", "kernel gives 328350", "occupancy")
    assert [words for words in story if words not in out] == []


def test_the_cache_can_be_cleared(run):
    cache.store(cache.key("entry"), b"bytes")
    assert " 0 entries" not in run("cache")[1]
    assert " 0 entries" in run("cache --clear")[1]


def test_the_status_reaches_the_shell(run):
    command = [sys.executable, "-m", "kraise_lab", "check", "sum.cu", "--launch", f"sum[4, 32]{ARRAYS}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_race_in_a_scripts_own_launch_exits_1(run, tmp_path):
    (tmp_path / "script.py").write_text("@cuda.jit\ndef k(y):\n    y[0] += 1\nk[1, 2](np.zeros(1))\n")
    status, out, _ = run("check script.py --json")
    assert (status, json.loads(out)["errors"][0]["lines"]) == (1, [3])


def test_one_kernel_that_needs_a_launch_does_not_hide_the_others(run, tmp_path):
    (tmp_path / "two.cu").write_text("template <int N> __global__ void fill(int* y) { *y = N; }\n" + SUM)
    status, out, _ = run("check two.cu")
    assert status == 2
    assert "fill was not checked" in out and "sum: nothing found" in out


@pytest.mark.parametrize(("threads", "status"), [(8, 0), (7, 1)])
def test_a_launch_is_compared_with_another_on_its_own_arguments(run, threads, status):
    own = f"square[1, {threads}](np.zeros(8), ramp(8))"
    found, out, _ = run(f"check square.py --launch '{own}' --like 'square(y, x) --ndrange 8'")
    assert found == status and ("y[7] is 0.0, not 49.0" in out) == bool(status)
