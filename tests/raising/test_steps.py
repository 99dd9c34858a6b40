"""A raise told step by step."""

from itertools import pairwise, product

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.backends.raised.problems import problem_for
from kraise_lab.raising import journal, printer, raise_kernel
from kraise_lab.raising.algebra import reductions
from tests.raising.test_inspection import line_of, raised


def steps_of(body, threads=32):
    source = f"__global__ void k(float* y, const float* x) {{\n int t = threadIdx.x;\n {body} }}"
    return kl.compile(source)[1, threads].raised(*np.ones((2, 256), np.float32)).steps


def examples(steps, rule):
    return [pair for step in steps for one in step.rewrites if rule in one.rule for pair in one.examples]


def test_a_tree_grows_barrier_by_barrier_and_folds_into_a_sum_level_by_level():
    steps = raised("self_dot").steps
    assert list(dict.fromkeys(s.name for s in steps)) == [
        "Kernel IR",
        "Evaluate",
        "Forward",
        "Lay out",
        "Schedule",
    ]
    added = [
        step.program.lines[row][0].split("  ")[0]
        for step in steps
        if step.event == "the barrier"
        for change, row in step.changes
        if change == "+"
    ]
    assert added == [f"part[bx, tx] += part[bx, tx + {128 >> level}]" for level in range(8)]
    folds = [step for step in steps if step.name == "Forward" and step.line == line_of("self_dot", "+= part")]
    assert [str(step.program).split()[-1] for step in folds] == [str(2 << level) for level in range(8)]
    assert ("part[i, j] + part[i, j + 16]", "sum(k) part[i, 16*k + j]    # k < 2") in examples(
        steps, "neighbours"
    )


def test_an_example_tells_two_versions_of_an_array_apart():
    pairs = examples(raised("self_dot").steps, "stored value")
    assert ("part'[k, p]", "sum(q) part[k, 16*q + p]    # q < 2") in pairs


def test_each_shuffle_adds_its_own_lines_and_goes_under_the_name_that_it_had():
    steps = steps_of(
        "float v = x[t];\n for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);\n"
        " if (t % 32 == 0) y[t / 32] = v;",
        threads=64,
    )
    assert all(change != "-" for step in steps if step.name == "Evaluate" for change, _ in step.changes)
    assert [text.partition("  ")[0] for text, _ in steps[2].program.lines] == [
        "# the threads: tx < 64; warp = tx // 32; lane = tx % 32",
        "v[warp, lane] = x[tx]",
        "received[tx] = v[warp, lane + 16] if lane < 16 else v[warp, lane]",
        "v_1[warp, lane] = v[warp, lane] + received[tx]",
        "received_1[tx] = v_1[warp, lane + 8] if lane < 24 else v_1[warp, lane]",
    ]
    last = next(step for step in steps if step.title() == "Forward: the shuffle on line 4")
    assert "v_4" in last.text
    assert examples([last], "stored value") == [("v_4[i, k]", "sum(p) v_3[i, 2*p + k]    # p < 2")]


def test_preparing_marks_what_it_wrote_out_and_not_what_it_renumbered():
    step = steps_of("float v = __saturatef(x[t]);\n y[t] = v * x[t + 1] + x[t + 2];")[1]
    assert step.name == "Prepare"
    assert {step.program.lines[row][1] for change, row in step.changes if change == "+"} == {3}


def test_a_store_is_turned_round_and_its_tile_goes():
    turned, forwarded = (step for step in raised("transpose").steps if step.name == "Forward")
    assert "a gather" in turned.text and "tile" in str(turned.program)
    assert str(forwarded.program) == "b[i] = a[i % 96, i // 96]    # i < 9216\n"


@pytest.mark.parametrize("name", ["matmul_tiled", "blur", "histogram", "collatz"])
def test_the_steps_end_in_the_tensor_ir_and_hold_every_firing(name):
    result = raised(name)
    *_, laid_out, scheduled = steps = result.steps
    assert laid_out.program == result.tensor
    assert ("changed nothing" in scheduled.text) == (name != "blur")
    told = sum(rewrite.times for step in steps[:-1] for rewrite in step.rewrites)
    assert told == sum(firing.times for firing in result.rules)
    assert all(later.before is step.program for step, later in pairwise(steps[1:]))


def test_a_loop_is_shown_as_one_trip_and_then_closed():
    steps = steps_of("float s = 0;\n for (int k = 0; k < 99; ++k)\n s += x[k];\n y[t] = s;")
    assert [step.title(1) for step in steps[1:3]] == [
        "Evaluate: one trip of the loop on line 5",
        "Evaluate: after the loop on line 5",
    ]
    assert "for step < 99:\n  s' = s + x[step]" in str(steps[1].program)
    assert examples(steps, "accumulator") == [("s' = s + x[step]", "s = sum(k) x[k]    # k < 99")]
    assert "rule, line 6: turn a loop's accumulator into a reduction" in steps.format(1)


def test_a_strategy_that_was_given_up_leaves_no_step():
    steps = steps_of(
        "float v = 1, s = 0; for (int k = 0; k < 5; ++k) { s += x[k]; v = v * v + x[k]; } y[t] = v + s;"
    )
    assert "unrolled 5 times" in steps[1].text
    assert "one trip" not in str(steps) and not examples(steps, "accumulator")


def test_a_long_pass_says_how_many_steps_it_left_out():
    rounds = "s[t] = v; __syncthreads(); v = sinf(s[31 - t]); __syncthreads();" * 20
    steps = [
        s
        for s in steps_of(f"__shared__ float s[32]; float v = x[t]; {rounds} y[t] = v;")
        if s.name == "Evaluate"
    ]
    assert len(steps) == journal.MOST_STEPS + 1
    assert f"{40 - journal.MOST_STEPS} more steps" in steps[-1].text


def test_an_ordinary_raise_records_no_rule_and_gives_the_same_program():
    source = "__global__ void k(float* y, const float* x) { for (int k = 0; k < 99; ++k) y[0] += x[k]; }"
    launch, args = kl.compile(source)[1, 1], np.ones((2, 99), np.float32)
    bound = launch.bind(*args)
    function = raise_kernel(problem_for(bound.program, bound.geometry, bound.values, ()))
    assert not function.rules and launch.raised(*args).rules
    assert str(printer.listing(function)) == launch.code("tensor", *args)


def test_an_example_names_its_axes_alike_whatever_was_raised_before():
    def example(rows, columns, first_made):
        kept = [reductions._dummy(*key) for key in first_made]
        source = (
            f"__global__ void k(float* y, const float* x) {{ __shared__ float s[{columns}];\n"
            f" s[threadIdx.x] = x[blockIdx.x * {columns} + threadIdx.x];\n __syncthreads();\n"
            f" if (!threadIdx.x) {{ float a = 0; for (int j = 0; j < {columns}; j++) a += s[j];"
            " atomicAdd(y, a); } }"
        )
        steps = kl.compile(source)[rows, columns].raised(*np.ones((2, rows * columns), np.float32)).steps
        return kept and [before for before, _ in examples(steps, "stored value")]

    keys = list(product((37, 41, 43, 47), range(3), range(2)))
    assert example(37, 41, keys[:12]) == example(43, 47, keys[:11:-1]) == ["s[k, p]"]
