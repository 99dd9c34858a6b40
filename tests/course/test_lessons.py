"""Every claim that a lesson's prose makes about an output."""

import math
import re

import matplotlib
import nbformat
import numpy as np
import pytest

from kraise_lab.notebook import last_reports, last_view
from tests.course.lessons import NOTEBOOKS, answers, code_cells, is_right, kinds, passing, witness


def touches(view):
    """The two sides of the first race, as (action, thread's rank)."""
    race = witness(view)
    return {(touch.action, touch.site.thread.rank) for touch in (race.first, race.second)}


def test_01_threads_and_blocks(lesson):
    view = lesson.run("who")
    lesson.says(f"thread {view.outputs['thread'][9]} of block {view.outputs['block'][9]}")

    view = lesson.run("too-few")
    assert kinds(view) == {"unwritten-output"} and view.ran
    lesson.says(f"only {witness(view).written} threads", f"last {view.comparisons[0].wrong} elements")

    view = lesson.run("too-many")
    fault = witness(view)
    assert kinds(view) == {"out-of-bounds"} and not view.ran
    lesson.says(f"{fault.site.thread.name.capitalize()} {fault.action}s `{fault.array}[{fault.index}]`")
    lesson.says(f"{view.report.errors[-1].count} threads in all")

    view = lesson.run("slip")
    assert view.sweep.smallest_failure.value == 1 and passing(view) == [32, 64]
    lesson.says("`n = 1`", "Only 32 and 64 pass")
    assert is_right(lesson.edit(("<=", "<")))

    assert is_right(lesson.run("ndrange"))
    lesson.run("limit")
    assert "the limit is 1024 threads" in lesson.output


def test_02_atomics(lesson):
    view = lesson.run("lost")
    assert kinds(view) == {"race"}
    lesson.says(f"the element, `{witness(view).first.element}`")

    lesson.run("replay")
    counts = {int(count) for count in re.findall(r"counts (\d+)", lesson.output)}
    assert len(counts) > 1 and max(counts) <= 32

    view = lesson.run("atomic")
    assert is_right(view) and "for this input" in view.verdict

    view = lesson.run("largest")
    assert kinds(view) == {"race"} and min(answers(view)) < 63
    assert kinds(lesson.edit(("*best = x[i];", "atomicExch(best, x[i]);"))) == {"race"}
    assert is_right(lesson.edit(("if (x[i] > *best) *best = x[i];", "atomicMax(best, x[i]);")))

    view = lesson.run("tickets")
    assert is_right(view) and len(set(answers(view))) > 1
    for schedule in range(4):
        assert sorted(view.launch.replay(*view.args, schedule=schedule)[0]) == list(range(64))


def test_03_shared_memory(lesson):
    view = lesson.run("rotate")
    threads = dict(touches(view))
    assert kinds(view) == {"race"} and threads["write"] == (threads["read"] + 1) % 64
    repair = view.compute("repairs")[0]
    assert repair.report.ok and re.search(r"= x\[t\];\s*__syncthreads\(\);\s*y\[t\]", repair.source)

    view = lesson.run("barrier")
    assert is_right(view)
    steps = view.compute("timeline").steps
    assert [{event.kind for event in step.accesses if event.array == "tile"} for step in steps] == [
        {"write"},
        {"read"},
    ]

    view = lesson.run("no-halo")
    fault = witness(view)
    assert kinds(view) == {"uninitialized-read"} and passing(view) == list(range(1, 32))
    lesson.says(f"At `n = 32`, thread {fault.read.thread.rank} reads `{fault.element}`")
    assert is_right(lesson.run("halo"))


def test_04_one_reduction_five_bugs(lesson):
    view = lesson.run("neighbour")
    total = lesson.names["x"] @ lesson.names["x"]
    assert kinds(view) == {"race"} and touches(view) == {("read", 0), ("write", 1)}
    assert witness(view).first.site.iterations[0].number == 1 and len(set(answers(view)) - {total}) > 2
    lesson.says(f"thread 0 reads `{witness(view).first.element}` while thread 1", f"should be {total:.0f}")

    lesson.run("symptoms")
    right = [name for name, answer in map(str.split, lesson.output.splitlines()) if answer == "32"]
    assert right == ["float32", "int32"] and len(lesson.output.splitlines()) == 4

    view = lesson.run("loop")
    assert kinds(view) == {"barrier-divergence", "race"}
    waiting = sorted(witness(view).waiting, key=lambda group: group.span.line)
    assert [group.ranks for group in waiting] == [tuple(range(31)), (31,)]

    view = lesson.run("luck")
    assert kinds(view) == {"race"} and set(answers(view)) == {128}
    lesson.run("luck-replay")
    assert "on ones, the schedules give {128.0}" in lesson.output
    lesson.says("On `x` it gives {:.0f}".format(32 * sum(lesson.names["x"][::32] ** 2)))
    assert "on x, the schedules give {2112.0}" in lesson.output

    view = lesson.run("off-by-one")
    fault = witness(view)
    assert kinds(view) == {"out-of-bounds"}
    lesson.says(f"Thread {fault.site.thread.rank} touches `{fault.array}[{fault.index}]`")
    assert is_right(lesson.edit((" - 1;", ";")))

    view = lesson.run("partial")
    assert kinds(view) == {"uninitialized-read"} and witness(view).writers == tuple(range(4, 32))
    lesson.says(f"Threads 4 to 31 of block {witness(view).read.thread.block[0]}")

    view = lesson.run("whole")
    assert is_right(view) and view.report.scope == "any-input"
    assert is_right(lesson.run("primitive"))


