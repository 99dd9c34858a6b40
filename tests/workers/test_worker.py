"""Whatever happens to one request, it gets its own reply or a clear error, and the next is answered."""

import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from kraise_lab.errors import Source
from kraise_lab.frontend.cpp.parsing import Parser
from kraise_lab.workers import Limits, Worker, WorkerError, python_command

AMPLE = Limits(120)
COMMAND = python_command("tests.workers.evaluator", light=False, width=3)
SLEEPER = (
    "subprocess.Popen([sys.executable, '-c', 'import time; held = b\"x\" * ({} << 20); time.sleep(300)'])"
)

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture
def worker():
    with contextlib.closing(Worker(COMMAND)) as worker:
        yield worker


def wait_until_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            threading.Event().wait(0.01)


def test_one_process_answers_requests_of_any_size_and_text(worker):
    pid, text = worker.ask("os.getpid()", AMPLE), "é\n\x1ekraise \udc80" * 100_000
    assert worker.ask(f"{text!a} * width", AMPLE) == text * 3
    assert worker.ask("os.getpid()", AMPLE) == pid != os.getpid()


def test_the_work_neither_prints_among_the_replies_nor_reads_the_requests(worker):
    noisy = "[print('a', flush=True), os.write(2, b'b' * 200_000), sys.stdin.read()][-1]"
    assert [worker.ask(noisy, AMPLE), worker.ask("1", AMPLE)] == ["", 1]


@pytest.mark.parametrize(
    ("expression", "limits", "cause", "text"),
    [
        ("os._exit(3)", AMPLE, "crash", "ended its process, with status 3"),
        ("time.sleep(300)", Limits(0.2), "time", "ran for more than 0.2 s"),
        ("any(iter(int, 1))", Limits(120, processor_seconds=0.2), "time", "computed for more than 0.2 s"),
        ("[b'x' * (150 << 20), time.sleep(300)]", Limits(120, 100), "memory", "used more than 100 MB"),
        (f"{SLEEPER.format(150)}.wait()", Limits(120, 100), "memory", "used more than 100 MB"),
    ],
)
def test_a_failure_has_its_cause_and_the_next_request_is_answered(worker, expression, limits, cause, text):
    with pytest.raises(WorkerError) as caught:
        worker.ask(expression, limits)
    assert (caught.value.cause, str(caught.value)) == (cause, text)
    assert worker.ask("width", AMPLE) == 3


def test_a_crash_keeps_the_last_words(worker):
    with pytest.raises(WorkerError) as caught:
        worker.ask("sys.exit('out of registers')", AMPLE)
    assert caught.value.said == "out of registers"


def test_a_worker_that_died_while_idle_is_started_again(worker):
    pid = worker.ask("os.getpid()", AMPLE)
    psutil.Process(pid).kill()
    while worker.is_running:
        threading.Event().wait(0.01)
    assert worker.ask("os.getpid()", AMPLE) != pid


def test_after_an_interrupt_no_request_gets_the_reply_to_another(worker):
    stop = threading.Event()
    stop.set()
    with pytest.raises(KeyboardInterrupt):
        worker.ask("time.sleep(0.1) or 'old'", AMPLE, stop)
    assert worker.ask("'new'", AMPLE) == "new"


def test_threads_get_their_own_replies(worker):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: worker.ask(str(n), AMPLE), range(40))) == list(range(40))


def test_closing_ends_what_the_worker_started(worker):
    pid = worker.ask(f"{SLEEPER.format(0)}.pid", AMPLE)
    worker.close()
    wait_until_gone(pid)
    assert not worker.is_running


@needs_fork
def test_a_fork_of_the_worker_does_not_answer_too(worker):
    assert worker.ask("os.fork() and os.wait() and 'parent'", AMPLE) == "parent"
    assert worker.ask("2", AMPLE) == 2


def printed_by(program):
    """In a parent of its own, which may fork or die."""
    start = f"import os, threading\nfrom kraise_lab.workers import *\nworker = Worker({COMMAND!r})\n"
    ask = "ask = lambda expression: worker.ask(expression, Limits(120))\n"
    return subprocess.run(
        [sys.executable, "-c", start + ask + program], stdout=subprocess.PIPE
    ).stdout.split()


@needs_fork
def test_a_fork_of_the_parent_gets_its_own_worker():
    first, forked, last = printed_by("""
print(ask("os.getpid()"), flush=True)
if os.fork():
    os.wait()
print(ask("os.getpid()"), flush=True)
""")
    assert first == last != forked


def test_a_busy_worker_does_not_outlive_its_parent():
    (pid,) = printed_by("""
print(ask("os.getpid()"), flush=True)
threading.Timer(0.2, os._exit, [0]).start()
ask("time.sleep(3000)")
""")
    assert pid.isdigit()
    wait_until_gone(int(pid))


def test_any_program_that_keeps_the_protocol_is_a_worker():
    echo = "import sys\nfor line in sys.stdin.buffer: print('noise', line.decode(), end='', flush=True)"
    with contextlib.closing(Worker([sys.executable, "-c", echo])) as worker:
        assert worker.ask({"a": [1]}, AMPLE) == {"a": [1]}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the map of the process")
def test_clangs_worker_starts_without_numpy():
    Parser(Source("a.cu", "", "cuda"), (), {}).survey()
    (clang,) = (child for child in psutil.Process().children() if "libclang" in child.cmdline()[-1])
    assert not [part.path for part in clang.memory_maps() if "numpy" in part.path]
