"""An answer is judged apart from the notebook, from the grader and from every other answer."""

import math
import os
import signal
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest

import kraise_lab as kl
from kraise_lab.course import ExerciseError, cells, find, grade, last_grade
from kraise_lab.course.marking import Limits, Mark, Question, desk
from kraise_lab.course.marking.supervisor import _neutral
from tests.course.lessons import SOLUTIONS

SCALE = SOLUTIONS["scale"]
AMPLE = Limits(60, 2048)
HOMEWORK = """
import numpy as np
from kraise_lab.course import Case, exercise

@exercise(sizes=[3], hints=["Fill it."])
def fill(n, rng):
    import beside

    def judge(attempt):
        return open("objection.txt").read() or None

    value = np.loadtxt("value.txt") + beside.MORE
    return Case({"y": np.zeros(n)}, expect={"y": value}, ndrange=n, judge=judge)
"""
FILL = "def k(y): y[cuda.grid(1)] = 7"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells this of a process")


def ask(answer, name="scale", limits=AMPLE, file=None):
    return desk.grader().ask(Question(name, file and str(file), answer, limits))


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    while not condition():
        threading.Event().wait(0.01)


def write_homework(folder):
    files = {"week.py": HOMEWORK, "beside.py": "MORE = 2", "value.txt": "5", "objection.txt": ""}
    for name, text in files.items():
        (folder / name).write_text(text)
    return [folder / name for name in files]


@pytest.mark.parametrize(
    ("cell", "counts"),
    [
        (f" %%exercise scale\n{SCALE}", True),
        (f"\n \n\t%%exercise\tscale  # mine\n{SCALE}", True),
        ("".join(f"  {line}\n" for line in f"%%exercise scale\n{SCALE}".splitlines()), True),
        (f"\ufeff%%exercise scale\n{SCALE}".replace("\n", "\r\n"), True),
        (f"In [3]: %%exercise scale\n{SCALE}".replace("\n", "\n   ...: "), True),
        (f"%%time\n%%exercise scale\n{SCALE}", True),
        (f"# mine\n%%exercise scale\n{SCALE}", False),
        (f"%exercise scale\n{SCALE}", False),
        (f"%%exercise scale --quick\n{SCALE}", False),
        (f"%%Exercise scale\n{SCALE}", False),
    ],
    ids=range(10),
)
def test_the_notebook_and_the_grader_agree_on_what_is_an_answer(notebook, cell, counts):
    notebook.attempt(cell)
    assert ("scale: passes" in notebook.output) == counts
    assert (cells.split(cell) == ("scale", SCALE)) == counts


def test_nothing_in_the_notebook_reaches_an_answer(notebook, monkeypatch, tmp_path):
    (tmp_path / "helper.py").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("FACTOR", "1")
    monkeypatch.setattr(math, "tau", 1)
    for leak in ("import helper", "open('helper.py')", "import os; os.environ['FACTOR']"):
        assert isinstance(notebook.attempt(f"%%exercise scale\n{leak}\n{SCALE}"), kl.CompileError)
    with kl.configure(check="warn"), np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        notebook.run(f"%%exercise scale\n{SCALE.replace('factor *', 'math.tau * factor *')}")
    assert last_grade().reason == "result" and "y is wrong" in notebook.output


def test_an_answer_changes_nothing_in_the_notebook_but_may_print(notebook):
    notebook.run(f"%%exercise scale\nprint('mine'); math.inf = 1e3\n{SCALE}")
    assert notebook.output.startswith("mine\nscale: passes") and math.inf > 1e300
    notebook.run("%%exercise scale\nimport os; os._exit(3)")
    assert not last_grade().passed and "The answer ended its process, with status 3." in notebook.output


def test_a_judge_may_use_jax_in_each_answers_process():
    assert [ask(SOLUTIONS["growth"], "growth").mark for _ in range(2)] == [Mark("passed")] * 2


@pytest.mark.parametrize(
    "answer", ["def scale(y, x):\n    y[n] = 0", "__global__ void scale(float* y) { y[n] = 0; }"]
)
def test_a_name_that_is_on_offer_is_to_become_a_parameter(notebook, answer):
    notebook.run("n = 5")
    error = notebook.attempt(f"%%exercise scale\n{answer}")
    assert error.hint.startswith("make `n` a parameter")


def test_an_exercise_reads_the_files_beside_it_and_an_answer_does_not(notebook, monkeypatch, tmp_path):
    files = write_homework(tmp_path)
    reply = ask(FILL, "week.fill", file=files[0])
    assert reply.mark == Mark("passed") and set(reply.files) == set(map(str, files))
    monkeypatch.chdir(tmp_path)
    notebook.run(f"%%exercise week.fill\n{FILL}")
    assert last_grade().passed and last_grade().exercise.hints == ("Fill it.",)
    assert "value.txt" in str(notebook.attempt(f"%%exercise week.fill\nopen('value.txt')\n{FILL}"))
    (tmp_path / "value.txt").unlink()
    assert isinstance(notebook.attempt(f"%%exercise week.fill\n{FILL}"), ExerciseError)