def test_05_divergent_barriers(lesson):
    view = lesson.run("branches")
    assert kinds(view) == {"barrier-divergence"} and not view.ran
    assert [len(group.ranks) for group in witness(view).waiting] == [32, 32]
    assert "t % 2 == 0" in witness(view).condition.text
    assert is_right(
        lesson.edit(("        __syncthreads();\n", ""), ("    y[t]", "    __syncthreads();\n    y[t]"))
    )

    view = lesson.run("ragged")
    assert passing(view) == [32, 64, 96] and view.sweep.smallest_failure.value == 2
    waiting = sorted(witness(view).waiting, key=lambda group: group.span.line)
    assert [group.ranks for group in waiting] == [(0, 1), tuple(range(2, 32))]
    lesson.says("Only for 32, 64 and 96")

    view = lesson.run("uniform")
    assert is_right(view) and list(view.outputs["x"][:4]) == [2, 1, 4, 3]

    view = lesson.run("early")
    assert kinds(view) == {"exit-before-barrier"} and len(witness(view).exited) == 14
    assert view.ran and view.comparisons[0].ok

    view = lesson.run("shirk")
    assert view.report.errors[0].kind == "uninitialized-read" and witness(view).writers == tuple(
        range(50, 64)
    )
    assert is_right(lesson.edit(("    if (t >= n) return;\n", ""), ("= x[t];", "= t < n ? x[t] : 0;")))

    lesson.run("static")
    assert [finding.kind for finding in last_reports()["suspicious"].findings] == ["possible-divergence"]


def test_06_warps(lesson):
    view = lesson.run("volatile")
    assert kinds(view) == {"race"} and witness(view).relation == "same-warp" and len(set(answers(view))) > 1
    assert is_right(lesson.run("syncwarp"))
    for one in ("__syncwarp();\n            part", "sum;\n            __syncwarp();"):
        assert kinds(lesson.edit((one, one.replace("__syncwarp();", "")))) == {"race"}

    got = lesson.run("shuffle").outputs["got"]
    assert list(got[28:]) == [280, 290, 300, 310]
    lesson.says(f"Lane 0 gets {got[0]}", f"lane 31 gets {got[31]}")

    view = lesson.run("absent")
    assert kinds(view) == {"warp-mask"} and passing(view) == [32, 64]
    lesson.says("Only 32 and 64", f"At `n = 1`, lane 0 asks for a value from lane {witness(view).lanes[0]}")
    assert kinds(lesson.edit(("0xFFFFFFFF", "1"), ("n=1:70", "n=1:1"))) == {"warp-mask"}
    assert is_right(lesson.run("everyone"))
    by_hand = "for d in (16, 8, 4, 2, 1):\n        v += cuda.shfl_down_sync(0xFFFFFFFF, v, d)"
    assert is_right(lesson.edit((by_hand, "v = warp_reduce(v)"), ("n=1:70", "n=33:33")))

    view = lesson.run("ballot")
    lesson.says(f"It is `{view.printed.strip()}`, and the count is {view.outputs['count'][0]}")


def test_07_across_blocks(lesson):
    view, tempting = lesson.run("tempting"), lesson.cell
    total = lesson.names["x"].sum()
    assert kinds(view) == {"race"} and witness(view).relation == "different-blocks"
    assert min(answers(view)) < total and "this_grid().sync()" in view.report.errors[0].hint
    lesson.says(f"less than {total:.0f}")

    lesson.run("two-passes")
    assert lesson.names["out"] == total
    lesson.notebook.run(tempting.source)  # Running it again must not find the sums already there.
    assert min(answers(last_view())) < total

    view = lesson.run("clear")
    assert kinds(view) == {"race"} and witness(view).relation == "different-blocks"
    lesson.says(f"at `n = {view.sweep.smallest_failure.value}`")
    assert is_right(lesson.edit(("    if i == 0:\n        out[0] = 0\n", "")))

    view = lesson.run("ticket")
    assert kinds(view) == {"race"}
    lesson.says(f"a race on `{witness(view).first.element.array}`")

    view = lesson.run("fences")
    assert is_right(view) and passing(view) == list(range(1, 9))
    for fence in ("__threadfence();  // My", "__threadfence();  // Their"):
        assert kinds(lesson.edit((fence, "//"))) == {"race"}


