"""Installs the project as a user would, outside the checkout, and runs the tour there.

It needs a package index and some minutes, so it is not part of `make test`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLATFORMS = {
    "macOS arm64": ["macosx_14_0_arm64"],
    "Windows": ["win_amd64"],
}


def run(*command, **options):
    print("$", *command, flush=True)
    subprocess.run([str(part) for part in command], check=True, **options)


def build_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("kraise_lab-*.whl"))


def try_install(python, requirement, folder):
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
        requirement,
    )
    # With only the environment on the PATH there is no Node, dot or compiler.
    kept = {name: os.environ[name] for name in ("SYSTEMROOT", "LANG") if name in os.environ}
    bare = {**kept, "PATH": str(programs), "HOME": str(folder), "USERPROFILE": str(folder)}
    for command in ("doctor", "demo"):
        run(programs / "kraise-lab", command, cwd=folder, env=bare)
    run(programs / "python", "-I", Path(__file__).with_name("tour.py"), cwd=folder, env=bare)


def resolve(wheel, tags, folder):
    """Every dependency must have a wheel there. Nothing is installed."""
    platforms = [option for tag in tags for option in ("--platform", tag)]
    options = ["--quiet", "--dry-run", "--ignore-installed", "--only-binary", ":all:", "--target", folder]
    run(sys.executable, "-m", "pip", "install", *options, *platforms, "--python-version", "3.12", wheel)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.install", description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install into")
    parser.add_argument("--only", choices=("wheel", "git", "platforms"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        wheel = build_wheel(folder)
        for name, requirement in (("wheel", wheel), ("git", f"git+{ROOT.as_uri()}")):
            if options.only in (None, name):
                try_install(options.python, requirement, folder / f"{name} é")
                print(f"ok: installed from the {name}, and ran the tour")
        for name, tags in PLATFORMS.items():
            if options.only in (None, "platforms"):
                resolve(wheel, tags, folder / "target")
                print(f"ok: every dependency has a wheel for {name}")


if __name__ == "__main__":
    main()
