"""``kraise-lab grade`` beside the first release, on the same classes and with the same options.

    python -m tests.bench.bench_grading [--students 300] [--lessons 3 4] [--only usual distinct one]

The release comes from git. Both are timed as commands, from start to end, with their bytecode compiled.
"""

import argparse
import io
import json
import os
import random
import re
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from kraise_lab.course import catalogue, cells
from kraise_lab.course.marking import usual_jobs
from tests.course.answers import ANSWERS
from tests.course.lessons import NOTEBOOKS, SOLUTIONS, STARTERS

ROOT = NOTEBOOKS.parent
RELEASE = "92b67c1"
TARGET = 1 / 3
CLASSES = {
    "usual": {"right": 62, "wrong": 22, "starter": 10, "missing": 6},
    "distinct": {"right": 75, "wrong": 25},
    "one": {"right": 1},
}
"""The share of each kind of answer. In the usual class one in ten of those that were written is a copy."""
RENAMED = {"i": "idx gid index", "t": "tid me rank_", "tile": "cache smem buf", "part": "sdata sums temp"}


def in_own_words(text, student, rng):
    for name, others in RENAMED.items():
        text = re.sub(rf"\b{name}\b", rng.choice([name, *others.split()]), text)
    return f"{'//' if '__global__' in text else '#'} by student {student}\n{text}"


def an_answer(name, kind, student, rng, copies):
    if kind == "starter":
        return cells.split(STARTERS[name])[1]
    texts = [a.text for a in ANSWERS if a.exercise == name and (a.outcome == "right") == (kind == "right")]
    text = rng.choice(texts + [SOLUTIONS[name]] * (kind == "right"))
    return text if copies and rng.random() < 0.1 else in_own_words(text, student, rng)


def write_class(folder, which, students, lessons):
    """Each notebook has all the cells of the lessons. Gives which answers should pass."""
    rng, shares, due = random.Random(0), CLASSES[which], {}
    folder.mkdir()
    paths = [path for number in lessons for path in NOTEBOOKS.glob(f"{number:02}_*.ipynb")]
    given = [cell for path in paths for cell in json.loads(path.read_bytes())["cells"]]
    for student in range(1 if which == "one" else students):
        notebook, written = f"{student:04}.ipynb", []
        for cell in given:
            if cell["id"] in STARTERS:
                name, (kind,) = cell["id"], rng.choices(list(shares), list(shares.values()))
                due[notebook, name] = kind == "right"
                if kind == "missing":
                    continue
                answer = an_answer(name, kind, student, rng, copies=which == "usual")
                cell = cell | {"source": f"%%exercise {name}\n{answer}"}
            written.append(cell)
        (folder / notebook).write_text(json.dumps({"cells": written, "nbformat": 4, "nbformat_minor": 5}))
    return due


def timed(source, folder, arguments):
    """Seconds by the clock and of processor time, and which answers passed."""
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONPYCACHEPREFIX": str(folder.parent / "code")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "kraise_lab", "grade", folder.name, "--overwrite", *arguments]
    began, busy = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=folder.parent, env=environment, stdout=subprocess.DEVNULL, check=True)
    wall, busy = time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - busy
    rows = json.loads((folder.parent / "grades.json").read_bytes())["submissions"]
    marks = ((row["name"], name, mark) for row in rows for name, mark in row["marks"].items())
    return wall, busy, {(notebook, name): mark["status"] == "passed" for notebook, name, mark in marks}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--lessons", type=int, nargs="+", default=[3, 4], choices=list(catalogue.lessons()))
    parser.add_argument("--only", nargs="+", default=list(CLASSES), choices=list(CLASSES))
    options = parser.parse_args()
    arguments = ["--jobs", str(usual_jobs()), "--exercises", *map(str, options.lessons)]
    archive = subprocess.run(["git", "archive", RELEASE, "kraise_lab"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        return f"this needs the commit {RELEASE}: {archive.stderr.decode().strip()}"
    print(f"kraise-lab grade FOLDER {' '.join(arguments)}\nseconds by the clock (and of processor time)")
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        release, warming = Path(scratch, "release"), Path(scratch, "warming")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extractall(release, filter="data")
        write_class(warming, "distinct", 2, options.lessons)
        for source in (release, ROOT):
            timed(source, warming, arguments)
        for which in options.only:
            folder = Path(scratch, which)
            due = write_class(folder, which, options.students, options.lessons)
            (was, was_busy, _), (wall, busy, marks) = (timed(s, folder, arguments) for s in (release, ROOT))
            print(
                f"{which:9}{len(due):6,} marks: release {was:6.1f} ({was_busy:6.1f}), now {wall:6.1f} "
                f"({busy:6.1f}), ratio {wall / was:.2f} ({busy / was_busy:.2f})",
                flush=True,
            )
            faults += [f"{which}: wrong marks"] * (marks != due)
            faults += [f"{which}: over the target of {TARGET:.2f}"] * (which != "one" and wall > TARGET * was)
    return "; ".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main())