def spreads(output):
    return [tuple(map(float, found)) for found in re.findall(r"(\d+) different, from (\S+) to (\S+)", output)]


def test_08_rounding_or_race(lesson):
    lesson.run("order")
    assert lesson.output.split() == ["0.0", "1.0"]

    view = lesson.run("atomic")
    assert is_right(view) and "up to rounding" in view.comparisons[0].summary
    for cell, data in (("wobble", "x"), ("hidden", "lopsided")):
        lesson.run(cell)
        ((different, *ends),) = spreads(lesson.output)
        assert different > 1 and ends == pytest.approx([lesson.names[data].sum(dtype=float)] * 2, rel=1e-5)
        lesson.says("one part in 100,000")

    lesson.run("tell")
    atomic, racy = spreads(lesson.output)
    assert atomic[0] == 1 and racy[0] > 2
    assert "atomic_sum: no errors" in lesson.output and "racy_sum: 1 error" in lesson.output

    view = lesson.run("half")
    assert not kinds(view) and set(answers(view)) == {2048}
    lesson.says("It gets 2048")
    assert set(answers(lesson.edit(("float16(0)", "float32(0)")))) == {3000}
    assert set(answers(lesson.edit(("float16(0)", "0.0"), ("3000, np", "2050, np")))) == {2048}
    lesson.says("A plain `0.0` would not do")

    lesson.run("tree")
    assert float(lesson.output) == 3000 and lesson.names["values"].dtype == np.float16


def test_09_the_second_barrier(lesson):
    view = lesson.run("scan-race")
    assert kinds(view) == {"race"}
    assert re.search("Separate the reads from the write .* with a barrier", view.compute("repairs")[0].title)
    assert is_right(lesson.run("scan-split"))

    view = lesson.run("scan-double")
    assert is_right(view) and len(view.compute("barriers").needed) == 1

    view = lesson.run("one-barrier")
    race = witness(view)
    assert kinds(view) == {"race"} and passing(view) == [8]
    trips = {touch.action: touch.site.iterations[0].number for touch in (race.first, race.second)}
    assert trips == {"read": 1, "write": 2}
    lesson.says(f"At `k = {view.sweep.smallest_failure.value}`")

    view = lesson.run("two-barriers")
    assert is_right(view) and len(view.compute("barriers").needed) == 2


def test_10_memory_and_occupancy(lesson):
    view = lesson.run("strided")
    profile = view.compute("profile")
    read = profile[3]
    assert is_right(view)
    lesson.says(f"touches {read.sectors // read.requests}, where {read.ideal_sectors // read.requests} would")
    lesson.says(f"{profile.sectors:,} sectors for a job that needs {profile.ideal_sectors}")
    lesson.says(f"the profile shows {lesson.edit(('row, col =', 'col, row =')).compute('profile').sectors}.")

    view = lesson.run("conflict")
    profile = view.compute("profile")
    assert is_right(view) and profile.sectors == profile.ideal_sectors
    lesson.says(f"at {profile.sectors} sectors", f"a {profile[6].worst_conflict}-way conflict")
    view = lesson.edit(("WIDTH=32", "WIDTH=33"))
    assert is_right(view) and view.compute("profile").bank_conflicts == 0

    lesson.run("strides")
    ways = {int(stride): int(way) for stride, way in re.findall(r"stride +(\d+): (\d+)-way", lesson.output)}
    assert ways.pop(0) == 1 and len(ways) == 8 and ways == {stride: math.gcd(stride, 32) for stride in ways}

    view = lesson.run("occupancy")
    config = view.compute("launch")
    assert is_right(view) and (config.blocks_per_sm, config.limiter) == (4, "shared memory")
    lesson.says(f"the occupancy is {config.occupancy:.0%}")
    lesson.run("blocks")
    assert re.findall(r"\d+%", lesson.output) == ["25%", "50%", "100%"]

    view = lesson.run("turn")
    assert is_right(view) and view.compute("estimate").limiter == "launch overhead"
    lesson.says(f"about {1e6 * view.compute('estimate').limits['launch overhead']:.0f} µs")
    lesson.run("estimates")
    before, after = (lesson.names[name] for name in ("before", "after"))
    lesson.says(f"Only {before.seconds / after.seconds:.1f} times")
    lesson.says(f"was {before.limiter}, and now it is {after.limiter}")


