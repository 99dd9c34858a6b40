import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch(url, server):
    """The server prints its address a moment before it listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            return json.load(direct.open(url))
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError):
                raise
            time.sleep(0.1)
    raise AssertionError("the server has ended")


def test_the_lab_opens_on_the_tour_and_keeps_edits_though_jupyter_has_nowhere_to_write(tmp_path):
    tour = tmp_path / "kraise-lab-lessons" / "00_tour.ipynb"
    tour.parent.mkdir()
    tour.write_text("my work")
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={free_port()}", "--IdentityProvider.token=t"]
    settings = os.environ | dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"), str(tour / "jupyter"))
    settings["TMPDIR"] = str(tmp_path)
    command = [sys.executable, "-m", "kraise_lab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(
                found for line in server.stderr if (found := re.search(r"(http://127[\d.:]+)(\S+)", line))
            )
            listing = fetch(f"{url[1]}/api/contents?token=t", server)
        finally:
            server.kill()
    assert url[2].startswith("/lab/tree/00_tour.ipynb")
    assert {item["name"] for item in listing["content"]} >= {path.name for path in NOTEBOOKS.glob("*.ipynb")}
    assert tour.read_text() == "my work"
