"""Installs the project as a user would, outside the checkout, and runs the tour there.

It needs a package index and some minutes, so it is not part of `make test`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PLATFORMS = {
    "macOS arm64": "aarch64-apple-darwin",
    "Windows": "x86_64-pc-windows-msvc",
    "Linux arm64": "aarch64-manylinux_2_28",
}


def run(*command, **options):
    print("$", *command, flush=True)
    subprocess.run([str(part) for part in command], check=True, **options)


def build_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("kraise_lab-*.whl"))


def try_install(python, requirements, folder):
    run(python, "-m", "venv", folder / "environment")
    programs = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    run(
        programs / "python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--only-binary",
        ":all:",
        "--no-binary",
        "kraise-lab",
        *requirements,
    )
    # With only the environment on the PATH there is no Node, dot or compiler.
    kept = {name: os.environ[name] for name in ("SYSTEMROOT", "LANG") if name in os.environ}
    bare = {**kept, "PATH": str(programs), "HOME": str(folder), "USERPROFILE": str(folder)}
    for command in ("doctor", "demo"):
        run(programs / "kraise-lab", command, cwd=folder, env=bare)
    run(programs / "python", "-I", Path(__file__).with_name("tour.py"), cwd=folder, env=bare)


def resolve(platform, folder):
    """Every dependency must have a wheel there. It takes uv, as pip would judge markers by this machine."""
    (folder / "base.txt").write_text("\n".join(PROJECT["dependencies"]))
    for version in ("3.11", "3.13"):
        target = ["--python-platform", platform, "--python-version", version, "--only-binary", ":all:"]
        run(
            sys.executable,
            "-m",
            "uv",
            "pip",
            "compile",
            "--quiet",
            *target,
            folder / "base.txt",
            stdout=subprocess.DEVNULL,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.install", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install into")
    parser.add_argument("--only", choices=("wheel", "git", "lowest", "platforms"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        wheel = build_wheel(folder)
        lowest = [re.sub(">=([^,]+).*", r"==\1", dependency) for dependency in PROJECT["dependencies"]]
        ways = {"wheel": [wheel], "git": [f"git+{ROOT.as_uri()}"], "lowest": [wheel, *lowest]}
        for name, requirements in ways.items():
            if options.only in (None, name):
                try_install(options.python, requirements, folder / f"{name} é")
                print(f"ok: installed from the {name}, and ran the tour")
        for name, platform in PLATFORMS.items():
            if options.only in (None, "platforms"):
                resolve(platform, folder)
                print(f"ok: every dependency has a wheel for {name}")


if __name__ == "__main__":
    main()
