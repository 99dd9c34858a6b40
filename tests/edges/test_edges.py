"""Every intrinsic of both languages, on its edge values, against what a GPU answered.

`python -m tests.edges.test_edges` takes every row through XLA and the CPU, where `make test` takes
enough rows to cover each operation of the IR on each type, but for the operators on integers.
"""

import re
import shutil

import pytest

from kraise_lab.frontend.python import library
from tests.edges import cpp_rows, kernels, python_rows, recording, tolerances

BATCH = 128


def answers_on(route, rows, types=None):
    operands, answers = recording.load().operands, {}
    for batch in kernels.batches(rows, BATCH):
        known = types and [types[row] for row in batch]
        answers.update(zip(batch, kernels.run(batch, operands, route, known), strict=True))
    return answers


def assert_recorded_answers(answers, flushes=False):
    operands, recorded, _ = recording.load()
    found = (tolerances.disagreement(row, operands, answers[row], recorded[row], flushes) for row in answers)
    complaints = list(filter(None, found))
    assert not complaints, "\n".join(complaints)


def check_without_a_gpu(every_row):
    recorded, answers, parts = recording.load(), {}, {}
    for batch in kernels.batches(list(recorded.answers), BATCH):
        answers |= answers_on("simulator", batch)
        parts.update(zip(batch, kernels.operations(batch, recorded.operands), strict=True))
    assert_recorded_answers(answers)

    covered, chosen = set(), []
    for row in sorted(parts, key=lambda row: len(parts[row])):
        if every_row or not parts[row] <= covered:
            covered |= parts[row]
            chosen.append(row)
    assert len(chosen) > 200
    types = {row: answer.type for row, answer in answers.items()}
    assert_recorded_answers(answers_on("xla", chosen, types), flushes=True)
    assert_recorded_answers(answers_on("cpu", chosen, types))


def test_the_simulator_xla_and_the_cpu_give_the_gpus_answers():
    check_without_a_gpu(every_row=False)


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["cuda", "llvm"])
def test_our_device_code_gives_the_same_answers(route):
    assert_recorded_answers(answers_on(route, list(recording.load().answers)))


def assert_recorded(names, rows, exempt):
    assert set(rows) <= set(recording.load().answers), "record again: python -m tests.edges.recording"
    called = {name for row in rows for name in re.findall(r"\w[\w.]*", row.code)}
    called |= {f"number.{name.split('.')[1]}" for name in called if name.startswith("a.")}
    missing = {name for name in set(names) - called if not re.fullmatch(exempt, name, re.VERBOSE)}
    assert not missing, "give each of these a row"


def test_every_python_intrinsic_has_a_recorded_row():
    assert_recorded(library.FUNCTIONS, python_rows.python_rows(), python_rows.NOT_ON_NUMBERS)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++, to expand the headers' macros")
def test_every_cpp_intrinsic_has_a_recorded_row():
    names = [name for _, name, _ in cpp_rows.declarations()]
    assert_recorded(names, cpp_rows.cpp_rows(), cpp_rows.NOT_ON_NUMBERS)


if __name__ == "__main__":
    check_without_a_gpu(every_row=True)
