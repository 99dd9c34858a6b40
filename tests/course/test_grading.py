"""An instructor's own exercises, and what a student sees in the cell."""

import re
import sys

import numpy as np
import pytest
from bs4 import BeautifulSoup

import kraise_lab as kl
from kraise_lab.course import (
    Budget,
    Case,
    ExerciseError,
    exercise,
    feedback,
    find,
    grade,
    grading,
    last_grade,
    order,
)

COPY = "def copy(y, x):\n    i = cuda.grid(1)\n    y[i] = x[i]\n"


def copying(sizes=(1, 5), hints=(), **options):
    @exercise(sizes=sizes, hints=hints)
    def copy(n, rng):
        """Copy `x`
        to `y`."""
        x = rng.random(n, np.float32)
        return Case(**{"args": {"y": np.zeros_like(x), "x": x}, "expect": {"y": x}, "ndrange": n, **options})

    return copy


def test_the_smallest_failing_size_is_reported_whatever_the_order_given():
    result = grade(copying(sizes=(90, 3, 40, 7)), COPY.replace("x[i]", "x[i % 5]"))
    assert (result.passed, result.reason, result.size) == (False, "result", 7)
    assert repr(result).startswith("copy fails at size 7: y is wrong in 2 of 7")


def test_inputs_follow_the_seed():
    first, again, other = (copying().case(5, seed).args["x"] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()


def test_a_kernel_may_be_given_compiled_or_among_others():
    def plain(y, x):
        y[kl.cuda.grid(1)] = x[kl.cuda.grid(1)]

    assert grade(copying(), kl.compile(COPY)).passed and grade(copying(), plain).passed
    assert grade(copying(), COPY + COPY.replace("copy", "other").replace("x[i]", "0")).passed
    assert (
        "several kernels" in grade(copying(), COPY.replace("copy", "a") + COPY.replace("copy", "b")).message
    )


def test_an_answer_that_is_right_in_only_one_order_of_atomics_fails():
    @exercise(sizes=[40])
    def number(n, rng):
        args = {"y": np.zeros(n, np.int32), "counter": np.zeros(1, np.int32)}
        return Case(args, expect={"y": np.arange(n)}, scratch="counter", ndrange=n)

    result = grade(number, "def k(y, counter): y[cuda.grid(1)] = cuda.atomic.add(counter, 0, 1)")
    assert result.reason == "result" and "right in another order" in result.message
    assert not feedback.view_of(result, 1).comparisons[0].ok


@pytest.mark.parametrize(
    ("answer", "reason", "words"),
    [
        ("", "compile", "no kernel|empty"),
        ("def copy(y, x:", "compile", "never closed"),
        ("raise SystemExit", "compile", "SystemExit|exit"),
        (COPY.replace("x", "source"), "launch", "there is no `source`. Choose from: y, x"),
        ("def copy(x): x[0] = 0", "launch", "The result goes in `y`"),
        ("__global__ void copy(int* y, int* x) {}", "launch", r"`int\*`\nhelp: the exercise chooses"),
        (COPY + "    x[i] = 0", "result", "`x` is an input"),
        ("def copy(y, x):\n    while y[0] == 0:\n        pass", "finding", "non-termination"),
    ],
)
def test_a_bad_answer_is_a_failing_grade(answer, reason, words):
    result = grade(copying(), answer)
    assert result.reason == reason and re.search(words, result.message)


@pytest.mark.parametrize(
    ("statement", "may_matter"),
    [
        ("y[i] = i", False),
        ("cuda.atomic.add(y, 0, i)", False),
        ("cuda.atomic.add(y, 0, 1); cuda.atomic.max(y, 0, i)", True),
        ("cuda.atomic.exch(y, 0, i)", True),
        ("cuda.atomic.add(x, 0, i / 7)", True),
        ("x[i] = cuda.atomic.add(y, 0, 1)", True),
        ("y[i] = cuda.activemask()", True),
        ("y[0] = i", True),
    ],
)
def test_other_orders_are_skipped_only_where_they_change_nothing(statement, may_matter):
    launch = kl.compile(f"def k(y, x):\n    i = cuda.grid(1)\n    {statement}")[2, 20]
    args = np.zeros(40, np.int32), np.zeros(40, np.float32)
    assert order.may_matter(launch.bind(*args).program, launch.check(*args)) == may_matter


def test_a_check_that_does_not_finish_is_no_pass(monkeypatch):
    monkeypatch.setattr(grading, "SECONDS_FOR_A_CHECK", 0.05)
    slow = COPY + "    for _ in range(10**9):\n        y[i] = x[i]\n"
    assert grade(copying(), slow).reason == "unfinished"


def test_an_answer_that_hangs_in_another_order_fails():
    @exercise(sizes=[32])
    def first(n, rng):
        return Case({"y": np.zeros(1, np.int32), "x": np.zeros(1)}, expect={"y": n}, ndrange=n)

    answer = """def k(y, x):
        if cuda.atomic.add(y, 0, 1) != cuda.grid(1):
            while x[0] == 0:
                pass"""
    assert grade(first, answer).reason == "unfinished"


def test_a_budget_counts_each_threads_accesses():
    budget = Budget(global_reads=40, global_atomics=0, accesses_per_thread=2, sectors=10, bank_conflicts=0)
    result = grade(copying(sizes=[40], budget=budget), COPY)
    assert result.passed and all(cost.used == cost.limit for cost in result.costs) and len(result.costs) == 5
    assert grade(copying(sizes=[41], budget=budget), COPY).message == (
        "Too many reads of global memory: 41, and the budget is 40."
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sizes": ()}, "at least one size"),
        ({"sizes": (1.5,)}, "a size is a whole number"),
        ({"expect": {"z": 1}}, "`z` is to be written"),
        ({"expect": {}}, "an empty kernel would pass"),
        ({"expect": {"y": np.zeros(3)}}, "at size 1: y has shape"),
        ({"args": {"y": np.zeros(1), "x": [1]}}, "`x` is a list"),
        ({"budget": {"global_reads": 1}}, "must be a Budget"),
        ({"judge": lambda attempt: False}, "as text, or None, and not False"),
        ({"block": 5000}, "launch is illegal"),
        ({"judge": lambda attempt: 1 / 0}, "at size 1: ZeroDivisionError"),
    ],
)
def test_a_faulty_exercise_is_not_blamed_on_the_answer(options, words):
    with pytest.raises(ExerciseError, match=words):
        grade(copying(**options), COPY)


