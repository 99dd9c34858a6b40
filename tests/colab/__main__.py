"""Makes an environment with Colab's packages, installs our wheel there as a student would, and runs tests.

python -m tests.colab FOLDER [pytest's arguments]. It needs a package index, and only the standard library.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tests.colab.pins import PINS, canonical, pins

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ["hypothesis", "playwright", "pytest-timeout", "pytest-xdist"]

# Most of what meets JAX, LLVM, IPython, Numba or NVIDIA's packages, less the slowest.
BROAD = """
    colab cli cuda edges gpu notebook numba released test_docs.py test_imports.py
    backends/cpu backends/cuda/llvm backends/xla course/test_lessons.py differential/test_found.py
    runtime/test_backward.py testing/test_gradient.py
    runtime/test_bounds.py runtime/test_pure.py raising/test_composition.py raising/test_exactness.py
    raising/test_masked_derivatives.py raising/test_sharding.py
"""


def run(*command, **options):
    return subprocess.run([str(part) for part in command], check=True, text=True, **options)


def pip(python, *arguments, **options):
    return run(python, "-m", "pip", "--disable-pip-version-check", *arguments, **options)


def installed(python):
    listed = json.loads(pip(python, "list", "--format=json", stdout=subprocess.PIPE).stdout)
    return {canonical(package["name"]): package["version"] for package in listed}


def install_and_move_nothing(python, *requirements):
    pip(python, "install", "--quiet", "--no-compile", *requirements)
    now = installed(python)
    if moved := [f"{name} {was} to {now.get(name)}" for name, was in pins().items() if now.get(name) != was]:
        sys.exit(f"installing {' '.join(requirements)} moved {', '.join(moved)}")
    print(
        f"ok: {' '.join(Path(r).name for r in requirements)} moved none of {len(pins())} packages", flush=True
    )


def main(folder, *arguments):
    folder = Path(folder).absolute()
    # A checkout on the path would pass for the installed package.
    os.environ.pop("PYTHONPATH", None)
    venv.create(folder, clear=True, with_pip=True, symlinks=os.name != "nt")
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    # With no dependencies, since Colab's own set is not closed: it has no Jedi, for one.
    pip(python, "install", "--quiet", "--no-compile", "--no-deps", "--requirement", PINS)
    with tempfile.TemporaryDirectory() as wheels:
        pip(python, "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels, ROOT)
        (wheel,) = Path(wheels).iterdir()
        install_and_move_nothing(python, str(wheel))
        install_and_move_nothing(python, f"{wheel}[cu12]")
    install_and_move_nothing(python, *TOOLS)
    workers = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadgroup"]
    command = [
        python,
        "-m",
        "pytest",
        "--colab",
        *workers,
        *(arguments or (f"tests/{name}" for name in BROAD.split())),
    ]
    return subprocess.run(command, cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