def test_a_relative_pythonpath_is_followed_but_not_to_the_notebooks_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    environment = _neutral({"PYTHONPATH": os.pathsep.join(["", "lib", "./"])})
    assert environment["PYTHONPATH"] == str(tmp_path / "lib")


@pytest.mark.parametrize("line", ["y[0] = sqrf(1);", "atomicAdd(y, y, y);", "y[0] = __float2half(1) + *y;"])
def test_cpp_gets_the_same_words_with_the_workers_precompiled_prelude(line):
    answer = f"__global__ void k(float* y) {{ {line} }}"
    here = grade(find("scale"), answer)
    assert ask(answer).mark.message == f"{here.headline}: {here.message}"


def test_one_answer_leaves_nothing_for_the_next():
    messy = """
import os, subprocess, sys, tempfile, threading, time
math.inf, np.sum = 1e3, 0
open("left", "w"), open("../left", "w"), open(os.path.expanduser("~/left"), "w")
threading.Thread(target=time.sleep, args=[300]).start()
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"], start_new_session=True)
print(os.getpid(), child.pid, tempfile.mkdtemp())
"""
    *pids, folder = ask(messy + SCALE).printed.split()
    assert all(map(has_ended, pids)) and not Path(folder).parent.exists()
    tidy = "import os; assert math.inf > 1e300 and np.sum([1]) and not os.listdir()\n"
    assert ask(tidy + SCALE).mark == Mark("passed")


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ("np.array = np.asarray = np.zeros = 0", "replaces `numpy."),
        ("k = cuda.jit(lambda y: y[9] and None); k[1, 1](np.zeros(1))", "does not compile"),
        ("input()", "EOFError"),
    ],
)
def test_what_an_answer_breaks_is_its_own_fault(top, words):
    mark = ask(f"{top}\n{SCALE}").mark
    assert mark.status == "failed" and words in mark.message


def test_the_librarys_grade_puts_back_what_an_answer_replaced():
    assert grade(find("scale"), f"math.tau = 1\n{SCALE}").passed and math.tau > 6
    assert grade(find("scale"), f"np.random.default_rng = 0\n{SCALE}").reason == "banned"
    assert grade(find("scale"), SCALE).passed


def test_the_memory_limit_is_for_each_answer():
    limits = Limits(60, 100)
    holding = f"held = np.ones(60 << 20, np.uint8)\n{SCALE}"
    assert [ask(holding, limits=limits).mark.status for _ in range(2)] == ["passed", "passed"]
    assert ask(holding.replace("60", "120"), limits=limits).mark.status == "memory limit"


@on_linux
def test_memory_counts_however_briefly_it_is_held():
    assert ask(f"np.ones(120 << 20, np.uint8)\n{SCALE}", limits=Limits(60, 100)).mark.status == "memory limit"


@pytest.mark.parametrize(
    "answer",
    [
        "while True: pass",
        "import time\nwhile True: time.sleep(0.001)",
        "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()",
    ],
)
def test_an_answer_that_spins_sleeps_or_blocks_ends(answer):
    assert ask(answer, limits=Limits(0.2)).mark == Mark("time limit", "ran for more than 0.2 s")


def test_an_answer_may_launch_on_the_cpu_within_its_limits():
    launch = "import kraise_lab as kl\nkl.compile({!r}).launch(4096, 256, backend='cpu', check=False)(y)\n"
    start = "y = np.ones(1 << 20, np.int8)\n"
    ending = start + launch.format("def k(y): y[cuda.grid(1)] = 7") + f"assert y.min() == 7\n{SCALE}"
    assert ask(ending, limits=Limits(60, 400)).mark.status == "passed"
    before = set(psutil.Process().children(recursive=True))
    endless = start + launch.format("def k(y):\n    while y[0]: y[cuda.grid(1)] = 1")
    assert ask(endless, limits=Limits(1.5)).mark.status == "time limit"
    assert set(psutil.Process().children(recursive=True)) <= before


@on_linux
def test_a_pause_of_the_answer_and_its_watcher_uses_no_time():
    pause = """
import os, signal, subprocess
both = f"{os.getppid()} {os.getpid()}"
subprocess.run(f"kill -STOP {both}; sleep 1.2; kill -CONT {both}", shell=True)
"""
    assert ask(pause + SCALE, limits=Limits(1)).mark == Mark("passed")


def test_a_cell_can_be_interrupted(notebook, tmp_path):
    started = tmp_path / "started"

    def interrupt():
        wait_until(lambda: started.exists() and started.read_text())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    answer = f"import os\nprint(os.getpid(), file=open({str(started)!r}, 'w'), flush=True)\nwhile 1: 0"
    assert isinstance(notebook.attempt(f"%%exercise scale\n{answer}"), KeyboardInterrupt)
    assert has_ended(started.read_text())