def test_an_unknown_exercise_names_a_close_one():
    with pytest.raises(ExerciseError, match="did you mean `scale`"):
        find("scael")
    with pytest.raises(ExerciseError, match=r"put absent\.py beside the notebook"):
        find("absent.scale")


def test_hints_open_one_at_a_time_and_stay_text():
    hints = ("first `a < b`", "</details><script>x</script>")
    failed = feedback.Feedback(grade(copying(hints=hints), COPY + "    y[i] = 0"))
    outer, inner = BeautifulSoup(failed.output("key").html, "html.parser").select(".kl-fold")
    assert inner.parent is outer and outer.code.text == "a < b" and inner.div.text == hints[1]
    assert "kl-fold" not in feedback.Feedback(grade(copying(hints=hints), COPY)).output("key").html


def test_the_hint_magic_gives_the_next_hint(notebook):
    assert "no exercise has run" in str(notebook.attempt("%hint"))
    notebook.run("%%exercise scale\ndef scale(y): pass")
    hints = find("scale").hints
    assert not any(hint in notebook.output for hint in hints)
    for line, number in (("%hint", 0), ("%hint scale", 1), ("%hint", 0)):
        notebook.run(line)
        assert notebook.output == f"Hint {number + 1} of 2 for scale: {hints[number]}\n"


def test_lines_are_numbered_as_in_the_editor(notebook):
    notebook.run("\n\n%%exercise scale  # my try\ndef scale(y, x):\n    y[cuda.grid(1)] = 0")
    assert "5 |     y[cuda.grid(1)] = 0" in notebook.output
    notebook.run(
        "\n\n%%exercise scale\ndef scale(y, x):\n    a = y[0]\n    y[cuda.grid(1) // 32] = a + cuda.grid(1)"
    )
    assert "5 |     a = y[0]" in notebook.output and not re.search(r"line [1-4]", notebook.output)
    assert notebook.shell.check_complete("%%exercise scale\ndef scale(y):")[0] == "incomplete"
    error = notebook.attempt("%%exercise scale\ndef scale(y, x):\n    y[0] = cuda.gird(1)")
    assert isinstance(error, kl.CompileError) and "3 |     y[0] = cuda.gird(1)" in str(error)
    assert last_grade().reason == "compile"


def test_a_failed_launch_names_the_arguments_that_the_other_language_needs(notebook):
    notebook.run("%%exercise scale\ndef scale(y, x, factor): pass")
    assert "A kernel may also take `n = 1`." in notebook.output


def test_a_cell_stands_alone(notebook):
    notebook.run("LIMIT = 3")
    error = notebook.attempt("%%exercise scale\ndef scale(y, x):\n    y[0] = LIMIT")
    assert "define `LIMIT` in this cell" in str(error) and "scale" not in notebook.names


def test_a_cell_finds_an_instructors_exercise_in_its_module(notebook, monkeypatch):
    module = type(sys)("week_one")
    module.copy = copying()
    monkeypatch.setitem(sys.modules, "week_one", module)
    notebook.run(f"%%exercise week_one.copy\n{COPY}")
    assert notebook.output.strip() == "copy: passes at both sizes." and module.copy.task == "Copy `x` to `y`."
    assert "does not name its exercise" in str(notebook.attempt(f"%%exercise\n{COPY}"))
