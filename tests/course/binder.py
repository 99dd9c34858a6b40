"""Follows Binder's install steps in a fresh environment, opens JupyterLab, and runs every lesson there.

It builds no image. It needs a package index, Chromium and some minutes, so it is not part of `make test`:
run `python -m tests.course.binder`. It installs the last commit.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.browser.lab import chromium

ROOT = Path(__file__).resolve().parents[2]
LIMIT_MB = 2000


def install(folder):
    """As repo2docker does: the repository is the home folder, and each step runs from its root."""
    home = folder / "home"
    programs = folder / "environment" / "bin"
    subprocess.run(["git", "clone", "--quiet", ROOT, home], check=True)
    wanted = (home / "binder" / "runtime.txt").read_text().strip().replace("-", "")
    subprocess.run(
        [shutil.which(wanted) or sys.exit(f"needs {wanted}"), "-m", "venv", programs.parent], check=True
    )
    subprocess.run(
        [programs / "pip", "install", "--quiet", "-r", "binder/requirements.txt"], cwd=home, check=True
    )
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": f"{programs}:{os.defpath}", "LANG": "C.UTF-8"}}
    subprocess.run(["binder/postBuild"], check=True, **options)
    return options


def resident_mb(process):
    total = 0
    for member in [process, *process.children(recursive=True)]:
        try:
            total += member.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total / 1e6


def open_lab(options):
    """Gives the server's memory once the tour is on the screen."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0"]
    command = ["jupyter-lab", *flags, f"--IdentityProvider.token={token}"]
    server = psutil.Popen(command, stderr=subprocess.PIPE, text=True, **options)
    try:
        assert any("is running at" in line for line in server.stderr)
        with chromium() as browser:
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{port}/lab?token={token}", timeout=180_000)
            page.get_by_role("heading", name="A five-minute tour").wait_for(timeout=180_000)
        return server.memory_info().rss / 1e6
    finally:
        server.terminate()
        server.communicate()


def peak_mb(lesson, options):
    """Of a kernel that runs the lesson, with its helpers and with the process that drives it."""
    runner = psutil.Popen(["jupyter-execute", "--timeout=600", lesson], stderr=subprocess.PIPE, **options)
    peak = 0
    while runner.poll() is None:
        peak = max(peak, resident_mb(runner))
        time.sleep(0.05)
    assert runner.returncode == 0, runner.stderr.read().decode()
    return peak


def main():
    with tempfile.TemporaryDirectory() as temporary:
        options = install(Path(temporary))
        server = open_lab(options)
        print(f"ok: JupyterLab opens on the tour, and its server holds {server:.0f} MB", flush=True)
        for lesson in sorted((options["cwd"] / "notebooks").glob("*.ipynb")):
            peak = peak_mb(lesson, options)
            print(f"{lesson.stem:32} {peak:5.0f} MB", flush=True)
            assert server + peak < LIMIT_MB


if __name__ == "__main__":
    main()