def test_11_raising(lesson):
    view = lesson.run("square")
    assert re.fullmatch(r"y\[i\] = x\[i\] \* x\[i\] +# i < 100\s*", str(view.compute("tensor").tensor))

    lesson.run("ptx")
    assert "%tid.x" in lesson.output and len(re.findall(r"mul\.(rn\.)?f32", lesson.output)) == 1

    view = lesson.run("tree")
    tensor = str(view.compute("tensor").tensor)
    assert is_right(view) and tensor.count("sum(") == 1 and "< 128" in tensor and "part" not in tensor

    view = lesson.run("tiles")
    assert is_right(view) and "a matrix product" in str(view.compute("tensor").notes)
    assert str(view.compute("stablehlo")).count("stablehlo.dot_general") == 1

    view = lesson.run("general")
    general = {line: note for line, note in view.compute("tensor").notes.items() if "stays general" in note}
    assert list(general) == [3, 5] and "a gather" in general[3] and "a masked while loop" in general[5]
    steps = view.outputs["steps"]
    lesson.says(f"starts from {32 - steps.argmax()}, and takes {steps.max()} steps")


def test_12_differentiating(lesson):
    matplotlib.use("agg")
    with np.printoptions():  # The lesson sets them.
        assert is_right(lesson.run("model"))

        lesson.run("check")
        slope = np.asarray(lesson.names["slope"])
        np.testing.assert_allclose(slope, lesson.names["nudged"], atol=1e-3)
        assert np.abs(slope).argmax() == 2 and slope[2] < 0

        lesson.run("fit")
        np.testing.assert_allclose(lesson.names["w"], lesson.names["secret"], atol=0.02)
        assert lesson.names["history"][-10:] == pytest.approx([0.0025] * 10, rel=0.2)
        lesson.says("within 0.02", "near 0.0025")

        assert kinds(lesson.run("backward")) == {"race"}

        lesson.run("raised")
        assert "sum(" in lesson.output and "tile" not in lesson.output and "barrier" not in lesson.output
        np.testing.assert_allclose(lesson.names["dx"][2:-2], 1.1, rtol=1e-5)
        lesson.says("their sum, 1.1")

        view = lesson.run("gather")
        assert not kinds(view) and np.allclose(view.outputs["dx"][2:-2], 1.1)
        lesson.run("verify")
        assert "gather is not the derivative of filter5" in lesson.output
        raised = lesson.names["dx"]
        lesson.run("pair")
        np.testing.assert_allclose(lesson.names["dx"], raised, rtol=1e-5)


def test_14_debugging(lesson):
    view = lesson.run("halo")
    origin = view.launch.origin(*view.args, of="y", index=31)
    assert not kinds(view) and view.comparisons[0].wrong == 1 and origin.inputs["x"] == {30, 31}
    assert "y[31]" in str(view) and "blockDim" in lesson.cell.source.splitlines()[8]
    lesson.says("Only `y[31]`", "`x[30]` and `x[31]`", "line 9")
    assert is_right(lesson.edit(("cuda.blockDim.x", "x.size")))

    view = lesson.run("twice")
    assert not kinds(view) and "64 elements" in str(view) and "x[32] used twice" in str(view)
    lesson.says("All 64 elements", "`x[32]` does so twice")
    assert is_right(lesson.edit(("<=", "<")))

    view = lesson.run("step")
    steps = view.launch.watch(*view.args, thread=2).steps
    assert view.outputs["where"].tolist() == [1, 2, 0, 3]
    assert {step.values.get("best", 0) for step in steps} == {0} and 7 not in {step.line for step in steps}
    lesson.says("Only thread 2", "line 8 never runs")
    assert is_right(lesson.edit(("= 0.0, 0", "= a[row, 0], 0")))

    view = lesson.run("nan")
    assert kinds(view) == {"non-finite"} and np.isnan(view.outputs["p"]).any()
    lesson.says(f"`exp({witness(view).operands[0]})`")

    assert passing(lesson.run("like")) == [4, 8, 12, 16]
    lesson.says("Only 4, 8, 12 and 16")
    assert is_right(lesson.edit(("first + 3 < x.size", "True"), ("first + 4", "min(first + 4, x.size)")))

    view, mends = lesson.run("your-turn"), [("col + k / 2", "col + k % 2"), ("pixel / 4", "pixel / 4.0f")]
    assert not kinds(view) and not any(is_right(lesson.edit(mend)) for mend in mends)
    assert is_right(lesson.edit(*mends))


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_lesson_is_a_valid_notebook_with_no_outputs(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)


def test_both_languages_are_well_represented():
    cells = [cell.source for number in range(1, 15) for cell in code_cells(number)]
    for magic in ("%%gpukernel", "%%exercise"):
        in_cpp = ["__global__" in source for source in cells if source.startswith(magic)]
        assert 1 / 3 < np.mean(in_cpp) < 2 / 3
