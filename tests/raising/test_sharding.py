import socket
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "tests.raising.sharded"]


def assert_all_right(*argument_lists):
    options = {
        "cwd": Path(__file__).parents[2],
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    processes = [subprocess.Popen([*COMMAND, *arguments], **options) for arguments in argument_lists]
    try:
        for process in processes:
            output = process.communicate(timeout=240)[0]
            assert "all right" in output, output
    finally:
        for process in processes:
            process.kill()


def test_four_devices():
    assert_all_right([])


@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no collectives between processes on Windows")
def test_two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    assert_all_right([port, "0"], [port, "1"])
